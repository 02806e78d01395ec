//! Runs kernel files on a driver as a program would, until they are hot, and compares every launch.
//!
//! The driver lives in a [`worker`] process, so that a crash or a hang fails one kernel alone. `OCHRE_HOT` has the
//! first launch order the full variant, which the driver compiles in the background with the range and the integer
//! arguments folded. Its log tells when that code has run. Each launch starts from the same bytes: the first has to give
//! the interpreter's result, and all others the first one's.

mod campaign;
mod log;
mod opencl;
mod process;
pub mod worker;

use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

pub use campaign::{Campaign, Tally};
use ochre_clc::Environment;
use ochre_ir::Target;
use ochre_opt::Program;
use process::Process;

use crate::file::{Contents, Run, directives, has_directive};
use crate::generate::RANDOM_SCHEDULES;
use crate::reference::{self, Interpretation};
use crate::{Node, catch, gist};

/// A GPU starts to count time at the second launch, and tries each of three forms three times. Groups at the edges of
/// a range go through the same again.
const MOST_LAUNCHES: u32 = 40;

/// Asks a device for the two things that the results of exact arithmetic depend on.
const PROBE: &str = "kernel void k(global uint *answers) {
#ifdef FP_FAST_FMAF
    answers[0] = 1;
#endif
    answers[1] = get_max_sub_group_size();
}
// options: -cl-std=CL3.0 -cl-opt-disable
// run: global=64 answers=[0, 0]";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Device {
    Cpu,
    Gpu,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// No kernel is at fault: the driver cannot be loaded, or has no such device.
    Start,
    /// The file, the front end or the interpreter.
    Reference,
    Build,
    FirstLaunch,
    /// The background compiler, or a launch after the first.
    Hot,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub stage: Stage,
    pub message: String,
    /// The schedule of the latest variant, if that was drawn at random.
    pub schedule: Option<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {}", self.stage, self.message)
    }
}

fn at(stage: Stage) -> impl Fn(String) -> Failure {
    move |message| Failure { stage, message, schedule: None }
}

/// What was compared for a kernel that passed.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    pub is_interpreted: bool,
    /// The schedules that were raced against the first code.
    pub rivals: u32,
}

#[derive(Clone)]
pub struct Settings {
    pub library: PathBuf,
    /// The build of this program that holds the driver.
    pub worker: PathBuf,
    pub device: Device,
    /// How long one step may take before it counts as hung.
    pub patience: Duration,
    /// On the CPU, launches go on until a rival has been raced. No schedule is then forced.
    pub races: bool,
}

impl Settings {
    /// Whether the worker is for AArch64, which this process need not be.
    fn is_on_arm(&self) -> std::io::Result<bool> {
        const MACHINE_FIELD: u64 = 18;
        const AARCH64: u16 = 183;
        let mut machine = [0; 2];
        File::open(&self.worker)?.read_exact_at(&mut machine, MACHINE_FIELD)?;
        Ok(u16::from_le_bytes(machine) == AARCH64)
    }
}

/// Checks one kernel at a time.
pub struct Checker {
    settings: Settings,
    /// A process for each set of environment variables that a file has asked for, with its device's traits.
    processes: HashMap<String, (Process, Target)>,
}

impl Checker {
    pub fn new(settings: Settings) -> Checker {
        Checker { settings, processes: HashMap::new() }
    }

    pub fn check(&mut self, source: &str) -> Result<Coverage, Failure> {
        let mut variables = directives(source, "variable");
        if self.settings.races {
            variables.retain(|line| !line.starts_with("OCHRE_SCHEDULE"));
            variables.push("OCHRE_RACE=1".into());
        }
        let variables = variables.join("\n");
        let (process, target) = match self.processes.entry(variables.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(start(&self.settings, &variables).map_err(at(Stage::Start))?),
        };
        let outcome = check_runs(process, *target, source);
        let outcome = outcome.map_err(|failure| Failure { schedule: process.progress().schedule.clone(), ..failure });
        // After a fault, a GPU is of no more use to its process, and a compilation may still be running.
        if outcome.as_ref().is_err_and(|failure| failure.stage != Stage::Reference) {
            self.processes.remove(&variables);
        }
        outcome
    }

