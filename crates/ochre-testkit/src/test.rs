//! Builds a kernel file, runs it at each stage, and says which stage is the first to go wrong.

use std::fmt;
use std::sync::{Arc, OnceLock};

use ochre_clc::Environment;
use ochre_cpu::compile::{Compiler, Schedules, target};
use ochre_device::DeviceKind;
use ochre_device::Request;
use ochre_fuzz::file::{Contents, Run};
use ochre_fuzz::launch::headers;
use ochre_fuzz::reference::{self, Interpretation};
use ochre_ir::Module;
use ochre_llvm::Cpu;
use ochre_opt::Program;
use ochre_runtime::DeviceId;

use crate::execute::Job;
use crate::launch;
use crate::variant::Variant;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The directives, the front end or the linker.
    Build,
    /// The interpreter on unoptimised IR. If the kernel is sound, the front end or a built-in is at fault.
    Reference,
    Optimiser,
    /// The vectorizer or the code generator.
    BackEnd,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub stage: Stage,
    pub variant: Option<Variant>,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let variant = self.variant.map(|variant| format!(" ({variant})")).unwrap_or_default();
        write!(f, "{:?}{variant}: {}", self.stage, self.message)
    }
}

/// Blames a stage for the work's error or panic.
pub(crate) fn within<T>(
    stage: Stage,
    variant: Option<Variant>,
    work: impl FnOnce() -> Result<T, String>,
) -> Result<T, Failure> {
    ochre_fuzz::catch(work).map_err(|message| Failure { stage, variant, message })
}

/// A kernel file that has been built.
pub struct Test {
    pub(crate) program: Program,
    pub(crate) runs: Vec<Run>,
}

/// Lends the CPU device's environment.
pub(crate) fn with_environment<T>(work: impl FnOnce(Environment<'_>) -> T) -> T {
    static DEVICE: OnceLock<Arc<DeviceId>> = OnceLock::new();
    let device = DEVICE.get_or_init(|| DeviceId::new(ochre_cpu::device(), DeviceKind::Cpu));
    let (extensions, features) = (device.extensions(), device.features());
    let environment =
        Environment { extensions: &extensions, features: &features, ..Environment::new(ochre_builtins::library()) };
    work(environment)
}

fn front_end(source: &str) -> Result<Module, String> {
    with_environment(|environment| reference::front_end(source, environment))
}

impl Test {
    pub fn from_source(text: &str) -> Result<Test, Failure> {
        Test::build(text, front_end)
    }

    pub fn from_ir(text: &str) -> Result<Test, Failure> {
        Test::build(text, ochre_ir::text::parse)
    }

    /// Reads a `.ir` file as IR, and any other as OpenCL C.
    pub fn from_file(path: &std::path::Path) -> Result<Test, Failure> {
        let text = within(Stage::Build, None, || std::fs::read_to_string(path).map_err(|cause| cause.to_string()))?;
        if path.extension().is_some_and(|extension| extension == "ir") {
            return Test::from_ir(&text);
        }
        Test::from_source(&text)
    }

    fn build(text: &str, read: fn(&str) -> Result<Module, String>) -> Result<Test, Failure> {
        let (program, runs) = within(Stage::Build, None, || reference::link(text, read(text)?))?;
        Ok(Test { program, runs })
    }

    pub fn check(&self, variants: &[Variant]) -> Result<(), Failure> {
        for run in &self.runs {
            let reference = self.reference(run)?;
            variants.iter().try_for_each(|&variant| self.check_variant(run, variant, &reference))?;
        }
        Ok(())
    }

    /// Checks that no result depends on the order in which work-items run.
    pub fn check_order(&self) -> Result<(), Failure> {
        self.runs.iter().try_for_each(|run| {
            let reference = self.reference(run)?;
            let backwards = || run.compare(&self.interpret(run, true)?, &reference);
            within(Stage::Reference, None, || backwards().map_err(|fault| format!("run backwards, {fault}")))
        })
    }

    pub(crate) fn jobs<'t>(&'t self, run: &'t Run) -> impl Iterator<Item = Job<'t>> {
        headers(run).into_iter().map(move |header| Job { program: &self.program, run, header, plan: None })
    }

    fn interpret(&self, run: &Run, backwards: bool) -> Result<Contents, String> {
        Interpretation { backwards, ..Interpretation::unoptimised(&self.program, run, target(&Cpu::detect())) }
            .results()
    }

    pub(crate) fn reference(&self, run: &Run) -> Result<Contents, Failure> {
        within(Stage::Reference, None, || {
            let found = self.interpret(run, false)?;
            run.check_expected(&found).map(|()| found)
        })
    }

    fn check_variant(&self, run: &Run, variant: Variant, reference: &Contents) -> Result<(), Failure> {
        let Variant { cpu, effort, knowledge, .. } = variant;
        let facts = |job: &Job| launch::facts(run, job.kernel(), job.header, knowledge);
        let optimiser = || {
            let (mut contents, target) = (run.initial(), target(&cpu));
            for job in self.jobs(run) {
                let module = ochre_opt::specialize(&self.program, run.kernel, &facts(&job), &target, effort);
                ochre_ir::verify(&module)?;
                job.interpret(&module, target, &mut contents)?;
            }
            run.compare(&contents, reference)
        };
        let back_end = || {
            let (mut contents, mut compiled) = (run.initial(), Vec::new());
            for job in self.jobs(run) {
                let facts = facts(&job);
                if compiled.last().is_none_or(|(known, _)| *known != facts) {
                    let request =
                        Request { program: &self.program, kernel: run.kernel, facts: &facts, effort, schedule: "" };
                    let artifact = variant.compiler().compile(request)?;
                    compiled.push((facts, artifact));
                }
                job.execute(&compiled[compiled.len() - 1].1, knowledge.shape, &mut contents)?;
            }
            run.compare(&contents, reference)
        };
        let outcome = within(Stage::BackEnd, Some(variant), back_end);
        if outcome.is_err() || variant.is_thorough {
            within(Stage::Optimiser, Some(variant), optimiser)?;
        }
        outcome
    }

    /// Checks that asking for the schedule which a variant got gives the same code again.
    pub fn check_schedule(&self, variant: Variant) -> Result<(), Failure> {
        self.on_first_run(variant, |request| {
            let chosen = variant.compiler().compile(request)?;
            let schedules = Schedules::Given(chosen.schedule.parse()?);
            let forced = Compiler { schedules, ..variant.compiler() }.compile(request)?;
            let is_same = forced.object == chosen.object;
            is_same
                .then_some(())
                .ok_or(format!("asking for '{}' gives other code: {}", chosen.schedule, forced.schedule))
        })
    }

    /// Checks that a variant gets machine code, without running it.
    pub fn check_compiles(&self, variant: Variant) -> Result<(), Failure> {
        self.on_first_run(variant, |request| variant.compiler().compile(request).map(drop))
    }

    fn on_first_run<T>(&self, variant: Variant, work: impl FnOnce(Request) -> Result<T, String>) -> Result<T, Failure> {
        within(Stage::BackEnd, Some(variant), || {
            let run = &self.runs[0];
            let facts = launch::facts(run, &self.program.kernels()[run.kernel], headers(run)[0], variant.knowledge);
            work(Request {
                program: &self.program,
                kernel: run.kernel,
                facts: &facts,
                effort: variant.effort,
                schedule: "",
            })
        })
    }

    /// A stage of the variant for the first run, as text.
    pub fn listing(&self, variant: Variant, stage: ochre_device::Stage) -> Result<String, Failure> {
        self.on_first_run(variant, |request| variant.compiler().emit(request, stage))
    }
}
