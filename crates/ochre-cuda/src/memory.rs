//! Device memory, pinned host memory, and managed memory, whose pages move between the two.
//!
//! Freeing any makes CUDA wait for every running kernel, and pinning is slow, so some blocks are kept for reuse.
//! The others are freed as soon as the GPU is seen to be idle, or an allocation needs their room.
//! A spare block is handed out at once, so a [`MemoryBlock`] may be dropped only when no work that uses it is left.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ochre_device::{Allocation, Code, Placement, Result};
use ochre_os::lock;

use crate::context::{CudaContext, Current};
use crate::driver::{DeviceAttribute, Status};

const MOST_SPARE_BYTES: usize = 256 << 20;
const MOST_SPARE_BLOCKS: usize = 256;
const MOST_RELEASED_BYTES: usize = 2 << 30;
const LARGEST_SPARE: usize = 64 << 20;
/// `CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP`: the kernels of every GPU can reach it.
const REACHABLE_BY_ALL: u32 = 1 | 2;
/// `CU_MEM_ATTACH_GLOBAL`: any stream of any GPU may use it.
const ATTACHED_TO_ALL: u32 = 1;

/// The bytes of all managed memory in the process.
static MANAGED_BYTES: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Device,
    Host,
    Managed,
}

impl Side {
    /// Shared memory is managed only if the host may touch it while a kernel runs, and the GPU has room for all of
    /// it: pages that evict each other are slower than pinned ones.
    pub fn of(context: &'static CudaContext, size: usize, placement: Placement) -> Result<Side> {
        match placement {
            Placement::Device => return Ok(Side::Device),
            Placement::Pinned => return Ok(Side::Host),
            Placement::Shared => {}
        }
        let (cuda, hardware, mut free) = (context.enter()?, &context.hardware, 0);
        cuda.check((cuda.memory_info)(&mut free, &mut 0), "ask for the free memory")?;
        let is_concurrent = hardware.driver.attribute(hardware.device, DeviceAttribute::ConcurrentManagedAccess)? != 0;
        Ok(if is_concurrent && MANAGED_BYTES.load(Relaxed) + size <= free { Side::Managed } else { Side::Host })
    }
}

/// One of CUDA's allocations. A block or the spares own it, until it is given to [`free`].
struct Raw {
    address: u64,
    size: usize,
    side: Side,
}

/// Blocks that nobody uses, oldest first.
#[derive(Default)]
pub struct Spares {
    blocks: VecDeque<Raw>,
    bytes: usize,
    /// Those that are not kept, and wait to be freed.
    released: Vec<Raw>,
}

impl Spares {
    fn remove(&mut self, index: usize) -> Option<Raw> {
        self.blocks.remove(index).inspect(|raw| self.bytes -= raw.size)
    }

    fn take(&mut self, size: usize, side: Side) -> Option<Raw> {
        let fits = |raw: &Raw| (raw.size, raw.side) == (size, side);
        let released = self.released.iter().position(fits).map(|index| self.released.swap_remove(index));
        released.or_else(|| self.remove(self.blocks.iter().rposition(fits)?))
    }

    fn add(&mut self, raw: Raw) {
        if raw.size > LARGEST_SPARE {
            return self.released.push(raw);
        }
        self.bytes += raw.size;
        self.blocks.push_back(raw);
        while self.bytes > MOST_SPARE_BYTES || self.blocks.len() > MOST_SPARE_BLOCKS {
            let oldest = self.remove(0);
            self.released.extend(oldest);
        }
    }
}

pub struct MemoryBlock {
    context: &'static CudaContext,
    raw: Raw,
}

impl MemoryBlock {
    pub fn new(context: &'static CudaContext, size: usize, side: Side) -> Result<MemoryBlock> {
        let cuda = context.enter()?;
        // With eight sizes to each doubling, a spare block often fits and little is wasted.
        let size =
            if size > LARGEST_SPARE { size } else { size.next_multiple_of((size.next_power_of_two() / 16).max(512)) };
        if let Some(raw) = lock(&context.spare_memory).take(size, side) {
            return Ok(MemoryBlock { context, raw });
        }
        // Pinned memory that piles up would starve the host before CUDA refuses any.
        if lock(&context.spare_memory).released.iter().map(|raw| raw.size).sum::<usize>() > MOST_RELEASED_BYTES {
            cuda.when_idle(|| free_all_released(&cuda));
        }
        let mut address = 0;
        let mut allocate = || match side {
            Side::Device => (cuda.allocate)(&mut address, size),
            Side::Host => (cuda.allocate_host)(&mut address, size, REACHABLE_BY_ALL),
            Side::Managed => (cuda.allocate_managed)(&mut address, size, ATTACHED_TO_ALL),
        };
        let mut status = allocate();
        if status == Status::OUT_OF_MEMORY {
            let spares = std::mem::take(&mut *lock(&context.spare_memory));
            cuda.when_idle(|| spares.blocks.into_iter().chain(spares.released).for_each(|raw| free(&cuda, raw)));
            status = allocate();
        }
        if status != Status::SUCCESS {
            let kind = if side == Side::Host { "pinned host memory" } else { "GPU memory" };
            return Err(cuda.error(status, Code::MemObjectAllocationFailure, &format!("take {size} bytes of {kind}")));
        }
        if side == Side::Managed {
            MANAGED_BYTES.fetch_add(size, Relaxed);
        }
        Ok(MemoryBlock { context, raw: Raw { address, size, side } })
    }
}

impl Allocation for MemoryBlock {
    fn address(&self) -> u64 {
        self.raw.address
    }

    fn migrates(&self) -> bool {
        self.raw.side == Side::Managed
    }
}

impl Drop for MemoryBlock {
    fn drop(&mut self) {
        let Ok(cuda) = self.context.enter() else { return };
        let raw = Raw { ..self.raw };
        lock(&self.context.spare_memory).add(raw);
        free_released(&cuda);
    }
}

/// Frees the blocks that wait for it, unless a kernel is running.
pub fn free_released(cuda: &Current) {
    if !lock(&cuda.context.spare_memory).released.is_empty() {
        cuda.if_idle(|| free_all_released(cuda));
    }
}

fn free_all_released(cuda: &Current) {
    let released = std::mem::take(&mut lock(&cuda.context.spare_memory).released);
    released.into_iter().for_each(|raw| free(cuda, raw));
}

/// This fails only after a fault, which has been reported.
fn free(cuda: &Current, raw: Raw) {
    if raw.side == Side::Managed {
        MANAGED_BYTES.fetch_sub(raw.size, Relaxed);
    }
    let free = if raw.side == Side::Host { cuda.free_host } else { cuda.free };
    // SAFETY: `MemoryBlock::new` made the allocation with the matching call, and its last owner gives it up here.
    let _ = unsafe { free(raw.address) };
}
