//! CUDA's events.

use std::sync::Arc;

use ochre_device::Result;
use ochre_os::lock;

use crate::context::{CudaContext, Current};
use crate::driver::EventHandle;
use crate::fence::{completion, wait_until};
use crate::submit::{Call, CudaStream};

/// A point in a stream.
pub struct CudaEvent {
    context: &'static CudaContext,
    /// Goes back to the context's spares, and is never destroyed.
    handle: EventHandle,
    timed: bool,
    /// That of the call which records it.
    ticket: u64,
}

/// The events on either side of a launch.
#[derive(Clone)]
pub struct Interval {
    pub before: Arc<CudaEvent>,
    pub after: Arc<CudaEvent>,
}

impl CudaEvent {
    /// An event that is yet to be recorded.
    fn take(cuda: &Current, timed: bool) -> Result<CudaEvent> {
        const DISABLE_TIMING: u32 = 2;
        let spare = lock(&cuda.context.spare_events[usize::from(timed)]).pop();
        let mut handle = spare.unwrap_or_default();
        if spare.is_none() {
            let flags = if timed { 0 } else { DISABLE_TIMING };
            cuda.check((cuda.create_event)(&mut handle, flags), "make an event")?;
        }
        Ok(CudaEvent { context: cuda.context, handle, timed, ticket: 0 })
    }

    pub fn record(cuda: &Current, stream: &CudaStream, timed: bool) -> Result<CudaEvent> {
        let mut event = CudaEvent::take(cuda, timed)?;
        // SAFETY: events are never destroyed.
        event.ticket = unsafe { stream.put(cuda, Call::Record(event.handle)) }?;
        Ok(event)
    }

    pub fn handle(&self) -> EventHandle {
        self.handle
    }

    pub fn is_complete(&self, cuda: &Current) -> Result<bool> {
        // SAFETY: events are never destroyed.
        Ok(self.context.backlog.has_made(self.ticket) && completion(cuda, unsafe { (cuda.query_event)(self.handle) })?)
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

impl Interval {
    /// `put` gives a stream the call that records two timed events, and returns its ticket.
    pub fn record(cuda: &Current, put: impl FnOnce([EventHandle; 2]) -> Result<u64>) -> Result<Interval> {
        let (mut before, mut after) = (CudaEvent::take(cuda, true)?, CudaEvent::take(cuda, true)?);
        let ticket = put([before.handle, after.handle])?;
        (before.ticket, after.ticket) = (ticket, ticket);
        Ok(Interval { before: before.into(), after: after.into() })
    }
}

impl Drop for CudaEvent {
    /// Calls keep their order, and a stream that waits for the event takes what it needs in its call. So the event may
    /// be recorded again at once.
    fn drop(&mut self) {
        if self.context.hardware.driver.check_process().is_ok() {
            lock(&self.context.spare_events[usize::from(self.timed)]).push(self.handle);
        }
    }
}
