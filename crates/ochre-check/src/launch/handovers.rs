//! The order that atomic operations and fences put between work-items.
//!
//! A work-item *releases* to an object when it writes to it atomically after a fence, and *acquires* from one when it
//! reads it atomically or through a `volatile` pointer. An access comes before another if a chain leads from one to the
//! other: a release that covers the first, a later acquisition from the same object, perhaps a barrier, and so on.
//!
//! A launch logs these events in one order. A release is logged before it happens and an acquisition after, so the log
//! has every chain that there was. Most chains have one link, and are found without a search.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};
use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};

/// The log takes about 60 MB at this length.
const MOST_EVENTS: usize = 1 << 20;
/// The searches of one launch look at so many events at most, which takes about a second.
const MOST_SEARCHED: u64 = 1 << 26;
/// So many of the releases that cover an access are tried as chains of one link.
const TRIED_DIRECTLY: usize = 4;

/// Names an atomic object. Those in local memory are each group's own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Object(u64);

impl Object {
    pub fn new(address: u64, local_to: Option<u64>) -> Object {
        const ADDRESS_BITS: u32 = 48;
        Object(address ^ local_to.map_or(0, |group| group.wrapping_add(1).rotate_left(ADDRESS_BITS)))
    }
}

/// A work-item at one moment.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub group: u64,
    pub item: u32,
    /// The group's clock, and what that was after its last barrier.
    pub clock: u32,
    pub barrier: u32,
}

/// The clocks before which a release covers the plain accesses of its own work-item, and all those of its group.
#[derive(Clone, Copy)]
pub(super) struct Cover {
    pub own: u32,
    pub group: u32,
}

struct Event {
    object: Object,
    at: Moment,
    /// `None` for an acquisition.
    cover: Option<Cover>,
}

/// An access that has been made.
#[derive(Clone, Copy)]
pub(super) struct Earlier {
    pub group: u64,
    pub item: u32,
    pub clock: u32,
    pub is_atomic: bool,
}

impl Event {
    /// An atomic operation needs no fence of its own before the release.
    fn covers(&self, access: Earlier) -> bool {
        self.cover.filter(|_| self.at.group == access.group).is_some_and(|cover| {
            let is_fenced = access.clock < cover.own || access.is_atomic && access.clock <= self.at.clock;
            access.clock < cover.group || self.at.item == access.item && is_fenced
        })
    }
}

#[derive(Default)]
struct Log {
    events: Vec<Event>,
    /// Places in `events`.
    releases_by_group: FxHashMap<u64, Vec<u32>>,
    last_release: FxHashMap<Object, u32>,
}

#[derive(Default)]
pub(super) struct Handovers {
    log: RwLock<Log>,
    /// A bit for each class of objects that has been released to, which spares most atomic operations the lock.
    released: [AtomicU64; 32],
    is_full: AtomicBool,
    searched: AtomicU64,
}

/// What the work-items of a running group have acquired, each as the last release to the object that they have seen.
#[derive(Default)]
pub(super) struct Acquired {
    by_item: FxHashMap<(u32, Object), u32>,
    /// Before the last barrier, by any of them.
    by_group: FxHashMap<Object, u32>,
    since_barrier: Vec<(Object, u32)>,
    /// The releases from which a search has found a chain: to one work-item, or to all.
    proved: FxHashSet<(u32, Option<u32>)>,
    /// The group's last release, if it has done nothing since that a further release would pass on.
    pub repeatable: Option<u32>,
}

impl Acquired {
    pub fn pass_barrier(&mut self) {
        self.by_group.extend(self.since_barrier.drain(..));
    }

    fn has_seen(&self, item: u32, object: Object, release: u32) -> bool {
        self.by_item.get(&(item, object)).max(self.by_group.get(&object)) >= Some(&release)
    }
}

impl Handovers {
    fn bit(&self, object: Object) -> (&AtomicU64, u64) {
        let class = (object.0 / 4) as usize % (64 * self.released.len() - 9);
        (&self.released[class / 64], 1 << (class % 64))
    }

    /// `change` may add one event.
    fn change_log(&self, change: impl FnOnce(&mut Log)) {
        if !self.is_full.load(Ordering::SeqCst) {
            let mut log = self.log.write().unwrap_or_else(PoisonError::into_inner);
            change(&mut log);
            self.is_full.fetch_or(log.events.len() >= MOST_EVENTS, Ordering::SeqCst);
        }
    }

