"""cl_intel_unified_shared_memory and cl_ext_buffer_device_address."""

import ctypes
import threading

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from raw import NO_EVENTS, call, create, do, download, query, try_create, view
from usm import (
    DEVICE_ADDRESS,
    DEVICE_POINTERS,
    INDIRECT_ACCESS,
    KINDS,
    PRIVATE_ADDRESS,
    USM_POINTERS,
    addressed_buffer,
    allocate,
    read,
    try_allocate,
    write,
)

Code, INVALID_PROPERTY = cl.status_code, -64
FLAGS, TYPE, BASE, SIZE, OWNER = 0x4195, 0x419A, 0x419B, 0x419C, 0x419D
UNKNOWN, TYPES = 0x4196, {"Host": 0x4197, "Device": 0x4198, "Shared": 0x4199}
WRITE_COMBINED, ON_DEVICE, ON_HOST = 1, 2, 4
DOUBLE = "kernel void k(global int *values) { values[get_global_id(0)] *= 2; }"
FOLLOW = "kernel void k(ulong address) { ((global int *)address)[get_global_id(0)] *= 2; }"
VALUES = np.arange(1000, dtype=np.int32)
each_kind = pytest.mark.parametrize("kind", KINDS)


def build(ctx, source):
    return cl.Program(ctx, source).build().k


def launch(queue, kernel, count, **keywords):
    return cl.enqueue_nd_range_kernel(queue, kernel, (count,), None, **keywords)


def info(ctx, address, name):
    answer = np.zeros(1, np.uint64)
    do("clGetMemAllocInfoINTEL", ctx, address, name, 8, answer, None)
    return answer.item()


@each_kind
def test_a_kernel_takes_a_pointer_into_an_allocation(ctx, queue, kind):
    address, kernel = allocate(ctx, kind, VALUES.nbytes), build(ctx, DOUBLE)
    write(queue, address, VALUES)
    do("clSetKernelArgMemPointerINTEL", kernel, 0, address + 40)
    launch(queue, kernel, 990)
    assert_array_equal(read(queue, address, 1000), np.where(VALUES < 10, VALUES, 2 * VALUES))
    if kind != "Device":
        assert view(address, 1000, np.int32)[-1] == 1998
    do("clMemFreeINTEL", ctx, address)


@each_kind
@pytest.mark.parametrize("listed", [False, True])
def test_a_kernel_follows_a_pointer_that_is_no_argument(ctx, queue, kind, listed):
    address, kernel = allocate(ctx, kind, VALUES.nbytes), build(ctx, FOLLOW)
    write(queue, address, VALUES)
    kernel.set_arg(0, np.uint64(address))
    do("clSetKernelExecInfo", kernel, *((USM_POINTERS, 8, [address]) if listed else (INDIRECT_ACCESS[kind], 4, [1])))
    launch(queue, kernel, 1000)
    assert_array_equal(read(queue, address, 1000), 2 * VALUES)


@each_kind
@pytest.mark.parametrize("other", KINDS)
def test_fills_and_copies(ctx, queue, kind, other):
    first, second, event = allocate(ctx, kind, 4096), allocate(ctx, other, 4096), ctypes.c_void_p()
    do("clEnqueueMemsetINTEL", queue, first, 1, 4096, *NO_EVENTS)
    do("clEnqueueMemFillINTEL", queue, first + 128, VALUES, 128, 256, *NO_EVENTS)
    do("clEnqueueMigrateMemINTEL", queue, first, 4096, 0, *NO_EVENTS)
    do("clEnqueueMemAdviseINTEL", queue, first, 4096, 0, *NO_EVENTS)
    do("clEnqueueMemcpyINTEL", queue, 0, second, first + 124, 264, 0, None, ctypes.byref(event))
    assert read(queue, second, 66).tolist() == [0x01010101, *range(32), *range(32), 0x01010101]
    assert query("clGetEventInfo", event, cl.event_info.COMMAND_TYPE, np.uint32) == [0x4205]


def test_a_buffer_is_read_into_a_device_allocation(ctx, queue):
    address, buffer = allocate(ctx, "Device", 4000), cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=VALUES)
    do("clEnqueueReadBuffer", queue, buffer, 0, 0, 4000, address, *NO_EVENTS)
    assert_array_equal(read(queue, address, 1000), VALUES)


