"""Image functions: every channel order and type, every addressing and filter mode, and every type of image."""

import itertools

import numpy as np
import pyopencl as cl
import pytest
from scalars import NAMES, PRAGMAS, STANDARD, samples

# What each channel in memory holds, and what a read gives for red, green, blue and alpha: a channel, 0 or 1.
ORDERS = {
    "R": ("r", "r001"),
    "A": ("a", "000a"),
    "RG": ("rg", "rg01"),
    "RA": ("ra", "r00a"),
    "RGBA": ("rgba", "rgba"),
    "BGRA": ("bgra", "rgba"),
    "ARGB": ("argb", "rgba"),
    "ABGR": ("abgr", "rgba"),
    "INTENSITY": ("r", "rrrr"),
    "LUMINANCE": ("r", "rrr1"),
}
# A channel's type in memory, and the type of the colors that stand for it.
CHANNELS = {
    "UNORM_INT8": ("uchar", "float"),
    "UNORM_INT16": ("ushort", "float"),
    "SNORM_INT8": ("char", "float"),
    "SNORM_INT16": ("short", "float"),
    "HALF_FLOAT": ("half", "float"),
    "FLOAT": ("float", "float"),
    **{f"SIGNED_INT{bits}": (name, "int") for bits, name in [(8, "char"), (16, "short"), (32, "int")]},
    **{f"UNSIGNED_INT{bits}": (name, "uint") for bits, name in [(8, "uchar"), (16, "ushort"), (32, "uint")]},
}
SUFFIXES = {"float": "f", "int": "i", "uint": "ui"}
FORMATS = [
    *(("RGBA", channel) for channel in CHANNELS),
    *zip(["R", "RG", "A", "RA"] * 3, CHANNELS, strict=True),
    *[("BGRA", "UNORM_INT8"), ("ARGB", "SIGNED_INT8"), ("ABGR", "SNORM_INT8")],
    *[("INTENSITY", "UNORM_INT16"), ("LUMINANCE", "FLOAT")],
]
# The channel orders that PyOpenCL has no name for.
ORDER_CODES = {"ARGB": 0x10B7, "DEPTH": 0x10BD}


def make_image(ctx, order, channel, pixels, **shape):
    """`pixels` has the channels on its last axis."""
    form = cl.ImageFormat(ORDER_CODES.get(order) or getattr(cl.channel_order, order), getattr(cl.channel_type, channel))
    description = cl.ImageDescriptor()
    description.image_type = getattr(cl.mem_object_type, shape.get("kind", "IMAGE2D"))
    description.shape = shape.get("size", pixels.shape[-2::-1])
    description.array_size = shape.get("layers", 0)
    description.pitches = (0, 0)
    description.num_mip_levels = description.num_samples = 0
    description.buffer = None
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Image(ctx, flags, form, desc=description, hostbuf=pixels)


def read_back(queue, image, like):
    pixels = np.zeros_like(like)
    cl.enqueue_copy(queue, pixels, image, origin=(0, 0), region=like.shape[-2::-1])
    return pixels


@pytest.mark.parametrize("order, channel", FORMATS)
def test_reading_a_format_and_its_border(run, ctx, order, channel):
    (stored, given), (scalar, color) = ORDERS[order], CHANNELS[channel]
    source = f"""constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    kernel void k(read_only image2d_t image, global {color}4 *out) {{
        int2 at = (int2)(get_global_id(0), get_global_id(1)) - 1;
        out[get_global_linear_id()] = read_image{SUFFIXES[color]}(image, border, at);
    }}"""
    pixels = samples(scalar, 3 * 21 * len(stored), 1).reshape(3, 21, -1)
    out = samples(color, 5 * 23 * 4, 2).reshape(5, 23, 4)
    run(source, (23, 5), None, make_image(ctx, order, channel, pixels), out, options=STANDARD)

    with np.errstate(invalid="ignore"):
        numbers = np.pad(pixels, ((1, 1), (1, 1), (0, 0))).astype(np.float64)
    if "NORM" in channel:
        numbers = np.maximum(numbers / np.iinfo(pixels.dtype).max, -1)
    for k, letter in enumerate(given):
        expected = numbers[..., stored.index(letter)] if letter in stored else np.full((5, 23), float(letter))
        np.testing.assert_allclose(out[..., k], expected, rtol=1.5 * 2**-23 if "NORM" in channel else 0)
        np.testing.assert_array_equal(out[..., k][abs(expected) == 1], expected[abs(expected) == 1])


