"""Kernels in gdb and in perf."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import DEVICE, IS_EMULATED, LOWEST_LEVEL, ROOT
from profiled import ochre, python

SOURCE = """__attribute__((noinline)) float step_once(float x) {
    return sqrt(x) + 1;
}
kernel void iterate(global float *a, int n) {
    float x = a[get_global_id(0)];
    for (int i = 0; i < n; i++)
        x = 3 / step_once(x) + 1; // work of its own, or perf may take no sample here
    a[get_global_id(0)] = x;
}
"""

pytestmark = pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU's code runs in the process")


def needs(tool):
    return pytest.mark.skipif(IS_EMULATED or not shutil.which(tool), reason=f"needs {tool} for this processor")


def program(folder, options, trips):
    (folder / "iterate.cl").write_text(SOURCE)
    return python(f"""
        queue, program, buffer = start('#include "iterate.cl"', "-I. {options}")
        launch(queue, program.iterate, buffer, n={trips}, size=(1024,))
        queue.finish()
        print("finished")
    """)


def run(folder, *words, **variables):
    return subprocess.run(words, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=False)


def debug(folder, options, *commands):
    script = [f"-ex={command}" for command in ("set breakpoint pending on", *commands, "delete", "continue")]
    done = run(folder, "gdb", "-batch", "-nx", *script, "--args", *program(folder, options, 1))
    if "ptrace" in done.stderr:
        pytest.skip("this system does not allow debugging")
    assert "finished" in done.stdout and "exited normally" in done.stdout, done.stderr
    return done.stdout


@needs("gdb")
def test_gdb_knows_a_kernel_by_name(tmp_path):
    # Unqualified, the name also matches a method in LLVM.
    shown = debug(tmp_path, "", "break -qualified iterate", "run", "backtrace 1")
    assert re.search(r"#0 .* in iterate \(\)", shown)


@needs("gdb")
def test_gdb_stops_at_a_line_and_shows_its_callers(tmp_path):
    shown = debug(tmp_path, "-g", "break iterate.cl:2", "run", "backtrace 3")
    assert "return sqrt(x) + 1;" in shown
    assert re.search(r"#0 +step_once \(\) at \S*iterate.cl:2\n#1 .* in iterate \(\) at \S*iterate.cl:7\n#2 ", shown)


DEBUGGED = """typedef struct { int id; float2 at; } Point;
float scaled(Point point, float by) {
    float result = point.at.y * by;
    return result;
}
int neighbour(local int *tile, int own) {
    barrier(CLK_LOCAL_MEM_FENCE);
    return tile[own ^ 1];
}
kernel void iterate(global float *a, int n) {
    local int tile[8];
    int i = get_global_id(0);
    Point point = {i, (float2)(1, i)};
    tile[i % 8] = 10 * i;
    for (int j = 0; j < 2; j++)
        a[i] = scaled(point, j + n);
    int other = neighbour(tile, i % 8);
    a[i] += other;
}
"""


def debug_unoptimised(folder, *commands):
    """What each command prints, and then the kernel's result for work-item 21."""
    (folder / "iterate.cl").write_text(DEBUGGED)
    words = python("""
        queue, program, buffer = start('#include "iterate.cl"', "-I. -g -cl-opt-disable")
        launch(queue, program.iterate, buffer, n=3, size=(32,), local=(8,))
        host = np.empty(32, np.float32)
        cl.enqueue_copy(queue, host, buffer)
        print("result", host[21])
    """)
    marked = [word for command in (*commands, "delete", "continue") for word in ("echo @@", command)]
    script = [f"-ex={command}" for command in ("set breakpoint pending on", "set print thread-events off", *marked)]
    done = run(folder, "gdb", "-batch", "-nx", *script, "--args", *words)
    if "ptrace" in done.stderr:
        pytest.skip("this system does not allow debugging")
    assert "exited normally" in done.stdout, done.stderr
    answers = [answer.strip() for answer in done.stdout.split("@@")[1 : len(commands) + 1]]
    return answers, float(re.search(r"result ([\d.]+)", done.stdout)[1])


