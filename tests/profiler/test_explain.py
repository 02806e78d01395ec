"""The notes of `ochre compile --explain` and `ochre profile --explain`.

A comment in a kernel lists words that the notes on its line must have, or with `no`, must not have.
"""

import re
import sys
from collections import defaultdict

import pytest
from conftest import LOWEST_LEVEL, ROOT
from profiled import ochre, profile

sys.path.insert(0, str(ROOT / "bench"))
import clang_spirv

CPU = {
    "accesses": """
kernel void k(global float *a, global const float *b, global const int *at, global const float4 *v, int n) {
    int i = get_global_id(0);
    float x = b[i];                   // good  contiguous: reads 'b'; no gather
    x += b[n];                        // good  uniform: reads 'b'
    x += b[at[i]];                    // contiguous: reads 'at'; SLOW  gather: reads 'b'; comes from memory
    x += b[i * n];                    // SLOW  gather; a row apart; swap the ids
    x += b[3 * i];                    // strided; 4 bytes in 12
    x += b[2 * n - i];                // falling order
    x += dot(v[i], v[i]);             // interleaved: reads 'v'; 16 bytes
    for (int j = 0; j < n; j++)       // uniform loop
        x = sqrt(x) * 3 + j;
    a[100 * i] = x;                   // SLOW  scatter: writes 'a'; 400 bytes apart
}""",
    "branches": """
kernel void k(global float *a, global float *b, int n) {
    int i = get_global_id(0);
    if (i >= n) return;               // good  edge test; no divergent
    float x = a[i];
    while (x < 100)                   // SLOW  divergent loop
        x = x * x + 1;
    if (x > 1000)                     // SLOW  divergent branch; both sides
        b[i] = sqrt(x) / n;
    else
        a[i] = 1 / sqrt(x + n);
    if (n > 5)                        // uniform branch
        b[i + n] = x;
}""",
    "barriers": """
kernel void k(global float *a, local float *tile) {
    int i = get_local_id(0);
    float kept = a[i] * a[i + 64];
    tile[i] = kept;                   // contiguous: writes 'tile'
    barrier(CLK_LOCAL_MEM_FENCE);     // keeps 1 value; 4 bytes; from line 4
    a[i] = tile[63 - i] + kept;
    barrier(CLK_LOCAL_MEM_FENCE);     // good  barrier: no work-item has to keep
    if (i < 8)                        // not run at all
        tile[i] = a[i + 8];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[i + 64] = tile[0];
}""",
    "private": """
kernel void k(global float *a, int n) {
    float history[50], pair[2] = {1, 2};
    for (int j = 0; j < n; j++)
        history[j] = sqrt(a[j] + get_global_id(0));  // 'history' is in memory; 200 bytes; not a constant
    for (int j = 0; j < 2; j++)
        pair[j] += history[n / 2];                   // no 'pair'
    a[get_global_id(0)] = pair[0] * pair[1];
}""",
    "atomics": """
kernel void k(global int *total, global const int *at, global int *out) {
    int i = get_global_id(0);
    out[i] = atomic_add(total, i);    // good  atomic: updates 'total'
    atomic_max(out + at[i], i);       // SLOW  atomic: updates 'out'
}""",
    "grid-stride": """
kernel void k(global float *a, int n) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0))  // grid-stride loop; no divergent
        a[i] *= 2;                                                  // contiguous
}""",
}
GPU = """
kernel void k(global float *a, global const float4 *v, global const int *at, int n) {
    local float square[32][32], padded[32][33];
    int i = get_global_id(0), x = get_local_id(0), y = get_local_id(1);
    float own[20];
    square[y][x] = a[i];              // coalesced: reads 'a'; no conflict: ; no SLOW
    padded[y][x] = dot(v[i], v[i]);   // coalesced: reads 'v'; no SLOW
    for (int j = 0; j < n; j++)       // uniform loop; warp
        own[j] = a[i * n + j];        // SLOW  uncoalesced; a row apart; SLOW  private array: 'own'
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = square[x][y];         // SLOW  bank conflict: reads 'square' in 32 turns
    sum += padded[x][y];              // good; no SLOW
    for (int j = 0; j < at[i]; j++)   // SLOW  divergent loop
        sum += own[j];
    a[2 * i] = sum;                   // SLOW  strided; 4 of each 8 bytes
}""".replace("no conflict: ; ", "")


