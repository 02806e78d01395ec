//! What the shared passes and the built-in library may know about a device.

use crate::op::named;

named! {
    /// A fact about the target that built-ins branch on. Specialising a kernel folds the branch away.
    Trait {
        Gpu = "gpu",
        /// Fused multiply-add is an instruction. Without it, `Fma` becomes a call into the library.
        Fma = "fma",
        /// Conversion between `F16` and `F32` is an instruction.
        HalfConversion = "half_conversion",
        /// `Scale` exists. `EstimateRecip` and `EstimateRsqrt` are good to 14 bits, keep denormals and take `F64` too.
        Avx512 = "avx512",
        /// The program asks for the same bits on every device, so no estimate may be used.
        Reproducible = "reproducible",
        /// The program was built with `-cl-fast-relaxed-math` or `-cl-unsafe-math-optimizations`.
        RelaxedMath = "relaxed_math",
    }
}

/// The traits of a device. The two that come from build options are in [`crate::Settings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub gpu: bool,
    pub fma: bool,
    pub half_conversion: bool,
    pub avx512: bool,
    /// A power of two, 32 at most.
    pub sub_group_size: u32,
}

impl Target {
    pub fn has(&self, fact: Trait, settings: crate::Settings) -> bool {
        match fact {
            Trait::Gpu => self.gpu,
            Trait::Fma => self.fma,
            Trait::HalfConversion => self.half_conversion,
            Trait::Avx512 => self.avx512,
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
