"""Buffers, their parts, and shared virtual memory."""

import ctypes

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from pyopencl import mem_flags as mf
from raw import NO_EVENTS, POINTER, call, create, do, download, query, upload, view

DOUBLE = "kernel void k(global int *data) { data[get_global_id(0)] *= 2; }"


def noise(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("size", [1, 4099, 9_000_001])
def test_write_copy_and_read(ctx, queue, size):
    values, first, second = noise(size), cl.Buffer(ctx, 0, size + 3), upload(ctx, np.zeros(size + 2, np.uint8))
    cl.enqueue_copy(queue, first, values, dst_offset=3, is_blocking=False)
    cl.enqueue_copy(queue, second, first, src_offset=3, dst_offset=1, byte_count=size)
    assert_array_equal(download(queue, second), np.pad(values, 1))


def test_no_bytes_is_a_command_that_does_nothing(ctx, queue):
    buffer, host = upload(ctx, noise(8)), np.zeros(8, np.uint8)
    do("clEnqueueWriteBuffer", queue, buffer, 1, 8, 0, host, *NO_EVENTS)
    do("clEnqueueCopyBuffer", queue, buffer, buffer, 0, 0, 0, *NO_EVENTS)
    do("clEnqueueFillBuffer", queue, buffer, host, 4, 4, 0, *NO_EVENTS)
    assert_array_equal(download(queue, buffer), noise(8))


def test_fills_with_every_size_of_pattern(ctx, queue):
    for size in (1, 2, 4, 8, 16, 32, 64, 128):
        buffer = upload(ctx, np.zeros(1003 * size, np.uint8))
        do("clEnqueueFillBuffer", queue, buffer, noise(size), size, size, 1001 * size, *NO_EVENTS)
        assert_array_equal(download(queue, buffer), np.pad(np.tile(noise(size), 1001), size))


def test_rectangles_touch_only_their_rows(ctx, queue):
    host, expected, back = noise(4, 6, 10), np.zeros((5, 7, 16), np.uint8), np.zeros((2, 3, 5), np.uint8)
    buffer, region, pitches = upload(ctx, expected), (5, 3, 2), (16, 7 * 16)
    do("clEnqueueWriteBufferRect", queue, buffer, 0, (1, 2, 3), (4, 3, 1), region, *pitches, 10, 60, host, *NO_EVENTS)
    # These rows lie between those of the source.
    do("clEnqueueCopyBufferRect", queue, buffer, buffer, (1, 2, 3), (6, 1, 3), region, *pitches * 2, *NO_EVENTS)
    do("clEnqueueReadBufferRect", queue, buffer, 1, (6, 1, 3), (0, 0, 0), region, *pitches, 0, 0, back, *NO_EVENTS)
    expected[3:5, 2:5, 1:6] = expected[3:5, 1:4, 6:11] = host[1:3, 3:6, 4:9]
    assert_array_equal(back, host[1:3, 3:6, 4:9])
    assert_array_equal(download(queue, buffer), expected.ravel())


@pytest.mark.parametrize("flags", [mf.COPY_HOST_PTR, mf.USE_HOST_PTR, mf.ALLOC_HOST_PTR | mf.COPY_HOST_PTR])
def test_a_map_sees_kernels_and_kernels_see_it(ctx, queue, run, flags):
    values = np.arange(257, dtype=np.int32)[1:]  # aligned for an int and no more
    buffer = cl.Buffer(ctx, flags, hostbuf=values)
    run(DOUBLE, (256,), None, buffer)
    address = create("clEnqueueMapBuffer", queue, buffer, 1, 3, 40, 12, *NO_EVENTS)
    assert view(address, 3, np.int32).tolist() == [22, 24, 26]
    assert (address == values.ctypes.data + 40) == (flags == mf.USE_HOST_PTR)
    assert buffer.map_count == 1
    view(address, 3, np.int32)[1] = -1
    do("clEnqueueUnmapMemObject", queue, buffer, address, *NO_EVENTS)
    run(DOUBLE, (256,), None, buffer)
    assert download(queue, buffer, np.int32)[9:14].tolist() == [40, 44, -2, 52, 56]
    assert buffer.map_count == 0


def test_migration_keeps_the_contents(ctx, queue):
    buffer = upload(ctx, noise(1000))
    for flags in (0, cl.mem_migration_flags.HOST, 0):
        cl.enqueue_migrate_mem_objects(queue, [buffer], flags)
    assert_array_equal(download(queue, buffer), noise(1000))


def test_a_sub_buffer_inherits_from_its_parent(ctx):
    host = noise(512)
    parent = cl.Buffer(ctx, mf.READ_WRITE | mf.USE_HOST_PTR | mf.HOST_READ_ONLY, hostbuf=host)
    part = parent.get_sub_region(256, 8, mf.READ_ONLY)
    assert part.flags == mf.READ_ONLY | mf.USE_HOST_PTR | mf.HOST_READ_ONLY
    assert (part.offset, part.size, part.associated_memobject) == (256, 8, parent)
    assert query("clGetMemObjectInfo", part, 0x1103) == [host.ctypes.data + 256]


def test_destructors_run_last_first_once_nothing_needs_the_object(ctx):
    calls = []
    destructor = ctypes.CFUNCTYPE(None, POINTER, POINTER)(lambda _, name: calls.append(name))
    context = create("clCreateContext", None, 1, ctx.devices, None, None)
    parent = create("clCreateBuffer", context, 0, 256, None)
    part = create("clCreateSubBuffer", parent, 0, 0x1220, (128, 4))
    do("clSetContextDestructorCallback", context, destructor, 4)
    for handle, name in [(parent, 3), (parent, 2), (part, 1)]:
        do("clSetMemObjectDestructorCallback", handle, destructor, name)
    do("clReleaseContext", context)
    do("clReleaseMemObject", parent)
    assert calls == []
    do("clReleaseMemObject", part)
    assert calls == [1, 2, 3, 4]


def test_a_native_kernel_gets_a_copy_of_its_arguments_with_addresses_for_buffers(ctx, queue):
    if not ctx.devices[0].execution_capabilities & cl.device_exec_capabilities.NATIVE_KERNEL:
        pytest.skip("only the CPU runs native kernels")

    @ctypes.CFUNCTYPE(None, POINTER)
    def add(arguments):
        amount, address = view(arguments, 2, np.uint64).tolist()
        view(address, 4)[:] += amount

    buffer, gate = upload(ctx, np.arange(4, dtype=np.uint8)), cl.UserEvent(ctx)
    arguments = np.array([10, buffer.int_ptr], np.uint64)
    do("clEnqueueNativeKernel", queue, add, arguments, 16, 1, [buffer], [arguments.ctypes.data + 8], 1, [gate], None)
    arguments[0] = 99
    gate.set_status(0)
    assert download(queue, buffer).tolist() == [10, 11, 12, 13]


def test_kernels_follow_pointers_in_shared_memory(ctx, queue):
    source = "kernel void k(global ulong *nodes) { *(global int *)nodes[get_global_id(0)] += 100; }"
    kernel = cl.Program(ctx, source).build().k
    nodes, numbers = (call("clSVMAlloc", ctx, 0, 64, 4096, result=POINTER) for _ in range(2))
    assert nodes % 4096 == numbers % 4096 == 0
    do("clEnqueueSVMMemFill", queue, numbers, np.array([5], np.int32), 4, 64, *NO_EVENTS)
    do("clEnqueueSVMMap", queue, 1, cl.map_flags.WRITE, nodes, 64, *NO_EVENTS)
    view(nodes, 2, np.uint64)[:] = [numbers + 12, numbers + 4]
    do("clEnqueueSVMUnmap", queue, nodes, *NO_EVENTS)
    do("clEnqueueSVMMigrateMem", queue, 1, [nodes], None, 0, *NO_EVENTS)
    do("clSetKernelArgSVMPointer", kernel, 0, nodes)
    do("clSetKernelExecInfo", kernel, 0x11B6, 8, [numbers])
    cl.enqueue_nd_range_kernel(queue, kernel, (2,), None)
    copied = np.zeros(4, np.int32)
    do("clEnqueueSVMMemcpy", queue, 1, copied, numbers, 16, *NO_EVENTS)
    assert copied.tolist() == [5, 105, 5, 105]

    wrapper = cl.Buffer.from_int_ptr(create("clCreateBuffer", ctx, mf.USE_HOST_PTR, 8, numbers), retain=False)
    assert wrapper.uses_svm_pointer and download(queue, wrapper, np.int32).tolist() == [5, 105]
    wrapper.release()
    do("clEnqueueSVMFree", queue, 2, [nodes, numbers], None, None, *NO_EVENTS)
    queue.finish()
    assert call("clEnqueueSVMMigrateMem", queue, 1, [nodes], [8], 0, *NO_EVENTS) == cl.status_code.INVALID_VALUE


def test_nothing_writes_an_immutable_buffer(ctx, queue):
    immutable, values = 1 << 6, np.arange(256, dtype=np.uint8)
    fixed, plain = upload(ctx, values, immutable), cl.Buffer(ctx, 0, 256)
    part = fixed.get_sub_region(128, 128, cl.mem_flags.READ_ONLY)
    source = (
        "kernel void k(global const uchar *in, global uchar *out) { out[get_global_id(0)] = in[get_global_id(0)]; }"
    )
    kernel = cl.Program(ctx, source).build().k
    for attempt, code in [
        (lambda: cl.enqueue_copy(queue, fixed, values[::-1].copy()), "INVALID_OPERATION"),
        (lambda: cl.enqueue_copy(queue, fixed, plain), "INVALID_OPERATION"),
        (lambda: cl.enqueue_fill_buffer(queue, part, np.uint8(0), 0, 128), "INVALID_OPERATION"),
        (lambda: cl.enqueue_map_buffer(queue, part, cl.map_flags.WRITE, 0, (1,), np.uint8), "INVALID_OPERATION"),
        (lambda: kernel.set_arg(1, fixed), "INVALID_ARG_VALUE"),
        (lambda: fixed.get_sub_region(0, 128, cl.mem_flags.READ_WRITE), "INVALID_VALUE"),
        (lambda: cl.Buffer(ctx, immutable, 256), "INVALID_VALUE"),
    ]:
        with pytest.raises(cl.Error) as caught:
            attempt()
        assert caught.value.code == getattr(cl.status_code, code)
    kernel(queue, (256,), None, fixed, plain)
    assert (download(queue, plain) == values).all()
