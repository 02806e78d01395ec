//! Checks as much of the GPU's path as a machine without one can.

use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;
use ochre_cuda::TARGET;
use ochre_gpu::{Form, Machine, Merger, Schedule};
use ochre_ir::launch::Facts;
use ochre_ir::{Effort, Module};
use ochre_llvm::Gpu;

use crate::execute::Job;
use crate::launch::{self, Knowledge};
use crate::test::within;
use crate::{Failure, Stage, Test};

/// An old target that every `ptxas` still knows, and a recent one.
const GPUS: [Gpu; 2] = [Gpu { architecture: 75, ptx_version: 77 }, Gpu { architecture: 90, ptx_version: 80 }];
/// So small that modest ranges fill it.
const MACHINE: Machine = Machine { blocks_per_multiprocessor: 3, ..ochre_cuda::machine(1) };
const FORMS_PER_LAUNCH: usize = 3;

impl Test {
    /// Interprets the code for a GPU, with one work-item to a thread and with several, and assembles its PTX if
    /// `PTXAS` names the assembler. The seed picks among the forms. Returns how many had several work-items.
    pub fn check_gpu(&self, seed: u64) -> Result<usize, Failure> {
        let (mut rng, mut merged) = (Rng::with_seed(seed), 0);
        for run in &self.runs {
            let mut contents = run.initial();
            for (index, job) in self.jobs(run).enumerate() {
                let knowledge = Knowledge { local_size: true, shape: true, values: true };
                let facts = launch::facts(run, job.kernel(), job.header, knowledge);
                let interpret = |job: Job, module: &Module, mut contents| {
                    ochre_ir::verify(module)?;
                    job.interpret(module, TARGET, &mut contents).map(|()| contents)
                };
                let (module, after, forms) = within(Stage::Optimiser, None, || {
                    let module = ochre_opt::specialize(&self.program, run.kernel, &facts, &TARGET, Effort::Full);
                    let after = interpret(job, &module, contents.clone())?;
                    let forms = Merger::new(&module, &facts, &MACHINE).map_or_else(Vec::new, |merger| {
                        let schedules = rng.choose_multiple(merger.legal_schedules(), FORMS_PER_LAUNCH);
                        schedules.into_iter().filter_map(|schedule| merger.apply(schedule)).collect()
                    });
                    let plain = Form { schedule: Schedule::PLAIN, module: module.clone(), facts: facts.clone() };
                    let mut rewritten = plain.ahead(&MACHINE).unwrap_or(plain);
                    rewritten.unroll(Effort::Full);
                    let rewritten =
                        ochre_gpu::copy_tables(&rewritten.module, u32::MAX, &MACHINE).unwrap_or(rewritten.module);
                    interpret(job, &rewritten, contents.clone())
                        .and_then(|found| run.compare(&found, &after))
                        .map_err(|fault| format!("{fault}, with its loops and tables rewritten"))?;
                    let forms: Vec<Form> =
                        forms.into_iter().map(|form: Form| form.ahead(&MACHINE).unwrap_or(form)).collect();
                    // As tightly as can be, and as the range asks.
                    let packed = [true, false].map(|always| ochre_gpu::pack(&module, &facts, &MACHINE, always));
                    let forms = Vec::from_iter(packed.into_iter().flatten().chain(forms).chain(self.first_form(job)));
                    for form in &forms {
                        interpret(Job { plan: Some(form.schedule), ..job }, &form.module, contents.clone())
                            .and_then(|found| run.compare(&found, &after))
                            .map_err(|fault| format!("{fault}, with {}", form.schedule))?;
                    }
                    Ok((module, after, forms))
                })?;
                within(Stage::BackEnd, None, || match (index, forms.first()) {
                    (0, Some(form)) => assemble(&form.module, &form.facts, GPUS[1]),
                    (0, None) => assemble(&module, &facts, GPUS[1]),
                    _ => Ok(()),
                })?;
                (contents, merged) = (after, merged + forms.len());
            }
            within(Stage::BackEnd, None, || {
                let facts = Facts::default();
                let general = ochre_opt::specialize(&self.program, run.kernel, &facts, &TARGET, Effort::Quick);
                assemble(&general, &facts, GPUS[rng.usize(..GPUS.len())])
            })?;
            if self.program.module().settings.reproducible {
                let reference = self.reference(run)?;
                within(Stage::Optimiser, None, || run.compare(&contents, &reference))?;
            }
        }
        Ok(merged)
    }

    /// The packed form that a first launch would get, which knows nothing of the range but the local size.
    fn first_form(&self, job: Job) -> Option<Form> {
        ochre_gpu::packing(job.header.local_size, &MACHINE)?;
        let knowledge = Knowledge { local_size: true, shape: false, values: false };
        let facts = launch::facts(job.run, job.kernel(), job.header, knowledge);
        let module = ochre_opt::specialize(&self.program, job.run.kernel, &facts, &TARGET, Effort::Full);
        ochre_gpu::pack(&module, &facts, &MACHINE, false)
    }
}

fn assemble(module: &Module, facts: &Facts, gpu: Gpu) -> Result<(), String> {
    let ptx = ochre_llvm::ptx(module, &gpu, facts)?.text;
    let Some(assembler) = std::env::var_os("PTXAS") else { return Ok(()) };
    let mut command = Command::new(assembler);
    command.args([&format!("-arch=sm_{}", gpu.architecture), "-O0", "-o", "/dev/null", "-"]);
    let run = |command: &mut Command| {
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let written = child.stdin.take().map_or(Ok(()), |mut input| input.write_all(ptx.as_bytes()));
        child
            .wait_with_output()
            .and_then(|output| if output.status.success() { written.map(|()| output) } else { Ok(output) })
    };
    let output = run(&mut command).map_err(|cause| format!("cannot run ptxas: {cause}"))?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}
