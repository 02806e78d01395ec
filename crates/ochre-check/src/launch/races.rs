//! Finds data races. Each granule of memory that a kernel writes has a *cell*, which holds *stamps* of the last plain
//! write and of two accesses since that do not exclude each other: reads and atomic operations.
//!
//! Two are enough, since a later write can be the work of only one of them.

use std::sync::{Mutex, MutexGuard};

use ochre_ir::launch::Header;

use super::group::Group;
use super::handovers::Earlier;
use super::{Launch, lock};
use crate::Pages;
use crate::protocol::{ATOMIC, WRITES};

/// A stamp is 0 for no access. Else it holds, from its low bits up: `site << 2 | WRITES | ATOMIC`, the linear local id,
/// the linear group id, and the group's clock.
pub(super) type Cell = [u64; 3];

/// The cells of single bytes have stamps of this size, so that all records stay within 16 times the data.
const NARROW_STAMP: usize = 5;
const STRIPES: usize = 256;
/// So many cells in a row share a lock.
const STRIPE_CELLS: usize = 128;

/// Where the parts of a stamp start.
#[derive(Clone, Copy, Default)]
pub(super) struct Code {
    item: u32,
    group: u32,
    clock: u32,
    /// A later clock is stored as this one, which can only hide a race.
    last_clock: u64,
    /// Group ids do not fit, and lose their high bits.
    is_lossy: bool,
}

impl Code {
    fn new(item: u32, group: u32, group_bits: u32, width: u32) -> Code {
        let clock = (group + group_bits).min(width - 2).max(group);
        Code {
            item,
            group,
            clock,
            last_clock: (1 << (width.max(clock) - clock)) - 1,
            is_lossy: clock < group + group_bits,
        }
    }

    fn field(stamp: u64, start: u32, end: u32) -> u64 {
        (stamp & !(u64::MAX << end)) >> start
    }

    /// The site, the linear local id and the linear group id.
    pub fn unpack(&self, stamp: u64) -> (usize, u64, u64) {
        let [site, item, group] = [(2, self.item), (self.item, self.group), (self.group, self.clock)];
        let [site, item, group] = [site, item, group].map(|(start, end)| Code::field(stamp, start, end));
        (site as usize, item, group)
    }

    pub fn clock(&self, stamp: u64) -> u64 {
        stamp >> self.clock
    }
}

pub(super) struct Codes {
    wide: Code,
    narrow: Code,
}

impl Codes {
    pub fn new(sites: usize, header: &Header) -> Codes {
        let bits = |count: u64| count.checked_next_power_of_two().map_or(64, u64::ilog2);
        let item = 2 + bits(sites as u64);
        let group = item + bits(header.enqueued_local_size.into_iter().map(u64::from).product());
        let group_bits = bits(header.num_groups.into_iter().fold(1, u64::saturating_mul));
        let [wide, narrow] = [63, 8 * NARROW_STAMP as u32].map(|width| Code::new(item, group, group_bits, width));
        Codes { wide, narrow }
    }
}

/// The cells of a stretch of global memory. Each is used under the lock of its stripe.
pub(super) struct Cells {
    pages: Pages,
    count: usize,
    is_narrow: bool,
    code: Code,
}

impl Cells {
    pub fn new(size: u64, shift: u32, codes: &Codes) -> Option<Cells> {
        let (count, is_narrow) = (size.div_ceil(1 << shift) as usize, shift == 0);
        let pages = Pages::zeroed(count.checked_mul(if is_narrow { 3 * NARROW_STAMP } else { size_of::<Cell>() })?)?;
        Some(Cells { pages, count, is_narrow, code: if is_narrow { codes.narrow } else { codes.wide } })
    }

    #[inline]
    fn update<T>(&self, index: usize, _stripe: &MutexGuard<'_, ()>, change: impl FnOnce(&mut Cell) -> T) -> T {
        assert!(index < self.count);
        if !self.is_narrow {
            // SAFETY: the cell lies in the pages, and the caller holds its lock.
            return change(unsafe { &mut *self.pages.start().cast::<Cell>().add(index) });
        }
        // SAFETY: as above.
        let stamps = unsafe { &mut *self.pages.start().cast::<[[u8; NARROW_STAMP]; 3]>().add(index) };
        let mut cell =
            stamps.map(|[a, b, c, d, high]| u64::from(u32::from_le_bytes([a, b, c, d])) | u64::from(high) << 32);
        let result = change(&mut cell);
        *stamps = cell.map(|stamp| std::array::from_fn(|byte| stamp.to_le_bytes()[byte]));
        result
    }
}

