//! Puts the GPU's events on the host's clock.
//!
//! CUDA tells only the time between two events, as a float. So times are measured from an anchor, an event whose
//! time on the host is known, which is renewed before the float runs out of digits.

use std::sync::Mutex;

use ochre_device::Result;
use ochre_os::lock;

use crate::context::Current;
use crate::event::CudaEvent;
use crate::submit::CudaStream;

/// In nanoseconds, as is the next.
const ANCHOR_LIFE: u64 = 1_000_000_000;
/// A new anchor keeps to the old one's clock while that is this near the host's, so durations show no jump.
const TOLERATED_DRIFT: u64 = 50_000;

#[derive(Default)]
pub struct Clock(Mutex<Option<Anchor>>);

struct Anchor {
    /// Has no other work, so its events are complete at once.
    stream: CudaStream,
    event: CudaEvent,
    time: u64,
}

impl Clock {
    /// The time of a complete event, which was recorded at `recorded` on the host's clock.
    pub fn time_of(&self, cuda: &Current, event: &CudaEvent, recorded: u64) -> Result<u64> {
        let mut slot = lock(&self.0);
        let anchor = match slot.take() {
            Some(anchor) if recorded < anchor.time + ANCHOR_LIFE => anchor,
            old => Anchor::new(cuda, old)?,
        };
        slot.insert(anchor).time_of(cuda, event)
    }
}

impl Anchor {
    fn new(cuda: &Current, old: Option<Anchor>) -> Result<Anchor> {
        let (stream, old) = match old {
            Some(Anchor { stream, event, time }) => (stream, Some((event, time))),
            None => (CudaStream::new(cuda)?, None),
        };
        let event = CudaEvent::record(cuda, &stream, true)?;
        event.wait(cuda)?;
        let mut time = ochre_os::now();
        if let Some((old_event, old_time)) = old {
            let continued = old_time.saturating_add_signed(event.since(cuda, &old_event)?);
            if continued.abs_diff(time) < TOLERATED_DRIFT {
                time = continued;
            }
        }
        Ok(Anchor { stream, event, time })
    }

    fn time_of(&self, cuda: &Current, event: &CudaEvent) -> Result<u64> {
        Ok(self.time.saturating_add_signed(event.since(cuda, &self.event)?))
    }
}
