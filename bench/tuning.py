#!/usr/bin/env python3
"""Measures what the advice in docs/tuning.md gains: a kernel before and after each piece, with both results checked.

bench/tuning.py target/release/libochre.so [--device gpu]
"""

import argparse
import os
import sys
from pathlib import Path
from typing import cast

import numpy as np
from job import Job
from yardstick import best_of, isolated, load_workloads, measure_job

SIDES = ("before", "after")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=os.path.abspath)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--only", help="comma-separated names of pairs")
    parser.add_argument("--rounds", type=int, default=2, help="turns that each kernel gets")
    parser.add_argument("--seconds", type=float, default=0.8, help="timing of one turn")
    options = parser.parse_args()

    print(f"{'':16}{'before, ms':>12}{'after, ms':>12}{'gain':>8}")
    failed = False
    for name, (source, make) in load_workloads(Path(__file__).parent / "pairs").items():
        if options.only and name not in options.only.split(","):
            continue
        jobs = cast(tuple[Job, Job], make(1 if options.device == "cpu" else 16, np.random.default_rng(1)))
        turns = [
            [
                isolated(measure_job, options.library, options.device, side, source, job, options.seconds)
                for side, job in zip(SIDES, jobs, strict=True)
            ]
            for _ in range(options.rounds)
        ]
        before, after = (best_of(list(results)) for results in zip(*turns, strict=True))
        if error := before.get("error") or after.get("error"):
            print(f"{name:16}  {error}")
            failed = True
        else:
            times = f"{before['run'] * 1e3:12.3f}{after['run'] * 1e3:12.3f}"
            print(f"{name:16}{times}{before['run'] / after['run']:8.1f}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
