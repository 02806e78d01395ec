#!/usr/bin/env python3
"""Measures what `ochre profile` adds to a launch, and the room that a million launches take.

bench/profile_cost.py target/release/ochre [--device gpu]
"""

import argparse
import ctypes as C
import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
from opencl import SIZE, Device, P

SOURCE = b"kernel void count(global int *total) { ++*total; }"
ROUNDS, LAUNCHES = 20, 50_000


def launch_many(kind: str) -> None:
    """Prints the microseconds of a launch in the best round, and the bytes that the profile has taken."""
    device = Device(os.environ["OCL_ICD_VENDORS"].rstrip("/"), kind)
    program = device.create("clCreateProgramWithSource", device.context, 1, C.byref(C.c_char_p(SOURCE)), None)
    device.call("clBuildProgram", program, 0, None, b"", None, None)
    kernel, total = device.create("clCreateKernel", program, b"count"), device.buffer(np.zeros(1, np.int32))
    device.call("clSetKernelArg", kernel, 0, C.sizeof(P), C.byref(total))
    arguments = (device.queue, kernel, 1, None, (SIZE * 1)(1), None, 0, None, None)
    enqueue, times = device.lib.clEnqueueNDRangeKernel, []
    for _ in range(ROUNDS):
        start = perf_counter()
        for _ in range(LAUNCHES):
            enqueue(*arguments)
        device.call("clFinish", device.queue)
        times.append(perf_counter() - start)
    folder = os.environ.get("OCHRE_PROFILE_FOLDER")
    print(min(times) / LAUNCHES * 1e6, sum(file.stat().st_size for file in Path(folder).iterdir()) if folder else 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ochre", nargs="?", help="the command; without it, this is the program that is measured")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()
    if options.ochre is None:
        return launch_many(options.device)

    def measure(mode: str) -> list[float]:
        command = [options.ochre, mode, sys.executable, __file__, "--device", options.device]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return [float(word) for word in done.stdout.split()]

    (plain, _), (profiled, room) = measure("run"), measure("profile")
    print(f"a launch from Python takes {plain:.2f} us, and {profiled - plain:.2f} us more when it is profiled")
    print(f"{ROUNDS * LAUNCHES:,} launches take {room / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
