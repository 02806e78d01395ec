"""Images as the host sees them."""

import ctypes

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from pyopencl import channel_order as order
from pyopencl import channel_type as channel
from pyopencl import mem_flags as mf
from pyopencl import mem_object_type as kind
from raw import NO_EVENTS, create, do, download, image_description, image_format, query, upload, view

UINT = image_format(order.R, channel.UNSIGNED_INT32)
ZERO = (0, 0, 0)

# Each type's size as commands count it, and as its description does.
SHAPES = {
    "1d": (kind.IMAGE1D, (9, 1, 1), {}),
    "1d array": (kind.IMAGE1D_ARRAY, (9, 4, 1), {"layers": 4}),
    "2d": (kind.IMAGE2D, (9, 4, 1), {"height": 4}),
    "2d array": (kind.IMAGE2D_ARRAY, (9, 4, 3), {"height": 4, "layers": 3}),
    "3d": (kind.IMAGE3D, (9, 4, 3), {"height": 4, "depth": 3}),
}


def pixels_of(queue, image, size, dtype=np.uint32):
    pixels = np.zeros(size[::-1], dtype)
    do("clEnqueueReadImage", queue, image, 1, ZERO, size, 0, 0, pixels, *NO_EVENTS)
    return pixels


@pytest.mark.parametrize("flags", [mf.COPY_HOST_PTR, mf.USE_HOST_PTR])
@pytest.mark.parametrize("shape", SHAPES)
def test_commands_on_an_image_with_padding(ctx, queue, shape, flags):
    image_type, (width, height, depth), sizes = SHAPES[shape]
    padded = np.arange(depth * (height + 1) * 12, dtype=np.uint32).reshape(depth, height + 1, 12)
    slice_pitch = 48 if shape == "1d array" else 48 * (height + 1) if depth > 1 else 0
    description = image_description(image_type, width, row_pitch=48, slice_pitch=slice_pitch, **sizes)
    image = create("clCreateImage", ctx, flags, UINT, description, padded)
    expected = padded[:, :height, :width].copy()
    assert query("clGetImageInfo", image, cl.image_info.SLICE_PITCH) == [slice_pitch]

    y, z = height // 2, depth // 2
    region = (2, height - y, depth - z)
    do("clEnqueueCopyImage", queue, image, image, ZERO, (2, y, z), region, *NO_EVENTS)
    expected[z:, y:, 2:4] = expected[: depth - z, : height - y, :2]
    do("clEnqueueFillImage", queue, image, np.full(4, 777, np.uint32), (4, y, z), region, *NO_EVENTS)
    expected[z:, y:, 4:6] = 777
    buffer = cl.Buffer(ctx, 0, 1024)
    do("clEnqueueCopyImageToBuffer", queue, image, buffer, (3, y, z), region, 4, *NO_EVENTS)
    do("clEnqueueCopyBufferToImage", queue, buffer, image, 4, (6, 0, 0), region, *NO_EVENTS)
    expected[: depth - z, : height - y, 6:8] = expected[z:, y:, 3:5]

    row, layer = ctypes.c_size_t(), ctypes.c_size_t()
    pitches = ctypes.byref(row), ctypes.byref(layer)
    address = create("clEnqueueMapImage", queue, image, 1, 3, (7, y, z), (2, 1, 1), *pitches, *NO_EVENTS)
    assert (row.value, layer.value) == (48, slice_pitch)
    assert_array_equal(view(address, 2, np.uint32), expected[z, y, 7:])
    view(address, 2, np.uint32)[1] = expected[z, y, 8] = 888
    do("clEnqueueUnmapMemObject", queue, image, address, *NO_EVENTS)
    assert_array_equal(pixels_of(queue, image, (width, height, depth)), expected)


@pytest.mark.parametrize(
    ("channel_order", "channel_type", "color", "stored"),
    [
        (order.RGBA, channel.UNORM_INT8, np.float32([0.5, 2, -1, np.nan]), np.uint8([128, 255, 0, 0])),
        (order.BGRA, channel.SNORM_INT8, np.float32([1, -1, 0.25, -9]), np.int8([32, -127, 127, -128])),
        (order.RG, channel.SIGNED_INT16, np.int32([40000, -40000, 1, 2]), np.int16([32767, -32768])),
        (order.A, channel.UNSIGNED_INT8, np.uint32([1, 2, 3, 300]), np.uint8([255])),
        (order.RA, channel.HALF_FLOAT, np.float32([0.1, 2, 3, 1e6]), np.float16([0.1, np.inf])),
        (order.sRGBA, channel.UNORM_INT8, np.float32([0.5, 0.002, 1, 0.5]), np.uint8([188, 7, 255, 128])),
        (0x10BD, channel.UNORM_INT16, np.float32([0.25]), np.uint16([16384])),  # depth
    ],
)
def test_a_fill_converts_its_color(ctx, queue, channel_order, channel_type, color, stored):
    description = image_description(kind.IMAGE2D, 1, 1)
    image = create("clCreateImage", ctx, 0, image_format(channel_order, channel_type), description, None)
    do("clEnqueueFillImage", queue, image, color, ZERO, (1, 1, 1), *NO_EVENTS)
    assert_array_equal(pixels_of(queue, image, (1, 1, 1), (stored.dtype, stored.shape)).ravel(), stored)


def test_images_share_the_bytes_of_what_they_are_made_from(ctx, queue):
    parent = upload(ctx, np.arange(64, dtype=np.uint32))
    part = parent.get_sub_region(128, 128)
    description = image_description(kind.IMAGE2D, 2, 4, row_pitch=32, parent=part)
    linear = create("clCreateImage", ctx, 0, image_format(order.RGBA, channel.UNORM_INT8), description, None)
    description = image_description(kind.IMAGE2D, 2, 4, parent=linear)
    srgb = create("clCreateImage", ctx, 0, image_format(order.sRGBA, channel.UNORM_INT8), description, None)
    line = create("clCreateImage", ctx, 0, UINT, image_description(kind.IMAGE1D_BUFFER, 10, parent=part), None)
    do("clEnqueueWriteImage", queue, line, 1, (9, 0, 0), (1, 1, 1), 0, 0, np.uint32([99]), *NO_EVENTS)
    assert pixels_of(queue, srgb, (2, 4, 1)).tolist() == [[[32, 33], [40, 99], [48, 49], [56, 57]]]
    assert download(queue, parent, np.uint32)[41] == 99


def test_every_listed_format_can_be_created(ctx):
    for image_type, (width, _, _), sizes in SHAPES.values():
        formats = cl.get_supported_image_formats(ctx, mf.READ_WRITE, image_type)
        assert len(formats) > 80
        for listed in formats:
            pair = image_format(listed.channel_order, listed.channel_data_type)
            image = create("clCreateImage", ctx, 0, pair, image_description(image_type, width, **sizes), None)
            assert query("clGetImageInfo", image, cl.image_info.FORMAT, np.uint32) == pair.tolist()
            do("clReleaseMemObject", image)


def test_a_sampler_has_the_specifications_defaults(ctx):
    properties = [cl.sampler_info.FILTER_MODE, cl.filter_mode.LINEAR, 0]
    sampler = cl.Sampler.from_int_ptr(create("clCreateSamplerWithProperties", ctx, properties))
    assert (sampler.normalized_coords, sampler.addressing_mode) == (True, cl.addressing_mode.CLAMP)
    assert sampler.filter_mode == cl.filter_mode.LINEAR
    assert query("clGetSamplerInfo", sampler, cl.sampler_info.PROPERTIES) == properties
