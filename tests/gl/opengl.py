"""An OpenGL context for a test, through EGL or through GLX on an X server of its own."""

import ctypes
import os
import shutil
import subprocess

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from raw import NO_EVENTS, POINTER, call, create, word

GL_CONTEXT, EGL_DISPLAY, GLX_DISPLAY = 0x2008, 0x2009, 0x200A
TEXTURE_1D, TEXTURE_2D, TEXTURE_3D, TEXTURE_1D_ARRAY, TEXTURE_2D_ARRAY = 0x0DE0, 0x0DE1, 0x806F, 0x8C18, 0x8C1A
RECTANGLE, CUBE_MAP, CUBE_NEGATIVE_Y, TEXTURE_BUFFER = 0x84F5, 0x8513, 0x8518, 0x8C2A
ARRAY_BUFFER, RENDERBUFFER, FRAMEBUFFER, COLOR_ATTACHMENT = 0x8892, 0x8D41, 0x8D40, 0x8CE0
RGBA, RGBA8, UNSIGNED_BYTE, STATIC_DRAW = 0x1908, 0x8058, 0x1401, 0x88E4
PACK_ALIGNMENT, UNPACK_ALIGNMENT = 0x0D05, 0x0CF5


class Library:
    """Its attributes are functions, whose arguments go through `word` and whose results are 64 bits wide."""

    def __init__(self, prefix, find):
        self.prefix, self.find = prefix, find

    def __getattr__(self, name):
        function = ctypes.CFUNCTYPE(ctypes.c_uint64)(self.find(self.prefix + name))
        function.argtypes = None
        return lambda *arguments: function(*map(word, arguments))


def load(prefix, file):
    try:
        library = ctypes.CDLL(file)
    except OSError:
        pytest.skip(f"needs {file}: run it under `scripts/with gl`")
    return Library(prefix, lambda name: ctypes.cast(library[name], POINTER).value)


def ints(*values):
    return np.array(values, np.int32)


class Context(Library):
    """Is current when made. Its attributes are OpenGL's functions."""

    def start(self, get_address):
        super().__init__("gl", lambda name: get_address(name.encode()))
        self.make_current(self.handle)
        self.PixelStorei(PACK_ALIGNMENT, 1)
        self.PixelStorei(UNPACK_ALIGNMENT, 1)

    def properties(self):
        return [GL_CONTEXT, self.handle, self.display_property, self.display]

    def new(self, kind, target):
        """Makes an object and binds it."""
        name = ints(0)
        getattr(self, f"Gen{kind}s")(1, name)
        getattr(self, f"Bind{kind}")(target, int(name[0]))
        return int(name[0])

    def integer(self, name):
        value = ints(-1)
        self.GetIntegerv(name, value)
        return int(value[0])

    def check(self):
        assert self.GetError() & 0xFFFF == 0


class Egl(Context):
    display_property = EGL_DISPLAY

    def __init__(self, is_es, attributes=()):
        self.egl = egl = load("egl", "libEGL.so.1")
        extension = Library("egl", lambda name: egl.GetProcAddress(name.encode()))
        devices, count, device_platform, none = np.zeros(16, np.uint64), ints(0), 0x313F, 0x3038
        extension.QueryDevicesEXT(len(devices), devices, count)
        displays = [extension.GetPlatformDisplayEXT(device_platform, int(it), None) for it in devices[: count[0]]]
        self.display = next(display for display in displays if egl.Initialize(display, None, None) & 1)
        egl.BindAPI(0x30A0 if is_es else 0x30A2)
        major, minor = 0x3098, 0x30FB
        self.handle = egl.CreateContext(self.display, None, None, ints(major, 3, minor, 2, *attributes, none))
        assert self.handle
        self.start(egl.GetProcAddress)

    def make_current(self, handle):
        assert self.egl.MakeCurrent(self.display, None, None, handle) & 1

    def current(self):
        return self.egl.GetCurrentContext()

    def close(self):
        self.make_current(None)
        self.egl.Terminate(self.display)


class Glx(Context):
    display_property = GLX_DISPLAY

    def __init__(self):
        self.x, self.glx = x, glx = load("X", "libX11.so.6"), load("glX", "libGLX.so.0")
        if not shutil.which("Xvfb"):
            pytest.skip("needs Xvfb: run it under `scripts/with gl`")
        # The server picks a free display, and ends when its last client has gone.
        reader, writer = os.pipe()
        command = ["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp", "-terminate", "-screen", "0", "64x64x24"]
        self.server = subprocess.Popen(command, pass_fds=[writer], stderr=subprocess.DEVNULL)
        os.close(writer)
        self.display = x.OpenDisplay(b":" + os.fdopen(reader, "rb").readline().strip())
        config = ctypes.c_uint64.from_address(glx.ChooseFBConfig(self.display, 0, ints(0), ints(0))).value
        rgba_type = 0x8014
        self.handle = glx.CreateNewContext(self.display, config, rgba_type, None, 1)
        self.surface = glx.CreatePbuffer(self.display, config, ints(0x8040, 8, 0x8041, 8, 0))
        self.start(glx.GetProcAddressARB)

    def make_current(self, handle):
        surface = self.surface if handle else None
        assert self.glx.MakeContextCurrent(self.display, surface, surface, handle) & 1

    def current(self):
        return self.glx.GetCurrentContext()

    def close(self):
        self.make_current(None)
        self.x.CloseDisplay(self.display)
        self.server.wait()


def open_gl(kind):
    return Glx() if kind == "glx" else Egl(is_es=kind == "es")


def device():
    return cl.get_platforms()[0].get_devices(getattr(cl.device_type, DEVICE.upper()))[0]


def sharing_queue(gl, devices=None):
    devices = devices or [device()]
    handle = create("clCreateContext", [*gl.properties(), 0], len(devices), devices, None, None)
    return cl.CommandQueue(cl.Context.from_int_ptr(handle, retain=False), devices[0])


def share(queue, kind, *arguments, flags=cl.mem_flags.READ_WRITE):
    return cl.MemoryObject.from_int_ptr(create(f"clCreateFromGL{kind}", queue.context, flags, *arguments), False)


def acquire(queue, *objects):
    assert call("clEnqueueAcquireGLObjects", queue, len(objects), objects, *NO_EVENTS) == 0


def release(queue, *objects):
    assert call("clEnqueueReleaseGLObjects", queue, len(objects), objects, *NO_EVENTS) == 0


def new_buffer(gl, values):
    name = gl.new("Buffer", ARRAY_BUFFER)
    gl.BufferData(ARRAY_BUFFER, values.nbytes, values, STATIC_DRAW)
    return name


def read_buffer(gl, name, like):
    gl.BindBuffer(ARRAY_BUFFER, name)
    values = np.frombuffer(
        ctypes.string_at(gl.MapBufferRange(ARRAY_BUFFER, 0, like.nbytes, 1), like.nbytes), like.dtype
    )
    gl.UnmapBuffer(ARRAY_BUFFER)
    return values.reshape(like.shape)
