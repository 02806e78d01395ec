//! The table of AArch64.

use crate::processor::cpu::{Architecture, Cpu, Feature, Level};

/// Each row has Rust's name and LLVM's, the level, and whether the level requires it.
macro_rules! features {
    ($(($rust:tt, $llvm:literal, $level:ident, $required:literal),)*) => {
        &[$(Feature {
            name: $llvm,
            level: Level::$level,
            required: $required,
            #[cfg(target_arch = "aarch64")]
            detect: || std::arch::is_aarch64_feature_detected!($rust),
            #[cfg(not(target_arch = "aarch64"))]
            detect: || false,
        },)*]
    };
}

pub const ARCHITECTURE: Architecture = Architecture {
    name: "AArch64",
    triple: c"aarch64-unknown-linux-gnu",
    baseline: "generic",
    levels: &[(Level::Armv8, "armv8"), (Level::Armv82, "armv8.2")],
    features: features![
        ("neon", "neon", Armv8, true),
        ("lse", "lse", Armv82, true),
        ("rcpc", "rcpc", Armv82, false),
        ("fp16", "fullfp16", Armv82, false),
        ("dotprod", "dotprod", Armv82, false),
        ("i8mm", "i8mm", Armv82, false),
        // For its exclusive or of three operands, and that with a rotation.
        ("sha3", "sha3", Armv82, false),
    ],
    habits,
    // LLVM's generic model is of a core that runs in order, for which it spends registers on hiding latencies.
    tuning: |_| "neoverse-n1",
    linking: super::linking::LINKING,
};

/// The lowest level may be a Cortex-A53, which can get a 64-bit multiply-add wrong straight after a load or store.
fn habits(cpu: &Cpu) -> &'static [&'static str] {
    if cpu.level() == Level::Armv8 { &["fix-cortex-a53-835769"] } else { &[] }
}
