"""Sharing with OpenGL as a guest: threads, state, order, mistakes, and the example."""

import ctypes
import os
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import opengl as g
import pyopencl as cl
import pytest
from conftest import DEVICE, ROOT
from machine import devices, load_driver
from opengl import acquire, device, new_buffer, open_gl, read_buffer, release, share, sharing_queue
from pyopencl import status_code as status
from raw import NO_EVENTS, POINTER, call, download, try_create, upload
from recording import extension

INVALID_PROPERTY, INVALID_SHAREGROUP, USER_SYNC, CURRENT_DEVICE = -64, -1000, 0x1085, 0x2006
VALUES = np.arange(64, dtype=np.int32)


def fill_with_sevens(queue, buffer):
    acquire(queue, buffer)
    cl.enqueue_fill_buffer(queue, buffer, np.int32(7), 0, 128)
    release(queue, buffer)
    queue.finish()


def threads():
    return subprocess.run(f"cat /proc/{os.getpid()}/task/*/comm", shell=True, capture_output=True, text=True).stdout


def is_half_filled(gl, name):
    return read_buffer(gl, name, VALUES).tolist() == [7] * 32 + VALUES[32:].tolist()


def test_no_library_of_opengl_is_loaded_unless_a_context_asks(queue):
    assert "cl_khr_gl_sharing" in queue.device.extensions.split()
    assert try_create("clCreateContext", [g.GL_CONTEXT, 0, g.GLX_DISPLAY, 0, 0], 1, [queue.device], None, None)[1] == 0
    assert not any(name in Path("/proc/self/maps").read_text() for name in ("libEGL", "libGL", "libX11"))


@pytest.mark.parametrize("kind", ["egl", "glx"])
def test_any_thread_may_call_and_the_programs_state_stays(kind):
    gl = open_gl(kind)
    name, other = new_buffer(gl, VALUES), gl.new("Buffer", 0x8F36)
    gl.Finish()
    gl.Enable(1)  # An error that the program has yet to read.
    queue = sharing_queue(gl)
    thread = threading.Thread(target=lambda: fill_with_sevens(queue, share(queue, "Buffer", name)))
    thread.start()
    thread.join()
    fill_with_sevens(queue, share(queue, "Buffer", name))
    assert (gl.current(), gl.GetError() & 0xFFFF, gl.integer(0x8F36)) == (gl.handle, 0x0500, other)
    assert is_half_filled(gl, name)
    gl.make_current(None)
    fill_with_sevens(second := sharing_queue(gl), share(second, "Buffer", name))
    assert gl.current() == 0
    gl.close()


def test_a_context_that_is_lost_on_a_reset_shares_too():
    gl = g.Egl(is_es=False, attributes=(0x31BD, 0x31BF))
    queue, name = sharing_queue(gl), new_buffer(gl, VALUES)
    fill_with_sevens(queue, share(queue, "Buffer", name))
    assert is_half_filled(gl, name)


def test_data_passes_through_both_devices(tmp_path):
    load_driver(tmp_path)
    gl = open_gl("egl")
    on_gpu, name = sharing_queue(gl, devices()), new_buffer(gl, VALUES)
    on_cpu, buffer = cl.CommandQueue(on_gpu.context, devices()[1]), share(on_gpu, "Buffer", name)
    acquire(on_cpu, buffer)
    on_cpu.finish()
    cl.enqueue_fill_buffer(on_gpu, buffer, np.int32(7), 0, 128).wait()
    release(on_cpu, buffer)
    assert is_half_filled(gl, name)
    gl.BufferSubData(g.ARRAY_BUFFER, 0, VALUES.nbytes, VALUES)
    acquire(on_gpu, buffer)
    assert (download(on_gpu, buffer, np.int32) == VALUES).all()
    fill_with_sevens(on_gpu, buffer)
    assert is_half_filled(gl, name)


def test_a_release_behind_a_user_event_does_not_block():
    gl = open_gl("egl")
    queue, name = sharing_queue(gl), new_buffer(gl, VALUES)
    buffer, gates = share(queue, "Buffer", name), [cl.UserEvent(queue.context) for _ in range(2)]
    for gate, is_direct in zip(gates, (True, False), strict=True):
        acquire(queue, buffer)
        cl.enqueue_fill_buffer(queue, buffer, np.int32(7), 0, 128, wait_for=None if is_direct else [gate])
        assert (
            call("clEnqueueReleaseGLObjects", queue, 1, [buffer], *((1, [gate], None) if is_direct else NO_EVENTS)) == 0
        )
        gate.set_status(cl.command_execution_status.COMPLETE)
        queue.finish()
    assert is_half_filled(gl, name)


def test_stale_bytes_never_go_back():
    gl = open_gl("egl")
    queue, name = sharing_queue(gl), new_buffer(gl, VALUES)
    read_only, writable = (share(queue, "Buffer", name, flags=flags) for flags in (cl.mem_flags.READ_ONLY, 0))
    release(queue, writable)
    acquire(queue, read_only)
    fill_with_sevens(queue, writable)
    release(queue, read_only)
    assert is_half_filled(gl, name)
    gl.BufferSubData(g.ARRAY_BUFFER, 0, VALUES.nbytes, VALUES)
    fill_with_sevens(queue, read_only)
    assert is_half_filled(gl, name)


