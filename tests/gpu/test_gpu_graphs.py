"""How command-buffers use CUDA graphs, as the mock of NVIDIA's driver sees it."""

import ctypes
import time

import numpy as np
import pyopencl as cl
import pytest
from machine import buffer_of, devices, load_mock, read
from recording import MUTABLE, CommandBuffer

START = np.arange(256, dtype=np.uint32)
ADD = "kernel void k(global uint *a, uint n) { a[get_global_id(0)] += n; }"


@pytest.fixture
def count(tmp_path):
    mock = load_mock(tmp_path)
    return lambda name: ctypes.c_int.in_dll(mock, f"mock_{name}")


@pytest.fixture
def queue(count):
    return cl.CommandQueue(cl.Context(devices()[:1]))


def record_kernels(queue, size, number):
    kernel, buffer = cl.Program(queue.context, ADD).build().k, buffer_of(queue, START)
    commands = CommandBuffer(queue, MUTABLE)
    handles = [commands.launch(kernel, (size,), buffer, np.uint32(1)) for _ in range(number)]
    return commands.finalize(), handles


def test_replays_after_the_first_are_one_graph_that_updates_change_in_place(count, queue):
    commands, handles = record_kernels(queue, 256, 100)
    for _ in range(5):
        commands.enqueue().wait()
    assert [count(name).value for name in ("launches", "graph_launches", "instances")] == [500, 4, 1]
    assert commands.update((handles[-1], {1: np.uint32(2)})) == 0
    commands.enqueue().wait()
    assert [count(name).value for name in ("changed_nodes", "graph_launches", "instances")] == [1, 5, 1]
    commands.release()
    # The queue keeps the graph with which it timed a launch, and that graph's instance.
    assert count("live_graphs").value == 2


def test_a_graph_moves_to_the_form_that_was_timed_fastest(count, queue):
    commands, _ = record_kernels(queue, 1 << 19, 2)
    turns, deadline = [], time.monotonic() + 50
    # To the mock, fewer threads are faster.
    while len(turns) < 20 or not all(in_graph and threads <= 1 << 18 for in_graph, threads in turns[-20:]):
        assert time.monotonic() < deadline, set(turns)
        before = count("graph_launches").value
        commands.enqueue().wait()
        turns.append((count("graph_launches").value > before, count("last_threads").value))
    assert (True, 1 << 19) in turns and count("instances").value == 1


@pytest.mark.parametrize("refused", [0, 1])
def test_transfers_give_the_same_bytes_in_graphs_between_them_and_without_them(count, queue, refused):
    count("refuses_graphs").value = refused
    first, second, commands = buffer_of(queue, START), buffer_of(queue, START), CommandBuffer(queue)
    commands.fill(first, np.uint8([1]), 0, 64)
    commands.add("CopyBuffer", first, second, 0, 512, 128)
    commands.fill(second, np.uint32([1, 2]), 544, 16)  # No node has so long a pattern.
    commands.add("CopyBufferRect", second, first, (512, 0, 0), (0, 8, 0), (32, 2, 1), 32, 0, 64, 0)
    commands.fill(first, np.uint32([0x1234]), 516, 8)
    commands.finalize()
    for turn in range(3):
        expected = START + np.uint32(turn)
        cl.enqueue_copy(queue, first, expected)
        commands.enqueue()
        expected[:16] = expected[128:136] = expected[144:152] = 0x01010101
        expected[144:148], expected[129:131] = [1, 2, 1, 2], 0x1234
        assert (read(queue, first, START) == expected).all()
    assert count("graph_launches").value == (0 if refused else 6)


def test_a_replay_fetches_what_another_device_wrote(count):
    gpu, cpu = devices()
    context = cl.Context([gpu, cpu])
    on_gpu, on_cpu = cl.CommandQueue(context, gpu), cl.CommandQueue(context, cpu)
    first, second = buffer_of(on_cpu, START), buffer_of(on_cpu, START)
    commands, kernel = CommandBuffer(on_gpu), cl.Program(context, ADD).build().k
    commands.add("CopyBuffer", first, second, 0, 0, 1024)
    commands.fill(first, np.uint32([0]), 0, 1024)
    assert commands.finalize().try_enqueue(on_cpu) == cl.status_code.INVALID_DEVICE
    for turn in range(3):
        commands.enqueue(after=[kernel(on_cpu, START.shape, None, first, np.uint32(7))]).wait()
        assert (read(on_cpu, second, START) == (7 if turn else START + 7)).all()
