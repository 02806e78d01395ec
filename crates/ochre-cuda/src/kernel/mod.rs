//! A variant of a kernel on the GPU, and its launches.

mod assemble;
mod early_start;
mod exit;
mod frames;
mod function;
mod meter;
mod resources;
mod stalls;
mod trials;

use std::any::Any;
use std::sync::Arc;

use ochre_device::{Allocation, Launch, Result, Variant, ensure};
use ochre_ir::launch::Header;
use ochre_os::log;
use ochre_profile::Note;

use crate::compile::Compiled;
use crate::context::{CudaContext, Current};
use crate::event::Interval;
use crate::memory::{MemoryBlock, Side};
use crate::submit::{Call, CudaStream};
pub use assemble::assemble;
pub use early_start::add_wait;
pub use frames::frame_bytes;
pub use function::CudaFunction;
use meter::Meter;
pub use resources::private_frames;

pub struct GpuVariant {
    indirect_record: bool,
    is_forced: bool,
    meter: Meter,
}

impl Variant for GpuVariant {
    fn follow(&self, earlier: &dyn Variant) {
        if let Some(earlier) = (earlier as &dyn Any).downcast_ref::<GpuVariant>().filter(|_| !self.is_forced) {
            self.meter.add_earlier(&earlier.meter);
        }
    }

    fn latest_form(&self) -> u8 {
        self.meter.latest().0 as u8
    }

    fn resources(&self, header: &Header) -> Vec<Note> {
        self.meter.latest().1.resources(header).map_err(log).map_or_else(|()| Vec::new(), |it| it.notes())
    }
}

impl GpuVariant {
    pub fn load(context: &'static CudaContext, compiled: Compiled<Vec<u8>>) -> Result<GpuVariant> {
        let Compiled { name, forms, indirect_record, is_forced } = compiled;
        ensure!(!forms.is_empty(), OutOfResources, "the stored kernel has no code");
        context.hardware.driver.check_process()?;
        drop(exit::hold_for_loading()?);
        let (cuda, name) = (context.enter()?, Arc::from(name));
        let load = || forms.iter().map(|form| CudaFunction::load(&cuda, &name, form).map(Arc::new)).collect();
        let functions: Result<Vec<_>> = cuda.when_idle(load);
        Ok(GpuVariant { indirect_record, is_forced, meter: Meter::new(functions?) })
    }

    #[inline]
    pub fn of(launch: &Launch) -> &GpuVariant {
        (launch.variant() as &dyn Any).downcast_ref().expect("a GPU is given only the variants that it loaded")
    }

    pub fn is_quick(&self) -> bool {
        !self.indirect_record
    }

    /// The code for launches that are not timed. There is none while [`GpuVariant::launch`] has timing to do.
    pub fn settled(&self, cuda: &Current, launch: &Launch) -> Result<Option<Arc<CudaFunction>>> {
        self.meter.settled(cuda, launch, false)
    }

    /// Counts a launch that has been made with `code`, and says whether that is still the settled code.
    pub fn account(&self, cuda: &Current, launch: &Launch, code: &CudaFunction) -> Result<bool> {
        Ok(self.meter.settled(cuda, launch, true)?.is_some_and(|settled| *settled == *code))
    }

    /// Gives the events on either side of the kernel if `is_profiled`, and at times if not.
    ///
    /// # Safety
    ///
    /// This kernel, and the memory that the launch's record names, outlive the launch.
    pub unsafe fn launch(
        &self,
        cuda: &Current,
        stream: &CudaStream,
        launch: &Launch,
        is_profiled: bool,
    ) -> Result<Option<Interval>> {
        let record = launch.record();
        let run = |parameter: &[u8]| {
            self.meter.measure(cuda, launch, |function, is_timed| {
                // SAFETY: the caller's promise. The parameter is the record or its address, as the code expects.
                unsafe { function.start(cuda, stream, launch.header(), parameter, is_timed || is_profiled) }
            })
        };
        if !self.indirect_record {
            return run(record);
        }
        // So large a record is rare enough to wait for, and that tells when its copy may be freed.
        let copy = MemoryBlock::new(cuda.context, record.len(), Side::Device)?;
        let upload = Call::Upload { to: copy.address(), from: record.as_ptr() as u64, size: record.len() };
        // SAFETY: both sides have the record's size, and are kept until the wait below.
        let started = unsafe { stream.put(cuda, upload) }.and_then(|_| run(&copy.address().to_ne_bytes()));
        stream.wait(cuda).and(started)
    }
}
