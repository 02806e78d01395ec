//! What each thread is sure to see.

use std::cell::{Cell, RefCell};
use std::sync::Mutex;

// All of shuttle's threads run on the test's own.
thread_local! {
    static OBJECTS: Cell<usize> = const { Cell::new(0) };
    static THREADS: RefCell<Vec<View>> = const { RefCell::new(Vec::new()) };
}

/// For each object, the number of the oldest store that may be read. Its first value is store 0.
#[derive(Clone, Default)]
pub(crate) struct View(Vec<usize>);

impl View {
    pub fn of(&mut self, object: usize) -> &mut usize {
        grown(&mut self.0, object)
    }

    pub fn add(&mut self, other: &View) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = *other.max(own));
    }
}

fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    items.resize_with(items.len().max(index + 1), T::default);
    &mut items[index]
}

pub(crate) fn forget_all() {
    OBJECTS.set(0);
    THREADS.take();
}

pub(crate) fn new_object() -> usize {
    OBJECTS.replace(OBJECTS.get() + 1)
}

pub(crate) fn with_own<T>(work: impl FnOnce(&mut View) -> T) -> T {
    let thread = shuttle::current::try_get_current_task().map_or(0, usize::from);
    THREADS.with_borrow_mut(|threads| work(grown(threads, thread)))
}

/// Stands for plain data that one thread has written.
#[derive(Clone, Copy)]
pub struct Written(usize);

impl Written {
    pub fn here() -> Written {
        let object = new_object();
        with_own(|view| *view.of(object) = 1);
        Written(object)
    }

    /// Whether this thread could read it without a race.
    pub fn is_seen(self) -> bool {
        with_own(|view| *view.of(self.0) == 1)
    }
}

/// Orders threads as a lock does, but never waits, and never lets another thread run.
#[derive(Default)]
pub struct Handover(Mutex<View>);

impl Handover {
    pub fn release(&self) {
        with_own(|view| self.0.lock().unwrap().add(view));
    }

    pub fn acquire(&self) {
        with_own(|view| view.add(&self.0.lock().unwrap()));
    }
}
