"""The instructions, decorations and execution modes that clang's modules do not have."""

import struct

import numpy as np
import pyopencl as cl
import pytest
from modules import assembled, needs_tools, program_of

pytestmark = needs_tools
ALL_ONES = 0xFFFF_FFFF
PAIR = "%pair = OpTypeStruct %uint %uint"
IDS = {
    "annotations": "OpDecorate %ids BuiltIn LocalInvocationId",
    "declarations": """%ulong3 = OpTypeVector %ulong 3 ;; %to_ids = OpTypePointer Input %ulong3
        %to_id = OpTypePointer Input %ulong ;; %ids = OpVariable %to_ids Input""",
}


@pytest.fixture
def results(ctx, run):
    """Runs a module on zeros, and gives the first words."""

    def launch(module, count, items=1, dtype=np.uint32):
        out = np.zeros(64, np.uint32)
        run(program_of(ctx, module).build().k, (items,), (items,), out)
        return out.view(dtype)[:count].tolist()

    return launch


def test_remainders_take_the_sign_of_one_operand_or_the_other(results):
    module = assembled(
        """%m7 = OpSNegate %uint %7u ;; %m3 = OpSNegate %uint %3u
        %a = OpSRem %uint %m7 %3u ;; %b = OpSMod %uint %m7 %3u ;; %c = OpSMod %uint %7u %m3 ;; %d = OpSMod %uint %6u %m3
        %x = OpConvertSToF %float %m7 ;; %y = OpConvertSToF %float %3u
        %rem = OpFRem %float %x %y ;; %mod = OpFMod %float %x %y
        %e = OpConvertFToS %uint %rem ;; %f = OpConvertFToS %uint %mod
        PUT %a %b %c %d %e %f"""
    )
    assert results(module, 6, dtype=np.int32) == [-1, 2, -2, 0, -1, 2]


@pytest.mark.parametrize(
    ("op", "want"),
    [("IAddCarry", [1, 1]), ("ISubBorrow", [5, 1]), ("UMulExtended", [ALL_ONES - 5, 2])]
    + [("SMulExtended", [ALL_ONES - 5, ALL_ONES])],
)
def test_results_in_two_halves(results, op, want):
    body = f"""%m2 = OpSNegate %uint %2u ;; %both = Op{op} %pair %3u %m2
        %low = OpCompositeExtract %uint %both 0 ;; %high = OpCompositeExtract %uint %both 1 ;; PUT %low %high"""
    assert results(assembled(body, PAIR), 2) == want


def test_bit_instructions_and_dot_products(results):
    module = assembled(
        """%a = OpBitFieldInsert %uint %bytes %5u %4u %8u ;; %b = OpBitFieldSExtract %uint %bytes %24u %4u
        %c = OpBitFieldUExtract %uint %bytes %24u %4u ;; %d = OpBitReverse %uint %6u ;; %e = OpBitCount %uint %bytes
        %vector = OpBitcast %uchar4 %bytes ;; %f = OpSDot %uint %vector %vector
        %g = OpUDot %uint %bytes %bytes PackedVectorFormat4x8Bit ;; %h = OpSUDot %uint %vector %vector
        %i = OpSDotAccSat %uint %vector %vector %most
        PUT %a %b %c %d %e %f %g %h %i""",
        """%uchar4 = OpTypeVector %uchar 4 ;; %bytes = OpConstant %uint 0xfe030201
        %most = OpConstant %uint 2147483640""",
        capabilities="BitInstructions DotProduct DotProductInput4x8Bit DotProductInput4x8BitPacked",
        extensions="SPV_KHR_bit_instructions SPV_KHR_integer_dot_product",
    )
    want = [0xFE030051, ALL_ONES - 1, 14, 0x6000_0000, 11, 18, 14 + 254 * 254, (14 - 508) & ALL_ONES, 0x7FFF_FFFF]
    assert results(module, 9) == want


def test_structs_that_change_places_in_a_loop(results):
    module = assembled(
        """%first = OpCompositeConstruct %pair %1u %2u ;; OpBranch %loop ;; %loop = OpLabel
        %a = OpPhi %pair %first %start %b %loop ;; %b = OpPhi %pair %second %start %changed %loop
        %round = OpPhi %uint %0u %start %next %loop ;; %next = OpIAdd %uint %round %1u
        %changed = OpCompositeInsert %pair %round %a 1
        %more = OpULessThan %bool %next %4u ;; OpBranchConditional %more %loop %after ;; %after = OpLabel
        %chosen = OpSelect %pair %more %b %a
        %w = OpCompositeExtract %uint %chosen 0 ;; %x = OpCompositeExtract %uint %chosen 1
        %y = OpCompositeExtract %uint %b 0 ;; %z = OpCompositeExtract %uint %b 1 ;; PUT %w %x %y %z""",
        f"{PAIR} ;; %second = OpConstantComposite %pair %10u %20u",
    )
    assert results(module, 4) == [10, 1, 1, 2]


