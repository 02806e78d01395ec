"""What `ochre profile` measures of a kernel: the time of its lines, its lanes, and its bytes."""

import re

import pytest
from conftest import DEVICE, SLOWDOWN, not_emulated
from profiled import profile

on_the_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="a GPU's lines are not sampled")
exact_samples = not_emulated("a signal arrives only after a jump, so a loop's time falls to its first line")

# The gather is cheap beside the loop, in which a quarter of the work-items take part.
UNEVEN = """kernel void uneven(global float *a, int n) {
    int i = get_global_id(0);
    float x = a[65536 + (as_int(a[i]) & 255)];
    for (int j = 0; j < (i % 4 ? 0 : n); j++)
        x = sqrt(x + 2) / (x + 3);
    a[131072 + i] = x;
}"""
SCATTERED = """kernel void scattered(global float *a, int n) {
    uint i = get_global_id(0), at = i;
    float x = 0;
    for (int j = 0; j < n; j++) {
        at = at * 1664525 + 1013904223;
        x += a[at >> 13];
    }
    a[524288 + i] = x;
}"""


def report(source, *options, n, size, local=64, seconds=0.5):
    script = f"""
        queue, program, buffer = start({source!r})
        cl.enqueue_fill_buffer(queue, buffer, np.float32(0), 0, buffer.size)
        kernel = program.all_kernels()[0]
        launch(queue, kernel, buffer, n={n}, size=({size},), local=({local},))
        end = time.process_time() + {seconds * SLOWDOWN}
        while time.process_time() < end:
            launch(queue, kernel, buffer, n={n}, size=({size},), local=({local},), times=5)
            queue.finish()
    """
    return profile(script, *options, OCHRE_EFFORT="full").stderr


def hottest(text):
    """The share of the time, the share of the lanes, and the line, in the report's order."""
    found = re.findall(r"^ +([\d.]+)% +(\d+)%  <source>:(\d+) ", text, re.MULTILINE)
    return [(float(time), int(lanes), int(line)) for time, lanes, line in found]


@on_the_cpu
@exact_samples
def test_the_hottest_line_comes_first_with_the_share_of_its_lanes_that_work():
    text = report(UNEVEN, n=500, size=4096)
    (time, lanes, line), *_ = hottest(text)
    assert line == 5 and time > 50 and lanes == 25
    assert "x = sqrt(x + 2) / (x + 3);" in text and re.search(r"2\d% of .*lanes", text)


@on_the_cpu
@exact_samples
def test_only_what_costs_time_is_slow():
    text = report(UNEVEN, "--explain", n=500, size=4096)
    assert re.findall(r"SLOW +([a-z ]+):", text) == ["divergent loop"]
    assert re.search(r"note +gather", text) and text.count("help:") == 1
    notes = text[text.index("kernel uneven:") :]
    assert notes.index("x = sqrt") < notes.index("float x = a[")


@on_the_cpu
@exact_samples
def test_a_gather_that_takes_the_time_is_slow():
    text = report(SCATTERED, "--explain", n=200, size=4096)
    assert hottest(text)[0][1:] == (100, 6) and re.findall(r"SLOW +([a-z ]+):", text) == ["gather"]


@on_the_cpu
def test_a_branch_is_slow_if_lanes_idle_in_it_and_lanes_without_work_items_are_not_its_fault(monkeypatch):
    # Where vectors are no wider, the compiler would rather do without them.
    monkeypatch.setenv("OCHRE_SCHEDULE", "lanes=4")
    source = """kernel void k(global float *a, int n) {
        float x = a[get_global_id(0)];
        if (CONDITION)
            for (int j = 0; j < n; j++) x = sqrt(x + 2) / (x + 3);
        a[65536 + get_global_id(0)] = x;
    }"""
    few = report(source.replace("CONDITION", "get_global_id(0) % 2 == 0"), "--explain", n=300, size=4096)
    assert re.findall(r"SLOW +([a-z ]+):", few) == ["divergent branch"] and "be neighbours" in few, few
    every = report(source.replace("CONDITION", "x == 0"), "--explain", n=300, size=4100, local=41)
    assert "note  divergent branch" in every and "SLOW  divergent" not in every


@on_the_cpu
def test_lanes_are_counted_although_the_first_variant_to_be_worth_it_never_runs_again():
    script = f"""
        queue, program, buffer = start({UNEVEN!r})
        cl.enqueue_fill_buffer(queue, buffer, np.float32(0), 0, buffer.size)
        kernel = program.uneven
        # One group is too long to be counted.
        launch(queue, kernel, buffer, n=2_000_000, size=(64,), local=(64,))
        queue.finish()
        launch(queue, kernel, buffer, n=500, size=(4096,), local=(32,))
        end = time.process_time() + {0.3 * SLOWDOWN}
        while time.process_time() < end:
            launch(queue, kernel, buffer, n=500, size=(4096,), local=(32,))
            queue.finish()
    """
    assert hottest(profile(script, OCHRE_EFFORT="quick").stderr)[0][1] == 25


def test_bytes_a_second_stand_beside_the_limit():
    source = "kernel void copy(global float *a, int n) { a[n + get_global_id(0)] = a[get_global_id(0)]; }"
    text = report(source, n=1 << 19, size=1 << 19, seconds=0.2)
    assert re.search(r"(moves|has buffers of) 4.19 MB a launch", text)
    if DEVICE == "cpu":
        assert re.search(r"at [\d.]+ [MG]B/s; this machine copies so much at [\d.]+ [MG]B/s", text)


@on_the_cpu
def test_counting_lanes_changes_no_result():
    script = """
        source = "kernel void k(global int *a, int n) { a[get_global_id(0)] += n; atomic_inc(a + 9999); }"
        queue, program, buffer = start(source)
        cl.enqueue_fill_buffer(queue, buffer, np.int32(0), 0, buffer.size)
        launch(queue, program.k, buffer, n=3, size=(8192,), local=(64,), times=300)
        host = np.empty(10000, np.int32)
        cl.enqueue_copy(queue, host, buffer)
        print(set(host[:8192].tolist()), host[9999])
    """
    assert profile(script).stdout == f"{{900}} {300 * 8192}\n"
