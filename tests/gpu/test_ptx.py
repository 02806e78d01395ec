"""`ochre compile --emit ptx` needs no GPU, and NVIDIA's assembler accepts what it writes."""

import os
import subprocess

import pytest
from conftest import LIBRARY, ROOT

ASSEMBLER = os.environ.get("PTXAS")
pytestmark = pytest.mark.skipif(not ASSEMBLER, reason="PTXAS names no assembler; `scripts/with python` sets it")


def emit(path, *options):
    command = [LIBRARY.with_name("ochre"), "compile", path, "--emit", "ptx", "--", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def assembled(path, *options):
    done = emit(path, *options)
    assert done.returncode == 0, done.stderr
    for module in done.stdout.split("\n.version")[1:]:
        command = [ASSEMBLER, "-arch=sm_90", "--compile-only", "-o", os.devnull, "-"]
        subprocess.run(command, input=".version" + module, text=True, check=True)
    assert ".entry" in done.stdout
    return done.stdout


def source(folder, text):
    (folder / "k.cl").write_text(text)
    return folder / "k.cl"


def test_the_benchmarks_and_examples_assemble():
    for path in [*ROOT.glob("bench/**/*.cl"), *ROOT.glob("examples/*.cl")]:
        assembled(path)


@pytest.mark.parametrize(
    "loops",
    [
        '_Pragma("unroll") for (int j = 0; j < 100; j++)' * 8,
        '_Pragma("unroll") for (int j = 0; j < 500000; j++)',
        '_Pragma("unroll 1000000") for (int j = 0; j < a[1]; j++)',
        '_Pragma("unroll 30") for (int j = 0; j < a[1]; j++)' * 6,
    ],
    ids=["nested", "long", "factor", "nested factors"],
)
def test_unrolling_stops_at_a_budget(tmp_path, loops):
    text = f"kernel void k(global int *a) {{ uint r = *a; {loops} r = r * r + j; *a = r; }}"
    assert assembled(source(tmp_path, text)).count("\n") < 30_000


def test_a_long_chain_of_unrolled_multiply_adds_compiles(tmp_path):
    steps = '_Pragma("unroll") for (int k = 0; k < 40; k++) h = h * 31 + step;'
    rounds = f'_Pragma("unroll") for (uint i = 0; i < 40; i++) {{ barrier(CLK_LOCAL_MEM_FENCE); {steps} h += i; }}'
    text = f"kernel void k(global uint *a, uint step) {{ uint h = a[0]; {rounds} a[get_global_id(0)] = h; }}"
    assert assembled(source(tmp_path, text)).count("mad.lo") > 1000


@pytest.mark.parametrize("trips, barriers", [(4096, 32), (4098, 4), (4099, 2)])
def test_a_loop_with_a_barrier_is_unrolled_by_a_divisor_of_its_trips(tmp_path, trips, barriers):
    step = "tile[me] = x; barrier(CLK_LOCAL_MEM_FENCE); x += tile[63 - me]; barrier(CLK_LOCAL_MEM_FENCE);"
    body = f"local int tile[64]; int me = get_local_id(0), x = me; for (int i = 0; i < {trips}; i++) {{ {step} }}"
    text = assembled(source(tmp_path, f"kernel void k(global int *a) {{ {body} a[me] = x; }}"))
    assert text.count("bar.sync") == barriers


def test_unrolling_by_a_small_factor_is_obeyed(tmp_path):
    loop = '_Pragma("unroll 16") for (int j = 0; j < n; j++) r = fma(r, r, 1);'
    text = assembled(source(tmp_path, f"kernel void k(global float *a, int n) {{ float r = *a; {loop} *a = r; }}"))
    assert text.count("fma.rn.f32") >= 16


@pytest.mark.parametrize("arrays", [1, 8, 100])
def test_too_much_private_memory_is_refused(tmp_path, arrays):
    body = "".join(f"volatile int v{n}[1 << 27]; v{n}[a[0]] = 1; a[1] += v{n}[a[2]];" for n in range(arrays))
    done = emit(source(tmp_path, f"kernel void k(global int *a) {{ {body} }}"))
    assert done.returncode == 1 and f"needs {arrays << 29} bytes of private memory" in done.stderr


def test_only_the_front_end_contracts(tmp_path):
    path = source(tmp_path, "kernel void k(global float *a) { float p = a[0] * a[1]; a[2] = p + a[3]; }")
    text = assembled(path)
    assert "mul.rn.f32" in text and "add.rn.f32" in text and "fma" not in text


def test_a_vector_is_loaded_whole(tmp_path):
    text = assembled(source(tmp_path, "kernel void k(constant float4 *a, global float4 *b) { b[0] = a[0] * 3; }"))
    assert text.count("ld.global.nc.v") == text.count("ld.global") == text.count("st.global") == 1


def test_the_assembler_keeps_a_product_whose_high_half_is_multiplied(tmp_path):
    loop = "for (uint i = a[0]; i < a[1]; i += a[2]) a[i] = (uint)(a[i] * 0x30aec15be2d94289ul >> 32) * 7;"
    text = assembled(source(tmp_path, f"kernel void k(global uint *a) {{ {loop} }}"))
    subprocess.run([ASSEMBLER, "-arch=sm_90", "-o", tmp_path / "k.cubin", "-"], input=text, text=True, check=True)
    assert (0x30AEC15B).to_bytes(4, "little") in (tmp_path / "k.cubin").read_bytes()


def test_a_widened_high_half_comes_from_a_whole_product(tmp_path):
    kernel = "kernel void k(global uint *a, global ulong *b) { b[1] = mul_hi(a[0], a[1]) - b[0]; }"
    text = assembled(source(tmp_path, kernel))
    assert "mul.wide.u32" in text and "mul.hi" not in text


@pytest.mark.parametrize("address", ["0", "4096"])
@pytest.mark.parametrize(
    "use",
    [
        "int *p = a[1] ? bare + a[2] : own; *p += 1;",
        "int *p = a[1] ? bare + 3 : shared; *p += 1;",
        "int *p = own; if (a[1]) { p = bare; while (*p) p += a[2]; } *p += 1;",
    ],
)
def test_a_pointer_made_from_a_number_stays_generic_beside_another(tmp_path, address, use):
    before = f"local int shared[4]; int own[4] = {{0}}, *bare = (global int *){address}ul;"
    kernel = f"kernel void k(global int *a) {{ {before} {use} *a = own[a[3]] + shared[a[3]]; }}"
    assert "\tst.b32" in assembled(source(tmp_path, kernel), "-cl-std=CL3.0")


def test_a_counter_that_may_change_sign_is_tested_by_its_distance(tmp_path):
    loop = "for (uint i = a[0]; i != 2147483650u; i += 2) r = r * 31 + (i & 7);"
    assert "$gap" in assembled(source(tmp_path, f"kernel void k(global uint *a) {{ uint r = 0; {loop} *a = r; }}"))


def test_a_much_called_function_keeps_to_the_registers_of_a_large_group(tmp_path):
    """The assembler refuses a call to a function that has more registers than the kernel may."""
    loads = "".join(f"float v{i} = p[{i} * step];" for i in range(120))
    stores = "".join(f"p[{i} * step] = v{119 - i};" for i in range(120))
    text = f"""__attribute__((noinline)) void reverse(global float *p, int step) {{ {loads} {stores} }}
        __attribute__((reqd_work_group_size(1024, 1, 1)))
        kernel void k(global float *p, int step) {{ {"reverse(p, step);" * 601} }}"""
    assert ".func" in assembled(source(tmp_path, text))


@pytest.mark.parametrize("operand, is_hidden", [("in[1] * 3", False), ("(float)n", True), ("n ? in[1] : 5", True)])
@pytest.mark.parametrize("call", ["sqrt(X)", "native_sin(X)", "in[0] / (X)"])
def test_an_approximation_hides_an_operand_that_may_become_a_constant(tmp_path, call, operand, is_hidden):
    text = f"kernel void k(global float *out, global float *in, int n) {{ *out = {call.replace('X', operand)}; }}"
    assert ("xor.b32" in assembled(source(tmp_path, text))) == is_hidden


@pytest.mark.parametrize(
    "statement, is_read_only",
    [
        ("out[1] = 1;", True),
        ("atomic_inc(out + 1);", True),
        ("in[out[1]] = 1;", False),
        ("atomic_inc(in + 1);", False),
        ("(out[1] ? in : out)[2] = 1;", False),
        ("*(global int *)(size_t)out[1] = 1;", False),
        ("put(in);", False),
        ('asm volatile("st.global.u32 [%0], 1;" :: "l"(in) : "memory");', False),
    ],
)
def test_the_read_only_cache_serves_only_buffers_that_nothing_writes(tmp_path, statement, is_read_only):
    text = f"""__attribute__((noinline)) void put(global int *to) {{ to[get_global_id(0)] = 1; }}
        kernel void k(global int *in, global int *out) {{ {statement} barrier(CLK_GLOBAL_MEM_FENCE); *out = in[9]; }}"""
    (load,) = [
        line for line in assembled(source(tmp_path, text)).splitlines() if "ld.global" in line and "+36]" in line
    ]
    assert (".nc" in load) == is_read_only


@pytest.mark.parametrize("loop, meets", [("while (atomic_xchg(a, 1));", True), ("atomic_xchg(a, 1);", False)])
def test_a_warp_meets_explicitly_only_in_a_kernel_that_may_spin(tmp_path, loop, meets):
    text = f"kernel void k(global int *a) {{ {loop} *a = 0; barrier(CLK_GLOBAL_MEM_FENCE); a[1] = a[2]; }}"
    assert ("bar.warp.sync" in assembled(source(tmp_path, text))) == meets


@pytest.mark.parametrize(
    "loop, polls",
    [
        ("while (*a != 7) mem_fence(CLK_GLOBAL_MEM_FENCE);", True),
        ("while (peek(a) != 7);", True),
        ("for (int i = 0; i < n; i++) { a[i] += a[i + n]; mem_fence(CLK_GLOBAL_MEM_FENCE); }", False),
        ("while (*a != 7) a++; *a = 0;", False),
    ],
)
def test_loads_become_volatile_only_in_a_loop_that_waits_with_a_fence(tmp_path, loop, polls):
    peek = "__attribute__((noinline)) int peek(global int *p) { mem_fence(CLK_GLOBAL_MEM_FENCE); return *p; }"
    text = f"{peek} kernel void k(global int *a, int n) {{ {loop} }}"
    assert ("ld.volatile" in assembled(source(tmp_path, text))) == polls


def test_inline_ptx_keeps_its_own_names_and_braces(tmp_path):
    statement = r'asm("{ .reg .u32 $t; mov.u32 $t, %laneid; add.u32 %0, %0, %1; }" : "+r"(*a) : "n"(3 * 4));'
    text = assembled(source(tmp_path, f"kernel void k(global uint *a) {{ {statement} }}"))
    assert "{ .reg .u32 $t; mov.u32 $t, %laneid; add.u32 %r" in text and ", 12; }" in text


@pytest.mark.parametrize(
    "statement, sentence",
    [('asm("mov.u32 %0, %1;" : "=r"(*a));', "%1"), ('asm("mov.u32 %0, 1;" : "=q"(*a));', "q")],
)
def test_bad_operands_of_inline_ptx_fail_the_build(tmp_path, statement, sentence):
    done = emit(source(tmp_path, f"kernel void k(global uint *a) {{ {statement} }}"))
    assert done.returncode == 1 and sentence in done.stderr.splitlines()[0]


def exchanges(folder, body, local_size="64"):
    """Whether each ballot and shuffle waits for the whole warp."""
    text = f"""
    kernel void k(global uint *a, volatile global uint *flag, uint n) {{
        uint me = get_global_id(0), x = a[me];
        while (x % 7) x = x * x + atomic_inc(flag);
        {body}
        a[me] = x;
    }}"""
    command = [LIBRARY.with_name("ochre"), "compile", source(folder, text), "--emit", "ptx"]
    command += ["--local-size", local_size, "--", "-cl-std=CL3.0"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert not any("activemask" in line for line in lines)
    # Where not all come, a vote of the whole warp finds those that do.
    kind = "shfl.sync" if any("shfl.sync" in line for line in lines) else "vote.sync"
    return {line.endswith(", -1;") for line in lines if kind in line}


@pytest.mark.parametrize("local_size", ["64", "3,5"])
@pytest.mark.parametrize(
    "call",
    [
        "sub_group_all(x)",
        "sub_group_any(x)",
        "sub_group_broadcast(x, 1)",
        "sub_group_reduce_add(x)",
        "sub_group_scan_inclusive_max((double)x)",
        "sub_group_scan_exclusive_min((long)x)",
        "work_group_all(x)",
        "work_group_reduce_max((float)x)",
        "work_group_scan_exclusive_min(x)",
    ],
)
def test_what_all_must_reach_waits_for_the_whole_warp(tmp_path, call, local_size):
    assert exchanges(tmp_path, f"while (a[me + 1] || *flag) x += {call};", local_size) == {True}


@pytest.mark.parametrize(
    "around, is_whole",
    [
        ("USE;", True),
        ("if (n > 5) USE;", True),
        ("if (me >= n) return; USE;", True),
        ("if (get_sub_group_id() == 1) USE;", True),
        ("if (sub_group_any(x > n)) USE;", True),
        ("for (uint i = 0; i < a[n]; i++) { if (x > i) a[x]++; USE; }", True),
        ("for (uint i = 0; i < n; i++) { if (a[x++]) break; *flag = i; } USE;", True),
        ("if (x > n) { sub_group_barrier(CLK_GLOBAL_MEM_FENCE); if (x & 1) *flag = 1; USE; }", True),
        ("if (x > n) USE;", False),
        ("if (*flag) USE;", False),
        ("if (get_local_id(0) < 40) USE;", False),
        ("if (x > n) *flag = 0; else if (n > 5) USE;", False),
        ("if (n > 5 || a[x]) USE;", False),
        ("for (uint i = 0; i < me; i++) USE;", False),
        ("for (uint i = 0; i < n; i++) { USE; if (x == i) break; }", False),
        ("for (uint i = 0; i < n; i++) { if (x == i) continue; USE; }", False),
        ("uint i = 0; while (a[x + i]) i++; if (i > n) USE;", False),
        ("uint own[64]; for (uint i = 0; i < n; i++) own[i] = x + i; if (own[n / 2]) USE;", False),
    ],
)
def test_other_functions_wait_for_it_only_where_all_come(tmp_path, around, is_whole):
    use = "x += sub_group_shuffle_xor(x, 1) + sub_group_non_uniform_reduce_max(x)"
    assert exchanges(tmp_path, around.replace("USE", use)) == {is_whole}


def test_flushing_denormals_reaches_floats_and_not_halves(tmp_path):
    text = """
    kernel void k(global float *x, global half *h) {
        x[0] = x[1] * 1.0f + sqrt(x[2]) / x[3] + exp(x[4]);
        h[0] = h[1] < h[2] ? h[1] * h[2] : h[1] + h[3];
    }"""
    ptx = assembled(source(tmp_path, text), "-cl-denorms-are-zero", "-ffp-contract=off")
    assert all(name in ptx for name in ("mul.rn.ftz.f32", "add.rn.ftz.f32", "sqrt.approx.ftz.f32"))
    assert ".f16 " in ptx
    assert ".ftz.f16" not in ptx
