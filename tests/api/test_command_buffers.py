"""Recording commands, replaying them, and changing them afterwards."""

import os
import time

import numpy as np
import pyopencl as cl
import pytest
from pyopencl import status_code as status
from raw import create, download, image_description, image_format, upload
from recording import ARGUMENTS, MUTABLE, SIMULTANEOUS_USE, UPDATABLE_FIELDS, CommandBuffer

INVALID_SYNC_POINT_WAIT_LIST, INVALID_MUTABLE_COMMAND = -1139, -1141
COUNT = 256
STEP = "kernel void k(global uint *a, uint add) { a[get_global_id(0)] = a[get_global_id(0)] * 3 + add; }"
START = np.arange(COUNT, dtype=np.uint32)
u32 = np.uint32


@pytest.fixture
def step(ctx):
    return cl.Program(ctx, STEP).build().k


def stepped(values, *adds):
    for add in adds:
        values = values * u32(3) + u32(add)
    return values


@pytest.mark.parametrize("properties", [0, cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE])
def test_each_replay_runs_the_kernels_in_order_with_the_arguments_that_they_had(ctx, step, properties):
    queue, data = cl.CommandQueue(ctx, properties=properties), upload(ctx, START)
    commands = CommandBuffer(queue)
    for add in range(20):
        commands.launch(step, (COUNT,), data, u32(add))
        commands.add("BarrierWithWaitList")
    commands.finalize()
    step.set_arg(1, u32(99))
    expected = START
    for _ in range(6):
        commands.enqueue().wait()
        expected = stepped(expected, *range(20))
        assert (download(queue, data, u32) == expected).all()


