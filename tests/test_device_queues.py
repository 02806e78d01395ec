"""Kernels that enqueue kernels, which the CPU has."""

import ctypes
import os

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.skipif(os.environ["OCHRE_TEST_DEVICE"] != "cpu", reason="only the CPU has device queues")

STANDARD = "-cl-std=CL2.0"
MACROS = """
#define ENQUEUE(...) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, __VA_ARGS__)
#define ONE ndrange_1D(1)
"""
FLAGS = cl.command_queue_properties
ON_DEVICE = FLAGS.OUT_OF_ORDER_EXEC_MODE_ENABLE | FLAGS.ON_DEVICE
ENQUEUE_FAILURE, QUEUE_FULL = -101, -161


def on_device(ctx, flags=FLAGS.ON_DEVICE_DEFAULT, size=None):
    sized = [] if size is None else [cl.queue_properties.SIZE, size]
    return cl.CommandQueue(ctx, properties=[cl.queue_properties.PROPERTIES, ON_DEVICE | flags, *sized])


@pytest.fixture
def nested(ctx, run):
    """Runs kernel `k` of a source, with a default queue on the device."""
    default = on_device(ctx)
    yield lambda source, *args, options="": run(MACROS + source, *args, options=f"{STANDARD} {options}")
    del default


def test_a_block_captures_values_of_every_kind(nested):
    source = """
    typedef struct { char tag; double weight; short list[3]; } Item;
    int total;
    constant int table[] = {10, 20};
    kernel void k(global float *out) {
        char small = -3;
        bool truth = true;
        float3 vector = (float3)(1, 2, 3);
        Item item = {4, 0.5, {5, 6, 7}};
        float *generic_pointer = out + 4;
        constant int *entry = table + 1;
        ENQUEUE(ONE, ^{
            out[0] = small + truth;
            out[1] = vector.z;
            out[2] = item.tag * item.weight + item.list[2];
            out[3] = *entry;
            *generic_pointer = total;
        });
        small = item.tag = 0;
        total = 8;
    }"""
    out = np.zeros(5, np.float32)
    nested(source, (1,), None, out)
    assert out.tolist() == [-2, 3, 9, 20, 8]


