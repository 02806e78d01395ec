//! The bytes behind memory objects, in each memory of a context, and which of them are valid where.
//!
//! Validity changes when a command is submitted, which is in the order of its dependencies. Data moves only then, and
//! the move is waited for: so bytes that are marked valid can be read by any command that may read them at all.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use ochre_device::{ALIGNMENT, Allocation, Device, Placement, Rows, Stream, Work};
use ochre_os::lock;

use super::ranges::Ranges;
use crate::observe::{self, MemoryRecord, Route, TransferCause};
use crate::{Access, DeviceId, Queue, Result, Task, Use, error};

/// Pinning touches every page, which is too dear for a large object of which only a part may ever be mapped.
const MAX_PINNED_UNASKED: usize = 1 << 30;

/// One of a context's memories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemoryId(usize);

impl MemoryId {
    pub const HOST: MemoryId = MemoryId(0);
}

/// A context's memories: the host's, and one for each device that has its own.
pub(crate) struct Memories {
    /// The device that uses the host's memory, if there is one.
    on_host: Option<Arc<dyn Device>>,
    separate: Vec<Separate>,
    /// Their commands in flight may hold memory that the program has released.
    queues: Mutex<Vec<Weak<Queue>>>,
}

struct Separate {
    device: Arc<dyn Device>,
    /// For moves that belong to no queue of this device.
    stream: Mutex<Option<Box<dyn Stream>>>,
}

impl Memories {
    pub fn new(devices: &[Arc<DeviceId>]) -> Memories {
        let mut memories = Memories { on_host: None, separate: Vec::new(), queues: Mutex::default() };
        for device in devices {
            if device.description().host_memory {
                memories.on_host = Some(Arc::clone(device.backend()));
            } else if memories.place_of(device) == MemoryId::HOST {
                memories.separate.push(Separate { device: Arc::clone(device.backend()), stream: Mutex::new(None) });
            }
        }
        memories
    }

    #[inline]
    pub fn are_separate(&self) -> bool {
        !self.separate.is_empty()
    }

    #[inline]
    pub fn place_of(&self, device: &DeviceId) -> MemoryId {
        let index = self.separate.iter().position(|memory| Arc::ptr_eq(&memory.device, device.backend()));
        index.map_or(MemoryId::HOST, |index| MemoryId(index + 1))
    }

    pub fn add_queue(&self, queue: &Arc<Queue>) {
        if self.are_separate() {
            let mut queues = lock(&self.queues);
            queues.retain(|queue| queue.strong_count() > 0);
            queues.push(Arc::downgrade(queue));
        }
    }

    /// The device that allocates what all of them must reach.
    pub(super) fn most_demanding(&self) -> &Arc<dyn Device> {
        let first = self.separate.first().map(|memory| &memory.device);
        first.or(self.on_host.as_ref()).expect("a context has a device")
    }

    pub(super) fn allocate(&self, place: MemoryId, size: usize, pinned: bool) -> Result<Box<dyn Allocation>> {
        if place == MemoryId::HOST {
            let pin = || self.most_demanding().allocate(size, Placement::Pinned);
            return match &self.on_host {
                _ if pinned => pin(),
                Some(device) => device.allocate(size, Placement::Device),
                None if size > MAX_PINNED_UNASKED => HeapBlock::allocate(size),
                None => pin().or_else(|_| HeapBlock::allocate(size)),
            };
        }
        let allocate = || self.separate[place.0 - 1].device.allocate(size, Placement::Device);
        allocate().or_else(|_| {
            let queues = lock(&self.queues).clone();
            queues.iter().filter_map(Weak::upgrade).for_each(|queue| queue.drain());
            allocate()
        })
    }

    /// Copies between the host and the memory `place`, and waits. `own` is a queue's stream on that device, or else
    /// why there is a copy outside any queue.
    fn transfer(
        &self,
        place: MemoryId,
        own: Result<&dyn Stream, TransferCause>,
        from: Rows,
        to: Rows,
        size: usize,
    ) -> Result<()> {
        let copy = |stream: &dyn Stream| {
            // SAFETY: both sides belong to a storage, or to the call that creates it, which outlives the wait.
            unsafe { stream.submit(&Work::Copy { from, to, extent: [size, 1, 1] }) }?;
            ochre_device::synchronize(stream)
        };
        let cause = match own {
            Ok(stream) => return copy(stream),
            Err(cause) => cause,
        };
        let Separate { device, stream } = &self.separate[place.0 - 1];
        let route = if from.on_host { Route::ToDevice } else { Route::ToHost };
        let copy = |stream: &dyn Stream| observe::transferring(&**device, cause, route, size, || copy(stream));
        match &mut *lock(stream) {
            Some(stream) => copy(&**stream),
            none => copy(&**none.insert(device.stream(0..device.description().compute_units)?)),
        }
    }
}

