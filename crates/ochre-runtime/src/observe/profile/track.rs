//! Times the work that passes through a queue's streams.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use ochre_device::{Device, Fence, Launch, Progress, Stream, Work};
use ochre_os::{lock, now};
use ochre_profile::journal::{Cause, LAST_QUEUE, Route, Span, Subject};

use super::{code, journal, lines};
use crate::{Result, cl};

/// A launch that lasts so many nanoseconds counts for the variant that it ended in, since it may move to better code.
const LONG_LAUNCH: u64 = 100_000_000;

/// One stream's record.
pub(crate) struct StreamRecord {
    device: u32,
    queue: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The type of the command that is being submitted, and when that began.
    command: Option<(u32, u64)>,
    /// A launch that may have more parts, as a range with smaller groups at its edges has.
    open: Option<Timed>,
    /// In the order of the stream.
    pending: VecDeque<Timed>,
}

struct Timed {
    /// With the host's times, which hold if there are no fences.
    span: Span,
    fences: Option<[Arc<dyn Fence>; 2]>,
    /// For a launch, the address of its kernel's name, which all of the kernel's variants share.
    kernel: Option<usize>,
}

/// Ends a command when it is dropped.
pub(crate) struct Submitting<'a>(&'a StreamRecord);

struct Tracked {
    inner: Box<dyn Stream>,
    track: Arc<StreamRecord>,
}

type StreamWithTrack = (Box<dyn Stream>, Option<Arc<StreamRecord>>);

/// For a new queue: a function that gives each of its streams a track, if the process is being profiled.
pub(crate) fn observe_streams(device: &dyn Device) -> impl Fn(Box<dyn Stream>) -> StreamWithTrack {
    static QUEUES: AtomicU32 = AtomicU32::new(1);
    let number = || QUEUES.fetch_add(1, Ordering::Relaxed).min(LAST_QUEUE);
    let ids = journal::folder().map(|_| (super::introduce(device), number()));
    move |inner| {
        let Some((device, queue)) = ids else { return (inner, None) };
        let track = Arc::new(StreamRecord { device, queue, state: Mutex::default() });
        (Box::new(Tracked { inner, track: Arc::clone(&track) }), Some(track))
    }
}

impl StreamRecord {
    /// Says that the work from here on is a command's own. What came before only fetched its data.
    pub fn submitting(&self, command_type: u32) -> Submitting<'_> {
        lock(&self.state).command = Some((command_type, now()));
        Submitting(self)
    }

    /// Records the work that is complete. To be called before the program can learn that it is.
    pub fn collect(&self) {
        lock(&self.state).collect();
    }

    fn span(&self, subject: Subject, Range { start, end }: Range<u64>, amount: u64) -> Span {
        Span { subject: subject.code(), device: self.device, queue: self.queue, start, end, amount, ..Span::default() }
    }
}

impl Drop for Submitting<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        if let Some((cl::CL_COMMAND_NATIVE_KERNEL, start)) = state.command.take() {
            journal::add(self.0.span(Subject::NativeKernel, start..now(), 0));
        }
        state.close();
    }
}

impl State {
    fn close(&mut self) {
        self.pending.extend(self.open.take());
        self.collect();
    }

    fn collect(&mut self) {
        let is_complete = |timed: &mut Timed| timed.fences.as_ref().is_none_or(|[_, after]| after.is_complete());
        while let Some(Timed { span, fences, .. }) = self.pending.pop_front_if(is_complete) {
            // Work that ends in a fault has no time.
            match fences.map_or([Ok(span.start), Ok(span.end)], |fences| fences.map(|fence| fence.time())) {
                [Ok(start), Ok(end)] => journal::add(Span { start, end, ..span }),
                _ => continue,
            }
        }
    }

    fn add(&mut self, timed: Timed, is_later_part: bool) {
        match &mut self.open {
            Some(open) if is_later_part && open.kernel == timed.kernel => {
                (open.span.end, open.span.amount) =
                    (timed.span.end, open.span.amount.saturating_add(timed.span.amount));
                if let (Some([_, old]), Some([_, new])) = (&mut open.fences, timed.fences) {
                    *old = new;
                }
            }
            _ => {
                self.pending.extend(self.open.replace(timed));
                self.collect();
            }
        }
        if self.command.is_none() {
            self.close();
        }
    }

