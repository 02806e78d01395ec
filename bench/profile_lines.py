#!/usr/bin/env python3
"""Runs the yardstick's kernels on the CPU under `ochre profile`: what that costs, and whether perf agrees with it.

  bench/profile_lines.py target/release/ochre [--perf] [--notes]

cost  the mean time of a launch when it is profiled, over the same when it is not; the best of the rounds
line  the hottest line, with its share of the kernel's time
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np
from opencl import Device
from yardstick import Workload, load_workloads

WARM_UP_SECONDS = 0.1


def launch(name: str, source: str, make: Workload, seconds: float) -> None:
    """Prints the mean time of a launch."""
    device, job = Device(os.environ["OCL_ICD_VENDORS"].rstrip("/"), "cpu"), make(1, np.random.default_rng(1))
    kernel = device.kernel(f'#line 1 "{name}.cl"\n{source}', name, "-g" if "OCHRE_PERF" in os.environ else "")
    device.set_arguments(kernel, [device.upload(argument) for argument in job.arguments])
    run = device.launcher(kernel, job.grid, job.group)
    run()
    for duration in (WARM_UP_SECONDS, seconds):
        start, count = perf_counter(), 0
        while perf_counter() < start + duration:
            run()
            count += 1
    print((perf_counter() - start) / count)


def output(*words: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    settings = {"OCHRE_CPU_AS_GPU": "0", "OPENBLAS_NUM_THREADS": "1"}
    environment = os.environ | settings | variables
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done


def hottest_for_perf(ochre: str, program: list[str], name: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/perf.data"
        record = ["perf", "record", "--no-buildid", "--no-bpf-event", "-e", "cpu-clock:u", "-o", data]
        output(ochre, "run", "--quiet", *record, *program, OCHRE_PERF=f"{folder}/kernels")
        libraries = ",".join(os.listdir(f"{folder}/kernels"))
        samples = output("perf", "script", "-i", data, "--dsos", libraries, "-F", "ip,srcline").stdout
    lines = Counter(re.findall(rf"{name}.cl:([1-9]\d*)", samples))
    ((line, count),) = lines.most_common(1)
    return f"{line} ({count / lines.total():.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ochre", nargs="?", help="the command; without it, this is the program that is measured")
    parser.add_argument("--suite", type=Path, default=Path(__file__).parent, help="folder with workloads.py")
    parser.add_argument("--only", help="comma-separated kernel names")
    parser.add_argument("--perf", action="store_true", help="ask perf for the hottest line too")
    parser.add_argument("--notes", action="store_true", help="print the notes that are marked slow")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="timing of one round")
    options = parser.parse_args()
    workloads = load_workloads(options.suite)
    if options.ochre is None:
        return launch(options.only, *workloads[options.only], options.seconds)

    print(f"{'':16}{'cost':>6}{'line':>12}{'for perf' if options.perf else '':>12}")
    costs = []
    if not options.notes:
        os.environ["OCHRE_EFFORT"] = "full"  # no schedules are raced, so every run gets the same code
    for name in options.only.split(",") if options.only else workloads:
        program = [
            sys.executable,
            __file__,
            f"--suite={options.suite}",
            f"--only={name}",
            f"--seconds={options.seconds}",
        ]
        plain, profiled = [], []
        for _ in range(options.rounds):
            plain.append(float(output(options.ochre, "run", "--quiet", *program).stdout))
            done = output(options.ochre, "profile", *["--explain"] * options.notes, *program)
            profiled.append(float(done.stdout))
        costs.append(min(profiled) / min(plain))
        share, line = re.findall(rf"([\d.]+)% +\S+  {name}.cl:(\d+)", done.stderr)[0]
        theirs = hottest_for_perf(options.ochre, program, name) if options.perf else ""
        print(f"{name:16}{costs[-1]:6.2f}{f'{line} ({float(share):.0f}%)':>12}{theirs:>12}", flush=True)
        for note in re.findall(r"(?:SLOW|help:) .*", done.stderr):
            print(f"    {note}")
    print(f"{'geometric mean':16}{geometric_mean(costs):6.2f}")


if __name__ == "__main__":
    main()
