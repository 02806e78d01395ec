"""What a report says beyond its place, and the faults that need more than the planted kernels' arguments."""

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from journal import GPU_KINDS, Checked

NUMBERS = np.arange(64, dtype=np.int32)
on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="this kind is checked on the CPU")


@pytest.mark.parametrize("read", ["out[i]", "vload2(i / 2, out).x", "atomic_inc(out + i)", "((global Pair *)out)[0].x"])
def test_reading_a_write_only_buffer_is_reported_and_still_done(read):
    checked, values = Checked(), np.empty_like(NUMBERS)
    kernel = checked.kernel(f"""typedef struct {{ int x, y; }} Pair;
        kernel void k(global int *out, global int *copy) {{ int i = get_global_id(0); copy[i] = {read} + 1; }}""")
    copy = checked.buffer(NUMBERS, cl.mem_flags.WRITE_ONLY)
    kernel(checked.queue, (1,), None, checked.buffer(NUMBERS + 7), copy).wait()
    assert checked.reports() == []
    kernel(checked.queue, (1,), None, checked.buffer(NUMBERS + 7, cl.mem_flags.WRITE_ONLY), copy)
    cl.enqueue_copy(checked.queue, values, copy)
    (report,) = checked.reports()
    assert (report["kind"], report["object"], values[0]) == ("writeonly", "out", 8)


def test_an_index_counts_in_the_arguments_own_elements():
    checked = Checked()
    kernel = checked.kernel("""typedef struct { float position[4]; int children[8]; } Node;
        kernel void k(global Node *nodes, int at) { nodes[at].children[at - 10] = 1; }""")
    kernel(checked.queue, (1,), None, checked.buffer(np.zeros(120, np.int32)), np.int32(10)).wait()
    (report,) = checked.reports()
    assert report["message"] == "out-of-bounds write to element 10 of argument 'nodes', which has 10 elements"


def test_a_report_has_the_trail_of_calls_and_the_line_of_python(capfd):
    checked = Checked()
    kernel = checked.kernel("""int get(global int *a, int i) { return vload2(0, a + i).y; }
        int twice(global int *a, int i) { return get(a, 0) +
            get(a, i); }
        kernel void k(global int *a) {
            a[0] = twice(a, 1);
            a[1] = twice(a, 63);
            a[2] = get(a, 70);
        }""")
    kernel(checked.queue, (1,), None, checked.buffer(NUMBERS)).wait()  # launched
    reports = checked.reports()
    trails = [[place["line"] for place in [it["places"][0], *it["places"][0]["calls"]]] for it in reports]
    assert sorted(trails) == [[1, 3, 6], [1, 7]]
    assert all(it["launched_at"]["source"].endswith("# launched") for it in reports)
    text = capfd.readouterr().err
    assert "note: in 'twice', which is called here" in text and "test_report_details.py:" in text


def test_a_failing_call_has_the_line_of_python():
    checked = Checked()
    for _ in range(2):
        with pytest.raises(cl.LogicError):
            cl.Buffer(checked.ctx, 0, 0)  # first
    with pytest.raises(cl.LogicError):
        cl.Buffer(checked.ctx, 0, 0)  # second
    found = [(it["places"][0]["source"].split("# ")[1], it["count"]) for it in checked.reports()]
    assert found == [("first", 2), ("second", 1)]


def test_calls_that_multiply_still_tell_their_place():
    checked, depth = Checked("bounds"), 24
    helpers = [
        f"int f{n}(global int *a, int i) {{ return i ? f{n - 1}(a, i) : f{n - 1}(a, 1); }}" for n in range(1, depth)
    ]
    source = ["int f0(global int *a, int i) { return a[i]; }", *helpers]
    kernel = checked.kernel(
        "\n".join([*source, f"kernel void k(global int *a) {{ *a = f{depth - 1}(a, a[1] + 63); }}"])
    )
    kernel(checked.queue, (1,), None, checked.buffer(NUMBERS)).wait()
    (report,) = checked.reports()
    assert (report["index"], report["places"][0]["line"], report["places"][0]["calls"][0]["line"]) == (64, 1, 2)


