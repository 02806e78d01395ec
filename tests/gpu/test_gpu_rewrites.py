"""What the compiler rewrites for a GPU: whether the PTX has the new form, and that the values are right."""

import os
import subprocess

import numpy as np
import pytest
from conftest import LIBRARY
from machine import real_gpu

WORDS = np.random.default_rng(1).integers(0, 1 << 32, 1 << 14, np.uint32)


def ptx(folder, source, local_size=64):
    (folder / "k.cl").write_text(source)
    command = [LIBRARY.with_name("ochre"), "compile", folder / "k.cl", "--emit", "ptx", f"--local-size={local_size}"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("rounds", [2, 48])
@pytest.mark.parametrize("name, dtype", [("uint", np.uint32), ("ulong", np.uint64)])
def test_a_long_hash_gets_three_input_logic_and_sums_on_the_multiplier(tmp_path, run, name, dtype, rounds):
    source = f"""kernel void k(global {name} *w) {{
        {name} a = w[get_global_id(0)], b = a * 3, c = a * 5, d = a * 7;
        #pragma unroll
        for (int r = 0; r < {rounds}; r++) {{
            {name} t = ((a & b) | (c & (a ^ b))) + (d ^ (a >> 3) ^ (b >> 7)) + (~c ^ (d & a)) + d;
            d = c, c = b, b = a, a = t;
        }}
        w[get_global_id(0)] = a;
    }}"""
    text, words = ptx(tmp_path, source), WORDS.view(dtype).copy()
    assert ("lop3" in text, text.count("mad.lo.u32") > 10) == (rounds > 2, rounds > 2 and name == "uint")
    a, b, c, d = (words * factor for factor in (1, 3, 5, 7))
    for _ in range(rounds):
        a, b, c, d = ((a & b) | (c & (a ^ b))) + (d ^ (a >> 3) ^ (b >> 7)) + (~c ^ (d & a)) + d, a, b, c
    run(source, words.shape, (64,), words)
    assert (words == a).all()


@pytest.mark.parametrize(
    "fill, local_size, is_copied",
    [
        ("s[i] = table[i];", 512, True),
        ("s[i] = table[i];", 256, False),
        ("s[i] = table[i] + (table[i] == 1);", 512, False),
        ("s[255 - i] = table[255 - i]; s[255 - i] = ((volatile local uint *)s)[255 - i];", 512, False),
    ],
    ids=["copy", "small group", "computed", "volatile"],
)
def test_a_table_gets_a_copy_for_each_bank(tmp_path, run, fill, local_size, is_copied):
    source = f"""kernel void k(global uint *w, global const uint *table, int rounds) {{
        local uint s[256];
        int i = get_local_id(0);
        if (i < 256) {{ {fill} }}
        barrier(CLK_LOCAL_MEM_FENCE);
        uint x = w[get_global_id(0)];
        for (int r = 0; r < rounds; r++)
            #pragma unroll
            for (int j = 0; j < 40; j++) x = s[x & 255] ^ s[x >> 8 & 255] + s[x >> 16 & 255] ^ s[x >> 24] + j;
        w[get_global_id(0)] = x;
    }}"""
    text, words, table = ptx(tmp_path, source, local_size), WORDS.copy(), WORDS[:256].copy()
    assert ("[32768]" in text) == is_copied and "prmt" in text
    x = WORDS
    for j in [*range(40)] * 3:
        x = table[x & 255] ^ table[x >> 8 & 255] + table[x >> 16 & 255] ^ table[x >> 24] + j
    run(source, words.shape, (local_size,), words, table, np.int32(3))
    assert (words == x).all()


@pytest.mark.parametrize(
    "load, work, is_ahead",
    [
        ("in[k + me]", "", True),
        ("k + me < n - 5 ? in[k + me] : 0", "", True),
        ("in[k + me + sum / (sum + 1)]", "", False),
        ("in[k + me]", "if (tile[0] == 0) break;", False),
    ],
    ids=["plain", "guarded", "address from data", "second exit"],
)
@pytest.mark.parametrize("n", [0, 64, 640])
def test_tiles_are_loaded_a_round_ahead(tmp_path, run, load, work, is_ahead, n):
    os.environ.update(OCHRE_GPU_SCHEDULE="plain+ahead", OCHRE_EFFORT="full")
    source = f"""kernel void k(global uint *out, global const uint *in, int n) {{
        local uint tile[64];
        uint me = get_local_id(0), sum = 0;
        for (int k = 0; k < n; k += 64) {{
            tile[me] = {load};
            barrier(CLK_LOCAL_MEM_FENCE);
            sum += tile[63 - me];
            {work}
            barrier(CLK_LOCAL_MEM_FENCE);
        }}
        out[me] = sum;
    }}"""
    assert ("ld.global.b32" in ptx(tmp_path, source)) == is_ahead
    out, words = np.ones(64, np.uint32), WORDS[: max(n, 1)] % 1000 + 1
    run(source, (64,), (64,), out, words, np.int32(n))
    words[max(n - 5, 0) :] *= "?" not in load
    assert (out == words[:n].reshape(-1, 64).sum(axis=0)[::-1]).all()


@pytest.mark.parametrize("first, end, step", [(0, 1000, 1), (3, 1000, 333), (0, 0, 7), (5, 2**31 - 9, 2**30 - 8)])
def test_a_loop_with_an_unknown_step_keeps_several_loads_in_flight(tmp_path, run, first, end, step):
    source = """kernel void k(global uint *out, global const uint *in, uint first, uint end, uint step) {
        uint sum = 0;
        for (uint i = first; i < end; i += step) sum += in[i & 1023];
        out[0] = sum;
    }"""
    assert ptx(tmp_path, source).count("ld.global") == 5
    out = np.ones(1, np.uint32)
    run(source, (1,), None, out, WORDS.copy(), *map(np.uint32, (first, end, step)))
    assert out[0] == WORDS[np.arange(first, end, step) & 1023].sum(dtype=np.uint32)


@pytest.mark.parametrize(
    "vector, is_whole", [("p[i].xyz", True), ("vload3(0, (global const float *)(p + i) + 1)", False)]
)
def test_an_aligned_vector_of_three_is_one_load(tmp_path, run, vector, is_whole):
    source = f"""kernel void k(global float *out, global const float4 *p) {{
        int i = get_global_id(0);
        out[i] = dot({vector}, (float3)(1, 10, 100));
    }}"""
    assert (ptx(tmp_path, source).count("ld.global") == 1) == is_whole
    out, points = np.zeros(64, np.float32), (WORDS[:256] % 10).astype(np.float32).reshape(64, 4)
    run(source, (64,), None, out, points)
    assert (out == (points[:, :3] if is_whole else points[:, 1:]) @ [1, 10, 100]).all()


@pytest.mark.parametrize("flags, is_free", [("CLK_LOCAL_MEM_FENCE", True), ("CLK_GLOBAL_MEM_FENCE", False)])
def test_a_fence_on_local_memory_waits_for_nothing(tmp_path, flags, is_free):
    source = f"kernel void k(local int *a) {{ a[get_local_id(0)] = 1; mem_fence({flags}); a[0] += a[1]; }}"
    text = ptx(tmp_path, source)
    assert ("bar.warp.sync" in text, "fence." in text) == (is_free, not is_free)


@real_gpu
def test_a_local_fence_passes_data_between_warps(run):
    source = """kernel void k(global uint *out) {
        local uint data[32], turn;
        uint me = get_local_id(0), wrong = 0;
        if (me == 0) turn = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me % 32 == 0)
            for (uint mine = me / 32; mine < 2000; mine += 8) {
                while (atomic_add(&turn, 0) != mine) {}
                mem_fence(CLK_LOCAL_MEM_FENCE);
                for (int i = 0; i < 32; i++) wrong += mine > 0 && data[i] != mine + i, data[i] = mine + 1 + i;
                mem_fence(CLK_LOCAL_MEM_FENCE);
                atomic_inc(&turn);
            }
        out[get_global_id(0)] = wrong;
    }"""
    out = np.ones(1024, np.uint32)
    run(source, out.shape, (256,), out)
    assert not out.any()


@pytest.mark.parametrize("words, is_by_words", [(65, True), (600, False)])
def test_a_struct_is_cleared_and_copied_by_words(tmp_path, run, words, is_by_words):
    source = f"""typedef struct {{ uint w[{words}]; }} Record;
    kernel void k(global Record *out) {{
        int i = get_global_id(0);
        Record own = {{0}};
        own.w[out[i].w[0] % {words}] = i + 1;
        out[i] = own;
    }}"""
    assert ("st.global.b8" not in ptx(tmp_path, source)) == is_by_words
    out, want = WORDS[: 16 * words].reshape(16, words).copy(), np.zeros((16, words), np.uint32)
    want[np.arange(16), out[:, 0] % words] = np.arange(1, 17)
    run(source, (16,), None, out)
    assert (out == want).all()


@pytest.mark.parametrize("order, is_joined", [("xyzw", True), ("wzyx", False)])
@pytest.mark.parametrize("loaded", ["(({name}4 global const *)w)[{at}]", "as_{name}4(w[{at}])"])
@pytest.mark.parametrize("left, right", [("uchar", "uchar"), ("char", "char"), ("uchar", "char")])
def test_four_products_of_bytes_are_one_instruction(tmp_path, run, left, right, loaded, order, is_joined):
    source = f"""kernel void k(global int *out, global const uint *w) {{
        int i = get_global_id(0);
        int4 a = convert_int4({loaded.format(name=left, at="i")});
        int4 b = convert_int4({loaded.format(name=right, at="i + 64")}).{order};
        out[i] = a.x * b.x + out[i] + b.y * a.y + a.z * b.z + a.w * b.w;
    }}"""
    assert ("dp4a" in ptx(tmp_path, source)) == is_joined
    out, types = np.full(64, 7, np.int32), {"uchar": np.uint8, "char": np.int8}
    a, b = (WORDS[at : at + 64].view(types[name]).reshape(64, 4).astype(int) for at, name in ((0, left), (64, right)))
    run(source, (64,), None, out, WORDS.copy())
    assert (out == 7 + (a * (b if is_joined else b[:, ::-1])).sum(axis=1)).all()


def test_halves_are_computed_in_pairs(tmp_path, run):
    source = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global half4 *x) { int i = get_global_id(0); x[i] = x[i] * x[i + 64]; }"""
    assert ptx(tmp_path, source).count("f16x2") == 2
    halves = (WORDS[:512] % 1000 / 7).astype(np.float16)
    want = halves[:256] * halves[256:]
    run(source, (64,), None, halves)
    assert (halves[:256] == want).all()


OVERRUN = """kernel void k(global uint *out) {
    local uint s[64 * 8];
    uint me = get_local_id(0);
    #pragma unroll
    for (int row = 0; row < ROWS; row++) s[row * 32 + me] = row + me;
    out[get_global_id(0)] = s[out[get_global_id(0)] * 32 + me];
}"""


@pytest.mark.parametrize("rows, size", [(16, 2048), (64, 8192)])
def test_an_array_grows_only_if_it_is_sure_to_be_overrun(tmp_path, rows, size):
    assert f"[{size}]" in ptx(tmp_path, OVERRUN.replace("ROWS", str(rows)), 8)


@real_gpu
@pytest.mark.lenient
def test_a_sure_overrun_of_a_local_array_keeps_its_values(run):
    out = WORDS % 64
    run(OVERRUN, out.shape, (8,), out, options="-D ROWS=64")
    assert (out == WORDS % 64 + np.arange(len(out)) % 8).all()


@pytest.mark.parametrize("name, dtype", [("uint", np.uint32), ("ulong", np.uint64)])
def test_minus_one_saturates_to_zero_beside_its_bits(run, name, dtype):
    source = f"""kernel void k(global {name} *out, float limit, int n) {{
        for (int i = get_global_id(0); i < n; i += 16) {{
            float x = 0 - (float)((float)i > limit);
            out[i] = (out[i] ^ convert_{name}_sat(x)) * 31 + as_uint(x);
        }}
    }}"""
    out = np.ones(64, dtype)
    run(source, (16,), (16,), out, np.float32(9), np.int32(64))
    assert (out == 31 + (np.arange(64) > 9) * 0xBF800000).all()


@pytest.mark.parametrize("source, dtype", [("float", np.float32), ("double", np.float64)])
@pytest.mark.parametrize(
    "name, target", [("int", np.int32), ("uint", np.uint32), ("long", np.int64), ("ulong", np.uint64)]
)
def test_conversions_saturate(run, source, dtype, name, target):
    kernel = f"""kernel void k(global {name} *out, global const {source} *x) {{
        out[get_global_id(0)] = convert_{name}_sat(x[get_global_id(0)]);
    }}"""
    numbers, limits = [np.nan, -np.inf, np.inf, -1e30, 1e30, -1.5, -0.5, 2.5, 2.0**31, 2.0**63], np.iinfo(target)
    out = np.ones(len(numbers), target)
    run(kernel, out.shape, None, out, np.array(numbers, dtype))
    assert out.tolist() == [0, *(int(min(max(x, limits.min), limits.max)) for x in numbers[1:])]


@pytest.mark.parametrize("local_size", [(1, 1), (8, 1), (3, 2)])
def test_many_small_groups_keep_their_ids_and_their_local_memory(run, local_size):
    source = """kernel void k(global uint *out, global uint *groups) {
        local uint table[16 * 32];
        size_t at = get_global_id(1) * get_global_size(0) + get_global_id(0);
        size_t me = get_local_id(1) * get_local_size(0) + get_local_id(0);
        for (uint n = 0; n < 16; n++) table[32 * n + me] = at * n;
        out[at] = table[32 * (out[at] % 16) + me] + get_local_id(2) + get_global_id(2);
        groups[at] = get_group_id(1) * get_num_groups(0) + get_group_id(0);
    }"""
    for across in (24 * 7, 24 * 167, 24 * 1667):
        out, groups = np.resize(WORDS, (6, across)), np.zeros((6, across), np.uint32)
        expected, (y, x) = np.arange(out.size).reshape(out.shape) * (out % 16), np.indices(out.shape)
        run(source, (across, 6), local_size, out, groups)
        assert (out == expected).all()
        assert (groups == y // local_size[1] * (across // local_size[0]) + x // local_size[0]).all()
