//! From a linked program to PTX. Nothing here needs a GPU.

use std::sync::OnceLock;

use ochre_device::{Error, Request, Result, Stage, bail, error, timed};
use ochre_gpu::{Form, Machine, Schedule, Schedules};
use ochre_ir::analysis::ControlFlow;
use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Effort, Module, ParamKind, Target};
use ochre_llvm::{Gpu, Ptx};
use ochre_opt::Program;
use ochre_profile::Note;
use serde::{Deserialize, Serialize};

use crate::kernel::{add_wait, frame_bytes, private_frames};
use crate::occupancy::{Crowd, crowd, few_blocks, pair, tiers};
use crate::parallel;
use crate::target::{self, MAX_PRIVATE_BYTES};

pub const TARGET: Target = Target { sub_group_size: 32, ..Target::GPU };

/// A launch of so many work-items fills any GPU several times over, and shows that the program has much work of this kind.
const LARGE_LAUNCH: u64 = 1 << 20;
/// The work-items that one with a loop counts as.
const WEIGHT_OF_A_LOOP: u64 = 16;

/// All that compiled code depends on.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub gpu: Gpu,
    pub multiprocessors: u32,
    /// The local memory that a group may have.
    pub local_bytes: u64,
}

impl Model {
    /// An H100 under CUDA 12.
    pub const OFFLINE: Model =
        Model { gpu: Gpu { architecture: 90, ptx_version: 80 }, multiprocessors: 132, local_bytes: 226 << 10 };

    pub fn machine(self) -> Machine {
        Machine { local_bytes: self.local_bytes, ..target::machine(self.multiprocessors) }
    }

    /// Names this model and the choice of schedules, for the disk cache.
    pub fn id(self) -> String {
        format!("{self:?}, {:?}", schedules().ok())
    }
}

