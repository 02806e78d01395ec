//! Events: the part of a command that the program sees.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::stream::Submission;
use super::sync::OnceLock;
use super::sync::atomic::AtomicI32;
use crate::callbacks::Latest;
use crate::observe::{self, CommandRecord};
use crate::{Context, Head, Info, Object, Queue, Result, bail, cl, ensure, object};

/// Takes the event and the status that was reached.
pub type Callback = Box<dyn FnOnce(&Arc<Event>, i32) + Send>;

#[repr(C)]
pub struct Event {
    head: Head,
    owner: Owner,
    /// Rises in the order in which commands join a queue.
    pub(super) id: u64,
    pub(super) command_type: u32,
    status: AtomicI32,
    queued_at: u64,
    times: OnceLock<Times>,
    /// Set once a device has the command, if it does not finish at once.
    pub(super) submission: OnceLock<Submission>,
    pub(super) latest_callback: Latest,
    pub(crate) record: std::sync::OnceLock<CommandRecord>,
}

object!(Event, "cl_event", InvalidEvent, |event| Some(event.context()));

enum Owner {
    Queue(Arc<Queue>),
    User { context: Arc<Context>, is_set: AtomicBool },
}

#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
    /// When the kernels that it enqueued had ended too.
    pub completed: u64,
}