@pytest.mark.parametrize("kind", ["egl", "glx"])
def test_properties_are_checked_and_name_a_device(kind):
    gl = open_gl(kind)
    good, no_context = gl.properties(), ctypes.create_string_buffer(4096)
    for properties, code in [
        ([*good, USER_SYNC, 1], INVALID_PROPERTY),
        ([*good, g.EGL_DISPLAY + g.GLX_DISPLAY - gl.display_property, gl.display], status.INVALID_OPERATION),
        ([*good, 0x200B, 1], status.INVALID_OPERATION),
        (good[:2], INVALID_SHAREGROUP),
        (good[2:], INVALID_SHAREGROUP),
        ([g.GL_CONTEXT, ctypes.addressof(no_context), *good[2:]], INVALID_SHAREGROUP),
    ]:
        assert try_create("clCreateContext", [*properties, 0], 1, [device()], None, None) == (None, code)
    found, good = POINTER(), [cl.context_properties.PLATFORM, cl.get_platforms()[0], *good]
    assert extension("clGetGLContextInfoKHR", [*good, 0], CURRENT_DEVICE, 8, ctypes.byref(found), None) == 0
    assert found.value == cl.get_platforms()[0].get_devices()[0].int_ptr
    assert extension("clGetGLContextInfoKHR", [*good, 5, 5, 0], CURRENT_DEVICE, 0, None, None) == status.INVALID_VALUE
    gl.close()


def test_objects_that_cannot_be_shared_are_refused_with_the_cause(capfd):
    os.environ["OCHRE_LOG"] = "1"
    gl = open_gl("egl")
    queue = sharing_queue(gl)

    def texture(internal, levels):
        name = gl.new("Texture", g.TEXTURE_2D)
        for level in range(levels):
            gl.TexImage2D(g.TEXTURE_2D, level, internal, 2 >> level, 2 >> level, 0, g.RGBA, g.UNSIGNED_BYTE, None)
        return name

    whole, multisampled = texture(g.RGBA, 2), gl.new("Renderbuffer", g.RENDERBUFFER)
    gl.RenderbufferStorageMultisample(g.RENDERBUFFER, 4, g.RGBA8, 4, 4)
    share(queue, "Texture", g.TEXTURE_2D, 1, whole)
    for kind, arguments, code, words in [
        ("Buffer", (0, 77), "GL_OBJECT", "not the name of an OpenGL buffer"),
        ("Buffer", (0, gl.new("Buffer", g.ARRAY_BUFFER)), "GL_OBJECT", "no storage"),
        ("Buffer", (cl.mem_flags.USE_HOST_PTR, new_buffer(gl, VALUES)), "VALUE", "flags"),
        ("Texture", (0, g.TEXTURE_2D, 0, 0), "GL_OBJECT", "not the name of an OpenGL texture"),
        ("Texture", (0, g.TEXTURE_3D, 0, whole), "GL_OBJECT", "not made for the target"),
        ("Texture", (0, g.CUBE_MAP, 0, whole), "VALUE", "one face"),
        ("Texture", (0, g.TEXTURE_2D, 2, whole), "MIP_LEVEL", "from 0 to 1"),
        ("Texture", (0, g.TEXTURE_2D, 0, texture(g.RGBA8, 0)), "GL_OBJECT", "no storage"),
        ("Texture", (0, g.TEXTURE_2D, 0, texture(g.RGBA8, 1)), "GL_OBJECT", "GL_TEXTURE_MIN_FILTER"),
        ("Texture", (0, g.TEXTURE_2D, 0, texture(0x8051, 2)), "IMAGE_FORMAT_DESCRIPTOR", "0x8051"),
        ("Renderbuffer", (0, multisampled), "OPERATION", "several samples"),
        ("Renderbuffer", (0, gl.new("Renderbuffer", g.RENDERBUFFER)), "GL_OBJECT", "no storage"),
    ]:
        assert try_create(f"clCreateFromGL{kind}", queue.context, *arguments)[1] == getattr(status, f"INVALID_{code}")
        assert words in capfd.readouterr().err
    plain = upload(queue.context, VALUES)
    assert call("clEnqueueAcquireGLObjects", queue, 1, [plain], *NO_EVENTS) == status.INVALID_GL_OBJECT


@pytest.mark.parametrize("deed", ["grown", "deleted"])
def test_an_object_that_opengl_has_changed_gives_an_error(deed):
    gl = open_gl("egl")
    queue, name = sharing_queue(gl), gl.new("Texture", g.RECTANGLE)
    gl.TexImage2D(g.RECTANGLE, 0, g.RGBA8, 2, 2, 0, g.RGBA, g.UNSIGNED_BYTE, None)
    image = share(queue, "Texture", g.RECTANGLE, 0, name)
    if deed == "grown":
        gl.TexImage2D(g.RECTANGLE, 0, g.RGBA8, 2048, 2048, 0, g.RGBA, g.UNSIGNED_BYTE, None)
    else:
        gl.DeleteTextures(1, g.ints(name))
    acquire(queue, image)
    assert call("clFinish", queue) == status.OUT_OF_RESOURCES


@pytest.mark.lenient
@pytest.mark.parametrize("kind", ["egl", "glx"])
def test_the_display_may_close_before_the_context_is_released(kind):
    gl = open_gl(kind)
    queue = sharing_queue(gl)
    buffer = share(queue, "Buffer", new_buffer(gl, VALUES))
    gl.close()
    assert "ochre-gl" in threads() or kind == "glx"
    del buffer, queue
    while "ochre-gl" in threads():
        time.sleep(0.01)


def test_the_example_draws_what_its_kernel_wrote(tmp_path):
    g.load("egl", "libEGL.so.1")
    if DEVICE == "gpu" and not Path("/usr/include/GLES3/gl3.h").exists():
        pytest.skip("needs the headers of OpenGL ES")
    subprocess.run(["make", "-s", "-C", ROOT / "examples", f"OUT={tmp_path}", "gl"], check=True)
    done = subprocess.run([tmp_path / "texture"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    picture = (tmp_path / "texture.ppm").read_bytes()
    assert picture.startswith(b"P6 512 512 255\n") and len(set(picture)) > 200
