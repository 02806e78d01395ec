//! What the shared passes and the built-in library may know about a device: a table of capabilities and costs.

use crate::op::named;

named! {
    /// A fact that built-ins branch on: the field of [`Target`] with this name, or a build option. Specialising a
    /// kernel folds the branch away.
    Trait {
        Fma = "fma",
        HalfConversion = "half_conversion",
        HalfArithmetic = "half_arithmetic",
        Scale = "scale",
        FineEstimates = "fine_estimates",
        FloatFunctions = "float_functions",
        IndependentThreads = "independent_threads",
        FreeOrdering = "free_ordering",
        AlignedImages = "aligned_images",
        Textures = "textures",
        RequiredSubGroupSize = "required_sub_group_size",
        /// The program asks for the same bits on every device, so no estimate may be used.
        Reproducible = "reproducible",
        /// The program was built with `-cl-fast-relaxed-math` or `-cl-unsafe-math-optimizations`.
        RelaxedMath = "relaxed_math",
    }
}

/// No pass asks what kind of device this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// Fused multiply-add is an instruction. Without it, `Fma` becomes a call into the library.
    pub fma: bool,
    /// Conversion between `F16` and `F32` is an instruction.
    pub half_conversion: bool,
    /// So is all arithmetic on `F16`.
    pub half_arithmetic: bool,
    /// [`crate::Binary::Scale`] exists.
    pub scale: bool,
    /// `EstimateRecip` and `EstimateRsqrt` are good to 14 bits, keep denormals and take `F64` too.
    pub fine_estimates: bool,
    /// Those two, and the estimates of `exp2`, `log2`, `sin` and `cos`, are good to about 22 bits for normal `F32`.
    pub float_functions: bool,
    /// A float that is out of range becomes the nearest integer, and not the least.
    pub saturating_casts: bool,
    /// Where denormals are flushed, those of `F64` are too.
    pub flushes_doubles: bool,
    /// A result is flushed if it is below the least normal number before it is rounded, and not after.
    pub flushes_before_rounding: bool,
    /// Each work-item is a thread. A barrier is one instruction, and those of a sub-group may drift apart.
    pub independent_threads: bool,
    /// An atomic operation that acquires and releases costs little more than a relaxed one.
    pub free_ordering: bool,
    /// An image's pixels are aligned to their size, as they need not be in memory that the program lends.
    pub aligned_images: bool,
    /// [`crate::Op::Filter`] exists.
    pub textures: bool,
    /// Kernels can call functions of the host.
    pub host_calls: bool,
    /// Arithmetic on 64 bits takes two instructions, so indices are best kept in 32.
    pub narrow_integers: bool,
    /// A private array in memory is far slower than one in registers.
    pub slow_private_memory: bool,
    /// The back end itself unrolls loops by the factors that pragmas ask for.
    pub unrolls_by_factors: bool,
    /// One of [`Target::SUB_GROUP_SIZES`]: the device's usual size or, after [`Target::for_kernel`], the kernel's own.
    pub sub_group_size: u32,
    /// The kernel has asked for that size, so `get_max_sub_group_size` gives it even in a smaller work-group.
    pub required_sub_group_size: bool,
}

impl Target {
    /// The sizes of sub-groups that a kernel may ask for, on every device.
    pub const SUB_GROUP_SIZES: [u32; 3] = [8, 16, 32];

    /// A processor with nothing special. A device starts from this or from one of the next two.
    pub const CPU: Target = Target {
        fma: true,
        half_conversion: true,
        half_arithmetic: false,
        scale: false,
        fine_estimates: false,
        float_functions: false,
        saturating_casts: false,
        flushes_doubles: true,
        flushes_before_rounding: false,
        independent_threads: false,
        free_ordering: true,
        aligned_images: false,
        textures: false,
        host_calls: true,
        narrow_integers: false,
        slow_private_memory: false,
        unrolls_by_factors: false,
        sub_group_size: 16,
        required_sub_group_size: false,
    };

    /// AArch64 treats floats at the ends of their range in its own way.
    pub const ARM_CPU: Target = Target { saturating_casts: true, flushes_before_rounding: true, ..Target::CPU };

    pub const GPU: Target = Target {
        half_arithmetic: true,
        float_functions: true,
        saturating_casts: true,
        flushes_doubles: false,
        independent_threads: true,
        free_ordering: false,
        aligned_images: true,
        textures: true,
        host_calls: false,
        narrow_integers: true,
        slow_private_memory: true,
        unrolls_by_factors: true,
        sub_group_size: 32,
        ..Target::CPU
    };

    /// The target as one kernel sees it.
    pub fn for_kernel(&self, kernel: &crate::Kernel) -> Target {
        Target {
            sub_group_size: kernel.sub_group_size().unwrap_or(self.sub_group_size),
            required_sub_group_size: kernel.required_sub_group_size.is_some(),
            ..*self
        }
    }

    /// Checks the size of sub-groups that a kernel asks for.
    pub fn check_sub_group_size(wanted: i128) -> Result<u32, String> {
        let size = Target::SUB_GROUP_SIZES.into_iter().find(|&size| wanted == size.into());
        size.ok_or_else(|| format!("the device's sub-groups have 8, 16 or 32 work-items, not {wanted}"))
    }

    pub fn has(&self, fact: Trait, settings: crate::Settings) -> bool {
        match fact {
            Trait::Fma => self.fma,
            Trait::HalfConversion => self.half_conversion,
            Trait::HalfArithmetic => self.half_arithmetic,
            Trait::Scale => self.scale,
            Trait::FineEstimates => self.fine_estimates,
            Trait::FloatFunctions => self.float_functions,
            Trait::IndependentThreads => self.independent_threads,
            Trait::FreeOrdering => self.free_ordering,
            Trait::AlignedImages => self.aligned_images,
            Trait::Textures => self.textures && !settings.reproducible,
            Trait::RequiredSubGroupSize => self.required_sub_group_size,
            Trait::Reproducible => settings.reproducible,
            Trait::RelaxedMath => settings.relaxed_math && !settings.reproducible,
        }
    }
}

/// How long every stage may spend on a variant of a kernel. Both efforts give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Effort {
    /// For a first launch, which somebody is waiting for.
    Quick,
    /// For a kernel that has run long enough to repay it.
    Full,
}
