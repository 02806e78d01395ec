"""What DPC++ writes and clang does not: Intel's extensions, and some liberties with the specification."""

import signal
import subprocess
import sys

import numpy as np
import pyopencl as cl
import pytest
from conftest import DEVICE
from modules import assembled, needs_tools, program_of

pytestmark = needs_tools
LANE = {
    "annotations": "OpDecorate %lane_id BuiltIn SubgroupLocalInvocationId",
    "modes": "OpExecutionMode %k SubgroupSize 8",
    "capabilities": "SubgroupDispatch SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL",
    "extensions": "SPV_INTEL_subgroups",
    "declarations": """%to_lane = OpTypePointer Input %uint ;; %lane_id = OpVariable %to_lane Input
        %uint2 = OpTypeVector %uint 2""",
}


@pytest.fixture
def results(ctx, run):
    """Runs a module on the numbers from 100 on, and gives the first words."""

    def launch(module, count, items=1):
        out = np.arange(100, 164, dtype=np.uint32)
        run(program_of(ctx, module).build().k, (items,), (items,), out)
        return out[:count].tolist()

    return launch


def test_aliasing_hints_are_skipped(results):
    module = assembled(
        """%next = OpPtrAccessChain %to_uint %out %1u ;; %last = OpPtrAccessChain %to_uint %out %2u
        OpCopyMemory %last %out Aligned|AliasScopeINTELMask|NoAliasINTELMask 4 %list %list
        OpStore %next %7u AliasScopeINTELMask %list""",
        annotations="""%domain = OpAliasDomainDeclINTEL ;; %scope = OpAliasScopeDeclINTEL %domain
        %list = OpAliasScopeListDeclINTEL %scope""",
        capabilities="MemoryAccessAliasingINTEL FPFastMathModeINTEL",
        extensions="SPV_INTEL_memory_access_aliasing SPV_INTEL_fp_fast_math_mode",
    )
    assert results(module, 3) == [100, 7, 100]


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_built_in_variable_in_global_memory_is_read_through_a_cast(results, is_constant):
    cast = "%first = OpSpecConstantOp %to_id Bitcast %sizes" if is_constant else "%first = OpBitcast %to_id %sizes"
    module = assembled(
        f"""{"" if is_constant else cast} ;; %second = OpPtrAccessChain %to_id %first %1u
        %x = OpLoad %ulong %first ;; %y = OpLoad %ulong %second ;; %a = OpUConvert %uint %x ;; %b = OpUConvert %uint %y
        PUT %a %b""",
        f"""%ulong3 = OpTypeVector %ulong 3 ;; %to_ids = OpTypePointer CrossWorkgroup %ulong3
        %to_id = OpTypePointer CrossWorkgroup %ulong ;; %sizes = OpVariable %to_ids CrossWorkgroup
        {cast if is_constant else ""}""",
        annotations="OpDecorate %sizes BuiltIn GlobalSize",
    )
    assert results(module, 2, items=5) == [5, 1]


@pytest.mark.parametrize("member", ["%undef", "%1u"])
def test_a_local_variable_may_start_as_undefined_members_only(ctx, results, member):
    module = assembled(
        "%first = OpBitcast %to_local %pair ;; OpStore %first %7u ;; %a = OpLoad %uint %first ;; PUT %a",
        f"""%both = OpTypeStruct %uint %uint ;; %to_both = OpTypePointer Workgroup %both
        %to_local = OpTypePointer Workgroup %uint ;; %undef = OpUndef %uint
        %start_as = OpConstantComposite %both %undef {member} ;; %pair = OpVariable %to_both Workgroup %start_as""",
    )
    if member == "%undef":
        assert results(module, 1) == [7]
    else:
        with pytest.raises(cl.RuntimeError, match="cannot have an initializer"):
            program_of(ctx, module).build()


@pytest.mark.parametrize(
    ("shuffle", "order"),
    [
        ("INTEL %uint %low %2u", [2] * 8),
        ("XorINTEL %uint %low %1u", [1, 0, 3, 2, 5, 4, 7, 6]),
        ("DownINTEL %uint %low %high %3u", range(3, 11)),
        ("UpINTEL %uint %low %high %3u", range(5, 13)),
    ],
)
def test_shuffles_and_blocks(results, shuffle, order):
    body = f"""%both = OpSubgroupBlockReadINTEL %uint2 %out ;; %lane = OpLoad %uint %lane_id
        %low = OpCompositeExtract %uint %both 0 ;; %high = OpCompositeExtract %uint %both 1
        %moved = OpSubgroupShuffle{shuffle} ;; %pair = OpCompositeConstruct %uint2 %moved %lane
        OpSubgroupBlockWriteINTEL %out %pair"""
    assert results(assembled(body, **LANE), 16, items=8) == [100 + index for index in order] + list(range(8))