impl Event {
    fn new(owner: Owner, command_type: u32, status: i32, queued_at: u64) -> Arc<Event> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Event {
            head: Head::new::<Event>(),
            owner,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            command_type,
            status: AtomicI32::new(status),
            queued_at,
            times: OnceLock::default(),
            submission: OnceLock::default(),
            latest_callback: Latest::default(),
            record: std::sync::OnceLock::new(),
        })
    }

    pub(super) fn of_command(queue: &Arc<Queue>, command_type: u32, status: i32, queued_at: u64) -> Arc<Event> {
        Event::new(Owner::Queue(Arc::clone(queue)), command_type, status, queued_at)
    }

    pub fn user(context: &Arc<Context>) -> Arc<Event> {
        let owner = Owner::User { context: Arc::clone(context), is_set: AtomicBool::new(false) };
        let event = Event::new(owner, cl::CL_COMMAND_USER, cl::CL_SUBMITTED, 0);
        CommandRecord::of_user_event().map(|record| event.record.set(record));
        event
    }

    /// The program is being told of this status.
    fn show(&self, status: i32) -> i32 {
        if let Some(record) = self.record.get().filter(|_| status <= cl::CL_COMPLETE) {
            record.seen_over();
        }
        status
    }

    pub fn context(&self) -> &Arc<Context> {
        match &self.owner {
            Owner::Queue(queue) => queue.context(),
            Owner::User { context, .. } => context,
        }
    }

    pub(super) fn queue(&self) -> Option<&Arc<Queue>> {
        match &self.owner {
            Owner::Queue(queue) => Some(queue),
            Owner::User { .. } => None,
        }
    }

    /// The status as last recorded, which may lag behind a device.
    pub(super) fn status(&self) -> i32 {
        self.status.load(Ordering::Acquire)
    }

    pub(super) fn set_status(&self, status: i32) {
        self.status.store(status, Ordering::Release);
    }

    pub(crate) fn is_unset_user(&self) -> bool {
        self.queue().is_none() && !self.is_over()
    }

    /// Such a command is left to a runner: a thread that waits for it may have a small stack, or hold the program's locks.
    pub(super) fn calls_program(&self) -> bool {
        matches!(self.command_type, cl::CL_COMMAND_NATIVE_KERNEL | cl::CL_COMMAND_SVM_FREE)
    }

    /// Complete, or ended by an error.
    pub(super) fn is_over(&self) -> bool {
        self.status() <= cl::CL_COMPLETE
    }

    /// A device's clock only approximates the host's, so its times are put in order.
    pub(super) fn set_times(&self, times: Times) {
        let submitted = times.submitted.max(self.queued_at);
        let started = times.started.max(submitted);
        let ended = times.ended.max(started);
        let _ = self.times.set(Times { submitted, started, ended, completed: times.completed.max(ended) });
    }

    /// The queue and the submission of a command that a device has.
    pub(super) fn submitted(&self) -> Option<(&Arc<Queue>, &Submission)> {
        self.queue().zip(self.submission.get())
    }

    fn current_status(&self) -> i32 {
        if !self.is_over()
            && let Some((queue, submission)) = self.submitted()
            && submission.is_complete()
        {
            queue.retire_through(submission);
        }
        self.show(self.status())
    }

    pub fn set_user_status(&self, status: i32) -> Result<()> {
        let Owner::User { context, is_set } = &self.owner else {
            bail!(InvalidEvent, "this event belongs to a command; only one from clCreateUserEvent can be set")
        };
        ensure!(status <= cl::CL_COMPLETE, InvalidValue, "status {status} is neither CL_COMPLETE nor negative");
        ensure!(!is_set.swap(true, Ordering::Relaxed), InvalidOperation, "this user event has already been set");
        self.record.get().inspect(|record| record.user_event_set(status == cl::CL_COMPLETE));
        context.graph.end(self, status, &|_| false).run();
        self.latest_callback.catch_up();
        Ok(())
    }

    /// Calls back when the event has reached `status`, which may be now.
    pub fn add_callback(self: &Arc<Self>, status: i32, mut callback: Callback) -> Result<()> {
        ensure!(
            matches!(status, cl::CL_SUBMITTED | cl::CL_RUNNING | cl::CL_COMPLETE),
            InvalidValue,
            "command_exec_callback_type {status} is not CL_SUBMITTED, CL_RUNNING or CL_COMPLETE"
        );
        if observe::follows_commands() {
            callback = Box::new(move |event, status| {
                observe::handle_lent(Arc::as_ptr(event).cast_mut().cast(), || callback(event, event.show(status)));
            });
        }
        self.context().graph.add_callback(self, status, callback);
        Ok(())
    }

    pub fn wait_for_all(events: &[Arc<Event>]) -> Result<()> {
        let Some(first) = events.first() else { bail!(InvalidValue, "there are no events to wait for") };
        ensure!(
            events.iter().all(|event| Arc::ptr_eq(event.context(), first.context())),
            InvalidContext,
            "the events belong to different contexts"
        );
        events.iter().try_for_each(|event| event.context().graph.wait(event))?;
        events.iter().for_each(|event| event.latest_callback.catch_up());
        events.iter().for_each(|event| _ = event.show(event.status()));
        if let Some((index, event)) = events.iter().enumerate().find(|(_, event)| event.status() < 0) {
            bail!(ExecStatusErrorForEventsInWaitList, "event {index} of the list ended with status {}", event.status());
        }
        Ok(())
    }

    pub fn info(&self, name: u32, info: Info) -> Result<()> {
        match name {
            cl::CL_EVENT_COMMAND_QUEUE => info.value(self.queue().map_or(std::ptr::null_mut(), |queue| queue.handle())),
            cl::CL_EVENT_CONTEXT => info.value(self.context().handle()),
            cl::CL_EVENT_COMMAND_TYPE => info.value(self.command_type),
            cl::CL_EVENT_COMMAND_EXECUTION_STATUS => info.value(self.current_status()),
            cl::CL_EVENT_REFERENCE_COUNT => info.value(self.reference_count()),
            _ => info.unknown(name),
        }
    }

    pub fn profiling_info(&self, name: u32, info: Info) -> Result<()> {
        let Some(queue) = self.queue() else { bail!(ProfilingInfoNotAvailable, "a user event has no times") };
        ensure!(queue.profiles(), ProfilingInfoNotAvailable, "the queue was made without CL_QUEUE_PROFILING_ENABLE");
        let (cl::CL_COMPLETE, Some(times)) = (self.current_status(), self.times.get()) else {
            bail!(ProfilingInfoNotAvailable, "the command is not complete; wait for its event first")
        };
        match name {
            cl::CL_PROFILING_COMMAND_QUEUED => info.value(self.queued_at),
            cl::CL_PROFILING_COMMAND_SUBMIT => info.value(times.submitted),
            cl::CL_PROFILING_COMMAND_START => info.value(times.started),
            cl::CL_PROFILING_COMMAND_END => info.value(times.ended),
            cl::CL_PROFILING_COMMAND_COMPLETE => info.value(times.completed),
            _ => info.unknown(name),
        }
    }
}

impl Queue {
    /// The time, if this queue keeps times.
    #[inline]
    pub(super) fn clock(&self) -> u64 {
        if self.profiles() { ochre_os::now() } else { 0 }
    }
}
