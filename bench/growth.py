#!/usr/bin/env python3
"""Measures how the time and memory to a program's first result grow when the program is ten times as long.

Each program is built and launched once, in a new process with no disk cache, and its result is checked. Time is the
processor's. Memory is the rise of the peak resident size. Both include the making of machine code.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from long_programs import FORMS, INPUT, ITEMS, Program, X, kernel
from opencl import Device


def first_result(device: Device, program: Program) -> None:
    compiled, out = device.kernel(program.source, "k"), device.buffer(X * 0)
    device.set_arguments(compiled, [device.buffer(INPUT), out])
    device.launcher(compiled, (ITEMS,), (ITEMS,))()
    np.testing.assert_array_equal(device.read(out, X), program.expected)


def megabytes(field: str) -> float:
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def measure(vendors: str, kind: str, program: Program, limit: int) -> tuple[float, float]:
    """Seconds and megabytes, after a first program has loaded the compiler."""
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    device = Device(vendors, kind)
    first_result(device, kernel([], X))
    Path("/proc/self/clear_refs").write_text("5")
    start, resident = time.process_time(), megabytes("VmRSS")
    first_result(device, program)
    return time.process_time() - start, megabytes("VmHWM") - resident


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the driver")
    parser.add_argument("--only", default=",".join(FORMS), help="forms of program, with commas between")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every length")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--limit", type=int, default=60, help="seconds of processor time for one program")
    arguments = parser.parse_args()
    os.environ.update(OCHRE_CACHE="0", POCL_KERNEL_CACHE="0", CUDA_CACHE_DISABLE="1")
    failures = 0
    print(f"{'form':14} {'length':>7} {'source':>9} {'time':>9} {'growth':>6} {'memory':>8} {'growth':>6}")
    with tempfile.TemporaryDirectory() as vendors:
        Path(vendors, "driver.icd").write_text(f"{arguments.library.absolute()}\n")
        for name in arguments.only.split(","):
            form, usual = FORMS[name]
            length = max(10, int(usual * arguments.scale))
            programs, figures = [form(length // 10), form(length)], []
            try:
                for program in programs:
                    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                        job = pool.submit(measure, vendors, arguments.device, program, arguments.limit)
                        figures.append(job.result())
            except (AssertionError, RuntimeError) as failure:
                print(f"{name:14} {length:7} failed: {str(failure).strip()[:300]}", flush=True)
                failures += 1
                continue
            (short_time, short_memory), (long_time, long_memory) = figures
            print(
                f"{name:14} {length:7} {len(programs[1].source) // 1024:6} KB {long_time:7.2f} s"
                f" {long_time / short_time:5.1f}x {long_memory:5.0f} MB {long_memory / max(short_memory, 1):5.1f}x",
                flush=True,
            )
    return min(failures, 1)


if __name__ == "__main__":
    raise SystemExit(main())
