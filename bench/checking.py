#!/usr/bin/env python3
"""Measure what `ochre check` costs on the yardstick's kernels. Every result is checked, and any report is a failure.

  bench/checking.py target/release/libochre.so --oclgrind /usr/lib/oclgrind/liboclgrind-rt-icd.so

bounds, all  one launch at steady state with those kinds, over one without checks
records      the memory that a first launch with all checks adds to the process, over the size of the buffers
lead         Oclgrind's time with --data-races --uninitialized, over Ochre's with all checks. The work is
             scaled down, to the first size at which Oclgrind takes --oclgrind-seconds
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any, cast

import numpy as np
from job import Job
from opencl import Device
from yardstick import Result, Workload, best_of, isolated, load_workloads, measure_job, start_device, timed

# Below this, the compiler's own memory drowns the records.
LEAST_BUFFERS = 4 << 20


class Part(float):
    """A scale below 1, which gives whole sizes."""

    def __mul__(self, size: float) -> int:
        return int(float(self) * size)

    __rmul__ = __mul__

    def __lshift__(self, bits: int) -> int:
        return self * (1 << bits)


def has_reports(journals: str) -> bool:
    return any(path.stat().st_size for path in Path(journals).glob("*.check"))


def finds_planted_fault(device: Device, journals: str) -> bool:
    kernel = device.kernel("kernel void past(global int *p) { p[1] = p[0] / p[0]; }", "past")
    device.set_arguments(kernel, [device.buffer(np.zeros(1, np.int32))])
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    device.launcher(kernel, (1,), None)()
    return has_reports(journals)


def measure_ochre(vendors: str, kinds: str, kind: str, *arguments: Any) -> Result:
    with tempfile.TemporaryDirectory() as journals:
        os.environ.update(OCHRE_CHECK=kinds, OCHRE_CHECK_JOURNAL=journals)
        result = measure_job(vendors, kind, *arguments)
        if has_reports(journals):
            return {"error": "a correct kernel got a report"}
        if kinds != "0" and not finds_planted_fault(Device(vendors, kind), journals):
            return {"error": "the checks are not on"}
    return result


def measure_records(vendors: str, name: str, source: str, job: Job) -> Result:
    """How far the first launch with all checks raises the process's memory, the compiler's included."""

    def resident(field: str) -> int:
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))

    os.environ["OCHRE_CHECK"] = "all"
    device, _, _ = start_device(vendors, "cpu")
    kernel = device.kernel(source, name)
    device.set_arguments(kernel, [device.upload(argument) for argument in job.arguments])
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts anew
    before = resident("VmRSS")
    device.launcher(kernel, job.grid, job.group)()
    return {"memory": resident("VmHWM") - before}


def measure_oclgrind(vendors: str, name: str, source: str, job: Job) -> Result:
    os.environ.update(OCLGRIND_DATA_RACES="1", OCLGRIND_UNINITIALIZED="1", OCLGRIND_LOG=os.devnull)
    device = Device(vendors, "cpu")
    kernel = device.kernel(source, name)
    device.set_arguments(kernel, [device.upload(argument) for argument in job.arguments])
    return {"run": timed(device.launcher(kernel, job.grid, job.group))}


def smaller_jobs(make: Workload) -> list[Job]:
    """In rising order of size."""
    jobs: dict[tuple[int, ...], Job] = {}
    for halvings in range(12, 2, -1):
        try:
            job = make(cast(int, Part(0.5**halvings)), np.random.default_rng(1))
        except (ValueError, ZeroDivisionError):
            continue  # a side has become 0
        if all(size > 0 and size % group == 0 for size, group in zip(job.grid, job.group or job.grid, strict=True)):
            jobs.setdefault(job.grid, job)
    return list(jobs.values())


def race_oclgrind(options: argparse.Namespace, name: str, source: str, make: Workload) -> Result:
    for job in smaller_jobs(make):
        theirs = isolated(measure_oclgrind, options.oclgrind, name, source, job)
        if "error" in theirs:
            return {"oclgrind_error": "Oclgrind: " + theirs["error"]}
        if theirs["run"] >= options.oclgrind_seconds:
            break
    ours = isolated(measure_ochre, options.library, "all", "cpu", name, source, job, options.seconds)
    return ours if "error" in ours else {"lead": theirs["run"] / ours["run"], "oclgrind": theirs["run"]}


def measure(options: argparse.Namespace, name: str, source: str, make: Workload) -> Result:
    job = make(1 if options.device == "cpu" else 16, np.random.default_rng(1))
    lists = ["0", *options.kinds.split()]
    arguments = (options.device, name, source, job, options.seconds)
    turns = [
        [isolated(measure_ochre, options.library, kinds, *arguments) for kinds in lists] for _ in range(options.rounds)
    ]
    results = {kinds: best_of([turn[at] for turn in turns]) for at, kinds in enumerate(lists)}
    if errors := [f"{kinds}: {result['error']}" for kinds, result in results.items() if "error" in result]:
        return {"error": "; ".join(errors)}
    plain = results.pop("0")
    row = {"plain ms": plain["run"] * 1e3} | {kinds: result["run"] / plain["run"] for kinds, result in results.items()}
    buffers = sum(argument.nbytes for argument in job.arguments if isinstance(argument, np.ndarray))
    if "all" in results and buffers >= LEAST_BUFFERS:
        records = isolated(measure_records, options.library, name, source, job)
        row |= {"records": records["memory"] / buffers} if "memory" in records else records
    return row | (race_oclgrind(options, name, source, make) if options.oclgrind else {})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=os.path.abspath, help="Ochre's")
    parser.add_argument("--oclgrind", metavar="LIBRARY", help="Oclgrind's driver for the ICD loader")
    parser.add_argument("--oclgrind-seconds", type=float, default=2.0)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--kinds", default="bounds all", help="values of OCHRE_CHECK, with spaces between")
    parser.add_argument("--only", help="comma-separated kernel names")
    parser.add_argument("--rounds", type=int, default=1, help="turns that each list of kinds gets at each kernel")
    parser.add_argument("--seconds", type=float, default=1.5, help="timing of one turn")
    parser.add_argument("--json", type=Path, help="write all figures here")
    options = parser.parse_args()

    columns = ["plain ms", *options.kinds.split(), "records", "lead"]
    print(f"{'':16}" + "".join(f"{column:>10}" for column in columns))
    rows = {}
    for name, (source, make) in load_workloads(Path(__file__).parent).items():
        if not options.only or name in options.only.split(","):
            row = rows[name] = measure(options, name, source, make)
            cells = "".join(f"{row[column]:10.2f}" if column in row else f"{'-':>10}" for column in columns)
            print(f"{name:16}{cells}  {row.get('error') or row.get('oclgrind_error', '')}", flush=True)
    for label, combine in (("geometric mean", geometric_mean), ("least", min), ("most", max)):
        figures = [[row[column] for row in rows.values() if row.get(column)] for column in columns]
        print(f"{label:16}" + "".join(f"{combine(it):10.2f}" if it else f"{'-':>10}" for it in figures))
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    return 1 if any("error" in row for row in rows.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
