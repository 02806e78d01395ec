"""What the prepared programs need of the system, read from the programs themselves."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

OLDEST_GLIBC = 28
# By the number in an ELF file's header.
PROCESSORS = {62: "x86_64", 183: "aarch64"}
GLIBC = {
    "ld-linux-aarch64.so.1",
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
}


class Needs(NamedTuple):
    processor: str
    """As `uname -m` names it."""
    glibc: int
    """The minor version."""
    libraries: set[str]
    """Those that are no part of glibc."""

    @property
    def is_portable(self) -> bool:
        return self.glibc == OLDEST_GLIBC and self.libraries <= {"libgcc_s.so.1"}


def processor_of(program: Path) -> str:
    with program.open("rb") as file:
        return PROCESSORS[int.from_bytes(file.read(20)[18:], "little")]


def of(prepared: Path) -> Needs:
    programs = [prepared / "ochre", *prepared.glob("*.so")]
    command: list[str | Path] = ["readelf", "--wide", "--dynamic", "--version-info", *programs]
    text = subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})
    versions = map(int, re.findall(r"\bGLIBC_2\.(\d+)", text))
    libraries = set(re.findall(r"\(NEEDED\).*\[(.*)\]", text))
    return Needs(processor_of(programs[0]), max(OLDEST_GLIBC, *versions), libraries - GLIBC)
