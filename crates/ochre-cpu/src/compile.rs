//! Strings the optimiser, the vectorizer and the code generator together.

use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Effort, Target};
use ochre_llvm::{Cpu, Level};
use ochre_opt::Program;
use ochre_runtime::device::Stage;
use serde::{Deserialize, Serialize};

pub fn target(cpu: &Cpu) -> Target {
    Target {
        gpu: false,
        fma: cpu.has_fma(),
        half_conversion: cpu.has_half_conversion(),
        fine_estimates: cpu.level() == Level::Avx512,
        sub_group_size: 16,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Artifact {
    pub object: Vec<u8>,
    /// Groups may wait for earlier ones.
    pub groups_wait: bool,
}

impl Artifact {
    pub fn scratch_size(&self, _: &Header) -> u64 {
        0
    }
}

pub fn compile(_: &Program, _: usize, _: &Facts, _: &Cpu, _: Effort) -> Result<Artifact, String> {
    Err("the vectorizer is not connected yet".into())
}

pub fn emit(_: &Program, _: usize, _: &Facts, _: &Cpu, _: Effort, _: Stage) -> Result<String, String> {
    Err("the vectorizer is not connected yet".into())
}