def test_a_clock_does_not_run_backwards(results):
    module = assembled(
        """%before = OpReadClockKHR %ulong %3u ;; %halves = OpReadClockKHR %uint2 %3u
        %after = OpBitcast %ulong %halves ;; %passed = OpISub %ulong %after %before
        %parts = OpBitcast %uint2 %passed ;; %high = OpCompositeExtract %uint %parts 1 ;; PUT %high""",
        "%uint2 = OpTypeVector %uint 2",
        capabilities="ShaderClockKHR",
        extensions="SPV_KHR_shader_clock",
    )
    assert results(module, 1) == [0]


ODD = {"capabilities": "ArbitraryPrecisionIntegersINTEL", "extensions": "SPV_INTEL_arbitrary_precision_integers"}


@pytest.mark.parametrize("bits", [3, 12, 24, 33, 56])
def test_integers_of_odd_widths_wrap_and_keep_their_sign(results, bits):
    module = assembled(
        """%three = OpUConvert %odd %3u ;; %one = OpUConvert %odd %1u ;; %minus = OpISub %odd %one %three
        %wide = OpUConvert %ulong %minus ;; %a = OpBitCount %uint %wide ;; %b = OpSConvert %uint %minus
        %half = OpShiftRightArithmetic %odd %minus %one ;; %c = OpSConvert %uint %half
        %square = OpIMul %odd %minus %minus ;; %d = OpUConvert %uint %square
        %less = OpSLessThan %bool %minus %one ;; %e = OpSelect %uint %less %1u %0u
        %least = OpExtInst %odd %std s_min %minus %one ;; %f = OpSConvert %uint %least
        PUT %a %b %c %d %e %f""",
        f"%odd = OpTypeInt {bits} 0",
        **ODD,
    )
    assert results(module, 6) == [bits - 1, 2**32 - 2, 2**32 - 1, 4, 1, 2**32 - 2]


def test_an_integer_of_an_odd_width_takes_only_its_own_bytes(results):
    module = assembled(
        """%first = OpBitcast %to_odd %out ;; %old = OpLoad %odd %first ;; %new = OpNot %odd %old
        %bytes = OpBitcast %uchar3 %new ;; %turned = OpVectorShuffle %uchar3 %bytes %bytes 2 1 0
        %back = OpBitcast %odd %turned ;; OpStore %first %back""",
        "%odd = OpTypeInt 24 0 ;; %to_odd = OpTypePointer CrossWorkgroup %odd ;; %uchar3 = OpTypeVector %uchar 3",
        **ODD,
    )
    assert results(module, 2) == [(255 - 100) << 16 | 0xFFFF, 101]


def test_an_instruction_that_would_count_the_spare_bits_is_refused(ctx):
    body = "%one = OpUConvert %odd %1u ;; %zeros = OpExtInst %odd %std clz %one"
    with pytest.raises(cl.RuntimeError, match="does not have this instruction for 24-bit integer"):
        program_of(ctx, assembled(body, "%odd = OpTypeInt 24 0", **ODD)).build()


LAUNCH = """import sys, pyopencl as cl
ctx = cl.Context(cl.get_platforms()[0].get_devices(getattr(cl.device_type, sys.argv[1].upper()))[:1])
kernel = cl.Program(cl._cl._create_program_with_il(ctx, sys.stdin.buffer.read())).build().k
kernel(cl.CommandQueue(ctx), (1,), None, cl.Buffer(ctx, 0, 4)).wait()"""


def test_a_failed_assertion_is_printed_and_ends_the_process():
    types = ["%text", "%text", "%uint", "%text", *["%ulong"] * 6]
    parameters = " ;; ".join(f"%p{index} = OpFunctionParameter {name}" for index, name in enumerate(types))
    module = assembled(
        """%x = OpPtrCastToGeneric %text %name ;; %n = OpUConvert %ulong %5u
        %none = OpFunctionCall %void %fail %x %x %9u %x %n %n %n %n %n %n""",
        f"""%letter = OpConstant %uint 120 ;; %name = OpVariable %to_uint CrossWorkgroup %letter
        %text = OpTypePointer Generic %uint ;; %report = OpTypeFunction %void {" ".join(types)}""",
        annotations='OpDecorate %fail LinkageAttributes "__devicelib_assert_fail" Import',
        functions=f"%fail = OpFunction %void None %report ;; {parameters} ;; OpFunctionEnd",
    )
    done = subprocess.run([sys.executable, "-c", LAUNCH, DEVICE], input=module, capture_output=True, check=False)
    assert b"x:9: x: global id: [5,5,5], local id: [5,5,5] Assertion `x` failed." in done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (-signal.SIGABRT, b"")
