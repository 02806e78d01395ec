//! Waiting for the GPU.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ochre_device::{Fence, Result, error};

use crate::context::{CudaContext, Current};
use crate::driver::Status;
use crate::event::CudaEvent;
use crate::submit::CudaStream;

/// A wait spins this long, which covers a short kernel, and then sleeps between looks.
const SPIN: Duration = Duration::from_micros(400);
/// Each sleep is this share of the wait so far, so sleeping adds little to any wait.
const SLEEP_DIVISOR: u32 = 128;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// Waits until `is_complete`. CUDA's own waits either spin for ever or add an interrupt to every event.
pub fn wait_until(mut is_complete: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_complete()? {
        match start.elapsed() {
            waited if waited < SPIN => std::hint::spin_loop(),
            waited => std::thread::sleep((waited / SLEEP_DIVISOR).min(LONGEST_SLEEP)),
        }
    }
    Ok(())
}

pub fn completion(cuda: &Current, status: Status) -> Result<bool> {
    if status == Status::NOT_READY { Ok(false) } else { cuda.check(status, "finish the GPU's work").map(|()| true) }
}

/// A fence is the end of its stream until more work follows, and only then needs an event. Most never do.
pub struct GpuFence {
    stream: Arc<CudaStream>,
    event: OnceLock<Result<Arc<CudaEvent>>>,
    outcome: OnceLock<Result<()>>,
    /// When a timed fence was made, on the host's clock.
    made: Option<u64>,
    time: OnceLock<Result<u64>>,
    position: u64,
}

impl GpuFence {
    pub fn new(stream: &Arc<CudaStream>, timed: bool) -> GpuFence {
        GpuFence {
            stream: Arc::clone(stream),
            event: OnceLock::new(),
            outcome: OnceLock::new(),
            made: timed.then(ochre_os::now),
            time: OnceLock::new(),
            position: stream.position(),
        }
    }

    pub fn is_known_complete(&self) -> bool {
        self.outcome.get().is_some()
    }

    pub fn is_of(&self, context: &CudaContext) -> bool {
        std::ptr::eq(self.stream.context, context)
    }

    /// The stream calls this before it takes more work, unless the fence is known to be complete.
    pub fn event(&self, cuda: &Current) -> Result<&CudaEvent> {
        let record = || CudaEvent::record(cuda, &self.stream, self.made.is_some()).map(Arc::new);
        self.event.get_or_init(record).as_deref().map_err(Clone::clone)
    }

    /// Gives it an event that has been recorded in its place.
    pub fn adopt(&self, event: Arc<CudaEvent>) {
        let _ = self.event.set(Ok(event));
    }

    fn poll(&self, cuda: &Current) -> Result<bool> {
        if let Some(outcome) = self.outcome.get() {
            return outcome.clone().map(|()| true);
        }
        let has_passed = |event: &CudaEvent| match event.is_complete(cuda)? {
            true => self.stream.reach(cuda, self.position).map(|()| true),
            false => Ok(false),
        };
        let progress = match self.event.get() {
            Some(event) => event.as_deref().map_err(Clone::clone).and_then(has_passed),
            None => self.stream.is_idle(cuda),
        };
        if progress != Ok(false) {
            self.outcome.get_or_init(|| progress.clone().map(drop));
        }
        progress
    }
}

impl Fence for GpuFence {
    fn is_complete(&self) -> bool {
        self.is_known_complete() || self.stream.context.enter().and_then(|cuda| self.poll(&cuda)) != Ok(false)
    }

    fn wait(&self) -> Result<()> {
        if let Some(outcome) = self.outcome.get() {
            return outcome.clone();
        }
        let cuda = self.stream.context.enter()?;
        cuda.context.backlog.end_streak();
        wait_until(|| self.poll(&cuda)).inspect(|()| crate::memory::free_released(&cuda))
    }

    fn time(&self) -> Result<u64> {
        let made = self.made.ok_or_else(|| error!(ProfilingInfoNotAvailable, "the command was not timed"))?;
        let read = || {
            let cuda = self.stream.context.enter()?;
            cuda.context.clock.time_of(&cuda, self.event(&cuda)?, made)
        };
        self.time.get_or_init(read).clone()
    }
}
