#!/usr/bin/env python3
"""Times examples/heat_mpi.py on more and more CPU ranks of one machine, and on one process with as many threads."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/heat_mpi.py"


def run(arguments: argparse.Namespace, ranks: int, binding: str, **variables: str) -> tuple[float, int]:
    """The best round's milliseconds a step, and how many quick variants the ranks compiled in the first."""
    command = ["mpirun", "-n", str(ranks), "--use-hwthread-cpus", "--bind-to", binding, arguments.ochre, "run"]
    command += [sys.executable, str(EXAMPLE), f"--size={arguments.size}", f"--steps={arguments.steps}"]
    with tempfile.TemporaryDirectory() as cache:
        settings = {"OCHRE_CACHE": cache, "OCHRE_LOG": "1", "OCHRE_DEVICES": "cpu", "OPENBLAS_NUM_THREADS": "1"}
        rounds = []
        for _ in range(arguments.rounds):
            rounds.append(
                subprocess.run(command, env=os.environ | settings | variables, capture_output=True, text=True)
            )
            if rounds[-1].returncode != 0:
                sys.exit(rounds[-1].stdout + rounds[-1].stderr)
    best = min(float(re.findall(r"([\d.]+) ms a step", done.stdout)[0]) for done in rounds)
    return best, len(re.findall(r"compiled in .*effort Quick", rounds[0].stderr))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ochre", help="the ochre command")
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--gpu", action="store_true", help="also run one rank on a GPU")
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    print("| cores | one rank a core: ms a step | speed-up | first compilations | one process: ms a step | speed-up |")
    print("| ---: | ---: | ---: | ---: | ---: | ---: |")
    alone = 0.0
    for count in (2**power for power in range(cores.bit_length())):
        ranks, compiled = run(arguments, count, "hwthread")
        threads, _ = run(arguments, 1, "none", OCHRE_THREADS=str(count))
        alone = alone or ranks
        cells = f"{ranks:.2f} | {alone / ranks:.1f} | {compiled} | {threads:.2f} | {alone / threads:.1f}"
        print(f"| {count} | {cells} |", flush=True)
    if arguments.gpu:
        time, _ = run(arguments, 1, "none", OCHRE_DEVICES="gpu-by-rank")
        print(f"\nOne rank on a GPU: {time:.3f} ms a step, a speed-up of {alone / time:.0f}")


if __name__ == "__main__":
    main()
