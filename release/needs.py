"""What the prepared programs need of the system, read from the programs themselves."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

OLDEST_GLIBC = 28
GLIBC = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
}


class Needs(NamedTuple):
    glibc: int
    """The minor version."""
    libraries: set[str]
    """Those that are no part of glibc."""

    @property
    def is_portable(self) -> bool:
        return self.glibc == OLDEST_GLIBC and self.libraries <= {"libgcc_s.so.1"}


def of(prepared: Path) -> Needs:
    programs = [prepared / "ochre", *prepared.glob("*.so")]
    text = subprocess.check_output(["objdump", "-p", *programs], text=True, env={**os.environ, "LC_ALL": "C"})
    versions = map(int, re.findall(r"\bGLIBC_2\.(\d+)", text))
    return Needs(max(OLDEST_GLIBC, *versions), set(re.findall(r"NEEDED +(\S+)", text)) - GLIBC)
