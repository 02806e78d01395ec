"""The calls and constants of cl_intel_unified_shared_memory and cl_ext_buffer_device_address."""

import numpy as np
import pyopencl as cl
from raw import NO_EVENTS, create, do, query, try_create

KINDS = ["Host", "Device", "Shared"]
INDIRECT_ACCESS, USM_POINTERS = dict(zip(KINDS, range(0x4200, 0x4203), strict=True)), 0x4203
PRIVATE_ADDRESS, DEVICE_ADDRESS, DEVICE_POINTERS = 0x5000, 0x5001, 0x5002


def try_allocate(ctx, kind, size, properties=None, alignment=0):
    """Gives the address and the code. The allocation is for the context's first device."""
    device = [] if kind == "Host" else [ctx.devices[0]]
    return try_create(f"cl{kind}MemAllocINTEL", ctx, *device, properties, size, alignment)


def allocate(ctx, kind, size, properties=None):
    address, code = try_allocate(ctx, kind, size, properties)
    assert address and code == 0
    return address


def write(queue, address, values):
    do("clEnqueueMemcpyINTEL", queue, 1, address, values, values.nbytes, *NO_EVENTS)


def read(queue, address, count):
    values = np.zeros(count, np.int32)
    do("clEnqueueMemcpyINTEL", queue, 1, values, address, values.nbytes, *NO_EVENTS)
    return values


def addressed_buffer(ctx, values):
    """A buffer, and its address on each device."""
    flags, properties = cl.mem_flags.COPY_HOST_PTR, (PRIVATE_ADDRESS, 1, 0)
    handle = create("clCreateBufferWithProperties", ctx, properties, flags, values.nbytes, values)
    return cl.Buffer.from_int_ptr(handle, retain=False), query("clGetMemObjectInfo", handle, DEVICE_ADDRESS)
