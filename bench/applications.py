#!/usr/bin/env python3
"""Race OpenCL drivers on the applications that people run, and check their results.

    applications.py ochre=target/release/libochre.so nvidia=libnvidia-opencl.so.1
    applications.py ochre=target/release/libochre.so intel=.../libintelocl.so --device cpu

  hashcat  its own benchmark, for a billion hashes; then it has to recover the password of the mode's example hash
  OpenMM   a step of water, 34,000 atoms on a GPU and 2,700 on a CPU; the forces have to be the Reference platform's
  CLBlast  one call at steady state, checked against NumPy

Every figure is a time, so the lead is the best peer's over the first driver's and above 1 is ahead. Disk caches start
empty. It needs Debian's hashcat and libclblast1, and `pip install openmm`.
"""

import argparse
import ctypes as C
import importlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np
from job import Array
from opencl import SIZE, Device, P
from yardstick import Result, cells, isolated, lead, timed

HASHCAT_MODES = {
    "MD5": 0,
    "SHA-256": 1400,
    "SHA-512": 1700,
    "DES": 1500,
    "WPA": 22000,
    "bcrypt": 3200,
    "sha512crypt": 1800,
    "KeePass": 13400,
    "md5crypt": 500,
    "Kerberos": 13100,
}
MORE_CPU_MODES = {"SHA-1": 100, "NTLM": 1000, "sha256crypt": 7400, "PBKDF2": 10900, "scrypt": 8900}
ROW_MAJOR, NO_TRANSPOSE = 101, 111


def see_only(vendors: str) -> None:
    os.environ.update(OCL_ICD_VENDORS=vendors + "/", XDG_DATA_HOME=vendors, HOME=vendors)
    os.environ.pop("OCL_ICD_FILENAMES", None)


def hashcat(vendors: str, kind: str, program: Path, mode: int) -> Result:
    see_only(vendors)
    home = Path(vendors, "hashcat")
    home.mkdir()
    shutil.copy(program, home)  # a copy keeps its kernel cache beside itself
    for entry in (program.resolve().parent.parent / "share/hashcat").iterdir():
        (home / entry.name).symlink_to(entry)

    def run(*arguments: str) -> str:
        options = (
            f"-m {mode} -D {1 if kind == 'cpu' else 2} --force --hwmon-disable --backend-ignore-cuda --quiet".split()
        )
        done = subprocess.run([home / program.name, *options, *arguments], capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"hashcat ended with {done.returncode}: {(done.stdout + done.stderr)[-300:]}")
        return done.stdout

    rate = float(run("--benchmark", "--machine-readable").split()[-1].split(":")[-1])
    example = dict(re.findall(r'"example_(hash|pass)": "([^"]*)"', run("--hash-info", "--machine-readable")))
    (home / "hash").write_text(example["hash"] + "\n")
    # With a load below the device's vector width, hashcat's kernels write past their buffers.
    mask, fixed_load = "?l?l" + example["pass"][2:], ("-n", "16" if kind == "cpu" else "1", "-u", "1024")
    found = run("-O", "-a", "3", "--potfile-disable", "--outfile-format", "2", *fixed_load, str(home / "hash"), mask)
    return {"time": 1e9 / rate} if example["pass"] in found.split() else {"error": f"no password in {found!r}"}


def water(vendors: str, kind: str, precision: str, method: str) -> Result:
    nanometres, grid, steps = (3, 28, 50) if kind == "cpu" else (7, 60, 1000)
    see_only(vendors)
    openmm, app = map(importlib.import_module, ("openmm", "openmm.app"))  # which lists the platforms
    field, box = app.ForceField("tip3p.xml"), app.Modeller(app.Topology(), [])
    box.addSolvent(field, boxSize=openmm.Vec3(nanometres, nanometres, nanometres))
    system = field.createSystem(box.topology, getattr(app, method), nonbondedCutoff=0.9, constraints=app.HBonds)
    for force in system.getForces():
        if isinstance(force, openmm.NonbondedForce):
            force.setPMEParameters(2.92, grid, grid, grid)  # the platforms would round the grid differently

    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.002)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatform("OpenCL"), {"Precision": precision})
    context.setPositions(box.positions)

    def run(steps: int) -> None:
        integrator.step(steps)
        context.getState(energy=True)

    run(2 * steps)
    time = min(timed(run, steps) for _ in range(3)) / steps
    state = context.getState(positions=True, forces=True)
    reference = openmm.Context(system, openmm.VerletIntegrator(0.002), openmm.Platform.getPlatform("Reference"))
    reference.setPositions(state.getPositions(asNumpy=True))
    states = (state, reference.getState(forces=True))
    got, want = (np.array(each.getForces(asNumpy=True)._value) for each in states)
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    return {"time": time} if error < 1e-4 else {"error": f"the forces are off by {error:.1e}"}


