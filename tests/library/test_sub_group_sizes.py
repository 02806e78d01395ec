"""Sub-groups of each size that a kernel may ask for, Intel's functions on them, warps, and the clocks."""

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from numpy.testing import assert_array_equal
from scalars import TYPES, samples

each_size = pytest.mark.parametrize("size", [8, 16, 32])
SUFFIXES = {"uchar": "_uc", "ushort": "_us", "uint": "_ui", "ulong": "_ul"}


def kernel_of(ctx, size, parameters, body):
    source = f"""__attribute__((intel_reqd_sub_group_size({size}))) kernel void k({parameters}) {{
        uint lane = get_sub_group_local_id(), i = get_group_id(0) * get_enqueued_local_size(0) * get_local_size(1)
            + get_local_linear_id(), first = i - lane;
        {body}
    }}"""
    return cl.Program(ctx, source).build("-cl-std=CL3.0").k


@each_size
@pytest.mark.parametrize("local", [(96, 1), (12, 8), (75, 1), (3, 1)])
def test_functions_keep_to_the_required_size(ctx, run, size, local):
    body = """local int tile[96];
        int me = get_local_linear_id(), ballot = 0, own = 0;
        if (lane % 3 == 0) ballot = sub_group_ballot(me & 1).x;
        // Only some sub-groups come to this barrier.
        if (get_sub_group_id() % 2 == 0) {
            tile[me] = me;
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
            own = tile[me - lane + get_sub_group_size() - 1];
        }
        out[i] = (int8)(get_max_sub_group_size(), sub_group_reduce_add(me), sub_group_scan_inclusive_add(1), ballot,
                        own, sub_group_broadcast(me, 1), work_group_reduce_add(1), get_num_sub_groups());"""
    kernel, items = kernel_of(ctx, size, "global int8 *out", body), local[0] * local[1]
    out = np.zeros((2, items, 8), np.int32)
    run(kernel, (2 * local[0], local[1]), local, out)
    for me in range(items):
        team = range(me - me % size, min(me - me % size + size, items))
        ballot = sum(1 << lane for lane in range(3, len(team), 6)) if me % size % 3 == 0 else 0
        last = team[-1] if me // size % 2 == 0 else 0
        want = [size, sum(team), me % size + 1, ballot, last, team[1], items, -(-items // size)]
        assert out[:, me].tolist() == [want, want], me
    ask, device = cl.kernel_sub_group_info, ctx.devices[0]
    assert kernel.get_sub_group_info(device, ask.MAX_SUB_GROUP_SIZE_FOR_NDRANGE, local) == size
    assert kernel.get_sub_group_info(device, ask.SUB_GROUP_COUNT_FOR_NDRANGE, local) == -(-items // size)


@each_size
@pytest.mark.parametrize(("name", "width"), [("uchar", 16), ("short", 4), ("float", 2), ("long", 1), ("half", 1)])
def test_shuffles(ctx, run, size, name, width):
    vector = name + str(width) * (width > 1)
    body = f"""uint delta = (lane * 5 + 3) % {size};
        out[i] = intel_sub_group_shuffle(a[i], delta);
        out[i + 64] = intel_sub_group_shuffle_xor(a[i], delta);
        out[i + 128] = intel_sub_group_shuffle_down(a[i], b[i], delta);
        out[i + 192] = intel_sub_group_shuffle_up(a[i], b[i], delta);"""
    kernel = kernel_of(ctx, size, f"global {vector} *a, global {vector} *b, global {vector} *out", body)
    a, b = np.random.default_rng(1).integers(0, 127, (2, 64 // size, size, width)).astype(TYPES[name])
    out, lane, both = np.zeros((4, *a.shape), a.dtype), np.arange(size), np.concatenate([a, b], 1)
    run(kernel, (64,), (32,), a, b, out)
    delta = (lane * 5 + 3) % size
    assert_array_equal(out, [a[:, delta], a[:, lane ^ delta], both[:, lane + delta], both[:, size + lane - delta]])


def test_collectives_of_narrow_types(ctx, run):
    body = """short x = lane - 3;
        out[i] = (short4)(intel_sub_group_reduce_add(x), intel_sub_group_scan_exclusive_max((char)x),
                          intel_sub_group_scan_inclusive_min((ushort)x), intel_sub_group_broadcast(x, 2));"""
    out = np.zeros((8, 4), np.int16)
    run(kernel_of(ctx, 8, "global short4 *out", body), (8,), (8,), out)
    assert out.T.tolist() == [[4] * 8, [-128, *range(-3, 4)], [-3, -3, -3, 0, 0, 0, 0, 0], [-1] * 8]


@each_size
@pytest.mark.parametrize(("name", "count"), [("uchar", 16), ("ushort", 8), ("uint", 4), ("uint", 1), ("ulong", 2)])
def test_blocks_of_memory(ctx, run, size, name, count):
    width = str(count) * (count > 1)
    body = f"""rows[i] = intel_sub_group_block_read{SUFFIXES[name]}{width}(from + first * {count});
        intel_sub_group_block_write{SUFFIXES[name]}{width}(to + first * {count}, ~rows[i]);"""
    kernel = kernel_of(ctx, size, f"global {name} *from, global {name}{width} *rows, global {name} *to", body)
    values = samples(name, 64 * count, 1).reshape(-1, count, size)
    rows, back = np.zeros((64 // size, size, count), values.dtype), np.zeros_like(values)
    run(kernel, (64,), (32,), values, rows, back)
    assert_array_equal(rows, values.swapaxes(1, 2))
    assert_array_equal(back, ~values)


@pytest.mark.parametrize("name", SUFFIXES)
@pytest.mark.parametrize("start", [(8, 1), (5, 0), (-8, -1), (60, 3)])
def test_blocks_of_images_are_raw_bytes_that_stop_at_the_edges(ctx, queue, run, name, start):
    pixels = np.random.default_rng(1).integers(0, 256, (4, 16, 4), np.uint8)
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
    source, target = (cl.create_image(ctx, cl.mem_flags.COPY_HOST_PTR, form, (16, 4), hostbuf=pixels) for _ in "ab")
    body = f"""out[i] = intel_sub_group_block_read{SUFFIXES[name]}2(from, (int2){start});
        intel_sub_group_block_write{SUFFIXES[name]}2(to, (int2){start} & (int2)(-4, -1), ~out[i]);"""
    kernel = kernel_of(ctx, 8, f"read_only image2d_t from, write_only image2d_t to, global {name}2 *out", body)
    out = np.zeros((8, 2), TYPES[name])
    run(kernel, (8,), (8,), source, target, out)
    x, y = start[0] + np.arange(8 * out.itemsize), start[1] + np.arange(2)[:, None]
    block = pixels[y.clip(0, 3), (x // 4).clip(0, 15), x % 4]
    assert_array_equal(out.T.copy().view(np.uint8), block)
    want, x = pixels.reshape(4, 64).copy(), x - start[0] % 4
    for row, column in np.argwhere((x >= 0) & (x < 64) & (y >= 0) & (y < 4)):
        want[y[row, 0], x[column]] = ~block[row, column]
    cl.enqueue_copy(queue, pixels, target, origin=(0, 0), region=(16, 4))
    assert_array_equal(pixels.reshape(4, 64), want)


@pytest.mark.lenient
@pytest.mark.parametrize(("shuffle", "row"), [("intel_sub_group_shuffle", 8), ("intel_sub_group_shuffle", 16)] + [
    ("intel_sub_group_shuffle", 4), ("sub_group_shuffle", 8)])  # fmt: skip
def test_kernels_for_intel_take_a_fixed_row_for_a_sub_group(run, shuffle, row):
    source = f"""__attribute__((reqd_work_group_size({row}, {64 // row}, 1))) kernel void k(global int *out) {{
        out[get_local_linear_id()] = {shuffle}((int)get_local_linear_id(), 0);
    }}"""
    size = row if shuffle.startswith("intel") and row >= 8 else {"cpu": 16, "gpu": 32}[DEVICE]
    out = np.zeros(64, np.int32)
    run(source, (row, 64 // row), (row, 64 // row), out, options="-cl-std=CL3.0")
    assert_array_equal(out, np.arange(64) // size * size)


@pytest.mark.lenient
@pytest.mark.parametrize("local", [(128, 1), (8, 16)])
@pytest.mark.parametrize("pointer", ["volatile local int *", "volatile int *"])
def test_a_warp_runs_in_step_through_volatile_local_memory(run, local, pointer):
    source = f"""
    __attribute__((noinline)) void finish({pointer} part, int me) {{
        for (int gap = 32; gap; gap /= 2) part[me] += part[me + gap];
    }}
    kernel void k(global int *sums) {{
        local int part[128];
        int me = get_local_linear_id();
        part[me] = me * me + get_group_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < 64) part[me] += part[me + 64];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < 32) finish(part, me);
        if (me == 0) sums[get_group_id(0)] = part[0];
    }}"""
    sums = np.zeros(8, np.int32)
    run(source, (8 * local[0], local[1]), local, sums, options="-cl-std=CL3.0")
    assert_array_equal(sums, (np.arange(128) ** 2).sum() + 128 * np.arange(8))


@pytest.mark.parametrize("scope", ["device", "work_group", "sub_group"])
def test_clocks_advance(run, scope):
    source = f"""kernel void k(global ulong2 *out) {{
        ulong start = clock_read_{scope}(), now = start;
        for (int tries = 0; tries < 1 << 24 && now == start; tries++) now = as_ulong(clock_read_hilo_{scope}());
        out[get_global_id(0)] = (ulong2)(start, now);
    }}"""
    out = np.zeros((40, 2), np.uint64)
    run(source, (40,), None, out)
    assert ((out[:, 0] < out[:, 1]) & (out[:, 1] - out[:, 0] < 10**11)).all()