@pytest.mark.parametrize("order, channel", FORMATS)
def test_writing_a_format_saturates_and_stays_inside(run, ctx, queue, order, channel):
    (stored, _), (scalar, color) = ORDERS[order], CHANNELS[channel]
    source = f"""kernel void k(write_only image2d_t image, global {color}4 *in) {{
        int2 at = (int2)(get_global_id(0), get_global_id(1)) - 1;
        write_image{SUFFIXES[color]}(image, at, in[get_global_linear_id()]);
    }}"""
    colors = samples(color, 5 * 23 * 4, 1).reshape(5, 23, 4)
    if color == "float":
        colors[2] = np.random.default_rng(2).uniform(-1.1, 1.1, (23, 4))
    pixels = samples(scalar, 3 * 21 * len(stored), 3).reshape(3, 21, -1)
    image = make_image(ctx, order, channel, pixels)
    run(source, (23, 5), None, image, colors, options=STANDARD)

    expected = colors[1:-1, 1:-1, ["rgba".index(letter) for letter in stored]]
    with np.errstate(over="ignore", invalid="ignore"):
        if "NORM" in channel:
            expected = np.nan_to_num(np.rint(expected * np.float32(np.iinfo(pixels.dtype).max)))
        if "INT" in channel:
            expected = np.clip(expected, np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)
        np.testing.assert_array_equal(read_back(queue, image, pixels), expected.astype(pixels.dtype))


def test_srgb_codes_become_linear_and_come_back(run, ctx, queue):
    source = """kernel void k(read_only image2d_t in, write_only image2d_t out, global float4 *linear) {
        int2 at = (int2)(get_global_id(0), 0);
        write_imagef(out, at, linear[at.x] = read_imagef(in, at));
    }"""
    codes = np.arange(256, dtype=np.uint8).repeat(4).reshape(1, 256, 4)
    images = [make_image(ctx, "sRGBA", "UNORM_INT8", pixels) for pixels in (codes, ~codes)]
    linear = np.zeros((256, 4), np.float32)
    run(source, (256,), None, *images, linear)
    c = np.arange(256) / 255
    np.testing.assert_array_equal(
        linear[:, 1], np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4).astype("f")
    )
    np.testing.assert_allclose(linear[:, 3], c, rtol=2e-7)
    np.testing.assert_array_equal(read_back(queue, images[1], codes), codes)


def test_a_depth_image_is_read_and_written_in_one_kernel(run, ctx, queue):
    source = """kernel void k(read_write image2d_depth_t image) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        for (int i = 0; i < 2; i++) {
            write_imagef(image, at, read_imagef(image, at) + 0.25f);
            atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
        }
    }"""
    depths = np.arange(60, dtype=np.float32).reshape(3, 20, 1)
    image = make_image(ctx, "DEPTH", "FLOAT", depths)
    run(source, (20, 3), None, image, options=STANDARD)
    np.testing.assert_array_equal(read_back(queue, image, depths), depths + 0.5)


def taps(s, size, normalized, addressing, linear):
    """The pixels of one dimension that a coordinate touches, with their weights. Pixel `size` is the border."""
    if addressing == "REPEAT":
        s = s - np.floor(s)
    if addressing == "MIRRORED_REPEAT":
        s = abs(s - 2 * np.rint(s / 2))
    u = (s * size if normalized else s) - (0.5 if linear else 0)
    first, fraction = np.floor(u).astype(int), u % 1
    for i, weight in [(first, 1 - fraction), (first + 1, fraction)] if linear else [(first, np.ones_like(u))]:
        outside = {"REPEAT": i % size, "CLAMP": size}.get(addressing, np.clip(i, 0, size - 1))
        yield np.where((i >= 0) & (i < size), i, outside), weight


