"""Makes the tests' modules, from OpenCL C and from assembly."""

import sys

import pyopencl as cl
import pytest
from conftest import ROOT

sys.path.insert(0, str(ROOT / "bench"))
import clang_spirv

needs_tools = pytest.mark.skipif(not clang_spirv.is_available(), reason="run it under `scripts/with spirv`")
LEVELS = ["-O0", "-O2"]
CAPABILITIES = "Addresses Kernel Linkage Int8 Int16 Int64 Float64 Vector16 GenericPointer"


def compiled(source, options="-O2", translator_options=""):
    return clang_spirv.from_source(source, f"-cl-std=CL2.0 {options}", translator_options)


def assembled(body, declarations="", *, annotations="", capabilities="", extensions="", modes="", functions=""):
    """A kernel `k`, whose one parameter `%out` points to global `uint`s. `PUT id` stores the next of them.

    Lines may be separated by `;;`. The `uint` constants from `%0u` to `%63u` are declared.
    """
    lines, count = [], 0
    for line in body.replace(";;", "\n").splitlines():
        if line.strip().startswith("PUT"):
            for value in line.split()[1:]:
                lines += [f"%at{count} = OpPtrAccessChain %to_uint %out %{count}u", f"OpStore %at{count} {value}"]
                count += 1
        else:
            lines.append(line)
    parts = [
        *(f"OpCapability {name}" for name in f"{CAPABILITIES} {capabilities}".split()),
        *(f'OpExtension "{name}"' for name in extensions.split()),
        '%std = OpExtInstImport "OpenCL.std" ;; OpMemoryModel Physical64 OpenCL ;; OpEntryPoint Kernel %k "k"',
        modes,
        annotations,
        "%void = OpTypeVoid ;; %bool = OpTypeBool ;; %uchar = OpTypeInt 8 0 ;; %uint = OpTypeInt 32 0",
        "%ulong = OpTypeInt 64 0 ;; %float = OpTypeFloat 32 ;; %to_uint = OpTypePointer CrossWorkgroup %uint",
        "%kernel = OpTypeFunction %void %to_uint",
        *(f"%{number}u = OpConstant %uint {number}" for number in range(64)),
        declarations,
        functions,
        "%k = OpFunction %void None %kernel ;; %out = OpFunctionParameter %to_uint ;; %start = OpLabel",
        *lines,
        "OpReturn ;; OpFunctionEnd",
    ]
    return clang_spirv.from_assembly("\n".join(parts).replace(";;", "\n"))


def program_of(ctx, module):
    """PyOpenCL's own wrapper would go through its cache."""
    return cl.Program(cl._cl._create_program_with_il(ctx, module))
