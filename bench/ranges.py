#!/usr/bin/env python3
"""Show that a launch's time grows with its range and no faster, and that its memory does not grow.

    ranges.py target/release/libochre.so

Each kernel runs over a range and over ten times that range, on one small buffer.
"""

import argparse
import os
import resource
import sys
from time import perf_counter

import numpy as np
from job import u32
from opencl import Device
from yardstick import Result, isolated, timed

START = "kernel void k(global uint *out) { uint i = get_global_id(0), h = i * 2654435761u;"
END = "if (h == i) out[i % 64] = h; }"
BODIES = {
    "arithmetic": "for (int n = 0; n < 16; n++) h = (h ^ h >> 15) * 2246822519u;",
    "private array": "uint a[32]; for (int n = 0; n < 32; n++) a[n] = h *= 40503u; h += a[h >> 27];",
    "barriers": """local uint tile[256]; uint x = get_local_id(0);
        for (int n = 1; n < 8; n++) {
            tile[x] = h; barrier(CLK_LOCAL_MEM_FENCE); h += tile[x ^ n]; barrier(CLK_LOCAL_MEM_FENCE);
        }""",
}


def measure(vendors: str, kind: str, body: str, items: int) -> Result:
    device = Device(vendors, kind)
    kernel = device.kernel(START + body + END, "k")
    device.set_arguments(kernel, [device.buffer(np.zeros(64, u32))])
    run, deadline = device.launcher(kernel, (items,), (256,)), perf_counter() + 1
    times = [timed(run) for _ in range(3)]
    while perf_counter() < deadline:
        times.append(timed(run))
    return {"time": min(times), "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=os.path.abspath)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--items", type=int, default=1 << 23, help="the smaller range, a multiple of 256")
    options = parser.parse_args()
    print(f"{'':16}{'ms':>10}{'ms at 10x':>12}{'ratio':>8}{'peak MB':>10}{'MB at 10x':>12}")
    for name, body in BODIES.items():
        one, ten = (isolated(measure, options.library, options.device, body, options.items * by) for by in (1, 10))
        if error := one.get("error") or ten.get("error"):
            sys.exit(f"{name}: {error}")
        times = f"{one['time'] * 1e3:10.2f}{ten['time'] * 1e3:12.2f}{ten['time'] / one['time']:8.1f}"
        print(f"{name:16}{times}{one['memory']:10.0f}{ten['memory']:12.0f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
