//! The memory that a program knows by its address: shared virtual memory, unified shared memory, and buffers whose
//! device addresses it has asked for.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use ochre_device::{Allocation, Progress, Stream};
use ochre_os::lock;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::usm::Unified;
use super::{Mem, MemoryId};
use crate::{Context, Event, Order, Queue, Result, Task, observe};

/// A context's allocations and buffers, each by its first address.
#[derive(Default)]
pub(crate) struct Allocations {
    blocks: Mutex<BTreeMap<u64, Block>>,
    /// With their sizes. A buffer has an entry for each memory.
    buffers: Mutex<BTreeMap<u64, (u64, Weak<Mem>)>>,
    /// The commands that a blocking free may have to wait for, and some that are over.
    users: Mutex<Vec<(Weak<Event>, Reach)>>,
    has_had_unified: AtomicBool,
}

pub(super) struct Block {
    pub size: u64,
    /// `None` for shared virtual memory.
    pub unified: Option<Unified>,
    /// The one memory that has it. Any but the host's is out of the reach of the host and of other devices.
    pub place: MemoryId,
    /// The parts of shared virtual memory that the host has mapped.
    pub mapped: Vec<Range<u64>>,
    pub memory: Box<dyn Allocation>,
}

/// The allocations that a command may use.
#[derive(Clone)]
pub enum Reach {
    /// Those that hold these addresses.
    Only(SmallVec<[u64; 4]>),
    All,
}

impl Allocations {
    pub(super) fn add(&self, address: u64, block: Block) {
        self.has_had_unified.fetch_or(block.unified.is_some(), Relaxed);
        lock(&self.blocks).insert(address, block);
    }

    /// Looks at the allocation that holds an address, given its addresses.
    pub(super) fn find<T>(&self, address: u64, look: impl FnOnce(Range<u64>, &mut Block) -> Option<T>) -> Option<T> {
        let mut blocks = lock(&self.blocks);
        let (&start, block) = blocks.range_mut(..=address).next_back()?;
        look(Some(start..start + block.size).filter(|range| range.contains(&address))?, block)
    }

    /// Frees the allocation that starts at an address, and gives whether there was one.
    pub(super) fn free(&self, address: u64) -> bool {
        let block = lock(&self.blocks).remove(&address);
        block.map(|block| observe::shared_memory_freed(address..address + block.size)).is_some()
    }

    pub(super) fn add_buffer(&self, address: u64, buffer: &Arc<Mem>) {
        lock(&self.buffers).insert(address, (buffer.size() as u64, Arc::downgrade(buffer)));
    }

    /// Call it for each address of a buffer that is being dropped. Another may lie over the same memory of the host.
    pub(super) fn remove_buffer(&self, address: u64) {
        let mut buffers = lock(&self.buffers);
        if buffers.get(&address).is_some_and(|(_, buffer)| buffer.strong_count() == 0) {
            buffers.remove(&address);
        }
    }

    fn find_buffer(&self, address: u64) -> Option<(Range<u64>, Weak<Mem>)> {
        let buffers = lock(&self.buffers);
        let (&start, (size, buffer)) = buffers.range(..=address).next_back()?;
        (address <= start + size).then(|| (start..start + size, Weak::clone(buffer)))
    }

    /// The buffer that holds a device address, or ends there.
    pub fn buffer_at(&self, address: u64) -> Option<Arc<Mem>> {
        self.find_buffer(address)?.1.upgrade()
    }

    /// The addresses of the allocation or buffer that holds an address.
    pub fn bounds(&self, address: u64) -> Option<Range<u64>> {
        let in_buffer = || self.find_buffer(address).map(|(range, _)| range).filter(|range| range.contains(&address));
        self.find(address, |range, _| Some(range)).or_else(in_buffer)
    }

    /// All [`Allocations::bounds`], in rising order. A buffer that lies in another's memory is left out.
    pub fn all_bounds(&self) -> Vec<Range<u64>> {
        let mut all: Vec<_> = lock(&self.blocks).iter().map(|(&start, block)| start..start + block.size).collect();
        all.extend(lock(&self.buffers).iter().map(|(&start, &(size, _))| start..start + size));
        all.sort_by_key(|range| range.start);
        all.dedup_by(|later, earlier| later.start < earlier.end);
        all
    }

    /// What a command reaches, if there is memory whose freeing could have to wait for it.
    #[inline]
    pub fn reach_of(&self, task: &impl Task) -> Option<Reach> {
        if self.has_had_unified.load(Relaxed) { task.reach() } else { None }
    }

    pub fn add_user(&self, command: &Arc<Event>, reach: Reach) {
        let mut users = lock(&self.users);
        if users.len() == users.capacity() {
            // A command's queue holds its event until it is over.
            users.retain(|(event, _)| event.strong_count() > 0);
            let left = users.len();
            users.reserve(left);
        }
        users.push((Arc::downgrade(command), reach));
    }
}

impl Context {
    /// Waits for the commands so far that may use these addresses.
    pub(super) fn wait_for_users(&self, addresses: Range<u64>) -> Result<()> {
        let may_use = |(_, reach): &&(_, Reach)| match reach {
            Reach::Only(named) => named.iter().any(|address| (addresses.start..=addresses.end).contains(address)),
            Reach::All => true,
        };
        let users: Vec<_> = lock(&self.allocations.users).iter().filter(may_use).map(|user| user.0.clone()).collect();
        users.iter().filter_map(Weak::upgrade).try_for_each(|event| self.graph.wait(&event))?;
        let over: FxHashSet<_> = users.iter().map(Weak::as_ptr).collect();
        lock(&self.allocations.users).retain(|(event, _)| !over.contains(&event.as_ptr()));
        Ok(())
    }
}

/// Moves the pages of allocations that migrate.
struct Migration {
    ranges: Vec<Range<u64>>,
    to_host: bool,
}

impl Task for Migration {
    fn reach(&self) -> Option<Reach> {
        Some(Reach::Only(self.ranges.iter().map(|range| range.start).collect()))
    }

    fn is_quick(&self, _: &dyn Stream) -> bool {
        self.ranges.is_empty()
    }

    fn submit(&mut self, stream: &dyn Stream) -> Result<Progress> {
        let mut ranges = self.ranges.drain(..);
        ranges.try_fold(Progress::Done, |so_far, range| Ok(so_far.and(stream.migrate(range, self.to_host)?)))
    }
}

impl Queue {
    /// Moves so many bytes from each address on, as far as they lie in an allocation that migrates.
    pub(super) fn migrate_pages(
        self: &Arc<Self>,
        command_type: u32,
        parts: impl IntoIterator<Item = (u64, u64)>,
        to_host: bool,
        order: Order,
    ) -> Result<()> {
        let movable = |(start, size): (u64, u64)| {
            let end =
                self.context().allocations.find(start, |all, block| block.memory.migrates().then_some(all.end))?;
            (size > 0).then(|| start..end.min(start.saturating_add(size)))
        };
        self.enqueue(
            command_type,
            order,
            Migration { ranges: parts.into_iter().filter_map(movable).collect(), to_host },
        )
    }
}
