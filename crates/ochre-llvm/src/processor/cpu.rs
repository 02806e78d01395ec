//! A processor to compile for, and the tables that describe an architecture.

use std::ffi::CStr;

use crate::elf::Linking;
use crate::{aarch64, x86};

/// The families of instructions that Ochre compiles for. Within an architecture, each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    Sse42,
    /// With FMA and F16C.
    Avx2,
    /// The F, BW, CD, DQ and VL parts.
    Avx512,
    /// NEON, as every AArch64 processor has it.
    Armv8,
    /// With atomic instructions, and often with arithmetic on halves and dot products.
    Armv82,
}

pub struct Architecture {
    pub name: &'static str,
    pub triple: &'static CStr,
    /// LLVM's name for a processor with none of the features.
    pub baseline: &'static str,
    /// From the lowest up, each with the name that users give it.
    pub levels: &'static [(Level, &'static str)],
    pub features: &'static [Feature],
    /// LLVM's names for how it is to use a processor, beside what that has.
    pub habits: fn(&Cpu) -> &'static [&'static str],
    /// LLVM's name for the design to arrange code for.
    pub tuning: fn(&Cpu) -> &'static str,
    pub linking: Linking,
}

pub struct Feature {
    /// As LLVM spells it.
    pub name: &'static str,
    /// The lowest level that uses it.
    pub level: Level,
    /// Whether that level cannot do without it.
    pub required: bool,
    /// Whether the processor that this process runs on has it.
    pub detect: fn() -> bool,
}

/// The architecture of this process.
pub const HOST: &Architecture = if cfg!(target_arch = "aarch64") { &aarch64::ARCHITECTURE } else { &x86::ARCHITECTURE };

impl Architecture {
    fn feature_bits(&self, mut test: impl FnMut(&Feature) -> bool) -> u32 {
        (0..).zip(self.features).filter(|(_, feature)| test(feature)).map(|(bit, _)| 1 << bit).sum()
    }

    fn is_complete(&self, level: Level, features: u32) -> bool {
        self.feature_bits(|feature| feature.required && feature.level <= level) & !features == 0
    }
}

impl Level {
    pub(crate) fn architecture(self) -> &'static Architecture {
        match self {
            Level::Sse42 | Level::Avx2 | Level::Avx512 => &x86::ARCHITECTURE,
            Level::Armv8 | Level::Armv82 => &aarch64::ARCHITECTURE,
        }
    }
}

/// Equal values give equal code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cpu {
    level: Level,
    /// A bit for each of the architecture's features that code may use.
    features: u32,
    /// Whether the design is AMD's, which decides between instructions and never which ones exist.
    pub(crate) amd: bool,
}

impl Cpu {
    /// The processor that this process runs on.
    pub fn detect() -> Cpu {
        let features = HOST.feature_bits(|feature| (feature.detect)());
        let highest = HOST.levels.iter().rfind(|&&(level, _)| HOST.is_complete(level, features));
        let &(level, _) = highest.unwrap_or(&HOST.levels[0]);
        Cpu { level, features, amd: x86::is_amd() }.at_most(level)
    }

    /// A processor with every feature of a level, which need not be of this process's architecture.
    pub fn of_level(level: Level) -> Cpu {
        Cpu { level, features: u32::MAX, amd: false }.at_most(level)
    }

    /// This processor without the instructions above the level of this name.
    pub fn lowered(&self, name: &str) -> Result<Cpu, String> {
        let levels = self.level.architecture().levels;
        let Some(&(level, _)) = levels.iter().find(|&&(_, own)| own == name) else {
            let mut names = Vec::from_iter(levels.iter().map(|&(_, name)| name));
            let last = names.pop().unwrap_or_default();
            return Err(format!("'{name}' is not a level of CPU features: use {} or {last}", names.join(", ")));
        };
        Ok(self.at_most(level))
    }

    /// This processor at each level that it has, the highest first.
    pub fn at_each_level(&self) -> Vec<Cpu> {
        let levels = self.level.architecture().levels.iter().rev().filter(|&&(level, _)| level <= self.level);
        levels.map(|&(level, _)| self.at_most(level)).collect()
    }

    fn at_most(&self, level: Level) -> Cpu {
        let features = self.features & level.architecture().feature_bits(|feature| feature.level <= level);
        Cpu { level: level.min(self.level), features, amd: self.amd }
    }

    /// Fails if the processor lacks even the lowest level.
    pub fn check(&self) -> Result<(), String> {
        let architecture = self.level.architecture();
        let (lowest, name) = architecture.levels[0];
        match architecture.is_complete(lowest, self.features) {
            true => Ok(()),
            false => Err(format!("Ochre needs a processor with {}", name.to_uppercase())),
        }
    }

    pub fn architecture(&self) -> &'static str {
        self.level.architecture().name
    }

    pub fn level(&self) -> Level {
        self.level
    }

    /// The size of a vector register.
    pub fn vector_bytes(&self) -> u32 {
        match self.level {
            Level::Sse42 | Level::Armv8 | Level::Armv82 => 16,
            Level::Avx2 => 32,
            Level::Avx512 => 64,
        }
    }

    pub fn has_fma(&self) -> bool {
        self.level != Level::Sse42
    }

    pub fn has_half_conversion(&self) -> bool {
        self.level != Level::Sse42
    }

    pub fn has_half_arithmetic(&self) -> bool {
        self.has("fullfp16")
    }

    pub(crate) fn has(&self, feature: &str) -> bool {
        self.feature_names().any(|name| name == feature)
    }

    fn feature_names(&self) -> impl Iterator<Item = &'static str> {
        let numbered = (0..).zip(self.level.architecture().features);
        numbered.filter(|(bit, _)| self.features >> bit & 1 != 0).map(|(_, feature)| feature.name)
    }

    pub(super) fn llvm_features(&self) -> String {
        let names = self.feature_names().chain((self.level.architecture().habits)(self).iter().copied());
        names.map(|name| format!("+{name}")).collect::<Vec<_>>().join(",")
    }
}
