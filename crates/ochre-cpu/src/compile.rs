//! Strings the optimiser, the vectorizer and the code generator together.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::str::FromStr;
use std::sync::LazyLock;

use ochre_device::{Request, Stage, running, timed};
use ochre_ir::launch::Header;
use ochre_ir::{Effort, Module, Target};
use ochre_llvm::{Cpu, Level};
use ochre_profile::Note;
use ochre_simd::{Config, Grain, GroupKernel, Machine, Schedule, Scratch};
use serde::{Deserialize, Serialize};

use crate::length::Length;

/// For one work-item, with the objects of all its functions.
const MAX_PRIVATE_BYTES: u64 = 1 << 30;
/// The schedule of a kernel that is built for a debugger, in which each work-item does all of its own work.
const ONE_BY_ONE: &str = "lanes=1 tiles=plain pause=off trips=off defer=off stream=off";
/// The most instructions in a kernel whose loops LLVM works on at quick effort.
const LONGEST_QUICK_LOOPS: usize = 1500;

pub fn target(cpu: &Cpu) -> Target {
    let usual = if matches!(cpu.level(), Level::Armv8 | Level::Armv82) { Target::ARM_CPU } else { Target::CPU };
    Target {
        fma: cpu.has_fma(),
        half_conversion: cpu.has_half_conversion(),
        half_arithmetic: cpu.has_half_arithmetic(),
        scale: cpu.level() == Level::Avx512,
        fine_estimates: cpu.level() == Level::Avx512,
        sub_group_size: ochre_simd::SUB_GROUP_SIZE,
        ..usual
    }
}

fn machine(cpu: &Cpu) -> &'static Machine {
    static NEON: LazyLock<Machine> = LazyLock::new(|| Machine::neon(ochre_os::machine::last_cache_size()));
    match cpu.level() {
        Level::Sse42 => &Machine::SSE4_2,
        Level::Avx2 => &Machine::AVX2,
        Level::Avx512 => &Machine::AVX512,
        Level::Armv8 | Level::Armv82 => &NEON,
    }
}

/// One variant of a kernel, as the disk cache keeps it.
#[derive(Serialize, Deserialize)]
pub struct Artifact {
    pub object: Vec<u8>,
    scratch: Scratch,
    /// No less than the code takes of its stack.
    pub stack_bytes: u64,
    /// Groups may wait for earlier ones.
    pub groups_wait: bool,
    pub grain: Grain,
    pub schedule: String,
    pub rivals: Vec<String>,
    pub flushes_denormals: bool,
    pub(crate) length: Option<Length>,
    /// For each that `length` counts.
    pub(crate) cycles_per_instruction: f32,
}

impl Artifact {
    pub fn scratch_size(&self, header: &Header) -> u64 {
        self.scratch.size(header)
    }
}

/// Quick code may lack much, but not its vectors.
fn llvm_effort(kernel: &GroupKernel, request: Request<'_>) -> Effort {
    let is_short = kernel.module.functions.values().map(|it| it.values.len()).sum::<usize>() <= LONGEST_QUICK_LOOPS;
    if kernel.needs_loop_vectors && is_short && !kernel.module.settings.opt_disable {
        Effort::Full
    } else {
        request.effort
    }
}

/// Where the schedules of kernels come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Schedules {
    /// The cost model makes the choices that this leaves open.
    Given(Schedule),
    /// Each kernel gets any, by this seed and its own code.
    Random(u64),
}

impl Default for Schedules {
    fn default() -> Schedules {
        Schedules::Given(Schedule::default())
    }
}

impl FromStr for Schedules {
    type Err = String;

    fn from_str(text: &str) -> Result<Schedules, String> {
        match text.strip_prefix("random:") {
            Some(seed) => seed.parse().map(Schedules::Random).map_err(|_| format!("the seed '{seed}' is no number")),
            None => text.parse().map(Schedules::Given),
        }
    }
}

/// All that compiled code depends on, besides what is asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Compiler {
    pub cpu: Cpu,
    pub schedules: Schedules,
}

impl Compiler {
    pub fn compile(&self, request: Request<'_>) -> Result<Artifact, String> {
        self.compile_changed(request, |_| ())
    }

