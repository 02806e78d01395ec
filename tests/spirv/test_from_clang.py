"""Modules that clang and llvm-spirv make give what their source gives."""

import re
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from modules import LEVELS, compiled, needs_tools, program_of

pytestmark = needs_tools
KERNELS = Path(__file__).with_name("kernels")
# clang 15 declares the functions of an extension if its macro is defined.
DEFINES = "-Dcl_khr_extended_bit_ops -Dcl_khr_subgroup_rotate -cl-no-stdinc -Xclang -finclude-default-header"
DEPTH = 0x10BD
ITEMS, GROUP, WORDS_IN, WORDS_OUT = 96, 48, 64, 1024


def without_nan_payloads(words):
    """A NaN's sign and payload may depend on the order of operands, which an optimiser is free to change."""
    words = words.copy()
    for dtype, bits in ((np.float64, np.uint64), (np.float32, np.uint32)):
        quiet = np.array(np.nan, dtype).view(bits)
        view = words.view(bits)
        view[view << 1 == quiet << 1] = quiet
    return words


@pytest.mark.parametrize("name", sorted(path.stem for path in KERNELS.glob("*.cl")))
def test_kernels_give_the_bits_that_their_source_gives(ctx, run, name):
    source = (KERNELS / "common.h").read_text() + (KERNELS / f"{name}.cl").read_text()
    inputs = np.random.default_rng(8).integers(0, 1 << 64, ITEMS * WORDS_IN, np.uint64)

    def results(program, kernel):
        out = np.zeros((ITEMS, WORDS_OUT), np.uint64)
        run(cl.Kernel(program, kernel), (ITEMS,), (GROUP,), inputs, out)
        return without_nan_payloads(out)

    reference = cl.Program(ctx, source).build("-cl-std=CL3.0 -w")
    programs = {level: program_of(ctx, compiled(source, f"{level} {DEFINES}")).build() for level in LEVELS}
    for kernel in re.findall(r"kernel void (\w+)", source):
        want = results(reference, kernel)
        assert want.any()
        for level, program in programs.items():
            wrong = np.flatnonzero((results(program, kernel) != want).any(axis=0)) // 4
            assert sorted(set(wrong.tolist())) == [], f"these PUTs of {kernel} differ at {level}"


IMAGES = """
constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR;
kernel void k(image2d_t colors, image2d_array_t layers, image2d_depth_t depths, sampler_t given,
              read_write image3d_t numbers, global float4 *out) {
    int x = get_global_id(0), y = get_global_id(1);
    out += 4 * (4 * y + x);
    out[0] = read_imagef(colors, smooth, (float2)(x, y) * 0.37f) + read_imagef(colors, given, (int2)(x - 1, y));
    out[1] = convert_float4(read_imageui(layers, given, (int4)(x, y, 1, 0))) + read_imagef(depths, (int2)(y, x));
    out[2] = (float4)(get_image_width(colors), get_image_array_size(layers), get_image_depth(numbers),
                      get_image_dim(layers).y);
    out[3] = (float4)(get_image_channel_order(depths), get_image_channel_data_type(numbers), 0, 0);
    int4 at = (int4)(x, y, 1, 0);
    write_imagei(numbers, at, read_imagei(numbers, at) * 2 - 3);
}
"""


# Before SPIR-V 1.4, only an image's format says whether its integers are signed.
@pytest.mark.parametrize("options", [("-O0", ""), ("-O2", "--spirv-max-version=1.1")])
def test_images(ctx, queue, run, options):
    order, kind = cl.channel_order, cl.channel_type

    def results(program):
        random = np.random.default_rng(3)

        def image(channels, channel_type, dtype, shape, **more):
            pixels = random.integers(0, 256, (*shape[::-1], 1 if channels == DEPTH else 4)).astype(dtype)
            flags, form = cl.mem_flags.COPY_HOST_PTR, cl.ImageFormat(channels, channel_type)
            return cl.create_image(ctx, flags, form, shape=shape, hostbuf=pixels, **more)

        colors = image(order.RGBA, kind.UNORM_INT8, np.uint8, (5, 4))
        layers = image(order.RGBA, kind.UNSIGNED_INT8, np.uint8, (4, 6, 3), is_array=True)
        depths = image(DEPTH, kind.FLOAT, np.float32, (4, 4))
        numbers = image(order.RGBA, kind.SIGNED_INT8, np.int8, (4, 4, 2))
        sampler = cl.Sampler(ctx, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
        out, written = np.zeros((16, 4, 4), np.float32), np.zeros((2, 4, 4, 4), np.int8)
        run(program.k, (4, 4), None, colors, layers, depths, sampler, numbers, out)
        cl.enqueue_copy(queue, written, numbers, origin=(0, 0, 0), region=(4, 4, 2))
        return out.tolist(), written.tolist()

    got = results(program_of(ctx, compiled(IMAGES, *options)).build())
    assert got == results(cl.Program(ctx, IMAGES).build("-cl-std=CL3.0"))
    assert got[0][0][2:] == [[5, 3, 2, 6], [DEPTH, kind.SIGNED_INT8, 0, 0]]


@pytest.mark.parametrize("level", LEVELS)
def test_printf(ctx, run, capfd, level):
    source = r"""kernel void k(float x, long n) {
        printf("%s %d %u %hhx %ld %zu %td %.2f\n", "text", (int)n, (int)n, (char)n, n, sizeof n, (ptrdiff_t)n, x);
        printf("%v2hlf %v4hd%c\n", (float2)(x, -x), (short4)(n, 1, 2, 3), '!');
    }"""
    run(program_of(ctx, compiled(source, level)).build().k, (1,), None, np.float32(1.5), np.int64(-2))
    assert capfd.readouterr().out == "text -2 4294967294 fe -2 8 -2 1.50\n1.500000,-1.500000 -2,1,2,3!\n"


@pytest.mark.parametrize("level", LEVELS)
def test_arguments_of_every_kind(ctx, run, level):
    source = """typedef struct { char a; long b[2]; } S;
    kernel void k(char c, S s, float3 v, local int *scratch, constant int *table, global long *out) {
        scratch[get_local_id(0)] = table[get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        s.b[0] += get_local_id(0);
        out[get_local_id(0)] = c + s.a + s.b[0] + s.b[1] + (long)v.z + scratch[1 - get_local_id(0)];
    }"""
    out, table = np.zeros(2, np.int64), np.array([100_000, 200_000], np.int32)
    values = np.int8(-1), np.array([2, 30, 400], np.int64).tobytes(), np.array([0, 0, 5000, 0], np.float32).tobytes()
    run(program_of(ctx, compiled(source, level)).build().k, (2,), (2,), *values, cl.LocalMemory(8), table, out)
    assert out.tolist() == [205_431, 105_432]


def test_debug_information_is_taken(ctx, run):
    source = "int twice(int x) { return 2 * x; }\nkernel void k(global int *p) { int x = *p; *p = twice(x); }"
    numbers = np.array([21], np.int32)
    run(program_of(ctx, compiled(source, "-O0 -g -fdebug-compilation-dir=.")).build().k, (1,), None, numbers)
    assert numbers.tolist() == [42]