@needs("gdb")
def test_gdb_steps_through_a_chosen_work_item_and_prints_its_variables(tmp_path):
    start = ["break -qualified iterate if __global_id[0] == 21", "run"]
    prints = ["print point", "print point.at.y", "print j", "print __local_id", "print __group_id[0]", "print tile[5]"]
    (_, stop, *answers), result = debug_unoptimised(tmp_path, *start, *["next"] * 6, *prints)
    assert re.search(r"iterate \(a=0x\w+, n=3\) at \S*iterate.cl:12\n", stop)
    assert [answer.split()[0] for answer in answers[:6]] == ["13", "14", "15", "16", "15", "16"]
    values = [answer.split(" = ", 1)[1] for answer in answers[6:]]
    assert values == ["{id = 21, at = {1, 21}}", "21", "1", "{5, 0, 0}", "2", "210"]
    assert result == 21 * 4 + 200


@needs("gdb")
def test_gdb_shows_calls_as_frames_also_across_a_barrier(tmp_path):
    called = ["break scaled if point.id == 21 && by == 4", "run", "backtrace 2", "next", "set var result = 1000"]
    inlined = ["break iterate.cl:8 if __global_id[0] == 21", "continue", "backtrace 2", "up", "print i"]
    answers, result = debug_unoptimised(tmp_path, *called, *inlined)
    assert re.search(r"#0 +scaled \(point=..., by=4\) at \S+:3\n#1 .*iterate \(a=0x\w+, n=3\) at \S+:16", answers[2])
    assert re.search(r"#0 +neighbour \(tile=0x\w+, own=5\) at \S+:8\n#1 .*iterate \(.*\) at \S+:17", answers[7])
    assert answers[9].endswith("= 21") and result == 1000 + 200


@needs("perf")
def test_perf_shows_kernels_and_lines(tmp_path):
    record = ["perf", "record", "--no-buildid", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data"]
    if run(tmp_path, *record, "true").returncode != 0:
        pytest.skip("this system does not allow perf")
    done = run(tmp_path, *record, *program(tmp_path, "-g", 500_000), OCHRE_PERF="kernels", OCHRE_EFFORT="quick")
    assert done.stdout == "finished\n"
    (library,) = os.listdir(tmp_path / "kernels")
    report = run(
        tmp_path, "perf", "report", "-i", "perf.data", "--stdio", "--dsos", library, "--sort", "symbol,srcline"
    ).stdout
    assert re.search(r"step_once\S* +iterate.cl:2", report) and re.search(r"\] iterate +iterate.cl:[67]", report)


@pytest.mark.parametrize("features", [LOWEST_LEVEL, ""])
def test_line_tables_change_no_instruction(features):
    def compiled(*options):
        done = ochre(
            "compile", ROOT / "bench/kernels/ray_spheres.cl", "--emit", "asm", *options, OCHRE_CPU_FEATURES=features
        )
        assert done.returncode == 0, done.stderr
        return re.findall(r"^\t([a-z]\w*)", done.stdout, re.MULTILINE), done.stdout.count(".loc\t")

    (plain, no_lines), (with_lines, lines) = compiled(), compiled("--", "-g")
    assert plain == with_lines and len(plain) > 100 and no_lines == 0 and lines > 20


def test_no_file_is_written_unless_asked_and_a_bad_folder_is_named(tmp_path):
    words = program(tmp_path, "-g", 1)
    done = run(tmp_path, *words, TMPDIR=str(tmp_path))
    assert (done.stdout, done.stderr, os.listdir(tmp_path)) == ("finished\n", "", ["iterate.cl"])
    done = run(tmp_path, *words, OCHRE_PERF="iterate.cl/kernels")
    assert done.stdout == "finished\n" and "cannot keep kernels in" in done.stderr


def test_a_kernel_may_have_the_name_of_a_function_that_its_code_calls(tmp_path):
    script = """
        queue, program, buffer = start('''typedef struct { int a[5000]; } Big;
            kernel void memset(global Big *a, int n) { a[0] = (Big){0}; a[0].a[n] = 7; }''', "-g")
        launch(queue, program.memset, buffer, size=(1,))
        host = np.ones(3, np.int32)
        cl.enqueue_copy(queue, host, buffer)
        print(host)
    """
    assert run(tmp_path, *python(script)).stdout == "[0 7 0]\n"