def blas(vendors: str, kind: str, routine: str, n: int) -> Result:
    """Matrices are n by n."""
    device, rng = Device(vendors, kind), np.random.default_rng(1)
    dtype, real = (np.float64, C.c_double) if routine[0] == "D" else (np.float32, C.c_float)
    shapes = {"gemm": [[n, n], [n, n], [n, n]], "gemv": [[n, n], [n], [n]], "dot": [[n], [n], [1]]}[routine[1:]]
    left: Array = rng.random(shapes[0]).astype(dtype)
    right: Array = rng.random(shapes[1]).astype(dtype)
    result: Array = np.zeros(shapes[2], dtype)
    a, b, c = map(device.buffer, (left, right, result))
    size, start, step, one, zero = SIZE(n), SIZE(0), SIZE(1), real(1), real(0)
    plain = (ROW_MAJOR, NO_TRANSPOSE)
    arguments = {
        "gemm": (*plain, NO_TRANSPOSE, size, size, size, one, a, start, size, b, start, size, zero, c, start, size),
        "gemv": (*plain, size, size, one, a, start, size, b, start, step, zero, c, start, step),
        "dot": (size, c, start, a, start, step, b, start, step),
    }[routine[1:]]
    function = getattr(C.CDLL("libclblast.so.1"), "CLBlast" + routine)

    def run() -> None:
        if status := function(*arguments, C.byref(device.queue), P()):
            raise RuntimeError(f"CLBlast{routine} returned {status}")
        device.call("clFinish", device.queue)

    run()
    times, deadline = [timed(run)], perf_counter() + 1.5
    while perf_counter() < deadline:
        times.append(timed(run))
    rows = slice(None) if routine[1:] == "dot" else slice(None, None, 257)
    want = left[rows].astype(np.float64) @ right.astype(np.float64)
    is_right = np.allclose(device.read(c, result)[rows], want, rtol=1e-3 if dtype == np.float32 else 1e-10)
    return {"time": float(np.median(times[len(times) // 2 :]))} if is_right else {"error": "wrong"}


Case = tuple[Callable[..., Result], tuple[object, ...]]


def applications(kind: str, program: Path) -> dict[str, dict[str, Case]]:
    side, modes = (1024, HASHCAT_MODES | MORE_CPU_MODES) if kind == "cpu" else (4096, HASHCAT_MODES)
    sizes = {"Sgemm": side, "Dgemm": side, "Sgemv": 2 * side, "Sdot": 4 * side * side}
    methods = {"": "PME", ", cutoff": "CutoffPeriodic"} if kind == "cpu" else {"": "PME"}
    boxes = {precision + name: (precision, it) for name, it in methods.items() for precision in ("single", "mixed")}
    return {
        "hashcat": {name: (hashcat, (program, mode)) for name, mode in modes.items()},
        "OpenMM": {name: (water, box) for name, box in boxes.items()},
        "CLBlast": {routine.upper(): (blas, (routine, n)) for routine, n in sizes.items()},
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drivers", nargs="+", metavar="NAME=LIBRARY")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="gpu")
    parser.add_argument("--hashcat", type=Path, default=Path(shutil.which("hashcat") or "hashcat"))
    parser.add_argument("--only", help="comma-separated applications or cases, such as OpenMM,MD5")
    options = parser.parse_args()
    drivers = {n: os.path.abspath(p) if "/" in p else p for n, p in (d.split("=", 1) for d in options.drivers)}
    print(f"{'milliseconds':24}" + "".join(f"{name:>10}" for name in drivers) + f"{'lead':>8}")
    failed = False
    for application, cases in applications(options.device, options.hashcat).items():
        leads: list[float] = []
        for case, (measure, arguments) in cases.items():
            if options.only and not {application, case} & set(options.only.split(",")):
                continue
            row = {name: isolated(measure, library, options.device, *arguments) for name, library in drivers.items()}
            for name, result in row.items():
                if "error" in result:
                    print(f"  {name} FAILED {case}: {result['error']}")
                    failed |= name == next(iter(drivers))
            print(f"{application + ' ' + case:24}{cells(row, 'time', 1e3)}", flush=True)
            leads += filter(None, [lead(row, "time")])
        if leads:
            print(f"{application}: mean={geometric_mean(leads):.2f} worst={min(leads):.2f}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