#[derive(Default)]
#[repr(align(64))]
struct Stripe(Mutex<()>);

#[derive(Default)]
pub(super) struct Stripes(Vec<Stripe>);

impl Stripes {
    pub fn prepare(&mut self) {
        self.0.resize_with(STRIPES, Stripe::default);
    }
}

/// What a barrier orders if it has the flag for it.
#[derive(Clone, Copy)]
pub(super) enum Memory {
    Local,
    Global,
    Image,
}

/// Where an object's cells are.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub memory: Memory,
    /// An index into the launch's cells, or `None` for the work-group's.
    pub cells: Option<usize>,
    /// The bytes that those cells cover before the object's first.
    pub start: u64,
    /// A granule has `1 << shift` bytes.
    pub shift: u32,
}

/// One work-item's part in an access.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub item: u64,
    pub offset: u64,
    pub bytes: u64,
    /// For a plain write: the address, the value, and its uninitialised bits.
    pub store: Option<[u64; 3]>,
}

pub(super) struct Race {
    pub code: Code,
    pub stamps: [u64; 2],
    pub offset: u64,
    pub bytes: u64,
    pub memory: Memory,
}

/// Judges the accesses that one vector of work-items makes at one site.
pub(super) struct Judge<'a> {
    launch: &'a Launch,
    group: &'a Group,
    target: Target,
    code: Code,
    /// All of a stamp but the work-item.
    common: u64,
    /// The group's stamps below this lie before its last barrier.
    horizon: u64,
    item_mask: u64,
    group_mask: u64,
    held: Option<(usize, MutexGuard<'a, ()>)>,
}

