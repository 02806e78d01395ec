"""The order of commands: queues, events, callbacks and times."""

import ctypes
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
from pyopencl import command_execution_status as status
from raw import NO_EVENTS, POINTER, call, do, download, upload

OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
PROFILING = cl.command_queue_properties.PROFILING_ENABLE
CALLBACK = ctypes.CFUNCTYPE(None, POINTER, ctypes.c_int, POINTER)


def put(queue, buffer, index, value, *wait_for):
    return cl.enqueue_fill_buffer(queue, buffer, np.uint8(value), index, 1, wait_for=wait_for)


def test_an_in_order_queue_holds_everything_behind_a_user_event(ctx, queue):
    buffer, gate = upload(ctx, np.zeros(2, np.uint8)), cl.UserEvent(ctx)
    events = [put(queue, buffer, 0, 1, gate), put(queue, buffer, 0, 2), put(queue, buffer, 1, 3)]
    queue.flush()
    assert download(cl.CommandQueue(ctx), buffer).tolist() == [0, 0]
    assert [event.command_execution_status for event in events] == [status.QUEUED] * 3
    gate.set_status(status.COMPLETE)
    assert download(queue, buffer).tolist() == [2, 3]
    assert [event.command_execution_status for event in events] == [status.COMPLETE] * 3


def test_commands_pass_a_marker_but_not_a_barrier(ctx):
    queue, gate = cl.CommandQueue(ctx, properties=OUT_OF_ORDER), cl.UserEvent(ctx)
    buffer = upload(ctx, np.zeros(3, np.uint8))
    put(queue, buffer, 0, 1, gate)
    marker = cl.enqueue_marker(queue)
    put(queue, buffer, 1, 2).wait()
    cl.enqueue_barrier(queue)
    copy = cl.enqueue_copy(queue, buffer, buffer, src_offset=0, dst_offset=2, byte_count=1)
    assert (marker.command_execution_status, copy.command_execution_status) == (status.QUEUED, status.QUEUED)
    gate.set_status(status.COMPLETE)
    queue.finish()
    assert download(queue, buffer).tolist() == [1, 2, 1]


def test_an_out_of_order_queue_runs_commands_at_the_same_time(ctx):
    if not ctx.devices[0].execution_capabilities & cl.device_exec_capabilities.NATIVE_KERNEL:
        pytest.skip("only the CPU runs native kernels")
    queue, meeting, met = cl.CommandQueue(ctx, properties=OUT_OF_ORDER), threading.Barrier(3, timeout=20), []
    meet = ctypes.CFUNCTYPE(None, POINTER)(lambda _: met.append(meeting.wait()))
    for _ in range(3):
        do("clEnqueueNativeKernel", queue, meet, None, 0, 0, None, None, *NO_EVENTS)
    queue.finish()
    assert sorted(met) == [0, 1, 2]


def test_failure_passes_to_dependants_and_no_further(ctx, queue):
    buffer, gate, host = upload(ctx, np.zeros(3, np.uint8)), cl.UserEvent(ctx), np.full(3, 9, np.uint8)
    first = put(queue, buffer, 0, 1, gate)
    second = put(cl.CommandQueue(ctx), buffer, 1, 1, first)
    put(queue, buffer, 2, 1)
    gate.set_status(-7)
    failed = cl.status_code.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
    for _ in ("perhaps before it has failed", "and after"):
        assert call("clEnqueueReadBuffer", queue, buffer, 1, 0, 3, host, 1, [second], None) == failed
    assert [event.command_execution_status for event in (gate, first, second)] == [-7, failed, failed]
    assert host.tolist() == [9, 9, 9] and download(queue, buffer).tolist() == [0, 0, 1]


@pytest.mark.parametrize("outcome", [status.COMPLETE, -1])
def test_each_callback_runs_once_with_nobody_waiting(ctx, queue, outcome):
    gate, seen, ended = cl.UserEvent(ctx), [], threading.Semaphore(0)
    event = put(queue, cl.Buffer(ctx, 0, 1), 0, 1, gate)
    callback = CALLBACK(lambda _, reached, __: (seen.append(reached), ended.release()))
    for wanted in (status.SUBMITTED, status.RUNNING, status.COMPLETE):
        do("clSetEventCallback", event, wanted, callback, None)
    queue.flush()
    assert seen == []
    gate.set_status(outcome)
    assert all(ended.acquire(timeout=20) for _ in range(3))
    do("clSetEventCallback", event, status.COMPLETE, callback, None)
    assert seen == ([2, 1, 0, 0] if outcome == status.COMPLETE else [event.command_execution_status] * 4)


def test_polling_alone_sees_a_large_command_end(ctx, queue):
    buffer = cl.Buffer(ctx, 0, 32 << 20)
    event = cl.enqueue_fill_buffer(queue, buffer, np.uint8(5), 0, buffer.size)
    while event.command_execution_status > status.COMPLETE:
        time.sleep(0.001)
    assert (download(cl.CommandQueue(ctx), buffer) == 5).all()


@pytest.mark.parametrize("properties", [PROFILING, PROFILING | OUT_OF_ORDER])
def test_times_are_in_order_and_on_the_hosts_clock(ctx, properties):
    queue, buffer = cl.CommandQueue(ctx, properties=properties), cl.Buffer(ctx, 0, 16 << 20)
    before = ctx.devices[0].host_timer()
    first = cl.enqueue_fill_buffer(queue, buffer, np.uint8(1), 0, buffer.size)
    second = put(queue, buffer, 0, 2, first)
    queue.finish()
    times = [first.profile.queued, first.profile.submit, first.profile.start, first.profile.end, second.profile.end]
    assert times == sorted(times) and before <= times[0] and first.profile.start < first.profile.end
    # A device's clock is matched to the host's only so well.
    assert times[-1] <= ctx.devices[0].device_and_host_timer()[1] + 1_000_000


def test_threads_share_a_queue(ctx, queue):
    program = cl.Program(ctx, "kernel void k(global int *sum) { atomic_inc(sum); }").build()
    total = upload(ctx, np.zeros(1, np.int32))

    def work(items):
        kernel = cl.Kernel(program, "k")
        for step in range(100):
            event = kernel(queue, (items,), None, total)
            if step % 10 == 0:
                event.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [1, 7, 1000, 20000]))
    assert download(queue, total, np.int32)[0] == 100 * 21008


def in_child(work):
    """The exit status of a forked child."""
    if (pid := os.fork()) == 0:
        try:
            os._exit(work())
        finally:
            os._exit(99)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.mark.lenient
def test_a_forked_child_uses_an_idle_context_and_is_refused_a_busy_one(ctx, queue):
    if not ctx.devices[0].host_unified_memory:
        pytest.skip("CUDA does not survive a fork")
    buffer = cl.Buffer(ctx, 0, 8 << 20)

    def fill_and_read():
        cl.enqueue_fill_buffer(queue, buffer, np.uint8(3), 0, buffer.size)
        return int(download(queue, buffer).min())

    assert (fill_and_read(), in_child(fill_and_read)) == (3, 3)
    gate = cl.UserEvent(ctx)
    put(queue, buffer, 0, 1, gate)
    assert in_child(lambda: -call("clFinish", queue)) == -cl.status_code.OUT_OF_RESOURCES
    gate.set_status(status.COMPLETE)
    assert download(queue, buffer)[0] == 1