def test_a_fault_in_a_rebuilt_program_is_reported_again():
    checked = Checked()
    for _ in range(2):
        kernel = checked.kernel("kernel void k(global int *a) { a[64] = 1; }")
        for _ in range(3):
            kernel(checked.queue, (1,), None, checked.buffer(NUMBERS)).wait()
        assert [(it["kind"], it["count"]) for it in checked.reports()] == [("bounds", 3)]


@pytest.mark.parametrize(
    "expression, message, label",
    [
        ("sqrt(x - 3) + 1", "a NaN", "of -1.0"),
        ("1 / (x - 2) * 5", "an infinity", "of 1.0 and 0.0"),
        ("log(x - 2) + x", "an infinity", "of 0.0"),
        ("exp((float4)(x, 0, 0, 100 * x)).w", "an infinity", "of 200.0"),
        ("(float)((double)x * 1e300)", "an infinity", "of 2e300"),
        ("a[1] + x * INFINITY", None, None),
        ("x < 0 ? x * 3e38f : 1", None, None),
    ],
)
def test_the_operation_that_first_makes_a_nan_or_an_infinity(expression, message, label):
    checked = Checked(f"{GPU_KINDS},nan")
    kernel = checked.kernel(f"kernel void k(global float *a) {{ float x = a[0]; a[2] = {expression}; }}")
    kernel(checked.queue, (1,), None, checked.buffer(np.float32([2, np.nan, 0]))).wait()
    found = [(it["kind"], it["message"], it["places"][0]["label"]) for it in checked.reports()]
    assert found == (
        [("nan", f"{message} is made of finite values", f"work-item 0 makes it {label}")] if message else []
    )


def test_nan_is_off_unless_it_is_asked_for():
    checked = Checked()
    kernel = checked.kernel("kernel void k(global float *a) { a[0] = sqrt(a[0]); }")
    kernel(checked.queue, (1,), None, checked.buffer(np.float32([-1]))).wait()
    assert checked.reports() == []


def images(checked, count):
    layout = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    return [cl.create_image(checked.ctx, 0, layout, (8, 4)) for _ in range(count)]


@on_cpu
def test_work_items_that_write_one_pixel_race_unless_they_agree():
    checked = Checked()
    kernel = checked.kernel("""kernel void k(write_only image2d_t out, int share, float step) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, (int2)(at.x < 6 ? at.x : at.x - share * (at.y == 2), at.y), at.x * step);
    }""")
    for share, step, races in ((0, 1, 0), (1, 0, 0), (1, 1, 1)):
        kernel(checked.queue, (7, 4), None, *images(checked, 1), np.int32(share), np.float32(step)).wait()
        found = [(it["kind"], it["message"].split(" on ")[1]) for it in checked.reports()]
        assert found == races * [("races", "pixel (5, 2) of image 'out'")]


@on_cpu
def test_an_image_that_is_filtered_in_place_races():
    checked = Checked()
    kernel = checked.kernel("""kernel void k(read_only image2d_t in, write_only image2d_t out) {
        const sampler_t clamps = CLK_ADDRESS_CLAMP_TO_EDGE;
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, at, read_imagef(in, clamps, at + (int2)(1, 0)));
    }""")
    first, second = images(checked, 2)
    kernel(checked.queue, (8, 4), None, first, second).wait()
    assert checked.kinds() == []
    kernel(checked.queue, (8, 4), None, first, first).wait()
    assert checked.kinds() == ["races"]


@on_cpu
@pytest.mark.parametrize("flag, kinds", [("CLK_IMAGE_MEM_FENCE", []), ("CLK_GLOBAL_MEM_FENCE", ["races"])])
def test_only_a_barrier_for_images_orders_pixels(flag, kinds):
    checked = Checked()
    kernel = checked.kernel(f"""kernel void k(read_write image2d_t image, global float *out) {{
        int x = get_global_id(0);
        write_imagef(image, (int2)(x, 0), x);
        work_group_barrier({flag});
        out[x] = read_imagef(image, (int2)(7 - x, 0)).x;
    }}""")
    kernel(checked.queue, (8,), (8,), *images(checked, 1), checked.buffer(NUMBERS)).wait()
    assert checked.kinds() == kinds


