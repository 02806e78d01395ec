//! What orders the accesses of the work-group that a thread is running: its barriers, fences and atomic operations.
//!
//! A group's *clock* steps at each barrier and fence. Between groups the order is judged generously: an access comes
//! first if its work-item has released it since, and the later one's has acquired from an object that was released to.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, RwLock};

use rustc_hash::FxHashMap;

use super::Launch;
use super::races::Cell;
use crate::protocol::{GLOBAL_FENCE, LOCAL_FENCE};

/// The clocks before which a group's accesses have been released.
pub(super) struct Published {
    whole_group: AtomicU64,
    items: Box<[AtomicU64]>,
}

#[derive(Default)]
pub(super) struct Publications {
    groups: RwLock<FxHashMap<u64, Arc<Published>>>,
    /// A bit for each class of addresses that has been written to after a release.
    released: [AtomicU64; 32],
}

impl Publications {
    fn bit(&self, address: u64) -> (&AtomicU64, u64) {
        let class = (address / 4) as usize % (64 * self.released.len() - 9);
        (&self.released[class / 64], 1 << (class % 64))
    }

    pub fn has(&self, group: u64, item: u64, clock: u64) -> bool {
        let groups = self.groups.read().unwrap_or_else(std::sync::PoisonError::into_inner);
        groups.get(&group).is_some_and(|published| {
            let own = published.items.get(item as usize).map_or(0, |own| own.load(Ordering::SeqCst));
            clock < own.max(published.whole_group.load(Ordering::SeqCst))
        })
    }
}

/// The clock after the last barrier that ordered local memory, global memory, and anything at all.
#[derive(Clone, Copy, Default)]
pub(super) struct Barriers {
    pub local: u64,
    pub global: u64,
    pub any: u64,
}

impl Barriers {
    fn pass(&mut self, flags: u64, clock: u64) {
        self.local = if flags & LOCAL_FENCE != 0 { clock } else { self.local };
        self.global = if flags & GLOBAL_FENCE != 0 { clock } else { self.global };
        self.any = clock;
    }
}

/// A barrier that some of a group's work-items did not reach.
pub(super) struct Divergence {
    pub site: usize,
    pub arrived: usize,
    pub expected: usize,
    pub is_sub_group: bool,
    /// One of those that did not, and the site of the other barrier that it waits at.
    pub absent: u64,
    pub elsewhere: Option<usize>,
}

#[derive(Default)]
pub(super) struct Group {
    /// The launch's serial number, and its address.
    pub launch: (u64, usize),
    /// The linear id.
    pub id: u64,
    pub clock: u64,
    pub barriers: Barriers,
    pub sub_groups: Vec<Barriers>,
    /// For each work-item: the barrier that it waits at or 0, and whether it has acquired.
    waiting: Vec<u64>,
    pub acquired: Vec<bool>,
    /// The clock after the last barrier of any scope.
    last_barrier: u64,
    has_acquired: bool,
    published: Option<Arc<Published>>,
}

/// Sets a site apart from no barrier, even site 0.
const WAITS: u64 = 1 << 31;

impl Group {
    /// Does nothing if the group has begun. `cells` are those of local memory.
    pub fn begin(&mut self, launch: &Launch, id: [u64; 3], cells: &mut Vec<Cell>) {
        let (header, known) = (&launch.header, (launch.serial, std::ptr::from_ref(launch).expose_provenance()));
        let linear =
            (0..3).rev().fold(0u64, |outer, dim| outer.wrapping_mul(header.num_groups[dim]).wrapping_add(id[dim]));
        if (self.launch, self.id) == (known, linear) {
            return;
        }
        let size = launch.local_size(id).iter().product::<u64>() as usize;
        (self.launch, self.id, self.clock, self.last_barrier) = (known, linear, 0, 0);
        (self.barriers, self.has_acquired, self.published) = (Barriers::default(), false, None);
        reset(&mut self.sub_groups, size.div_ceil(launch.kernel.sub_group_size as usize));
        reset(&mut self.waiting, size);
        reset(&mut self.acquired, size);
        reset(cells, launch.local_cells);
    }

    pub fn arrive(&mut self, item: u64, barrier: u64) {
        self.waiting[item as usize] = barrier | WAITS;
    }

    /// The first work-item to pass a barrier does so for all that wait there.
    pub fn pass(&mut self, item: u64, flags: u64) -> Option<Divergence> {
        let barrier = Some(self.waiting[item as usize]).filter(|&barrier| barrier != 0)?;
        let site = |barrier: u64| (barrier & (WAITS - 1)) as usize;
        let divergence = self.waiting.iter().position(|&other| other != barrier).map(|absent| Divergence {
            site: site(barrier),
            arrived: self.waiting.iter().filter(|&&other| other == barrier).count(),
            expected: self.waiting.len(),
            is_sub_group: false,
            absent: absent as u64,
            elsewhere: Some(self.waiting[absent]).filter(|&other| other != 0).map(site),
        });
        self.waiting.iter_mut().filter(|other| **other == barrier).for_each(|other| *other = 0);
        self.step_at_barrier();
        self.barriers.pass(flags, self.clock);
        divergence
    }

    /// `present` has a bit for each work-item of the sub-group of `item`, whose full size is `size`.
    pub fn pass_in_sub_group(
        &mut self,
        item: u64,
        present: u32,
        size: usize,
        flags: u64,
        site: usize,
    ) -> Option<Divergence> {
        self.step_at_barrier();
        let index = item as usize / size;
        self.sub_groups[index].pass(flags, self.clock);
        let (arrived, expected) = (present.count_ones() as usize, size.min(self.waiting.len() - index * size));
        let absent = (index * size) as u64 + u64::from(present.trailing_ones());
        (arrived < expected).then_some(Divergence {
            site,
            arrived,
            expected,
            is_sub_group: true,
            absent,
            elsewhere: None,
        })
    }

    fn step_at_barrier(&mut self) {
        self.clock += 1;
        self.last_barrier = self.clock;
        if std::mem::take(&mut self.has_acquired) {
            self.acquired.fill(true);
        }
    }

    /// Releases what these work-items have done, and what the group did before its last barrier.
    pub fn release(&mut self, publications: &Publications, items: impl Iterator<Item = u64>) {
        self.clock += 1;
        let published = self.published.get_or_insert_with(|| {
            let items = self.waiting.iter().map(|_| AtomicU64::new(0)).collect();
            let published = Arc::new(Published { whole_group: AtomicU64::new(0), items });
            let mut groups = publications.groups.write().unwrap_or_else(std::sync::PoisonError::into_inner);
            groups.insert(self.id, Arc::clone(&published));
            published
        });
        published.whole_group.store(self.last_barrier, Ordering::SeqCst);
        items.for_each(|item| published.items[item as usize].store(self.clock, Ordering::Release));
    }

    /// Call it before an atomic operation writes.
    pub fn hand_over(&self, publications: &Publications, address: u64) {
        let (word, bit) = publications.bit(address);
        if self.published.is_some() && word.load(Ordering::Relaxed) & bit == 0 {
            word.fetch_or(bit, Ordering::SeqCst);
        }
    }

    /// Call it after an atomic operation has read.
    pub fn acquire(&mut self, publications: &Publications, item: u64, address: u64) {
        let (word, bit) = publications.bit(address);
        if word.load(Ordering::SeqCst) & bit != 0 {
            (self.acquired[item as usize], self.has_acquired) = (true, true);
        }
    }
}

fn reset<T: Clone + Default>(list: &mut Vec<T>, length: usize) {
    list.clear();
    list.resize(length, T::default());
}
