#!/usr/bin/env python3
"""Races drivers at moving ordinary host memory to and from a GPU, and measures what waiting costs the host.

bench/transfers.py ochre=target/release/libochre.so nvidia=libnvidia-opencl.so.1
"""

import argparse
import os
from time import process_time

import numpy as np
from opencl import Device
from yardstick import Result, isolated, timed

SIZES = {"4 KB": 4 << 10, "1 MB": 1 << 20, "32 MB": 32 << 20, "1 GB": 1 << 30}
SPIN = """kernel void spin(global uint *state, uint turns) {
    uint x = *state;
    for (uint i = 0; i < turns; i++) x = (x ^ x >> 13) * 2654435761u + i;
    *state = x;
}"""


def measure(vendors: str) -> Result:
    device, figures = Device(vendors, "gpu"), {}
    for label, size in SIZES.items():
        data = np.arange(size // 4, dtype=np.uint32)
        back = np.ones_like(data)
        buffer = device.buffer(back)
        read = ("clEnqueueReadBuffer", device.queue, buffer, 1, 0, size, back.ctypes.data, 0, None, None)

        def write() -> None:
            device.write(buffer, data)  # noqa: B023
            device.call("clFinish", device.queue)

        turns = range(4 if size >> 30 else 30)
        figures[f"write {label}, GB/s"] = size / min(timed(write) for _ in turns) / 1e9
        figures[f"read {label}, GB/s"] = size / min(timed(device.call, *read) for _ in turns) / 1e9
        if not np.array_equal(back, data):
            return {"error": f"{label} came back changed"}

    kernel, state = device.kernel(SPIN, "spin"), device.buffer(np.ones(1, np.uint32))
    run, sample = device.launcher(kernel, (1,), None), 1 << 21
    device.set_arguments(kernel, [state, np.uint32(sample)])
    run()
    device.set_arguments(kernel, [state, np.uint32(sample / timed(run))])
    before = process_time()
    seconds = timed(run)
    return figures | {"long kernel, s": seconds, "waiting, % of a core": 100 * (process_time() - before) / seconds}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drivers", nargs="+", metavar="NAME=LIBRARY")
    drivers = dict(driver.split("=", 1) for driver in parser.parse_args().drivers)
    results = {name: isolated(measure, os.path.abspath(at) if "/" in at else at) for name, at in drivers.items()}
    if failures := [f"{name} FAILED: {result['error']}" for name, result in results.items() if "error" in result]:
        print("\n".join(failures))
        return 1
    print(f"{'':24}" + "".join(f"{name:>10}" for name in results))
    for label in next(iter(results.values())):
        print(f"{label:24}" + "".join(f"{result[label]:10.2f}" for result in results.values()))
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
