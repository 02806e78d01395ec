//! The memory of buffers and images.

use std::alloc::{Layout, alloc, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ochre_device::{ALIGNMENT, Allocation, Result, error};
use ochre_os::{HUGE_PAGE, Mapping};

/// Smaller allocations come from the heap.
const MAPPED_SIZE: usize = HUGE_PAGE;
/// Programs forget to clear their flags and counters, as new GPU memory is mostly zero. Up to this size it is free here.
const CLEARED_SIZE: usize = 4096;
/// Kernels that read a few elements past their buffer's end run on every GPU, so they must not fault here.
const SLACK: usize = ALIGNMENT;

/// Buffers that all started on a huge page would compete for the same sets of each cache, and loads from one would
/// seem to depend on stores to another. So each starts a few of these steps into its mapping.
const STAGGER_STEP: usize = 0x2680;
const STAGGER_STEPS: usize = 16;

/// Fresh pages cost more than most kernels that fill them, so a few freed mappings wait for the next allocation.
/// That is right because a new buffer's contents are undefined, and the runtime frees none that a command still uses.
static SPARE: Mutex<Vec<Mapping>> = Mutex::new(Vec::new());
const SPARE_COUNT: usize = 8;
const SPARE_BYTES: usize = 512 << 20;

pub fn allocate(size: usize) -> Result<Box<dyn Allocation>> {
    let failed = |cause: &dyn std::fmt::Display| error!(MemObjectAllocationFailure, "cannot get {size} bytes: {cause}");
    if size < MAPPED_SIZE {
        let layout = Layout::from_size_align(size + SLACK, ALIGNMENT).map_err(|cause| failed(&cause))?;
        // SAFETY: the size is not zero.
        let start = unsafe { if size <= CLEARED_SIZE { alloc_zeroed(layout) } else { alloc(layout) } };
        let start = NonNull::new(start).ok_or_else(|| failed(&"the heap is exhausted"))?;
        return Ok(Box::new(Small { address: start.as_ptr().expose_provenance(), layout }));
    }
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let offset = COUNT.fetch_add(1, Relaxed) % STAGGER_STEPS * STAGGER_STEP;
    let padded = size.saturating_add(STAGGER_STEPS * STAGGER_STEP + SLACK);
    let mapping =
        take_spare(padded).map_or_else(|| map(|| Mapping::huge(padded)), Ok).map_err(|cause| failed(&cause))?;
    Ok(Box::new(Large { address: mapping.start().expose_provenance() + offset, mapping: Some(mapping) }))
}

/// A new mapping, for which the spares are given up if need be.
pub fn map(make: impl Fn() -> std::io::Result<Mapping>) -> std::io::Result<Mapping> {
    make().or_else(|_| {
        drop(SPARE.try_lock().map(|mut spare| spare.clear()));
        make()
    })
}

/// Nobody waits for the lock of the spares, which a `fork` may leave held.
fn take_spare(size: usize) -> Option<Mapping> {
    take_fitting(&mut *SPARE.try_lock().ok()?, size)
}

fn take_fitting(spare: &mut Vec<Mapping>, size: usize) -> Option<Mapping> {
    let fits = |mapping: &Mapping| mapping.size() >= size && mapping.size() - size <= size / 4;
    spare.iter().rposition(fits).map(|at| spare.remove(at))
}

fn keep_spare(mut mapping: Mapping) {
    if mapping.size() > SPARE_BYTES || !mapping.offer_back() {
        return;
    }
    let Ok(mut spare) = SPARE.try_lock() else { return };
    spare.push(mapping);
    while spare.len() > SPARE_COUNT || spare.iter().map(Mapping::size).sum::<usize>() > SPARE_BYTES {
        spare.remove(0);
    }
}

struct Small {
    address: usize,
    layout: Layout,
}

impl Allocation for Small {
    fn address(&self) -> u64 {
        self.address as u64
    }
}

impl Drop for Small {
    fn drop(&mut self) {
        // SAFETY: `allocate` got this block with this layout.
        unsafe { dealloc(std::ptr::with_exposed_provenance_mut(self.address), self.layout) };
    }
}

struct Large {
    address: usize,
    /// Taken on drop.
    mapping: Option<Mapping>,
}

impl Allocation for Large {
    fn address(&self) -> u64 {
        self.address as u64
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        self.mapping.take().into_iter().for_each(keep_spare);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocations_are_aligned_writable_to_their_end_and_staggered() {
        let sizes = [1, 1000, MAPPED_SIZE - 1, MAPPED_SIZE, MAPPED_SIZE, 3 * MAPPED_SIZE + 5];
        let allocations = sizes.map(|size| allocate(size).unwrap());
        for (allocation, size) in allocations.iter().zip(sizes) {
            assert_eq!(allocation.address() % ALIGNMENT as u64, 0);
            // SAFETY: the allocation has these bytes.
            unsafe { (allocation.address() as *mut u8).write_bytes(1, size + SLACK) };
        }
        assert_ne!(allocations[3].address() % 4096, allocations[4].address() % 4096);
    }

    #[test]
    fn small_allocations_start_as_zeros_where_others_were_freed() {
        for size in [4, 4, 4, CLEARED_SIZE, CLEARED_SIZE, CLEARED_SIZE] {
            let allocation = allocate(size).unwrap();
            // SAFETY: the allocation has these bytes.
            let bytes = unsafe { std::slice::from_raw_parts_mut(allocation.address() as *mut u8, size) };
            assert!(bytes.iter().all(|&byte| byte == 0));
            bytes.fill(1);
        }
    }

    #[test]
    fn a_freed_mapping_serves_only_a_size_that_fills_most_of_it() {
        const SIZE: usize = 100 << 20;
        let mut spare = vec![Mapping::huge(SIZE).unwrap()];
        let taken = [SIZE + 1, SIZE / 2, SIZE - 5, SIZE].map(|size| take_fitting(&mut spare, size).is_some());
        assert_eq!(taken, [false, false, true, false]);
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        for size in [1 << 60, usize::MAX] {
            assert_eq!(allocate(size).err().unwrap().code(), ochre_device::Code::MemObjectAllocationFailure);
        }
    }
}
