"""The GPU device as a guest in a process, and when things go wrong."""

import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE, IS_EMULATED
from machine import buffer_of, build_mock, devices, gpu_queue, load_driver, load_mock, read

ONES = np.ones(64, np.int32)
DOUBLE = "kernel void k(global int *a, long far) { a[get_global_id(0) + far] *= 2; }"


def launch(queue, far=0):
    buffer = buffer_of(queue, ONES)
    cl.Program(queue.context, DOUBLE).build().k(queue, ONES.shape, None, buffer, np.int64(far))
    return read(queue, buffer, ONES)


def test_listing_devices_does_not_start_cuda(tmp_path):
    starts = ctypes.c_int.in_dll(load_mock(tmp_path), "mock_starts")
    gpu, cpu = devices()
    assert cl.get_platforms()[0].get_devices(cl.device_type.DEFAULT) == [gpu]
    assert (launch(cl.CommandQueue(cl.Context([cpu]))) == 2).all()
    assert starts.value == 0
    assert (gpu.name, starts.value) == ("Mock GPU 0", 1)


@pytest.mark.skipif(DEVICE == "gpu", reason="the machine's own GPUs would be counted")
@pytest.mark.skipif(
    IS_EMULATED and not Path("/lib/ld-linux-aarch64.so.1").exists(),
    reason="the GPUs are tried through the dynamic linker, which QEMU does not start from its own folder",
)
@pytest.mark.parametrize(
    "macros, names",
    [
        (["-DVERSION=11040"], []),
        (["-DOLD_GPUS=1"], []),
        (["-DSTART_STATUS=999"], []),
        (["-DcuGraphLaunch=notThere"], []),
        (["-DGPUS=3", "-DOLD_GPUS=1"], ["Mock GPU 1", "Mock GPU 2"]),
    ],
    ids=["old driver", "old GPU", "no start", "missing function", "one old GPU of three"],
)
def test_a_gpu_that_cannot_be_used_is_not_listed(tmp_path, capfd, macros, names):
    starts = ctypes.c_int.in_dll(load_mock(tmp_path, *macros), "mock_starts")
    # A host that ignores its children learns nothing from waiting for them.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    *gpus, cpu = cl.get_platforms()[0].get_devices()
    assert starts.value == 0 and cpu.type == cl.device_type.CPU
    assert [gpu.name for gpu in gpus] == names
    assert capfd.readouterr() == ("", "")


def test_a_gpu_that_was_busy_can_be_opened_later(tmp_path):
    refuses = ctypes.c_int.in_dll(load_mock(tmp_path), "mock_refuses_context")
    context, refuses.value = cl.Context(devices()[:1]), 1
    with pytest.raises(cl.Error):
        launch(cl.CommandQueue(context))
    refuses.value = 0
    queue = cl.CommandQueue(context)
    assert (read(queue, buffer_of(queue, ONES), ONES) == 1).all()


def test_exit_handlers_from_before_the_first_call_can_use_the_gpu(tmp_path):
    command = [os.environ.get("CC", "cc"), Path(__file__).with_name("early_exit.c"), "-o", tmp_path / "program"]
    subprocess.run([*command, "-lOpenCL"], check=True)
    variables = {"OCHRE_TEST_DEVICE": "gpu", "MALLOC_PERTURB_": "165"}
    if DEVICE != "gpu":
        build_mock(tmp_path)
        variables["LD_LIBRARY_PATH"] = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    # The mock runs no kernel.
    added = "3" if DEVICE == "gpu" else "0"
    assert subprocess.check_output([tmp_path / "program", added], env=os.environ | variables, text=True) == "done\n"


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_program_may_end_while_the_assembler_is_at_work(tmp_path, is_cached):
    compiler, folder, program = os.environ.get("CC", "cc"), Path(__file__).parent, tmp_path / "program"
    assembler = tmp_path / "libnvidia-ptxjitcompiler.so.1"
    subprocess.run([compiler, folder / "mock_assembler.c", "-shared", "-fPIC", "-o", assembler], check=True)
    subprocess.run([compiler, folder / "late_exit.c", "-o", program, "-lOpenCL"], check=True)
    build_mock(tmp_path)
    os.environ.update(OCHRE_TEST_DEVICE="gpu", LD_LIBRARY_PATH=f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}")
    if is_cached:
        # So the assembler's first use in the next process is in the background.
        subprocess.run([program], check=True)
    assert subprocess.run([program, "until hot"], env=os.environ | {"OCHRE_HOT": "1"}, check=False).returncode == 0


def test_a_hot_kernel_settles_on_the_form_that_was_timed_fastest(tmp_path):
    threads = ctypes.c_int.in_dll(load_mock(tmp_path), "mock_last_threads")
    queue = cl.CommandQueue(cl.Context(devices()[:1]))
    kernel, buffer = cl.Program(queue.context, DOUBLE).build().k, buffer_of(queue, ONES)
    counts, deadline = [], time.monotonic() + 30
    # To the mock, fewer threads are faster.
    while len(counts) < 20 or set(counts[-20:]) != {min(counts)} or counts[-1] == counts[0]:
        assert time.monotonic() < deadline, set(counts)
        kernel(queue, (1 << 19,), None, buffer, np.int64(0)).wait()
        counts.append(threads.value)
    assert counts[0] == 1 << 19 and counts[-1] <= 1 << 18


