//! Moves ordinary host memory to and from the GPU through pinned buffers.
//!
//! The bus is several times as fast as one thread's `memcpy`. So several threads take tiles of the region in turn,
//! and each has two buffers: it works on one while the GPU works on the other.

use std::sync::Mutex;

use ochre_device::{Allocation, Result};

use super::Transfer;
use super::region::Region;
use crate::event::CudaEvent;
use crate::memory::{MemoryBlock, Side};
use crate::submit::CudaStream;

const SMALLEST_TILE: usize = 256 << 10;
const LARGEST_TILE: usize = 4 << 20;
const MOST_THREADS: usize = 12;
/// A thread is worth starting for this many bytes.
const BYTES_PER_THREAD: usize = 4 << 20;

/// Copies the region after the stream's earlier work, and waits until it is done.
///
/// # Safety
///
/// Both sides of the region are valid.
pub unsafe fn copy(stream: &CudaStream, region: &Region) -> Result<()> {
    let bytes = region.bytes();
    let threads = match bytes / BYTES_PER_THREAD {
        0 | 1 => 1,
        useful => useful.min(MOST_THREADS).min(std::thread::available_parallelism().map_or(1, usize::from)),
    };
    let room = (bytes / threads / 8).next_power_of_two().clamp(SMALLEST_TILE, LARGEST_TILE);
    // One thread is enough to wait for earlier work.
    if threads > 1 {
        stream.wait(&stream.context.enter()?)?;
    }
    let tiles = Mutex::new(region.tiles(region.tile_of(room)));
    let outcome = Mutex::new(Ok(()));
    ochre_os::in_parallel("ochre-transfer", threads, &|| {
        // SAFETY: the caller's promise; each tile goes to one thread.
        if let Err(cause) = unsafe { work(stream, room, || ochre_os::lock(&tiles).next()) } {
            *ochre_os::lock(&outcome) = Err(cause);
        }
    });
    ochre_os::lock(&outcome).clone()
}

/// A pinned buffer, and the copy that the GPU is making with it.
struct StagingBuffer {
    buffer: MemoryBlock,
    busy: Option<CudaEvent>,
    /// What is left to do on the host when the GPU is done.
    unpack: Option<Region>,
}

/// # Safety
///
/// The tiles are valid, and no larger than `room`.
unsafe fn work(stream: &CudaStream, room: usize, next: impl Fn() -> Option<Region>) -> Result<()> {
    let cuda = stream.context.enter()?;
    let transfer = Transfer { cuda: &cuda, stream };
    let mut slots: Vec<StagingBuffer> = Vec::new();
    let finish = |slot: &mut StagingBuffer| {
        let unpack = slot.unpack.take();
        slot.busy.take().map_or(Ok(()), |event| event.wait(&cuda))?;
        // SAFETY: the caller's promise, and the GPU has filled the buffer.
        unpack.inspect(|unpack| unsafe { unpack.copy_on_host() });
        Ok(())
    };
    let mut start = |turn: usize, tile: Region| {
        if turn < 2 {
            slots.push(StagingBuffer {
                buffer: MemoryBlock::new(cuda.context, room, Side::Host)?,
                busy: None,
                unpack: None,
            });
        }
        let slot = &mut slots[turn % 2];
        finish(slot)?;
        let [first, second] = tile.through(slot.buffer.address());
        if tile.from.on_host {
            // SAFETY: the caller's promise, and the GPU has emptied the buffer.
            unsafe { first.copy_on_host() };
        }
        // SAFETY: the caller's promise, and the buffer is kept until the GPU is done with it.
        unsafe { transfer.enqueue(if tile.from.on_host { &second } else { &first }) }?;
        slot.busy = Some(CudaEvent::record(&cuda, stream, false)?);
        slot.unpack = tile.to.on_host.then_some(second);
        Ok(())
    };
    let started = std::iter::from_fn(next).enumerate().try_for_each(|(turn, tile)| start(turn, tile));
    // Even after an error, no buffer may be reused while the GPU has it.
    let started = started.inspect_err(|_| _ = stream.wait(&cuda));
    slots.iter_mut().map(finish).fold(started, Result::and)
}