def test_an_array_is_passed_and_returned_as_a_value(results):
    module = assembled(
        """%given = OpFunctionCall %table %patch %constant
        %a = OpCompositeExtract %uint %given 3 ;; %b = OpCompositeExtract %uint %given 39
        %c = OpCompositeExtract %uint %constant 3 ;; PUT %a %b %c""",
        f"""%table = OpTypeArray %uint %40u ;; %signature = OpTypeFunction %table %table
        %constant = OpConstantComposite %table {" ".join(f"%{number}u" for number in range(40))}""",
        functions="""%patch = OpFunction %table None %signature ;; %old = OpFunctionParameter %table ;; %top = OpLabel
        %new = OpCompositeInsert %table %63u %old 3 ;; OpReturnValue %new ;; OpFunctionEnd""",
    )
    assert results(module, 3) == [63, 39, 3]


def test_copies_between_packings_and_of_a_size_that_is_not_constant(results):
    module = assembled(
        """%tight = OpCopyLogical %packed %value ;; %place = OpBitcast %to_packed %out ;; OpStore %place %tight
        %first = OpLoad %uint %out ;; %size = OpBitwiseAnd %uint %first %7u
        %target = OpPtrAccessChain %to_uint %out %2u ;; OpCopyMemorySized %target %out %size""",
        """%loose = OpTypeStruct %uchar %uint ;; %packed = OpTypeStruct %uchar %uint
        %to_packed = OpTypePointer CrossWorkgroup %packed ;; %three = OpConstant %uchar 3
        %word = OpConstant %uint 0x07060504 ;; %value = OpConstantComposite %loose %three %word""",
        annotations="OpDecorate %packed CPacked",
    )
    assert results(module, 12, dtype=np.uint8) == [3, 4, 5, 6, 7, 0, 0, 0, 3, 4, 5, 0]


def test_a_list_through_a_forward_pointer_and_arithmetic_on_its_addresses(results):
    module = assembled(
        """%link = OpAccessChain %to_link %head %0u ;; %next = OpLoad %to_node %link
        %field = OpAccessChain %to_uint %next %1u ;; %a = OpLoad %uint %field ;; %b = OpUConvert %uint %low_bits
        PUT %a %b""",
        """OpTypeForwardPointer %to_node CrossWorkgroup ;; %node = OpTypeStruct %to_node %uint
        %to_node = OpTypePointer CrossWorkgroup %node ;; %to_link = OpTypePointer CrossWorkgroup %to_node
        %null = OpConstantNull %to_node ;; %last = OpConstantComposite %node %null %42u
        %tail = OpVariable %to_node CrossWorkgroup %last ;; %first = OpConstantComposite %node %tail %1u
        %head = OpVariable %to_node CrossWorkgroup %first ;; %mask = OpConstant %ulong 63
        %member = OpSpecConstantOp %to_uint InBoundsAccessChain %head %1u
        %address = OpSpecConstantOp %ulong ConvertPtrToU %member
        %low_bits = OpSpecConstantOp %ulong BitwiseAnd %address %mask""",
        annotations="OpDecorate %head Alignment 64",
    )
    assert results(module, 2) == [42, 8]


def test_rotation_and_a_pointer_into_a_built_in_variable(results):
    module = assembled(
        """%x = OpAccessChain %to_id %ids %0u ;; %wide = OpLoad %ulong %x ;; %id = OpUConvert %uint %wide
        %turned = OpGroupNonUniformRotateKHR %uint %3u %id %1u %2u ;; %more = OpIAdd %uint %id %2u
        %product = OpGroupIMulKHR %uint %2u InclusiveScan %more ;; %tens = OpIMul %uint %product %10u
        %sum = OpIAdd %uint %tens %turned ;; %own = OpPtrAccessChain %to_uint %out %id ;; OpStore %own %sum""",
        capabilities="GroupNonUniformRotateKHR GroupUniformArithmeticKHR",
        extensions="SPV_KHR_subgroup_rotate SPV_KHR_uniform_group_instructions",
        **IDS,
    )
    assert results(module, 4, items=4) == [21, 60, 243, 1202]


def test_floating_point_atomics(results):
    module = assembled(
        """%sum = OpBitcast %to_float %out ;; %a = OpAtomicFAddEXT %float %sum %1u %0u %half
        %second = OpPtrAccessChain %to_float %sum %1u ;; %b = OpAtomicFMaxEXT %float %second %1u %16u %half
        %third = OpPtrAccessChain %to_float %sum %2u ;; %c = OpAtomicFMinEXT %float %third %1u %0u %half""",
        "%to_float = OpTypePointer CrossWorkgroup %float ;; %half = OpConstant %float 0.5",
        capabilities="AtomicFloat32AddEXT AtomicFloat32MinMaxEXT",
        extensions="SPV_EXT_shader_atomic_float_add SPV_EXT_shader_atomic_float_min_max",
    )
    assert results(module, 3, items=5, dtype=np.float32) == [2.5, 0.5, 0]


