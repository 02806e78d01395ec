"""Kernels: arguments, ranges, and the variants that launches pick."""

import ctypes
import threading
import time

import numpy as np
import pyopencl as cl
import pytest
from conftest import PROCESSOR
from numpy.testing import assert_array_equal
from test_programs import STATUS, built, fails
from test_runtime import download, upload

ADD = "kernel void k(global int *out, int amount) { out[get_global_id(0)] += amount; }"


@pytest.fixture
def log(monkeypatch, capfd):
    """Gives what the driver has logged since the last call."""
    monkeypatch.setenv("OCHRE_LOG", "1")
    return lambda: capfd.readouterr().err


def launch(queue, kernel, global_size, local_size=None, offset=None):
    cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size, offset)


def test_mistakes_with_arguments_are_explained(log, ctx, queue):
    program = built(ctx, ADD + "kernel void scratch(local int *tile) {}")
    fails(STATUS.INVALID_KERNEL_NAME, cl.Kernel, program, "scrach")
    assert "the program has scratch, k" in log()

    kernel, buffer = cl.Kernel(program, "k"), upload(ctx, np.zeros(4, np.int32))
    set_argument = ctypes.CDLL(cl._cl.__file__).clSetKernelArg
    set_argument.argtypes = [ctypes.c_void_p, ctypes.c_uint, ctypes.c_size_t, ctypes.c_void_p]
    array = np.arange(4, dtype=np.int32)
    for index, size, value, code, sentence in [
        (0, 8, buffer.int_ptr, STATUS.INVALID_MEM_OBJECT, "was given a cl_mem itself; pass its address"),
        (0, 8, array.ctypes.data, STATUS.INVALID_MEM_OBJECT, "needs the address of a cl_mem"),
        (0, 16, array.ctypes.data, STATUS.INVALID_ARG_SIZE, "must be sizeof(cl_mem), not 16"),
        (1, 8, array.ctypes.data, STATUS.INVALID_ARG_SIZE, "(int amount) of kernel 'k' has 4 bytes, but arg_size is 8"),
        (1, 4, None, STATUS.INVALID_ARG_VALUE, "arg_value is NULL"),
        (2, 4, array.ctypes.data, STATUS.INVALID_ARG_INDEX, "has 2 arguments"),
    ]:
        assert set_argument(kernel.int_ptr, index, size, value) == code
        assert sentence in log()

    kernel.set_arg(0, buffer)
    fails(STATUS.INVALID_KERNEL_ARGS, launch, queue, kernel, (4,))
    assert "argument 1 (int amount) of kernel 'k' has not been set" in log()
    kernel.set_arg(1, np.int32(1))
    buffer.release()
    fails(STATUS.INVALID_KERNEL_ARGS, launch, queue, kernel, (4,))
    assert "has been released" in log()

    scratch = cl.Kernel(program, "scratch")
    scratch.set_arg(0, cl.LocalMemory(queue.device.local_mem_size + (1 << 20)))
    fails(STATUS.OUT_OF_RESOURCES, launch, queue, scratch, (4,))
    assert "bytes of local memory" in log()


def test_a_refused_range_runs_nothing_and_spoils_nothing(log, ctx, queue):
    kernel, buffer = cl.Kernel(built(ctx, ADD), "k"), upload(ctx, np.zeros(100, np.int32))
    kernel.set_args(buffer, np.int32(1))
    launch(queue, kernel, (100,), (10,))
    most = queue.device.max_work_group_size
    for arguments, code, sentence in [
        ([(100,), (16,)], STATUS.INVALID_WORK_GROUP_SIZE, "global size 100 is not a multiple of local size 16"),
        ([(100,), (0,)], STATUS.INVALID_WORK_GROUP_SIZE, "has a 0"),
        ([(most, 2), (most, 2)], STATUS.INVALID_WORK_GROUP_SIZE, f"{2 * most} work-items"),
        ([(100,), None, (2**64 - 5,)], STATUS.INVALID_GLOBAL_OFFSET, "overflows"),
        ([(2**40, 2**40)], STATUS.INVALID_GLOBAL_WORK_SIZE, "more work-items"),
        ([(1, 1, 1, 1)], STATUS.INVALID_WORK_DIMENSION, "work_dim is 4"),
    ]:
        fails(code, launch, queue, kernel, *arguments)
        assert sentence in log()
    launch(queue, kernel, (0,))
    launch(queue, kernel, (100,), (10,))
    assert_array_equal(download(queue, buffer), np.full(100, 2))


