//! Kernels that have been given their memory but have not been launched.
//!
//! A program that sets up a whole pipeline first would wait for each kernel's code in turn. So while one first launch
//! compiles, another core compiles [speculative variants](ochre_jit::Variants::speculate) for the kernels that wait.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use ochre_ir::ParamKind;
use ochre_os::lock;

use super::Kernel;
use super::arguments::{Argument, Arguments};
use crate::DeviceId;

/// Only the latest kernels are looked at, so that a first launch costs the same however many there are.
const MOST_WAITING: usize = 64;
/// A kernel that may never run takes no more than one part in so many of a device's own memory.
const MOST_OF_MEMORY: u64 = 4;

#[derive(Default)]
pub(crate) struct Waiting(Mutex<VecDeque<Weak<Kernel>>>);

impl Waiting {
    pub fn add(&self, kernel: &Arc<Kernel>) {
        let mut kernels = lock(&self.0);
        if kernels.len() == MOST_WAITING {
            kernels.pop_front();
        }
        kernels.push_back(Arc::downgrade(kernel));
    }

    /// Call it at a kernel's first launch.
    pub fn compile_ahead(&self, device: &DeviceId) {
        if device.description().compute_units < 2 {
            return;
        }
        // No lock is held while a kernel may be dropped.
        let mut kernels = std::mem::take(&mut *lock(&self.0));
        kernels.retain(|kernel| kernel.upgrade().is_some_and(|kernel| kernel.stays_waiting(device)));
        let mut all = lock(&self.0);
        kernels.append(&mut all);
        *all = kernels.split_off(kernels.len().saturating_sub(MOST_WAITING));
    }
}

impl Kernel {
    fn stays_waiting(&self, device: &DeviceId) -> bool {
        // A kernel whose arguments are locked is in use, as the one being launched is.
        let Ok(mut arguments) = self.arguments.try_lock() else { return false };
        if arguments.prepared.is_some() {
            return false;
        }
        let Some(memories) = self.all_memories(&arguments) else { return true };
        if self.can_bind_early(&memories, device)
            && let Ok((executable, place)) = self.on(device)
            && let Ok(shape) = self.shape_of_arguments(&mut arguments, &memories, device)
        {
            executable.variants(place).speculate(shape);
        }
        false
    }

    /// A device with memory of its own has to allocate the buffers, which must not take what the program needs there.
    fn can_bind_early(&self, memories: &[Arc<crate::Mem>], device: &DeviceId) -> bool {
        let (description, bytes) = (device.description(), memories.iter().map(|it| it.size() as u64).sum::<u64>());
        description.host_memory
            || self.context().devices().len() == 1 && bytes <= description.global_memory / MOST_OF_MEMORY
    }

    /// The memory objects, if there are some and nothing that a shape depends on is missing.
    fn all_memories(&self, arguments: &Arguments) -> Option<Vec<Arc<crate::Mem>>> {
        let mut memories = Vec::new();
        for (param, argument) in self.definition().params.iter().zip(&arguments.list) {
            match argument {
                Argument::Unset if !matches!(param.kind, ParamKind::Value | ParamKind::Local) => return None,
                Argument::Memory(memory) => memories.push(memory.upgrade()?),
                _ => {}
            }
        }
        (!memories.is_empty()).then_some(memories)
    }
}
