//! The compilers that are running, each of which takes a processor from the kernels.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static RUNNING: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Whether this thread compiles a variant that no call of the program's waits for.
    pub static IS_IN_BACKGROUND: Cell<bool> = const { Cell::new(false) };
}

/// Counts while it lives. Hold off `fork` for as long.
pub struct Running(());

impl Running {
    pub fn begin() -> Running {
        RUNNING.fetch_add(1, Relaxed);
        Running(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Relaxed);
    }
}

#[inline]
pub fn count() -> u32 {
    RUNNING.load(Relaxed)
}