@pytest.mark.parametrize("pattern", [np.uint8([7]), np.uint16([0x102]), u32([5]), u32([1, 2, 3, 4])])
def test_copies_and_fills_keep_their_place_among_kernels(ctx, queue, step, pattern):
    data, out = upload(ctx, START), upload(ctx, START * 0)
    rgba = image_format(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
    image = create("clCreateImage", ctx, 0, rgba, image_description(cl.mem_object_type.IMAGE2D, 16, 16), None)
    commands = CommandBuffer(queue)
    commands.fill(data, pattern, 64, 128)
    commands.launch(step, (COUNT,), data, u32(1))
    commands.add("CopyBufferToImage", data, image, 0, (0, 0, 0), (16, 16, 1))
    commands.add("FillImage", image, u32([9, 0, 0, 0]), (2, 8, 0), (3, 2, 1))
    commands.add("CopyImageToBuffer", image, out, (0, 0, 0), (16, 16, 1), 0)
    commands.add("CopyBufferRect", out, data, (0, 0, 0), (16, 1, 0), (8, 3, 1), 64, 0, 64, 0)
    commands.add("CopyBuffer", out, data, 512, 768, 256)
    commands.finalize()
    for turn in range(4):
        values = START + u32(turn)
        cl.enqueue_copy(queue, data, values)
        commands.enqueue()
        values[16:48] = np.resize(pattern, 128 // pattern.itemsize).view(u32)
        values = stepped(values, 1).reshape(16, 16)
        picture = values.copy()
        picture[8:10, 2:5] = 9
        values[1:4, 4:6], values[12:] = picture[:3, :2], picture[8:12]
        assert (download(queue, out, u32) == picture.ravel()).all()
        assert (download(queue, data, u32) == values.ravel()).all()


def test_shared_memory_and_local_memory_and_edge_groups(ctx, queue):
    source = """kernel void k(global int *a, local int *tile) {
        tile[get_local_id(0)] = a[get_global_id(0)] + get_global_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        a[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
    }"""
    kernel = cl.Program(ctx, source).build("-cl-std=CL3.0").k
    first, second = (cl.csvm_empty(ctx, 100, np.int32) for _ in range(2))
    commands = CommandBuffer(queue)
    commands.add("SVMMemFill", first, np.int32([5]), 4, 400)
    commands.launch(kernel, (100,), cl.SVM(first), cl.LocalMemory(100_000), local=(64,))
    commands.add("SVMMemcpy", second, first, 400)
    commands.finalize()
    for _ in range(4):
        commands.enqueue()
        with cl.SVM(second).map_rw(queue) as values:
            assert values.tolist() == [*range(68, 4, -1), *range(104, 68, -1)]
            values[:] = 0


def test_kernels_print_at_each_replay_in_order(ctx, queue, step, capfd):
    say = cl.Program(ctx, 'kernel void k(global uint *a) { printf("%u ", a[1]); }').build().k
    data, commands = upload(ctx, START), CommandBuffer(queue)
    for _ in range(10):
        commands.launch(step, (COUNT,), data, u32(0))
        commands.launch(step, (COUNT,), data, u32(0))
        commands.launch(say, (1,), data)
    commands.finalize()
    for _ in range(3):
        commands.enqueue()
    queue.finish()
    assert capfd.readouterr().out.split() == [str(9**power % 2**32) for power in range(1, 31)]


def test_a_replay_waits_for_events_runs_on_another_queue_and_outlives_its_buffer(ctx, queue, step):
    data, gate = upload(ctx, START), cl.UserEvent(ctx)
    timed = cl.CommandQueue(ctx, properties=cl.command_queue_properties.PROFILING_ENABLE)
    commands = CommandBuffer(queue)
    commands.launch(step, (COUNT,), data, u32(2))
    event = commands.finalize().enqueue(timed, [gate])
    commands.release()
    assert (download(queue, data, u32) == START).all()
    gate.set_status(cl.command_execution_status.COMPLETE)
    event.wait()
    assert event.command_type == 0x12A8 and event.profile.end >= event.profile.start > 0
    assert (download(queue, data, u32) == stepped(START, 2)).all()


def test_a_replay_gains_a_better_variant(capfd, request):
    os.environ["OCHRE_LOG"] = "1"
    queue = request.getfixturevalue("queue")
    source = "kernel void k(global uint *a, int n) { for (int i = 0; i < n; i++) a[get_global_id(0)] += i; }"
    kernel, data = cl.Program(queue.context, source).build().k, upload(queue.context, np.zeros(1 << 22, u32))
    commands = CommandBuffer(queue)
    for _ in range(2):
        commands.launch(kernel, (1 << 22,), data, np.int32(5))
    commands.finalize()
    log, turns, deadline = "", 0, time.monotonic() + 50
    while "effort Full" not in log:
        assert time.monotonic() < deadline
        commands.enqueue().wait()
        log, turns = log + capfd.readouterr().err, turns + 1
    for _ in range(20):
        commands.enqueue().wait()
    assert (download(queue, data, u32) == 20 * (turns + 20)).all()


def test_an_update_changes_later_replays_alone(ctx, queue, step):
    first, second, gate = upload(ctx, START), upload(ctx, START), cl.UserEvent(ctx)
    commands = CommandBuffer(queue, MUTABLE | SIMULTANEOUS_USE)
    handles = [commands.launch(step, (COUNT,), first, u32(add)) for add in (1, 2)]
    commands.finalize().enqueue(after=[gate])
    for add in range(3, 8):
        assert commands.update((handles[1], {1: u32(add)})) == 0
        commands.enqueue()
    assert commands.update((handles[0], {0: second}, 100)) == 0
    commands.enqueue()
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert (download(queue, first, u32) == stepped(START, 1, 2, 1, 3, 1, 4, 1, 5, 1, 6, 1, 7, 7)).all()
    assert download(queue, second, u32).tolist() == [*stepped(START[:100], 1), *START[100:]]


def test_arguments_may_come_after_finalizing(ctx, queue, step):
    data, commands = upload(ctx, START), CommandBuffer(queue, MUTABLE)
    handle = commands.launch(step, (COUNT,), data)
    assert commands.state() == "recording"
    assert (commands.finalize().state(), commands.try_enqueue()) == ("finalized", status.INVALID_OPERATION)
    assert commands.update((handle, {1: u32(4)})) == 0
    assert commands.state() == "executable"
    commands.enqueue()
    assert (download(queue, data, u32) == stepped(START, 4)).all()


def test_an_update_that_fails_changes_nothing(ctx, queue, step):
    data, commands, other = upload(ctx, START), CommandBuffer(queue, MUTABLE), CommandBuffer(queue)
    free = commands.launch(step, (COUNT,), data, u32(1))
    sized = commands.launch(step, (COUNT,), data, u32(2), properties=[UPDATABLE_FIELDS, ARGUMENTS, 0])
    foreign, good = other.launch(step, (COUNT,)), (free, {1: u32(50)})
    assert commands.update(good) == status.INVALID_OPERATION
    commands.finalize()
    assert other.finalize().update((foreign, {1: u32(1)})) == status.INVALID_OPERATION
    assert commands.update(good, (foreign, {})) == INVALID_MUTABLE_COMMAND
    assert commands.update(good, (sized, {}, 128)) == status.INVALID_OPERATION
    assert commands.update(good, (sized, {1: np.uint8(1)})) == status.INVALID_ARG_SIZE
    assert commands.update(good, (sized, {2: u32(1)})) == status.INVALID_ARG_INDEX
    commands.enqueue()
    assert (download(queue, data, u32) == stepped(START, 1, 2)).all()


def test_a_command_that_is_refused_is_not_recorded(ctx, queue, step):
    data, commands = upload(ctx, START), CommandBuffer(queue)
    point, fill = commands.add("BarrierWithWaitList"), ("FillBuffer", data, u32([1]), 4, 0)
    assert commands.try_add(*fill, 4, after=[point + 1])[0] == INVALID_SYNC_POINT_WAIT_LIST
    assert commands.try_add(*fill, 4, properties=[1, 1, 0])[0] == status.INVALID_VALUE
    assert commands.try_add(*fill, 4096)[0] == status.INVALID_VALUE
    assert commands.try_add("NDRangeKernel", step, 1, None, (COUNT,), None)[0] == status.INVALID_KERNEL_ARGS
    assert commands.try_add("NDRangeKernel", step, 4, None, (1, 1, 1, 1), None)[0] == status.INVALID_WORK_DIMENSION
    assert commands.try_enqueue() == status.INVALID_OPERATION
    commands.finalize()
    assert commands.try_add(*fill, 4, after=[point])[0] == status.INVALID_OPERATION
    assert commands.try_enqueue(cl.CommandQueue(cl.Context(ctx.devices))) == status.INVALID_CONTEXT
    commands.enqueue()
    assert (download(queue, data, u32) == START).all()
