//! Strings the optimiser, the vectorizer and the code generator together.

use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Effort, Module, Target};
use ochre_llvm::{Cpu, Level};
use ochre_opt::Program;
use ochre_profile::Note;
use ochre_runtime::device::{Stage, timed};
use ochre_simd::{Grain, GroupKernel, Machine, Scratch};
use serde::{Deserialize, Serialize};

pub fn target(cpu: &Cpu) -> Target {
    Target {
        gpu: false,
        fma: cpu.has_fma(),
        half_conversion: cpu.has_half_conversion(),
        avx512: cpu.level() == Level::Avx512,
        sub_group_size: ochre_simd::SUB_GROUP_SIZE,
    }
}

/// One variant of a kernel, as the disk cache keeps it.
#[derive(Serialize, Deserialize)]
pub struct Artifact {
    pub object: Vec<u8>,
    scratch: Scratch,
    /// Groups may wait for earlier ones.
    pub groups_wait: bool,
    pub grain: Grain,
}

impl Artifact {
    pub fn scratch_size(&self, header: &Header) -> u64 {
        self.scratch.size(header)
    }
}

pub fn compile(program: &Program, kernel: usize, facts: &Facts, cpu: &Cpu, effort: Effort) -> Result<Artifact, String> {
    let specialised = specialise(program, kernel, facts, cpu, effort);
    let GroupKernel { module, entry, scratch, groups_wait, grain } = vectorize(specialised, facts, cpu, effort)?;
    let object = timed("llvm", || ochre_llvm::object(&module, entry, cpu, effort))?;
    Ok(Artifact { object, scratch, groups_wait, grain })
}

pub fn emit(
    program: &Program,
    kernel: usize,
    facts: &Facts,
    cpu: &Cpu,
    effort: Effort,
    stage: Stage,
) -> Result<String, String> {
    let specialised = specialise(program, kernel, facts, cpu, effort);
    if stage == Stage::Ir {
        return Ok(specialised.to_string());
    }
    let GroupKernel { module, entry, .. } = vectorize(specialised, facts, cpu, effort)?;
    match stage {
        Stage::Ir | Stage::Simd => Ok(module.to_string()),
        Stage::Llvm => ochre_llvm::llvm_text(&module, entry, cpu, effort),
        Stage::Assembly => ochre_llvm::assembly(&module, entry, cpu, effort),
    }
}

pub fn explain(program: &Program, kernel: usize, facts: &Facts, cpu: &Cpu, effort: Effort) -> Vec<Note> {
    ochre_simd::explain(&specialise(program, kernel, facts, cpu, effort), facts, &machine(cpu), effort)
}

fn machine(cpu: &Cpu) -> Machine {
    Machine { vector_bytes: cpu.vector_bytes(), mask_registers: cpu.level() == Level::Avx512 }
}

fn specialise(program: &Program, kernel: usize, facts: &Facts, cpu: &Cpu, effort: Effort) -> Module {
    timed("opt", || ochre_opt::specialize(program, kernel, facts, &target(cpu), effort))
}

fn vectorize(module: Module, facts: &Facts, cpu: &Cpu, effort: Effort) -> Result<GroupKernel, String> {
    let kernel = timed("simd", || ochre_simd::vectorize(module, facts, &machine(cpu), effort));
    if cfg!(debug_assertions) {
        ochre_ir::verify(&kernel.module).map_err(|fault| format!("the vectorizer wrote faulty IR: {fault}"))?;
    }
    Ok(kernel)
}
