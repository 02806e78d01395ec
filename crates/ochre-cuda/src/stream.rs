//! A queue's stream.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use ochre_device::{Fence, Memo, Progress, Result, Stream, Work};
use ochre_os::lock;

use crate::context::{CudaContext, Current};
use crate::driver::DeviceNumber;
use crate::fence::{CudaStream, GpuFence};
use crate::kernel::GpuVariant;
use crate::transfer::{self, Transfer};

pub struct GpuStream {
    raw: Arc<CudaStream>,
    /// The fence that no work has followed yet.
    last_fence: Mutex<Option<Arc<GpuFence>>>,
    /// The fence at the start of the next work, until it is placed.
    start: Mutex<Option<Arc<GpuFence>>>,
}

impl GpuStream {
    pub fn new(context: &'static CudaContext) -> Result<GpuStream> {
        Ok(GpuStream { raw: context.enter()?.add_stream()?, last_fence: Mutex::default(), start: Mutex::default() })
    }

    /// Makes the stream ready to take more work.
    #[inline]
    fn extend(&self) -> Result<Current> {
        let cuda = self.raw.context.enter()?;
        if let Some(fence) = lock(&self.last_fence).take()
            && !fence.is_known_complete()
            && Arc::strong_count(&fence) > 1
        {
            fence.event(&cuda)?;
        }
        self.place_start(&cuda).map(|()| cuda)
    }

    fn place_start(&self, cuda: &Current) -> Result<()> {
        let start = lock(&self.start).take();
        start.map_or(Ok(()), |fence| fence.event(cuda).map(drop))
    }

    /// Work that has failed counts as complete, and its memory may be reused at once. But a part of it may have started.
    #[inline]
    fn drained_on_error(&self, cuda: &Current, progress: Result<Progress>) -> Result<Progress> {
        progress.inspect_err(|_| _ = self.raw.wait(cuda))
    }
}

impl Stream for GpuStream {
    fn is_quick(&self, work: &Work<'_>) -> bool {
        match *work {
            Work::Launch(launch) => GpuVariant::of(launch).is_quick(),
            Work::Fill { to, .. } => !to.on_host,
            Work::Copy { from, to, extent } => {
                self.raw.context.enter().is_ok_and(|cuda| transfer::is_quick(&cuda, from, to, extent))
            }
        }
    }

    unsafe fn submit(&self, work: &Work<'_>) -> Result<Progress> {
        let start = if let Work::Launch(_) = work { lock(&self.start).take() } else { None };
        let cuda = self.extend()?;
        let transfer = Transfer { cuda: &cuda, stream: &self.raw };
        let progress = match *work {
            // SAFETY: the caller keeps the variant, and the memory that the record names, until the work is complete.
            Work::Launch(launch) => unsafe {
                GpuVariant::of(launch).launch(&cuda, &self.raw, launch, start.as_deref())
            },
            // SAFETY: the caller keeps the memory until the work is complete.
            Work::Copy { from, to, extent } => unsafe { transfer.copy(from, to, extent) },
            // SAFETY: as above.
            Work::Fill { to, extent, pattern } => unsafe { transfer.fill(to, extent, pattern) },
        };
        self.drained_on_error(&cuda, progress)
    }

    unsafe fn replay(&self, works: &[Work<'_>], memo: &Memo) -> Result<Progress> {
        let cuda = self.extend()?;
        // SAFETY: the caller's promise.
        self.drained_on_error(&cuda, unsafe { crate::replay::replay(&cuda, (self, &self.raw), works, memo) })
    }

    fn migrate(&self, addresses: Range<u64>, to_host: bool) -> Result<Progress> {
        let (cuda, to) = (self.extend()?, if to_host { DeviceNumber::HOST } else { self.raw.context.hardware.device });
        // SAFETY: CUDA checks the addresses, and no byte changes. It is a hint, so a refusal costs only time.
        let _ = unsafe {
            (cuda.prefetch)(addresses.start, (addresses.end - addresses.start) as usize, to, self.raw.handle)
        };
        Ok(Progress::Running)
    }

    fn fence(&self, timed: bool) -> Result<Option<Arc<dyn Fence>>> {
        if timed {
            let (cuda, fence) = (self.raw.context.enter()?, GpuFence::new(&self.raw, true));
            self.place_start(&cuda)?;
            fence.event(&cuda)?;
            return Ok(Some(Arc::new(fence)));
        }
        let mut last = lock(&self.last_fence);
        let fence = match last.take() {
            Some(fence) => fence,
            None => Arc::new(GpuFence::new(&self.raw, false)),
        };
        Ok(Some(Arc::clone(last.insert(fence)) as _))
    }

    fn start_fence(&self) -> Result<Option<Arc<dyn Fence>>> {
        Ok(Some(Arc::clone(lock(&self.start).insert(Arc::new(GpuFence::new(&self.raw, true)))) as _))
    }

    fn wait_for(&self, fence: &dyn Fence) -> Result<()> {
        match (fence as &dyn Any).downcast_ref::<GpuFence>() {
            Some(own) if own.is_of(self.raw.context) && !own.is_known_complete() => {
                let cuda = self.extend()?;
                self.raw.wait_for(&cuda, own.event(&cuda)?)
            }
            _ => fence.wait(),
        }
    }
}
