//! The calls that put work on a stream, as data, so that another thread can make them.

use std::sync::{Arc, Mutex, OnceLock};

use ochre_os::{lock, log};
use smallvec::SmallVec;

use crate::context::Current;
use crate::driver::{EventHandle, FunctionHandle, Geometry, LaunchConfig, Status, StreamHandle};
use crate::graph::{Graph, Node};
use crate::kernel::CudaFunction;

/// A copy of a kernel's one parameter.
pub type Parameter = SmallVec<[u8; 320]>;

#[expect(clippy::large_enum_variant, reason = "most calls are launches, and a box would cost each an allocation")]
pub enum Call {
    Launch {
        function: FunctionHandle,
        geometry: Geometry,
        parameter: Parameter,
        /// The kernel itself waits for the one before it.
        is_early: bool,
    },
    /// A launch with an event on either side, and nothing of the host's time between them.
    TimedLaunch {
        code: Arc<CudaFunction>,
        geometry: Geometry,
        parameter: Box<[u8]>,
        events: [EventHandle; 2],
    },
    Record(EventHandle),
    WaitFor(EventHandle),
    /// Between memories that CUDA knows.
    Copy {
        to: u64,
        from: u64,
        size: usize,
    },
    /// From ordinary host memory.
    Upload {
        to: u64,
        from: u64,
        size: usize,
    },
    FillBytes {
        to: u64,
        value: u8,
        count: usize,
    },
    FillWords {
        to: u64,
        value: u32,
        count: usize,
    },
}

/// What a call needs of its stream.
pub struct Channel {
    pub handle: StreamHandle,
    /// The first failure of a call that was put off, with its action. The stream's later work may have relied on it.
    pub failure: OnceLock<(Status, &'static str)>,
    /// The graph of the latest timed launch.
    stopwatch: Mutex<Option<Graph>>,
}

impl Call {
    pub fn is_launch(&self) -> bool {
        matches!(self, Call::Launch { .. } | Call::TimedLaunch { .. })
    }

    /// Completes the words "cannot ...".
    pub fn action(&self) -> &'static str {
        match self {
            Call::Launch { .. } | Call::TimedLaunch { .. } => "launch the kernel",
            Call::Record(_) => "record an event",
            Call::WaitFor(_) => "order two queues",
            Call::Copy { .. } => "copy memory",
            Call::Upload { .. } => "copy to the GPU",
            Call::FillBytes { .. } | Call::FillWords { .. } => "fill memory",
        }
    }
}

impl Channel {
    pub fn new(handle: StreamHandle) -> Channel {
        Channel { handle, failure: OnceLock::new(), stopwatch: Mutex::default() }
    }

    /// # Safety
    ///
    /// The stream is alive, and the code and memory that the call names stay so until its work is complete.
    pub unsafe fn make(&self, cuda: &Current, call: &Call) -> Status {
        let stream = self.handle;
        // SAFETY: the caller's promise. Events are never destroyed.
        unsafe {
            match *call {
                Call::Launch { function, geometry, ref parameter, is_early } => {
                    let Geometry { grid: [x, y, z], block: [width, height, depth], shared_bytes: shared } = geometry;
                    // CUDA copies the one parameter during the call.
                    let (parameter, none) = (parameter.as_ptr(), std::ptr::null());
                    match cuda.launch_with.filter(|_| is_early) {
                        Some(launch) => launch(&LaunchConfig::early(geometry, stream), function, &parameter, none),
                        None => {
                            (cuda.launch)(function, x, y, z, width, height, depth, shared, stream, &parameter, none)
                        }
                    }
                }
                Call::TimedLaunch { ref code, geometry, ref parameter, events } => {
                    self.launch_timed(cuda, code, geometry, parameter, events)
                }
                Call::Record(event) => (cuda.record_event)(event, stream),
                Call::WaitFor(event) => (cuda.stream_wait)(stream, event, 0),
                Call::Copy { to, from, size } => (cuda.copy)(to, from, size, stream),
                Call::Upload { to, from, size } => (cuda.copy_to_device)(to, from as *const u8, size, stream),
                Call::FillBytes { to, value, count } => (cuda.fill_8)(to, value, count, stream),
                Call::FillWords { to, value, count } => (cuda.fill_32)(to, value, count, stream),
            }
        }
    }

    /// An idle GPU passes an event as soon as it is recorded, so with three calls the kernel's time would include the
    /// second call's: 3 µs, and 50 µs for a function's first launch. A graph gives the GPU all three at once.
    ///
    /// # Safety
    ///
    /// As for [`Channel::make`].
    unsafe fn launch_timed(
        &self,
        cuda: &Current,
        code: &Arc<CudaFunction>,
        geometry: Geometry,
        parameter: &[u8],
        [before, after]: [EventHandle; 2],
    ) -> Status {
        let launch = Node::Launch { code: Arc::clone(code), geometry, record: parameter.into() };
        let (nodes, mut stopwatch) = (vec![Node::Record(before), launch, Node::Record(after)], lock(&self.stopwatch));
        match Graph::changed_or_new(stopwatch.take(), cuda, nodes) {
            // SAFETY: the caller's promise.
            Ok(graph) => return unsafe { stopwatch.insert(graph).launch(cuda, self.handle) },
            Err(cause) => log(format_args!("{}; the launch is timed without one", cause.sentence())),
        }
        let launch =
            Call::Launch { function: code.handle(geometry), geometry, parameter: parameter.into(), is_early: false };
        let calls = [Call::Record(before), launch, Call::Record(after)];
        // SAFETY: the caller's promise.
        calls.iter().try_for_each(|call| unsafe { self.make(cuda, call) }.ok()).err().unwrap_or(Status::SUCCESS)
    }
}
