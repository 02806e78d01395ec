"""Programs from SPIR-V: their queries, linking, binaries and cache, and what malformed modules get."""

import ctypes
import os
import random
import struct
import subprocess

import numpy as np
import pyopencl as cl
import pytest
import raw
from conftest import LIBRARY, ROOT
from modules import LEVELS, assembled, clang_spirv, compiled, needs_tools, program_of

TRIPLE = "kernel void k(global int *restrict numbers, constant uint *unused) { numbers[get_global_id(0)] *= 3; }"
DECLARATIONS = """typedef struct { int a; float4 b; } S;
S combine(S s, float3 v, local int *p); extern global int counter;"""
CALLEE = "global int counter = 100; S combine(S s, float3 v, local int *p) { s.a += *p; s.b.xyz *= v; return s; }"
CALLER = """kernel void k(global int *out) {
    local int shared;
    shared = 20;
    S before = {1, (float4)2}, after = combine(before, (float3)(1, 2, 3), &shared);
    vstore4((int4)(before.a, after.a, after.b.z, counter), 0, out);
}"""


def test_the_device_lists_what_modules_may_declare(ctx):
    def names(query):
        return [ctypes.string_at(address).decode() for address in raw.query("clGetDeviceInfo", ctx.devices[0], query)]

    assert ctx.devices[0].il_version.split()[:5] == [f"SPIR-V_1.{minor}" for minor in range(5)]
    assert "OpenCL.std" in names(0x12B9)
    assert "SPV_KHR_bit_instructions" in names(0x12BA)
    kernel, shader, capabilities = 6, 1, raw.query("clGetDeviceInfo", ctx.devices[0], 0x12BB, np.uint32)
    assert kernel in capabilities and shader not in capabilities


@needs_tools
def test_a_program_tells_its_module_and_its_arguments(ctx):
    keep_types = "--preserve-ocl-kernel-arg-type-metadata-through-string"
    module = compiled(TRIPLE, "-O2 -cl-kernel-arg-info", keep_types)
    program, info = program_of(ctx, module).build("-cl-kernel-arg-info"), cl.kernel_arg_info
    assert bytes(raw.query("clGetProgramInfo", program, cl.program_info.IL, np.uint8)) == module
    queries = info.NAME, info.TYPE_NAME, info.TYPE_QUALIFIER, info.ADDRESS_QUALIFIER
    assert [[program.k.get_arg_info(index, query) for query in queries] for index in range(2)] == [
        ["numbers", "int*", cl.kernel_arg_type_qualifier.RESTRICT, cl.kernel_arg_address_qualifier.GLOBAL],
        ["unused", "uint*", cl.kernel_arg_type_qualifier.CONST, cl.kernel_arg_address_qualifier.CONSTANT],
    ]


@needs_tools
@pytest.mark.parametrize(("caller", "callee"), [("-O2", "-O0"), ("-O2", "source"), ("source", "-O2")])
def test_modules_link_with_each_other_and_with_sources(ctx, run, caller, callee):
    def unit(text, form):
        source = DECLARATIONS + text
        program = cl.Program(ctx, source) if form == "source" else program_of(ctx, compiled(source, form))
        return program.compile("-cl-std=CL3.0")

    library = cl.link_program(ctx, [unit(CALLEE, callee)], "-create-library")
    library = cl.Program(ctx, ctx.devices, library.binaries)
    out = np.zeros(4, np.int32)
    run(cl.link_program(ctx, [unit(CALLER, caller), library]).k, (1,), None, out)
    assert out.tolist() == [1, 21, 6, 100]


@needs_tools
def test_an_import_that_nothing_defines_is_named(ctx):
    with pytest.raises(cl.RuntimeError, match="function 'combine' is called but never defined"):
        program_of(ctx, compiled(DECLARATIONS + CALLER)).build()


def test_a_stored_binary_with_a_module_runs(ctx, run):
    """It holds a module that stores the specialization constant 7, whose default is 1, and which was set to 42."""
    binary, out = (ROOT / "tests/binaries/format-1-spirv.bin").read_bytes(), np.zeros(1, np.uint32)
    run(cl.Program(ctx, ctx.devices, [binary]).build().k, (1,), None, out)
    assert out.tolist() == [42]


@needs_tools
def test_the_disk_cache_tells_specializations_apart(ctx, run):
    # A module of this size has its IR cached too.
    padding = "\n".join(f"%unused{number} = OpConstant %ulong {number}" for number in range(1000))
    declarations = f"%value = OpSpecConstant %uint 1 ;; {padding}"
    module = assembled("PUT %value", declarations, annotations="OpDecorate %value SpecId 7")
    for value in (5, 6, 5):
        program, out = cl._cl._create_program_with_il(ctx, module), np.zeros(1, np.uint32)
        program.set_specialization_constant(7, struct.pack("I", value))
        program._build(b"", ctx.devices)
        run(cl.Kernel(program, "k"), (1,), None, out)
        assert out.tolist() == [value]


def command(module, folder, *words):
    (folder / "module.spv").write_bytes(module)
    arguments = [LIBRARY.with_name("ochre"), "compile", folder / "module.spv", *words]
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ, check=False)


