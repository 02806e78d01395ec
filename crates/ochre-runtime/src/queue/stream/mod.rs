//! A queue's streams, and the commands that are in flight on them.
//!
//! A command that is still running when `submit` returns stays in flight. Whoever learns that a fence is complete
//! retires the commands before it, in order: a thread that waits or polls, or else a runner that watches the stream.

mod watch;

use std::collections::VecDeque;
use std::sync::{Arc, TryLockError};

use ochre_device::{Fence, Progress, Stream};

use super::event::Times;
use super::sync::atomic::{AtomicU64, Ordering};
use super::sync::{Mutex, MutexGuard, lock};
use super::{Event, Queue, Task};
use crate::observe::StreamRecord;
use crate::{Result, cl};

/// A program that never waits still has its commands retired, and their memory freed, this often.
const WATCH_EVERY: u64 = 256;

pub(super) struct QueueStream {
    /// Held while a command is submitted.
    device_stream: Mutex<Box<dyn Stream>>,
    in_flight: Mutex<InFlightList>,
    /// Held while commands are retired, so that they end in order.
    retiring: Mutex<()>,
    /// Commands in flight are numbered from 1. These are the last that was launched and the last that was retired.
    launched: AtomicU64,
    retired: AtomicU64,
    record: Option<Arc<StreamRecord>>,
}

#[derive(Default)]
struct InFlightList {
    list: VecDeque<InFlight>,
    /// The command that a runner is watching for, if one is.
    watched: Option<u64>,
    /// The last command that has been flushed, while a runner is to look after it later.
    flushed: Option<u64>,
}

struct InFlight {
    number: u64,
    task: Box<dyn Task>,
    event: Option<Arc<Event>>,
    start: Start,
    /// The commands of other queues that it follows into the device. They are retired when it is, if not before.
    followed: Vec<Arc<Event>>,
    /// A flushed command keeps its queue. The runner that looks after it later does not, since it may sleep on.
    queue: Option<Arc<Queue>>,
}

/// Where a command is in flight.
#[derive(Clone)]
pub(super) struct Submission {
    stream: usize,
    number: u64,
    /// Making a fence can fail, and then so does waiting for it.
    fence: Result<Option<Arc<dyn Fence>>>,
}

impl Submission {
    pub fn is_complete(&self) -> bool {
        !matches!(&self.fence, Ok(Some(fence)) if !fence.is_complete())
    }

    fn wait(&self) -> Result<()> {
        self.fence.clone()?.map_or(Ok(()), |fence| fence.wait())
    }
}

/// When a command was submitted and when it began.
pub(super) struct Start {
    times: Times,
    fence: Option<Arc<dyn Fence>>,
}

pub(super) enum Submitted {
    Done(Times),
    /// To be given to [`StreamGuard::launch`].
    Running(Start),
}

/// A stream that one thread may submit to.
pub(super) struct StreamGuard<'a> {
    queue: &'a Arc<Queue>,
    index: usize,
    stream: MutexGuard<'a, Box<dyn Stream>>,
}

impl QueueStream {
    pub fn new((stream, record): (Box<dyn Stream>, Option<Arc<StreamRecord>>)) -> QueueStream {
        QueueStream {
            device_stream: Mutex::new(stream),
            in_flight: Mutex::default(),
            retiring: Mutex::new(()),
            launched: AtomicU64::new(0),
            retired: AtomicU64::new(0),
            record,
        }
    }

    #[inline]
    fn is_idle(&self) -> bool {
        self.retired.load(Ordering::Acquire) >= self.launched.load(Ordering::Acquire)
    }
}

impl StreamGuard<'_> {
    #[inline]
    pub fn is_quick(&self, task: &dyn Task) -> bool {
        let mut resident = true;
        if self.queue.context.has_separate_memories() {
            task.uses(&mut |used| resident &= used.is_resident(self.queue.place));
        }
        resident && task.is_quick(&**self.stream)
    }

    /// Brings a task's data to the device and submits it, behind those of `after` that are in flight.
    #[inline]
    pub fn submit(
        &self,
        command_type: u32,
        task: &mut dyn Task,
        after: &[Arc<Event>],
        has_event: bool,
    ) -> Result<Submitted> {
        let (queue, stream) = (self.queue, &**self.stream);
        let submitted = ochre_device::catch(|| {
            let mut behind = !queue.streams[self.index].is_idle();
            for (other, submission) in after.iter().filter(|event| !event.is_over()).filter_map(|it| it.submitted()) {
                if !(Arc::ptr_eq(other, queue) && submission.stream == self.index) {
                    submission.fence.clone()?.map_or(Ok(()), |fence| stream.wait_for(&*fence))?;
                    behind = true;
                }
            }
            let mut times = Times { submitted: queue.clock(), ..Times::default() };
            if queue.context.has_separate_memories() {
                crate::memory::acquire_all(task, queue.place, stream)?;
            }
            times.started = queue.clock();
            let fence = if has_event && queue.profiles() { stream.start_fence()? } else { None };
            let _submitting = queue.streams[self.index].record.as_ref().map(|record| record.submitting(command_type));
            if task.submit(stream)? == Progress::Running || behind {
                return Ok(Submitted::Running(Start { times, fence }));
            }
            let completed = queue.clock();
            Ok(Submitted::Done(Times { ended: task.ended_before_children().unwrap_or(completed), completed, ..times }))
        });
        if submitted.is_err() {
            // Parts of the task may be running, and it is about to be dropped. The first error is the one to report.
            let _ = ochre_device::synchronize(stream);
        }
        submitted
    }

    /// Keeps a task until its work is complete.
    pub fn launch(self, task: Box<dyn Task>, event: Option<Arc<Event>>, start: Start, followed: Vec<Arc<Event>>) {
        let StreamGuard { queue, index, stream: held } = self;
        let stream = &queue.streams[index];
        let number = stream.launched.load(Ordering::Relaxed) + 1;
        let fence = event.as_ref().map(|_| held.fence(queue.profiles()));
        let mut in_flight = lock(&stream.in_flight);
        if let (Some(event), Some(fence)) = (&event, fence) {
            let _ = event.submission.set(Submission { stream: index, number, fence });
        }
        in_flight.list.push_back(InFlight { number, task, event, start, followed, queue: None });
        stream.launched.store(number, Ordering::Release);
        drop((in_flight, held));
        if number.is_multiple_of(WATCH_EVERY) && number >= stream.retired.load(Ordering::Relaxed) + WATCH_EVERY / 2 {
            queue.watch(index, number);
        }
    }
}