def test_a_block_captures_images_samplers_and_pipes(ctx, nested):
    source = """
    kernel void k(read_only image2d_t image, sampler_t sampler, write_only pipe uint in, read_only pipe uint out,
                  global uint *sum) {
        ENQUEUE(ndrange_1D(4), ^{
            uint pixel = read_imageui(image, sampler, (int2)(get_global_id(0), 0)).x;
            write_pipe(in, &pixel);
            ENQUEUE(ONE, ^{
                uint packet;
                if (read_pipe(out, &packet) == 0) atomic_add(sum, packet);
            });
        });
    }"""
    layout = cl.ImageFormat(cl.channel_order.R, cl.channel_type.UNSIGNED_INT16)
    pixels, total = np.array([[1, 20, 300]], np.uint16), np.zeros(1, np.uint32)
    image = cl.create_image(ctx, cl.mem_flags.COPY_HOST_PTR, layout, (3, 1), hostbuf=pixels)
    sampler = cl.Sampler(ctx, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
    pipe = cl.Pipe(ctx, cl.mem_flags.READ_WRITE, 4, 4, ())
    nested(source, (1,), None, image, sampler, pipe, pipe, total)
    assert total[0] == 621


def test_captured_pointers_may_overlap(nested):
    source = """
    kernel void k(global int *restrict a) {
        global int *b = a;
        ENQUEUE(ndrange_1D(64), ^{
            size_t i = get_global_id(0);
            int before = a[i];
            b[i] += 5;
            a[64 + i] = a[i] - before;
        });
    }"""
    values = np.zeros(128, np.int32)
    nested(source, (1,), None, values)
    assert (values == 5).all()


def test_ranges_with_offsets_edges_and_local_memory(nested):
    source = """
    kernel void k(global uint *out, global uint *facts) {
        size_t offset[] = {100, 7}, size[] = {10, 5}, group[] = {4, 2};
        ndrange_t range = ndrange_2D(offset, size, group);
        void (^reverse)(local void *, local uint *) = ^(local void *spare, local uint *tile) {
            uint me = get_local_linear_id(), count = get_local_size(0) * get_local_size(1);
            tile[me] = 1000 * get_global_id(1) + get_global_id(0);
            ((local char *)spare)[me] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_linear_id()] = tile[count - 1 - me];
        };
        facts[0] = ENQUEUE(range, reverse, 8, 8 * sizeof(uint));
        facts[1] = get_kernel_work_group_size(reverse);
        facts[2] = get_kernel_sub_group_count_for_ndrange(ndrange_1D(400, 40), reverse);
        facts[3] = get_kernel_max_sub_group_size_for_ndrange(range, reverse);
    }"""
    out, facts = np.zeros((5, 10), np.uint32), np.ones(4, np.uint32)
    nested(source, (1,), None, out, facts)
    expected = 1000 * np.arange(7, 12)[:, None] + np.arange(100, 110)
    for tile in (expected[y : y + 2, x : x + 4] for y in range(0, 5, 2) for x in range(0, 10, 4)):
        tile[...] = tile[::-1, ::-1].copy()
    assert_array_equal(out, expected)
    assert facts.tolist() == [0, 1024, 3, 8]


@pytest.mark.parametrize("events", ["", "0, NULL, &event,"], ids=["plain", "events"])
def test_a_chain_is_deeper_than_any_stack(nested, events):
    source = f"""
    void step(global uint *depth, uint left) {{
        clk_event_t event = CLK_NULL_EVENT;
        ++*depth;
        if (left > 0) ENQUEUE(ONE, {events} ^{{ step(depth, left - 1); }});
        if (is_valid_event(event)) release_event(event);
    }}
    kernel void k(global uint *depth) {{ step(depth, 199999); }}"""
    depth = np.zeros(1, np.uint32)
    nested(source, (1,), None, depth)
    assert depth[0] == 200_000


def test_a_tree_of_launches_needs_little_of_its_queue(ctx, run):
    source = """
    void split(global uint *leaves, uint first, uint count) {
        if (count == 1) leaves[first] += first;
        else ENQUEUE(ndrange_1D(2), ^{ split(leaves, first + get_global_id(0) * count / 2, count / 2); });
    }
    kernel void k(global uint *leaves, uint count) { split(leaves, 0, count); }"""
    _default, leaves = on_device(ctx, size=1 << 20), np.zeros(1 << 17, np.uint32)
    run(MACROS + source, (1,), None, leaves, np.uint32(leaves.size), options=STANDARD)
    assert_array_equal(leaves, np.arange(leaves.size))


def test_an_event_covers_the_descendants_of_its_command(nested):
    source = """
    kernel void k(global int *all, global ulong *times) {
        global int *log = all + 4 * get_global_id(0);
        clk_event_t gate = create_user_event(), first, marker;
        ENQUEUE(ONE, 1, &gate, &first, ^{
            log[0] = 1;
            ENQUEUE(ONE, ^{ ENQUEUE(ONE, ^{ log[1] = log[0] + 1; }); });
        });
        capture_event_profiling_info(first, CLK_PROFILING_COMMAND_EXEC_TIME, times + 2 * get_global_id(0));
        enqueue_marker(get_default_queue(), 1, &first, &marker);
        ENQUEUE(ONE, 1, &marker, NULL, ^{ log[2] = log[1] + 1; });
        ENQUEUE(ONE, ^{
            log[3] = log[0] - 1;
            set_user_event_status(gate, CL_COMPLETE);
            release_event(gate);
        });
        release_event(first);
        release_event(marker);
    }"""
    log, times = np.zeros((500, 4), np.int32), np.zeros((500, 2), np.uint64)
    nested(source, (500,), None, log, times)
    assert (log == [1, 2, 3, -1]).all()
    assert (times[:, 0] > 0).all() and (times[:, 1] > times[:, 0]).all()


def test_the_hosts_event_ends_before_its_children_and_completes_after_them(ctx):
    source = "kernel void k(global ulong *flag) { ENQUEUE(ONE, ^{ *flag = 1; }); }"
    _default, queue = on_device(ctx), cl.CommandQueue(ctx, properties=FLAGS.PROFILING_ENABLE)
    flag = np.zeros(1, np.uint64)
    buffer = cl.Buffer(ctx, cl.mem_flags.USE_HOST_PTR, hostbuf=flag)
    program = cl.Program(ctx, MACROS + source).build(STANDARD)
    event = program.k(queue, (1,), None, buffer)
    event.wait()
    assert flag[0] == 1 and event.profile.start < event.profile.end < event.profile.complete
    assert (program.num_kernels, program.kernel_names) == (1, "k")


@pytest.mark.parametrize("options, code", [("", ENQUEUE_FAILURE), ("-g", QUEUE_FULL)])
def test_a_full_queue_refuses_commands_until_it_has_drained(ctx, run, options, code):
    source = """
    kernel void k(global int *status, global int *runs) {
        status[get_global_id(0)] = ENQUEUE(ONE, ^{ atomic_inc(runs); });
    }"""
    _default, kernel = on_device(ctx, size=8000), cl.Program(ctx, MACROS + source).build(f"{STANDARD} {options}").k
    for _ in range(2):
        status, runs = np.ones(1000, np.int32), np.zeros(1, np.int32)
        run(kernel, status.shape, None, status, runs)
        assert set(status) == {0, code} and runs[0] == (status == 0).sum() == 100


def test_bad_requests_get_their_codes(nested):
    source = """
    kernel void k(global int *codes) {
        void (^nothing)(void) = ^{};
        clk_event_t none = CLK_NULL_EVENT, released = create_user_event();
        release_event(released);
        *codes++ = enqueue_kernel(CLK_NULL_QUEUE, 0, ONE, nothing) - CLK_INVALID_QUEUE;
        *codes++ = ENQUEUE(ndrange_1D(4096, 2048), nothing) - CLK_INVALID_NDRANGE;
        *codes++ = ENQUEUE(ndrange_1D(10, 3), nothing) - CLK_INVALID_NDRANGE;
        *codes++ = ENQUEUE(ONE, 1, NULL, NULL, nothing) - CLK_INVALID_EVENT_WAIT_LIST;
        *codes++ = ENQUEUE(ONE, 1, &none, NULL, nothing) - CLK_INVALID_EVENT_WAIT_LIST;
        *codes++ = enqueue_marker(get_default_queue(), 1, &released, &none) - CLK_INVALID_EVENT_WAIT_LIST;
        *codes++ = ENQUEUE(ONE, ^(local void *p) {}, 0) - CLK_INVALID_ARG_SIZE;
        *codes++ = ENQUEUE(ONE, ^(local void *p) {}, 1 << 30) - CLK_OUT_OF_RESOURCES;
        *codes++ = ENQUEUE(ndrange_1D(0), nothing) - CLK_SUCCESS;
    }"""
    codes = np.ones(9, np.int32)
    nested(source, (1,), None, codes, options="-g -cl-uniform-work-group-size")
    assert codes.tolist() == [0] * 9


@pytest.mark.parametrize(
    "setting, code",
    [("set_user_event_status(gate, -7)", "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"), ("", "OUT_OF_RESOURCES")],
    ids=["failed", "never set"],
)
def test_a_child_that_cannot_run_fails_the_hosts_command(ctx, queue, setting, code):
    source = f"""
    kernel void k(global int *ran) {{
        clk_event_t gate = create_user_event();
        ENQUEUE(ONE, 1, &gate, NULL, ^{{ ran[0] = 1; }});
        ENQUEUE(ONE, ^{{ ran[1] = 1; }});
        {setting};
        release_event(gate);
    }}"""
    _default, ran = on_device(ctx), np.zeros(2, np.int32)
    buffer = cl.Buffer(ctx, cl.mem_flags.USE_HOST_PTR, hostbuf=ran)
    event = cl.Program(ctx, MACROS + source).build(STANDARD).k(queue, (1,), None, buffer)
    with pytest.raises(cl.Error):
        queue.finish()
    assert event.command_execution_status == getattr(cl.status_code, code) and ran.tolist() == [0, 1]


def test_queues_as_arguments_and_as_the_default(ctx, queue, run):
    source = """
    kernel void k(queue_t given, global int *out) {
        out[0] = get_default_queue() == CLK_NULL_QUEUE;
        out[1] = get_default_queue() == given;
        out[2] = enqueue_kernel(given, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ out[3]++; });
    }"""
    kernel, other, out = cl.Program(ctx, source).build(STANDARD).k, on_device(ctx, 0, 4096), np.zeros(4, np.int32)
    run(kernel, (1,), None, other, out)
    assert out.tolist() == [1, 0, 0, 1]
    default = on_device(ctx)
    assert on_device(ctx) == default
    ctx.set_default_device_command_queue(ctx.devices[0], other)
    run(kernel, (1,), None, other, out)
    assert out.tolist() == [0, 1, 0, 2]
    for attempt, code in [
        (lambda: kernel.set_arg(0, queue), cl.status_code.INVALID_DEVICE_QUEUE),
        (lambda: cl.enqueue_marker(other), cl.status_code.INVALID_COMMAND_QUEUE),
    ]:
        with pytest.raises(cl.Error) as caught:
            attempt()
        assert caught.value.code == code


def test_only_a_child_prints(nested, capfd):
    nested('kernel void k(int n) { ENQUEUE(ONE, ^{ printf("child of %d\\n", n); }); }', (1,), None, np.int32(7))
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == "child of 7\n"


def test_blocks_of_linked_units_and_of_a_binary(ctx, run):
    unit = MACROS + "static void add(global int *p) {{ ENQUEUE(ONE, ^{{ atomic_add(p, {0}); }}); }} {1}"
    sources = [
        unit.format(1, "void other(global int *p); kernel void k(global int *p) { add(p); other(p); }"),
        unit.format(20, "void other(global int *p) { add(p); }"),
    ]
    _default = on_device(ctx)
    linked = cl.link_program(ctx, [cl.Program(ctx, source).compile(STANDARD) for source in sources])
    for program in (linked, cl.Program(ctx, ctx.devices, linked.binaries).build()):
        total = np.zeros(1, np.int32)
        run(program.k, (1,), None, total)
        assert total[0] == 21
