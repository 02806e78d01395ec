"""Makes SPIR-V with other people's tools: clang 15, llvm-spirv 15 and spirv-as. `scripts/with spirv` installs them.

OCHRE_SPIRV_MODULES names a folder that keeps each module that is made, for a machine that lacks the tools.
"""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

TOOLS = ("clang-15", "llvm-as-15", "llvm-spirv-15", "spirv-as")
EXTENSIONS = (
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_subgroup_rotate",
)
CLANG = "clang-15 -target spir64 -x cl -S -emit-llvm -Xclang -no-opaque-pointers -w"
# llvm-spirv cannot translate all that the vectorizers make. These options count only after the level.
SCALAR = ("-fno-vectorize", "-fno-slp-vectorize")
# Nor `freeze`, which changes no defined value.
FREEZE = re.compile(rb"= freeze (.+) ([^ ,\n]+)(,.*)?$", re.MULTILINE)


def is_available() -> bool:
    return "OCHRE_SPIRV_MODULES" in os.environ or all(map(shutil.which, TOOLS))


def pipe(command: Sequence[str], given: bytes) -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


def kept(recipe: object, make: Callable[[], bytes]) -> bytes:
    if not (folder := os.environ.get("OCHRE_SPIRV_MODULES")):
        return make()
    path = Path(folder, hashlib.sha256(repr(recipe).encode()).hexdigest()[:24] + ".spv")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(make())
    return path.read_bytes()


def from_source(source: str, options: str, translator_options: str = "") -> bytes:
    """`options` are clang's, such as `-O2 -cl-std=CL3.0`."""

    def make() -> bytes:
        text = pipe([*CLANG.split(), *options.split(), *SCALAR, "-o", "-", "-"], source.encode())
        bitcode = pipe(["llvm-as-15"], FREEZE.sub(rb"= bitcast \1 \2 to \1\3", text))
        extensions = "--spirv-ext=" + ",".join(f"+{name}" for name in EXTENSIONS)
        return pipe(["llvm-spirv-15", extensions, *translator_options.split(), "-o", "-"], bitcode)

    return kept((source, options, translator_options), make)


def from_assembly(text: str, version: str = "1.4") -> bytes:
    command = ["spirv-as", "--target-env", f"spv{version}", "-o", "-", "-"]
    return kept((text, version), lambda: pipe(command, text.encode()))
