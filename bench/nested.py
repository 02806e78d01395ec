#!/usr/bin/env python3
"""Races drivers' CPU devices at kernels that enqueue kernels, and at pipes. Each figure is the best of five runs.

bench/nested.py ochre=target/release/libochre.so intel=$INTEL
"""

import argparse
import ctypes as C
import os

import numpy as np
from opencl import I32, U32, U64, Device, P
from yardstick import Result, isolated, timed

QUEUE_PROPERTIES, QUEUE_SIZE, DEFAULT_ON_DEVICE, MAX_QUEUE_SIZE = 0x1093, 0x1094, 1 | 4 | 8, 0x1050
SOURCE = """
#define ENQUEUE(size, ...) \\
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(size), ^{ __VA_ARGS__; })

void step(global int *marks, int left) {
    marks[left]++;
    if (left > 0) ENQUEUE(1, step(marks, left - 1));
}
kernel void chain(global int *marks, int count) { step(marks, count - 1); }

void split(global int *marks, int count) {
    if (count == 1) ++*marks;
    else ENQUEUE(2, split(marks + get_global_id(0) * count / 2, count / 2));
}
kernel void tree(global int *marks, int count) { split(marks, count); }

kernel void fan(global int *marks, int count) {
    global int *own = marks + 64 * get_global_id(0);
    ENQUEUE(64, own[get_global_id(0)]++);
}

kernel void put(write_only pipe int numbers) {
    int number = get_global_id(0);
    write_pipe(numbers, &number);
}
kernel void take(read_only pipe int numbers, global int *marks) {
    int number;
    if (read_pipe(numbers, &number) == 0) marks[number]++;
}"""
RUNS = 6
# Each kernel's label, the host's work-items, the marks that it makes, and the launches that that takes.
NESTS = {
    "chain": ("chain of launches", 1, 2000, 2000),
    "tree": ("binary tree of launches", 1, 1 << 14, 1 << 14),
    "fan": ("a child for each work-item", 1 << 14, 1 << 20, 1 << 14),
}
PACKETS = 1 << 20


def measure(vendors: str) -> Result:
    device, size, figures = Device(vendors, "cpu"), U32(), {}
    creators = {"clCreateCommandQueueWithProperties": [P, P, P, P], "clCreatePipe": [P, U64, U32, U32, P, P]}
    for name, arguments in creators.items():
        function = getattr(device.lib, name)
        function.argtypes, function.restype = arguments, P
    device.call("clGetDeviceInfo", device.id, MAX_QUEUE_SIZE, C.sizeof(I32), C.byref(size), None)
    properties = (U64 * 5)(QUEUE_PROPERTIES, DEFAULT_ON_DEVICE, QUEUE_SIZE, size.value, 0)
    device.create("clCreateCommandQueueWithProperties", device.context, device.id, properties)

    for name, (label, items, count, launches) in NESTS.items():
        kernel, marks = device.kernel(SOURCE, name, "-cl-std=CL2.0"), np.zeros(count, np.int32)
        buffer = device.buffer(marks)
        device.set_arguments(kernel, [buffer, np.int32(count)])
        run = device.launcher(kernel, (items,), None)
        figures[f"{label}, ns a launch"] = min([timed(run) for _ in range(RUNS)][1:]) / launches * 1e9
        if (device.read(buffer, marks) != RUNS).any():
            return {"error": f"{name} gave a wrong result"}

    marks, pipe = np.zeros(PACKETS, np.int32), device.create("clCreatePipe", device.context, 0, 4, PACKETS, None)
    buffer, ends = device.buffer(marks), []
    for name, passed in {"put": [pipe], "take": [pipe, buffer]}.items():
        kernel = device.kernel(SOURCE, name, "-cl-std=CL2.0")
        device.set_arguments(kernel, passed)
        ends.append(device.launcher(kernel, (PACKETS,), None))
    figures["through a pipe, ns a packet"] = min([sum(map(timed, ends)) for _ in range(RUNS)][1:]) / PACKETS * 1e9
    return {**figures} if (device.read(buffer, marks) == RUNS).all() else {"error": "the pipe lost packets"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drivers", nargs="+", metavar="NAME=LIBRARY")
    drivers = dict(driver.split("=", 1) for driver in parser.parse_args().drivers)
    results = {name: isolated(measure, os.path.abspath(at) if "/" in at else at) for name, at in drivers.items()}
    failures = {name: results.pop(name)["error"] for name in drivers if "error" in results[name]}
    print(f"{'':42}" + "".join(f"{name:>10}" for name in results))
    for label in next(iter(results.values()), {}):
        print(f"{label:42}" + "".join(f"{result[label]:10.1f}" for result in results.values()))
    for name, error in failures.items():
        print(f"{name} FAILED: {error}")
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
