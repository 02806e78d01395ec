"""OpenCL as C calls it, through the ICD loader: for the calls that PyOpenCL hides, checks itself, or lacks."""

import ctypes
import functools

import numpy as np
import pyopencl as cl

POINTER = ctypes.c_void_p
NO_EVENTS = (0, None, None)


@functools.cache
def loader():
    """The loader that PyOpenCL uses, so that handles pass between the two."""
    return ctypes.CDLL(cl._cl.__file__)


def word(value):
    """A tuple or a list becomes an array of 64-bit words, and an object of PyOpenCL's its handle."""
    if isinstance(value, tuple | list):
        return (ctypes.c_uint64 * len(value))(*[getattr(item, "int_ptr", item) for item in value])
    if isinstance(value, np.ndarray):
        return POINTER(value.ctypes.data)
    value = getattr(value, "int_ptr", value)
    return ctypes.c_uint64(value) if isinstance(value, int) else value


def find(name):
    """The loader exports no function of a vendor's or a multi-vendor extension."""
    if not name.endswith(("INTEL", "EXT")):
        return loader()[name]
    (platform,) = cl.get_platforms()
    address = call("clGetExtensionFunctionAddressForPlatform", platform, name.encode(), result=POINTER)
    return ctypes.CFUNCTYPE(ctypes.c_int)(address)


def call(name, *arguments, result=ctypes.c_int):
    function = find(name)
    function.restype = result
    return function(*map(word, arguments))


def do(name, *arguments):
    assert call(name, *arguments) == 0


def try_create(name, *arguments):
    """Returns the pointer and the code."""
    code = ctypes.c_int(1)
    return call(name, *arguments, ctypes.byref(code), result=POINTER), code.value


def create(name, *arguments):
    pointer, code = try_create(name, *arguments)
    assert pointer and code == 0
    return pointer


def query(name, handle, what, dtype=np.uint64):
    """Returns the answer as a list."""
    size = ctypes.c_size_t()
    do(name, handle, what, 0, None, ctypes.byref(size))
    answer = np.zeros(size.value, np.uint8)
    do(name, handle, what, size.value, answer, None)
    return answer.view(dtype).tolist()


def view(address, count, dtype=np.uint8):
    return np.frombuffer((ctypes.c_uint8 * (count * np.dtype(dtype).itemsize)).from_address(address), dtype)


def upload(ctx, values, flags=0):
    return cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR | flags, hostbuf=values)


def download(queue, buffer, dtype=np.uint8):
    values = np.empty(buffer.size, np.uint8)
    cl.enqueue_copy(queue, values, buffer)
    return values.view(dtype)


def image_format(order, channel_type):
    return np.array([order, channel_type], np.uint32)


def image_description(image_type, width, height=0, depth=0, layers=0, row_pitch=0, slice_pitch=0, parent=0):
    return (image_type, width, height, depth, layers, row_pitch, slice_pitch, 0, parent)