def explain(tmp_path, source, *words, name="k.cl", **variables):
    (tmp_path / name).write_text(source)
    done = ochre("compile", name, *(words or ["--explain"]), cwd=tmp_path, **variables)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def check_comments(source, report):
    notes, number = defaultdict(str), 0
    for line in report.splitlines():
        if found := re.match(r" *(\d+) \|", line):
            number = int(found[1])
        else:
            notes[number] += line + "\n"
    for number, line in enumerate(source.splitlines(), 1):
        for words in line.partition("// ")[2].split("; ") if "//" in line else []:
            assert (words.removeprefix("no ") in notes[number]) != words.startswith("no "), f"{line}\n{report}"


@pytest.mark.parametrize("name", CPU)
def test_each_line_gets_its_notes(tmp_path, name):
    check_comments(CPU[name], explain(tmp_path, CPU[name]))


def test_a_warp_is_judged_by_the_gpus_rules(tmp_path):
    check_comments(GPU, explain(tmp_path, GPU, "--explain=gpu", "--local-size", "32,32"))


def test_program_scope_variables_need_no_gpu_to_be_explained(tmp_path):
    source = "int total[64]; kernel void k(void) { total[get_global_id(0)]++; }"
    assert "reads a program-scope variable" in explain(tmp_path, source, "--explain=gpu", "--", "-cl-std=CL3.0")


def test_the_notes_agree_with_the_code(tmp_path):
    for index, gathers in [("i", False), ("at[i]", True)]:
        source = f"""kernel void k(global float *a, global float *b, global int *at) {{
            int i = get_global_id(0);
            a[i] = exp(b[{index}]);
        }}"""
        for features in (LOWEST_LEVEL, ""):
            notes = explain(tmp_path, source, OCHRE_CPU_FEATURES=features)
            code = explain(tmp_path, source, "--emit", "simd", OCHRE_CPU_FEATURES=features)
            assert ("gather" in notes, "gather" in code) == (gathers, gathers)
            assert re.search(r"width: (\d+) work-items", notes)[1] == re.search(r"f32x(\d+)", code)[1]


@pytest.mark.parametrize(
    "body, size, words",
    [
        ("while (atomic_xchg(a, 1)) {} a[1]++; atomic_xchg(a, 0);", "64", "one at a time: a loop waits"),
        ("a[get_local_id(0)]++; barrier(CLK_GLOBAL_MEM_FENCE); a[get_local_id(0) + 1]--;", "2", "would fit"),
        ("a[get_local_id(0)]++; barrier(CLK_GLOBAL_MEM_FENCE); a[get_local_id(0) + 1]--;", "50", "partly empty"),
    ],
)
def test_narrow_vectors_have_their_reason(tmp_path, body, size, words):
    assert words in explain(tmp_path, f"kernel void k(global int *a) {{ {body} }}", "--explain", "--local-size", size)


def test_no_advice_is_given_that_is_known_not_to_help(tmp_path):
    source = """kernel void k(global const char *m, global int *y, int n) {
        int row = get_global_id(0), sum = 0;
        for (int i = 0; i < n; i++) sum = sum * 3 + m[row * n + i];
        y[row] = sum;
    }"""
    assert "help:" not in explain(tmp_path, source)
    assert "transpose the data" in explain(tmp_path, source.replace("char", "int"))


def test_a_kernel_that_only_gathers_is_told_which_accesses_keep_it_scalar(tmp_path):
    source = (ROOT / "bench/kernels/spmv_csr.cl").read_text()
    notes, code = explain(tmp_path, source), explain(tmp_path, source, "--emit", "simd")
    assert ("one at a time: nearly all" in notes) == ("f32x" not in code)
    assert re.search(r"note  gather: reads .*'x'.*the index comes from memory", notes)


@pytest.mark.parametrize("schedule", ["lanes=1", "lanes=4", ""])
def test_a_gather_gets_its_advice_whichever_schedule_has_won(tmp_path, schedule):
    source = """kernel void k(global const float *in, global float *out) {
        uint i = get_global_id(0);
        out[i] = exp(in[i * i % 1000003]);
    }"""
    notes = explain(tmp_path, source, OCHRE_SCHEDULE=schedule)
    assert re.search(r"SLOW  gather: reads 'in' lane by lane.*\n.*help: if the index is made with %", notes)
    assert ("one at a time" in notes) == (schedule == "lanes=1")


