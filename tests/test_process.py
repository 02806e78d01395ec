"""The driver as a guest in a process: caches, signals, fork, exit, idle time and symbols."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

PRELUDE = """
import ctypes, os, pathlib, signal, sys, threading, time
import numpy as np
import pyopencl as cl

contexts = []

def connect():
    (platform,) = cl.get_platforms()
    kind = getattr(cl.device_type, os.environ["OCHRE_TEST_DEVICE"].upper())
    contexts.append(cl.Context(platform.get_devices(kind)[:1]))
    return cl.CommandQueue(contexts[-1])

def build(queue, factor):
    source = "kernel void k(global int *out) { out[get_global_id(0)] = %d * get_global_id(0); }" % factor
    return cl.Program(queue.context, source).build().k

def check(queue, kernel, expected, *args):
    out = np.empty(64, np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, out.nbytes)
    kernel(queue, (64,), (16,), buffer, *args)
    cl.enqueue_copy(queue, out, buffer)
    np.testing.assert_array_equal(out, expected)

def work(queue, factor):
    check(queue, build(queue, factor), factor * np.arange(64))
"""


def child(script, *args, status=0):
    """Runs a script after PRELUDE in a new interpreter, checks its exit status and returns its output."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=20, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout


def test_processes_share_a_cold_cache(tmp_path):
    """Three processes build the same programs at the same moment, and all get right results (pocl#1480)."""
    script = """
    queue, ready = connect(), pathlib.Path(sys.argv[1])
    (ready / str(os.getpid())).touch()
    while len(list(ready.iterdir())) < 3:
        time.sleep(0.001)
    for factor in (2, 3):
        work(queue, factor)
    """
    ready = tmp_path / "ready"
    ready.mkdir()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(child, [script] * 3, [ready] * 3))


def test_binary_loaded_by_another_process(tmp_path, monkeypatch):
    """Without the first process's cache, a binary still holds both of two similarly named kernels (pocl#491)."""
    save = '''
    source = """
    kernel void shift(global int *out, int by, int times) { out[get_global_id(0)] = times * get_global_id(0) + by; }
    kernel void shift_2(global int *out, int by) {
        local int tile[16];
        tile[get_local_id(0)] = get_global_id(0) + by;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = tile[15 - get_local_id(0)];
    }"""
    pathlib.Path(sys.argv[1]).write_bytes(cl.Program(connect().context, source).build().binaries[0])
    '''
    load = """
    queue = connect()
    program = cl.Program(queue.context, [queue.device], [pathlib.Path(sys.argv[1]).read_bytes()]).build()
    assert {k.function_name: k.num_args for k in program.all_kernels()} == {"shift": 3, "shift_2": 2}
    check(queue, program.shift, 3 * np.arange(64) + 5, np.int32(5), np.int32(3))
    check(queue, program.shift_2, (np.arange(64) ^ 15) + 9, np.int32(9))
    """
    child(save, tmp_path / "program.bin")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other-cache"))
    child(load, tmp_path / "program.bin")


@pytest.mark.lenient
def test_signal_handlers_are_left_alone():
    """Building and running a kernel replaces none of the program's signal handlers (pocl#213)."""
    child("""
    def handler(number):
        action = (ctypes.c_void_p * 32)()
        assert ctypes.CDLL(None).sigaction(number, None, action) == 0
        return action[0]

    before = {number: handler(number) for number in signal.Signals}
    queue = connect()
    work(queue, 2)
    replaced = [number.name for number in before if handler(number) != before[number]]
    assert not replaced, replaced
    """)


@pytest.mark.lenient
def test_waiting_uses_no_processor_time():
    """Half a second in clFinish behind a user event costs the process under a tenth of a second (openmm#1541)."""
    output = child("""
    queue = connect()
    work(queue, 2)
    gate = cl.UserEvent(queue.context)
    cl.enqueue_marker(queue, wait_for=[gate])
    wall, busy = time.monotonic(), time.process_time()
    threading.Timer(0.5, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
    queue.finish()
    print(time.monotonic() - wall, time.process_time() - busy)
    """)
    wall, busy = map(float, output.split())
    assert wall > 0.45
    assert busy < 0.1


@pytest.mark.lenient
def test_exit_with_commands_in_flight():
    """Calling exit() just after flushing launches ends the process with the status it asked for (pocl#1612)."""
    script = """
    queue = connect()
    work(queue, 2)
    kernel, buffer = build(queue, 3), cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4 * 4096)
    for _ in range(20):
        kernel(queue, (4096,), None, buffer)
    queue.flush()
    ctypes.CDLL(None).exit(42)
    """
    child(script, status=42)


@pytest.mark.lenient
@pytest.mark.skipif(os.environ["OCHRE_TEST_DEVICE"] == "gpu", reason="CUDA does not survive a fork")
def test_new_context_after_fork():
    """After the parent has run a kernel, a forked child can open its own context, and both work (openmm#1886)."""
    child("""
    queue = connect()
    work(queue, 2)
    pid = os.fork()
    if pid == 0:
        signal.alarm(10)
        work(connect(), 3)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status == 0, f"the forked child ended with {status}"
    work(queue, 4)
    """)


@pytest.mark.lenient
def test_host_program_has_its_own_llvm(tmp_path):
    """The driver never calls LLVM functions that another library in the process exports (pocl#46, pocl#474)."""
    names = ["LLVMContextCreate", "_ZN4llvm11LLVMContextC1Ev", "_ZN4llvm2cl6Option11addArgumentEv"]
    names += [f"LLVMInitialize{target}TargetInfo" for target in ("X86", "AArch64", "NVPTX")]
    source = "#include <stdio.h>\n#include <unistd.h>\n"
    source += "".join(f'void {name}(void) {{ fputs("called {name}", stderr); _exit(1); }}\n' for name in names)
    library = tmp_path / "libhost.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    child("ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL); work(connect(), 2)", library)
