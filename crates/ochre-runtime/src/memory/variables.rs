//! The host's reads and writes of program-scope variables, on which SYCL's `device_global` rests.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_device::{Progress, Stream};

use super::region::Region;
use super::transfer::{Copy, Direction, Side};
use crate::observe::Touches;
use crate::program::DeviceProgram;
use crate::{Order, Program, Queue, Reach, Result, Task, cl, ensure, error};

struct VariableCopy {
    copy: Copy,
    _owner: Arc<DeviceProgram>,
}

impl Task for VariableCopy {
    fn reach(&self) -> Option<Reach> {
        self.copy.reach()
    }

    fn touches(&mut self, touches: &mut Touches) {
        self.copy.touches(touches);
    }

    fn is_quick(&self, stream: &dyn Stream) -> bool {
        self.copy.is_quick(stream)
    }

    fn submit(&mut self, stream: &dyn Stream) -> Result<Progress> {
        self.copy.submit(stream)
    }
}

impl Queue {
    /// # Safety
    ///
    /// `pointer` is null, or points to `size` bytes until the command is complete.
    pub unsafe fn transfer_variable(
        self: &Arc<Self>,
        direction: Direction,
        (program, name, offset): (&Arc<Program>, &str, usize),
        pointer: *const c_void,
        size: usize,
        order: Order,
    ) -> Result<()> {
        let same_context = Arc::ptr_eq(program.context(), self.context());
        ensure!(same_context, InvalidContext, "the program and the queue belong to different contexts");
        let built = program.attach()?;
        let on = |device: &crate::DeviceId| {
            built.executables.iter().find(|executable| std::ptr::eq(&*executable.device, device))
        };
        let owner = self.device().lineage().find_map(on).cloned();
        let owner =
            owner.ok_or_else(|| error!(InvalidProgramExecutable, "the program has not been built for the device"))?;
        let (address, room) =
            owner.variable(name)?.ok_or_else(|| error!(InvalidArgValue, "the program has no variable {name:?}"))?;
        ensure!(
            offset.checked_add(size).is_some_and(|end| end as u64 <= room),
            InvalidValue,
            "{size} bytes at offset {offset} go past the end of {name:?}, which has {room} bytes"
        );
        let variable = Side::of_device(self, address, Region::linear(offset, size));
        // SAFETY: the caller's promise.
        let host = unsafe { Side::host(self, pointer, "ptr", Region::linear(0, size)) }?;
        let (command_type, copy) = match direction {
            Direction::Read => (cl::CL_COMMAND_READ_BUFFER, Copy { from: variable, to: host }),
            Direction::Write => (cl::CL_COMMAND_WRITE_BUFFER, Copy { from: host, to: variable }),
        };
        self.enqueue(command_type, order, VariableCopy { copy, _owner: owner })
    }
}