impl<'a> Judge<'a> {
    #[inline]
    pub fn new(launch: &'a Launch, group: &'a Group, target: Target, touch: u64) -> Judge<'a> {
        let code = target.cells.map_or(launch.codes.wide, |cells| launch.cells[cells].code);
        let below = |bit: u32| !(u64::MAX << bit);
        let (item_mask, group_mask) = (below(code.clock) & !below(code.item), below(code.clock) & !below(code.group));
        let common = touch & below(code.item) | group.id << code.group & group_mask;
        let barrier = group.barriers.of(target.memory);
        if code.is_lossy || group.clock > code.last_clock {
            launch.own_up_to_missed_races();
        }
        let (clock, horizon) = (group.clock.min(code.last_clock), barrier.min(code.last_clock + 1) << code.clock);
        Judge {
            launch,
            group,
            target,
            code,
            common: common | clock << code.clock,
            horizon,
            item_mask,
            group_mask,
            held: None,
        }
    }

    /// Whether an earlier access is sure to come before one that is made now.
    #[inline]
    fn is_ordered(&self, earlier: u64, now: u64) -> bool {
        self.is_ordered_in_group(earlier, now) || self.is_handed_over(earlier, now)
    }

    /// By being the same work-item's, or by a barrier.
    #[inline]
    fn is_ordered_in_group(&self, earlier: u64, now: u64) -> bool {
        let differences = earlier ^ now;
        let is_in_group = differences & self.group_mask == 0;
        differences & self.item_mask == 0
            || is_in_group && earlier < self.horizon
            || self.group.clock != 0 && self.is_ordered_otherwise(earlier, now, is_in_group)
    }

    /// By the barrier of a sub-group.
    #[inline]
    fn is_ordered_otherwise(&self, earlier: u64, now: u64, is_in_group: bool) -> bool {
        let shift = self.code.item + self.launch.kernel.sub_group_size.ilog2();
        is_in_group && ((earlier ^ now) & self.item_mask) >> shift == 0 && {
            let barriers = self.group.sub_groups[(self.code.unpack(now).1 >> (shift - self.code.item)) as usize];
            self.code.clock(earlier) < barriers.of(self.target.memory)
        }
    }

    #[inline]
    fn is_handed_over(&self, earlier: u64, now: u64) -> bool {
        let item = Code::field(now, self.code.item, self.code.group);
        self.group.may_have_acquired[item as usize] && self.has_chain(earlier, item)
    }

    #[inline(never)]
    fn has_chain(&self, earlier: u64, now_item: u64) -> bool {
        // Work-items that waited by reading an atomic object have nothing to release.
        let is_poll = earlier & (WRITES | ATOMIC) == ATOMIC;
        if is_poll || self.code.is_lossy {
            return true;
        }
        let ((_, item, group), clock) = (self.code.unpack(earlier), self.code.clock(earlier));
        let access = Earlier { group, item: item as u32, clock: clock as u32, is_atomic: earlier & ATOMIC != 0 };
        let verdict =
            self.launch.handovers.orders(access, self.group.moment(now_item), &mut self.group.acquired.borrow_mut());
        verdict.unwrap_or_else(|| {
            self.launch.own_up_to_missed_races();
            true
        })
    }

    #[inline]
    fn conflicts(&self, earlier: u64, now: u64) -> bool {
        earlier != 0 && (earlier | now) & WRITES != 0 && earlier & now & ATOMIC == 0 && !self.is_ordered(earlier, now)
    }

    /// Adds an access to a cell, and gives the stamp of one that it races with.
    #[inline]
    fn visit(&self, cell: &mut Cell, now: u64, changes: bool) -> Option<u64> {
        let [write, first, second] = *cell;
        if now & (WRITES | ATOMIC) == WRITES {
            *cell = [now, 0, 0];
            // Work-items that all write one value agree on the result.
            return [first, second, if changes { write } else { 0 }]
                .into_iter()
                .find(|&other| self.conflicts(other, now));
        }
        // The commonest case: others of the group have been reading here since the last barrier.
        let is_settled = |stamp: u64| (stamp ^ now) & self.group_mask == 0 && stamp < self.horizon;
        let is_peer = (second ^ now) >> self.code.group == 0 && (first | second | now) & WRITES == 0 && second != 0;
        if is_peer && (write == 0 || is_settled(write)) && (first ^ second) >> self.code.group == 0 {
            return None;
        }
        // A search for a chain is too dear for what only decides which stamp is kept.
        let is_covered = |stamp: u64| stamp & !now & WRITES == 0;
        let gives_way = |stamp: u64| stamp == 0 || is_covered(stamp) && self.is_ordered_in_group(stamp, now);
        if gives_way(first) {
            cell[1] = now;
        } else if gives_way(second) || (first ^ now) & self.item_mask > (first ^ second) & self.item_mask {
            // The pair that lies furthest apart is the last that a barrier can order.
            cell[2] = now;
        }
        [write, first, second].into_iter().find(|&other| self.conflicts(other, now))
    }

    /// # Safety
    ///
    /// The address of a store has room for its bytes, of which there are at most eight.
    #[inline]
    pub unsafe fn judge(&mut self, access: Access, local_cells: &mut [Cell]) -> Option<Race> {
        let (start, shift) = (self.target.start + access.offset, self.target.shift);
        let (now, mut other, mut changes) = (self.common | access.item << self.code.item, None, None);
        #[expect(clippy::needless_range_loop, reason = "for global memory the index is not one of `local_cells`")]
        for index in (start >> shift) as usize..=((start + access.bytes - 1) >> shift) as usize {
            if self.target.cells.is_some() {
                self.hold(index / STRIPE_CELLS % STRIPES);
            }
            // SAFETY: the caller's promise. The store is made under the lock, so the next to come here sees its value.
            let changes =
                *changes.get_or_insert_with(|| access.store.is_some_and(|it| unsafe { store(it, access.bytes) }));
            let found = match (self.target.cells, &self.held) {
                (Some(cells), Some((_, lock))) => {
                    self.launch.cells[cells].update(index, lock, |cell| self.visit(cell, now, changes))
                }
                _ => self.visit(&mut local_cells[index], now, changes),
            };
            other = other.or(found);
        }
        let (offset, bytes, memory) = (access.offset, access.bytes, self.target.memory);
        other.map(|other| Race { code: self.code, stamps: [other, now], offset, bytes, memory })
    }

    #[inline]
    fn hold(&mut self, stripe: usize) {
        if self.held.as_ref().is_none_or(|held| held.0 != stripe) {
            self.held = None;
            self.held = Some((stripe, lock(&self.launch.stripes.0[stripe].0)));
        }
    }
}

/// Returns whether an initialised bit changes.
///
/// # Safety
///
/// The address has room for `bytes`.
#[inline]
unsafe fn store([address, value, unset]: [u64; 3], bytes: u64) -> bool {
    /// # Safety
    ///
    /// As for `store`.
    unsafe fn swap<T: Into<u64>>(address: u64, value: T) -> u64 {
        let place = std::ptr::with_exposed_provenance_mut::<T>(address as usize);
        // SAFETY: the caller's promise.
        unsafe { (place.read_unaligned(), place.write_unaligned(value)).0.into() }
    }
    // SAFETY: the caller's promise.
    let old = unsafe {
        match bytes {
            1 => swap(address, value as u8),
            2 => swap(address, value as u16),
            4 => swap(address, value as u32),
            _ => swap(address, value),
        }
    };
    (old ^ value) & !unset != 0
}
