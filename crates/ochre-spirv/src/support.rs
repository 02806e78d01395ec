//! What modules may declare: versions, capabilities, extensions and instruction sets. `docs/spirv.md` lists them.

use std::ffi::CStr;

use spirv::Capability::{self, *};
use spirv::{AddressingModel, MemoryModel, Op};

use crate::Result;
use crate::outline::Outline;
use crate::words::Instruction;

/// Each one's major and minor number.
pub const VERSIONS: &[(u32, u32)] = &[(1, 0), (1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (1, 6)];

pub(crate) const OPENCL_STD: &str = "OpenCL.std";

/// The instructions of all sets but the first describe the source, and are skipped.
pub const INSTRUCTION_SETS: &[&CStr] = &[c"OpenCL.std", c"OpenCL.DebugInfo.100", c"DebugInfo", c"SPIRV.debug"];

pub const EXTENSIONS: &[&CStr] = &[
    c"SPV_EXT_optnone",
    c"SPV_EXT_shader_atomic_float16_add",
    c"SPV_EXT_shader_atomic_float_add",
    c"SPV_EXT_shader_atomic_float_min_max",
    c"SPV_INTEL_arbitrary_precision_integers",
    c"SPV_INTEL_bfloat16_conversion",
    c"SPV_INTEL_cache_controls",
    c"SPV_INTEL_fp_fast_math_mode",
    c"SPV_INTEL_global_variable_decorations",
    c"SPV_INTEL_global_variable_host_access",
    c"SPV_INTEL_memory_access_aliasing",
    c"SPV_INTEL_optnone",
    c"SPV_INTEL_subgroups",
    c"SPV_INTEL_unstructured_loop_controls",
    c"SPV_KHR_bit_instructions",
    c"SPV_KHR_expect_assume",
    c"SPV_KHR_integer_dot_product",
    c"SPV_KHR_linkonce_odr",
    c"SPV_KHR_no_integer_wrap_decoration",
    c"SPV_KHR_non_semantic_info",
    c"SPV_KHR_shader_clock",
    c"SPV_KHR_subgroup_rotate",
    c"SPV_KHR_uniform_group_instructions",
];

#[rustfmt::skip]
const CAPABILITIES: &[Capability] = &[
    Addresses, Kernel, Linkage, GenericPointer, UniformDecoration, ShaderClockKHR, GlobalVariableHostAccessINTEL,
    // Hints
    ExpectAssumeKHR, CacheControlsINTEL, FPFastMathModeINTEL, MemoryAccessAliasingINTEL, OptNoneEXT,
    UnstructuredLoopControlsINTEL,
    // Types and arithmetic
    Int8, Int16, Int64, Float16, Float16Buffer, Float64, Vector16, BitInstructions,
    ArbitraryPrecisionIntegersALTERA, BFloat16ConversionINTEL,
    DotProduct, DotProductInputAll, DotProductInput4x8Bit, DotProductInput4x8BitPacked,
    // Atomics
    Int64Atomics, AtomicFloat16AddEXT, AtomicFloat32AddEXT, AtomicFloat64AddEXT,
    AtomicFloat16MinMaxEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT,
    // Images
    ImageBasic, ImageReadWrite, LiteralSampler, Sampled1D, Image1D, SampledBuffer, ImageBuffer,
    // Work-groups and sub-groups
    Groups, GroupUniformArithmeticKHR, SubgroupDispatch, GroupNonUniform, GroupNonUniformVote, GroupNonUniformBallot,
    GroupNonUniformArithmetic, GroupNonUniformClustered, GroupNonUniformShuffle, GroupNonUniformShuffleRelative,
    GroupNonUniformRotateKHR, SubgroupShuffleINTEL, SubgroupBufferBlockIOINTEL, SubgroupImageBlockIOINTEL,
];

/// The numbers of `SPV_INTEL_global_variable_decorations`, which DPC++ writes though it never joined the registry.
pub(crate) mod variable_decorations {
    pub const CAPABILITY: u32 = 6146;
    pub const HOST_ACCESS: u32 = 6147;
    /// How an FPGA is to hold the variable.
    pub const HINTS: [u32; 2] = [6148, 6149];
}

const NESTED_CAPABILITIES: &[Capability] = &[Pipes, DeviceEnqueue];

/// The numbers of a device's capabilities. `nested` is that of [`crate::Options`].
pub fn capabilities(nested: bool) -> Vec<u32> {
    let more = NESTED_CAPABILITIES.iter().filter(|_| nested);
    CAPABILITIES
        .iter()
        .chain(more)
        .map(|&capability| capability as u32)
        .chain([variable_decorations::CAPABILITY])
        .collect()
}

/// Checks what a module needs of a device.
pub(crate) fn check(outline: &Outline, nested: bool) -> Result<()> {
    let is_shader = outline.declares(Shader) && !outline.declares(Kernel);
    require!(!is_shader, "the module is a shader for Vulkan or OpenGL, not an OpenCL kernel");
    check_extensions(outline)?;
    outline.demands.iter().try_for_each(|&demand| check_demand(demand, nested))
}

/// A missing extension explains all else that is unknown in a module, so it is looked for first.
pub(crate) fn check_extensions(outline: &Outline) -> Result<()> {
    for mut demand in outline.demands.iter().copied().filter(|demand| demand.op == Op::Extension) {
        let name = demand.string()?;
        require!(lists(EXTENSIONS, &name), "the device does not have the extension {name:?}");
    }
    Ok(())
}

fn lists(list: &[&CStr], name: &str) -> bool {
    list.iter().any(|known| known.to_bytes() == name.as_bytes())
}

/// Whether an instruction only gives a hint that Ochre has no use for, and defines nothing that others need.
pub(crate) fn is_unused_hint(op: Op) -> bool {
    use Op::*;
    matches!(op, Nop | AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL | LoopControlINTEL)
}

fn check_demand(mut demand: Instruction, nested: bool) -> Result<()> {
    match demand.op {
        Op::Capability if demand.rest == [variable_decorations::CAPABILITY] => {}
        Op::Capability => {
            let capability = demand.named("capability", Capability::from_u32)?;
            // llvm-spirv declares these two for the bit instructions, which shaders had first.
            let is_known = matches!(capability, Shader | Matrix) || capabilities(nested).contains(&(capability as u32));
            require!(is_known, "the device does not have the capability {capability:?}");
        }
        Op::Extension => {}
        Op::ExtInstImport => {
            let (_, name) = (demand.word()?, demand.string()?);
            require!(
                lists(INSTRUCTION_SETS, &name) || name.starts_with("NonSemantic."),
                "the device does not have the instruction set {name:?}"
            );
        }
        _ => {
            let addressing = demand.named("addressing model", AddressingModel::from_u32)?;
            require!(
                addressing == AddressingModel::Physical64,
                "the addressing model is {addressing:?}, and the device needs Physical64 (clang's target spir64)"
            );
            let memory = demand.named("memory model", MemoryModel::from_u32)?;
            require!(memory == MemoryModel::OpenCL, "the memory model is {memory:?}, not OpenCL");
        }
    }
    Ok(())
}
