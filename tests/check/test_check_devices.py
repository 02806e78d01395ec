"""Which device a checked program gets, and that the other features work under checks with no report."""

import os
import subprocess

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from journal import Checked
from machine import buffer_of, gpu_queue, load_driver
from recording import CommandBuffer

NUMBERS = np.arange(64, dtype=np.int32)
on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU has this feature")


def test_the_cpu_stands_in_for_the_gpu_if_a_kind_needs_it(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OCHRE_CHECK", "races")
    load_driver(tmp_path)
    (device,) = cl.get_platforms()[0].get_devices(cl.device_type.GPU)
    assert cl.get_platforms()[0].get_devices(cl.device_type.CPU) == [device]
    assert "stands in for the GPU" in capfd.readouterr().err


@pytest.mark.skipif("PTXAS" not in os.environ, reason="PTXAS names no assembler; `scripts/with python` sets it")
def test_bounds_are_checked_on_the_gpu_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("OCHRE_CHECK", "bounds")
    monkeypatch.setenv("OCHRE_DUMP", str(tmp_path))
    queue = gpu_queue(tmp_path)
    source = """kernel void k(global int *a) {
        local int tile[64];
        global int *local kept;
        int own[8] = {0}, i = get_local_id(0);
        own[a[i] % 8] = tile[i] = i, kept = a;
        barrier(CLK_LOCAL_MEM_FENCE);
        kept[i] = tile[own[i % 8]];
    }"""
    cl.Program(queue.context, source).build().k(queue, (64,), (64,), buffer_of(queue, NUMBERS)).wait()
    (ptx,) = tmp_path.glob("k-*.s")
    assert "atom" in ptx.read_text()
    subprocess.run([os.environ["PTXAS"], "-arch=sm_90", "-o", os.devnull, ptx], check=True)


@on_cpu
def test_a_command_buffer_is_checked_at_each_replay():
    checked = Checked()
    buffer, commands = cl.Buffer(checked.ctx, 0, 256), CommandBuffer(checked.queue)
    kernel = checked.kernel("kernel void k(global int *a) { a[get_global_id(0)] += 1; }")
    commands.fill(buffer, np.zeros(1, np.int32), 0, 256)
    commands.launch(kernel, (65,), buffer)
    commands.finalize()
    for _ in range(3):
        commands.enqueue().wait()
    assert [(it["kind"], it["index"], it["count"]) for it in checked.reports()] == [("bounds", 64, 3)] * 2


def test_a_program_from_a_binary_is_checked(capfd):
    checked = Checked("bounds")
    built = cl.Program(checked.ctx, "kernel void k(global int *a) {\n    a[64] = 1;\n}").build()
    loaded = cl.Program(checked.ctx, checked.ctx.devices, built.binaries).build()
    loaded.k(checked.queue, (1,), None, checked.buffer(NUMBERS)).wait()
    ((place,),) = (report["places"] for report in checked.reports())
    assert (place["line"], place["column"]) == (2, 11)
    assert "the line: a [ 64 ] = 1 ;" in capfd.readouterr().err


@on_cpu
def test_a_pipe_is_no_race_and_its_packets_are_checked():
    checked = Checked()
    pipe = cl.Pipe(checked.ctx, 0, 4, 64, [])
    out, values = cl.Buffer(checked.ctx, 0, 256), np.empty_like(NUMBERS)
    source = """kernel void k(write_only pipe int p, global int *in) { write_pipe(p, in + get_global_id(0)); }
        kernel void take(read_only pipe int p, global int *out) { int x; if (read_pipe(p, &x) == 0) out[x] = x; }"""
    program = cl.Program(checked.ctx, source).build("-cl-std=CL2.0")
    put = program.k
    put(checked.queue, (64,), None, pipe, checked.buffer(NUMBERS))
    program.take(checked.queue, (64,), None, pipe, out)
    cl.enqueue_copy(checked.queue, values, out)
    assert (values.tolist(), checked.reports()) == (NUMBERS.tolist(), [])
    put(checked.queue, (64,), None, pipe, checked.buffer(NUMBERS[:63])).wait()
    assert [(it["kind"], it["object"], it["index"]) for it in checked.reports()] == [("bounds", "in", 63)]


@on_cpu
def test_what_an_enqueued_kernel_writes_counts_as_initialised():
    checked, how = Checked(), cl.command_queue_properties
    flags = how.ON_DEVICE | how.ON_DEVICE_DEFAULT | how.OUT_OF_ORDER_EXEC_MODE_ENABLE
    on_device = cl.CommandQueue(checked.ctx, properties=flags)
    first, second, values = cl.Buffer(checked.ctx, 0, 256), cl.Buffer(checked.ctx, 0, 256), np.empty_like(NUMBERS)
    source = """kernel void k(global int *a) {
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(64), ^{ a[get_global_id(0)] = get_global_id(0); });
    }
    kernel void copy(global int *a, global int *b) { b[get_global_id(0)] = a[get_global_id(0)]; }"""
    program = cl.Program(checked.ctx, source).build("-cl-std=CL2.0")
    program.k(checked.queue, (1,), None, first)
    program.copy(checked.queue, (64,), None, first, second)
    cl.enqueue_copy(checked.queue, values, second)
    assert (values.tolist(), checked.reports()) == (NUMBERS.tolist(), [])
    del on_device
