"""What a kernel and the GPU report, and which code a program's first launches get."""

import ctypes
import os
import time

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE, compiles_promptly
from machine import buffer_of, devices, gpu_queue, load_mock, read

ADD = "kernel void k(global int *a) { a[get_global_id(0) & 1023] += 1; }"


def mixer(count):
    """A kernel that keeps so many values alive."""
    return f"""kernel void k(global uint *a, int rounds) {{
        uint v[{count}], me = get_global_id(0), sum = 0;
        for (int i = 0; i < {count}; i++) v[i] = a[me] * (i + 1);
        for (int r = 0; r < rounds; r++)
            for (int i = 0; i < {count}; i++) v[i] = v[i] * 3 + v[(i + 1) % {count}];
        for (int i = 0; i < {count}; i++) sum ^= v[i];
        a[me] = sum;
    }}"""


@pytest.mark.parametrize("count, size", [(8, 1024), (60, 512), (180, 256)])
def test_a_kernel_reports_the_group_that_its_registers_suit_and_runs_in_any(tmp_path, count, size):
    queue = gpu_queue(tmp_path)
    kernel, ones = cl.Program(queue.context, mixer(count)).build().k, np.ones(1024, np.uint32)
    assert kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, queue.device) == size
    values = list(range(1, count + 1))
    for i in [*range(count)] * 2:
        values[i] = (values[i] * 3 + values[(i + 1) % count]) % 2**32
    for local_size in (32, 256, 512, 1024):
        buffer = buffer_of(queue, ones)
        kernel(queue, ones.shape, (local_size,), buffer, np.int32(2))
        assert DEVICE != "gpu" or (read(queue, buffer, ones) == np.bitwise_xor.reduce(values)).all()


def test_more_local_memory_than_is_advised_can_be_used(tmp_path):
    queue = gpu_queue(tmp_path)
    kernel = cl.Program(queue.context, "kernel void k(local int *a) { a[get_local_id(0)] = 1; }").build().k
    assert queue.device.local_mem_size == 48 << 10
    kernel(queue, (32,), (32,), cl.LocalMemory(60 << 10)).wait()
    with pytest.raises(cl.Error, match="OUT_OF_RESOURCES"):
        kernel(queue, (32,), (32,), cl.LocalMemory(1 << 20))


@pytest.mark.parametrize("sizes, compilations", [([64], 1), ([64, 128, 256, 1024, 32], 2), ([1, 1024, 64], 1)])
def test_a_program_that_tries_local_sizes_waits_for_the_compiler_twice_at_most(tmp_path, capfd, sizes, compilations):
    os.environ["OCHRE_LOG"] = "1"
    queue = gpu_queue(tmp_path)
    kernel, buffer = cl.Program(queue.context, ADD).build().k, buffer_of(queue, np.zeros(1024, np.int32))
    for size in sizes:
        kernel(queue, (size,), (size,), buffer).wait()
    assert capfd.readouterr().err.count("(effort Quick") == compilations


@compiles_promptly
@pytest.mark.parametrize("items, is_merged", [(1 << 19, False), (1 << 22, True)])
def test_a_large_first_launch_has_several_work_items_a_thread(tmp_path, items, is_merged):
    threads = ctypes.c_int.in_dll(load_mock(tmp_path), "mock_last_threads")
    queue = cl.CommandQueue(cl.Context(devices()[:1]))
    kernel = cl.Program(queue.context, "kernel void k(global int *a) { a[get_global_id(0)] += 1; }").build().k
    kernel(queue, (items,), (256,), cl.Buffer(queue.context, 0, 4 * items)).wait()
    assert (threads.value < items) == is_merged


def test_a_kernel_that_has_its_buffers_is_compiled_before_its_launch(tmp_path, capfd):
    os.environ["OCHRE_LOG"] = "1"
    queue = gpu_queue(tmp_path)
    program = cl.Program(queue.context, ADD + ADD.replace("void k", "void later")).build()
    later, buffer = program.later, buffer_of(queue, np.zeros(1024, np.int32))
    later.set_arg(0, buffer)
    program.k(queue, (64,), (64,), buffer).wait()
    log, deadline = "", time.monotonic() + 30
    while "kernel 'later' compiled" not in log:
        assert time.monotonic() < deadline, log
        time.sleep(0.01)
        log += capfd.readouterr().err


@compiles_promptly
def test_a_program_that_is_under_way_does_not_wait_for_better_code_than_lies_ready(tmp_path, capfd):
    os.environ["OCHRE_LOG"] = "1"
    queue = gpu_queue(tmp_path)
    first, second = (cl.Program(queue.context, ADD.replace("1;", f"{step};")).build().k for step in (1, 2))
    buffer = buffer_of(queue, np.zeros(1024, np.int32))
    first(queue, (1,), (1,), buffer).wait()
    second.set_args(buffer)
    third = cl.Program(queue.context, ADD.replace("1;", "3;")).build().k
    third(queue, (1 << 20,), (256,), buffer).wait()
    # Emptying the captured text could lose a line that is being written.
    while os.pread(2, 1 << 20, 0).count(b"(effort Quick") < 3:
        time.sleep(0.01)
    assert capfd.readouterr().err.count("much work ahead") == 1
    time.sleep(0.5)
    cl.enqueue_nd_range_kernel(queue, second, (1 << 20,), (256,)).wait()
    assert "much work ahead" not in capfd.readouterr().err