# The type's name in the API, its sizes, its layers, and the components of its coordinates.
KINDS = {
    "image1d_t": ("IMAGE1D", (7,), 0, "x"),
    "image1d_array_t": ("IMAGE1D_ARRAY", (7,), 3, "xw"),
    "image2d_t": ("IMAGE2D", (7, 5), 0, "xy"),
    "image2d_array_t": ("IMAGE2D_ARRAY", (7, 5), 3, "xyww"),
    "image3d_t": ("IMAGE3D", (7, 5, 3), 0, "xyzz"),
}
SAMPLERS = [(False, "CLAMP"), (False, "CLAMP_TO_EDGE"), (True, "CLAMP"), (True, "REPEAT"), (True, "MIRRORED_REPEAT")]


@pytest.mark.parametrize("kind", KINDS)
def test_addressing_and_filtering(run, ctx, kind):
    api_name, size, layers, components = KINDS[kind]
    source = f"""kernel void k(read_only {kind} image, sampler_t sampler, global float4 *at, global float2 *out) {{
        out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)].{components}).xy;
    }}"""
    kernel = cl.Program(ctx, source).build().k
    rng = np.random.default_rng(1)
    pixels = rng.random((max(layers, 1), *size[::-1], 2), np.float32)
    image = make_image(ctx, "RG", "FLOAT", pixels, kind=api_name, size=size, layers=layers)
    bordered = np.pad(pixels, [(0, 0), *[(0, 1)] * len(size), (0, 0)])

    for (normalized, addressing), linear in itertools.product(SAMPLERS, [False, True]):
        # Coordinates have few bits, so that no rounding moves them across the edge of a pixel.
        at = rng.integers(-96, 128, (500, 4)) / (64 if normalized else 12.8)
        at = (np.rint(at * 64) / 64).astype(np.float32)
        at[:, 3] = rng.integers(-4, 16, 500) / 4
        mode = cl.filter_mode.LINEAR if linear else cl.filter_mode.NEAREST
        sampler = cl.Sampler(ctx, normalized, getattr(cl.addressing_mode, addressing), mode)
        out = np.zeros((500, 2), np.float32)
        run(kernel, (500,), None, image, sampler, at, out)

        layer = np.clip(np.rint(at[:, 3]).astype(int), 0, len(pixels) - 1)
        expected = np.zeros((500, 2))
        for corner in itertools.product(
            *(taps(at[:, d], n, normalized, addressing, linear) for d, n in enumerate(size))
        ):
            indices, weights = zip(*corner, strict=True)
            expected += np.prod(weights, axis=0)[:, None] * bordered[(layer, *indices[::-1])]
        np.testing.assert_allclose(out, expected, atol=1e-6, err_msg=f"{normalized=} {addressing} {linear=}")


