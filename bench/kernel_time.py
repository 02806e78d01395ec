#!/usr/bin/env python3
"""Race OpenCL drivers on the kernel time of any programs: the sum of their launches' profiling events.

    kernel_time.py ochre=target/release/libochre.so intel=.../libintelocl.so --programs list.txt

Each line of the list is `NAME: SHELL COMMAND`, and runs in the list's folder. A program runs twice on each driver:
cold, with empty caches, and warm. It fails if its status is not 0, or if what it reads back differs from what it reads
on every peer. A lead is the best peer's time over the first driver's. This needs a C compiler, and an ICD loader that
takes layers.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np
from job import Array, f32, f64, u64
from opencl import DEVICE_TYPES

FIGURES = ("cold", "warm", "whole_cold", "whole_warm")
# Drivers contract and approximate in their own ways, so samples may differ by so much, and so many by more.
TOLERANCE, OUTLIERS = 1e-2, 0.02


@dataclass
class Run:
    kernels: dict[str, tuple[int, float]]  # launches and seconds
    whole: float
    reads: Array

    @property
    def time(self) -> float:
        return sum(seconds for _, seconds in self.kernels.values())


def run(command: str, folder: Path, environment: dict[str, str], limit: float) -> Run:
    with tempfile.TemporaryDirectory() as records:
        environment, start = {**environment, "KERNEL_TIME_FOLDER": records}, perf_counter()
        limited = ["timeout", "-k1", str(limit), "bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(limited, cwd=folder, env=environment, input=b"", capture_output=True, check=False)
        whole, times = perf_counter() - start, Path(records, "times")
        rows = [line.split() for line in times.read_text().splitlines()] if times.exists() else []
        if done.returncode or not rows:
            output = (done.stdout + done.stderr).decode(errors="replace")[-200:]
            raise RuntimeError(f"status {done.returncode} after {len(rows)} kernels: {output!r}")
        kernels = {name: (int(launches), int(nanoseconds) / 1e9) for name, launches, nanoseconds in rows}
        return Run(kernels, whole, np.fromfile(Path(records, "reads"), u64))


def cold_and_warm(command: str, library: str, layer: Path, options: argparse.Namespace) -> list[Run]:
    with tempfile.TemporaryDirectory() as caches:
        Path(caches, "driver.icd").write_text(library + "\n")
        environment = {name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"}
        environment |= dict.fromkeys(("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"), caches)
        environment |= {"OCL_ICD_VENDORS": caches + "/", "OPENCL_LAYERS": str(layer)}
        environment["KERNEL_TIME_DEVICE"] = str(DEVICE_TYPES[options.device])
        return [run(command, options.programs.parent, environment, options.limit) for _ in ("cold", "warm")]


def agree(ours: Array, theirs: Array) -> bool:
    """The samples' type is not known, so a word agrees if it does as a double or as two floats."""
    count = min(len(ours), len(theirs))
    ours, theirs = ours[:count], theirs[:count]
    with np.errstate(all="ignore"):
        as_double = np.isclose(ours.view(f64), theirs.view(f64), rtol=TOLERANCE, atol=0, equal_nan=True)
        as_floats = np.isclose(ours.view(f32), theirs.view(f32), rtol=TOLERANCE, atol=0, equal_nan=True)
    return bool(np.sum(~(as_double | as_floats.reshape(-1, 2).all(axis=1))) <= OUTLIERS * count)


def figures(rounds: list[list[Run]]) -> dict[str, float]:
    each_round = [(cold.time, warm.time, cold.whole, warm.whole) for cold, warm in rounds]
    return dict(zip(FIGURES, map(min, zip(*each_round, strict=True)), strict=True))


def print_kernels(runs: dict[str, list[list[Run]]]) -> None:
    lasts = [each for rounds in runs.values() for each in rounds[-1]]
    for kernel, (launches, _) in sorted(lasts[0].kernels.items(), key=lambda item: -item[1][1])[:8]:
        times = "".join(f"{each.kernels.get(kernel, (0, 0))[1] * 1e3:10.1f}" for each in lasts)
        print(f"  {kernel[:22]:22}{times}  {launches} launches")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drivers", nargs="+", metavar="NAME=LIBRARY")
    parser.add_argument("--programs", type=Path, required=True)
    parser.add_argument(
        "--device", choices=DEVICE_TYPES, default="cpu", help="what programs get, whatever they ask for"
    )
    parser.add_argument("--only", help="comma-separated beginnings of names")
    parser.add_argument("--rounds", type=int, default=1, help="the best counts")
    parser.add_argument("--limit", type=float, default=120, help="seconds for one run")
    parser.add_argument("--kernels", action="store_true", help="also print each program's slowest kernels")
    parser.add_argument("--json", type=Path, help="write all figures here")
    options = parser.parse_args()
    drivers = {n: os.path.abspath(p) if "/" in p else p for n, p in (d.split("=", 1) for d in options.drivers)}
    programs = dict(line.split(": ", 1) for line in options.programs.read_text().splitlines() if line.strip())
    work = tempfile.TemporaryDirectory()
    layer, source = Path(work.name, "kernel_time.so"), Path(__file__).with_suffix(".c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", layer, source], check=True)

    first, *peers = drivers
    table: dict[str, dict[str, dict[str, float]]] = {}
    leads: dict[str, list[float]] = {}
    failed = 0
    print(f"{'ms, cold and warm':24}" + "".join(f"{name:>20}" for name in drivers) + "  leads: " + " ".join(FIGURES))
    for program, command in programs.items():
        if options.only and not program.startswith(tuple(options.only.split(","))):
            continue
        runs = {}
        for name, library in drivers.items():
            try:
                runs[name] = [cold_and_warm(command, library, layer, options) for _ in range(options.rounds)]
            except RuntimeError as error:
                print(f"  {name} FAILED {program}: {error}")
        others = [runs[name][0][0].reads for name in peers if name in runs]
        ours = [each.reads for both in runs.get(first, []) for each in both]
        if others and not all(any(agree(reads, theirs) for theirs in others) for reads in ours):
            print(f"  {first} FAILED {program}: it reads back other values than the peers")
            failed += 1
        failed += first not in runs
        row = table[program] = {name: figures(rounds) for name, rounds in runs.items()}
        if others and ours:
            leads[program] = [min(row[name][key] for name in peers if name in row) / row[first][key] for key in FIGURES]
        times = "".join(
            f"{row[n][key] * 1e3:10.1f}" if n in row else f"{'-':>10}" for n in drivers for key in FIGURES[:2]
        )
        print(f"{program:24}{times}", *(f"{lead:6.2f}" for lead in leads.get(program, ())), flush=True)
        if options.kernels and runs:
            print_kernels(runs)
    if options.json:
        options.json.write_text(json.dumps(table, indent=1))
    columns = zip(FIGURES, zip(*leads.values(), strict=True), strict=False)
    print(
        f"failed={failed}", *(f"{key}={geometric_mean(all_):.2f} worst_{key}={min(all_):.2f}" for key, all_ in columns)
    )
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