@each_kind
def test_queries(ctx, kind):
    address = allocate(ctx, kind, 100, (FLAGS, WRITE_COMBINED, 0))
    owner = 0 if kind == "Host" else ctx.devices[0].int_ptr
    assert address % 128 == 0
    answers = [info(ctx, address + 99, name) for name in (TYPE, BASE, SIZE, OWNER, FLAGS)]
    assert answers == [TYPES[kind], address, 100, owner, WRITE_COMBINED]
    for elsewhere in (0, address + 100, VALUES.ctypes.data):
        assert [info(ctx, elsewhere, name) for name in (TYPE, BASE, SIZE, OWNER, FLAGS)] == [UNKNOWN, 0, 0, 0, 0]
    assert call("clGetMemAllocInfoINTEL", ctx, address, 1, 0, None, None) == Code.INVALID_VALUE
    assert call("clGetMemAllocInfoINTEL", ctx, address, SIZE, 4, VALUES.copy(), None) == Code.INVALID_VALUE
    do("clMemBlockingFreeINTEL", ctx, address)
    assert info(ctx, address, TYPE) == UNKNOWN


@each_kind
def test_errors_of_allocating(ctx, kind):
    def code(size=8, properties=None, alignment=0):
        return try_allocate(ctx, kind, size, properties, alignment)[1]

    assert code(alignment=128) == code(properties=(0,)) == 0
    assert code(alignment=3) == code(alignment=256) == Code.INVALID_VALUE
    assert code(0) == code(ctx.devices[0].max_mem_alloc_size + 1) == Code.INVALID_BUFFER_SIZE
    for properties in [(1, 0), (FLAGS, 8), (FLAGS, 0, FLAGS, 0), (FLAGS, ON_DEVICE | ON_HOST)]:
        assert code(properties=(*properties, 0)) == INVALID_PROPERTY
    assert code(properties=(FLAGS, ON_HOST, 0)) == (0 if kind == "Shared" else INVALID_PROPERTY)


def test_errors_of_the_other_calls(ctx, queue):
    address, shared = allocate(ctx, "Device", 256), call("clSVMAlloc", ctx, 0, 8, 0, result=ctypes.c_void_p)
    assert try_create("clDeviceMemAllocINTEL", ctx, None, None, 8, 0) == (None, Code.INVALID_DEVICE)
    assert info(ctx, create("clSharedMemAllocINTEL", ctx, None, None, 8, 0), OWNER) == 0
    assert [call("clMemFreeINTEL", ctx, each) for each in (None, address + 1, shared)] == [0] + [Code.INVALID_VALUE] * 2
    for fill in [(None, VALUES, 4, 4), (address, None, 4, 4), (address + 2, VALUES, 4, 4), (address, VALUES, 3, 3)]:
        assert call("clEnqueueMemFillINTEL", queue, *fill, *NO_EVENTS) == Code.INVALID_VALUE
    for sizes in [(256, 256), (4, 6), (4, 260)]:
        assert call("clEnqueueMemFillINTEL", queue, address, VALUES, *sizes, *NO_EVENTS) == Code.INVALID_VALUE
    for copy in [(None, address, 4), (address, None, 4), (address, VALUES, 257)]:
        assert call("clEnqueueMemcpyINTEL", queue, 1, *copy, *NO_EVENTS) == Code.INVALID_VALUE
    assert call("clEnqueueMemcpyINTEL", queue, 1, address, address + 4, 8, *NO_EVENTS) == Code.MEM_COPY_OVERLAP
    assert call("clEnqueueMigrateMemINTEL", queue, address, 4, 8, *NO_EVENTS) == Code.INVALID_VALUE
    assert call("clEnqueueMemAdviseINTEL", queue, address, 4, 1, *NO_EVENTS) == Code.INVALID_VALUE
    assert call("clSetKernelArgMemPointerINTEL", build(ctx, DOUBLE), 1, address) == Code.INVALID_ARG_INDEX
    assert call("clSetKernelArgMemPointerINTEL", build(ctx, FOLLOW), 0, address) == Code.INVALID_ARG_VALUE