def test_a_test_of_a_remainder_is_no_edge_even_if_its_period_is_a_vector(tmp_path):
    source = """kernel void k(global float *a) {
        if (get_global_id(0) % 4 == 0)                       // divergent branch; no edge test
            a[get_global_id(0)] = exp(a[get_global_id(0)]);
    }"""
    check_comments(source, explain(tmp_path, source, OCHRE_SCHEDULE="lanes=4"))


def test_a_note_on_inlined_code_is_on_its_own_line(tmp_path):
    (tmp_path / "fetch.h").write_text("float fetch(global float *from, int i) {\n    return from[i * 64];\n}\n")
    source = (
        '#include "fetch.h"\nkernel void k(global float *a) { a[get_global_id(0)] = exp(fetch(a, get_global_id(0))); }'
    )
    assert re.search(r"fetch.h\n +2 \| return from\[i \* 64\];\n.*gather: reads 'a'", explain(tmp_path, source))


def test_text_cannot_steer_the_terminal(tmp_path):
    source = "kernel void k(global int *a) { a[get_global_id(0)] = 1; /* \x1b[2J \x9b1m */ }"
    report = explain(tmp_path, source, name="\x1b]0;x\x07.cl")
    assert r"\u{1b}[2J" in report and not re.search("[\x1b\x07\x9b]", report)


def test_a_profile_explains_the_variant_that_ran_also_from_the_cache_and_from_a_binary():
    script = """
        queue, program, buffer = start('''kernel void k(global float *a, int n) {
            a[get_global_id(0)] += n; // mine
        }''')
        if "FROM_BINARY" in os.environ:
            program = cl.Program(queue.context, queue.context.devices, program.binaries).build()
        launch(queue, program.k, buffer, times=3, size=(256,), local=(128,))
        queue.finish()
    """
    turns = ({}, {}, {"FROM_BINARY": "1"})
    first, again, binary = [profile(script, "--explain", OCHRE_EFFORT="quick", **it).stderr for it in turns]
    assert "from the cache" in again and "from the cache" not in first
    for report in (first, again, binary):
        assert "kernel k: quick effort, local size 128 (3 calls" in report
        assert re.search(r"2 \| a\[get_global_id ?\(0\)\] \+= n;.*\n.*(contiguous|coalesced): ", report)
    assert "// mine" in again and "// mine" not in binary


def test_a_profile_names_folded_arguments_and_overlap():
    script = """
        queue, program, buffer = start('''kernel void k(global float *a, global float *b, int n) {
            for (int i = 0; i < n; i++) a[get_global_id(0)] += b[get_global_id(0)];
        }''')
        import pathlib
        kernel, folder, more = program.k, pathlib.Path(os.environ["OCHRE_PROFILE_FOLDER"]), 20
        while more:
            kernel(queue, (65536,), (64,), buffer, buffer, np.int32(300)).wait()
            # Some more launches follow once the variant for this argument has been compiled and explained.
            if b"share memory" in next(folder.glob("*.entries")).read_bytes().partition(b"n = 300")[2]:
                more -= 1
                time.sleep(0.02)
    """
    done = profile(script, "--explain", "--trace", "/dev/stdout")
    assert "'a', 'b' share memory" in done.stderr
    assert "full effort, local size 64, global size 65536, n = 300" in done.stdout


@pytest.mark.skipif(not clang_spirv.is_available(), reason="run it under `scripts/with spirv`")
def test_a_module_without_lines_has_its_notes_on_the_whole_kernel(tmp_path):
    source = "kernel void k(global float *a, global int *at) { a[get_global_id(0)] = exp(a[at[get_global_id(0)]]); }"
    (tmp_path / "k.spv").write_bytes(clang_spirv.from_source(source, "-cl-std=CL2.0 -O2"))
    report = ochre("compile", tmp_path / "k.spv", "--explain").stdout
    assert "\n  SLOW  gather: reads " in report and "\n  good  contiguous: writes " in report and "-->" not in report


def test_a_search_whose_steps_wait_for_each_other_runs_as_vectors(tmp_path):
    source = """kernel void k(global const uint *sorted, global uint *key, int n) {
        uint wanted = key[get_global_id(0)];
        int low = 0, high = n;
        while (low < high) {
            int middle = (low + high) / 2;
            if (sorted[middle] < wanted) low = middle + 1;
            else high = middle;
        }
        key[get_global_id(0)] = low;
    }"""
    if "width: 4 work-items" in explain(tmp_path, "kernel void k(global int *a) { a[get_global_id(0)]++; }"):
        pytest.skip("this processor has no gathers")
    assert "one at a time" not in explain(tmp_path, source)
