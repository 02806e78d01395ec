//! The one door through which explaining (`ochre run`), checking and profiling watch the runtime.
//!
//! The runtime says here what happens, in its own terms, and keeps a record for each context, queue, command, memory
//! and program without looking into it. The tools are private to this module. When none is on, each function
//! is one test of a flag, and records are empty.

mod caller;
mod check;
mod explain;
mod failures;
mod profile;

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use ochre_check::CheckKind;
use ochre_check::order::{Line, Ticket};
use ochre_device::Launch;
use ochre_jit::NewVariant;
use ochre_os::lock;
pub(crate) use ochre_profile::journal::{Cause as TransferCause, Route};

use self::caller::CallSite;
pub use self::check::calls::call_began;
pub(crate) use self::check::commands::MapEdge;
pub use self::check::commands::Touches;
pub(crate) use self::check::contents::MemoryRecord;
pub(crate) use self::check::handles::{handle_acquired, handle_used_after_release};
pub(crate) use self::check::kernels::{CheckedPlan, CheckedRun, Given, ProgramRecord};
pub(crate) use self::check::nested::{NestedCall, NestedChecks};
pub(crate) use self::explain::endings::InFlight;
pub(crate) use self::profile::{StreamRecord, building, observe_streams, transferring};
use crate::{Context, Error, Event, Handle, Mem, Queue, Result, Task};

/// Reads the variables. Call it once, before there is any object.
pub(crate) fn start() {
    explain::start();
    check::start();
}

// Failures, builds and launches.

/// Call it when an entry point fails, with no lock held.
#[cold]
pub fn call_failed(function: &'static str, error: &Error) {
    CallSite::prepare(check::is_on() || explain::is_on());
    check::calls::call_failed(function, error);
    if explain::is_on() && !check::kinds().has(CheckKind::Api) {
        explain::call_failed(function, error);
    }
}

/// For an error that no call returns.
pub(crate) fn command_failed(source: &str, error: &Error) {
    if explain::is_on() {
        explain::command_failed(source, error);
    }
}

/// For a build that has succeeded.
pub(crate) fn built(log: &str) {
    if explain::is_on() {
        explain::built(log);
    }
}

pub(crate) fn variant_made(new: NewVariant<'_>) {
    if explain::is_on() {
        explain::endings::listen();
    }
    profile::variant_made(new);
}

/// `writes` says of each of the launch's memory objects whether the kernel may write to it.
#[inline]
pub(crate) fn launching(launches: &[Launch], objects: &[Arc<Mem>], writes: &[bool]) {
    if let Some(first) = launches.first().filter(|_| explain::is_on()) {
        profile::note_objects(first, objects, writes);
    }
}

// What the runtime has to do differently.

/// Whether every command has to pass through the host on its own, and to name what it touches.
#[inline]
pub(crate) fn follows_commands() -> bool {
    check::is_on()
}

/// Whether a [`CheckedPlan`] runs in place of each kernel.
#[inline]
pub(crate) fn replaces_kernels() -> bool {
    check::kinds().changes_kernels()
}

/// Whether kernels have to call the host, which those on a GPU cannot.
pub(crate) fn needs_cpu() -> bool {
    check::kinds().needs_cpu()
}

pub(crate) fn quotes_source() -> bool {
    replaces_kernels() || profile::is_on()
}

/// Whether an object that the program has released is to be told from one that it holds.
#[inline]
pub(crate) fn follows_handles() -> bool {
    check::kinds().has(CheckKind::Handles)
}

// Handles.

/// The program has given back its last reference.
#[inline]
pub(crate) fn handle_released(handle: Handle) {
    if check::is_on() {
        check::handles::released(handle);
    }
}

/// Runs a callback, which may use its object's handle whoever holds it.
pub(crate) fn handle_lent(handle: Handle, callback: impl FnOnce()) {
    check::handles::lend(handle, callback);
}

/// The program passes this as a pointer to data. Fails if it is known to be a handle.
#[inline]
pub(crate) fn host_pointer_passed(pointer: *const c_void, parameter: &str) -> Result<()> {
    check::handles::check_host_pointer(pointer, parameter)
}

// Memory. Ranges are of an object's own bytes.

/// For a new buffer that has been given no data.
pub(crate) fn left_uninitialized(mem: &Mem) {
    mem.start_uninitialized();
}

pub(crate) fn written(mem: &Mem, ranges: impl IntoIterator<Item = Range<usize>>) {
    mem.define(ranges);
}

/// Each pair is a range of `from`, and one as long of `to` that shares no byte with it.
pub(crate) fn copied(from: &Mem, to: &Mem, pairs: impl Iterator<Item = (Range<usize>, Range<usize>)>) {
    to.copy_shadow(from, pairs);
}

pub(crate) fn shared_memory_freed(addresses: Range<u64>) {
    if check::is_on() {
        lock(check::commands::host_memory()).free(addresses);
    }
}

// The order of commands.

#[derive(Default)]
pub(crate) struct ContextRecord {
    /// How many commands all queues that it has had could run side by side.
    streams: AtomicUsize,
}

pub(crate) struct QueueRecord(Mutex<Line>);

impl QueueRecord {
    pub fn new(context: &Context, streams: usize) -> QueueRecord {
        context.record.streams.fetch_add(streams, Ordering::Relaxed);
        QueueRecord(Mutex::default())
    }

    /// The program has waited for all of the queue's commands.
    #[inline]
    pub fn finished(&self) {
        if check::is_on() {
            lock(&self.0).observe();
        }
    }
}

pub(crate) struct CommandRecord(Arc<Ticket>);

impl CommandRecord {
    /// Call it before the command can start.
    #[inline]
    pub fn enqueued(
        queue: &Queue,
        command_type: u32,
        wait_list: &[Arc<Event>],
        task: &mut dyn Task,
    ) -> Option<CommandRecord> {
        check::is_on().then(|| CommandRecord(check::commands::announce(queue, command_type, wait_list, task)))
    }

    pub fn of_user_event() -> Option<CommandRecord> {
        check::is_on().then(|| CommandRecord(Arc::new(Ticket::of_user_event())))
    }

    /// Call it before the commands that wait for the event can start.
    pub fn user_event_set(&self, succeeds: bool) {
        check::commands::set_user_event(&self.0, succeeds);
    }

    /// The program has learnt that the command is over.
    pub fn seen_over(&self) {
        self.0.observe();
    }
}
