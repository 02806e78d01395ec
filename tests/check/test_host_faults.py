"""Each kind of fault in the use of the API is reported, and its mended twin gets no report."""

import ctypes
import threading

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from journal import Checked

NUMBERS = np.arange(64, dtype=np.int32)
FILL = "kernel void k(global int *a, int first, int step) { a[first + step * get_global_id(0)] = 1; }"
OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="this kind is checked on the CPU")


def call(name, *arguments):
    words = [ctypes.c_void_p(getattr(argument, "int_ptr", argument)) for argument in arguments]
    return ctypes.CDLL(cl._cl.__file__)[name](*words)


def read(checked, buffer, size, pointer):
    return call("clEnqueueReadBuffer", checked.queue, buffer, 1, 0, size, pointer, 0, None, None)


def test_a_failing_call_is_explained_and_counted():
    checked, room = Checked(), np.empty(100, np.int32)
    buffer = checked.buffer(NUMBERS)
    assert (read(checked, buffer, 256, room.ctypes.data), checked.reports()) == (0, [])
    for _ in range(3):
        assert read(checked, buffer, 400, room.ctypes.data) == cl.status_code.INVALID_VALUE
    (report,) = checked.reports()
    assert (report["kind"], report["function"], report["count"]) == ("api", "clEnqueueReadBuffer", 3)
    assert "CL_INVALID_VALUE: 400 bytes at offset 0 go past the end" in report["message"]


def test_asking_what_is_supported_is_no_fault():
    checked = Checked()
    assert checked.ctx.devices[0].platform.get_devices(cl.device_type.ACCELERATOR) == []
    assert call("clGetDeviceInfo", checked.ctx.devices[0], 0x7777, 0, None, None) == cl.status_code.INVALID_VALUE
    assert checked.reports() == []
    with pytest.raises(cl.Error):
        cl.enqueue_marker(checked.queue).get_profiling_info(cl.profiling_info.END)
    assert [report["severity"] for report in checked.reports()] == ["note"]
    assert not hasattr(cl.Program(checked.ctx, FILL).build(), "missing")
    assert [report["severity"] for report in checked.reports()] == ["note"]


def test_a_released_handle():
    checked, room = Checked(), np.empty_like(NUMBERS)
    buffer = checked.buffer(NUMBERS)
    handle = buffer.int_ptr
    assert (read(checked, handle, 256, room.ctypes.data), checked.reports()) == (0, [])
    buffer.release()
    assert read(checked, handle, 256, room.ctypes.data) == cl.status_code.INVALID_MEM_OBJECT
    assert checked.kinds() == ["handles"]


def test_a_released_handle_whose_object_lives_on():
    checked, room = Checked(), np.empty_like(NUMBERS)
    buffer = checked.buffer(NUMBERS)
    handle, part = buffer.int_ptr, buffer.get_sub_region(0, 128)
    buffer.release()
    assert (read(checked, part, 128, room.ctypes.data), checked.reports()) == (0, [])
    read(checked, handle, 256, room.ctypes.data)
    assert checked.kinds() == ["handles"]
    # A query hands it out anew.
    assert (part.associated_memobject.size, checked.reports()) == (256, [])


def test_a_handle_as_a_host_pointer():
    checked = Checked()
    source, target = checked.buffer(NUMBERS), checked.buffer(NUMBERS)
    assert read(checked, source, 256, target) == cl.status_code.INVALID_VALUE
    (report,) = checked.reports()
    assert (report["kind"], target.size) == ("handles", 256)
    assert "ptr is a cl_mem" in report["message"]


@pytest.mark.parametrize("mapped_for, writes, is_fault", [("READ", 0, 0), ("READ", 1, 1), ("WRITE", 0, 1)])
def test_a_buffer_used_while_mapped(mapped_for, writes, is_fault):
    checked = Checked()
    buffer, other = checked.buffer(NUMBERS), checked.buffer(NUMBERS)
    kernel = checked.kernel("kernel void k(global int *from, global int *to) { *to = *from; }")
    arguments = (other, buffer) if writes else (buffer, other)
    array, _ = cl.enqueue_map_buffer(checked.queue, buffer, getattr(cl.map_flags, mapped_for), 0, (64,), np.int32)
    kernel(checked.queue, (1,), None, *arguments).wait()
    assert [(it["kind"], it["object"]) for it in checked.reports()] == [
        ("mapped", "to" if writes else "from")
    ] * is_fault
    array.base.release(checked.queue)
    cl.enqueue_copy(checked.queue, *arguments).wait()
    assert checked.reports() == []


@on_cpu
@pytest.mark.parametrize("order", [None, "event", "marker", "finish", "wait", "poll", "callback", "user event"])
def test_two_queues(order):
    checked = Checked()
    first, second = checked.queue, cl.CommandQueue(checked.ctx)
    buffer, gate, room = checked.buffer(NUMBERS), cl.UserEvent(checked.ctx), np.empty_like(NUMBERS)
    if order == "user event":
        reading = cl.enqueue_copy(second, room, buffer, is_blocking=False, wait_for=[gate])
    written = checked.kernel(FILL)(first, (64,), None, buffer, np.int32(0), np.int32(1))
    wait_list = {"event": [written], "marker": [cl.enqueue_marker(first)]}.get(order)
    if order in ("finish", "user event"):
        first.finish()
    elif order == "wait":
        written.wait()
    elif order == "callback":
        called = threading.Event()
        written.set_callback(cl.command_execution_status.COMPLETE, lambda _: called.set())
        assert called.wait(30)
    while order == "poll" and written.command_execution_status != cl.command_execution_status.COMPLETE:
        first.flush()
    gate.set_status(cl.command_execution_status.COMPLETE)
    if order != "user event":
        reading = cl.enqueue_copy(second, room, buffer, is_blocking=False, wait_for=wait_list)
    cl.wait_for_events([reading, written])
    assert checked.kinds() == ([] if order else ["order"])


@on_cpu
@pytest.mark.parametrize("first, has_barrier, kinds", [(0, False, ["order"]), (0, True, []), (1, False, [])])
def test_kernels_in_an_out_of_order_queue_are_judged_by_what_they_touch(first, has_barrier, kinds):
    checked = Checked()
    queue, buffer, kernel = (
        cl.CommandQueue(checked.ctx, properties=OUT_OF_ORDER),
        checked.buffer(NUMBERS),
        checked.kernel(FILL),
    )
    kernel(queue, (32,), None, buffer, np.int32(0), np.int32(2))
    if has_barrier:
        cl.enqueue_barrier(queue)
    kernel(queue, (32,), None, buffer, np.int32(first), np.int32(2))
    queue.finish()
    assert checked.kinds() == kinds


@on_cpu
@pytest.mark.parametrize("start, kinds", [(31, ["order"]), (32, [])])
def test_two_reads_into_the_same_host_memory(start, kinds):
    checked, room = Checked(), np.empty_like(NUMBERS)
    queue, buffer = cl.CommandQueue(checked.ctx, properties=OUT_OF_ORDER), checked.buffer(NUMBERS)
    events = [cl.enqueue_copy(queue, part, buffer, is_blocking=False) for part in (room[:32], room[start:])]
    cl.wait_for_events(events)
    assert checked.kinds() == kinds
