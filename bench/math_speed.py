#!/usr/bin/env python3
"""Races OpenCL drivers on single math functions. Needs NumPy and PyOpenCL.

    math_speed.py ochre=target/release/libochre.so intel=.../libintelocl.so

Times are picoseconds for one call, on arguments in the function's ordinary range, with the whole device busy. The lead
is the best other driver's time over the first driver's, so above 1 is ahead.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np

CALLS_PER_ITEM = 256
LEAST_LAUNCHES, LEAST_SECONDS = 20, 0.3
WORK_ITEMS = {"cpu": 1 << 13, "gpu": 1 << 22}
TYPES = {"float": np.float32, "double": np.float64}
KERNEL = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void race(global const {type} *xs, global {type} *sums) {{
    {type} x = xs[get_global_id(0)], y = x + 0.5f, sum = 0;
    for (int i = 0; i < {calls}; i++, x += 0x1p-14f)
        sum += {call};
    sums[get_global_id(0)] = sum;
}}
"""

# The range of x, and the functions that are timed on it.
RANGES = {
    (-0.9, 0.9): "acos asin atanh",
    (-10, 10): "atan atan2 cbrt cos cosh erf erfc exp exp2 exp10 expm1 fmod hypot sin sinh sinpi tan tanh asinh",
    (1.1, 20): "acosh lgamma log log2 log10 log1p pow rsqrt sqrt tgamma",
}
BINARY = {"atan2", "fmod", "hypot", "pow"}
INTERVALS = {name: interval for interval, names in RANGES.items() for name in names.split()}


def measure(library: str, kind: str, names: list[str]) -> dict[str, tuple[float, np.ndarray]]:
    """Each function's time and sums. Runs in a process of its own, which sees only this driver."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "driver.icd").write_text(library + "\n")
        os.environ.update(OCL_ICD_VENDORS=folder + "/", XDG_CACHE_HOME=folder, PYOPENCL_NO_CACHE="1")
        os.environ.pop("OCL_ICD_FILENAMES", None)
        import pyopencl as cl

        context = cl.Context(cl.get_platforms()[0].get_devices(getattr(cl.device_type, kind.upper()))[:1])
        queue, results = cl.CommandQueue(context), {}
        for name in names:
            for type_name, dtype in TYPES.items():
                call = f"{name}(x, y)" if name in BINARY else f"{name}(x)"
                kernel = (
                    cl.Program(context, KERNEL.format(type=type_name, calls=CALLS_PER_ITEM, call=call)).build().race
                )
                values = np.random.default_rng(1).uniform(*INTERVALS[name], WORK_ITEMS[kind]).astype(dtype)
                xs, sums = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(2))
                times: list[float] = []
                # The first launch compiles, so it counts for nothing.
                while len(times) < LEAST_LAUNCHES or sum(times[1:]) < LEAST_SECONDS:
                    start = perf_counter()
                    kernel(queue, values.shape, (256,), xs, sums).wait()
                    times.append(perf_counter() - start)
                cl.enqueue_copy(queue, values, sums)
                results[f"{name} {type_name}"] = min(times) / (len(values) * CALLS_PER_ITEM), values[:1000]
        return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", metavar="NAME=LIBRARY")
    parser.add_argument("others", nargs="+", metavar="NAME=LIBRARY")
    parser.add_argument("--device", choices=WORK_ITEMS, default="cpu")
    parser.add_argument("--only", help="names of functions, with commas between them")
    options = parser.parse_args()
    names = options.only.split(",") if options.only else sorted(INTERVALS)
    if unknown := set(names) - set(INTERVALS):
        parser.error(f"no function is called {', '.join(sorted(unknown))}")

    drivers = {}
    for driver, _, library in (argument.partition("=") for argument in (options.first, *options.others)):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            path = os.path.abspath(library) if "/" in library else library
            drivers[driver] = pool.apply(measure, (path, options.device, names))

    first, *others = drivers.values()
    print(f"{'':16}" + "".join(f"{driver:>10}" for driver in drivers) + f"{'lead':>8}")
    leads, disagreements = {}, 0
    for row, (time, sums) in first.items():
        leads[row] = min(other[row][0] for other in others) / time
        agree = all(np.allclose(sums, other[row][1], rtol=1e-3, atol=1e-2) for other in others)
        disagreements += not agree
        times = "".join(f"{results[row][0] * 1e12:10.1f}" for results in drivers.values())
        print(f"{row:16}{times}{leads[row]:7.2f}x{'' if agree else '  RESULTS DIFFER'}")
    print(f"lead={geometric_mean(leads.values()):.2f} worst_lead={min(leads.values()):.2f} differ={disagreements}")
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
