"""Which kernels get several work-items to a thread, as the mock of NVIDIA's driver sees it."""

import ctypes
import os
import time

import numpy as np
import pyopencl as cl
import pytest
from machine import buffer_of, devices, load_mock

SOURCE = """
__attribute__((noinline)) int pure(int x) { return x * x; }
__attribute__((noinline)) int whose(void) { return get_local_id(0); }
__attribute__((noinline)) void take(global int *lock) { while (atomic_xchg(lock, 1)); }
kernel void k(global int *a, global int *b) { int i = get_global_id(0), me = get_local_id(0); BODY }
"""
TICKETS = "local int next; if (!me) next = 0; barrier(CLK_LOCAL_MEM_FENCE); a[i - me + atomic_inc(&next)] = i;"
TILE = "local int tile[%d]; tile[me] = a[i]; barrier(CLK_LOCAL_MEM_FENCE); b[i] = tile[a[0]];"
# Two of these are too large for a block.
COMMON = "local int tile[8192]; %s barrier(CLK_LOCAL_MEM_FENCE); b[i] = tile[a[i]];"
TABLE = "int own[%d]; own[a[i]] = 1; own[b[i]] = 2; b[i] = own[a[0]];"


def hot_threads(folder, capfd, schedule, body, groups):
    """The threads of a launch in groups of 64, once the kernel is hot."""
    os.environ.update(OCHRE_GPU_SCHEDULE=schedule, OCHRE_HOT="1", OCHRE_LOG="1")
    threads = ctypes.c_int.in_dll(load_mock(folder), "mock_last_threads")
    queue = cl.CommandQueue(cl.Context(devices()[:1]))
    kernel = cl.Program(queue.context, SOURCE.replace("BODY", body)).build("-cl-std=CL3.0").k
    buffers = [buffer_of(queue, np.zeros(1024, np.int32)) for _ in range(2)]
    log, deadline = "", time.monotonic() + 30
    while "moves to a full variant" not in log:
        assert time.monotonic() < deadline, log
        kernel(queue, (64 * groups,), (64,), *buffers).wait()
        log += capfd.readouterr().err
    kernel(queue, (64 * groups,), (64,), *buffers).wait()
    return threads.value


@pytest.mark.parametrize(
    "body, groups, is_merged",
    [
        ("b[i] = pure(a[i]);", 8, True),
        ("b[i] = whose();", 8, False),
        ("take(a); b[0]++; atomic_xchg(a, 0);", 8, False),
        ("b[i] = sub_group_reduce_add(a[i]);", 8, False),
        ("b[i] = ((volatile global int *)a)[i];", 8, False),
        ("b[i] = 1; for (int n = 0; n < a[0]; n++) b[i] *= a[n];", 8, True),
        ("b[i] = 1; for (int n = 0; n < a[i]; n++) b[i] *= a[n];", 8, False),
        (TILE % 1024, 8, True),
        (TILE % 8192, 8, False),
        (COMMON % "tile[me] = a[me];", 8, True),
        (COMMON % "if (a[me]) tile[me] = a[me + 1];", 8, True),
        (COMMON % "tile[i] = a[me];", 8, False),
        (COMMON % "if (a[i]) tile[me] = a[me];", 8, False),
        (COMMON % "atomic_inc(tile + me);", 8, False),
        (TABLE % 256, 8, True),
        (TABLE % 65536, 8, False),
        # With seven groups, the last one is run twice.
        ("b[i] += a[i];", 7, True),
        ("atomic_add(b, a[i]);", 8, True),
        ("atomic_add(b, a[i]);", 7, False),
        (TICKETS, 8, True),
        (TICKETS, 7, False),
    ],
)
def test_groups_share_a_block_only_where_that_is_sound(tmp_path, capfd, body, groups, is_merged):
    assert hot_threads(tmp_path, capfd, "groups=2x1x1", body, groups) == 64 * (4 if is_merged else groups)


@pytest.mark.parametrize("schedule, threads", [("plain", 512), ("items=4x1x1", 128), ("items=1x2x1", 512)])
def test_a_schedule_is_followed_where_it_fits_the_range(tmp_path, capfd, schedule, threads):
    assert hot_threads(tmp_path, capfd, schedule, "b[i] = a[i];", 8) == threads


BANKED = "local int s[2048]; for (int n = 0; n < 64; n++) s[%d * n + me] = a[n]; b[i] = s[%d * (a[i] & 63) + me];"


@pytest.mark.parametrize(
    "body, size, groups, blocks",
    [
        ("b[i] = a[i];", 8, 128, 128),
        ("b[i] = a[i];", 8, 129, 65),
        ("b[i] = a[i];", 8, 1001, 251),
        ("b[i] = a[i];", 1, 8192, 256),
        ("b[i] = a[i];", 17, 1000, 1000),
        (BANKED % (32, 32), 8, 1000, 250),
        (BANKED % (16, 16), 8, 1000, 1000),
        ("b[i] = whose();", 8, 1000, 1000),
        (TILE % 8, 8, 1000, 1000),
        ("take(a); b[0]++; atomic_xchg(a, 0);", 8, 1000, 1000),
    ],
)
def test_small_groups_share_a_warp_if_the_gpu_cannot_hold_them_all(tmp_path, body, size, groups, blocks):
    """The mock holds 128 blocks. Like a self-test, the first launch has one work-item."""
    mock = load_mock(tmp_path)
    queue = cl.CommandQueue(cl.Context(devices()[:1]))
    kernel = cl.Program(queue.context, SOURCE.replace("BODY", body)).build("-cl-std=CL3.0").k
    buffers = [buffer_of(queue, np.zeros(size * groups, np.int32)) for _ in range(2)]
    kernel(queue, (1,), (1,), *buffers).wait()
    kernel(queue, (size * groups,), (size,), *buffers).wait()
    assert ctypes.c_int.in_dll(mock, "mock_last_blocks").value == blocks


def test_a_wrong_schedule_is_an_error(tmp_path, capfd):
    with pytest.raises(cl.Error):
        hot_threads(tmp_path, capfd, "items=3", "b[i] = a[i];", 8)
    assert "OCHRE_GPU_SCHEDULE: 'items=3' is no schedule" in capfd.readouterr().err
