//! The functions that an instrumented kernel calls on the CPU. [`Hook`](crate::protocol::Hook) lists their words.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ochre_ir::{HostFunction, Space};

use super::Launch;
use super::group::Group;
use super::handovers::Object;
use super::races::{Access, Cell, Judge, Race};
use crate::CheckKind;
use crate::protocol::{COMPARES, HOOKS, NUMBER, RELEASES, WRITES};

/// Makes a [`HostFunction`] of a function that takes so many words. Instrumented kernels alone are given these.
macro_rules! hook {
    ($function:ident, $words:literal) => {{
        unsafe extern "C" fn entry(words: *mut u64, lanes: u32, mask: u32) {
            // SAFETY: the kernel passes this many words for each lane.
            let words = unsafe { std::slice::from_raw_parts_mut(words, $words * lanes as usize) };
            if catch_unwind(AssertUnwindSafe(|| $function(Lanes { words, count: lanes as usize, mask }))).is_err() {
                confess();
            }
        }
        entry
    }};
}

pub(super) const ALL: [HostFunction; HOOKS as usize] = [
    hook!(fault, 8),
    hook!(resolve, 3),
    hook!(stray, 3),
    hook!(begin, 4),
    hook!(read, 3),
    hook!(write, 6),
    hook!(atomic, 5),
    hook!(acquire, 3),
    hook!(fence, 1),
    hook!(arrive, 2),
    hook!(pass, 2),
    hook!(pixel, 6),
    hook!(sub_group_barrier, 3),
];

/// The work-items of one call.
struct Lanes<'a> {
    words: &'a mut [u64],
    count: usize,
    mask: u32,
}

/// The numbers of the bits that are set.
#[derive(Clone, Copy)]
struct Bits(u32);

impl Iterator for Bits {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then(|| self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lowest
    }
}

impl Lanes<'_> {
    #[inline]
    fn of<const N: usize>(&self, lane: usize) -> [u64; N] {
        std::array::from_fn(|word| self.words[word * self.count + lane])
    }

    fn first<const N: usize>(&self) -> [u64; N] {
        self.of(self.mask.trailing_zeros() as usize)
    }

    fn all<const N: usize>(&self) -> impl Iterator<Item = [u64; N]> {
        Bits(self.mask).map(|lane| self.of(lane))
    }

    /// For the hooks whose first word is the launch.
    fn launch<'a>(&self) -> &'a Launch {
        launch_at(self.first::<1>()[0] as usize)
    }

    /// Splits the lanes into sets in which `key` is the same.
    #[inline]
    fn by<K: PartialEq>(&self, key: impl Fn(usize) -> K, mut each: impl FnMut(u32)) {
        let mut left = self.mask;
        while let Some(first) = Bits(left).next().map(&key) {
            let alike = Bits(left).fold(0, |alike, lane| alike | u32::from(key(lane) == first) << lane);
            each(alike);
            left &= !alike;
        }
    }
}

fn launch_at<'a>(address: usize) -> &'a Launch {
    // SAFETY: the address comes from the record of the kernel that this thread is running, which its launch outlives.
    unsafe { &*std::ptr::with_exposed_provenance(address) }
}

thread_local! {
    /// With the cells of its local memory.
    static GROUP: RefCell<(Group, Vec<Cell>)> = RefCell::default();
}

/// For the hooks that follow `begin`. A kernel that runs while its thread ends goes unwatched.
#[inline]
fn in_group(work: impl FnOnce(&Launch, &mut Group, &mut [Cell])) {
    let _ = GROUP.try_with(|state| {
        let (group, cells) = &mut *state.borrow_mut();
        work(launch_at(group.launch.1), group, cells);
    });
}

#[cold]
fn confess() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    let sentence = "Ochre has a bug in its checks, and may miss faults; please report it";
    ONCE.call_once(|| ochre_os::say(format_args!("ochre: {sentence}\n")));
}

fn fault(lanes: Lanes) {
    let key = |lane: usize| lanes.of::<3>(lane);
    lanes.by(key, |alike| {
        let [_, words @ ..] = lanes.of::<8>(alike.trailing_zeros() as usize);
        lanes.launch().fault(words, alike.count_ones().into());
    });
}

fn resolve(lanes: Lanes) {
    let launch = lanes.launch();
    for lane in Bits(lanes.mask) {
        let [_, address, question] = lanes.of(lane);
        lanes.words[lane] = launch.resolve(address, question);
    }
}

fn stray(lanes: Lanes) {
    lanes.all().for_each(|[_, address, offset]| lanes.launch().note_stray(address, offset));
}

fn begin(lanes: Lanes) {
    let [_, id @ ..] = lanes.first::<4>();
    let _ = GROUP.try_with(|state| {
        let (group, cells) = &mut *state.borrow_mut();
        group.begin(lanes.launch(), id, cells);
    });
}