def test_a_gpu_that_cuda_hides_is_not_listed(tmp_path, capfd):
    load_driver(tmp_path)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    assert [device.type for device in cl.get_platforms()[0].get_devices()] == [cl.device_type.CPU]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("has_own", [False, True])
def test_the_hosts_current_context_is_unchanged(tmp_path, has_own):
    cuda, own, current = load_driver(tmp_path), ctypes.c_void_p(), ctypes.c_void_p()
    if has_own:
        assert cuda.cuInit(0) == 0 and cuda.cuCtxCreate_v2(ctypes.byref(own), 0, 0) == 0
    launch(cl.CommandQueue(cl.Context(devices()[:1])))
    assert cuda.cuCtxGetCurrent(ctypes.byref(current)) == 0
    assert current.value == own.value


def test_a_fault_gives_an_error_and_the_cpu_goes_on(tmp_path, capfd):
    os.environ["OCHRE_LOG"] = "1"
    cuda = load_driver(tmp_path)
    if DEVICE != "gpu":
        ctypes.c_int.in_dll(cuda, "mock_fault_at_launch").value = 1
    gpu, cpu = (cl.CommandQueue(cl.Context([device])) for device in devices())
    for far in (1 << 40, 0):
        with pytest.raises(cl.Error):
            launch(gpu, far)
    assert "kernel 'k' used an address outside its memory" in capfd.readouterr().err
    assert (launch(cpu) == 2).all()


@pytest.mark.skipif(DEVICE == "gpu", reason="a real GPU may finish the first kernel at any time")
@pytest.mark.parametrize("waits, culprit", [(True, "kernel 'bad' used"), (False, "one of the kernels 'bad', 'k' used")])
def test_a_fault_names_the_kernels_that_may_have_been_running(tmp_path, capfd, waits, culprit):
    os.environ["OCHRE_LOG"] = "1"
    fault_at = ctypes.c_int.in_dll(load_mock(tmp_path), "mock_fault_at_launch")
    queue = cl.CommandQueue(cl.Context(devices()[:1]))
    program, buffer = (
        cl.Program(queue.context, DOUBLE + DOUBLE.replace("void k", "void bad")).build(),
        buffer_of(queue, ONES),
    )
    good, bad, fault_at.value = program.k, program.bad, 3
    with pytest.raises(cl.Error):
        for kernel in (bad, good, bad):
            done = kernel(queue, ONES.shape, None, buffer, np.int64(0))
            if waits:
                done.wait()
        queue.finish()
    log = capfd.readouterr().err
    assert culprit in log and "`ochre check`" in log


@pytest.mark.skipif(DEVICE == "gpu", reason="the mock shows what has been waited for")
def test_releasing_a_large_buffer_waits_for_no_queue_and_frees_it_when_they_are_done(tmp_path):
    cuda = load_mock(tmp_path)
    context = cl.Context(devices()[:1])
    busy, other = cl.CommandQueue(context), cl.CommandQueue(context)
    large, small = cl.Buffer(context, 0, 300 << 20), cl.Buffer(context, 0, 4096)
    cl.enqueue_fill_buffer(other, large, np.int32(0), 0, 4).wait()
    for _ in range(20):
        cl.enqueue_fill_buffer(busy, small, np.int32(0), 0, 4)
    used = ctypes.c_uint64.in_dll(cuda, "mock_used_bytes")
    large.release()
    assert used.value >= 300 << 20
    busy.finish()
    assert used.value < 300 << 20


@pytest.mark.whole_gpu
def test_memory_that_runs_out_gives_an_error_and_can_be_used_again(tmp_path, capfd):
    os.environ["OCHRE_LOG"] = "1"
    queue = gpu_queue(tmp_path)
    size = queue.device.global_mem_size // 5 * 3

    def take():
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
        cl.enqueue_fill_buffer(queue, buffer, np.int8(1), size - 256, 256).wait()
        return buffer

    first = take()
    with pytest.raises(cl.Error):
        take()
    assert "bytes of GPU memory: out of memory" in capfd.readouterr().err
    first.release()
    take()


def test_a_forked_child_gets_an_error_from_the_gpu_and_keeps_the_cpu(tmp_path):
    queue = gpu_queue(tmp_path)
    launch(queue)
    if (child := os.fork()) == 0:
        try:
            with pytest.raises(cl.Error):
                launch(queue)
            os._exit(int(launch(cl.CommandQueue(cl.Context(devices()[1:]))).sum()))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2 * ONES.size
    launch(queue)


def test_pipes_and_device_queues_are_refused_by_name(tmp_path):
    context = gpu_queue(tmp_path).context
    (gpu,) = context.devices
    assert not gpu.pipe_support and gpu.max_on_device_queues == 0 and "1.2" in gpu.opencl_c_version
    with pytest.raises(cl.Error, match=r"\(__opencl_c_pipes\), which this device does not have"):
        cl.Program(context, "kernel void k(pipe int p) {}").build("-cl-std=CL2.0")
    with pytest.raises(cl.Error, match="INVALID_OPERATION"):
        cl.Pipe(context, 0, 4, 4, ())
    flags = cl.command_queue_properties
    with pytest.raises(cl.Error, match="INVALID_QUEUE_PROPERTIES"):
        on_device = flags.OUT_OF_ORDER_EXEC_MODE_ENABLE | flags.ON_DEVICE
        cl.CommandQueue(context, properties=[cl.queue_properties.PROPERTIES, on_device])
