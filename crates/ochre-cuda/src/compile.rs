//! From a linked program to PTX. Nothing here needs a GPU.

use std::sync::OnceLock;

use ochre_device::{Error, Request, Result, Stage, bail, error, timed};
use ochre_gpu::{Form, Machine, Schedule, Schedules};
use ochre_ir::{Effort, Module, Target};
use ochre_llvm::Gpu;
use ochre_profile::Note;
use serde::{Deserialize, Serialize};

use crate::kernel::private_frames;
use crate::target::{self, MAX_PRIVATE_BYTES};

pub const TARGET: Target = Target { sub_group_size: 32, ..Target::GPU };

/// All that compiled code depends on.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub gpu: Gpu,
    pub multiprocessors: u32,
}

impl Model {
    /// An H100 under CUDA 12.
    pub const OFFLINE: Model = Model { gpu: Gpu { architecture: 90, ptx_version: 80 }, multiprocessors: 132 };

    pub fn machine(self) -> Machine {
        target::machine(self.multiprocessors)
    }

    /// Names this model and the choice of schedules, for the disk cache.
    pub fn id(self) -> String {
        format!("{self:?}, {:?}", schedules().ok())
    }
}

/// A variant in PTX.
#[derive(Serialize, Deserialize)]
pub struct Compiled {
    /// Ways to run it that give the same results. The first is the one to start with.
    pub forms: Vec<PtxForm>,
    /// Whether the parameter is the launch record's address, and not the record.
    pub indirect_record: bool,
}

#[derive(Serialize, Deserialize)]
pub struct PtxForm {
    pub ptx: String,
    pub entry: String,
    pub schedule: Schedule,
    /// The dynamic shared memory that it needs besides that of its arguments.
    pub dynamic_local_bytes: u32,
    /// The bytes of private objects that it keeps in memory.
    pub private_bytes: u32,
}

fn failed(cause: String) -> Error {
    error!(OutOfResources, "{cause}")
}

/// What `OCHRE_GPU_SCHEDULE` asks for.
fn schedules() -> Result<Schedules> {
    static CHOICE: OnceLock<Result<Schedules, String>> = OnceLock::new();
    let choice = CHOICE.get_or_init(|| std::env::var("OCHRE_GPU_SCHEDULE").unwrap_or_default().parse());
    choice.clone().map_err(|cause| failed(format!("OCHRE_GPU_SCHEDULE: {cause}")))
}

fn optimize(request: Request<'_>, model: Model) -> Module {
    timed("opt", || {
        let mut module = ochre_opt::specialize(request.program, request.kernel, request.facts, &TARGET, request.effort);
        ochre_gpu::narrow_sub_groups(&mut module, request.facts, &model.machine());
        ochre_gpu::mark_whole_warps(&mut module.functions[module.kernels[0].entry], request.facts, &model.machine());
        module
    })
}

fn forms(request: Request<'_>, model: Model) -> Result<Vec<Form>> {
    let (module, schedules) = (optimize(request, model), schedules()?);
    let make = || ochre_gpu::forms(module, request.facts, request.effort, &model.machine(), schedules);
    Ok(if request.effort == Effort::Full { timed("merge", make) } else { make() })
}

/// NVIDIA's driver accepts some frames that are far too large, and the kernel then faults.
fn private_bytes(ptx: &str) -> Result<u32> {
    private_frames(ptx).try_fold(0u32, |sum, bytes| {
        if bytes > MAX_PRIVATE_BYTES {
            bail!(OutOfResources, "a work-item needs {bytes} bytes of private memory, above {MAX_PRIVATE_BYTES}");
        }
        Ok(sum.saturating_add(bytes as u32))
    })
}

pub fn compile(request: Request<'_>, model: Model) -> Result<Compiled> {
    let lower = |Form { schedule, module, facts }| {
        let ptx = timed("llvm", || ochre_llvm::ptx(&module, &model.gpu, &facts)).map_err(failed)?;
        let (dynamic_local_bytes, private_bytes) = (ptx.dynamic_local_bytes, private_bytes(&ptx.text)?);
        Ok(PtxForm { ptx: ptx.text, entry: ptx.entry, schedule, dynamic_local_bytes, private_bytes })
    };
    Ok(Compiled {
        forms: forms(request, model)?.into_iter().map(lower).collect::<Result<_>>()?,
        indirect_record: request.program.kernels()[request.kernel].record_size > Gpu::MAX_DIRECT_RECORD,
    })
}

/// The notes are on the form with one work-item to a thread.
pub fn explain(request: Request<'_>, model: Model) -> Result<Vec<Note>> {
    let module = optimize(request, model);
    // LLVM unrolls too, and so may take an array out of memory after all.
    let keeps_arrays = module.functions.values().any(|function| !function.slots.is_empty())
        && compile(request, model)?.forms[0].private_bytes > 0;
    Ok(ochre_gpu::explain(&module, request.facts, &model.machine(), keeps_arrays))
}

pub fn emit(request: Request<'_>, stage: Stage, model: Model) -> Result<String> {
    match stage {
        Stage::Ir => Ok(optimize(request, model).to_string()),
        Stage::Simd => bail!(InvalidValue, "a GPU runs work-items as threads, so it has no vectorized stage"),
        Stage::Llvm => {
            let text = |form: &Form| ochre_llvm::gpu_llvm_text(&form.module, &model.gpu, &form.facts);
            forms(request, model)?.iter().map(text).collect::<Result<_, _>>().map_err(failed)
        }
        Stage::Assembly => Ok(compile(request, model)?.forms.into_iter().map(|form| form.ptx).collect()),
    }
}
