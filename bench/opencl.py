"""The few OpenCL calls that the yardstick needs, through the system's ICD loader."""

import ctypes as C
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from job import Array

P = C.c_void_p
Sizes = tuple[int, ...]
SIZE, U32, I32, U64 = C.c_size_t, C.c_uint32, C.c_int32, C.c_uint64
DEVICE_TYPES = {"cpu": 2, "gpu": 4}
READ_WRITE, COPY_HOST_PTR, DEVICE_NAME, BUILD_LOG = 1, 32, 0x102B, 0x1183
READ_ONLY, RGBA, UNORM_INT8 = 4, 0x10B5, 0x10D2

CREATORS: dict[str, list[Any]] = {
    "clCreateContext": [P, U32, P, P, P, P],
    "clCreateCommandQueue": [P, P, U64, P],
    "clCreateBuffer": [P, U64, SIZE, P, P],
    "clCreateImage2D": [P, U64, P, SIZE, SIZE, SIZE, P, P],
    "clCreateProgramWithSource": [P, U32, P, P, P],
    "clCreateProgramWithIL": [P, C.c_char_p, SIZE, P],
    "clCreateKernel": [P, C.c_char_p, P],
}
CALLS: dict[str, list[Any]] = {
    "clGetPlatformIDs": [U32, P, P],
    "clGetDeviceIDs": [P, U64, U32, P, P],
    "clGetDeviceInfo": [P, U32, SIZE, P, P],
    "clBuildProgram": [P, U32, P, C.c_char_p, P, P],
    "clGetProgramBuildInfo": [P, P, U32, SIZE, P, P],
    "clSetKernelArg": [P, U32, SIZE, P],
    "clEnqueueNDRangeKernel": [P, P, U32, P, P, P, U32, P, P],
    "clEnqueueReadBuffer": [P, P, U32, SIZE, SIZE, P, U32, P, P],
    "clEnqueueWriteBuffer": [P, P, U32, SIZE, SIZE, P, U32, P, P],
    "clFinish": [P],
}


@dataclass
class Local:
    """A __local kernel argument."""

    size: int


@dataclass
class Image:
    """A read-only 2D image argument, from rows of RGBA bytes."""

    pixels: Array


class Device:
    """The first device of a type on the only platform listed in the folder `vendors`."""

    def __init__(self, vendors: str, kind: str) -> None:
        os.environ["OCL_ICD_VENDORS"] = vendors + "/"
        os.environ.pop("OCL_ICD_FILENAMES", None)
        self.lib = C.CDLL("libOpenCL.so.1")
        for table, result in ((CREATORS, P), (CALLS, I32)):
            for name, arguments in table.items():
                function = getattr(self.lib, name)
                function.argtypes, function.restype = arguments, result
        self.platform, self.id = P(), P()
        self.call("clGetPlatformIDs", 1, C.byref(self.platform), None)
        self.call("clGetDeviceIDs", self.platform, DEVICE_TYPES[kind], 1, C.byref(self.id), None)
        self.context = self.create("clCreateContext", None, 1, C.byref(self.id), None, None)
        self.queue = self.create("clCreateCommandQueue", self.context, self.id, 0)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.lib, name)(*arguments):
            raise RuntimeError(f"{name} returned {status}")

    def create(self, name: str, *arguments: object) -> P:
        status = I32()
        handle = getattr(self.lib, name)(*arguments, C.byref(status))
        if status.value:
            raise RuntimeError(f"{name} returned {status.value}")
        return P(handle)

    def extension(self, name: str, result: type, *arguments: type) -> Callable[..., Any]:
        """A function that the loader does not export."""
        find = C.CFUNCTYPE(P, P, C.c_char_p)(("clGetExtensionFunctionAddressForPlatform", self.lib))
        if not (address := find(self.platform, name.encode())):
            raise RuntimeError(f"the driver has no {name}")
        return C.CFUNCTYPE(result, *arguments)(address)

    def name(self) -> str:
        text = C.create_string_buffer(512)
        self.call("clGetDeviceInfo", self.id, DEVICE_NAME, 512, text, None)
        return text.value.decode()

    def buffer(self, array: Array) -> P:
        flags = READ_WRITE | COPY_HOST_PTR
        return self.create("clCreateBuffer", self.context, flags, array.nbytes, array.ctypes.data)

    def image(self, image: Image) -> P:
        (height, width, _), rgba_bytes = image.pixels.shape, (U32 * 2)(RGBA, UNORM_INT8)
        flags, pixels = READ_ONLY | COPY_HOST_PTR, image.pixels.ctypes.data
        return self.create("clCreateImage2D", self.context, flags, rgba_bytes, width, height, 0, pixels)

    def upload(self, argument: object) -> object:
        """Turns an array or an image into an object on the device."""
        if isinstance(argument, Image):
            return self.image(argument)
        return self.buffer(argument) if isinstance(argument, np.ndarray) else argument

    def kernel(self, source: str | bytes, name: str, options: str = "") -> P:
        """Text is OpenCL C, and bytes are SPIR-V."""
        if isinstance(source, bytes):
            program = self.create("clCreateProgramWithIL", self.context, source, len(source))
        else:
            text = C.c_char_p(source.encode())
            program = self.create("clCreateProgramWithSource", self.context, 1, C.byref(text), None)
        if self.lib.clBuildProgram(program, 0, None, options.encode(), None, None):
            log = C.create_string_buffer(1 << 16)
            self.lib.clGetProgramBuildInfo(program, self.id, BUILD_LOG, len(log), log, None)
            raise RuntimeError("build failed: " + log.value.decode(errors="replace"))
        return self.create("clCreateKernel", program, name.encode())

    def set_arguments(self, kernel: P, arguments: list[Any]) -> None:
        for index, value in enumerate(arguments):
            if isinstance(value, Local):
                self.call("clSetKernelArg", kernel, index, value.size, None)
            elif isinstance(value, P):
                self.call("clSetKernelArg", kernel, index, C.sizeof(P), C.byref(value))
            else:
                self.call("clSetKernelArg", kernel, index, value.nbytes, value.tobytes())

    def launcher(self, kernel: P, grid: Sizes, group: Sizes | None, offset: Sizes | None = None) -> Callable[..., None]:
        """Returns run(count): enqueue the kernel `count` times, then wait."""
        sizes = SIZE * len(grid)
        ranges = (offset and sizes(*offset), sizes(*grid), group and sizes(*group))
        arguments = (self.queue, kernel, len(grid), *ranges, 0, None, None)
        enqueue, finish, queue = self.lib.clEnqueueNDRangeKernel, self.lib.clFinish, self.queue

        def run(count: int = 1) -> None:
            for _ in range(count):
                if status := enqueue(*arguments):
                    raise RuntimeError(f"clEnqueueNDRangeKernel returned {status}")
            if status := finish(queue):
                raise RuntimeError(f"clFinish returned {status}")

        return run

    def read(self, buffer: P, like: Array) -> Array:
        out = np.empty_like(like)
        self.call("clEnqueueReadBuffer", self.queue, buffer, 1, 0, out.nbytes, out.ctypes.data, 0, None, None)
        return out

    def write(self, buffer: P, array: Array) -> None:
        self.call("clEnqueueWriteBuffer", self.queue, buffer, 1, 0, array.nbytes, array.ctypes.data, 0, None, None)
