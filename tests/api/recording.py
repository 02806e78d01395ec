"""Command-buffers, which PyOpenCL lacks."""

import ctypes

import numpy as np
import pyopencl as cl
from raw import POINTER, call, word

FLAGS, MUTABLE, SIMULTANEOUS_USE, STATE, UPDATABLE_FIELDS, ARGUMENTS = 0x1293, 2, 1, 0x1297, 0x12B1, 8


def extension(name, *arguments, result=ctypes.c_int):
    address = call("clGetExtensionFunctionAddressForPlatform", cl.get_platforms()[0], name.encode(), result=POINTER)
    function = ctypes.CFUNCTYPE(result)(address)
    function.argtypes = None
    return function(*map(word, arguments))


def address_of(array):
    return ctypes.addressof(array) if array else 0


class CommandBuffer:
    def __init__(self, queue, flags=0):
        self.int_ptr = extension("clCreateCommandBufferKHR", 1, [queue], [FLAGS, flags, 0], None, result=POINTER)
        assert self.int_ptr

    def try_add(self, command, *arguments, properties=None, after=(), handle=None):
        """Returns the code and the sync-point."""
        point, waits = ctypes.c_uint32(), np.array(after, np.uint32)
        last = (len(after), waits if after else None, ctypes.byref(point), handle)
        return extension(f"clCommand{command}KHR", self, None, properties, *arguments, *last), point.value

    def add(self, command, *arguments, **keywords):
        code, point = self.try_add(command, *arguments, **keywords)
        assert code == 0
        return point

    def fill(self, buffer, pattern, offset, size):
        return self.add("FillBuffer", buffer, pattern, pattern.nbytes, offset, size)

    def launch(self, kernel, size, *arguments, local=None, **keywords):
        """Returns the command's handle."""
        handle = POINTER()
        for index, argument in enumerate(arguments):
            kernel.set_arg(index, argument)
        self.add("NDRangeKernel", kernel, len(size), None, size, local, handle=ctypes.byref(handle), **keywords)
        return handle.value

    def finalize(self):
        assert extension("clFinalizeCommandBufferKHR", self) == 0
        return self

    def try_enqueue(self, queue=None, after=(), event=None):
        queues = (1, [queue]) if queue else (0, None)
        return extension("clEnqueueCommandBufferKHR", *queues, self, len(after), after or None, event)

    def enqueue(self, queue=None, after=()):
        event = POINTER()
        assert self.try_enqueue(queue, after, ctypes.byref(event)) == 0
        return cl.Event.from_int_ptr(event.value, retain=False)

    def update(self, *changes):
        """Each change is a command, its new arguments by index, and perhaps a global size. Returns the code."""
        kept, configs = [], []
        for command, arguments, *size in changes:
            values = {index: np.array([getattr(value, "int_ptr", value)]) for index, value in arguments.items()}
            settings = word([part for index, it in values.items() for part in (index, it.nbytes, it.ctypes.data)])
            size = word(size)
            configs.append(word([command, len(values), 0, address_of(settings), 0, 0, 0, address_of(size), 0]))
            kept.append((values, settings, size))
        kinds = np.zeros(len(configs), np.uint32)
        return extension("clUpdateMutableCommandsKHR", self, len(configs), kinds, [*map(address_of, configs)])

    def state(self):
        state = np.zeros(1, np.uint32)
        assert extension("clGetCommandBufferInfoKHR", self, STATE, 4, state, None) == 0
        return ["recording", "executable", "finalized"][state[0]]

    def release(self):
        assert extension("clReleaseCommandBufferKHR", self) == 0
