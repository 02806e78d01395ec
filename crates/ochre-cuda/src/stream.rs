//! A queue's stream.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use ochre_device::{Fence, Launch, Memo, Progress, Result, Stream, Work};
use ochre_os::lock;

use crate::context::{CudaContext, Current};
use crate::driver::DeviceNumber;
use crate::event::{CudaEvent, Interval};
use crate::fence::GpuFence;
use crate::kernel::GpuVariant;
use crate::submit::CudaStream;
use crate::transfer::{self, Transfer};

pub struct GpuStream {
    raw: Arc<CudaStream>,
    end: Mutex<End>,
}

/// What stands at the end of a stream, until more work follows.
#[derive(Default)]
struct End {
    fence: Option<Arc<GpuFence>>,
    /// The fence at the start of the next work, which is yet to be placed.
    start: Option<Arc<GpuFence>>,
    /// The event after a timed launch.
    event: Option<Arc<CudaEvent>>,
}

impl End {
    fn place_start(&mut self, cuda: &Current) -> Result<()> {
        self.start.take().map_or(Ok(()), |fence| fence.event(cuda).map(drop))
    }

    fn place_fence(&mut self, cuda: &Current) -> Result<()> {
        let is_needed = |fence: &Arc<GpuFence>| !fence.is_known_complete() && Arc::strong_count(fence) > 1;
        self.fence.take().filter(is_needed).map_or(Ok(()), |fence| fence.event(cuda).map(drop))
    }
}

impl GpuStream {
    pub fn new(context: &'static CudaContext) -> Result<GpuStream> {
        Ok(GpuStream { raw: context.enter()?.add_stream()?, end: Mutex::default() })
    }

    /// Makes the stream ready to take more work.
    fn extend(&self) -> Result<Current> {
        let (cuda, mut end) = (self.raw.context.enter()?, std::mem::take(&mut *lock(&self.end)));
        end.place_fence(&cuda)?;
        end.place_start(&cuda).map(|()| cuda)
    }

    /// # Safety
    ///
    /// As for [`Stream::submit`].
    #[inline]
    unsafe fn launch(&self, cuda: &Current, launch: &Launch) -> Result<Progress> {
        let mut end = std::mem::take(&mut *lock(&self.end));
        end.place_fence(cuda)?;
        // SAFETY: the caller's promise.
        let interval = unsafe { GpuVariant::of(launch).launch(cuda, &self.raw, launch, end.start.is_some()) }?;
        if let (Some(start), Some(Interval { before, after })) = (end.start, interval) {
            start.adopt(before);
            lock(&self.end).event = Some(after);
        }
        Ok(Progress::Running)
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
        let cuda = if let Work::Launch(_) = work { self.raw.context.enter() } else { self.extend() }?;
        let transfer = Transfer { cuda: &cuda, stream: &self.raw };
        let progress = match *work {
            // SAFETY: the caller keeps the variant, and the memory that the record names, until the work is complete.
            Work::Launch(launch) => unsafe { self.launch(&cuda, launch) },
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
            (cuda.prefetch)(addresses.start, (addresses.end - addresses.start) as usize, to, self.raw.handle())
        };
        Ok(Progress::Running)
    }

    fn fence(&self, timed: bool) -> Result<Option<Arc<dyn Fence>>> {
        let mut end = lock(&self.end);
        if timed {
            let (cuda, fence) = (self.raw.context.enter()?, GpuFence::new(&self.raw, true));
            end.place_start(&cuda)?;
            end.event.take().into_iter().for_each(|event| fence.adopt(event));
            fence.event(&cuda)?;
            return Ok(Some(Arc::new(fence)));
        }
        Ok(Some(Arc::clone(end.fence.get_or_insert_with(|| Arc::new(GpuFence::new(&self.raw, false)))) as _))
    }

    fn start_fence(&self) -> Result<Option<Arc<dyn Fence>>> {
        let mut end = lock(&self.end);
        end.event = None;
        // A profile times the same work as the queue does. A fence that nobody holds is from work that never came.
        end.start.take_if(|fence| Arc::strong_count(fence) == 1);
        Ok(Some(Arc::clone(end.start.get_or_insert_with(|| Arc::new(GpuFence::new(&self.raw, true)))) as _))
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
