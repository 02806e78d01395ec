"""What only a GPU's kernels do."""

import ctypes
import os
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from machine import buffer_of, devices, read, real_gpu

pytestmark = real_gpu


@pytest.mark.parametrize("own_bytes", [4, 100_000])
def test_all_local_memory_can_be_used(run, own_bytes):
    source = """
    kernel void k(local uint *given, uint given_words, global uint *out) {
        local uint own[WORDS];
        uint me = get_local_id(0), sum = 0;
        for (uint i = me; i < WORDS; i += 256) own[i] = i;
        for (uint i = me; i < given_words; i += 256) given[i] = 3 * i;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < WORDS; i++) sum += own[i];
        for (uint i = 0; i < given_words; i++) sum += given[i];
        out[me] = sum + (given == 0) + (own == 0);
    }"""
    cuda, limit, shared_memory_per_block = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), 97
    assert cuda.cuDeviceGetAttribute(ctypes.byref(limit), shared_memory_per_block, 0) == 0
    own, given = own_bytes // 4, (limit.value - 1024 - own_bytes - 256) // 4
    if given <= 0:
        pytest.skip("this GPU has too little local memory")
    out = np.zeros(256, np.uint32)
    run(source, (256,), (256,), cl.LocalMemory(4 * given), np.uint32(given), out, options=f"-D WORDS={own}")
    assert (out == (sum(range(own)) + 3 * sum(range(given))) % 2**32).all()


