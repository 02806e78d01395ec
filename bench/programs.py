#!/usr/bin/env python3
"""Race OpenCL drivers on whole programs and on patterns of use.

    programs.py ochre=target/release/libochre.so intel=.../libintelocl.so pocl=.../libpocl.so.2

Every figure is a time, so the lead is the best peer's over the first driver's and above 1 is ahead. Disk caches start
empty. It needs Debian's clpeak, ffmpeg and libclblast1.
"""

import argparse
import ctypes as C
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np
from job import f32, i32
from opencl import SIZE, Device, P
from yardstick import Result, cells, isolated, timed

SCALE = """kernel void scale(int n, int step, float by, global float *x) {
    int i = get_global_id(0);
    if (i < n) x[i] = x[i] * by + i / step;
}"""


def output_of(vendors: str, *command: object) -> str:
    environment = {**os.environ, "OCL_ICD_VENDORS": vendors + "/", "XDG_DATA_HOME": vendors, "HOME": vendors}
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} ended with {done.returncode}: {(done.stdout + done.stderr)[-300:]}")
    return done.stdout


def changing_launches(vendors: str) -> Result:
    """1,000 launches of one kernel, each with another size and other scalars; the build is included."""
    device, rng = Device(vendors, "cpu"), np.random.default_rng(1)
    want = np.zeros(1 << 16, f32)
    buffer, launches = device.buffer(want), rng.integers(1, [len(want), 100], (1000, 2), i32)
    start = perf_counter()
    kernel = device.kernel(SCALE, "scale")
    for n, step in launches:
        device.set_arguments(kernel, [n, step, f32(0.5), buffer])
        device.launcher(kernel, (int(n),), None)()
    time = perf_counter() - start
    for n, step in launches:
        want[:n] = want[:n] / 2 + np.arange(n) // step
    return {"1,000 changing launches": time} if np.allclose(device.read(buffer, want), want) else {"error": "wrong"}


def many_kernels(vendors: str) -> Result:
    """200 small programs, each built and run once."""
    device, zeros = Device(vendors, "cpu"), np.zeros(1024, i32)
    buffer, start = device.buffer(zeros), perf_counter()
    for k in range(200):
        kernel = device.kernel(f"kernel void k(global int *x) {{ x[get_global_id(0)] += {k}; }}", "k")
        device.set_arguments(kernel, [buffer])
        device.launcher(kernel, zeros.shape, None)()
    time = perf_counter() - start
    return {"200 small kernels": time} if (device.read(buffer, zeros) == sum(range(200))).all() else {"error": "wrong"}


def clpeak(vendors: str) -> Result:
    """The time for 100 GB, or 10^11 operations, at the rate of the best vector width."""
    text = output_of(vendors, "clpeak", "--global-bandwidth", "--compute-sp", "--compute-dp", "--compute-integer")
    titles = {"bandwidth": "Global memory", "float": "Single-", "double": "Double-", "integer": "Integer compute"}
    figures = {}
    for name, title in titles.items():
        rates = re.findall(r": ([\d.]+)", text.partition(title)[2].partition("\n\n")[0])
        if rates:
            figures[f"clpeak {name}"] = 100 / max(map(float, rates))
    return figures


def sgemm_times(vendors: str, n: int, seconds: float) -> list[float]:
    """The times of CLBlast's products of two n by n matrices, repeated for so long. The first includes the build."""
    device, rng = Device(vendors, "cpu"), np.random.default_rng(1)
    a, b = rng.random((2, n, n), f32)
    first, second, product = (device.buffer(matrix) for matrix in (a, b, np.zeros_like(a)))
    multiply, row_major, plain, size, start = C.CDLL("libclblast.so.1").CLBlastSgemm, 101, 111, SIZE(n), SIZE(0)

    def run() -> None:
        operands = (C.c_float(1), first, start, size, second, start, size, C.c_float(0), product, start, size)
        if status := multiply(row_major, plain, plain, size, size, size, *operands, C.byref(device.queue), P()):
            raise RuntimeError(f"CLBlastSgemm returned {status}")
        device.call("clFinish", device.queue)

    times, deadline = [timed(run)], perf_counter() + seconds
    while len(times) < 3 or perf_counter() < deadline:
        times.append(timed(run))
    if not np.allclose(device.read(product, a)[:8], a[:8] @ b, rtol=1e-4):
        raise RuntimeError("wrong")
    return times


def sgemm(vendors: str) -> Result:
    """At 1024 by 1024, at steady state."""
    return {"CLBlast SGEMM": min(sgemm_times(vendors, 1024, 3))}


def cached_sgemm(vendors: str) -> Result:
    """From source to the first result at 256 by 256, in two processes that share a disk cache."""
    code = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import programs; "
    code += "print(programs.sgemm_times(sys.argv[1], 256, 0)[0])"
    names = ("first SGEMM, empty cache", "first SGEMM, second process")
    return {name: float(output_of(vendors, sys.executable, "-c", code, vendors)) for name in names}


def ffmpeg(vendors: str) -> Result:
    """Sharpening 60 frames of 1280 by 720, from start to finish."""
    device = ("-init_hw_device", "opencl=cl:0.0", "-filter_hw_device", "cl")
    graph = "testsrc2=1280x720,format=yuv420p,hwupload,unsharp_opencl,hwdownload,format=yuv420p"
    command = ("ffmpeg", "-v", "error", *device, "-filter_complex", graph, "-frames:v", 60, "-f", "null", "-")
    return {"FFmpeg unsharp": timed(output_of, vendors, *command)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drivers", nargs="+", metavar="NAME=LIBRARY")
    parser.add_argument("--only", help="any of launches,kernels,clpeak,sgemm,cache,ffmpeg")
    options = parser.parse_args()
    drivers = {n: os.path.abspath(p) if "/" in p else p for n, p in (d.split("=", 1) for d in options.drivers)}
    races: dict[str, tuple[Callable[..., Result], tuple[object, ...]]] = {
        "launches": (changing_launches, ()),
        "kernels": (many_kernels, ()),
        "clpeak": (clpeak, ()),
        "sgemm": (sgemm, ()),
        "cache": (cached_sgemm, ()),
        "ffmpeg": (ffmpeg, ()),
    }
    print(f"{'seconds':32}" + "".join(f"{name:>10}" for name in drivers) + f"{'lead':>8}")
    failed = False
    for race in options.only.split(",") if options.only else races:
        measure, arguments = races[race]
        row = {name: isolated(measure, library, *arguments) for name, library in drivers.items()}
        for name, result in row.items():
            if error := result.pop("error", None):
                print(f"  {name} FAILED {race}: {error}")
                failed |= name == next(iter(drivers))
        for key in dict.fromkeys(key for result in row.values() for key in result):
            print(f"{key:32}{cells(row, key, 1)}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
