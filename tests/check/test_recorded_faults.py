"""The commands of a command-buffer are checked one by one, as if they had been enqueued."""

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from journal import Checked
from recording import MUTABLE, CommandBuffer

DOUBLE = "kernel void k(global int *a) { if (a[get_global_id(0)] > 0) a[get_global_id(0)] *= 2; }"
on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="this kind is checked on the CPU")


def test_an_update_that_goes_out_of_bounds():
    checked = Checked("bounds,handles")
    buffer, commands = checked.buffer(np.ones(64, np.int32)), CommandBuffer(checked.queue, MUTABLE)
    handle = commands.launch(checked.kernel(DOUBLE), (64,), buffer)
    commands.finalize().enqueue().wait()
    assert checked.kinds() == []
    assert commands.update((handle, {}, 65)) == 0
    commands.enqueue().wait()
    assert set(checked.kinds()) == {"bounds"}


@on_cpu
@pytest.mark.parametrize(("filled", "kinds"), [(256, []), (252, ["uninitialized"])])
def test_a_recorded_fill_initialises_its_own_bytes(filled, kinds):
    checked = Checked()
    buffer, commands = cl.Buffer(checked.ctx, 0, 256), CommandBuffer(checked.queue)
    commands.fill(buffer, np.int32([1]), 0, filled)
    commands.launch(checked.kernel(DOUBLE), (64,), buffer)
    commands.finalize().enqueue().wait()
    assert sorted(set(checked.kinds())) == kinds


@on_cpu
@pytest.mark.parametrize(("start", "kinds"), [(128, []), (124, ["order"])])
def test_a_replay_clashes_with_another_queue_only_where_it_writes(start, kinds):
    checked = Checked()
    other, buffer = cl.CommandQueue(checked.ctx), checked.buffer(np.ones(64, np.int32))
    commands = CommandBuffer(checked.queue)
    for _ in range(2):
        commands.launch(checked.kernel(DOUBLE), (32,), buffer)
    events = commands.finalize().enqueue(), cl.enqueue_fill_buffer(other, buffer, np.int32(0), start, 128)
    cl.wait_for_events(events)
    assert checked.kinds() == kinds
