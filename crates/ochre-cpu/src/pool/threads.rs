//! How the pool's threads start, spin and sleep.

use std::cell::Cell;
use std::hint::spin_loop;
pub use std::sync::atomic;

pub use ochre_os::processors::current as processor;
pub use ochre_os::{sleep_on, wake};

/// How long a thread waits for its next job, or for the last helper, before it sleeps. In nanoseconds.
const SPIN: u64 = 80_000;
/// After so long, a spinning thread lets others have its core.
const SELFISH_SPIN: u64 = 10_000;
/// A thread that has given way cannot be woken. So if it has lost its core for longer than it would have spun, it keeps
/// it for this long, and sleeps instead.
const GRUDGE: u64 = 200_000_000;

thread_local! {
    static SELFISH_UNTIL: Cell<u64> = const { Cell::new(0) };
}

/// Says whether a worker's thread could be had.
pub fn start(body: impl FnOnce() + Send + 'static) -> bool {
    ochre_os::spawn_small("ochre-worker", body).is_ok()
}

/// When every processor is busy, the system wakes a worker on the caller's, where it is of no help, and leaves it there.
pub fn keep_off(callers: u32) {
    if processor() == callers {
        ochre_os::processors::leave(callers);
    }
}

/// Waits a little for a condition, and returns it.
pub fn spin_until(holds: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..16 {
            if holds() {
                return true;
            }
            spin_loop();
        }
        let now = ochre_os::now();
        match now - *start.get_or_insert(now) {
            SPIN.. => return false,
            SELFISH_SPIN.. if now >= SELFISH_UNTIL.get() => {
                std::thread::yield_now();
                if ochre_os::now() - now > SPIN {
                    SELFISH_UNTIL.set(now + GRUDGE);
                }
            }
            _ => {}
        }
    }
}
