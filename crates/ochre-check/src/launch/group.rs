//! What orders the accesses of the work-group that a thread is running: its barriers, fences and atomic operations.
//!
//! A group's *clock* steps at each barrier and fence. [`super::handovers`] has the order between work-items that no
//! barrier joins.

use std::cell::RefCell;

use super::Launch;
use super::handovers::{Acquired, Cover, Handovers, Moment, Object};
use super::races::{Cell, Memory};
use crate::protocol::{GLOBAL_FENCE, IMAGE_FENCE, LOCAL_FENCE};

/// The clock after the last barrier that ordered each memory, and anything at all.
#[derive(Clone, Copy, Default)]
pub(super) struct Barriers {
    by_memory: [u64; 3],
    pub any: u64,
}

impl Barriers {
    fn pass(&mut self, flags: u64, clock: u64) {
        for (memory, flag) in
            [(Memory::Local, LOCAL_FENCE), (Memory::Global, GLOBAL_FENCE), (Memory::Image, IMAGE_FENCE)]
        {
            if flags & flag != 0 {
                self.by_memory[memory as usize] = clock;
            }
        }
        self.any = clock;
    }

    #[inline]
    pub fn of(&self, memory: Memory) -> u64 {
        self.by_memory[memory as usize]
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
    /// For each work-item: the barrier that it waits at or 0, the clock after its last fence, and whether it may have
    /// acquired anything.
    waiting: Vec<u64>,
    fenced: Vec<u32>,
    pub may_have_acquired: Vec<bool>,
    pub acquired: RefCell<Acquired>,
    /// The clock after the last barrier of any scope.
    last_barrier: u64,
    /// The clock after the last fence of any work-item: so far, and before that barrier.
    last_fence: u32,
    fence_before_barrier: u32,
    has_acquired: bool,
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
        (self.barriers, self.has_acquired, self.acquired) = Default::default();
        (self.last_fence, self.fence_before_barrier) = (0, 0);
        reset(&mut self.sub_groups, size.div_ceil(launch.kernel.sub_group_size as usize));
        reset(&mut self.waiting, size);
        reset(&mut self.fenced, size);
        reset(&mut self.may_have_acquired, size);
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
        (self.last_barrier, self.fence_before_barrier) = (self.clock, self.last_fence);
        if std::mem::take(&mut self.has_acquired) {
            self.may_have_acquired.fill(true);
            self.acquired.get_mut().pass_barrier();
        }
    }

    pub fn moment(&self, item: u64) -> Moment {
        let [clock, barrier] = [self.clock, self.last_barrier].map(|clock| clock.try_into().unwrap_or(u32::MAX));
        Moment { group: self.id, item: item as u32, clock, barrier }
    }

    pub fn fence(&mut self, items: impl Iterator<Item = u64>) {
        self.clock += 1;
        self.last_fence = self.moment(0).clock;
        items.for_each(|item| self.fenced[item as usize] = self.last_fence);
    }

    /// Call it before an atomic operation writes. That releases what the work-item did before its last fence, and what
    /// the group did before both a barrier and a fence, in either order.
    pub fn release(&self, handovers: &Handovers, item: u64, object: Object) {
        let (at, own) = (self.moment(item), self.fenced[item as usize]);
        let group = if own > at.barrier { at.barrier } else { self.fence_before_barrier };
        if own > 0 || group > 0 {
            handovers.release(object, at, Cover { own, group }, &mut self.acquired.borrow_mut());
        }
    }

    /// Call it after an atomic operation has read.
    pub fn acquire(&mut self, handovers: &Handovers, item: u64, object: Object) {
        if handovers.acquire(object, self.moment(item), self.acquired.get_mut()) {
            (self.may_have_acquired[item as usize], self.has_acquired) = (true, true);
        }
    }
}

fn reset<T: Clone + Default>(list: &mut Vec<T>, length: usize) {
    list.clear();
    list.resize(length, T::default());
}
