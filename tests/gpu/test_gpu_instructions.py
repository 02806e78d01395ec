"""Portable code that gets a special instruction of the GPU's, similar code that does not, and their values."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from conftest import LIBRARY
from machine import devices, load_mock, real_gpu
from test_gpu_rewrites import WORDS, ptx

BUTTERFLY = "for (int m = {first}; m; m >>= 1) {{ x = {step}; {more} }}"
PARTNER = "sub_group_shuffle_xor(x, m)"


@pytest.mark.parametrize("local_size", [(64,), (16, 4), (4, 2, 8)])
@pytest.mark.parametrize(
    "name, reduce, function, is_one_instruction",
    [
        ("int", "x = sub_group_reduce_add(x);", np.add, True),
        ("int", "x = sub_group_reduce_min(x);", np.minimum, True),
        ("uint", "x = sub_group_reduce_max(x);", np.maximum, True),
        ("uint", BUTTERFLY.format(first=16, step=f"x ^ {PARTNER}", more=""), np.bitwise_xor, True),
        ("uint", BUTTERFLY.format(first=16, step=f"min({PARTNER}, x)", more=""), np.minimum, True),
        ("uint", BUTTERFLY.format(first=16, step=f"x + {PARTNER}", more="if (m == 4) seen[i] = x;"), np.add, False),
    ],
    ids=["sum", "least", "greatest", "own xor", "own least", "a step is used"],
)
def test_a_warp_is_reduced_by_one_instruction(tmp_path, run, name, reduce, function, is_one_instruction, local_size):
    source = f"""__attribute__((intel_reqd_sub_group_size(32))) kernel void k(global {name} *w, global {name} *seen) {{
        int i = get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
        {name} x = w[i];
        {reduce}
        w[i] = x;
    }}"""
    assert ("redux.sync" in ptx(tmp_path, source, ",".join(map(str, local_size)))) == is_one_instruction
    words = WORDS[:64].view(np.int32 if name == "int" else np.uint32).copy()
    expected = function.reduce(words.reshape(2, 32), axis=1, dtype=words.dtype).repeat(32)
    run(source, local_size, local_size, words, words.copy())
    assert (words == expected).all()


@pytest.mark.parametrize(
    "first, partner",
    [(8, PARTNER), (16, "sub_group_shuffle(x, (get_local_id(0) * 3 % 32) ^ m)")],
    ids=["half", "other"],
)
def test_another_exchange_is_no_reduction(tmp_path, first, partner):
    loop = BUTTERFLY.format(first=first, step=f"x + {partner}", more="")
    source = f"kernel void k(global uint *w) {{ uint x = w[get_global_id(0)]; {loop} w[get_global_id(0)] = x; }}"
    assert "redux" not in ptx(tmp_path, source)


LIMBS = {
    "compared": "T s = x + y; r[k] = s + c; c = (s < x) | (r[k] < s);",
    "carry first": "x += c; c = x < c; r[k] = x + y; c += r[k] < y;",
    "wide": "ulong t = (ulong)x + y + c; r[k] = t; c = t >> 32;",
}


@pytest.mark.parametrize("first_carry", [0, 2])
@pytest.mark.parametrize("store", ["", "if (k == 3) out[1 << 14] = r[k];"])
@pytest.mark.parametrize(
    "name, form", [(name, form) for name in ("uint", "ulong") for form in LIMBS if (name, form) != ("ulong", "wide")]
)
def test_long_numbers_are_added_with_the_carry_flag(tmp_path, run, name, form, store, first_carry):
    source = f"""typedef {name} T;
    kernel void k(global const T *a, global const T *b, global T *out) {{
        int i = get_global_id(0);
        T c = {first_carry}, r[8];
        for (int k = 0; k < 8; k++) {{ T x = a[8 * i + k], y = b[8 * i + k]; {LIMBS[form]} {store} }}
        for (int k = 0; k < 8; k++) out[9 * i + k] = r[k];
        out[9 * i + 8] = c;
    }}"""
    assert first_carry or ptx(tmp_path, source).count("addc.cc") >= 6
    dtype, rng = np.dtype(np.uint32 if name == "uint" else np.uint64), np.random.default_rng(1)
    top = np.iinfo(dtype).max
    a, b = np.array([0, 1, 2, top // 2, top // 2 + 1, top - 1, top, top], dtype)[rng.integers(0, 8, (2, 1024, 8))]
    # With 2 coming in, the comparisons find the carry only if a limb overflows once at most.
    b[:, 0] >>= first_carry
    out = np.zeros((1 << 14) + 1, dtype)
    run(source, (1024,), (64,), a, b, out)
    number = lambda limbs: int.from_bytes(limbs.tobytes(), "little")  # noqa: E731
    sums = [number(x) + number(y) + first_carry for x, y in zip(a, b, strict=True)]
    assert list(map(number, out[: 9 * 1024].reshape(-1, 9))) == sums


@pytest.mark.parametrize("last, is_one_shift", [("a >> 8 | b << 24", True), ("b >> 8 | a << 24", False)])
@pytest.mark.parametrize("low, high", [("x", "y"), ("0", "y"), ("x", "0")])
def test_a_choice_among_shifts_is_one_funnel_shift(tmp_path, run, low, high, last, is_one_shift):
    source = f"""uint moved(uint a, uint b, uint bytes) {{
        switch (bytes & 3) {{
        case 0: return b;
        case 1: return a >> 24 | b << 8;
        case 2: return a >> 16 | b << 16;
        default: return {last};
        }}
    }}
    kernel void k(global uint4 *w) {{
        uint x = w[get_global_id(0)].x, y = w[get_global_id(0)].y;
        w[get_global_id(0)].w = moved({low}, {high}, w[get_global_id(0)].z);
    }}"""
    if (low, high) == ("x", "y"):
        assert (ptx(tmp_path, source).count("shf.") == 1) == is_one_shift
    words = WORDS.reshape(-1, 4).copy()
    a, b = (words[:, at] * np.uint32(name != "0") for at, name in enumerate((low, high)))
    choices = [b, a >> 24 | b << 8, a >> 16 | b << 16, a >> 8 | b << 24 if is_one_shift else b >> 8 | a << 24]
    run(source, words.shape[:1], (64,), words)
    assert (words[:, 3] == np.choose(words[:, 2] & 3, choices)).all()


@pytest.mark.parametrize("index, blocks", [("(j += x) & 63", [".minnctapersm 24"]), ("(i + n) & 63", [])])
def test_a_kernel_that_chases_local_memory_leaves_registers_for_more_groups(tmp_path, index, blocks):
    source = f"""kernel void k(global uint *w, int n) {{
        local uint s[64][32];
        uint j = 0, me = get_local_id(0);
        for (int i = 0; i < 64; i++) s[i][me] = w[i];
        for (int round = 0; round < n; round++)
            #pragma unroll
            for (int i = 0; i < 16; i++) {{
                uint x = s[i][me], other = {index};
                s[i][me] = s[other][me], s[other][me] = x;
            }}
        w[get_global_id(0)] = s[n & 63][me];
    }}"""
    assert [line for line in ptx(tmp_path, source, 32).splitlines() if "minnctapersm" in line] == blocks


@pytest.mark.parametrize("before, within, is_disguised", [("", "n++;", True), ("n++;", "", False)])
def test_a_counter_that_threads_count_at_different_times_is_shown_to_differ(tmp_path, before, within, is_disguised):
    source = f"""kernel void k(global uint *w) {{
        uint x = w[get_global_id(0)];
        for (int n = 0;;) {{
            {before}
            if (x & 1) {{ {within} if (n > 300) break; x = x * 3 + w[x & 255]; }} else w[256] = x = x / 2 + 7;
        }}
        w[get_global_id(0)] = x;
    }}"""
    # That is where the number of dimensions lies, from which the disguise is made.
    assert ("_param_0+144]" in ptx(tmp_path, source).replace("%rd1+", "_param_0+")) == is_disguised


@real_gpu
def test_threads_that_leave_a_loop_at_different_times_meet_again():
    fuzzer, kernel = LIBRARY.with_name("ochre-fuzz"), Path(__file__).with_name("seed_6937.cl")
    subprocess.run([fuzzer, "run", LIBRARY, "--device", "gpu", kernel], check=True)


@pytest.mark.parametrize(
    "channel_type, width, options, is_filtered",
    [("UNORM_INT8", 64, "", True), ("UNORM_INT8", 63, "", False), ("FLOAT", 64, "", False)]
    + [("UNORM_INT8", 64, "-cl-ochre-reproducible", False)],
)
def test_the_texture_units_filter_bytes(tmp_path, channel_type, width, options, is_filtered):
    live = ctypes.c_int.in_dll(load_mock(tmp_path), "mock_live_textures")
    os.environ["OCHRE_DUMP"] = str(tmp_path)
    source = """kernel void k(read_only image2d_t image, global float4 *out) {
        *out = read_imagef(image, CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR, out->xy);
    }"""
    context = cl.Context(devices()[:1])
    form = cl.ImageFormat(cl.channel_order.RGBA, getattr(cl.channel_type, channel_type))
    image, queue = cl.create_image(context, cl.mem_flags.READ_ONLY, form, (width, 4)), cl.CommandQueue(context)
    cl.Program(context, source).build(options).k(queue, (1,), None, image, cl.Buffer(context, 0, 16)).wait()
    (code,) = tmp_path.glob("k-*.s")
    assert code.read_text().count("tex.2d") == is_filtered
    assert live.value >= 2 * is_filtered
    image.release()
    assert live.value == 0


@pytest.mark.parametrize("first, limit", [(0, 200), (0, 100000), (199, 200), (250, 200)])
def test_a_counter_beside_another_test_is_compared_after_its_step(tmp_path, run, first, limit):
    source = f"""kernel void k(global uint *w) {{
        uint x = w[get_global_id(0)];
        int n = {first};
        do x = x * 5 + 1, n++; while (n < {limit} && x % 512);
        w[get_global_id(0)] = n;
    }}"""
    assert f", {limit - 1};" not in ptx(tmp_path, source) or first > 0
    words, expected = WORDS[:64].copy(), []
    for x in map(int, words):
        n, x = first + 1, x * 5 + 1
        while n < limit and x % 512:
            n, x = n + 1, x * 5 + 1
        expected.append(n)
    run(source, (64,), (64,), words)
    assert list(words) == expected