def test_a_queued_launch_keeps_the_arguments_that_it_had(ctx, queue):
    kernel = cl.Kernel(built(ctx, ADD), "k")
    buffers = [upload(ctx, np.zeros(4, np.int32)) for _ in range(2)]
    gate = cl.UserEvent(ctx)
    cl.enqueue_marker(queue, wait_for=[gate])
    for step in range(6):
        kernel.set_args(buffers[step // 3], np.int32(10**step))
        launch(queue, kernel, (4,))
    twin = kernel.clone()
    kernel.set_arg(1, np.int32(-1))
    launch(queue, twin, (2,))
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert [download(queue, buffer).tolist() for buffer in buffers] == [[111] * 4, [211000] * 2 + [111000] * 2]


def test_groups_at_the_edges_are_smaller(run):
    source = """
    kernel void k(global int *out) {
        local int count;
        count = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(&count);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_linear_id()] = 1000 * get_group_id(0) + 100 * get_enqueued_local_size(0) + count;
    }"""
    out = np.zeros((3, 5, 11), np.int32)
    run(source, (11, 5, 3), (4, 3, 2), out, options="-cl-std=CL3.0", global_offset=(7, 8, 9))
    z, y, x = np.indices(out.shape)
    assert_array_equal(out, 1000 * (x // 4) + 400 + np.where(x < 8, 4, 3) * np.where(y < 3, 3, 2) * (2 - z // 2))


def test_argument_info_needs_no_option(ctx):
    name = cl.kernel_arg_info.NAME
    assert cl.Kernel(built(ctx, ADD, "-cl-kernel-arg-info"), "k").get_arg_info(1, name) == "amount"
    plain = cl.Program(ctx, ADD).build()
    for program in (plain, cl.Program(ctx, ctx.devices, plain.binaries).build()):
        assert cl.Kernel(program, "k").get_arg_info(1, name) == "amount"


def test_the_required_local_size_is_the_default(ctx, run):
    source = """
    kernel __attribute__((reqd_work_group_size(3, 1, 1))) void k(global int *out) {
        out[get_global_id(0)] = get_local_id(0);
    }"""
    kernel, out = cl.Kernel(built(ctx, source), "k"), np.zeros(6, np.int32)
    run(kernel, (6,), None, out)
    assert out.tolist() == [0, 1, 2, 0, 1, 2]
    fails(STATUS.INVALID_WORK_GROUP_SIZE, run, kernel, (6,), (2,), out)


def test_changing_sizes_need_few_compilations(log, ctx, queue):
    kernel, buffer = cl.Kernel(built(ctx, ADD), "k"), upload(ctx, np.zeros(300, np.int32))
    for size in range(1, 301):
        kernel(queue, (size,), None, buffer, np.int32(size))
    assert_array_equal(download(queue, buffer), np.cumsum(np.arange(300, 0, -1))[::-1])
    assert 1 <= log().count("effort Quick") <= 3


def test_a_hot_kernel_is_recompiled_and_still_sees_new_values(log, ctx, queue):
    source = """
    kernel void k(global uint *out, uint rounds, uint seed) {
        uint x = seed + get_global_id(0);
        for (uint i = 0; i < rounds; i++) x = x * 1664525u + 1013904223u;
        out[get_global_id(0)] = x;
    }"""
    kernel, buffer = cl.Kernel(built(ctx, source), "k"), upload(ctx, np.zeros(1 << 16, np.uint32))

    def check(size, rounds, seed):
        kernel(queue, (size,), (64,), buffer, np.uint32(rounds), np.uint32(seed))
        factor, addend = 1, 0
        for _ in range(rounds):
            factor, addend = factor * 1664525 % 2**32, (addend * 1664525 + 1013904223) % 2**32
        expected = (np.arange(size, dtype=np.uint32) + np.uint32(seed)) * np.uint32(factor) + np.uint32(addend)
        assert_array_equal(download(queue, buffer)[:size].view(np.uint32), expected)

    # First nothing changes; then the seed always does.
    for seeds in (lambda step: 5, lambda step: 6 + step):
        step, deadline = 0, time.monotonic() + 25
        while "effort Full" not in log():
            assert time.monotonic() < deadline
            check(1 << 16, 1000, seeds(step))
            step += 1
        for size, rounds, seed in [(1 << 16, 1000, 5), (1 << 16, 1000, 6), (1 << 16, 999, 5), (128, 1000, 5)]:
            check(size, rounds, seed)


def test_variants_are_dumped(ctx, run, tmp_path, monkeypatch):
    monkeypatch.setenv("OCHRE_DUMP", str(tmp_path / "dump"))
    run(ADD, (4,), None, np.zeros(4, np.int32), np.int32(1))
    files = list((tmp_path / "dump").glob("k-Quick-*"))
    assert {file.suffix for file in files} >= {".ir", ".ll", ".s"}
    assert all(file.stat().st_size > 0 for file in files)


def test_kernels_run_from_threads_with_small_stacks(ctx):
    source = """
    kernel void k(global int *out, int n) {
        int table[8192];
        for (int i = 0; i < 8192; i++) table[i] = i * n;
        out[get_global_id(0)] += table[(get_global_id(0) * n) % 8192];
    }"""
    program, results = built(ctx, source), {}

    def work(n):
        queue, kernel, buffer = cl.CommandQueue(ctx), cl.Kernel(program, "k"), upload(ctx, np.zeros(64, np.int32))
        kernel.set_args(buffer, np.int32(n))
        for _ in range(10):
            launch(queue, kernel, (64,), (16,))
        results[n] = download(queue, buffer).tolist()

    threading.stack_size(128 << 10)
    threads = [threading.Thread(target=work, args=[n]) for n in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: [10 * i * n * n for i in range(64)] for n in (1, 2, 3)}


def test_the_hosts_rounding_mode_is_neither_used_nor_changed(ctx, queue):
    kernel = cl.Kernel(built(ctx, "kernel void k(global float *x) { x[0] = x[1] + x[2]; x[3] = 1.0f / 3.0f; }"), "k")
    buffer = upload(ctx, np.array([0, 1, 0.75 * 2**-23, 0], np.float32))
    expected = np.array([1 + 2**-23, 1 / 3], np.float32)
    kernel.set_args(buffer)
    math, downward = ctypes.CDLL("libm.so.6"), {"x86_64": 0x400, "aarch64": 0x800000}[PROCESSOR]
    math.fesetround(downward)
    for _ in range(20):
        launch(queue, kernel, (1,))
        queue.finish()
    assert math.fegetround() == downward
    math.fesetround(0)
    assert_array_equal(download(queue, buffer).view(np.float32)[[0, 3]], expected)


@pytest.mark.lenient
def test_a_group_may_wait_for_the_one_before(run):
    source = """
    kernel void k(global volatile int *turn, global int *order) {
        while (atomic_add(turn, 0) != get_group_id(0)) {}
        order[get_group_id(0)] = atomic_inc(turn);
    }"""
    order = np.zeros(200, np.int32)
    run(source, (200,), (1,), np.zeros(1, np.int32), order)
    assert_array_equal(order, np.arange(200))


@pytest.mark.parametrize("overlap", [False, True])
def test_a_kernel_that_waits_with_its_buffers_is_compiled_ahead(log, ctx, queue, overlap):
    if not queue.device.host_unified_memory or queue.device.max_compute_units < 2:
        pytest.skip("only a CPU with a second core compiles ahead")
    source = """kernel void reverse(global int *in, global int *out, local int *tile, int amount) {
        size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0), x = get_local_id(0);
        tile[x] = in[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = tile[get_local_size(0) - 1 - x];
        out[i] += in[i] * amount;
    }"""
    program, values = built(ctx, ADD + source), np.arange(120, dtype=np.int32)
    first, second, one, other = (
        cl.Kernel(program, "k"),
        cl.Kernel(program, "reverse"),
        *(upload(ctx, values) for _ in "ab"),
    )
    second.set_arg(0, one)
    second.set_arg(1, other)
    first.set_args(one, np.int32(0))
    launch(queue, first, (120,))
    logged, deadline = "", time.monotonic() + 60
    while "kernel 'reverse' compiled" not in logged and time.monotonic() < deadline:
        time.sleep(0.05)
        logged += log()
    assert "kernel 'reverse' compiled" in logged
    time.sleep(0.2)

    # The code took the buffers to lie apart, so it cannot serve a launch in which they are one.
    out = one if overlap else other
    second.set_args(one, out, cl.LocalMemory(80), np.int32(1000))
    launch(queue, second, (40, 3), (20, 1))
    mirrored = values.reshape(-1, 20)[:, ::-1].ravel()
    assert_array_equal(download(queue, out), mirrored + (mirrored if overlap else values) * 1000)
    assert ("kernel 'reverse' compiled" in log()) == overlap


def test_a_sweep_through_large_buffers_keeps_its_results_in_the_full_variant(log, ctx, queue):
    source = """kernel void k(global const int *a, global const int4 *b, global int *out) {
        size_t i = get_global_id(0);
        out[i] = a[i] - a[i + 1] + a[get_global_size(0) - i] + b[i].x + b[i].w;
    }"""
    n, rng = (1 << 22) + 5, np.random.default_rng(1)
    a, b = rng.integers(0, 1000, n + 1, np.int32), rng.integers(0, 1000, (n, 4), np.int32)
    kernel, buffers = cl.Kernel(built(ctx, source), "k"), [upload(ctx, array) for array in (a, b, a[:n])]
    kernel.set_args(*buffers)
    logged, deadline = "", time.monotonic() + 60
    while "effort Full" not in logged and time.monotonic() < deadline:
        launch(queue, kernel, (n,))
        queue.finish()
        logged += log()
    assert "effort Full" in logged
    cl.enqueue_fill_buffer(queue, buffers[2], np.int32(-1), 0, 4 * n)
    launch(queue, kernel, (n,))
    assert_array_equal(download(queue, buffers[2]), a[:n] - a[1:] + a[:0:-1] + b[:, 0] + b[:, 3])


@pytest.mark.parametrize("kind", ["int", "long"])
@pytest.mark.parametrize("test", [">", "!="])
def test_a_loop_counts_down_to_a_negated_end(run, kind, test):
    source = f"""
    kernel void k(global int *rows, global const int *lengths) {{
        global int *last = rows + 16 * get_global_id(0) + 15;
        for ({kind} i = 0, n = lengths[get_global_id(0)]; i {test} -n; i--) last[i] = 1;
    }}"""
    rows, lengths = np.zeros((16, 16), np.int32), np.arange(16, dtype=np.int32)
    run(source, (16,), None, rows, lengths)
    np.testing.assert_array_equal(rows[:, ::-1], np.arange(16) < lengths[:, None])