/// Records the accesses that the first three words describe. Races are judged without the flags in `ignored`.
#[inline]
fn record<const STORES: bool>(lanes: &Lanes, launch: &Launch, group: &Group, cells: &mut [Cell], ignored: u64) {
    let access = |lane: usize| {
        let [_, offset, item] = lanes.of(lane);
        let store = STORES.then(|| [3, 4, 5].map(|word| lanes.words[word * lanes.count + lane]));
        Access { item: item & 0xffff_ffff, offset, bytes: item >> 32, store }
    };
    let each = |mut alike: u32| {
        let [touch, offset] = lanes.of(alike.trailing_zeros() as usize);
        let number = (touch >> 32 & NUMBER) as usize;
        let watched = &launch.watched[number];
        if let Some(marks) = &watched.marks {
            marks.mark(touch, Bits(alike).map(access).map(|it| it.offset..it.offset + it.bytes));
        }
        let Some(target) = watched.target else { return };
        if touch & WRITES == 0 && Bits(alike).all(|lane| lanes.of::<2>(lane)[1] == offset) {
            // The two outermost stand for all that read one place.
            alike &= 1 << alike.trailing_zeros() | 1 << alike.ilog2();
        }
        let (mut judge, mut found) = (Judge::new(launch, group, target, touch & !ignored), None::<(Race, u64)>);
        for lane in Bits(alike) {
            // SAFETY: the kernel has checked the store, and is about to make it too.
            if let Some(race) = unsafe { judge.judge(access(lane), cells) } {
                found.get_or_insert((race, 0)).1 += 1;
            }
        }
        drop(judge);
        if let Some((race, count)) = found {
            launch.race(number, &race, group, count);
        }
    };
    lanes.by(|lane| lanes.words[lane], each);
}

fn read(lanes: Lanes) {
    record_plain::<false>(&lanes);
}

fn write(lanes: Lanes) {
    record_plain::<true>(&lanes);
}

#[inline]
fn record_plain<const STORES: bool>(lanes: &Lanes) {
    in_group(|launch, group, cells| {
        group.acquired.get_mut().repeatable = None;
        record::<STORES>(lanes, launch, group, cells, 0);
    });
}

fn atomic(lanes: Lanes) {
    in_group(|launch, group, cells| {
        let [touch, _, _, _, manner] = lanes.first();
        // A loop that retries a comparison starts with a plain read, which need not be right.
        record::<false>(&lanes, launch, group, cells, if manner & COMPARES != 0 { WRITES } else { 0 });
        if manner & RELEASES != 0 {
            group.fence(lanes.all().map(|[_, _, item]| item & 0xffff_ffff));
        }
        if touch & WRITES != 0 && launch.kernel.kinds.has(CheckKind::Races) {
            for [touch, _, item, address] in lanes.all() {
                group.release(&launch.handovers, item & 0xffff_ffff, object(launch, group, touch >> 32, address));
            }
        }
    });
}

fn object(launch: &Launch, group: &Group, tag: u64, address: u64) -> Object {
    let is_local = launch.kernel.objects.get((tag & NUMBER) as usize).is_some_and(|it| it.space == Space::Local);
    Object::new(address, is_local.then_some(group.id))
}

fn acquire(lanes: Lanes) {
    in_group(|launch, group, _| {
        for [item, address, tag] in lanes.all() {
            group.acquire(&launch.handovers, item, object(launch, group, tag, address));
        }
    });
}

fn fence(lanes: Lanes) {
    in_group(|_, group, _| group.fence(lanes.all().map(|[item]| item)));
}

fn pixel(lanes: Lanes) {
    in_group(|launch, group, cells| {
        group.acquired.get_mut().repeatable = None;
        for [touch, words @ ..] in lanes.all::<6>() {
            let Some((number, access)) = launch.pixel_access(words, touch & WRITES != 0) else { continue };
            let Some(target) = launch.watched[number].target else { continue };
            // SAFETY: the store is to the image's own record of colours.
            let found = unsafe { Judge::new(launch, group, target, touch).judge(access, cells) };
            found.iter().for_each(|race| launch.race(number, race, group, 1));
        }
    });
}

fn arrive(lanes: Lanes) {
    in_group(|_, group, _| lanes.all().for_each(|[item, barrier]| group.arrive(item, barrier)));
}

fn pass(lanes: Lanes) {
    let [item, flags] = lanes.first();
    in_group(|launch, group, _| group.pass(item, flags).iter().for_each(|found| launch.divergence(found, group)));
}

/// A sub-group is one vector.
fn sub_group_barrier(lanes: Lanes) {
    let [item, flags, site] = lanes.first();
    in_group(|launch, group, _| {
        let found =
            group.pass_in_sub_group(item, lanes.mask, launch.kernel.sub_group_size as usize, flags, site as usize);
        found.iter().for_each(|found| launch.divergence(found, group));
    });
}
