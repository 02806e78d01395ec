//! One form of a kernel, as machine code.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ochre_device::{Result, ensure};
use ochre_gpu::Schedule;
use ochre_ir::launch::Header;

use super::assemble::CudaModule;
use super::early_start::may_start_early;
use super::resources::Resources;
use crate::compile::{CompiledForm, CompiledTier};
use crate::context::Current;
use crate::driver::{DeviceAttribute, FunctionAttribute, FunctionHandle, Geometry};
use crate::event::Interval;
use crate::submit::{Call, CudaStream};

pub struct CudaFunction {
    pub name: Arc<str>,
    /// For ever larger blocks, whose threads have ever fewer registers.
    tiers: Vec<Tier>,
    schedule: Schedule,
}

struct Tier {
    most_threads: u32,
    module: CudaModule,
    handle: FunctionHandle,
    dynamic_local_bytes: u32,
    private_bytes: u32,
    /// CUDA sets memory aside in a first launch, which may fail or take long.
    has_run: AtomicBool,
    may_start_early: bool,
}

impl Tier {
    fn load(cuda: &Current, compiled: &CompiledTier<Vec<u8>>) -> Result<Tier> {
        let (module, handle) = CudaModule::load(cuda, &compiled.code, &compiled.entry)?;
        let may_start_early = may_start_early(&compiled.code, &compiled.entry, cuda.context.hardware.capability);
        let CompiledTier { most_threads, dynamic_local_bytes, private_bytes, .. } = *compiled;
        let tier = Tier {
            most_threads,
            module,
            handle,
            dynamic_local_bytes,
            private_bytes,
            has_run: false.into(),
            may_start_early,
        };
        if !compiled.takes_dynamic_memory {
            return Ok(tier);
        }
        // A function has to ask for more than 48 KB of shared memory.
        let rest = cuda.context.hardware.shared_memory - tier.attribute(cuda, FunctionAttribute::StaticSharedBytes)?;
        // SAFETY: the module keeps the function loaded.
        let status =
            unsafe { (cuda.set_function_attribute)(handle, FunctionAttribute::MostDynamicSharedBytes, rest as i32) };
        cuda.check(status, "give the kernel its local memory").map(|()| tier)
    }

    fn attribute(&self, cuda: &Current, attribute: FunctionAttribute) -> Result<u32> {
        // SAFETY: `self.module` keeps the function loaded.
        cuda.ask("ask what a kernel needs", |answer| unsafe {
            (cuda.function_attribute)(answer, attribute, self.handle)
        })
    }
}

impl PartialEq for CudaFunction {
    fn eq(&self, other: &CudaFunction) -> bool {
        std::ptr::eq(self, other)
    }
}

impl CudaFunction {
    /// CUDA waits in this for every running kernel.
    pub fn load(cuda: &Current, name: &Arc<str>, form: &CompiledForm<Vec<u8>>) -> Result<CudaFunction> {
        ensure!(!form.tiers.is_empty(), OutOfResources, "the stored kernel has no code");
        let tiers = form.tiers.iter().map(|tier| Tier::load(cuda, tier)).collect::<Result<_>>()?;
        Ok(CudaFunction { name: Arc::clone(name), tiers, schedule: form.schedule })
    }

    pub fn schedule(&self) -> Schedule {
        self.schedule
    }

    fn tier(&self, block: [u32; 3]) -> &Tier {
        let too_small = self.tiers.partition_point(|tier| tier.most_threads < block.iter().product());
        &self.tiers[too_small.min(self.tiers.len() - 1)]
    }

    pub fn handle(&self, geometry: Geometry) -> FunctionHandle {
        self.tier(geometry.block).handle
    }

    /// The sizes to launch it with.
    #[inline]
    pub fn geometry(&self, header: &Header) -> Geometry {
        let header = self.schedule.on_hardware(header);
        let shared_bytes = self.tier(header.local_size).dynamic_local_bytes + header.local_arguments_size;
        let grid = [0, 1, 2].map(|dim| (header.end_group[dim] - header.first_group[dim]) as u32);
        Geometry { grid, block: header.local_size, shared_bytes }
    }

    /// Gives the events on either side of the kernel, if `is_timed`.
    ///
    /// # Safety
    ///
    /// `parameter` is the entry's. This function and all memory that it names outlive the launch.
    #[inline]
    pub unsafe fn start(
        self: &Arc<Self>,
        cuda: &Current,
        stream: &CudaStream,
        header: &Header,
        parameter: &[u8],
        is_timed: bool,
    ) -> Result<Option<Interval>> {
        let geometry = self.geometry(header);
        let tier = self.tier(geometry.block);
        let put = |call| {
            let _launching = cuda.launching();
            let put = if tier.has_run.load(Relaxed) { CudaStream::put } else { CudaStream::put_now };
            // SAFETY: the caller's promise.
            let ticket = unsafe { put(stream, cuda, call) }?;
            tier.has_run.store(true, Relaxed);
            stream.suspect(&self.name);
            Ok(ticket)
        };
        if !is_timed {
            let (function, is_early) = (tier.handle, tier.may_start_early);
            return put(Call::Launch { function, geometry, parameter: parameter.into(), is_early }).map(|_| None);
        }
        let call = |events| Call::TimedLaunch { code: Arc::clone(self), geometry, parameter: parameter.into(), events };
        Interval::record(cuda, |events| put(call(events))).map(Some)
    }

    /// A header with no groups stands for any range.
    pub fn resources(&self, header: &Header) -> Result<Resources> {
        let geometry = self.geometry(header);
        let (tier, threads, dynamic) =
            (self.tier(geometry.block), geometry.block.iter().product(), geometry.shared_bytes);
        let cuda = tier.module.context.enter()?;
        let hardware = &cuda.context.hardware;
        let own = |attribute| tier.attribute(&cuda, attribute);
        let most = |attribute| cuda.attribute(hardware.device, attribute);
        // SAFETY: the module keeps the function loaded.
        let blocks =
            |answer: &mut _| unsafe { (cuda.active_blocks)(answer, tier.handle, threads as i32, dynamic as usize) };
        Ok(Resources {
            schedule: self.schedule,
            registers: own(FunctionAttribute::Registers)?,
            frame: own(FunctionAttribute::FrameBytes)?,
            arrays: tier.private_bytes,
            threads,
            shared: own(FunctionAttribute::StaticSharedBytes)? + dynamic,
            blocks: cuda.ask("ask how many blocks fit", blocks)?,
            most_threads: most(DeviceAttribute::ThreadsPerMultiprocessor)?,
            most_shared: most(DeviceAttribute::SharedMemoryPerMultiprocessor)?,
            grid: Some(geometry.grid.map(u64::from).iter().product()).filter(|&blocks| blocks > 0),
            multiprocessors: hardware.model.multiprocessors,
        })
    }
}