@on_cpu
@pytest.mark.parametrize(
    "block, kind, name",
    [
        ("^{ a[get_global_id(0) + «1»] = 1; }", "bounds", "a"),
        ("^{ anywhere[get_global_id(0) + «2»] = 1; }", "bounds", None),
        ("^{ a[get_global_id(0) / (1 + «1»)] = get_global_id(0); }", "races", "a"),
        ("^(local void *t) { ((local int *)t)[get_local_id(0) + «1»] = 1; }, 128u", "bounds", "t"),
        (
            "^{ if (get_global_id(0) == 0) enqueue_kernel(queue, 0, ndrange_1D(1), ^{ a[63 + «1»] = 1; }); }",
            "bounds",
            "a",
        ),
    ],
)
def test_kernels_that_a_kernel_enqueues_are_checked(block, kind, name):
    checked, how = Checked(), cl.command_queue_properties
    flags = how.ON_DEVICE | how.ON_DEVICE_DEFAULT | how.OUT_OF_ORDER_EXEC_MODE_ENABLE
    on_device = cl.CommandQueue(checked.ctx, properties=flags)
    for factor, expected in (("0 * ", []), ("", [(kind, name, 4)])):
        kernel = checked.kernel(f"""kernel void k(global int *a) {{
            int *anywhere = a;
            queue_t queue = get_default_queue();
            enqueue_kernel(queue, 0, ndrange_1D(64, 32), {block.replace("«", factor).replace("»", "")});
        }}""")
        kernel(checked.queue, (1,), None, checked.buffer(NUMBERS)).wait()
        assert [(it["kind"], it.get("object"), it["places"][0]["line"]) for it in checked.reports()] == expected
    coverage = checked.coverage()
    assert coverage["launches"] == 2 * (2 + block.count("enqueue_kernel"))
    assert coverage["unchecked"] == ["races between a kernel that is enqueued on the device and other kernels"]
    del on_device


@on_cpu
def test_memory_of_unknown_size_is_named_as_unchecked():
    checked, values = Checked(), NUMBERS.copy()
    kernel = checked.kernel("kernel void k(global int *a, ulong b) { a[0] = *(global int *)b; }")
    kernel(checked.queue, (1,), None, cl.SVM(values), np.uint64(NUMBERS[5:].ctypes.data)).wait()
    assert (values[0], checked.reports()) == (5, [])
    assert checked.coverage()["unchecked"] == [
        "argument 'a' of kernel 'k', which points into memory of unknown size",
        "pointers in kernel 'k' that lead to no known object",
    ]


@on_cpu
def test_many_locks_and_a_long_chain_of_groups_get_no_report():
    checked, groups = Checked(), 512
    kernel = checked.kernel("""kernel void k(global int *locks, global int *sums, global int *flags, global int *data) {
        int i = get_global_id(0), g = get_group_id(0), bin = i * 7 % 61;
        while (atomic_cmpxchg(locks + bin, 0, 1) != 0) continue;
        sums[bin] += i;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        atomic_xchg(locks + bin, 0);

        if (get_local_id(0) == 0 && g > 0) while (atomic_or(flags + g - 1, 0) == 0) continue;
        barrier(CLK_GLOBAL_MEM_FENCE);
        data[i] = g < 3 ? 1 : data[i - 3 * get_local_size(0)] + 1;
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (get_local_id(0) == 0) mem_fence(CLK_GLOBAL_MEM_FENCE), atomic_inc(flags + g);
    }""")
    buffers = [checked.buffer(np.zeros(16 * groups, np.int32)) for _ in range(4)]
    kernel(checked.queue, (16 * groups,), (16,), *buffers).wait()
    assert (checked.reports(), checked.coverage()["unchecked"]) == ([], [])
