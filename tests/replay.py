#!/usr/bin/env python3
"""Runs exported kernels through OpenCL, and compares their results with the interpreter's, bit for bit.

    cargo run -p ochre-testkit -- export 0..1000 /tmp/kernels
    tests/replay.py target/release/libochre.so /tmp/kernels --device gpu

It needs only NumPy and the ICD loader.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "bench"))
import clang_spirv
from opencl import Device, Local

SECONDS = 60


def replay(device, path, keep_option, level):
    """Returns what is wrong, or None."""
    case, data = json.loads(path.read_text()), path.with_suffix(".bin").read_bytes()

    def array(run, dtype):
        return np.frombuffer(data[slice(*run)], dtype)

    values = []
    for argument in case["arguments"]:
        if "value" in argument:
            values.append(array(argument["value"], np.uint8))
        elif "same" in argument:
            values.append(values[argument["same"]])
        elif "local" in argument:
            values.append(Local(argument["local"]))
        else:
            values.append(device.buffer(array(argument["before"], argument["type"])))
    options = case["options"] if keep_option else case["options"].replace("-cl-ochre-reproducible", "")
    program = path.with_suffix(".cl").read_text()
    if level:
        program = clang_spirv.from_source(f"#pragma OPENCL FP_CONTRACT OFF\n{program}", f"-{level} -cl-std=CL2.0")
    kernel = device.kernel(program, "k", options)
    device.set_arguments(kernel, values)
    device.launcher(kernel, *(tuple(case[sizes]) for sizes in ("global", "local", "offset")))()
    for index, argument in enumerate(case["arguments"]):
        if "after" in argument:
            want = array(argument["after"], argument["type"])
            got = device.read(values[index], want)
            bits = f"u{want.itemsize}"
            wrong = (got.view(bits) != want.view(bits)) & ~(np.isnan(got) & np.isnan(want))
            if wrong.any():
                at = wrong.argmax()
                return f"argument {index}[{at}] is {got[at]}, not {want[at]} ({wrong.sum()} of {wrong.size} differ)"
    return None


def serve(pipe, options, paths):
    with tempfile.TemporaryDirectory() as vendors:
        Path(vendors, "driver.icd").write_text(f"{options.library}\n")
        device = Device(vendors, options.device)
    for path in paths:
        try:
            pipe.send(replay(device, path, not options.other_driver, options.spirv))
        except RuntimeError as error:
            pipe.send(str(error))


def outcomes(options, paths):
    """Yields each path with its fault. After a fault a new process goes on, since a GPU's may be of no more use."""
    while paths:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=serve, args=(theirs, options, paths))
        process.start()
        theirs.close()
        fault = None
        while paths and not fault:
            try:
                fault = ours.recv() if ours.poll(SECONDS) else f"no answer in {SECONDS} s"
            except EOFError:
                fault = "the process ended"
            yield paths.pop(0), fault
        process.kill()
        process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=lambda text: Path(text).absolute(), help="the driver's shared library")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--part", default="1/1", metavar="K/N", help="take the Kth of every N kernels")
    parser.add_argument("--other-driver", action="store_true", help="leave out -cl-ochre-reproducible")
    parser.add_argument("--spirv", choices=["O0", "O1", "O2"], help="give them as SPIR-V, made by clang at this level")
    options = parser.parse_args()
    first, every = map(int, options.part.split("/"))
    paths = sorted(options.folder.glob("*.json"), key=lambda path: int(path.stem))[first - 1 :: every]
    if not paths:
        parser.error(f"{options.folder} holds no exported kernel")
    failures = 0
    for path, fault in outcomes(options, list(paths)):
        if fault and fault.startswith(clang_spirv.TOOLS):
            paths.remove(path)
            print(f"seed {path.stem} is left out: {fault.strip()}", flush=True)
        elif fault:
            failures += 1
            print(f"seed {path.stem}: {fault}", flush=True)
    print(
        f"{len(paths) - failures} of {len(paths)} kernels give the interpreter's bits on the {options.device.upper()}"
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