impl Queue {
    #[inline]
    fn try_hold_stream<'a>(self: &'a Arc<Self>, index: usize) -> Option<StreamGuard<'a>> {
        let stream = match self.streams[index].device_stream.try_lock() {
            Ok(stream) => stream,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        Some(StreamGuard { queue: self, index, stream })
    }

    /// The stream of a command that this one follows, where no fence is needed; else each stream in turn.
    fn preferred_stream(self: &Arc<Self>, after: &[Arc<Event>]) -> usize {
        let own = after.iter().filter_map(|event| event.submitted()).find(|(queue, _)| Arc::ptr_eq(queue, self));
        own.map_or_else(|| self.next_stream.fetch_add(1, Ordering::Relaxed) % self.streams.len(), |(_, own)| own.stream)
    }

    #[inline]
    pub(super) fn try_hold<'a>(self: &'a Arc<Self>, after: &[Arc<Event>]) -> Option<StreamGuard<'a>> {
        if self.streams.len() == 1 {
            return self.try_hold_stream(0);
        }
        let first = self.preferred_stream(after);
        (0..self.streams.len()).find_map(|step| self.try_hold_stream((first + step) % self.streams.len()))
    }

    pub(super) fn hold<'a>(self: &'a Arc<Self>, after: &[Arc<Event>]) -> StreamGuard<'a> {
        self.try_hold(after).unwrap_or_else(|| {
            let index = self.preferred_stream(after);
            StreamGuard { queue: self, index, stream: lock(&self.streams[index].device_stream) }
        })
    }

    /// Waits for all that is in flight.
    #[inline]
    pub(crate) fn drain(&self) {
        for (index, stream) in self.streams.iter().enumerate() {
            if !stream.is_idle() {
                self.retire_through(&self.fence_all(index));
            }
        }
    }

    fn fence_all(&self, index: usize) -> Submission {
        let stream = &self.streams[index];
        let last = |in_flight: &InFlightList| in_flight.list.back()?.event.as_ref()?.submission.get().cloned();
        let known = last(&lock(&stream.in_flight));
        known.unwrap_or_else(|| {
            let held = lock(&stream.device_stream);
            Submission { stream: index, number: stream.launched.load(Ordering::Relaxed), fence: held.fence(false) }
        })
    }

    /// Waits for a submission, and ends every command up to it.
    pub(super) fn retire_through(&self, submission: &Submission) {
        let mut followed = Vec::new();
        self.retire_own(submission, &mut followed);
        while let Some(event) = followed.pop() {
            if let Some((queue, submission)) = event.submitted().filter(|_| !event.is_over()) {
                queue.retire_own(submission, &mut followed);
            }
        }
    }

    /// Adds to `elsewhere` the commands of other queues that the retired ones followed.
    fn retire_own(&self, submission: &Submission, elsewhere: &mut Vec<Arc<Event>>) {
        let stream = &self.streams[submission.stream];
        let waited = ochre_device::catch(|| submission.wait());
        stream.record.iter().for_each(|record| record.collect());
        let retiring = lock(&stream.retiring);
        let mut in_flight = lock(&stream.in_flight);
        let count = in_flight.list.partition_point(|command| command.number <= submission.number);
        let mut retired: smallvec::SmallVec<[InFlight; 2]> = in_flight.list.drain(..count).collect();
        drop(in_flight);
        if let (Err(error), 1..) = (&waited, count) {
            self.record_fault(error.clone());
        }
        let mut after_unlock_all = Vec::new();
        for InFlight { task, event, start, followed, .. } in &mut retired {
            elsewhere.append(followed);
            let finish =
                |()| ochre_device::catch(|| task.finish()).inspect_err(|error| self.record_fault(error.clone()));
            let outcome = waited.clone().and_then(finish);
            if let Some(event) = event {
                event.set_times(start.times_of(event));
                let status = outcome.map_or_else(|error| error.code() as i32, |()| cl::CL_COMPLETE);
                after_unlock_all.push(self.context.graph.end(event, status, &|_| false));
            }
        }
        stream.retired.fetch_max(submission.number, Ordering::Release);
        drop(retiring);
        // Both may call the program.
        drop(retired);
        for after_unlock in after_unlock_all {
            after_unlock.run();
        }
    }
}

impl Start {
    fn times_of(&self, event: &Event) -> Times {
        let end = event.submission.get().and_then(|submission| submission.fence.as_ref().ok()?.as_ref());
        let measured = || Some((self.fence.as_ref()?.time().ok()?, end?.time().ok()?));
        // Shifting both keeps the duration that the device measured.
        let (started, ended) = measured().unwrap_or_default();
        let shift = self.times.submitted.saturating_sub(started);
        Times { started: started + shift, ended: ended + shift, ..self.times }
    }
}
