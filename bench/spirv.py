#!/usr/bin/env python3
"""Race the yardstick's kernels as SPIR-V against the same kernels from source, on one driver.

    scripts/with opencl python spirv -- python bench/spirv.py target/release/libochre.so

The modules come from clang and llvm-spirv, unoptimised and optimised. Each ratio is the time of a launch from SPIR-V
over that from source, so below 1 is ahead. Every result is checked against NumPy.
"""

import argparse
import os
import sys
from pathlib import Path
from statistics import geometric_mean

import clang_spirv
from yardstick import best_of, isolated, load_workloads, measure_job

# isort: split
import numpy as np  # after `yardstick`, which limits NumPy's threads


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=os.path.abspath)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--scale", type=int, help="multiplies the work (default: 1 on a CPU, 16 on a GPU)")
    parser.add_argument("--suite", type=Path, default=Path(__file__).parent, help="folder with workloads.py")
    parser.add_argument("--only", help="comma-separated kernel names")
    parser.add_argument("--levels", default="O0,O2", help="clang's levels of optimisation")
    parser.add_argument("--rounds", type=int, default=2, help="turns that each form gets at each kernel")
    parser.add_argument("--seconds", type=float, default=0.4, help="timing of one turn")
    options = parser.parse_args()
    scale, levels = options.scale or {"cpu": 1, "gpu": 16}[options.device], options.levels.split(",")

    print(f"{'':18}{'source ms':>10}" + "".join(f"{level:>8}" for level in levels))
    ratios: dict[str, list[float]] = {level: [] for level in levels}
    failed = False
    for name, (source, make) in load_workloads(options.suite).items():
        if options.only and name not in options.only.split(","):
            continue
        job = make(scale, np.random.default_rng())
        forms: dict[str, str | bytes] = {"source": source}
        forms |= {level: clang_spirv.from_source(source, f"-{level} -cl-std=CL1.2") for level in levels}
        turns = [
            {
                form: isolated(measure_job, options.library, options.device, name, program, job, options.seconds)
                for form, program in forms.items()
            }
            for _ in range(options.rounds)
        ]
        row = {form: best_of([turn[form] for turn in turns]) for form in forms}
        if errors := [f"{form}: {result['error'][:400]}" for form, result in row.items() if "error" in result]:
            failed = True
            print(f"{name:18}FAILED {'; '.join(errors)}", flush=True)
            continue
        for level in levels:
            ratios[level].append(row[level]["run"] / row["source"]["run"])
        cells = "".join(f"{ratios[level][-1]:8.2f}" for level in levels)
        print(f"{name:18}{row['source']['run'] * 1e3:10.3f}{cells}", flush=True)
    if all(ratios.values()):
        print(f"{'geometric mean':28}" + "".join(f"{geometric_mean(ratios[level]):8.2f}" for level in levels))
        print(f"{'worst':28}" + "".join(f"{max(ratios[level]):8.2f}" for level in levels))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