struct HeapBlock(usize, Layout);

impl HeapBlock {
    fn allocate(size: usize) -> Result<Box<dyn Allocation>> {
        let block = Layout::from_size_align(size, ALIGNMENT).ok().and_then(|layout| {
            // SAFETY: no memory object has size 0.
            let pointer = unsafe { alloc::alloc(layout) };
            (!pointer.is_null()).then(|| HeapBlock(pointer.expose_provenance(), layout))
        });
        Ok(Box::new(block.ok_or_else(|| error!(OutOfHostMemory, "the host cannot allocate {size} bytes"))?))
    }
}

impl Allocation for HeapBlock {
    fn address(&self) -> u64 {
        self.0 as u64
    }
}

impl Drop for HeapBlock {
    fn drop(&mut self) {
        // SAFETY: the block came from `alloc` with this layout.
        unsafe { alloc::dealloc(self.0 as *mut u8, self.1) };
    }
}

/// Where a storage's first contents come from.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Undefined,
    /// This many bytes are copied from an address.
    Copied(u64, usize),
    /// The program's memory is the host's replica.
    Borrowed(u64),
    /// Shared virtual memory, which is the only replica.
    Shared(u64),
}

/// Shared by a buffer, its sub-buffers and the images made from them.
pub(super) struct Storage {
    size: usize,
    pinned: bool,
    /// Every device uses the host's replica.
    single: bool,
    /// By place.
    replicas: Box<[OnceLock<Replica>]>,
    valid: Mutex<Box<[Ranges]>>,
    pub record: Option<Box<MemoryRecord>>,
}

struct Replica {
    address: u64,
    _allocation: Option<Box<dyn Allocation>>,
}

fn linear(address: u64, on_host: bool, range: &Range<usize>) -> Rows {
    Rows { address: address + range.start as u64, on_host, row_pitch: range.len(), slice_pitch: range.len() }
}

impl Storage {
    /// # Safety
    ///
    /// The memory that `origin` names is valid: during the call if it is copied, else while the storage is used.
    pub unsafe fn new(memories: &Memories, size: usize, pinned: bool, origin: Origin) -> Result<Storage> {
        let single = !memories.are_separate() || matches!(origin, Origin::Shared(_));
        let places = if single { 1 } else { memories.separate.len() + 1 };
        let replicas = (0..places).map(|_| OnceLock::new()).collect();
        let valid = Mutex::new(vec![Ranges::default(); places].into());
        let storage = Storage { size, pinned, single, replicas, valid, record: MemoryRecord::if_wanted() };
        match origin {
            // Allocating now reports a lack of memory where programs look for it.
            Origin::Undefined if single || pinned => _ = storage.address(memories, MemoryId::HOST)?,
            Origin::Undefined => {}
            Origin::Borrowed(address) | Origin::Shared(address) => {
                let _ = storage.replicas[0].set(Replica { address, _allocation: None });
                storage.mark_written(MemoryId::HOST, 0..size);
            }
            Origin::Copied(source, count) => {
                let only_device = !pinned && memories.on_host.is_none() && memories.separate.len() == 1;
                let place = if only_device { MemoryId(1) } else { MemoryId::HOST };
                let (target, range) = (storage.address(memories, place)?, 0..count);
                if only_device {
                    let (from, to) = (linear(source, true, &range), linear(target, false, &range));
                    memories.transfer(place, Err(TransferCause::Create), from, to, count)?;
                } else {
                    // SAFETY: the caller vouches for the source, and the target is new and large enough.
                    let copy = || unsafe { (target as *mut u8).copy_from_nonoverlapping(source as *const u8, count) };
                    let device = memories.on_host.as_ref().unwrap_or(memories.most_demanding());
                    observe::transferring(&**device, TransferCause::Create, Route::Within, count, copy);
                }
                storage.mark_written(place, range);
            }
        }
        Ok(storage)
    }

