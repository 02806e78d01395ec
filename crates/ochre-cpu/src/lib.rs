//! Internal to Ochre: the CPU device.

pub mod compile;
mod cores;
mod counting;
mod division;
mod grid;
mod launch;
mod length;
mod loaded;
mod memory;
mod pool;
mod runner;
mod shares;
mod system;
mod tools;
mod transfer;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ochre_device::running::{self, CountSink};
use ochre_device::{
    Allocation, Description, Device, DeviceKind, Error, Placement, Progress, Request, Result, Stage, Stream, Svm,
    Variant, Work, error,
};
use ochre_llvm::Cpu;
use ochre_opt::Program;
use ochre_os::{machine, page_size};
use ochre_profile::Note;

use crate::compile::Compiler;

/// Far more than a GPU has, and still within a core's second cache.
const LOCAL_MEMORY: u64 = 256 << 10;
const MAX_PARAMETER_SIZE: usize = 4096;

pub fn device() -> Arc<dyn Device> {
    Arc::new(Processor::default())
}

#[derive(Default)]
struct Processor {
    description: OnceLock<Description>,
}

/// The compiler for this processor, as `OCHRE_CPU_FEATURES` and `OCHRE_SCHEDULE` change it.
fn compiler() -> Result<&'static Compiler> {
    static COMPILER: OnceLock<Result<Compiler, String>> = OnceLock::new();
    let compiler = COMPILER.get_or_init(|| {
        let [level, schedule] =
            ["OCHRE_CPU_FEATURES", "OCHRE_SCHEDULE"].map(|name| std::env::var(name).unwrap_or_default());
        Cpu::detect().check()?;
        let cpu = match level.as_str() {
            "" => Cpu::detect(),
            level => Cpu::detect().lowered(level).map_err(|cause| format!("OCHRE_CPU_FEATURES: {cause}"))?,
        };
        Ok(Compiler { cpu, schedules: schedule.parse().map_err(|cause| format!("OCHRE_SCHEDULE: {cause}"))? })
    });
    compiler.as_ref().map_err(failure)
}

fn failure(sentence: impl std::fmt::Display) -> Error {
    error!(OutOfResources, "{sentence}")
}

fn load(mut artifact: compile::Artifact) -> Result<loaded::Loaded, String> {
    let object = std::mem::take(&mut artifact.object);
    let code = ochre_llvm::load(&object)?;
    let registration = tools::announce(&code, &object)?;
    Ok(loaded::Loaded::new(artifact, registration, code))
}

fn describe() -> Description {
    let cpu = compiler().map_or_else(|_| Cpu::detect(), |compiler| compiler.cpu);
    let (identity, memory) = (system::identity(), machine::memory_size());
    Description {
        name: identity.name,
        vendor: identity.vendor,
        vendor_id: identity.pci_vendor,
        available: cpu.check().is_ok(),
        target: compile::target(&cpu),
        target_id: format!("{} {:?}", cpu.architecture(), (compiler().ok(), running::is_watched())),
        extensions: vec!["cl_khr_device_enqueue_local_arg_types"],
        queries: Vec::new(),
        compute_units: cores::compute_units(),
        divisible: true,
        clock_mhz: machine::clock_mhz(),
        memory_rate: 0,
        max_work_group_size: grid::MAX_GROUP_SIZE as usize,
        max_work_item_sizes: [grid::MAX_GROUP_SIZE as usize; 3],
        preferred_work_group_multiple: grid::LANES as usize,
        max_groups: [u64::MAX; 3],
        host_memory: true,
        svm: Svm::System,
        pipes: true,
        device_queues: true,
        global_memory: memory,
        // The rest of the process needs some too.
        max_allocation: memory / 10 * 9 / page_size() as u64 * page_size() as u64,
        error_correction: false,
        cache_size: machine::last_cache_size(),
        cache_line: machine::cache_line(),
        local_memory: LOCAL_MEMORY,
        dedicated_local_memory: false,
        max_parameter_size: MAX_PARAMETER_SIZE,
        timer_resolution: 1,
    }
}

impl Device for Processor {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cpu
    }

    fn description(&self) -> &Description {
        self.description.get_or_init(describe)
    }

    fn vector_bytes(&self) -> Option<u32> {
        compiler().ok().map(|compiler| compiler.cpu.vector_bytes())
    }

    fn check(&self, _: &Program) -> Result<()> {
        compiler().map(drop)
    }

    fn compile(&self, request: Request<'_>) -> Result<Vec<u8>> {
        postcard::to_stdvec(&compiler()?.compile(request).map_err(failure)?).map_err(failure)
    }

    fn emit(&self, request: Request<'_>, stage: Stage) -> Result<String> {
        compiler()?.emit(request, stage).map_err(failure)
    }

    fn explain(&self, request: Request<'_>) -> Result<Vec<Note>> {
        Ok(compiler()?.explain(request))
    }

    fn load(&self, compiled: &[u8]) -> Result<Arc<dyn Variant>> {
        Ok(Arc::new(load(postcard::from_bytes(compiled).map_err(failure)?).map_err(failure)?))
    }

    fn count_work(&self, request: Request<'_>, variant: &dyn Variant, report: CountSink) -> Result<()> {
        counting::attach(compiler()?, request, variant, report).map_err(failure)
    }

    fn choose_local_size(&self, _: &Program, _: usize, global_size: [u64; 3]) -> [u32; 3] {
        grid::choose_local_size(global_size)
    }

    fn allocate(&self, size: usize, _: Placement) -> Result<Box<dyn Allocation>> {
        memory::allocate(size)
    }

    fn stream(&self, units: Range<u32>) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Cores { units }))
    }

    fn in_parallel(&self, units: &Range<u32>, work: &(dyn Fn() + Sync)) {
        pool::share(units, units.len(), &|_| work());
    }
}

/// Does each piece of work inside `submit`, so it has no state but its share of the pool.
struct Cores {
    units: Range<u32>,
}

impl Stream for Cores {
    fn is_quick(&self, work: &Work<'_>) -> bool {
        match *work {
            Work::Copy { extent, .. } | Work::Fill { extent, .. } => transfer::is_quick(extent),
            Work::Launch(launch) => launch::is_quick(launch),
        }
    }

    fn seems_quick(&self, work: &Work<'_>) -> bool {
        if let Work::Launch(launch) = work { launch::seems_quick(launch) } else { self.is_quick(work) }
    }

    unsafe fn submit(&self, work: &Work<'_>) -> Result<Progress> {
        // SAFETY: the caller keeps the work's memory valid.
        unsafe {
            match *work {
                Work::Copy { from, to, extent } => transfer::copy(&self.units, from, to, extent),
                Work::Fill { to, extent, pattern } => transfer::fill(&self.units, to, extent, pattern),
                Work::Launch(launch) => launch::run(launch, &self.units)?,
            }
        }
        Ok(Progress::Done)
    }
}
