//! Takes a program that was accepted through the stages that a launch would. It is never run.

use fastrand::Rng;
use ochre_cpu::compile::{Compiler, Schedules, target};
use ochre_device::{Request, Stage};
use ochre_ir::Effort;
use ochre_ir::launch::{Facts, Header};
use ochre_llvm::Cpu;
use ochre_opt::Program;

use super::change::pick;

pub fn check(program: &Program, rng: &mut Rng) -> Result<(), String> {
    ochre_ir::verify(program.module()).map_err(|fault| format!("the linked IR is faulty: {fault}"))?;
    if program.kernels().is_empty() {
        return Ok(());
    }
    let kernel = rng.usize(..program.kernels().len());
    if program.usage(kernel).local_bytes > ochre_cpu::device().description().local_memory {
        return Ok(());
    }
    let (cpu, effort) = (*pick(rng, &Cpu::detect().at_each_level()), *pick(rng, &[Effort::Quick, Effort::Full]));
    let mut facts = Facts::default();
    if let Some(size) = pick(rng, &[None, Some([64u32, 1, 1]), Some([3, 5, 2])]) {
        facts.fix(Header::LOCAL_SIZE, &size.map(u32::to_le_bytes).concat());
        facts.fix(Header::ENQUEUED_LOCAL_SIZE, &size.map(u32::to_le_bytes).concat());
        facts.small_range = true;
    }
    let (compiler, request) = (
        Compiler { cpu, schedules: Schedules::default() },
        Request { program, kernel, facts: &facts, effort, schedule: "" },
    );
    // The later a stage, the more it costs, and the less often it is reached.
    match rng.u8(..16) {
        0 => ochre_llvm::load(&compiler.compile(request)?.object).map(drop),
        1..6 => compiler.emit(request, Stage::Simd).map(drop),
        _ => ochre_ir::verify(&ochre_opt::specialize(program, kernel, &facts, &target(&cpu), effort)),
    }
}
