//! Likenesses of the standard library's atomic types, whose loads may be stale.

use std::ops::{Add, BitOr, Sub};
use std::panic::Location;
use std::sync::Mutex;
pub use std::sync::atomic::Ordering;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release, SeqCst};
use std::time::Duration;

use shuttle::rand::{Rng, thread_rng};

use crate::view::{self, View};
use crate::weaken;

pub type AtomicBool = Atomic<bool>;
pub type AtomicI32 = Atomic<i32>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;
pub type AtomicPtr<T> = Atomic<*mut T>;

pub struct Atomic<T>(Mutex<History<T>>);

// SAFETY: the values are numbers and addresses, which are copied and never followed.
unsafe impl<T: Copy> Send for Atomic<T> {}
// SAFETY: as above, and they are under a lock.
unsafe impl<T: Copy> Sync for Atomic<T> {}

struct History<T> {
    object: usize,
    /// Each value, with the view that acquiring it gives.
    stores: Vec<(T, View)>,
    /// The latest store that a sequentially consistent operation has made or read. No other such reads an older one.
    agreed: usize,
}

impl<T: Copy> History<T> {
    fn latest(&self) -> usize {
        self.stores.len() - 1
    }

    fn reach(&mut self, number: usize, order: Ordering, view: &mut View) {
        *view.of(self.object) = number;
        self.agreed = if order == SeqCst { number } else { self.agreed };
    }

    fn read(&mut self, number: usize, order: Ordering, view: &mut View) -> T {
        self.reach(number, order, view);
        if matches!(order, Acquire | AcqRel | SeqCst) {
            view.add(&self.stores[number].1);
        }
        self.stores[number].0
    }

    /// `released` is what earlier releases still pass on through this store.
    fn write(&mut self, value: T, mut released: View, order: Ordering, view: &mut View) {
        self.reach(self.stores.len(), order, view);
        if matches!(order, Release | AcqRel | SeqCst) {
            released.add(view);
        }
        self.stores.push((value, released));
    }
}

impl<T: Copy + Default> Default for Atomic<T> {
    fn default() -> Self {
        Atomic::new(T::default())
    }
}

impl<T: Copy> Atomic<T> {
    pub fn new(value: T) -> Self {
        Atomic(Mutex::new(History { object: view::new_object(), stores: vec![(value, View::default())], agreed: 0 }))
    }

    /// The value in memory, as the operating system reads it for a thread that wants to sleep. It orders nothing.
    pub fn latest(&self) -> T {
        let history = self.0.lock().unwrap();
        history.stores[history.latest()].0
    }

    pub fn into_inner(self) -> T {
        self.latest()
    }

    #[track_caller]
    fn step<R>(&self, order: Ordering, work: impl FnOnce(&mut History<T>, Ordering, &mut View) -> R) -> R {
        let order = weaken::at(Location::caller(), order);
        // This lets another thread run.
        shuttle::thread::sleep(Duration::ZERO);
        view::with_own(|view| work(&mut self.0.lock().unwrap(), order, view))
    }

    #[track_caller]
    pub fn load(&self, order: Ordering) -> T {
        self.step(order, |history, order, view| {
            let oldest = (*view.of(history.object)).max(if order == SeqCst { history.agreed } else { 0 });
            let is_stale = oldest < history.latest() && thread_rng().gen_bool(0.5);
            let number = if is_stale { thread_rng().gen_range(oldest..history.latest()) } else { history.latest() };
            history.read(number, order, view)
        })
    }

    #[track_caller]
    pub fn store(&self, value: T, order: Ordering) {
        self.step(order, |history, order, view| history.write(value, View::default(), order, view));
    }

    /// `change` gives `None` to write nothing, and then the operation has the ordering `failure`.
    #[track_caller]
    fn update(&self, order: Ordering, failure: Ordering, change: impl FnOnce(T) -> Option<T>) -> Result<T, T> {
        self.step(order, |history, order, view| {
            let latest = history.latest();
            let (old, released) = history.stores[latest].clone();
            let Some(new) = change(old) else { return Err(history.read(latest, failure, view)) };
            history.read(latest, order, view);
            history.write(new, released, order, view);
            Ok(old)
        })
    }

    #[track_caller]
    fn modify(&self, order: Ordering, change: impl FnOnce(T) -> T) -> T {
        self.update(order, order, |old| Some(change(old))).unwrap_or_else(|old| old)
    }

    #[track_caller]
    pub fn compare_exchange(&self, wanted: T, new: T, success: Ordering, failure: Ordering) -> Result<T, T>
    where
        T: PartialEq,
    {
        self.update(success, failure, |old| (old == wanted).then_some(new))
    }

    #[track_caller]
    pub fn swap(&self, new: T, order: Ordering) -> T {
        self.modify(order, |_| new)
    }
}

impl<T: Copy + Ord + Add<Output = T> + Sub<Output = T> + BitOr<Output = T>> Atomic<T> {
    #[track_caller]
    pub fn fetch_add(&self, operand: T, order: Ordering) -> T {
        self.modify(order, |old| old + operand)
    }

    #[track_caller]
    pub fn fetch_sub(&self, operand: T, order: Ordering) -> T {
        self.modify(order, |old| old - operand)
    }

    #[track_caller]
    pub fn fetch_or(&self, operand: T, order: Ordering) -> T {
        self.modify(order, |old| old | operand)
    }

    #[track_caller]
    pub fn fetch_max(&self, operand: T, order: Ordering) -> T {
        self.modify(order, |old| old.max(operand))
    }
}
