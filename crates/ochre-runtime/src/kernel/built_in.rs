//! Ochre knows what a built-in kernel touches, so a launch that would leave its buffers is an error.

use std::sync::Arc;

use super::arguments::{Argument, Arguments, Named};
use super::{Kernel, Range};
use crate::program::BuiltIn;
use crate::{DeviceId, Mem, Result, bail, ensure, error};

impl Kernel {
    fn built_in(&self) -> Option<&'static BuiltIn> {
        self.attachment.program.built_in(self.name())
    }

    /// `CL_KERNEL_GLOBAL_WORK_SIZE`.
    pub(super) fn largest_range(&self, device: &DeviceId) -> Result<[usize; 3]> {
        let kernel =
            self.built_in().ok_or_else(|| error!(InvalidValue, "only a built-in kernel has a global work size"))?;
        let elements = (device.description().max_allocation / kernel.element_size) as usize;
        Ok([0, 1, 2].map(|dim| if dim < kernel.dimensions { elements } else { 1 }))
    }

    /// Any other kernel passes. The range has passed its own checks.
    pub(super) fn check_built_in(&self, arguments: &Arguments, memories: &[Arc<Mem>], range: &Range) -> Result<()> {
        let Some(&BuiltIn { name, element_size, dimensions, .. }) = self.built_in().filter(|_| !range.is_empty())
        else {
            return Ok(());
        };
        ensure!(range.dimensions() == dimensions, InvalidWorkDimension, "kernel '{name}' needs work_dim {dimensions}");
        ensure!(
            dimensions == 1 || range.offset == [0; 3],
            InvalidGlobalOffset,
            "kernel '{name}' takes no global offset"
        );
        let elements = range.offset[0].saturating_add(range.global.iter().product());
        let mut memories = memories.iter();
        for (index, argument) in (0..).zip(&arguments.list) {
            let named = Named(self, index);
            let bytes = match *argument {
                Argument::Null => bail!(InvalidKernelArgs, "{named} is NULL"),
                Argument::Memory(_) => memories.next().map(|memory| memory.size() as u64),
                Argument::Shared(address) | Argument::Pointer(address) => {
                    self.context().allocations.bounds(address).map(|block| block.end - address)
                }
                _ => None,
            };
            if let Some(room) = bytes.map(|bytes| bytes / element_size).filter(|&room| room < elements) {
                bail!(InvalidGlobalWorkSize, "the range reaches {elements} elements, but {named} has {room}");
            }
        }
        Ok(())
    }
}
