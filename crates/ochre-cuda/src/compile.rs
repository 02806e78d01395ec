//! From a linked program to PTX. Nothing here needs a GPU.

use ochre_ir::{Module, Target};
use ochre_llvm::Gpu;
use ochre_runtime::device::{Request, Stage, timed};
use ochre_runtime::{Error, Result, bail, error};
use serde::{Deserialize, Serialize};

pub const TARGET: Target =
    Target { gpu: true, fma: true, half_conversion: true, fine_estimates: false, sub_group_size: 32 };

/// All that compiled code depends on.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub gpu: Gpu,
    pub multiprocessors: u32,
}

impl Model {
    /// An H100 under CUDA 12.
    pub const OFFLINE: Model = Model { gpu: Gpu { architecture: 90, ptx_version: 80 }, multiprocessors: 132 };
}

/// A variant as the disk cache keeps it. NVIDIA's driver has a cache of its own for the machine code.
#[derive(Serialize, Deserialize)]
pub struct Compiled {
    pub ptx: String,
    pub entry: String,
    pub shape: Shape,
}

/// How a variant is launched.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shape {
    /// The dynamic shared memory that it needs besides that of its arguments.
    pub dynamic_local_bytes: u32,
    /// Whether its parameter is the launch record's address, and not the record.
    pub indirect_record: bool,
}

fn failed(cause: String) -> Error {
    error!(OutOfResources, "{cause}")
}

fn optimize(request: Request<'_>) -> Module {
    timed("opt", || ochre_opt::specialize(request.program, request.kernel, request.facts, &TARGET, request.effort))
}

pub fn compile(request: Request<'_>, model: Model) -> Result<Compiled> {
    let module = optimize(request);
    let ptx = timed("llvm", || ochre_llvm::ptx(&module, &model.gpu, request.facts, request.effort)).map_err(failed)?;
    let indirect_record = module.kernels[0].record_size > Gpu::MAX_DIRECT_RECORD;
    let shape = Shape { dynamic_local_bytes: ptx.dynamic_local_bytes, indirect_record };
    Ok(Compiled { ptx: ptx.text, entry: ptx.entry, shape })
}

pub fn emit(request: Request<'_>, stage: Stage, model: Model) -> Result<String> {
    match stage {
        Stage::Ir => Ok(optimize(request).to_string()),
        Stage::Simd => bail!(InvalidValue, "a GPU runs work-items as threads, so it has no vectorized stage"),
        Stage::Llvm => {
            ochre_llvm::gpu_llvm_text(&optimize(request), &model.gpu, request.facts, request.effort).map_err(failed)
        }
        Stage::Assembly => Ok(compile(request, model)?.ptx),
    }
}
