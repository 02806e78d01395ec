#!/usr/bin/env python3
"""Race drivers on ten operations of dpnp, which runs them as SYCL kernels. Each result is checked against NumPy.

    python3 -m venv /tmp/dpnp && /tmp/dpnp/bin/pip install dpnp==0.20.0
    /tmp/dpnp/bin/python bench/race_dpnp.py ochre=target/release/libochre.so intel=/tmp/dpnp/lib/libintelocl.so

Each driver gets its turns in a process of its own, with empty caches. `first` is an operation's first call, which
builds its kernels, and `steady` is the median of the calls in the later half of its time. A lead is the best other
driver's time over the first driver's, so above 1 is ahead. No operation here is one that dpnp hands to oneMKL.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

import numpy as np

SIDE = 2048
FIGURES = ("first", "steady")

# Each takes the library, a square matrix and a row.
OPERATIONS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "broadcast": lambda xp, matrix, row: matrix * row + row,
    "sum": lambda xp, matrix, row: xp.sum(matrix),
    "column means": lambda xp, matrix, row: xp.mean(matrix, axis=0),
    "argmax of rows": lambda xp, matrix, row: xp.argmax(matrix, axis=1),
    "cumsum of rows": lambda xp, matrix, row: xp.cumsum(matrix, axis=1),
    "sort": lambda xp, matrix, row: xp.sort(matrix[:128].ravel()),
    "where": lambda xp, matrix, row: xp.where(matrix > 0.5, matrix, 0),
    "mask": lambda xp, matrix, row: matrix[matrix > 0.9],
    "transpose": lambda xp, matrix, row: xp.ascontiguousarray(matrix.T),
    "histogram": lambda xp, matrix, row: xp.histogram(matrix, bins=64, range=(0, 1))[0],
}

Times = dict[str, dict[str, float]]


def measure(names: list[str], seconds: float) -> Times:
    dpnp = importlib.import_module("dpnp")
    on_host = [np.random.default_rng(1).random(shape, np.float32) for shape in ((SIDE, SIDE), SIDE)]
    on_device, times = [dpnp.asarray(array) for array in on_host], {}
    for name in names:
        laps: list[float] = []
        while len(laps) < 5 or sum(laps[1:]) < seconds:
            start = perf_counter()
            result = OPERATIONS[name](dpnp, *on_device)
            result.sycl_queue.wait()
            laps.append(perf_counter() - start)
        np.testing.assert_allclose(dpnp.asnumpy(result), OPERATIONS[name](np, *on_host), rtol=1e-3, err_msg=name)
        times[name] = {"first": laps[0], "steady": median(laps[len(laps) // 2 :])}
    return times


def turn(library: str) -> Times:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "driver.icd").write_text(f"{os.path.abspath(library)}\n")
        variables = {"OCL_ICD_VENDORS": f"{folder}/", "OCL_ICD_FILENAMES": "", "XDG_CACHE_HOME": folder}
        variables |= {"SYCL_DEVICE_ALLOWLIST": "BackendName:opencl", "LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
        command = [sys.executable, *sys.argv, "--measure"]
        return json.loads(subprocess.check_output(command, env=os.environ | variables))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drivers", nargs="+", metavar="NAME=LIBRARY")
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(OPERATIONS))
    parser.add_argument("--rounds", type=int, default=2, help="turns that each driver gets, of which its best counts")
    parser.add_argument("--seconds", type=float, default=1, help="for each operation in one turn")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options.only, options.seconds)))
        return
    drivers = dict(driver.split("=", 1) for driver in options.drivers)
    rounds = [[turn(library) for library in drivers.values()] for _ in range(options.rounds)]
    leads: dict[str, list[float]] = {figure: [] for figure in FIGURES}
    print(
        f"{'ms':16}"
        + "".join(f"{figure:>8}" + "".join(f"{name:>9}" for name in [*drivers, "lead"]) for figure in FIGURES)
    )
    for name in options.only:
        line = f"{name:16}"
        for figure in FIGURES:
            best = [min(each[name][figure] for each in turns) for turns in zip(*rounds, strict=True)]
            leads[figure].append(min(best[1:], default=best[0]) / best[0])
            line += " " * 8 + "".join(f"{1e3 * time:9.2f}" for time in best) + f"{leads[figure][-1]:9.2f}"
        print(line)
    print(
        "geometric mean of the leads: " + ", ".join(f"{name} {geometric_mean(all):.2f}" for name, all in leads.items())
    )


if __name__ == "__main__":
    main()