@needs_tools
def test_the_command_compiles_a_module_in_either_byte_order(tmp_path):
    swapped = np.frombuffer(compiled(TRIPLE), np.uint32).byteswap().tobytes()
    for module in (compiled(TRIPLE), swapped):
        done = command(module, tmp_path, "--emit", "ptx")
        assert (done.returncode, done.stderr) == (0, "")
        assert ".entry ochre_k" in done.stdout


def patched(module, word, value):
    return module[: 4 * word] + struct.pack("I", value) + module[4 * word + 4 :]


NESTED = " ;; ".join(f"%t{depth + 1} = OpTypeArray %t{depth} %1u" for depth in range(300))
DOUBLING = " ;; ".join(
    f"%t{n + 1} = OpTypeArray %t{n} %2u ;; %c{n + 1} = OpConstantComposite %t{n + 1} %c{n} %c{n}" for n in range(36)
)
FAULTS = {
    "is not a multiple of 4": lambda: assembled("") + b"\0",
    "it is SPIR-V 2.0": lambda: patched(assembled(""), 1, 0x20000),
    "is not below the header's bound of 9": lambda: patched(assembled(""), 3, 9),
    "the instruction at word 5 has a word count of 0": lambda: patched(assembled(""), 5, 17),
    "has the unknown opcode 9": lambda: patched(assembled(""), 5, 0x2_0009),
    "the module ends inside a function": lambda: assembled("")[:-4],
    "is a shader for Vulkan": lambda: clang_spirv.from_assembly("OpCapability Shader\nOpMemoryModel Logical GLSL450"),
    "does not have the capability NamedBarrier": lambda: assembled("", capabilities="NamedBarrier"),
    'does not have the extension "SPV_INTEL_inline_assembly"': lambda: assembled(
        "", '%target = OpAsmTargetINTEL %uint "x"', capabilities="AsmINTEL", extensions="SPV_INTEL_inline_assembly"
    ),
    "the addressing model is Physical32": lambda: compiled(TRIPLE, "-O2 -target spir"),
    "is used before it is defined, in the OpIAdd at word": lambda: assembled("%a = OpIAdd %uint %a %1u"),
    "has the type int, not long": lambda: assembled("%a = OpIAdd %ulong %1u %1u"),
    "expected a floating-point type, found int": lambda: assembled("%a = OpFAdd %uint %1u %1u"),
    "has no built-in function sin(int)": lambda: assembled("%a = OpExtInst %uint %std sin %1u"),
    "does not end in a branch or a return": lambda: assembled("%next = OpLabel"),
    "has no value for the block": lambda: assembled("OpBranch %b ;; %b = OpLabel ;; %a = OpPhi %uint %1u %b"),
    "but nothing defines it": lambda: assembled("", annotations="OpDecorate %lost SaturatedConversion"),
    "does not allow recursion": lambda: assembled("%a = OpFunctionCall %void %k %out"),
    "sub-groups have": lambda: assembled("", modes="OpExecutionMode %k SubgroupSize 3"),
    "types nest more than 255 deep": lambda: assembled("", f"%t0 = OpTypeInt 16 0 ;; {NESTED}"),
    "constants and initializers take more than": lambda: assembled(
        "",
        f"""%t0 = OpTypeInt 16 0 ;; %c0 = OpConstant %t0 1 ;; {DOUBLING}
        %pointer = OpTypePointer UniformConstant %t36 ;; %huge = OpVariable %pointer UniformConstant %c36""",
    ),
}


@needs_tools
@pytest.mark.parametrize("cause", FAULTS)
def test_a_malformed_module_gets_its_cause(tmp_path, cause):
    done = command(FAULTS[cause](), tmp_path)
    assert done.returncode == 1
    assert cause in done.stderr


@pytest.mark.parametrize(("given", "cause"), [(b"kernel void k() {}", "it is text"), (b"BC\xc0\xde", "LLVM bitcode")])
def test_what_is_not_spirv_is_refused_at_once(given, cause, capfd):
    os.environ["OCHRE_LOG"] = "1"
    with pytest.raises(cl.LogicError, match="INVALID_VALUE"):
        program_of(cl.Context(cl.get_platforms()[0].get_devices()[:1]), given)
    assert cause in capfd.readouterr().err


@needs_tools
@pytest.mark.parametrize("level", LEVELS)
def test_no_changed_word_brings_the_compiler_down(ctx, level):
    words = np.frombuffer(compiled(DECLARATIONS + CALLEE + CALLER, level), np.uint32)
    chance, built = random.Random(8), 0
    for _ in range(600):
        mutant, at = words.copy(), chance.randrange(3, len(words))
        mutant[at] = chance.choice([chance.randrange(words[3]), mutant[at] ^ 1 << chance.randrange(32), 0xFFFF_FFFF])
        try:
            cl._cl._create_program_with_il(ctx, mutant.tobytes())._build(b"", ctx.devices)
            built += 1
        except cl.Error as error:
            assert error.code in (cl.status_code.INVALID_VALUE, cl.status_code.BUILD_PROGRAM_FAILURE)
            assert "bug" not in str(error), f"word {at} as {mutant[at]}"
    assert 0 < built < 600
