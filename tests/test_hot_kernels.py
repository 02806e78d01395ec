"""A kernel is as right once it is hot as at its first launch."""

import ctypes
import threading
import time

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal

FLAGS = cl.mem_flags
FINE = cl.svm_mem_flags.READ_WRITE | cl.svm_mem_flags.SVM_FINE_GRAIN_BUFFER | cl.svm_mem_flags.SVM_ATOMICS


@pytest.fixture
def heat(queue):
    """Launches a kernel whose arguments are set until it has been recompiled in the background."""

    def launch(kernel, global_size, local_size=None):
        for _ in range(3):
            end = time.process_time() + 0.3
            while time.process_time() < end:
                for _ in range(4):
                    cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size)
                queue.finish()
            time.sleep(0.1)

    return launch


def upload(ctx, values):
    return cl.Buffer(ctx, FLAGS.READ_WRITE | FLAGS.COPY_HOST_PTR, hostbuf=values)


def download(queue, buffer):
    values = np.empty(buffer.size // 4, np.int32)
    cl.enqueue_copy(queue, values, buffer)
    return values


def test_pointer_walks_down_to_a_varying_bound(ctx, queue, heat):
    """A loop that steps a pointer down until it meets another still runs once the kernel is hot."""
    source = """
    kernel void k(global int *cells) {
        uint i = get_global_id(0);
        global int *row = cells + 4 * i;
        for (global int *p = row + 4; p != row + i % 2;) *--p += 1;
    }"""
    kernel, rows = cl.Program(ctx, source).build().k, 1 << 16
    cells = upload(ctx, np.zeros(4 * rows, np.int32))
    kernel.set_args(cells)
    heat(kernel, (rows,), (64,))
    cl.enqueue_copy(queue, cells, np.zeros(4 * rows, np.int32))
    cl.enqueue_nd_range_kernel(queue, kernel, (rows,), (64,))
    assert_array_equal(download(queue, cells), np.tile([1, 1, 1, 1, 0, 1, 1, 1], rows // 2))


@pytest.mark.parametrize(
    "byte",
    [
        "((global const uchar *)address)[at[i]]",
        "((global const uchar *)0)[address + at[i]]",
        "nothing[address + at[i]]",
        "((global const uchar *)at)[address - (ulong)at + at[i]]",
        "(i % 3 ? (global const uchar *)address : (global const uchar *)(address + 1) - 1)[at[i]]",
        "element((global const uchar *)address, at[i])",
        "((union { ulong bits; global const uchar *pointer; }){address}).pointer[at[i]]",
    ],
)
def test_address_of_large_shared_memory_as_an_integer(ctx, queue, heat, byte):
    """An address passed as `ulong` reaches beyond 4 GiB of its allocation, also once the kernel is hot."""
    source = f"""
    __attribute__((noinline)) uchar element(global const uchar *bytes, ulong at) {{ return bytes[at]; }}
    kernel void k(global int *out, global const ulong *at, ulong address, global const uchar *nothing) {{
        size_t i = get_global_id(0);
        out[i] = {byte};
    }}"""
    shared = cl.SVMAllocation(ctx, (4 << 30) + 4096, 128, cl.svm_mem_flags.READ_WRITE)  # two pages are touched
    for offset, value in [(9, 1), ((4 << 30) + 9, 2)]:
        place = np.ctypeslib.as_array((ctypes.c_uint8 * 1).from_address(shared.svm_ptr + offset))
        cl.enqueue_copy(queue, cl.SVM(place), np.full(1, value, np.uint8))
    at = np.tile(np.array([9, (4 << 30) + 9], np.uint64), 1 << 16)
    kernel, out, offsets = (
        cl.Program(ctx, source).build("-cl-std=CL3.0").k,
        upload(ctx, at.astype(np.int32)),
        upload(ctx, at),
    )
    kernel.set_args(out, offsets, np.uint64(shared.svm_ptr), None)
    api, pointer = ctypes.CDLL(cl._cl.__file__), ctypes.c_void_p(shared.svm_ptr)
    svm_pointers = 0x11B6
    assert (
        api.clSetKernelExecInfo(
            ctypes.c_void_p(kernel.int_ptr), svm_pointers, ctypes.c_size_t(8), ctypes.byref(pointer)
        )
        == 0
    )
    for _ in range(2):
        cl.enqueue_nd_range_kernel(queue, kernel, at.shape, None)
        assert_array_equal(download(queue, out), np.tile([1, 2], 1 << 16))
        heat(kernel, at.shape)


@pytest.mark.lenient
def test_relaxed_math_gives_the_same_result_every_launch(ctx, queue, heat):
    """The same launch gives the same result before and after it is hot."""
    source = "kernel void k(global int *row, int width) { int i = get_global_id(0); row[i] = i / (float)width; }"
    kernel, size = cl.Program(ctx, source).build("-cl-fast-relaxed-math").k, (41 * 4096,)
    rows = upload(ctx, np.zeros(size, np.int32))
    kernel(queue, size, None, rows, np.int32(41))
    first = download(queue, rows)
    heat(kernel, size)
    cl.enqueue_nd_range_kernel(queue, kernel, size, None)
    assert_array_equal(download(queue, rows), first)


def test_release_publishes_earlier_relaxed_additions(ctx, queue, heat):
    """A host that sees n releases also sees the n relaxed additions that came before them."""
    source = """
    kernel void k(global atomic_int *total, global atomic_int *done, global uint *out) {
        uint x = get_global_id(0);
        for (int i = 0; i < 2000; i++) x = x * x + 1;
        out[get_global_id(0)] = x;
        atomic_fetch_add_explicit(total, 1, memory_order_relaxed, memory_scope_all_svm_devices);
        atomic_fetch_add_explicit(done, 1, memory_order_release, memory_scope_all_svm_devices);
    }"""
    if not ctx.devices[0].svm_capabilities & cl.device_svm_capabilities.ATOMICS:
        pytest.skip("the device shares no atomics with the host")
    kernel, items = cl.Program(ctx, source).build("-cl-std=CL3.0").k, 1 << 16
    total, done = (cl.svm_empty(ctx, FINE, 32, np.int32, alignment=128) for _ in range(2))
    buffers = [cl.Buffer(ctx, FLAGS.USE_HOST_PTR, hostbuf=counter) for counter in (total, done)]
    buffers.append(upload(ctx, np.zeros(items, np.int32)))
    kernel.set_args(*buffers)
    heat(kernel, (items,))
    lock = threading.Lock()
    lock.acquire()
    for _ in range(10):
        total[0] = done[0] = released = 0
        cl.enqueue_nd_range_kernel(queue, kernel, (items,), None)
        queue.flush()
        while released < items:
            released = int(done[0])
            lock.release()  # the two keep the loads in order on Arm
            lock.acquire()
            assert int(total[0]) >= released
            time.sleep(0.0002)
        queue.finish()
