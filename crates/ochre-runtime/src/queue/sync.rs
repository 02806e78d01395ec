//! What the queues use to wait for each other. Unit tests get likenesses, which choose schedules and stale reads.

#[cfg(not(test))]
pub(super) use {
    crate::runners::start as start_runner,
    ochre_os::{ForkSafe, ForkSafeGuard, lock},
    std::sync::{Mutex, MutexGuard, OnceLock, atomic},
    std::thread,
};
#[cfg(test)]
pub(super) use {
    likenesses::{ForkSafe, lock, post, start_runner},
    ochre_model::{Mutex, MutexGuard, MutexGuard as ForkSafeGuard, OnceLock, atomic},
    shuttle::thread,
};

#[cfg(not(test))]
pub(super) fn post(due: crate::callbacks::Due, callback: impl FnOnce() + Send + 'static) {
    due.post(callback);
}

#[cfg(test)]
mod likenesses {
    use ochre_model::{Mutex, MutexGuard, spawn};

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock()
    }

    pub fn start_runner(job: impl FnOnce() + Send + 'static) {
        spawn(job);
    }

    pub fn post(_: crate::callbacks::Due, callback: impl FnOnce() + Send + 'static) {
        spawn(callback);
    }

    pub struct ForkSafe<T>(Mutex<T>);

    impl<T> ForkSafe<T> {
        pub fn new(value: T) -> Self {
            ForkSafe(Mutex::new(value))
        }

        pub fn lock(&self) -> MutexGuard<'_, T> {
            lock(&self.0)
        }
    }
}
