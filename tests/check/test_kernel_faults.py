"""Each kind of fault in a kernel is reported where it is, and its mended twin gets no report."""

import json
import re
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from journal import GPU_KINDS, Checked

START = """kernel void k(global int *a, global int *b, global int *fixed, global int *fresh, local int *t, int n) {
    int i = get_global_id(0), l = get_local_id(0);
"""
CHOICE = re.compile("«(.*?)\\|(.*?)»")
CASES = {text.split()[0]: text for text in Path(__file__).with_name("planted.txt").read_text().split("\ncase ")[1:]}
NUMBERS = np.arange(64, dtype=np.int32)
# Where a pointer was when it left its object is told to the host.
CPU_ONLY = {"pointer_in_local_memory"}
on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="this kind is checked on the CPU")


def launch(checked, source):
    buffers = [checked.buffer(NUMBERS, flags) for flags in (0, 0, cl.mem_flags.READ_ONLY)]
    buffers.append(cl.Buffer(checked.ctx, 0, NUMBERS.nbytes))
    checked.kernel(source)(checked.queue, (64,), (32,), *buffers, cl.LocalMemory(128), np.int32(64))
    checked.queue.finish()
    return checked.reports()


def check_twins(name, kinds=None):
    head, body = CASES[name].split("\n", 1)
    _, kind, *fields = head.split()
    if DEVICE == "gpu" and (kind not in GPU_KINDS.split(",") or name in CPU_ONLY):
        pytest.skip("this is checked on the CPU")
    outside, _, inside = body.rpartition("// kernel\n")
    source, checked = outside + START + inside + "}", Checked(kinds)
    assert launch(checked, CHOICE.sub(r"\2", source)) == []

    faulty = CHOICE.sub(r"\1", source)
    reports = launch(checked, faulty)
    assert {report["kind"] for report in reports} == {kind}
    marked = {(number, line) for number, line in enumerate(faulty.splitlines(), 1) if line.endswith("// here")}
    assert {(place["line"], place["source"]) for report in reports for place in report["places"]} == marked
    assert kind != "races" or all(len(it["places"]) == 2 and it["work_item"] != it["other_work_item"] for it in reports)
    wanted = {key: value if key == "object" else json.loads(value) for key, value in (it.split("=") for it in fields)}
    if DEVICE == "gpu" and reports[0]["count"] > 1:
        wanted.pop("index", None)
    assert {key: reports[0][key] for key in wanted} == wanted
    assert reports[0]["kernel"] == "k"


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """So that the first work-item to find a fault is always the same."""
    monkeypatch.setenv("OCHRE_THREADS", "1")


@pytest.mark.parametrize("name", CASES)
def test_twins(name):
    check_twins(name)


@pytest.mark.parametrize("name", [name for name, text in CASES.items() if text.split()[1] == "bounds"])
def test_bounds_alone_at_full_effort(name, monkeypatch):
    monkeypatch.setenv("OCHRE_EFFORT", "full")
    check_twins(name, "bounds")


def test_a_bad_access_is_not_carried_out():
    checked = Checked()
    whole, values = checked.buffer(NUMBERS), np.empty_like(NUMBERS)
    kernel = checked.kernel("kernel void k(global int *a) { int i = get_global_id(0); a[i] = a[i + 64] - 1; }")
    kernel(checked.queue, (64,), None, whole.get_sub_region(0, 128))
    cl.enqueue_copy(checked.queue, values, whole)
    assert values.tolist() == [-1] * 32 + list(range(32, 64))
    assert sorted((report["kind"], report["count"]) for report in checked.reports()) == [("bounds", 32), ("bounds", 64)]


@pytest.mark.parametrize("write", ["a[i] = 7", "atomic_xchg(a + i, 7)", "((global Four *)a)[i / 4] = sevens"])
def test_a_write_to_a_read_only_buffer_is_carried_out_so_no_false_report_follows(write):
    checked, values = Checked(), np.empty_like(NUMBERS)
    fixed, result = cl.Buffer(checked.ctx, cl.mem_flags.READ_ONLY, NUMBERS.nbytes), checked.buffer(NUMBERS)
    source = f"""typedef struct {{ int at[4]; }} Four; constant Four sevens = {{{{7, 7, 7, 7}}}};
        kernel void k(global int *a) {{ for (int i = 0; i < 64; i++) {write}; }}"""
    checked.kernel(source)(checked.queue, (1,), None, fixed)
    kernel = checked.kernel(
        "kernel void k(global int *a, global int *b) { b[get_global_id(0)] = a[get_global_id(0)]; }"
    )
    kernel(checked.queue, (64,), None, fixed, result)
    cl.enqueue_copy(checked.queue, values, result)
    assert values.tolist() == [7] * 64 and {report["kind"] for report in checked.reports()} == {"readonly"}


def test_repeats_are_counted_over_launches_and_variants():
    checked, size = Checked("bounds"), 1 << 20
    kernel = checked.kernel("kernel void k(global int *a) { a[get_global_id(0) + 1] = 1; }")
    buffer = cl.Buffer(checked.ctx, 0, 4 * size)
    for _ in range(300):
        kernel(checked.queue, (size,), None, buffer).wait()
    assert [(report["index"], report["count"]) for report in checked.reports()] == [(size, 300)]


