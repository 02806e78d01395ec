//! Internal to Ochre: a device for each NVIDIA GPU, through the CUDA driver interface, which is loaded at run time.

mod clock;
mod compile;
mod context;
mod describe;
mod discover;
mod driver;
mod event;
mod fence;
mod graph;
mod kernel;
mod memory;
mod occupancy;
mod parallel;
mod replay;
mod stream;
mod submit;
mod suspects;
mod target;
mod texture;
mod transfer;

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use compile::Model;
pub use compile::TARGET;
use context::CudaContext;
use describe::Hardware;
pub use discover::reasons_for_missing_gpus;
use ochre_device::{
    Allocation, Description, Device, DeviceKind, Placement, Request, Result, Stage, Stream, Textures, Variant, error,
    timed,
};
use ochre_ir::Effort;
use ochre_ir::launch::{Facts, Header, Image};
use ochre_opt::Program;
use ochre_profile::{Level, Note};
pub use target::machine;

/// `OCHRE_HOT` has tests reach in a few launches what programs reach in many.
static IS_HURRIED: LazyLock<bool> = LazyLock::new(|| ochre_os::switch_is_on("OCHRE_HOT"));

/// Finds the GPUs that work, without starting CUDA in this process. There are none where NVIDIA's driver is missing.
pub fn devices() -> Vec<Arc<dyn Device>> {
    discover::usable_gpus()
        .into_iter()
        .map(|ordinal| Arc::new(Gpu { ordinal: Some(ordinal), ..Gpu::default() }) as _)
        .collect()
}

/// A GPU that needs no driver. It shows the code that an H100 would get, and runs nothing.
pub fn offline() -> Arc<dyn Device> {
    Arc::new(Gpu::default())
}

#[derive(Default)]
struct Gpu {
    /// CUDA's number for it, unless it is the offline one.
    ordinal: Option<usize>,
    /// From the first query, which starts CUDA.
    found: OnceLock<(Result<Hardware>, Description)>,
    /// From the first real use. It is never freed, since CUDA may be gone by the time that the process ends.
    context: OnceLock<&'static CudaContext>,
    /// Held while the context is made.
    opening: Mutex<()>,
}

impl Gpu {
    fn found(&self) -> &(Result<Hardware>, Description) {
        self.found.get_or_init(|| self.ordinal.map_or_else(describe::offline, describe::find))
    }

    fn hardware(&self) -> Result<&Hardware> {
        self.found().0.as_ref().map_err(Clone::clone)
    }

    fn model(&self) -> Result<Model> {
        self.ordinal.map_or(Ok(Model::OFFLINE), |_| Ok(self.hardware()?.model))
    }

    /// A failure is not remembered: another process may have all of the GPU's memory, or the GPU to itself, for a while.
    fn context(&self) -> Result<&'static CudaContext> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let hardware = self.hardware()?;
        // In a forked child the lock may belong to a thread that is gone.
        hardware.driver.check_process()?;
        let _opening = ochre_os::lock(&self.opening);
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let context = Box::leak(Box::new(CudaContext::new(hardware)?));
        Ok(self.context.get_or_init(|| context))
    }
}

impl Device for Gpu {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Gpu
    }

    fn description(&self) -> &Description {
        &self.found().1
    }

    fn compile(&self, request: Request<'_>) -> Result<Vec<u8>> {
        let context = self.context()?;
        let assemble = |ptx: String| timed("assemble", || kernel::assemble(context, &ptx));
        let stored = compile::compile(request, self.model()?, assemble)?;
        postcard::to_stdvec(&stored).map_err(|cause| error!(OutOfHostMemory, "cannot store the kernel: {cause}"))
    }

    fn emit(&self, request: Request<'_>, stage: Stage) -> Result<String> {
        compile::emit(request, stage, self.model()?)
    }

    fn explain(&self, request: Request<'_>) -> Result<Vec<Note>> {
        let unknown = || Note::new(Level::Note, "registers", "with no GPU here, registers and occupancy are not known");
        Ok(self.ordinal.is_none().then(unknown).into_iter().chain(compile::explain(request, self.model()?)?).collect())
    }

    /// Only NVIDIA's assembler can judge inline PTX.
    fn check(&self, program: &Program) -> Result<()> {
        for kernel in (0..program.kernels().len()).filter(|&kernel| program.usage(kernel).inline_asm) {
            let request = Request { program, kernel, facts: &Facts::default(), effort: Effort::Quick, schedule: "" };
            let outcome = match self.ordinal {
                Some(_) => self.compile(request).map(drop),
                None => self.emit(request, Stage::Assembly).map(drop),
            };
            outcome.map_err(|cause| {
                let name = &program.kernels()[kernel].name;
                error!(BuildProgramFailure, "kernel '{name}', which has inline PTX: {}", cause.sentence())
            })?;
        }
        Ok(())
    }

    fn largest_good_group(&self, program: &Program, kernel: usize) -> Result<usize> {
        Ok(compile::largest_good_group(program, kernel, self.model()?) as usize)
    }

    fn good_local_memory(&self) -> u64 {
        self.description().local_memory.min(target::GOOD_LOCAL_BYTES)
    }

    fn gains_from_local_size(&self, header: &Header) -> bool {
        self.model().is_ok_and(|model| compile::may_pack(header, model))
    }

    fn is_large_launch(&self, header: &Header) -> bool {
        compile::is_large_launch(header, true)
    }

    fn merits_full_variant(&self, request: Request<'_>, header: &Header) -> bool {
        self.model().is_ok_and(|model| compile::merits_full_variant(request, header, model))
    }

    fn choose_local_size(&self, _: &Program, _: usize, global_size: [u64; 3]) -> [u32; 3] {
        ochre_gpu::choose_local_size(global_size, &machine(self.description().compute_units))
    }

    fn load(&self, compiled: &[u8]) -> Result<Arc<dyn Variant>> {
        let compiled = postcard::from_bytes(compiled)
            .map_err(|cause| error!(OutOfResources, "the stored kernel is damaged: {cause}"))?;
        Ok(Arc::new(kernel::GpuVariant::load(self.context()?, compiled)?))
    }

    fn allocate(&self, size: usize, placement: Placement) -> Result<Box<dyn Allocation>> {
        let side = memory::Side::of(self.context()?, size, placement)?;
        Ok(Box::new(memory::MemoryBlock::new(self.context()?, size, side)?))
    }

    fn textures(&self, image: &Image) -> Option<Box<dyn Textures>> {
        Some(Box::new(texture::GpuTextures::new(&self.context().ok()?.enter().ok()?, image)?))
    }

    fn stream(&self, _: Range<u32>) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::GpuStream::new(self.context()?)?))
    }
}
