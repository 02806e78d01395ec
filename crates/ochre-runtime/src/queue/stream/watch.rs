//! Has runners retire the commands in flight that no thread of the program waits for.

use std::sync::Arc;
use std::time::Duration;

use super::Submission;
use crate::queue::sync::atomic::Ordering;
use crate::queue::sync::{lock, start_runner, thread};
use crate::{Event, Queue};

/// Many programs flush after every command, as OpenCL's C++ classes do by releasing a copy of the queue. Waking a runner
/// each time, to poll the device beside the next launch, would double what a launch costs.
const FLUSH_PATIENCE: Duration = Duration::from_millis(2);

impl Queue {
    /// The streams that have commands in flight, each with the number of its last.
    pub(in crate::queue) fn busy_streams(&self) -> impl Iterator<Item = (usize, u64)> {
        let busy = self.streams.iter().enumerate().filter(|(_, stream)| !stream.is_idle());
        busy.map(|(index, stream)| (index, stream.launched.load(Ordering::Acquire)))
    }

    /// As [`Queue::watch`], for the commands that the program has not waited for within [`FLUSH_PATIENCE`].
    pub(in crate::queue) fn watch_later(self: &Arc<Self>, index: usize, number: u64) {
        let mut in_flight = lock(&self.streams[index].in_flight);
        in_flight.list.back_mut().into_iter().for_each(|last| last.queue = Some(Arc::clone(self)));
        let before = in_flight.flushed;
        in_flight.flushed = before.max(Some(number));
        drop(in_flight);
        if before.is_none() {
            let queue = Arc::downgrade(self);
            start_runner(move || {
                let mut due = Some(number);
                while let Some(number) = due {
                    thread::sleep(FLUSH_PATIENCE);
                    due = queue.upgrade().and_then(|queue| queue.watch_flushed(index, number));
                }
            });
        }
    }

    /// Gives the last command that has been flushed since, if any has.
    fn watch_flushed(self: &Arc<Self>, index: usize, number: u64) -> Option<u64> {
        if self.streams[index].retired.load(Ordering::Relaxed) < number {
            self.watch(index, number);
        }
        let mut in_flight = lock(&self.streams[index].in_flight);
        in_flight.flushed = in_flight.flushed.filter(|&latest| latest > number);
        in_flight.flushed
    }

    /// Has a runner retire the commands up to `number`, each as soon as it is complete if it has an event.
    pub(in crate::queue) fn watch(self: &Arc<Self>, index: usize, number: u64) {
        let mut in_flight = lock(&self.streams[index].in_flight);
        let before = in_flight.watched;
        in_flight.watched = before.max(Some(number));
        drop(in_flight);
        if before.is_none() {
            let queue = Arc::clone(self);
            start_runner(move || {
                while let Some(submission) = queue.next_to_watch(index) {
                    queue.retire_through(&submission);
                }
            });
        }
    }

    fn next_to_watch(&self, index: usize) -> Option<Submission> {
        let mut in_flight = lock(&self.streams[index].in_flight);
        if in_flight.list.front().is_none_or(|first| Some(first.number) > in_flight.watched) {
            in_flight.watched = None;
            return None;
        }
        let fenced = in_flight.list.iter().find_map(|command| command.event.as_ref()?.submission.get().cloned());
        drop(in_flight);
        Some(fenced.unwrap_or_else(|| self.fence_all(index)))
    }
}

impl Event {
    /// Sees to it that a command in flight ends even if nobody waits for it.
    pub(in crate::queue) fn watch(&self) {
        if let Some((queue, submission)) = self.submitted().filter(|_| !self.is_over()) {
            queue.watch(submission.stream, submission.number);
        }
    }
}
