"""Memory that a program knows by its address, on a GPU: where it lives, and how it moves."""

import ctypes

import numpy as np
import pyopencl as cl
import pytest
from machine import devices, gpu_queue, load_driver, load_mock, read
from raw import NO_EVENTS, call, do, try_create
from usm import KINDS, addressed_buffer, allocate, write
from usm import read as read_at

VALUES = np.arange(100_000, dtype=np.int32)


@pytest.mark.parametrize("kind", KINDS)
def test_copies_and_fills_reach_each_kind(tmp_path, kind):
    queue = gpu_queue(tmp_path)
    own, on_device = (allocate(queue.context, each, VALUES.nbytes) for each in (kind, "Device"))
    write(queue, own, VALUES)
    do("clEnqueueMemFillINTEL", queue, own + 16, VALUES, 8, 24, *NO_EVENTS)
    do("clEnqueueMemcpyINTEL", queue, 0, on_device, own, VALUES.nbytes, *NO_EVENTS)
    do("clMemBlockingFreeINTEL", queue.context, own)
    assert read_at(queue, on_device, VALUES.size).tolist() == [0, 1, 2, 3, *[0, 1] * 3, *VALUES[10:]]


def test_the_host_and_the_cpu_are_kept_from_a_device_allocation(tmp_path):
    load_driver(tmp_path)
    ctx = cl.Context(devices())
    address, on_cpu = allocate(ctx, "Device", 64), cl.CommandQueue(ctx, ctx.devices[1])
    assert call("clEnqueueMemcpyINTEL", on_cpu, 1, address, VALUES, 64, *NO_EVENTS) == cl.status_code.INVALID_VALUE
    assert (
        try_create("clCreateBuffer", ctx, cl.mem_flags.COPY_HOST_PTR, 64, address)[1] == cl.status_code.INVALID_HOST_PTR
    )


def test_a_buffer_moves_to_the_device_that_has_its_address(tmp_path):
    load_driver(tmp_path)
    ctx = cl.Context(devices())
    on_gpu, on_cpu = (cl.CommandQueue(ctx, device) for device in ctx.devices)
    buffer, addresses = addressed_buffer(ctx, 0 * VALUES)
    assert len(set(addresses)) == 2
    cl.enqueue_copy(on_gpu, buffer, VALUES)
    source = "kernel void k(global int *values) { values[get_global_id(0)] *= 2; }"
    kernel = cl.Program(ctx, source).build(devices=ctx.devices[1:]).k
    do("clSetKernelArgDevicePointerEXT", kernel, 0, addresses[1])
    cl.enqueue_nd_range_kernel(on_cpu, kernel, VALUES.shape, None).wait()
    assert np.array_equal(read(on_gpu, buffer, VALUES), 2 * VALUES)


def test_shared_virtual_memory_moves_on_map_and_unmap(tmp_path):
    moved = (ctypes.c_uint64 * 2).in_dll(load_mock(tmp_path), "mock_prefetched")
    queue = cl.CommandQueue(cl.Context(devices()[:1]))
    address = call("clSVMAlloc", queue.context, 0, 1 << 20, 0, result=ctypes.c_void_p)
    do("clEnqueueSVMMap", queue, 1, cl.map_flags.WRITE, address + 4096, 8192, *NO_EVENTS)
    assert list(moved) == [8192, 0]
    do("clEnqueueSVMUnmap", queue, address + 4096, *NO_EVENTS)
    do("clEnqueueSVMMigrateMem", queue, 1, [address + 8], None, cl.mem_migration_flags.HOST, *NO_EVENTS)
    queue.finish()
    assert list(moved) == [8192 + (1 << 20), 8192]