@pytest.mark.parametrize(
    "size, local", [((2, 70_000, 1), (2, 1, 1)), ((1, 2, 140_000), (1, 2, 2)), ((1 << 33,), (1024,))]
)
def test_ranges_larger_than_a_grid(run, size, local):
    source = """
    kernel void k(global ulong *sum) {
        ulong id = get_global_id(0) + get_global_id(1) + get_global_id(2);
        if (get_local_linear_id() == 0) atom_add(sum, id + get_group_id(1) + get_group_id(2));
    }"""
    total = np.zeros(1, np.uint64)
    run(source, size, local, total, options="-cl-std=CL3.0")
    groups = [whole // part for whole, part in zip(size, local, strict=True)]
    steps = [part + (dim > 0) for dim, part in enumerate(local)]
    count = int(np.prod(groups))
    assert total[0] == sum(step * (n - 1) * count // 2 for step, n in zip(steps, groups, strict=True))


def test_inline_ptx(run):
    source = r"""
    kernel void k(global uint *out, global float *halves) {
        uint me = get_global_id(0), lane, low = me, high = 7;
        asm("mov.u32 %0, %%laneid;" : "=r"(lane));
        asm volatile("{ add.cc.u32 %0, %0, %2; addc.u32 %1, %1, 0; }" : "+r"(low), "+r"(high) : "n"(-40));
        out[me] = lane << 8 | high;
        asm("mul.f32 %0, %1, %2;" : "=f"(halves[me]) : "f"((float)me), "f"(0.5f));
    }"""
    out, halves, ids = np.zeros(64, np.uint32), np.zeros(64, np.float32), np.arange(64)
    run(source, (64,), (64,), out, halves)
    assert np.array_equal(out, ids % 32 << 8 | 7 + (ids >= 40)) and np.array_equal(halves, ids / 2)


def test_bad_inline_ptx_fails_the_build_and_is_quoted(ctx):
    with pytest.raises(cl.RuntimeError, match="(?s)BUILD_PROGRAM_FAILURE.*frobnicate.u32 %r"):
        cl.Program(ctx, 'kernel void k(global int *a) { asm("frobnicate.u32 %0;" : "=r"(*a)); }').build()


def test_atomic_addition_of_floats_keeps_denormals_and_signed_zeros(run):
    source = """
    kernel void k(global atomic_float *sums, global const float *addends, global float *old) {
        size_t at = get_global_id(0);
        for (int turn = 0; turn < 2; turn++) old[at] = atomic_fetch_add(sums + at, addends[at]);
        atomic_fetch_add(sums + get_global_size(0), 0x1p-149f);
    }"""
    sizes = np.float32([0, 2**-149, 1e-40, 2**-126, 1.5 * 2**-126, 2**-101, 2**-100, 1.25 * 2**-100, 1, 1e30])
    starts, addends = (grid.ravel() for grid in np.meshgrid(*[np.concatenate([sizes, -sizes])] * 2))
    sums, old = np.append(starts, np.float32(0)), np.zeros_like(starts)
    run(source, starts.shape, None, sums, addends, old, options="-cl-std=CL3.0")
    assert old.tobytes() == (starts + addends).tobytes()
    assert sums[:-1].tobytes() == (old + addends).tobytes() and sums.view(np.uint32)[-1] == starts.size


def test_a_record_too_large_for_a_parameter(run):
    source = """
    typedef struct { int at[1000]; } Table;
    kernel void k(Table table, global int *out) { out[get_global_id(0)] = table.at[999 - get_global_id(0)]; }"""
    table, out = np.arange(1000, dtype=np.int32), np.zeros(1000, np.int32)
    run(source, (1000,), None, table.tobytes(), out)
    assert np.array_equal(out, table[::-1])


@pytest.mark.whole_gpu
def test_one_buffer_takes_nine_tenths_of_the_memory(queue):
    size = queue.device.global_mem_size // 1280 * 1152
    assert queue.device.max_mem_alloc_size >= size
    buffer, last = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size), np.zeros(1, np.uint8)
    source = "kernel void k(global uchar *a, ulong at) { a[at] = 42; }"
    cl.Program(queue.context, source).build().k(queue, (1,), None, buffer, np.uint64(size - 1))
    cl.enqueue_copy(queue, last, buffer, src_offset=size - 1)
    assert last[0] == 42


def test_the_two_devices_see_each_others_results():
    os.environ.pop("OCHRE_DEVICES", None)
    context, data = cl.Context(devices()), np.arange(1 << 16, dtype=np.uint32)
    queues = [cl.CommandQueue(context, device) for device in devices()]
    kernel = cl.Program(context, "kernel void k(global uint *a) { a[get_global_id(0)] *= 3; }").build().k
    buffer, events = buffer_of(queues[0], data), []
    for turn in range(6):
        events = [kernel(queues[turn % 2], data.shape, None, buffer, wait_for=events)]
    events[0].wait()
    assert np.array_equal(read(queues[0], buffer, data), data * 3**6)


SIDE = 2032  # 127 groups of 16, which no number of merged groups divides
MERGED = {
    "stream": ("out[at] = 3 * in[at] + 1;", lambda a: 3 * a + 1),
    "guarded": (
        "if (y == 0 || x >= SIDE - 3) { out[at] = 9; return; } out[at] = in[at - SIDE] - in[at + 3];",
        lambda a: np.pad(a[:-1, :-3] - a[1:, 3:], ((1, 0), (0, 3)), constant_values=9),
    ),
    "tile": (
        """local uint tile[16][17];
        tile[get_local_id(1)][get_local_id(0)] = in[at];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[at] = tile[get_local_id(0)][get_local_id(1)];""",
        lambda a: a.reshape(127, 16, 127, 16).transpose(0, 3, 2, 1).reshape(SIDE, SIDE),
    ),
}


@pytest.mark.parametrize("name", MERGED)
def test_every_form_of_a_hot_kernel_is_right(name, capfd):
    os.environ["OCHRE_LOG"] = "1"
    queue, (body, reference) = cl.CommandQueue(cl.Context(devices()[:1])), MERGED[name]
    source = f"""kernel void k(global const uint *in, global uint *out) {{
        int x = get_global_id(0), y = get_global_id(1), at = y * SIDE + x;
        {body}
    }}"""
    kernel = cl.Program(queue.context, source).build(f"-D SIDE={SIDE}").k
    data = np.random.default_rng(1).integers(0, 1 << 32, (SIDE, SIDE), np.uint32)
    given, out, want = buffer_of(queue, data), buffer_of(queue, data), reference(data)
    log, deadline = "", time.monotonic() + 40
    while "is kept" not in log:
        assert time.monotonic() < deadline, log
        # Until the better variant exists, many launches make it due; then each of its forms is checked.
        for _ in range(0 if "merge:" in log else 100):
            kernel(queue, (SIDE, SIDE), (16, 16), given, out)
        cl.enqueue_fill_buffer(queue, out, np.uint32(0), 0, data.nbytes)
        kernel(queue, (SIDE, SIDE), (16, 16), given, out)
        assert np.array_equal(read(queue, out, data), want)
        log += capfd.readouterr().err


def test_the_complement_of_a_value_that_a_branch_has_tested(run):
    source = """
    kernel void k(global uint *x, global const uint *y) {
        uint me = get_global_id(0), own = x[me], r = 0;
        for (int k = 0; k < 2 * (own == 49); k++) r = ((95 - own) & 7) >= get_group_id(0) ? y[0] : y[1];
        x[me] = own == 49 ? r : 0;
    }"""
    x = np.tile(np.array([49, 50], np.uint32), 8)
    run(source, (16,), (2,), x, np.array([1, 2], np.uint32))
    assert x.tolist() == [1, 0] * 7 + [2, 0]


def test_large_function_with_many_calls_in_a_large_group(ctx, run):
    loads = "".join(f"float v{i} = p[{i} * step];" for i in range(120))
    stores = "".join(f"p[{i} * step] = v{119 - i};" for i in range(120))
    source = f"""__attribute__((noinline)) void reverse(global float *p, int step) {{ {loads} {stores} }}
        kernel void k(global float *p, int step) {{ p += get_global_id(0); {"reverse(p, step);" * 601} }}"""
    kernel = cl.Program(ctx, source).build().k
    size = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, ctx.devices[0])
    data = np.arange(120 * size, dtype=np.float32).reshape(120, size)
    want = data[::-1].copy()
    run(kernel, (size,), (size,), data, np.int32(size))
    np.testing.assert_array_equal(data, want)


