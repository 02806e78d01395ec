"""Launches in quick succession, whose calls to CUDA another thread makes, and the times of launches."""

import ctypes
import os
import time

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from machine import buffer_of, devices, gpu_queue, load_driver, load_mock, read, real_gpu

START = np.arange(256, dtype=np.uint32)
STEP = "kernel void k(global uint *a, uint n) { a[get_global_id(0)] = a[get_global_id(0)] * 3 + n; }"
PROFILING = cl.command_queue_properties.PROFILING_ENABLE

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core gets no second thread")


@pytest.fixture(autouse=True)
def any_gap_is_short():
    os.environ["OCHRE_HOT"] = "1"


def stepper(context):
    kernel = cl.Program(context, STEP).build().k
    return lambda queue, buffer, n, **how: kernel(queue, START.shape, None, buffer, np.uint32(n), **how)


def counter(mock, name):
    return ctypes.c_int.in_dll(mock, f"mock_{name}")


def until(condition):
    """Counts turns, at least 20."""
    turn, deadline = 0, time.monotonic() + 50
    while turn < 20 or not condition():
        assert time.monotonic() < deadline
        yield (turn := turn + 1)


@pytest.mark.parametrize("properties", [0, PROFILING])
def test_launches_copies_and_fills_keep_their_order_across_queues(tmp_path, properties):
    cuda = load_driver(tmp_path)
    context = cl.Context(devices()[:1])
    queues, step = [cl.CommandQueue(context, properties=properties) for _ in range(2)], stepper(context)
    buffers = [buffer_of(queues[0], START) for _ in range(2)]
    expected = START.copy()
    for turn in until(lambda: DEVICE == "gpu" or counter(cuda, "launches_by_other_threads").value > 500):
        last = []
        for number in range(40):
            queue, (source, target) = queues[number // 3 % 2], buffers[:: 1 - number % 2 * 2]
            step(queue, source, number, wait_for=last)
            # The mock runs no kernel.
            expected = expected * np.uint32(3) + np.uint32(number) if DEVICE == "gpu" else expected
            cl.enqueue_copy(queue, target, source)
            last = [cl.enqueue_fill_buffer(queue, target, np.uint32(turn), 4 * number, 4)]
            expected[number] = turn
        last[0].wait()
        assert (read(queues[turn % 2], buffers[0], START) == expected).all()


@real_gpu
@pytest.mark.parametrize("size, launches", [(256, 3000), (1 << 16, 1000), (1 << 21, 60)])
def test_each_kernel_sees_all_that_the_one_before_it_wrote(tmp_path, size, launches):
    queue = gpu_queue(tmp_path)
    source = """kernel void k(global const uint *from, global uint *to) {
        uint i = get_global_id(0);
        to[i] = from[i] * 3 + from[get_global_size(0) - 1 - i] * 2 + 1;
    }"""
    kernel, expected = cl.Program(queue.context, source).build().k, np.arange(size, dtype=np.uint32)
    buffers = [buffer_of(queue, expected) for _ in range(2)]
    # The launches pile up behind this, so that none finds the GPU idle.
    ballast = cl.Buffer(queue.context, 0, 1 << 30)
    for number in range(launches):
        if number % 100 == 20:
            [cl.enqueue_fill_buffer(queue, ballast, np.uint32(0), 0, ballast.size) for _ in range(10)]
        kernel(queue, (size,), None, *buffers[:: 1 - number % 2 * 2])
    for _ in range(launches):
        expected = expected * 3 + expected[::-1] * 2 + 1
    assert (read(queue, buffers[0], expected) == expected).all()


def test_a_program_that_waits_for_each_launch_gets_no_second_thread(tmp_path):
    mock = load_mock(tmp_path)
    queue = cl.CommandQueue(cl.Context(devices()[:1]))
    step, buffer = stepper(queue.context), buffer_of(queue, START)
    for _ in range(200):
        step(queue, buffer, 1)
        step(queue, buffer, 1).wait()
    assert (counter(mock, "launches").value, counter(mock, "launches_by_other_threads").value) == (400, 0)


def test_a_launch_that_is_refused_after_its_enqueue_fails_the_wait(tmp_path):
    mock = load_mock(tmp_path)
    queue = cl.CommandQueue(cl.Context(devices()[:1]))
    step, buffer = stepper(queue.context), buffer_of(queue, START)
    counter(mock, "refuses_launch").value = 1
    for _ in until(lambda: counter(mock, "launches_by_other_threads").value):
        step(queue, buffer, 1)
    with pytest.raises(cl.Error, match="OUT_OF_RESOURCES"):
        queue.finish()


@pytest.mark.parametrize("refused", [0, 1])
def test_each_launch_has_its_own_time_with_graphs_and_without(tmp_path, refused):
    counter(load_mock(tmp_path), "refuses_graphs").value = refused
    os.environ["OCHRE_EFFORT"] = "quick"
    queue = cl.CommandQueue(cl.Context(devices()[:1]), properties=PROFILING)
    kernel, buffer = cl.Program(queue.context, STEP).build().k, buffer_of(queue, START)
    sizes = [64 * (1 + number % 4) for number in range(100)]
    events = [kernel(queue, (size,), (64,), buffer, np.uint32(1)) for size in sizes]
    queue.finish()
    # To the mock, a thread takes a nanosecond.
    assert np.allclose([event.profile.end - event.profile.start for event in events], sizes, atol=1)


@real_gpu
def test_a_timed_launch_is_complete_only_when_its_kernel_is(tmp_path):
    queue = gpu_queue(tmp_path, PROFILING)
    source = """kernel void k(global uint *a, uint n) {
        uint x = n;
        for (uint i = 0; i < 100000; i++) x = (x ^ x >> 13) * 5 + i;
        a[0] = n, a[1] = x;
    }"""
    kernel, buffer, other = (
        cl.Program(queue.context, source).build().k,
        buffer_of(queue, START),
        cl.CommandQueue(queue.context),
    )
    for number in range(100):
        event = kernel(queue, (1,), None, buffer, np.uint32(number))
        if number % 2:
            event.wait()
        else:
            cl.enqueue_barrier(other, [event])
        assert read(other, buffer, START)[0] == number
        assert event.profile.queued <= event.profile.start < event.profile.end
