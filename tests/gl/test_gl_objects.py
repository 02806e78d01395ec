"""Every kind and format of OpenGL object reaches OpenCL and comes back with the same bytes."""

import numpy as np
import opengl as g
import pyopencl as cl
import pytest
from opengl import acquire, new_buffer, open_gl, read_buffer, release, share, sharing_queue
from pyopencl import channel_order as order
from pyopencl import channel_type as channel
from raw import NO_EVENTS, do, query

RED, RG, RED_INTEGER, RG_INTEGER, RGBA_INTEGER = 0x1903, 0x8227, 0x8D94, 0x8228, 0x8D99
TYPES = {"i1": 0x1400, "u1": 0x1401, "i2": 0x1402, "u2": 0x1403, "i4": 0x1404, "u4": 0x1405, "f4": 0x1406, "f2": 0x140B}
# NumPy's type, OpenCL's, and the internal formats with one, two and four channels.
FORMATS = [
    ("u1", "UNORM_INT8", 0x8229, 0x822B, 0x8058),
    ("u2", "UNORM_INT16", 0x822A, 0x822C, 0x805B),
    ("i1", "SNORM_INT8", 0x8F94, 0x8F95, 0x8F97),
    ("i2", "SNORM_INT16", 0x8F98, 0x8F99, 0x8F9B),
    ("f2", "HALF_FLOAT", 0x822D, 0x822F, 0x881A),
    ("f4", "FLOAT", 0x822E, 0x8230, 0x8814),
    ("i1", "SIGNED_INT8", 0x8231, 0x8237, 0x8D8E),
    ("i2", "SIGNED_INT16", 0x8233, 0x8239, 0x8D88),
    ("i4", "SIGNED_INT32", 0x8235, 0x823B, 0x8D82),
    ("u1", "UNSIGNED_INT8", 0x8232, 0x8238, 0x8D7C),
    ("u2", "UNSIGNED_INT16", 0x8234, 0x823A, 0x8D76),
    ("u4", "UNSIGNED_INT32", 0x8236, 0x823C, 0x8D70),
]
INVERT = """kernel void k(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, 1 - read_imagef(from, at));
}"""
random = np.random.default_rng(8)


def pixels(dtype, *shape):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return random.normal(size=shape).astype(dtype)
    # The least signed number stands for -1, as the next one does, so OpenGL may turn one into the other.
    return random.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype)


def exchange(queue, image, new):
    """Gives the image new pixels through OpenCL, and returns the old ones."""
    old, region = np.zeros_like(new), (*new.shape[-2::-1], 1, 1)[:3]
    acquire(queue, image)
    do("clEnqueueReadImage", queue, image, 1, (0, 0, 0), region, 0, 0, old, *NO_EVENTS)
    do("clEnqueueWriteImage", queue, image, 1, (0, 0, 0), region, 0, 0, new, *NO_EVENTS)
    release(queue, image)
    return old


def new_texture(gl, values, internal=g.RGBA8, layout=g.RGBA):
    name, (height, width, _) = gl.new("Texture", g.TEXTURE_2D), values.shape
    gl.TexStorage2D(g.TEXTURE_2D, 1, internal, width, height)
    gl.TexSubImage2D(g.TEXTURE_2D, 0, 0, 0, width, height, layout, TYPES[values.dtype.str[1:]], values)
    gl.check()
    return name


def read_attachment(gl, like, attach):
    values, (height, width, _) = np.zeros_like(like), like.shape
    gl.new("Framebuffer", g.FRAMEBUFFER)
    attach(g.FRAMEBUFFER, g.COLOR_ATTACHMENT)
    gl.ReadPixels(0, 0, width, height, g.RGBA, g.UNSIGNED_BYTE, values)
    gl.check()
    return values


@pytest.mark.parametrize("kind", ["egl", "es", "glx"])
def test_a_kernel_reads_a_texture_and_writes_a_renderbuffer(kind):
    gl, values = open_gl(kind), pixels("u1", 5, 7, 4)
    queue, texture = sharing_queue(gl), new_texture(gl, values)
    renderbuffer = gl.new("Renderbuffer", g.RENDERBUFFER)
    gl.RenderbufferStorage(g.RENDERBUFFER, g.RGBA8, 7, 5)
    source = share(queue, "Texture", g.TEXTURE_2D, 0, texture, flags=cl.mem_flags.READ_ONLY)
    target = share(queue, "Renderbuffer", renderbuffer, flags=cl.mem_flags.WRITE_ONLY)
    acquire(queue, source, target)
    cl.Program(queue.context, INVERT).build().k(queue, (7, 5), None, source, target)
    release(queue, source, target)
    drawn = read_attachment(gl, values, lambda *at: gl.FramebufferRenderbuffer(*at, g.RENDERBUFFER, renderbuffer))
    assert (drawn == 255 - values).all()
    gl.close()


