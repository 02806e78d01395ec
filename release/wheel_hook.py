"""Puts the driver and the command into the wheel. OCHRE_PREPARED names a folder from prepare.py; else it is run."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RELEASE = Path(__file__).resolve().parent
sys.path.insert(0, str(RELEASE))

import needs  # noqa: E402


def prepare(folder: str) -> None:
    if sys.platform != "linux" or platform.machine() not in needs.PROCESSORS.values():
        raise SystemExit("Ochre runs only on Linux for x86-64 and 64-bit Arm")
    if not shutil.which("cargo"):
        raise SystemExit("building Ochre needs Rust, and there is no cargo on the PATH; or install a built wheel")
    toolchain = "portable" if shutil.which("micromamba") else "llvm"
    command = [RELEASE.parent / "scripts/with", toolchain, "--", sys.executable, RELEASE / "prepare.py", folder]
    if subprocess.run([str(word) for word in command], check=False).returncode != 0:
        raise SystemExit("Ochre could not be built; the cause is above")


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("Ochre has no editable install; use `make` and `target/release/ochre install`")
        self.scratch = tempfile.TemporaryDirectory()
        prepared = os.environ.get("OCHRE_PREPARED")
        if not prepared:
            prepare(prepared := self.scratch.name)
        folder = Path(prepared).absolute()
        needed = needs.of(folder)
        system = f"manylinux_2_{needs.OLDEST_GLIBC}" if needed.is_portable else "linux"
        build_data.update(tag=f"py3-none-{system}_{needed.processor}", pure_python=False)
        build_data["force_include"][str(folder)] = "ochre_opencl"
        # The loader in PyOpenCL's wheel reads this folder besides the system's.
        build_data["force_include"][str(RELEASE / "pyopencl.icd")] = "pyopencl/.libs/ochre.icd"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
