//! The table of x86-64.

use crate::processor::cpu::{Architecture, Cpu, Feature, Level};

/// Each row has Rust's name and LLVM's, the level, and whether the level requires it.
macro_rules! features {
    ($(($rust:tt, $llvm:literal, $level:ident, $required:literal),)*) => {
        &[$(Feature {
            name: $llvm,
            level: Level::$level,
            required: $required,
            #[cfg(target_arch = "x86_64")]
            detect: || std::arch::is_x86_feature_detected!($rust),
            #[cfg(not(target_arch = "x86_64"))]
            detect: || false,
        },)*]
    };
}

pub const ARCHITECTURE: Architecture = Architecture {
    name: "x86-64",
    triple: c"x86_64-unknown-linux-gnu",
    baseline: "x86-64",
    levels: &[(Level::Sse42, "sse4.2"), (Level::Avx2, "avx2"), (Level::Avx512, "avx512")],
    features: features![
        ("sse4.2", "sse4.2", Sse42, true),
        ("popcnt", "popcnt", Sse42, false),
        ("avx2", "avx2", Avx2, true),
        ("fma", "fma", Avx2, true),
        ("f16c", "f16c", Avx2, true),
        ("bmi2", "bmi2", Avx2, false),
        ("lzcnt", "lzcnt", Avx2, false),
        ("movbe", "movbe", Avx2, false),
        ("bmi1", "bmi", Avx2, false),
        ("avx512f", "avx512f", Avx512, true),
        ("avx512bw", "avx512bw", Avx512, true),
        ("avx512cd", "avx512cd", Avx512, true),
        ("avx512dq", "avx512dq", Avx512, true),
        ("avx512vl", "avx512vl", Avx512, true),
        ("avx512vbmi", "avx512vbmi", Avx512, false),
        ("avx512vbmi2", "avx512vbmi2", Avx512, false),
        ("avx512vnni", "avx512vnni", Avx512, false),
        ("avx512bitalg", "avx512bitalg", Avx512, false),
        ("avx512vpopcntdq", "avx512vpopcntdq", Avx512, false),
        ("gfni", "gfni", Avx512, false),
    ],
    // Without this, LLVM takes AVX2's gathers apart into branches, even where they were chosen on purpose.
    habits: |_| &["fast-gather"],
    tuning,
    linking: super::linking::LINKING,
};

fn tuning(cpu: &Cpu) -> &'static str {
    match (cpu.level(), cpu.amd) {
        (Level::Avx2, true) => "znver3",
        (Level::Avx512, true) => "znver4",
        (Level::Avx2, false) => "skylake",
        (Level::Avx512, false) => "icelake-server",
        _ => "generic",
    }
}

/// Whether this process runs on one of AMD's designs.
pub fn is_amd() -> bool {
    #[cfg(target_arch = "x86_64")]
    return matches!(&std::arch::x86_64::__cpuid(0).ebx.to_le_bytes(), b"Auth" | b"Hygo");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