def test_ids_in_a_range_with_an_offset_and_smaller_groups():
    checked = Checked()
    source = "kernel void k(global int *a) { if (get_global_id(0) == 16 && get_global_id(1) == 26) a[64] = 0; }"
    checked.kernel(source)(checked.queue, (7, 7), (4, 4), checked.buffer(NUMBERS), global_offset=(10, 20))
    checked.queue.finish()
    (report,) = checked.reports()
    assert report["work_item"] == [16, 26]
    assert "local id (2, 2) in work-group (1, 1)" in report["notes"][0]


def test_pixels_outside_an_image():
    checked = Checked()
    layout = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    source, target = (cl.create_image(checked.ctx, 0, layout, (8, 4)) for _ in range(2))
    kernel = checked.kernel("""kernel void k(read_only image2d_t in, write_only image2d_t out, int step) {
        const sampler_t clamps = CLK_ADDRESS_CLAMP_TO_EDGE;
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        float4 color = read_imagef(in, clamps, at - 1) + read_imagef(in, at - (int2)(0, step));
        write_imagef(out, at + (int2)(step, 0), color);
    }""")
    kernel(checked.queue, (8, 4), None, source, target, np.int32(0)).wait()
    assert checked.reports() == []
    kernel(checked.queue, (8, 4), None, source, target, np.int32(1)).wait()
    found = {(it["object"], it["places"][0]["line"], it["count"]) for it in checked.reports()}
    assert found == {("in", 4, 8), ("out", 5, 4)}


@on_cpu
def test_shared_virtual_memory_is_bounded_by_its_allocation():
    checked = Checked()
    flags = cl.svm_mem_flags.READ_WRITE | cl.svm_mem_flags.SVM_FINE_GRAIN_BUFFER
    table, data = cl.svm_empty(checked.ctx, flags, 1, np.uint64), cl.svm_empty(checked.ctx, flags, 64, np.int32)
    table[0] = data[32:].ctypes.data
    kernel = checked.kernel("kernel void k(global int *global *table, int at) { table[0][at] = at; }")
    for at, kinds in ((-32, []), (31, []), (32, ["bounds"])):
        kernel(checked.queue, (1,), None, cl.SVM(table), np.int32(at)).wait()
        assert checked.kinds() == kinds
    assert (data[0], data[63]) == (-32, 31)


@on_cpu
def test_one_buffer_as_two_arguments_races():
    checked = Checked()
    kernel = checked.kernel(
        "kernel void k(constant int *a, global int *b) { int i = get_global_id(0); b[i] = a[63 - i]; }"
    )
    first, second = checked.buffer(NUMBERS), checked.buffer(NUMBERS)
    kernel(checked.queue, (64,), None, first, second).wait()
    assert checked.kinds() == []
    kernel(checked.queue, (64,), None, first, first).wait()
    assert checked.kinds() == ["races"]


@on_cpu
def test_a_race_between_two_work_items_of_millions(monkeypatch):
    monkeypatch.delenv("OCHRE_THREADS")
    checked, size = Checked(), 1 << 21
    kernel = checked.kernel("kernel void k(global char *a, int n) { int i = get_global_id(0); a[i % n] = i / n; }")
    buffer = cl.Buffer(checked.ctx, 0, size)
    kernel(checked.queue, (size,), (64,), buffer, np.int32(size)).wait()
    assert checked.kinds() == []
    kernel(checked.queue, (size,), (64,), buffer, np.int32(size - 1)).wait()
    (report,) = checked.reports()
    assert sorted(report["work_item"] + report["other_work_item"]) == [0, size - 1]


@on_cpu
@pytest.mark.parametrize("way", ["write", "fill", "map", "copy", "kernel"])
def test_each_way_to_initialise_a_buffer_is_followed_byte_for_byte(way):
    checked = Checked()
    queue, (buffer, other) = checked.queue, (cl.Buffer(checked.ctx, 0, 256) for _ in range(2))
    if way == "write":
        cl.enqueue_copy(queue, buffer, NUMBERS[:40])
    elif way == "fill":
        cl.enqueue_fill_buffer(queue, buffer, np.int32(1), 0, 160)
    elif way == "map":
        cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, (40,), np.int32)[0].base.release(queue)
    elif way == "copy":
        cl.enqueue_copy(queue, other, NUMBERS[:40])
        cl.enqueue_copy(queue, buffer, other)
    else:
        checked.kernel("kernel void k(global int *a) { a[get_global_id(0)] = 1; }")(queue, (40,), None, buffer)
    kernel = checked.kernel(
        "kernel void k(global int *a, global int *b) { b[get_global_id(0)] = a[get_global_id(0)]; }"
    )
    kernel(queue, (40,), None, buffer, checked.buffer(NUMBERS)).wait()
    assert checked.reports() == []
    kernel(queue, (41,), None, buffer, checked.buffer(NUMBERS)).wait()
    assert [(it["kind"], it["index"], it["count"]) for it in checked.reports()] == [("uninitialized", 40, 1)]
