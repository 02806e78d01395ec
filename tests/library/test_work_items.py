"""Work-item functions, async copies and printf."""

import numpy as np
import pyopencl as cl
import pytest
from raw import query
from scalars import PRAGMAS, STANDARD, TYPES, samples


def test_ids_and_sizes_for_a_dimension_that_is_only_known_at_run_time(run):
    source = """kernel void k(global const uint *dimensions, global ulong8 *out) {
        for (int i = 0; i < 5; i++) {
            uint d = dimensions[i];
            out[get_global_linear_id() * 5 + i] = (ulong8)(
                get_global_id(d), get_local_id(d), get_group_id(d), get_global_size(d),
                get_local_size(d), get_enqueued_local_size(d), get_num_groups(d), get_global_offset(d));
        }
    }"""
    size, local, offset = np.array([7, 4, 3]), np.array([3, 2, 2]), np.array([10, 20, 30])
    out = np.zeros((3, 4, 7, 5, 8), np.uint64)
    dimensions = np.array([0, 1, 2, 3, 2**32 - 1], np.uint32)
    run(source, (7, 4, 3), (3, 2, 2), dimensions, out, options=STANDARD, global_offset=(10, 20, 30))
    for z, y, x in np.ndindex(3, 4, 7):
        at = np.array([x, y, z])
        own_size = np.minimum(local, size - at // local * local)
        expected = np.stack([at + offset, at % local, at // local, size, own_size, local, -(-size // local), offset])
        np.testing.assert_array_equal(out[z, y, x, :3], expected.T)
        np.testing.assert_array_equal(out[z, y, x, 3:], [[0, 0, 0, 1, 1, 1, 1, 0]] * 2)


@pytest.mark.parametrize("scalar, width", [("uchar", ""), ("short", "3"), ("float", "4"), ("long", "16")])
def test_async_copies_gather_and_scatter(run, scalar, width):
    source = f"""typedef {scalar}{width} T;
    kernel void k(global const T *in, global T *dense, global T *spread) {{
        local T tile[37];
        prefetch(in, 37);
        event_t event = async_work_group_strided_copy(tile, in, 37, 3, 0);
        wait_group_events(1, &event);
        event = async_work_group_copy(dense, tile, 37, 0);
        event = async_work_group_strided_copy(spread, tile, 37, 2, event);
        wait_group_events(1, &event);
    }}"""
    parts = {"": 1, "3": 4, "4": 4, "16": 16}[width]
    values = samples(scalar, 111 * parts, 1).reshape(111, parts)
    dense, spread = np.zeros((37, parts), TYPES[scalar]), np.zeros((74, parts), TYPES[scalar])
    run(source, (5, 4), (5, 4), values, dense, spread)
    np.testing.assert_array_equal(dense, values[::3])
    np.testing.assert_array_equal(spread[::2], values[::3])
    assert not spread[1::2].any()


def test_async_copies_of_boxes(run):
    source = """kernel void k(global const short *in, global short *out) {
        local short tile[2 * 3 * 4];
        event_t event = async_work_group_copy_3D3D(tile, 0, in, 43, 2, 4, 3, 2, 7, 35, 4, 12, 0);
        async_work_group_copy_fence(CLK_LOCAL_MEM_FENCE);
        event = async_work_group_copy_2D2D(out, 1, tile, 0, 2, 4, 6, 4, 5, event);
        wait_group_events(1, &event);
    }"""
    values, out = np.arange(1, 106, dtype=np.int16).reshape(3, 5, 7), np.zeros((6, 5), np.int16)
    run(source, (3,), (3,), values, out)
    np.testing.assert_array_equal(out, np.pad(values[1:3, 1:4, 1:5].reshape(6, 4), ((0, 0), (1, 0))))


def test_printf_from_many_work_items(run, capfd):
    source = r"""kernel void k(global int *status) {
        int i = get_global_id(0);
        if (i % 3) status[i] = printf("%2d%% %s %.1v2hlf %#v2hhx %g\n", i, i & 1 ? "odd" : "an even one",
                                      (float2)(i, -0.5f), (char2)(i, -1), (half)1.5f);
    }"""
    status = np.ones(40, np.int32)
    run(PRAGMAS + source, (40,), None, status)
    printing = [i for i in range(40) if i % 3]
    lines = [f"{i:2}% {'odd' if i & 1 else 'an even one'} {i}.0,-0.5 {i:#x},0xff 1.5" for i in printing]
    assert sorted(capfd.readouterr().out.splitlines()) == lines
    np.testing.assert_array_equal(np.flatnonzero(status == 0), printing)


def test_printf_follows_no_pointer_that_it_prints_as_an_address(run, capfd):
    source = r"""kernel void k(ulong address) { printf("%p %s\n", (constant char *)address, "end"); }"""
    run(source, (1,), None, np.uint64(0x10))
    assert capfd.readouterr().out == "0x10 end\n"


def test_printf_has_room_for_as_much_text_as_the_device_reports(ctx, run, capfd):
    (device,) = ctx.devices
    text = "x" if device.host_unified_memory else "xxxxx"
    calls = query("clGetDeviceInfo", device, cl.device_info.PRINTF_BUFFER_SIZE)[0] // len(text)
    run(f"""kernel void k() {{ printf("{text[1:]}%c", 'x'); }}""", (calls,), None)
    assert capfd.readouterr().out == text * calls


def test_printf_fails_for_exactly_the_calls_that_do_not_fit(run, capfd):
    source = f"""kernel void k(global int *failures) {{
        for (int i = 0; i < 100; i++)
            if (printf("%.1s\\n", "{"x" * 1000}") == -1) atomic_inc(failures);
    }}"""
    failures = np.zeros(1, np.int32)
    run(source, (500,), None, failures)
    assert 0 < failures[0] < 500 * 100
    assert capfd.readouterr().out.splitlines().count("x") == 500 * 100 - failures[0]