def test_a_pointer_that_is_never_followed_may_be_anything(ctx, queue):
    kernel, out = build(ctx, "kernel void k(global ulong *out, global int *p) { *out = (ulong)p; }"), np.zeros(1, "u8")
    kernel.set_arg(0, buffer := cl.Buffer(ctx, 0, out.nbytes))
    do("clSetKernelArgMemPointerINTEL", kernel, 1, 0xDEAD0)
    launch(queue, kernel, 1)
    assert download(queue, buffer, np.uint64) == [0xDEAD0]


@pytest.mark.parametrize("is_indirect", [False, True])
def test_a_blocking_free_waits_for_the_commands_that_may_use_the_memory(ctx, queue, is_indirect):
    address, gate = allocate(ctx, "Device", 4000), cl.UserEvent(ctx)
    kernel = build(ctx, FOLLOW if is_indirect else DOUBLE)
    if is_indirect:
        kernel.set_arg(0, np.uint64(address))
        do("clSetKernelExecInfo", kernel, INDIRECT_ACCESS["Device"], 4, [1])
    else:
        do("clSetKernelArgMemPointerINTEL", kernel, 0, address)
        # No command uses this one, so the gate does not hold it back.
        unused = allocate(ctx, "Device", 4000)
    event = launch(queue, kernel, 1000, wait_for=[gate])
    if not is_indirect:
        do("clMemBlockingFreeINTEL", ctx, unused)
    threading.Timer(0.2, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
    do("clMemBlockingFreeINTEL", ctx, address)
    assert event.command_execution_status == cl.command_execution_status.COMPLETE


@pytest.mark.parametrize("is_argument", [False, True])
def test_a_kernel_reaches_a_buffer_by_its_device_address(ctx, queue, is_argument):
    buffer, (address,) = addressed_buffer(ctx, VALUES)
    kernel = build(ctx, DOUBLE if is_argument else FOLLOW)
    if is_argument:
        do("clSetKernelArgDevicePointerEXT", kernel, 0, address + 40)
    else:
        kernel.set_arg(0, np.uint64(address + 40))
        do("clSetKernelExecInfo", kernel, DEVICE_POINTERS, 8, [address + 40])
    launch(queue, kernel, 990)
    assert_array_equal(download(queue, buffer, np.int32), np.where(VALUES < 10, VALUES, 2 * VALUES))


def test_queries_and_errors_of_device_addresses(ctx):
    buffer, (address,) = addressed_buffer(ctx, VALUES)
    assert query("clGetMemObjectInfo", buffer, cl.mem_info.PROPERTIES) == [PRIVATE_ADDRESS, 1, 0]
    assert query("clGetMemObjectInfo", buffer.get_sub_region(256, 8), DEVICE_ADDRESS) == [address + 256]
    assert call("clGetMemObjectInfo", cl.Buffer(ctx, 0, 8), DEVICE_ADDRESS, 0, None, None) == Code.INVALID_OPERATION
    assert try_create("clCreateBufferWithProperties", ctx, (PRIVATE_ADDRESS, 2, 0), 0, 8, None)[1] == INVALID_PROPERTY
    assert call("clSetKernelArgDevicePointerEXT", build(ctx, FOLLOW), 0, address) == Code.INVALID_ARG_INDEX


def test_the_host_reads_and_writes_a_program_scope_variable(ctx, queue):
    source = "global int other = 5, table[4] = {1, 2, 3, 4}; kernel void k() { table[0] += table[2] + other; }"
    program, values = cl.Program(ctx, source).build("-cl-std=CL3.0"), np.int32([70, 0, 0, 0])
    do("clEnqueueWriteGlobalVariableINTEL", queue, program, b"table", 0, 4, 8, values, *NO_EVENTS)
    launch(queue, program.k, 1)
    do("clEnqueueReadGlobalVariableINTEL", queue, program, b"table", 1, 16, 0, values, *NO_EVENTS)
    assert values.tolist() == [76, 2, 70, 4]
    for name, offset, code in [(b"table", 4, Code.INVALID_VALUE), (b"none", 0, Code.INVALID_ARG_VALUE)]:
        assert call("clEnqueueReadGlobalVariableINTEL", queue, program, name, 1, 16, offset, values, *NO_EVENTS) == code
