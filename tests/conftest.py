"""Runs each case in a process of its own, with one driver visible.

OCHRE_TEST_LIBRARY names the driver (default: target/release/libochre.so), and OCHRE_TEST_DEVICE its device: cpu or gpu.
"""

import multiprocessing
import os
import signal
import tempfile
from pathlib import Path

os.environ.update(PYOPENCL_NO_CACHE="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import pyopencl as cl
import pytest
from _pytest.runner import runtestprotocol

PROCESSOR = os.uname().machine
LOWEST_LEVEL = {"x86_64": "sse4.2", "aarch64": "armv8"}[PROCESSOR]
# Under `scripts/with aarch64`, where everything takes longer.
IS_EMULATED = "QEMU_CPU" in os.environ
SLOWDOWN = 20 if IS_EMULATED else 1
SMALL_STACK = max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN"))
TIME_LIMIT = 3600 if os.environ.get("OCHRE_TEST_STRESS") == "long" else 60
ROOT = Path(__file__).resolve().parent.parent
BUILT = ROOT / "target" / os.environ.get("CARGO_BUILD_TARGET", "")
LIBRARY = Path(os.environ.get("OCHRE_TEST_LIBRARY", BUILT / "release/libochre.so")).absolute()
DEVICE = os.environ.setdefault("OCHRE_TEST_DEVICE", "cpu")


def has_x86_flag(flag):
    return PROCESSOR == "x86_64" and flag in Path("/proc/cpuinfo").read_text().split()


def not_emulated(reason):
    """Skips a test that needs what QEMU does not give a program."""
    return pytest.mark.skipif(IS_EMULATED, reason=f"under QEMU, {reason}")


compiles_promptly = not_emulated("compiling takes so long that no launch waits for a full variant")


def pytest_configure(config):
    config.addinivalue_line("markers", "lenient: programs rely on this, though the specification does not promise it")
    config.addinivalue_line("markers", "whole_gpu: takes most of the GPU's memory, so no other test may run beside it")
    config.addinivalue_line("markers", "time_limit(seconds): counts as hung only after so long")
    if not LIBRARY.is_file():
        raise pytest.UsageError(f"there is no {LIBRARY}: run `make`, or set OCHRE_TEST_LIBRARY")
    if DEVICE not in ("cpu", "gpu"):
        raise pytest.UsageError(f"OCHRE_TEST_DEVICE is {DEVICE!r}; it may be cpu or gpu")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    """Forks before the driver is loaded and gives it an empty cache; a crash or a hang fails only this case."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    (limit,) = item.get_closest_marker("time_limit", pytest.mark.time_limit(TIME_LIMIT).mark).args
    reader, writer = multiprocessing.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as scratch:
        if (pid := os.fork()) == 0:
            try:
                os.setsid()
                os.environ.update(XDG_CACHE_HOME=scratch, PYTEST_DEBUG_TEMPROOT=scratch, OCL_ICD_VENDORS=f"{scratch}/")
                os.environ.pop("OCL_ICD_FILENAMES", None)
                Path(scratch, "driver.icd").write_text(f"{LIBRARY}\n")
                writer.send(runtestprotocol(item, log=False))
            finally:
                os._exit(0)
        writer.close()
        try:
            reports, fault = (reader.recv(), None) if reader.poll(limit * SLOWDOWN) else (None, "hung")
        except EOFError:
            reports, fault = None, "crashed"
        finally:
            os.killpg(pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if fault:
        reports = [pytest.TestReport(item.nodeid, item.location, {}, "failed", f"{fault}, status {status}", "call")]
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.fixture
def ctx():
    (platform,) = cl.get_platforms()
    return cl.Context(platform.get_devices(getattr(cl.device_type, DEVICE.upper()))[:1])


@pytest.fixture
def queue(ctx):
    return cl.CommandQueue(ctx)


@pytest.fixture
def run(ctx, queue):
    """Launches a kernel, or kernel `k` of a source. Array arguments become buffers and are updated in place."""

    def launch(kernel, global_size, local_size, *args, options="", **keywords):
        if not isinstance(kernel, cl.Kernel):
            kernel = cl.Program(ctx, kernel).build(options).k
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        passed = [cl.Buffer(ctx, flags, hostbuf=arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        kernel(queue, global_size, local_size, *passed, **keywords)
        for arg, buffer in zip(args, passed, strict=True):
            if isinstance(arg, np.ndarray):
                cl.enqueue_copy(queue, arg, buffer)
        queue.finish()

    return launch
