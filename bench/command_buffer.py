#!/usr/bin/env python3
"""Times 100 small kernels, each of which needs the one before: enqueued one by one, and replayed from a command-buffer.

    bench/command_buffer.py target/release/libochre.so --device gpu

Each time runs to the end of clFinish, and is the median of many turns. Python's own time for 100 calls is measured
apart and taken off the time for enqueuing, so the ratio is at most what a program in C would see.
"""

import argparse
import ctypes as C
import os
from collections.abc import Callable
from statistics import median

import numpy as np
from opencl import I32, SIZE, U32, Device, P
from yardstick import Result, isolated, timed

KERNELS, ITEMS, TURNS = 100, 256, 2000
STEP = "kernel void step(global uint *a) { size_t i = get_global_id(0); a[i] += i; }"


def record(device: Device, kernel: P) -> Callable[[], None]:
    """Returns a function that replays the kernels and waits."""
    create = device.extension("clCreateCommandBufferKHR", P, U32, P, P, P)
    add = device.extension("clCommandNDRangeKernelKHR", I32, P, P, P, P, U32, P, P, P, U32, P, P, P)
    enqueue = device.extension("clEnqueueCommandBufferKHR", I32, U32, P, P, U32, P, P)
    buffer, size = create(1, C.byref(device.queue), None, None), C.byref(SIZE(ITEMS))
    statuses = [add(buffer, None, None, kernel, 1, None, size, size, 0, None, None, None) for _ in range(KERNELS)]
    if any(statuses) or device.extension("clFinalizeCommandBufferKHR", I32, P)(buffer):
        raise RuntimeError("the kernels cannot be recorded")

    def replay() -> None:
        if status := enqueue(0, None, buffer, 0, None, None) or device.lib.clFinish(device.queue):
            raise RuntimeError(f"the replay returned {status}")

    return replay


def idle_calls(device: Device, kernel: P) -> Callable[[], None]:
    """Returns a function that passes the same arguments as enqueuing does to a C function that ignores them."""
    idle, size = C.CDLL(None)["pthread_self"], (SIZE * 1)(ITEMS)
    idle.argtypes = device.lib.clEnqueueNDRangeKernel.argtypes
    arguments = (device.queue, kernel, 1, None, size, size, 0, None, None)

    def call() -> None:
        for _ in range(KERNELS):
            idle(*arguments)

    return call


def measure(vendors: str, kind: str) -> Result:
    device, zeros = Device(vendors, kind), np.zeros(ITEMS, np.uint32)
    kernel, buffer = device.kernel(STEP, "step"), device.buffer(zeros)
    device.set_arguments(kernel, [buffer])
    enqueue = device.launcher(kernel, (ITEMS,), (ITEMS,))
    replay, idle = record(device, kernel), idle_calls(device, kernel)
    turns = [(timed(enqueue, KERNELS), timed(idle), timed(replay)) for _ in range(TURNS)]
    if not np.array_equal(device.read(buffer, zeros), np.arange(ITEMS) * 2 * KERNELS * TURNS):
        return {"error": "the result is wrong"}
    enqueued, python, replayed = (1e6 * median(times) for times in zip(*turns, strict=True))
    return {"device": device.name(), "enqueued": enqueued, "python": python, "replayed": replayed}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()
    result = isolated(measure, os.path.abspath(options.library), options.device)
    if "error" in result:
        print("FAILED:", result["error"])
        return 1
    enqueued, python, replayed = (result[name] for name in ("enqueued", "python", "replayed"))
    print(f"{KERNELS} kernels of {ITEMS} work-items on {result['device']}")
    print(f"  enqueued {enqueued:8.1f} us, of which Python takes up to {python:.1f} us")
    print(f"  replayed {replayed:8.1f} us")
    print(f"  ratio    {(enqueued - python) / replayed:8.2f} ({enqueued / replayed:.2f} with Python's time)")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