    /// `change` is given the optimised code of one work-item.
    pub(crate) fn compile_changed(
        &self,
        request: Request<'_>,
        change: impl FnOnce(&mut Module),
    ) -> Result<Artifact, String> {
        let (kernel, length) = self.vectorize(request, change)?;
        let effort = llvm_effort(&kernel, request);
        let GroupKernel { module, entry, scratch, stack_bytes, groups_wait, grain, schedule, rivals, .. } = kernel;
        let object = timed("llvm", || ochre_llvm::object(&module, entry, &self.cpu, effort))?;
        let flushes_denormals = module.settings.denorms_are_zero;
        // A schedule that the user forces stays.
        let rivals =
            rivals.iter().filter(|_| self.schedules == Schedules::default()).map(Schedule::to_string).collect();
        let schedule = schedule.to_string();
        Ok(Artifact {
            object,
            flushes_denormals,
            scratch,
            stack_bytes,
            groups_wait,
            grain,
            schedule,
            rivals,
            length,
            cycles_per_instruction: kernel.cycles_per_instruction,
        })
    }

    pub fn emit(&self, request: Request<'_>, stage: Stage) -> Result<String, String> {
        if stage == Stage::Ir {
            return Ok(self.specialise(request).to_string());
        }
        let (kernel, _) = self.vectorize(request, |_| ())?;
        let (effort, GroupKernel { module, entry, schedule, .. }) = (llvm_effort(&kernel, request), kernel);
        match stage {
            Stage::Ir | Stage::Simd => Ok(format!("// schedule: {schedule}\n{module}")),
            Stage::Llvm => ochre_llvm::llvm_text(&module, entry, &self.cpu, effort),
            Stage::Assembly => ochre_llvm::assembly(&module, entry, &self.cpu, effort),
        }
    }

    pub fn explain(&self, request: Request<'_>) -> Vec<Note> {
        self.with_config(request, |module, config| ochre_simd::explain(&module, config))
    }

    fn specialise(&self, Request { program, kernel, facts, effort, .. }: Request<'_>) -> Module {
        timed("opt", || ochre_opt::specialize(program, kernel, facts, &target(&self.cpu), effort))
    }

    fn with_config<T>(&self, request: Request<'_>, work: impl FnOnce(Module, Config<'_>) -> T) -> T {
        let module = self.specialise(request);
        let schedule = &match &self.schedules {
            _ if !module.debugging.is_empty() => ONE_BY_ONE.parse().expect("it is a schedule"),
            _ if !request.schedule.is_empty() => request.schedule.parse().expect("rivals are printed schedules"),
            Schedules::Given(schedule) => schedule.clone(),
            Schedules::Random(seed) => {
                let ops = Vec::from_iter(module.functions[module.kernels[0].entry].values.values().map(|it| it.op));
                let drawn = Schedule::random(BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, ops)));
                ochre_os::log(format_args!("the schedule that is drawn: {drawn}"));
                drawn
            }
        };
        let (Request { facts, effort, .. }, disabled) = (request, module.settings.disabled);
        work(module, Config { facts, machine: machine(&self.cpu), effort, disabled, schedule })
    }

    fn vectorize(
        &self,
        request: Request<'_>,
        change: impl FnOnce(&mut Module),
    ) -> Result<(GroupKernel, Option<Length>), String> {
        let (length, kernel) = self.with_config(request, |mut module, config| {
            change(&mut module);
            // Crashes and samples are then told by their lines.
            module.settings.debug_info |= running::is_watched();
            if !module.debugging.is_empty() {
                // The kernel's own name is that of the frame inside these loops.
                module.kernels[0].name += "_work_groups";
            }
            (Length::of(&module), timed("simd", || ochre_simd::vectorize(module, config)))
        });
        let private = kernel.scratch.frame_bytes;
        if private > MAX_PRIVATE_BYTES {
            return Err(format!("a work-item needs {private} bytes of private memory, above {MAX_PRIVATE_BYTES}"));
        }
        if cfg!(debug_assertions) {
            ochre_ir::verify(&kernel.module).map_err(|fault| format!("the vectorizer wrote faulty IR: {fault}"))?;
        }
        Ok((kernel, length))
    }
}
