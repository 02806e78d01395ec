"""Compiled code is used again only where all that it assumes still holds."""

from uuid import uuid4

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE, compiles_promptly
from numpy.testing import assert_array_equal
from test_process import child

FLAGS = cl.mem_flags
on_cpu = pytest.mark.skipif(DEVICE == "gpu", reason="it needs kernels that run in the host's memory")

# With `a` and `b` apart, the second read of `b` may be left out.
TWICE = """
kernel void k(global int *a, global const int *base, ulong at) {
    global const int *b = base + at;
    size_t i = get_global_id(0);
    a[i] = b[i] + 1;
    a[i] += b[i];
}"""


@pytest.fixture
def log(monkeypatch, capfd):
    """Gives what the driver has logged so far. Kernels are hot at once."""
    monkeypatch.setenv("OCHRE_LOG", "1")
    monkeypatch.setenv("OCHRE_HOT", "1")
    text = []
    return lambda: text.append(capfd.readouterr().err) or "".join(text)


def upload(ctx, values):
    return cl.Buffer(ctx, FLAGS.COPY_HOST_PTR, hostbuf=values)


def download(queue, buffer):
    values = np.empty(buffer.size // 4, np.int32)
    cl.enqueue_copy(queue, values, buffer)
    return values


@pytest.mark.parametrize(
    "how", ["itself", "sub-buffer", pytest.param("host pointer", marks=on_cpu), pytest.param("null", marks=on_cpu)]
)
def test_hot_code_for_separate_buffers_is_not_used_for_ones_that_overlap(log, ctx, queue, how):
    kernel, ones = cl.Program(ctx, TWICE).build().k, np.ones(256, np.int32)
    a, b = upload(ctx, ones), upload(ctx, ones)
    while "moves to a full variant" not in log():
        kernel(queue, (256,), (64,), a, b, np.uint64(0)).wait()
    assert_array_equal(download(queue, a), 3)

    a, at = upload(ctx, ones), 0
    if how in ("host pointer", "null"):
        a, b = (cl.Buffer(ctx, FLAGS.USE_HOST_PTR, hostbuf=ones) for _ in range(2))
        b, at = (None, ones.ctypes.data // 4) if how == "null" else (b, 0)
    else:
        b = a if how == "itself" else a.get_sub_region(0, a.size)
    kernel(queue, (256,), (64,), a, b, np.uint64(at))
    assert_array_equal(download(queue, a), 4)


@on_cpu
def test_a_launch_that_moves_to_full_code_runs_each_group_once(log, ctx, queue):
    source = """
    kernel void k(global uint *out, global const int *rounds) {
        local uint tile[64];
        uint kept[4] = {0}, x = get_global_id(0);
        tile[get_local_id(0)] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < *rounds; i++) kept[x & 3] += (x = x * 5 + 1) & 1;
        out[get_global_id(0)] += tile[63 - get_local_id(0)] + kept[0] + kept[1] + kept[2] + kept[3];
    }"""
    count, rounds = 1 << 16, 1 << 12
    while True:
        kernel, out = cl.Program(ctx, source).build(f"-D ATTEMPT={rounds}").k, upload(ctx, np.zeros(count, np.int32))
        kernel(queue, (count,), (64,), out, upload(ctx, np.int32([rounds])))
        # The lowest bit of x changes in every round.
        assert_array_equal(download(queue, out), (np.arange(count) ^ 63) + rounds // 2)
        if "moves to a full variant" in log():
            break
        rounds *= 2


@on_cpu
@compiles_promptly
@pytest.mark.parametrize("rounds, waits", [(2, False), (1 << 16, True)])
def test_only_a_long_first_launch_waits_for_full_code(log, ctx, queue, rounds, waits):
    source = """
    kernel void k(global uint *out, int rounds) {
        uint x = get_global_id(0), sum = 0;
        for (int i = 0; i < rounds; i++) sum += (x = x * 5 + 1) & 1;
        out[get_global_id(0)] = sum;
    }"""
    count = rounds * ctx.devices[0].max_compute_units
    kernel, out = cl.Program(ctx, source).build(f"-D NEW={uuid4().int}").k, upload(ctx, np.zeros(count, np.int32))
    kernel(queue, (count,), None, out, np.int32(rounds))
    assert_array_equal(download(queue, out), rounds // 2)
    assert ("has much work ahead" in log()) == waits


def test_the_cache_tells_apart_all_that_code_depends_on(tmp_path, monkeypatch):
    script = """
    queue, (options, size) = connect(), sys.argv[1:]
    source = '''#include "factor.h"
    kernel void k(global int *out) { out[get_global_id(0)] = FACTOR * get_local_size(0) + MORE; }'''
    kernel, out = cl.Program(queue.context, source).build(options).k, np.zeros(64, np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=out)
    log = os.memfd_create("log")
    os.dup2(log, 2)
    kernel(queue, (64,), (int(size),), buffer)
    cl.enqueue_copy(queue, out, buffer)
    print(out[63], b"from the cache" in os.pread(log, 1 << 16, 0))
    """
    monkeypatch.setenv("OCHRE_LOG", "1")

    def outcome(factor=10, options="-D MORE=1", size=16):
        (tmp_path / "factor.h").write_text(f"#define FACTOR {factor}\n")
        return child(script, f"-I {tmp_path} {options}", size).split()

    assert outcome() == ["161", "False"]
    assert outcome() == ["161", "True"]
    assert outcome(factor=20) == ["321", "False"]
    assert outcome(options="-D MORE=2") == ["162", "False"]
    assert outcome(options="-D MORE=1 -cl-denorms-are-zero") == ["161", "False"]
    assert outcome(size=32) == ["321", "False"]
    if DEVICE == "cpu":
        monkeypatch.setenv("OCHRE_SCHEDULE", "random:1")
        assert outcome() == ["161", "False"]


def test_a_released_buffer_is_not_used_again_while_a_command_needs_it(ctx, queue):
    size, gate = 4 << 20, cl.UserEvent(ctx)
    old, copy = upload(ctx, np.full(size // 4, 7, np.int32)), cl.Buffer(ctx, 0, size)
    cl.enqueue_copy(queue, copy, old, wait_for=[gate])
    old.release()
    new = upload(ctx, np.full(size // 4, 9, np.int32))
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert_array_equal(download(queue, copy), 7)
    assert_array_equal(download(queue, new), 9)


@on_cpu
def test_a_kernel_that_goes_on_after_a_trial_gets_full_effort_at_once(monkeypatch, capfd, ctx, queue):
    monkeypatch.setenv("OCHRE_LOG", "1")
    source = """
    kernel void k(global uint *x, int rounds) {
        for (int i = 0; i < rounds; i++) x[get_global_id(0)] = x[get_global_id(0)] * 5 + 1;
    }"""
    kernel, values = cl.Program(ctx, source).build().k, upload(ctx, np.zeros(1 << 18, np.int32))
    kernel(queue, (1,), (1,), values, np.int32(0)).wait()
    for rounds in (1, 2, 3):
        kernel(queue, (1 << 18,), (1,), values, np.int32(rounds)).wait()
    log = capfd.readouterr().err
    assert log.count("(effort Quick") == 1 and "(effort Full" in log
    assert_array_equal(download(queue, values), 3906)


@on_cpu
def test_lanes_keep_off_a_dimension_of_one_work_item_from_the_first_launch(monkeypatch, tmp_path, ctx, queue):
    monkeypatch.setenv("OCHRE_DUMP", str(tmp_path))
    source = """
    kernel void k(global const int *in, global int *out) {
        size_t i = get_global_id(0) + get_global_id(1);
        out[i] = in[in[i]] / in[i ^ 77];
    }"""
    ones = np.ones(256, np.int32)
    for size, order in (((256, 1), "x"), ((1, 256), "y")):
        out = upload(ctx, ones * 0)
        cl.Program(ctx, source.replace(" k(", f" {order}(")).build().all_kernels()[0](
            queue, size, None, upload(ctx, ones), out
        )
        assert_array_equal(download(queue, out), 1)
    along_x, along_y = (next(tmp_path.glob(f"{name}-Quick-*.simd")).read_text() for name in "xy")
    assert "order=" not in along_x and along_x.count("gather") == along_y.count("gather")
