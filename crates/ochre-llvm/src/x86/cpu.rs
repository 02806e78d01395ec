//! What the processor can do, from CPUID.

use std::arch::x86_64::__cpuid;

/// The families of vector instructions that Ochre compiles for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    Sse42,
    /// With FMA and F16C.
    Avx2,
    /// The F, BW, CD, DQ and VL parts.
    Avx512,
}

struct Feature {
    /// As Rust and LLVM both spell it.
    name: &'static str,
    /// The lowest level that uses it.
    level: Level,
    /// Whether that level cannot do without it.
    required: bool,
    detect: fn() -> bool,
}

macro_rules! features {
    ($(($name:tt, $level:ident, $required:literal),)*) => {
        &[$(Feature {
            name: $name,
            level: Level::$level,
            required: $required,
            detect: || std::arch::is_x86_feature_detected!($name),
        },)*]
    };
}

const FEATURES: &[Feature] = features![
    ("sse4.2", Sse42, true),
    ("popcnt", Sse42, false),
    ("avx2", Avx2, true),
    ("fma", Avx2, true),
    ("f16c", Avx2, true),
    ("bmi2", Avx2, false),
    ("lzcnt", Avx2, false),
    ("movbe", Avx2, false),
    ("bmi1", Avx2, false),
    ("avx512f", Avx512, true),
    ("avx512bw", Avx512, true),
    ("avx512cd", Avx512, true),
    ("avx512dq", Avx512, true),
    ("avx512vl", Avx512, true),
    ("avx512vbmi", Avx512, false),
    ("avx512vbmi2", Avx512, false),
    ("avx512vnni", Avx512, false),
    ("avx512bitalg", Avx512, false),
    ("avx512vpopcntdq", Avx512, false),
    ("gfni", Avx512, false),
];

/// A processor to compile for. Equal values give equal code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cpu {
    level: Level,
    /// A bit for each of `FEATURES` that code may use.
    features: u32,
    /// Whether the design is AMD's, which decides between instructions and never which ones exist.
    amd: bool,
}

fn feature_bits(mut test: impl FnMut(&Feature) -> bool) -> u32 {
    (0..).zip(FEATURES).filter(|(_, feature)| test(feature)).map(|(bit, _)| 1 << bit).sum()
}

impl Cpu {
    /// The processor that this process runs on.
    pub fn detect() -> Cpu {
        let features = feature_bits(|feature| (feature.detect)());
        let is_complete =
            |level: &Level| feature_bits(|feature| feature.required && feature.level <= *level) & !features == 0;
        let level = [Level::Avx512, Level::Avx2].into_iter().find(is_complete).unwrap_or(Level::Sse42);
        let amd = matches!(&__cpuid(0).ebx.to_le_bytes(), b"Auth" | b"Hygo");
        Cpu { level, features, amd }.at_most(level)
    }

    /// This processor without the instructions above a level: `sse4.2`, `avx2` or `avx512`.
    pub fn lowered(&self, level: &str) -> Result<Cpu, String> {
        Ok(self.at_most(match level {
            "sse4.2" => Level::Sse42,
            "avx2" => Level::Avx2,
            "avx512" => Level::Avx512,
            _ => return Err(format!("'{level}' is not a level of CPU features: use sse4.2, avx2 or avx512")),
        }))
    }

    fn at_most(&self, level: Level) -> Cpu {
        let features = self.features & feature_bits(|feature| feature.level <= level);
        Cpu { level: level.min(self.level), features, amd: self.amd }
    }

    /// Whether the processor has SSE4.2, the least that Ochre runs on.
    pub fn is_supported(&self) -> bool {
        feature_bits(|feature| feature.required && feature.level == Level::Sse42) & !self.features == 0
    }

    pub fn level(&self) -> Level {
        self.level
    }

    /// The size of a vector register.
    pub fn vector_bytes(&self) -> u32 {
        match self.level {
            Level::Sse42 => 16,
            Level::Avx2 => 32,
            Level::Avx512 => 64,
        }
    }

    pub fn has_fma(&self) -> bool {
        self.level >= Level::Avx2
    }

    pub fn has_half_conversion(&self) -> bool {
        self.level >= Level::Avx2
    }

    /// Whether a gather instruction beats a load for each lane.
    pub fn has_fast_gather(&self) -> bool {
        self.level == Level::Avx512 || (self.level == Level::Avx2 && !self.amd)
    }

    pub(super) fn llvm_features(&self) -> String {
        let present = (0..).zip(FEATURES).filter(|(bit, _)| self.features >> bit & 1 != 0);
        let names = present.map(|(_, feature)| if feature.name == "bmi1" { "bmi" } else { feature.name });
        // Without the last, LLVM takes AVX2's gathers apart into branches, even where they were chosen on purpose.
        names.chain(["fast-gather"]).map(|name| format!("+{name}")).collect::<Vec<_>>().join(",")
    }

    pub(super) fn llvm_tuning(&self) -> &'static str {
        match (self.level, self.amd) {
            (Level::Sse42, _) => "generic",
            (Level::Avx2, true) => "znver3",
            (Level::Avx512, true) => "znver4",
            (Level::Avx2, false) => "skylake",
            (Level::Avx512, false) => "icelake-server",
        }
    }
}