    /// Shrinks a kernel while it fails in the same way and `goes_on` says so. Returns its file.
    pub fn reduce(&mut self, mut tree: Node, failure: &mut Failure, goes_on: impl Fn() -> bool) -> String {
        let signature = |failure: &Failure| (failure.stage, gist(&failure.message));
        let wanted = signature(failure);
        // Any change to the kernel would draw another schedule.
        let schedule = failure.schedule.clone().unwrap_or(RANDOM_SCHEDULES.to_owned());
        let mut smallest = tree.source();
        tree.reduce(&mut |source| {
            let source = source.replacen(RANDOM_SCHEDULES, &schedule, 1);
            let found = goes_on().then(|| self.check(&source).err()).flatten();
            found
                .filter(|found| signature(found) == wanted)
                .map(|found| (*failure, smallest) = (found, source))
                .is_some()
        });
        self.processes.clear();
        smallest
    }
}

fn build(source: &str, fma: bool) -> Result<(Program, Vec<Run>), String> {
    let environment = Environment { fma, ..Environment::new(ochre_builtins::library()) };
    catch(|| reference::link(source, reference::front_end(source, environment)?))
}

fn start(settings: &Settings, variables: &str) -> Result<(Process, Target), String> {
    let is_on_arm = settings.is_on_arm().map_err(|cause| format!("cannot read {:?}: {cause}", settings.worker))?;
    // Kernel files name the levels of x86-64, so that a seed is the same kernel everywhere.
    let levels = if is_on_arm {
        &[("FEATURES=sse4.2", "FEATURES=armv8"), ("FEATURES=avx2", "FEATURES=armv8.2")][..]
    } else {
        &[]
    };
    let variables = levels.iter().fold(variables.to_owned(), |text, (x86, arm)| text.replace(x86, arm));
    let mut process = Process::start(settings, &variables)?;
    let (program, runs) = build(PROBE, false)?;
    process.build(PROBE)?;
    process.prepare(&program, &runs[0])?;
    let answers = process.launch()?.ok_or("the first launch gave no results")?.concat();
    let (fma, sub_group_size) = (answers[0] != 0, answers[4].into());
    let usual = match settings.device {
        Device::Gpu => Target::GPU,
        Device::Cpu if is_on_arm => Target::ARM_CPU,
        Device::Cpu => Target::CPU,
    };
    Ok((process, Target { fma, sub_group_size, ..usual }))
}

fn check_runs(process: &mut Process, target: Target, source: &str) -> Result<Coverage, Failure> {
    let (program, runs) = build(source, target.fma).map_err(at(Stage::Reference))?;
    let is_interpreted = !has_directive(source, "reference", "first launch");
    process.build(source).map_err(at(Stage::Build))?;
    for run in &runs {
        let interpret = || catch(|| Interpretation::unoptimised(&program, run, target).results());
        let reference = is_interpreted.then(interpret).transpose().map_err(at(Stage::Reference))?;
        process.prepare(&program, run).map_err(at(Stage::Build))?;
        let first = launch_first(process, run, reference.as_ref()).map_err(at(Stage::FirstLaunch))?;
        launch_until_hot(process, run, &first).map_err(at(Stage::Hot))?;
    }
    Ok(Coverage { is_interpreted, rivals: process.progress().rivals() })
}

fn launch_first(process: &mut Process, run: &Run, reference: Option<&Contents>) -> Result<Contents, String> {
    let first = process.launch()?.ok_or("the first launch gave no results")?;
    run.check_expected(&first)?;
    reference.map_or(Ok(()), |reference| run.compare(&first, reference))?;
    Ok(first)
}

fn launch_until_hot(process: &mut Process, run: &Run, first: &Contents) -> Result<(), String> {
    for launch in 2..=MOST_LAUNCHES {
        process.wait_for_compilers()?;
        if launch > 2 && process.progress().is_handing_over() {
            // The compiler's thread hands its code over just after it has logged it, and may be waiting for a core.
            std::thread::sleep(Duration::from_micros(1 << launch.min(20)));
        }
        if let Some(found) = process.launch()? {
            let code = if process.progress().has_run_hot() { "hot" } else { "still quick" };
            run.compare(&found, first).map_err(|fault| format!("{fault} in launch {launch}, {code}"))?;
        }
        if process.progress().has_run_everything() {
            return Ok(());
        }
    }
    // A variant for the groups at an edge may have given way to another before all of its forms had run.
    process.wait_for_compilers()?;
    let is_hot = process.progress().has_run_hot();
    is_hot.then_some(()).ok_or_else(|| format!("no full variant has run after {MOST_LAUNCHES} launches"))
}