@pytest.mark.parametrize("order, shown", [("R", [0]), ("RG", [0, 1]), ("RGBA", [0, 1, 2, 3]), ("BGRA", [2, 1, 0, 3])])
@pytest.mark.parametrize("width, options", [(64, ""), (64, "-cl-ochre-reproducible"), (37, "")])
def test_bytes_are_filtered(run, ctx, order, shown, width, options):
    """A GPU's texture units serve rows of a multiple of 32 bytes, unless results have to be reproducible."""
    source = """kernel void k(read_only image2d_t image, sampler_t sampler, global float2 *at, global float4 *out) {
        out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)]);
    }"""
    kernel, rng, size = cl.Program(ctx, source).build(options).k, np.random.default_rng(1), (width, 5)
    pixels = rng.integers(0, 256, (*size[::-1], len(shown)), np.uint8)
    image, bordered = make_image(ctx, order, "UNORM_INT8", pixels), np.pad(pixels / 255, [(0, 1), (0, 1), (0, 0)])
    for normalized, addressing in SAMPLERS:
        at = (rng.uniform(-1.5, 2, (2000, 2)) * (1 if normalized else size)).astype(np.float32)
        sampler = cl.Sampler(ctx, normalized, getattr(cl.addressing_mode, addressing), cl.filter_mode.LINEAR)
        out, expected = np.zeros((2000, 4), np.float32), np.zeros((2000, 4))
        run(kernel, (2000,), None, image, sampler, at, out)
        expected[:, 3] = len(shown) < 4
        columns, rows = (taps(at[:, d].astype(float), n, normalized, addressing, True) for d, n in enumerate(size))
        for (x, across), (y, down) in itertools.product(columns, rows):
            expected[:, : len(shown)] += (across * down)[:, None] * bordered[y, x][:, shown]
        tolerance = 2 / 255 if (width, options) == (64, "") else 1e-4
        np.testing.assert_allclose(out, expected, atol=tolerance, err_msg=f"{normalized=} {addressing}")


@pytest.mark.parametrize("name", ["int", "float"])
def test_no_coordinate_reads_outside_the_image(run, ctx, name):
    at = samples(name, 4 * 200, 1)
    source = f"""kernel void k(read_only image3d_t image, sampler_t sampler, global {NAMES[at.dtype]}4 *at,
                               global half *out) {{
        out[get_global_id(0)] = read_imageh(image, sampler, at[get_global_id(0)]).x;
    }}"""
    kernel = cl.Program(ctx, PRAGMAS + source).build().k
    image = make_image(ctx, "R", "FLOAT", np.full((2, 3, 1, 1), 3, np.float32), kind="IMAGE3D")
    for addressing in ["NONE", "REPEAT", "MIRRORED_REPEAT"]:
        sampler = cl.Sampler(ctx, True, getattr(cl.addressing_mode, addressing), cl.filter_mode.LINEAR)
        out = np.zeros(200, np.float16)
        run(kernel, (200,), None, image, sampler, at, out)
        np.testing.assert_array_equal(out, 3)


def test_reads_without_a_sampler_from_a_buffers_image(run, ctx):
    source = """kernel void k(read_only image1d_buffer_t image, global uint2 *out) {
        out[get_global_id(0)] = read_imageui(image, (int)get_global_id(0) - 3).xw;
    }"""
    pixels, out = np.arange(1, 41, dtype=np.uint16), np.zeros((50, 2), np.uint32)
    buffer = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=pixels)
    form = cl.ImageFormat(cl.channel_order.R, cl.channel_type.UNSIGNED_INT16)
    run(source, (50,), None, cl.create_image(ctx, cl.mem_flags.READ_ONLY, form, (40,), buffer=buffer), out)
    np.testing.assert_array_equal(out.T, [np.pad(pixels, (3, 7)), np.ones(50)])


def test_queries(run, ctx):
    source = """kernel void k(write_only image3d_t box, read_only image2d_array_t stack, global int8 *out) {
        out[0] = (int8)(get_image_dim(box), get_image_width(box), get_image_height(box), get_image_depth(box), 0);
        out[1] = (int8)(get_image_dim(stack), (int)get_image_array_size(stack), (int3)0,
                        get_image_channel_order(stack) == CLK_R, get_image_channel_data_type(stack) == CLK_FLOAT);
    }"""
    pixels, out = np.zeros((2, 3, 4, 1), np.float32), np.ones((2, 8), np.int32)
    box = make_image(ctx, "R", "FLOAT", pixels, kind="IMAGE3D")
    stack = make_image(ctx, "R", "FLOAT", pixels, kind="IMAGE2D_ARRAY", size=(2, 3), layers=4)
    run(source, (1,), None, box, stack, out, options=STANDARD)
    assert out.tolist() == [[4, 3, 2, 0, 4, 3, 2, 0], [2, 3, 4, 0, 0, 0, 1, 1]]
