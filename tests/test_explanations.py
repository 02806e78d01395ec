"""What `ochre run` says of failing calls, build logs, crashes and Ctrl-C, and that the library alone says nothing."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import DEVICE, LIBRARY
from machine import build_mock
from test_command import ochre

FINE = "kernel void k(global int *a) { a[get_global_id(0)] = 1; }"
WILD = """__attribute__((noinline)) void put(global int *p) {
    vstore4((int4)1, 0, p);
}
kernel void k(global int *a) {
    if (get_global_id(0) == 0) printf("so far %d\\n", 42);
    if (get_global_id(0) == 0) put(a + (1L << 44));
}"""
ENDLESS = "kernel void k(volatile global int *a) { while (a[0] == 0) continue; }"
on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU's code runs in the process")


@pytest.fixture
def careless(tmp_path, monkeypatch):
    monkeypatch.setenv("OCHRE_CPU_AS_GPU", "0")
    subprocess.run(
        ["cc", "-g", "careless.c", "-o", tmp_path / "careless", "-lOpenCL"], cwd=Path(__file__).parent, check=True
    )
    return tmp_path / "careless"


def test_a_failed_build_and_what_follows_are_each_explained_once(careless):
    done = ochre("run", careless, FINE.replace("{", "{/n"))
    assert done.returncode == 0
    failures = re.findall(r"^ochre: (\w+) at \S*careless.c:\d+ failed with (\w+)", done.stderr, re.MULTILINE)
    assert failures == [
        ("clBuildProgram", "CL_BUILD_PROGRAM_FAILURE"),
        ("clCreateKernel", "CL_INVALID_PROGRAM_EXECUTABLE"),
        ("clEnqueueNDRangeKernel", "CL_INVALID_KERNEL"),
    ]
    assert done.stderr.count("{/n a[get_global_id(0)]") == 1


def test_questions_are_passed_over_and_repeats_with_other_numbers_too(careless):
    assert ochre("run", careless, FINE).stderr == ""
    (line,) = ochre("run", careless, FINE, READ_TOO_FAR="1").stderr.splitlines()
    assert "clEnqueueReadBuffer" in line and "go past the end" in line
    assert 'there is no kernel "k"; the program has kk' in ochre("run", careless, FINE.replace("k(", "kk(")).stderr


def test_warnings_are_shown_and_python_may_ask_for_attributes(tmp_path):
    (tmp_path / "host.py").write_text("""import pyopencl as cl
context = cl.create_some_context(False)
for _ in range(2):
    program = cl.Program(context, "kernel void k(global char *a) { *a = 300; }").build()
hasattr(program, "_repr_html_")
cl.Buffer(context, 0, 0)
""")
    said = ochre("run", sys.executable, "host.py", cwd=tmp_path, OCHRE_CPU_AS_GPU="0").stderr
    assert re.findall(r"^ochre: (.*?):\s", said, re.MULTILINE) == [
        "the build log says",
        "clCreateBuffer at host.py:6 failed with CL_INVALID_BUFFER_SIZE",
    ]
    assert "warning: 300 becomes 44" in said


def test_quiet_and_the_library_alone_say_nothing_and_handle_no_signal(careless):
    assert "handles" in ochre("run", careless, FINE).stdout
    alone = subprocess.run(
        [careless, FINE], capture_output=True, text=True, env=os.environ | {"READ_TOO_FAR": "1"}, check=True
    )
    nested = ochre("run", LIBRARY.with_name("ochre"), "run", "--quiet", careless, FINE, READ_TOO_FAR="1")
    for done in (alone, nested):
        assert (done.stdout, done.stderr) == ("launching\n", "")


@on_cpu
@pytest.mark.parametrize("command, status", [("run", -signal.SIGSEGV), ("profile", 128 + signal.SIGSEGV)])
def test_a_crash_names_the_kernel_and_the_line_and_keeps_what_was_printed(careless, command, status):
    done = ochre(command, careless, WILD, OCHRE_THREADS="1")
    assert (done.returncode, done.stdout) == (status, "launching\nso far 42\n")
    assert "ochre: kernel 'k' crashed at <source>:2: it used " in done.stderr


@on_cpu
def test_the_command_that_a_crash_suggests_finds_the_fault(careless):
    source = "kernel void k(global int *a) { a[(1L << 44) + get_global_id(0)] = '!'; }"
    said = ochre("run", careless, source).stderr
    assert said.count("crashed") == 1
    _, *words = shlex.split(said.split("run: ")[1].splitlines()[0])
    assert "error[bounds]: out-of-bounds write" in ochre(*words).stderr


@on_cpu
def test_the_program_keeps_its_own_crashes_and_its_own_handler(careless):
    done = ochre("run", careless, FINE, CRASH_ON_HOST="1")
    assert done.returncode == -signal.SIGSEGV and "ochre" not in done.stderr
    done = ochre("run", careless, WILD, OWN_HANDLER="1")
    assert done.returncode == signal.SIGSEGV and done.stdout.endswith("own handler\n") and "crashed" in done.stderr


def interrupt(*words, **variables):
    """Sends Ctrl-C to a command once its program has spent some time in its first launch."""
    environment = os.environ | {"FLUSH": "1", "OCHRE_LOG": "1", "OCHRE_EFFORT": "quick"} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([LIBRARY.with_name("ochre"), *words], text=True, env=environment, **pipes) as process:
        while not re.search("kernel 'k' (compiled|loaded)", line := process.stderr.readline()):
            assert line
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    return process.returncode, said


@on_cpu
@pytest.mark.parametrize("command, status", [("run", -signal.SIGINT), ("check", 130), ("profile", 130)])
def test_ctrl_c_names_the_running_kernel(careless, command, status):
    returned, said = interrupt(command, careless, ENDLESS)
    (seconds,) = re.findall(r"ochre: kernel 'k' has been running for ([\d.]+) s", said)
    assert returned == status and 0 < float(seconds) < 50 and "Ctrl-\\" not in said


@on_cpu
def test_ctrl_c_still_reaches_the_programs_handler(careless):
    returned, said = interrupt("run", careless, ENDLESS, OWN_HANDLER="1")
    assert returned == signal.SIGINT and "has been running" in said and "Ctrl-\\ ends it" in said


def test_ctrl_c_names_what_a_gpu_has_not_been_seen_to_finish(tmp_path):
    script = """if True:
        import os, signal, pyopencl as cl
        signal.signal(signal.SIGINT, lambda *_: None)
        queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices(cl.device_type.GPU)[:1]))
        source = "kernel void done() {} kernel void pending() {}"
        program = cl.Program(queue.context, source).build()
        program.done(queue, (1,), None).wait()
        program.pending(queue, (1,), None)
        os.kill(os.getpid(), signal.SIGINT)
    """
    if DEVICE == "gpu":
        pytest.skip("a real GPU ends the kernel too soon")
    build_mock(tmp_path)
    said = ochre("run", sys.executable, "-c", script, LD_LIBRARY_PATH=str(tmp_path), OCHRE_DEVICES="gpu").stderr
    assert re.findall(r"kernel '(\w+)' went to the GPU [\d.]+ s ago", said) == ["pending"]