@pytest.mark.parametrize(
    ("prohibition", "options"),
    [({"modes": "OpExecutionMode %k ContractionOff"}, ""), ({"annotations": "OpDecorate %square NoContraction"}, "")]
    + [({}, "-cl-ochre-reproducible"), ({}, "")],
)
def test_contraction_can_be_forbidden(ctx, run, prohibition, options):
    body = """%bits = OpLoad %uint %out ;; %x = OpBitcast %float %bits ;; %square = OpFMul %float %x %x
        %rest = OpFSub %float %one %square ;; %result = OpBitcast %uint %rest ;; PUT %result"""
    got, fused = np.array([1 + 2**-12], np.float32), np.array([1 + 2**-12], np.float32)
    run(program_of(ctx, assembled(body, "%one = OpConstant %float 1", **prohibition)).build(options).k, (1,), None, got)
    run("kernel void k(global float *p) { *p = 1 - *p * *p; }", (1,), None, fused)
    assert got[0] == (-(2**-11) if prohibition or options else fused[0])


def specialized():
    return assembled(
        """%array = OpVariable %to_array Function ;; %size = OpSizeOf %uint %array
        %low = OpUConvert %uint %wide ;; %bits = OpBitcast %uint %real ;; PUT %size %chosen %low %bits %second""",
        """%count = OpSpecConstant %uint 2 ;; %flag = OpSpecConstantFalse %bool ;; %wide = OpSpecConstant %ulong 7
        %real = OpSpecConstant %float 1 ;; %length = OpSpecConstantOp %uint IMul %count %3u
        %numbers = OpTypeArray %uint %length ;; %to_array = OpTypePointer Function %numbers
        %chosen = OpSpecConstantOp %uint Select %flag %10u %20u ;; %uint2 = OpTypeVector %uint 2
        %both = OpSpecConstantComposite %uint2 %1u %count ;; %doubled = OpSpecConstantOp %uint2 IAdd %both %both
        %second = OpSpecConstantOp %uint CompositeExtract %doubled 1""",
        annotations="""OpDecorate %count SpecId 1 ;; OpDecorate %flag SpecId 2 ;; OpDecorate %wide SpecId 3
        OpDecorate %real SpecId 40""",
        modes="OpExecutionModeId %k LocalSizeId %count %1u %1u",
    )


def test_specialization_constants_hold_from_the_next_build_on_and_in_its_binary(ctx, run):
    def results(program):
        out, kernel = np.zeros(5, np.uint32), cl.Kernel(program, "k")
        size = kernel.get_work_group_info(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, ctx.devices[0])
        run(kernel, size, size, out)
        return [size[0], *out.tolist()]

    program = cl._cl._create_program_with_il(ctx, specialized())
    program._build(b"", ctx.devices)
    for spec_id, value in [(1, struct.pack("I", 9)), (1, struct.pack("I", 5)), (2, b"\x80"), (3, struct.pack("Q", 33))]:
        program.set_specialization_constant(spec_id, value)
    program.set_specialization_constant(40, struct.pack("f", 2))
    assert results(program) == [2, 24, 20, 7, 0x3F80_0000, 4]
    program._build(b"", ctx.devices)
    assert results(program) == [5, 60, 10, 33, 0x4000_0000, 10]
    # This option makes the binary's unit be translated anew.
    loaded = cl.Program(ctx, ctx.devices, program.get_info(cl.program_info.BINARIES)).build("-cl-ochre-reproducible")
    assert results(loaded) == [5, 60, 10, 33, 0x4000_0000, 10]


@pytest.mark.parametrize(("spec_id", "size", "code"), [(4, 4, "INVALID_SPEC_ID"), (3, 4, "INVALID_VALUE")])
def test_a_specialization_constant_has_to_exist_and_fit(ctx, spec_id, size, code):
    with pytest.raises(cl.Error) as failure:
        cl._cl._create_program_with_il(ctx, specialized()).set_specialization_constant(spec_id, bytes(size))
    assert failure.value.code == getattr(cl.status_code, code)


def test_a_required_number_of_sub_groups(ctx, run):
    module = assembled(
        "%count = OpLoad %uint %sub_groups ;; PUT %count",
        "%to_input = OpTypePointer Input %uint ;; %sub_groups = OpVariable %to_input Input",
        annotations="OpDecorate %sub_groups BuiltIn NumSubgroups",
        modes="OpExecutionMode %k SubgroupsPerWorkgroup 2",
        capabilities="SubgroupDispatch",
    )
    kernel, out = program_of(ctx, module).build().k, np.zeros(1, np.uint32)
    assert kernel.get_sub_group_info(ctx.devices[0], cl.kernel_sub_group_info.COMPILE_NUM_SUB_GROUPS) == 2
    run(kernel, (256,), None, out)
    assert out.tolist() == [2]
    with pytest.raises(cl.LogicError, match="INVALID_WORK_GROUP_SIZE"):
        run(kernel, (256,), (256,), out)


def test_a_buffer_may_not_exceed_its_max_byte_offset(ctx):
    kernel = program_of(ctx, assembled("PUT %1u", annotations="OpDecorate %out MaxByteOffset 16")).build().k
    kernel.set_arg(0, cl.Buffer(ctx, 0, 16))
    with pytest.raises(cl.Error) as failure:
        kernel.set_arg(0, cl.Buffer(ctx, 0, 17))
    assert failure.value.code == cl.status_code.MAX_SIZE_RESTRICTION_EXCEEDED