@pytest.mark.parametrize("options", ["", "-cl-fast-relaxed-math", "-cl-denorms-are-zero"])
def test_approximations_of_constants_are_those_of_arguments(run, options):
    """A hot kernel's arguments become constants, and its results must stay the same."""
    functions = "sqrt rsqrt exp2 log2 exp log sin cos native_recip native_sin native_cos native_log2 half_sqrt".split()
    results = ", ".join([*(f"{function}(x)" for function in functions), "41 / x", "y / x"])
    source = f"""
    static void all(global float *out, int n, float y) {{
        float x = n, results[] = {{{results}}};
        for (int i = 0; i < 15; i++) out[15 * n + i] = results[i];
    }}
    kernel void k(global float *known, global float *given, float y, int one) {{
        {"".join(f"all(known, {n}, y); all(given, {n} * one, y);" for n in range(1, 50))}
    }}"""
    known, given = np.zeros((2, 50, 15), np.float32)
    run(source, (1,), None, known, given, np.float32(0.7), np.int32(1), options=options)
    np.testing.assert_array_equal(known, given)
    np.testing.assert_allclose(known[1:, -1], 0.7 / np.arange(1, 50), rtol=1e-6)


def test_a_difference_from_a_high_half_keeps_its_borrow(run):
    source = """
    kernel void k(global const uint *a, global ulong *x) {
        size_t i = get_global_id(0);
        x[i] = mul_hi(a[i], 715827883u) - x[i];
    }"""
    a, given = np.uint32([600, 600, 600, 0]), [0, 5 << 32, 101, 0]
    x = np.uint64(given)
    run(source, (4,), None, a, x)
    assert x.tolist() == [(int(n) // 6 - less) % 2**64 for n, less in zip(a, given, strict=True)]


def test_a_zero_that_may_be_overwritten_is_there_in_time():
    """The assembler's own timing for this generated kernel lets an address be made of a stale register."""
    os.environ.pop("OCHRE_DEVICES", None)
    source, results = Path(__file__).with_name("seed_2064077.cl").read_text(), []
    for device in devices():
        queue, rng = cl.CommandQueue(cl.Context([device])), np.random.default_rng(1)
        arrays = [np.frombuffer(rng.bytes(size), np.uint8) for size in (384, 16120, 384, 3072, 128)]
        buffers = [buffer_of(queue, array) for array in arrays]
        values = np.int32(65), np.int32(1), np.uint32(4294967293), np.int64(-5), np.float32(-0.326)
        kernel = cl.Program(queue.context, source).build("-cl-std=CL3.0 -cl-ochre-reproducible").k
        kernel(queue, (96,), (32,), *buffers, *values)
        results.append([read(queue, buffer, array).tolist() for buffer, array in zip(buffers, arrays, strict=True)])
    assert results[0] == results[1]


@pytest.mark.parametrize("meet", ["barrier(CLK_LOCAL_MEM_FENCE);", "x = sub_group_shuffle_xor(x, 1);"])
def test_a_lock_is_released_before_its_holder_waits_for_the_warp(run, meet):
    source = """
    #define TAKE(share) \\
        while (atomic_exchange_explicit(&lock, 1, memory_order_seq_cst, memory_scope_work_group)); \\
        sum += share; \\
        atomic_store_explicit(&lock, 0, memory_order_seq_cst, memory_scope_work_group);
    kernel void k(global uint *out) {
        local atomic_uint lock;
        local uint sum;
        uint me = get_local_id(0), x = out[me];
        if (me == 0) atomic_init(&lock, sum = 0);
        barrier(CLK_LOCAL_MEM_FENCE);
        TAKE(x) MEET TAKE(x) MEET
        barrier(CLK_LOCAL_MEM_FENCE);
        out[me] = sum + (x > 8);
    }"""
    out = np.arange(8, dtype=np.uint32)
    run(source.replace("MEET", meet), (8,), (8,), out, options="-cl-std=CL3.0")
    assert (out == 56).all()