    fn cause(&self) -> Cause {
        let Some((command_type, _)) = self.command else { return Cause::Fetch };
        match command_type {
            cl::CL_COMMAND_READ_BUFFER | cl::CL_COMMAND_READ_BUFFER_RECT | cl::CL_COMMAND_READ_IMAGE => Cause::Read,
            cl::CL_COMMAND_WRITE_BUFFER | cl::CL_COMMAND_WRITE_BUFFER_RECT | cl::CL_COMMAND_WRITE_IMAGE => Cause::Write,
            cl::CL_COMMAND_MAP_BUFFER | cl::CL_COMMAND_MAP_IMAGE => Cause::Map,
            cl::CL_COMMAND_UNMAP_MEM_OBJECT => Cause::Unmap,
            cl::CL_COMMAND_MIGRATE_MEM_OBJECTS => Cause::Migrate,
            _ => Cause::Copy,
        }
    }
}

fn work_items(launch: &Launch) -> u64 {
    let header = launch.header();
    let side = |dim: usize| (header.end_group[dim] - header.first_group[dim]) * u64::from(header.local_size[dim]);
    (0..3).map(side).fold(1, u64::saturating_mul)
}

impl Stream for Tracked {
    fn is_quick(&self, work: &Work<'_>) -> bool {
        self.inner.is_quick(work)
    }

    fn seems_quick(&self, work: &Work<'_>) -> bool {
        self.inner.seems_quick(work)
    }

    unsafe fn submit(&self, work: &Work<'_>) -> Result<Progress> {
        let launch = if let Work::Launch(launch) = work { Some(launch) } else { None };
        let variant = launch.map(|launch| launch.variant());
        if variant.is_some_and(|variant| variant.lines().is_some()) {
            lines::start_sampling();
        }
        let (before, start) = (self.inner.start_fence()?, now());
        // SAFETY: the caller's promise.
        let progress = unsafe { self.inner.submit(work)? };
        let end = now();
        let fences = before.zip(self.inner.fence(true)?).map(<[_; 2]>::from);
        // Nobody will wait for work that is done, and its fence is about to be passed.
        if let (Progress::Done, Some([before, after])) = (progress, &fences)
            && before.is_complete()
        {
            after.wait()?;
        }

        let bytes = |extent: [usize; 3]| extent.iter().product::<usize>() as u64;
        let mut state = lock(&self.track.state);
        let (subject, amount) = match *work {
            Work::Launch(launch) => {
                let variant = variant.filter(|_| end - start < LONG_LAUNCH).unwrap_or_else(|| launch.variant());
                (code::form(variant, launch.header()), work_items(launch))
            }
            Work::Fill { extent, .. } => (Subject::Transfer(Cause::Fill, Route::Within), bytes(extent)),
            Work::Copy { from, to, extent } => {
                let route = match (from.on_host, to.on_host) {
                    (true, false) => Route::ToDevice,
                    (false, true) => Route::ToHost,
                    _ => Route::Within,
                };
                (Subject::Transfer(state.cause(), route), bytes(extent))
            }
        };
        let is_later_part = launch.is_some_and(|launch| launch.header().first_group != [0; 3]);
        let kernel = launch.map(|launch| launch.kernel_name().as_ptr().addr());
        state.add(Timed { span: self.track.span(subject, start..end, amount), fences, kernel }, is_later_part);
        Ok(progress)
    }

    fn migrate(&self, addresses: std::ops::Range<u64>, to_host: bool) -> Result<Progress> {
        self.inner.migrate(addresses, to_host)
    }

    fn fence(&self, timed: bool) -> Result<Option<Arc<dyn Fence>>> {
        self.inner.fence(timed)
    }

    fn start_fence(&self) -> Result<Option<Arc<dyn Fence>>> {
        self.inner.start_fence()
    }

    fn wait_for(&self, fence: &dyn Fence) -> Result<()> {
        self.inner.wait_for(fence)
    }
}
