//! The one clock.

use rustix::time::{ClockId, clock_gettime};

/// How long this thread has run, which the machine's other work does not add to.
pub fn thread_time() -> std::time::Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The host's clock in nanoseconds, which is also every device's clock.
#[inline]
pub fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