/// A variant in PTX, or in machine code as the disk cache keeps it.
#[derive(Serialize, Deserialize)]
pub struct Compiled<Code> {
    pub name: String,
    /// Ways to run it that give the same results. The first is the one to start with.
    pub forms: Vec<CompiledForm<Code>>,
    /// Whether the parameter is the launch record's address, and not the record.
    pub indirect_record: bool,
    /// `OCHRE_GPU_SCHEDULE` has chosen its form, so there is no race.
    pub is_forced: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CompiledForm<Code> {
    pub schedule: Schedule,
    /// For ever larger blocks, whose threads have ever fewer registers.
    pub tiers: Vec<CompiledTier<Code>>,
}

#[derive(Serialize, Deserialize)]
pub struct CompiledTier<Code> {
    pub most_threads: u32,
    pub code: Code,
    pub entry: String,
    /// The dynamic shared memory that it needs besides that of its arguments.
    pub dynamic_local_bytes: u32,
    pub takes_dynamic_memory: bool,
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

/// Programs time their first launches to tune themselves, and a launch cannot move to better code while it runs. So even
/// a quick variant is fully optimised; it only knows less of the launch, and has one form.
fn optimizing_effort(request: Request<'_>) -> Effort {
    if request.program.module().settings.opt_disable { request.effort } else { Effort::Full }
}

fn optimize(request: Request<'_>, model: Model) -> Module {
    timed("opt", || {
        let effort = optimizing_effort(request);
        let mut module = ochre_opt::specialize(request.program, request.kernel, request.facts, &TARGET, effort);
        ochre_gpu::narrow_sub_groups(&mut module, request.facts, &model.machine());
        ochre_gpu::make_room_for_overruns(&mut module, request.facts, &model.machine());
        ochre_gpu::mark_whole_warps(&mut module.functions[module.kernels[0].entry], request.facts, &model.machine());
        module
    })
}

fn forms(module: Module, request: Request<'_>, model: Model) -> Result<Vec<Form>> {
    let schedules = schedules()?;
    let make =
        |schedules| ochre_gpu::forms(module, request.facts, optimizing_effort(request), &model.machine(), schedules);
    Ok(match request.effort {
        Effort::Quick => make(Schedules::First),
        Effort::Full => timed("merge", || make(schedules)),
    })
}

/// The largest group in which the kernel has all the registers that it wants.
pub fn largest_good_group(program: &Program, kernel: usize, model: Model) -> u32 {
    let request = Request { program, kernel, facts: &Facts::default(), effort: Effort::Quick, schedule: "" };
    ochre_gpu::largest_good_group(&optimize(request, model), &model.machine()).min(Gpu::MAX_GROUP_SIZE)
}

/// Whether code for a launch's own local size might put several groups into a warp.
pub fn may_pack(header: &Header, model: Model) -> bool {
    let groups = [0, 1, 2].map(|dim| header.end_group[dim] - header.first_group[dim]);
    ochre_gpu::packing(header.local_size, &model.machine()).is_some_and(|packing| packing.rows_for(groups) > 1)
}

pub fn is_large_launch(header: &Header, has_loops: bool) -> bool {
    let weight = if has_loops { WEIGHT_OF_A_LOOP } else { 1 };
    header.global_size.into_iter().fold(weight, u64::saturating_mul) >= LARGE_LAUNCH
}

/// A small kernel's full variant is soon compiled, and may have forms that are much faster.
pub fn merits_full_variant(request: Request<'_>, header: &Header, model: Model) -> bool {
    request.facts.local_size().is_some() && {
        let module = optimize(request, model);
        let has_loops = module.functions.values().any(|function| !ControlFlow::new(function).loops.is_empty());
        ochre_gpu::is_small(&module) && is_large_launch(header, has_loops)
    }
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

/// `finish` makes the code to keep of each text of PTX.
pub fn compile<Code: AsRef<[u8]> + Send + Sync>(
    request: Request<'_>,
    model: Model,
    finish: impl Fn(String) -> Result<Code> + Sync,
) -> Result<Compiled<Code>> {
    let (machine, kernel) = (&model.machine(), &request.program.kernels()[request.kernel]);
    let has_local_arguments = kernel.params.iter().any(|param| param.kind == ParamKind::Local);
    let lower = |form: &Form| {
        let lower_tier = |&most_threads: &u32| {
            let with_copies = ochre_gpu::copy_tables(&form.module, most_threads, machine);
            let module = with_copies.as_ref().unwrap_or(&form.module);
            let mut ptx = timed("llvm", || ochre_llvm::ptx(module, &model.gpu, &form.facts)).map_err(failed)?;
            add_wait(&mut ptx.text, model.gpu.architecture);
            let blocks = few_blocks(&form.facts, most_threads, ptx.dynamic_local_bytes, machine);
            let private_bytes = private_bytes(&ptx.text)?;
            let crowd = (blocks.is_none() && !has_local_arguments)
                .then(|| crowd(module, most_threads, machine).or_else(|| pair(form, most_threads, machine)));
            let mut crowded = None;
            if let Some(Crowd { blocks, spills }) = crowd.flatten() {
                let spills_little = |code: &Code| {
                    frame_bytes(code.as_ref()).is_none_or(|frame| frame <= private_bytes.saturating_add(spills))
                };
                crowded = Some(finish(ptx.bounded(most_threads, Some(blocks)))?).filter(spills_little);
            }
            let code = crowded.map_or_else(|| finish(ptx.bounded(most_threads, blocks)), Ok)?;
            let Ptx { entry, dynamic_local_bytes, .. } = ptx;
            let takes_dynamic_memory = has_local_arguments || dynamic_local_bytes > 0;
            Ok(CompiledTier { most_threads, code, entry, dynamic_local_bytes, takes_dynamic_memory, private_bytes })
        };
        Ok(CompiledForm { schedule: form.schedule, tiers: parallel::map(&tiers(form, machine), lower_tier)? })
    };
    let module = optimize(request, model);
    Ok(Compiled {
        name: kernel.name.clone(),
        indirect_record: kernel.record_size > Gpu::MAX_DIRECT_RECORD,
        is_forced: schedules()? != Schedules::Proposed,
        forms: parallel::map(&forms(module, request, model)?, lower)?,
    })
}

/// The notes are on the form with one work-item to a thread.
pub fn explain(request: Request<'_>, model: Model) -> Result<Vec<Note>> {
    let module = optimize(request, model);
    // LLVM unrolls too, and so may take an array out of memory after all.
    let keeps_arrays = module.functions.values().any(|function| !function.slots.is_empty())
        && compile(request, model, Ok)?.forms[0].tiers[0].private_bytes > 0;
    Ok(ochre_gpu::explain(&module, request.facts, &model.machine(), keeps_arrays))
}

pub fn emit(request: Request<'_>, stage: Stage, model: Model) -> Result<String> {
    match stage {
        Stage::Ir => Ok(optimize(request, model).to_string()),
        Stage::Simd => bail!(InvalidValue, "a GPU runs work-items as threads, so it has no vectorized stage"),
        Stage::Llvm => {
            let text = |form: &Form| ochre_llvm::gpu_llvm_text(&form.module, &model.gpu, &form.facts);
            forms(optimize(request, model), request, model)?.iter().map(text).collect::<Result<_, _>>().map_err(failed)
        }
        Stage::Assembly => {
            // A launch's forms are all shown. With no range there is no launch, and the first will do.
            let shown = if request.facts.read(Header::END_GROUP, 8).is_some() { usize::MAX } else { 1 };
            let forms = compile(request, model, Ok)?.forms.into_iter().take(shown);
            Ok(forms.filter_map(|mut form| Some(form.tiers.pop()?.code)).collect())
        }
    }
}
