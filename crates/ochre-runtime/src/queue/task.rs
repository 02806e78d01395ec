//! What a command does, and where it stands among the others.

use std::ops::Range;
use std::sync::Arc;

use ochre_device::{Progress, Stream};
use smallvec::SmallVec;

use crate::observe::Touches;
use crate::{Event, Handle, Mem, Reach, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    ReadWrite,
    /// Every byte is written and none is read, so the old contents need not be fetched.
    Overwrite,
}

/// Bytes of a memory object that a command needs in its device's memory.
pub struct Use<'a> {
    pub mem: &'a Mem,
    pub range: Range<usize>,
    pub access: Access,
}

/// The body of a command. It owns whatever its work uses, and is dropped once that work is complete.
///
/// A quick task on an idle queue is submitted where it lies, on the stack of the call that enqueues it.
pub trait Task: Send + 'static {
    /// Names the memory that `submit` needs. Not called in a context where all devices use host memory.
    fn uses(&self, _each: &mut dyn FnMut(Use<'_>)) {}

    /// The allocations that the command may use by their addresses. Not called in a context without unified ones.
    fn reach(&self) -> Option<Reach> {
        None
    }

    /// Names what the command reads and writes, for `OCHRE_CHECK`. Called once, when the command is enqueued.
    fn touches(&mut self, touches: &mut Touches) {
        self.uses(&mut |used| touches.add_use(used));
    }

    /// Whether `submit` would return within some microseconds. A launch that has yet to be compiled would not.
    fn is_quick(&self, stream: &dyn Stream) -> bool;

    /// Submits the work, in any number of parts, and returns the progress of the last. Called once at most.
    fn submit(&mut self, stream: &dyn Stream) -> Result<Progress>;

    /// When the task's own work ended, if `submit` went on to run the kernels that it enqueued.
    fn ended_before_children(&self) -> Option<u64> {
        None
    }

    /// Runs on the host when the work is complete and before the command is, as `printf`'s output must.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The last three parameters of every `clEnqueue*`, and whether the call blocks.
#[derive(Default)]
pub struct Order<'a> {
    pub wait_list: SmallVec<[Arc<Event>; 2]>,
    /// Receives the command's event if the call succeeds.
    pub event: Option<&'a mut Handle>,
    pub blocking: bool,
}

impl Order<'_> {
    /// Takes a `cl_bool`.
    pub fn blocking(self, blocking: u32) -> Self {
        Order { blocking: blocking != 0, ..self }
    }
}

/// The task of a command that only takes its place in the order.
pub struct Marker;

impl Task for Marker {
    fn is_quick(&self, _: &dyn Stream) -> bool {
        true
    }

    fn submit(&mut self, _: &dyn Stream) -> Result<Progress> {
        Ok(Progress::Done)
    }
}
