//! CUDA's streams and events, and waiting for them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use ochre_device::{Fence, Result, error};
use ochre_os::lock;

use crate::context::{CudaContext, Current};
use crate::driver::{EventHandle, Status, StreamHandle};
use crate::suspects::Suspects;

/// A wait spins this long, which covers a short kernel, and then sleeps between looks.
const SPIN: Duration = Duration::from_micros(400);
/// Each sleep is this share of the wait so far, so sleeping adds little to any wait.
const SLEEP_DIVISOR: u32 = 128;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
const PAUSE: Duration = Duration::from_micros(100);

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

fn completion(cuda: &Current, status: Status) -> Result<bool> {
    if status == Status::NOT_READY { Ok(false) } else { cuda.check(status, "finish the GPU's work").map(|()| true) }
}

/// A CUDA stream that is not ordered with the host's default one.
pub struct CudaStream {
    pub context: &'static CudaContext,
    pub handle: StreamHandle,
    /// Host memory that the work before each event may still read, oldest first.
    lent: Mutex<VecDeque<(CudaEvent, Vec<u8>)>>,
    suspects: Mutex<Suspects>,
}

impl CudaStream {
    pub fn new(cuda: &Current) -> Result<CudaStream> {
        const NON_BLOCKING: u32 = 1;
        let mut handle = StreamHandle::default();
        cuda.check((cuda.create_stream)(&mut handle, NON_BLOCKING), "make a stream")?;
        Ok(CudaStream { context: cuda.context, handle, lent: Mutex::default(), suspects: Mutex::default() })
    }

    pub fn suspects(&self) -> MutexGuard<'_, Suspects> {
        lock(&self.suspects)
    }

    /// Holds later work back for a moment. CUDA takes 50 µs over a function's first launch, which would else lie between
    /// the event at its start and the kernel, and count as the kernel's time.
    pub fn pause(&self, cuda: &Current) -> Result<()> {
        extern "C" fn sleep(_: *mut std::ffi::c_void) {
            std::thread::sleep(PAUSE);
        }
        // SAFETY: the stream is this one's own, and Ochre's library is never unloaded.
        let call = || unsafe { (cuda.call_host)(self.handle, sleep, std::ptr::null_mut()) };
        // CUDA may start a thread here.
        cuda.check(ochre_os::without_signals(call), "time a launch")
    }

    pub fn is_idle(&self, cuda: &Current) -> Result<bool> {
        let launches = self.suspects().launches();
        // SAFETY: the stream is this one's own.
        let is_idle = completion(cuda, unsafe { (cuda.query_stream)(self.handle) })?;
        if is_idle {
            self.suspects().clear_through(launches);
        }
        Ok(is_idle)
    }

    pub fn wait(&self, cuda: &Current) -> Result<()> {
        wait_until(|| self.is_idle(cuda))
    }

    /// Holds later work back until an event of any stream.
    pub fn wait_for(&self, cuda: &Current, event: &CudaEvent) -> Result<()> {
        // SAFETY: both owners are alive, and the stream takes what it needs of the event at once.
        cuda.check(unsafe { (cuda.stream_wait)(self.handle, event.handle, 0) }, "order two queues")
    }

    /// Frees memory only after the work that is now on the stream. CUDA does not promise that an asynchronous copy has
    /// read its source when the call returns.
    pub fn free_later(&self, cuda: &Current, bytes: Vec<u8>) -> Result<()> {
        let event = CudaEvent::record(cuda, self, false).inspect_err(|_| _ = self.wait(cuda))?;
        let mut lent = lock(&self.lent);
        while lent.pop_front_if(|(earlier, _)| earlier.is_complete(cuda) == Ok(true)).is_some() {}
        lent.push_back((event, bytes));
        Ok(())
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        if let Ok(cuda) = self.context.enter() {
            lock(&self.lent).iter().for_each(|(event, _)| _ = event.wait(&cuda));
            // SAFETY: the stream is this one's own, and CUDA lets its work finish.
            let _ = unsafe { (cuda.destroy_stream)(self.handle) };
        }
    }
}

/// A point in a stream.
pub struct CudaEvent {
    context: &'static CudaContext,
    /// Goes back to the context's spares, and is never destroyed.
    handle: EventHandle,
    timed: bool,
}

impl CudaEvent {
    pub fn record(cuda: &Current, stream: &CudaStream, timed: bool) -> Result<CudaEvent> {
        const DISABLE_TIMING: u32 = 2;
        let spare = lock(&cuda.context.spare_events[usize::from(timed)]).pop();
        let mut handle = spare.unwrap_or_default();
        if spare.is_none() {
            let flags = if timed { 0 } else { DISABLE_TIMING };
            cuda.check((cuda.create_event)(&mut handle, flags), "make an event")?;
        }
        let event = CudaEvent { context: cuda.context, handle, timed };
        // SAFETY: events are never destroyed, and the stream's owner is alive.
        cuda.check(unsafe { (cuda.record_event)(handle, stream.handle) }, "record an event")?;
        Ok(event)
    }

    pub fn is_complete(&self, cuda: &Current) -> Result<bool> {
        // SAFETY: events are never destroyed.
        completion(cuda, unsafe { (cuda.query_event)(self.handle) })
    }

    pub fn wait(&self, cuda: &Current) -> Result<()> {
        wait_until(|| self.is_complete(cuda))
    }

    /// The nanoseconds from `earlier` to this, both timed and complete. It may be negative.
    pub fn since(&self, cuda: &Current, earlier: &CudaEvent) -> Result<i64> {
        let mut milliseconds = 0.0;
        // SAFETY: events are never destroyed.
        cuda.check(unsafe { (cuda.elapsed)(&mut milliseconds, earlier.handle, self.handle) }, "read the GPU's clock")?;
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }
}

impl Drop for CudaEvent {
    /// A stream that waits for the event has taken what it needs, so it may be recorded again at once.
    fn drop(&mut self) {
        if self.context.hardware.driver.check_process().is_ok() {
            lock(&self.context.spare_events[usize::from(self.timed)]).push(self.handle);
        }
    }
}

/// A fence is the end of its stream until more work follows, and only then needs an event. Most never do.
pub struct GpuFence {
    stream: Arc<CudaStream>,
    event: OnceLock<Result<CudaEvent>>,
    outcome: OnceLock<Result<()>>,
    /// When a timed fence was made, on the host's clock.
    made: Option<u64>,
    time: OnceLock<Result<u64>>,
    /// The stream's launches before it.
    launches: u64,
}

impl GpuFence {
    pub fn new(stream: &Arc<CudaStream>, timed: bool) -> GpuFence {
        GpuFence {
            stream: Arc::clone(stream),
            event: OnceLock::new(),
            outcome: OnceLock::new(),
            made: timed.then(ochre_os::now),
            time: OnceLock::new(),
            launches: stream.suspects().launches(),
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
        let record = || CudaEvent::record(cuda, &self.stream, self.made.is_some());
        self.event.get_or_init(record).as_ref().map_err(Clone::clone)
    }

    fn poll(&self, cuda: &Current) -> Result<bool> {
        if let Some(outcome) = self.outcome.get() {
            return outcome.clone().map(|()| true);
        }
        let progress = match self.event.get() {
            Some(event) => event.as_ref().map_err(Clone::clone).and_then(|event| event.is_complete(cuda)),
            None => self.stream.is_idle(cuda),
        };
        if progress == Ok(true) {
            self.stream.suspects().clear_through(self.launches);
        }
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
