//! Kernels that enqueue kernels. All that descends from one command of the host's runs inside that command.
//!
//! A running kernel calls [`service`], which collects its children. When its work-items have ended, the children join
//! the [`graph`], from which the threads in [`run`] take them. So no launch ever starts inside another.

mod graph;
mod run;
mod service;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, OnceLock};

use ochre_device::{Launch, Stream, Work};
use ochre_ir::launch::Header;
use ochre_os::lock;
use smallvec::SmallVec;

use super::Range;
use crate::observe::NestedChecks;
use crate::program::DeviceProgram;
use crate::queue::Allowance;
use crate::{Context, DeviceId, Error, Object, Queue, Result};
use graph::{EventId, Graph};
use service::Parent;

/// What a command of the host's needs to run its descendants.
pub(super) struct Nest {
    executable: Arc<DeviceProgram>,
    context: Arc<Context>,
    device: Arc<DeviceId>,
    /// The device's queues, and the handle of its default one, as they were when the command was enqueued.
    queues: Vec<Arc<Queue>>,
    default_queue: u64,
    graph: Mutex<Graph>,
    /// Tells idle threads that the graph has changed.
    changed: Condvar,
    /// Threads are idle or have left the crew, so a thread should not keep commands to itself.
    wants_work: AtomicBool,
    /// Why the first of the refused commands was refused.
    refusal: OnceLock<Error>,
    /// When the host's own kernel ended.
    pub ended: u64,
    /// Runs the descendants, if kernels are being checked.
    pub checks: Option<NestedChecks>,
}

/// A command that a kernel has enqueued.
struct Child {
    /// `None` for a marker, and for a kernel with no work-items.
    kernel: Option<Call>,
    /// Its queue's place in [`Nest::queues`], and the bytes that it takes there until it starts.
    queue: usize,
    bytes: u64,
    waits: SmallVec<[EventId; 2]>,
    event: Option<EventId>,
    /// The event that cannot complete before it does: its own, or else that of its nearest ancestor with one.
    owner: Option<EventId>,
    /// The error of an event that it waited for, or 0.
    doom: i32,
}

struct Call {
    index: usize,
    range: Range,
    local_size: [u32; 3],
    local_bytes: u32,
    /// What each local argument asks for.
    local_sizes: Vec<u32>,
    /// The launch record after its header.
    arguments: SmallVec<[u8; 64]>,
}

impl Nest {
    pub fn new(executable: &Arc<DeviceProgram>, context: &Arc<Context>, device: &Arc<DeviceId>) -> Nest {
        let default = context.device_queues.default_on(device);
        Nest {
            executable: Arc::clone(executable),
            context: Arc::clone(context),
            device: Arc::clone(device),
            queues: context.device_queues.on(device),
            default_queue: default.map_or(0, |queue| queue.identity() as u64),
            graph: Mutex::default(),
            changed: Condvar::new(),
            wants_work: AtomicBool::new(false),
            refusal: OnceLock::new(),
            ended: 0,
            checks: None,
        }
    }

    /// Runs the launches of the host's kernel, and then all its descendants.
    ///
    /// # Safety
    ///
    /// The memory that the launches name is valid. The device does its work inside `submit`.
    pub unsafe fn run(&mut self, launches: &mut [Launch], stream: &dyn Stream) {
        let parent = Parent::new(self);
        let outcome = launches.iter_mut().try_for_each(|launch| {
            launch.header = Header { service: parent.address(), default_queue: self.default_queue, ..launch.header };
            launch.header.write(launch.record.bytes_mut());
            // SAFETY: the caller's promise, and the parent outlives the launch.
            unsafe { stream.submit(&Work::Launch(launch)) }.map(drop)
        });
        let ended = ochre_os::now();
        let mut graph = lock(&self.graph);
        graph.failure = outcome.err();
        graph.admit(lock(&parent.children).drain(..).rev(), None);
        drop(graph);
        if let Some(first) = launches.first() {
            // SAFETY: the caller's promise. Children reach only the memory that their ancestors could.
            unsafe { run::run_all(self, stream, first.header) };
        }
        drop(parent);
        self.ended = ended;
    }

    /// Reports what was refused, and returns the first error of the host's kernel or of a descendant.
    pub fn finish(&mut self) -> Result<()> {
        if let Some(refusal) = self.refusal.take() {
            self.context.report_later("a kernel's enqueue_kernel or enqueue_marker", &refusal);
        }
        let mut graph = std::mem::take(&mut *lock(&self.graph));
        graph.abandon(|child| self.allowance(child.queue).give_back(child.bytes))
    }

    fn allowance(&self, queue: usize) -> &Allowance {
        self.queues[queue].allowance().expect("these are queues on the device")
    }
}