    /// Call it before the operation writes.
    pub fn release(&self, object: Object, at: Moment, cover: Cover, acquired: &mut Acquired) {
        let (word, bit) = self.bit(object);
        if word.load(Ordering::Relaxed) & bit == 0 {
            word.fetch_or(bit, Ordering::SeqCst);
        }
        self.change_log(|log| {
            let (place, event) = (log.events.len() as u32, Event { object, at, cover: Some(cover) });
            // A loop that waits with an operation that writes would fill the log.
            let last = acquired.repeatable.map(|last| &mut log.events[last as usize]);
            if let Some(last) = last.filter(|last| (last.object, last.at.item) == (object, at.item)) {
                *last = event;
                return;
            }
            acquired.repeatable = Some(place);
            log.events.push(event);
            log.releases_by_group.entry(at.group).or_default().push(place);
            log.last_release.insert(object, place);
        });
        // The operation itself may be relaxed, and whoever sees what it writes has to find this in the log.
        fence(Ordering::Release);
    }

    /// Call it after the operation has read. Returns whether anything may have been released to the object.
    pub fn acquire(&self, object: Object, at: Moment, acquired: &mut Acquired) -> bool {
        fence(Ordering::Acquire);
        let (word, bit) = self.bit(object);
        let is_released = word.load(Ordering::SeqCst) & bit != 0;
        if is_released {
            self.change_log(|log| {
                // A loop that waits sees one release many times.
                let news = log.last_release.get(&object).filter(|&&last| !acquired.has_seen(at.item, object, last));
                if let Some(&release) = news {
                    acquired.repeatable.take_if(|last| log.events[*last as usize].object != object);
                    acquired.by_item.insert((at.item, object), release);
                    acquired.since_barrier.push((object, release));
                    log.events.push(Event { object, at, cover: None });
                }
            });
        }
        is_released
    }

    /// Whether a chain leads from an access to now. `None` if the log cannot tell.
    pub fn orders(&self, access: Earlier, now: Moment, acquired: &mut Acquired) -> Option<bool> {
        let log = self.log.read().unwrap_or_else(PoisonError::into_inner);
        let releases = log.releases_by_group.get(&access.group).map_or(&[][..], Vec::as_slice);
        let later = &releases[releases.partition_point(|&place| log.events[place as usize].at.clock < access.clock)..];
        let mut covering = later.iter().copied().filter(|&place| log.events[place as usize].covers(access)).peekable();
        let not_found = (!self.is_full.load(Ordering::SeqCst)).then_some(false);
        let Some(&first) = covering.peek() else { return not_found };
        let is_seen = |place: u32| acquired.has_seen(now.item, log.events[place as usize].object, place);
        let is_proved = [None, Some(now.item)].iter().any(|&item| acquired.proved.contains(&(first, item)));
        if is_proved || covering.take(TRIED_DIRECTLY).any(is_seen) {
            return Some(true);
        }
        let events = &log.events[first as usize..];
        if self.searched.fetch_add(events.len() as u64, Ordering::Relaxed) > MOST_SEARCHED {
            return None;
        }
        let reached = Reached::from(access, events);
        if reached.has_item(now) {
            acquired.proved.insert((first, (!reached.has_group(now)).then_some(now.item)));
            return Some(true);
        }
        not_found
    }
}

/// All that the chains from one access lead to.
#[derive(Default)]
struct Reached {
    objects: FxHashSet<Object>,
    items: FxHashSet<(u64, u32)>,
    /// Each with its clock when the first of its work-items was reached.
    groups: FxHashMap<u64, u32>,
}

impl Reached {
    fn from(access: Earlier, events: &[Event]) -> Reached {
        let mut reached = Reached::default();
        for event @ &Event { object, at, cover } in events {
            if cover.is_none() && reached.objects.contains(&object) {
                reached.items.insert((at.group, at.item));
                reached.groups.entry(at.group).or_insert(at.clock);
            } else if cover.is_some() && (event.covers(access) || reached.has_item(at)) {
                reached.objects.insert(object);
            }
        }
        reached
    }

    fn has_group(&self, at: Moment) -> bool {
        self.groups.get(&at.group).is_some_and(|&clock| clock < at.barrier)
    }

    fn has_item(&self, at: Moment) -> bool {
        self.has_group(at) || self.items.contains(&(at.group, at.item))
    }
}
