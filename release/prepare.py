#!/usr/bin/env python3
"""Gathers the files that every package holds: the stripped programs, and the notices of what is linked into them."""

import argparse
import os
import shutil
import subprocess
from pathlib import Path

import needs
import notices

ROOT = Path(__file__).resolve().parent.parent
CRATES = {"ochre-icd": "libochre.so", "ochre-cli": "ochre", "ochre-wheel": "libochre_wheel.so"}


def build() -> Path:
    """Has a folder of its own, so that a change of toolchain does not discard the usual build."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).absolute() / "portable"
    packages = [f"--package={name}" for name in CRATES]
    subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", target, *packages], cwd=ROOT, check=True)
    return target / os.environ.get("CARGO_BUILD_TARGET", "") / "release"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Run it through `scripts/with portable` or `llvm`.")
    parser.add_argument("folder", type=Path, help="where the files go")
    parser.add_argument("--built", type=Path, help="take the programs from this folder, and build nothing")
    arguments = parser.parse_args()
    built = arguments.built or build()
    licenses = arguments.folder / "licenses"
    licenses.mkdir(parents=True, exist_ok=True)
    for name in CRATES.values():
        subprocess.run([os.environ.get("STRIP", "strip"), built / name, "-o", arguments.folder / name], check=True)
        (arguments.folder / name).chmod(0o755)
    shutil.copyfile(ROOT / "LICENSE", licenses / "LICENSE")
    notices.write(licenses, ROOT, list(CRATES), needs.processor_of(built / "ochre"))


if __name__ == "__main__":
    main()
