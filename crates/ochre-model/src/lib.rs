//! Runs the driver's own threads, for tests, as a processor with weakly ordered memory may run them.
//!
//! Shuttle picks the thread to run at every lock and atomic operation, but it takes all of them for sequentially
//! consistent, and x86-64 nearly does too. The types here add what Arm may do. Each atomic object keeps all its stores,
//! and each thread a *view*: for each object, the oldest store that it may still read. A load takes any store from that
//! one on. A release leaves the thread's view with its store, and an acquire of that store adds the view to its own.
//!
//! Plain data is not followed. A test marks where it would be [`Written`], and asks where it would be read.
//!
//! Every outcome here is one that Rust's memory model allows. Two kinds are missed: a load never takes a store that runs
//! later, and the stores to one object are ordered as they ran.

pub mod atomic;
mod sync;
mod view;
mod weaken;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
pub use sync::{Mutex, MutexGuard, OnceLock, spawn};
pub use view::{Handover, Written};
pub use weaken::assert_each_is_needed;

/// The switches of priority that a fault may need to show.
const DEPTH: usize = 4;
/// `OCHRE_TEST_STRESS=long` tries so many times as many schedules.
const LONG: usize = 50;

/// Runs a scenario under so many schedules of each of two kinds, the same on every run. A deadlock fails it too.
pub fn check(schedules: usize, scenario: impl Fn() + Clone + Send + Sync + 'static) {
    let is_long = std::env::var("OCHRE_TEST_STRESS").is_ok_and(|it| it == "long");
    let schedules = if is_long { LONG * schedules } else { schedules };
    let mut config = shuttle::Config::new();
    (config.stack_size, config.silence_warnings) = (256 << 10, true);
    config.failure_persistence = shuttle::FailurePersistence::None;
    let run = move || {
        view::forget_all();
        scenario();
    };
    shuttle::Runner::new(RandomScheduler::new_from_seed(1, schedules), config.clone()).run(run.clone());
    shuttle::Runner::new(PctScheduler::new_from_seed(2, DEPTH, schedules), config).run(run);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use super::atomic::AtomicU32;
    use super::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
    use super::*;

    /// All that two threads return, which share two objects.
    fn outcomes(work: impl Fn(usize, &[AtomicU32; 2]) -> u32 + Copy + Send + Sync + 'static) -> BTreeSet<[u32; 2]> {
        let all = Arc::new(std::sync::Mutex::new(BTreeSet::new()));
        let found = Arc::clone(&all);
        check(300, move || {
            let objects = Arc::new(<[AtomicU32; 2]>::default());
            let threads = [0, 1].map(|own| (own, Arc::clone(&objects))).map(|(own, it)| spawn(move || work(own, &it)));
            let outcome = threads.map(|thread| thread.join().unwrap());
            found.lock().unwrap().insert(outcome);
        });
        all.lock().unwrap().clone()
    }

    #[test]
    fn a_flag_brings_its_data_only_with_a_release_and_an_acquire() {
        let may_be_stale = |store: Ordering, load: Ordering| {
            let work = move |own, [data, flag]: &[AtomicU32; 2]| {
                if own == 1 {
                    return 10 * flag.load(load) + data.load(Relaxed);
                }
                data.store(1, Relaxed);
                flag.store(1, store);
                // It continues the release.
                flag.fetch_add(1, Relaxed)
            };
            outcomes(work).iter().any(|[_, seen]| [10, 20].contains(seen))
        };
        assert!(may_be_stale(Relaxed, Acquire) && may_be_stale(Release, Relaxed) && !may_be_stale(Release, Acquire));
    }

    #[test]
    fn two_threads_may_miss_each_others_stores_unless_all_is_sequentially_consistent() {
        let may_both_miss = |store: Ordering, load: Ordering| {
            let work = move |own: usize, flags: &[AtomicU32; 2]| {
                flags[own].swap(1, store);
                flags[1 - own].load(load)
            };
            outcomes(work).contains(&[0, 0])
        };
        assert!(may_both_miss(AcqRel, SeqCst) && may_both_miss(SeqCst, Acquire) && !may_both_miss(SeqCst, SeqCst));
    }
}
