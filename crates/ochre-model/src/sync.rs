//! Likenesses of the standard library's locks and threads, which pass views on.

use std::ops::{Deref, DerefMut};
use std::sync::{TryLockError, TryLockResult};

use shuttle::thread::JoinHandle;

use crate::Handover;
use crate::atomic::AtomicBool;
use crate::atomic::Ordering::{Acquire, Release};

/// The new thread sees all that this one has done.
pub fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let start = Handover::default();
    start.release();
    shuttle::thread::spawn(move || {
        start.acquire();
        body()
    })
}

#[derive(Default)]
pub struct Mutex<T> {
    inner: shuttle::sync::Mutex<T>,
    handover: Handover,
}

pub struct MutexGuard<'a, T> {
    inner: shuttle::sync::MutexGuard<'a, T>,
    handover: &'a Handover,
}

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Mutex { inner: shuttle::sync::Mutex::new(value), handover: Handover::default() }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.guard(self.inner.lock().unwrap())
    }

    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        self.inner.try_lock().map(|inner| self.guard(inner)).map_err(|_| TryLockError::WouldBlock)
    }

    fn guard<'a>(&'a self, inner: shuttle::sync::MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.handover.acquire();
        MutexGuard { inner, handover: &self.handover }
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.handover.release();
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

/// A thread may still find it empty after another has set it.
pub struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    is_set: AtomicBool,
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        OnceLock { value: std::sync::OnceLock::new(), is_set: AtomicBool::new(false) }
    }
}

impl<T> OnceLock<T> {
    pub fn get(&self) -> Option<&T> {
        self.is_set.load(Acquire).then(|| self.value.get())?
    }

    pub fn set(&self, value: T) -> Result<(), T> {
        self.value.set(value).inspect(|()| self.is_set.store(true, Release))
    }
}