@pytest.mark.parametrize("kind", ["egl", "es"])
def test_every_format_in_textures_and_renderbuffers(kind):
    gl = open_gl(kind)
    queue = sharing_queue(gl)
    cases = [("u1", channel.UNORM_INT8, 0x8C43, order.sRGBA, 4, g.RGBA)]
    for dtype, name, *internals in FORMATS:
        layouts = (RED_INTEGER, RG_INTEGER, RGBA_INTEGER) if "SIGNED" in name else (RED, RG, g.RGBA)
        for row in zip(internals, (order.R, order.RG, order.RGBA), (1, 2, 4), layouts, strict=True):
            cases.append((dtype, getattr(channel, name), *row))
    for dtype, channel_type, internal, channel_order, channels, layout in cases:
        first, second, third = pixels(dtype, 3, 3, 5, channels)
        texture = new_texture(gl, first, internal, layout)
        renderbuffer = gl.new("Renderbuffer", g.RENDERBUFFER)
        gl.RenderbufferStorage(g.RENDERBUFFER, internal, 5, 3)
        images = share(queue, "Texture", g.TEXTURE_2D, 0, texture), share(queue, "Renderbuffer", renderbuffer)
        for image in images:
            assert query("clGetImageInfo", image, cl.image_info.FORMAT, np.uint32) == [channel_order, channel_type]
        # OpenGL copies what OpenCL wrote from each object to the other.
        as_texture, as_renderbuffer = (texture, g.TEXTURE_2D, 0, 0, 0, 0), (renderbuffer, g.RENDERBUFFER, 0, 0, 0, 0)
        assert (exchange(queue, images[0], second) == first).all(), hex(internal)
        gl.CopyImageSubData(*as_texture, *as_renderbuffer, 5, 3, 1)
        assert (exchange(queue, images[1], third) == second).all(), hex(internal)
        gl.CopyImageSubData(*as_renderbuffer, *as_texture, 5, 3, 1)
        assert (exchange(queue, images[0], first) == third).all(), hex(internal)
        gl.check()


@pytest.mark.parametrize("kind", ["egl", "es"])
def test_every_kind_of_texture_and_a_level_that_is_not_the_first(kind):
    gl = open_gl(kind)
    queue, types = sharing_queue(gl), cl.mem_object_type
    # The size at level 0, the level that is shared, and its size.
    cases = [
        (g.TEXTURE_2D, types.IMAGE2D, (13, 9), 2, (3, 2)),
        (g.CUBE_NEGATIVE_Y, types.IMAGE2D, (6, 6), 1, (3, 3)),
        (g.TEXTURE_3D, types.IMAGE3D, (10, 6, 4), 1, (5, 3, 2)),
        (g.TEXTURE_2D_ARRAY, types.IMAGE2D_ARRAY, (10, 6, 4), 1, (5, 3, 4)),
        (g.TEXTURE_1D, types.IMAGE1D, (11,), 1, (5,)),
        (g.TEXTURE_1D_ARRAY, types.IMAGE1D_ARRAY, (11, 3), 1, (5, 3)),
        (g.RECTANGLE, types.IMAGE2D, (7, 3), 0, (7, 3)),
    ]
    for target, image_type, whole, level, size in cases[:4] if kind == "es" else cases:
        binding, dimensions = g.CUBE_MAP if target == g.CUBE_NEGATIVE_Y else target, len(size)
        name, (first, second) = gl.new("Texture", binding), pixels("u1", 2, *size[::-1], 4)
        getattr(gl, f"TexStorage{dimensions}D")(binding, level + 1, g.RGBA8, *whole)
        getattr(gl, f"TexSubImage{dimensions}D")(target, level, *[0] * dimensions, *size, g.RGBA, TYPES["u1"], first)
        image = share(queue, "Texture", target, level, name)
        assert query("clGetMemObjectInfo", image, cl.mem_info.TYPE, np.uint32) == [image_type]
        assert [query("clGetGLTextureInfo", image, what, np.int32) for what in (0x2004, 0x2005)] == [[target], [level]]
        assert (exchange(queue, image, second) == first).all()
        assert (exchange(queue, share(queue, "Texture", target, level, name), first) == second).all()
        gl.check()


@pytest.mark.parametrize("kind", ["egl", "es"])
def test_a_buffer_texture_shows_its_part_of_the_buffer(kind):
    gl, values = open_gl(kind), pixels("u1", 200, 4)
    queue, buffer, texture = sharing_queue(gl), new_buffer(gl, values), gl.new("Texture", g.TEXTURE_BUFFER)
    gl.TexBufferRange(g.TEXTURE_BUFFER, g.RGBA8, buffer, 256, 40)
    assert (exchange(queue, share(queue, "Texture", g.TEXTURE_BUFFER, 0, texture), values[:10]) == values[64:74]).all()
    values[64:74] = values[:10]
    assert (read_buffer(gl, buffer, values) == values).all()


@pytest.mark.parametrize(("kind", "immutable"), [("egl", False), ("egl", True), ("es", False), ("glx", False)])
def test_a_kernel_and_opengl_take_turns_with_a_buffer(kind, immutable):
    gl, values = open_gl(kind), np.arange(1000, dtype=np.int32)
    queue, name, map_for_reading = sharing_queue(gl), new_buffer(gl, values), 1
    if immutable:
        gl.BufferStorage(g.ARRAY_BUFFER, values.nbytes, values, map_for_reading)
    buffer = share(queue, "Buffer", name)
    kernel = cl.Program(queue.context, "kernel void k(global int *a) { a[get_global_id(0)] *= 3; }").build().k
    for _ in range(3):
        acquire(queue, buffer)
        kernel(queue, (900,), None, buffer)
        release(queue, buffer)
        gl.CopyBufferSubData(g.ARRAY_BUFFER, g.ARRAY_BUFFER, 400, 0, 40)
        values[:900] *= 3
        values[:10] = values[100:110]
    assert (read_buffer(gl, name, values) == values).all()
    object_type, object_name = np.zeros((2, 1), np.uint32)
    do("clGetGLObjectInfo", buffer, object_type, object_name)
    assert (object_type[0], object_name[0], buffer.size) == (0x2000, name, 4000)
    gl.close()