    /// The place whose replica a device in `place` uses.
    #[inline]
    pub fn place_for(&self, place: MemoryId) -> MemoryId {
        if self.single { MemoryId::HOST } else { place }
    }

    pub fn is_allocated(&self, place: MemoryId) -> bool {
        self.replicas[self.place_for(place).0].get().is_some()
    }

    /// Of the replicas that exist.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.replicas.iter().filter_map(OnceLock::get).map(|replica| replica.address)
    }

    /// Allocates the replica if it is the first use.
    #[inline]
    pub fn address(&self, memories: &Memories, place: MemoryId) -> Result<u64> {
        let place = self.place_for(place);
        match self.replicas[place.0].get() {
            Some(replica) => Ok(replica.address),
            None => self.allocate(memories, place),
        }
    }

    #[cold]
    fn allocate(&self, memories: &Memories, place: MemoryId) -> Result<u64> {
        let allocation = memories.allocate(place, self.size, self.pinned);
        let allocation = allocation.map_err(|error| error!(MemObjectAllocationFailure, "{}", error.sentence()))?;
        let replica = || Replica { address: allocation.address(), _allocation: Some(allocation) };
        Ok(self.replicas[place.0].get_or_init(replica).address)
    }

    /// Whether no data has to move before `range` is read in `place`.
    fn is_resident(&self, place: MemoryId, range: &Range<usize>) -> bool {
        self.single || {
            let valid = lock(&self.valid);
            let is_undefined = |gap: &Range<usize>| valid.iter().all(|held| held.within(gap).next().is_none());
            valid[place.0].covers(range) || valid[place.0].gaps(range).iter().all(is_undefined)
        }
    }

    /// MemoryRecord that `place` holds the only valid bytes of `range`.
    pub fn mark_written(&self, place: MemoryId, range: Range<usize>) {
        if !self.single {
            let mut valid = lock(&self.valid);
            for (index, held) in valid.iter_mut().enumerate() {
                if index != place.0 {
                    held.remove(&range);
                } else if !held.covers(&range) {
                    held.insert(range.clone());
                }
            }
        }
    }

    /// Makes `range` valid in `place`, whose replica exists. `via` is the command's stream, with its device's place.
    pub fn fetch(
        &self,
        memories: &Memories,
        place: MemoryId,
        range: &Range<usize>,
        via: (MemoryId, &dyn Stream),
    ) -> Result<()> {
        if self.single {
            return Ok(());
        }
        let mut valid = lock(&self.valid);
        if valid[place.0].covers(range) {
            return Ok(());
        }
        let move_part = |from: MemoryId, to: MemoryId, part: &Range<usize>| {
            let rows = |place| Ok(linear(self.address(memories, place)?, place == MemoryId::HOST, part));
            let device = if from == MemoryId::HOST { to } else { from };
            let own = if via.0 == device { Ok(via.1) } else { Err(TransferCause::Fetch) };
            memories.transfer(device, own, rows(from)?, rows(to)?, part.len())
        };
        // The host comes first, and data from one device to another passes through it.
        for source in (0..valid.len()).map(MemoryId).filter(|source| *source != place) {
            for gap in valid[place.0].gaps(range).iter() {
                for part in valid[source.0].within(gap).collect::<Vec<_>>() {
                    for (from, to) in [(source, MemoryId::HOST), (MemoryId::HOST, place)] {
                        if from != to {
                            move_part(from, to, &part)?;
                            valid[to.0].insert(part.clone());
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl Use<'_> {
    pub(crate) fn is_resident(&self, place: MemoryId) -> bool {
        self.access == Access::Overwrite || self.mem.storage.is_resident(place, &self.mem.in_storage(&self.range))
    }
}

/// Brings what a task reads to `place`, where `stream`'s device is, and record what it writes.
pub(crate) fn acquire_all(task: &dyn Task, place: MemoryId, stream: &dyn Stream) -> Result<()> {
    let mut result = Ok(());
    task.uses(&mut |Use { mem, range, access }| {
        if result.is_ok() && access != Access::Overwrite {
            result = mem.storage.fetch(&mem.context.memories, place, &mem.in_storage(&range), (place, stream));
        }
    });
    result?;
    task.uses(&mut |Use { mem, range, access }| {
        if access != Access::Read {
            mem.storage.mark_written(place, mem.in_storage(&range));
        }
    });
    Ok(())
}
