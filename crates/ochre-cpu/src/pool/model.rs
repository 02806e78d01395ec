//! Runs the real jobs and workers under many schedules, with weakly ordered memory.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ochre_model::Written;
use shuttle::sync::Barrier;
use shuttle::thread;

#[allow(clippy::duplicate_mod, dead_code)]
#[path = "job.rs"]
mod job;

use job::{Worker, WorkerSlot, share_among};

/// Stands in for [`super::threads`]. Its locks are shuttle's own, so sleeping and waking order no memory.
mod threads {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    pub use ochre_model::atomic;
    use shuttle::rand::{Rng, thread_rng};
    use shuttle::sync::{Condvar, Mutex};

    #[derive(Default)]
    pub struct System {
        /// The address that each sleeping thread waits on.
        sleepers: Vec<usize>,
        pub is_short_of_threads: bool,
        has_ended: bool,
    }

    shuttle::lazy_static! {
        pub static ref SYSTEM: Mutex<System> = Mutex::default();
        static ref CHANGED: Condvar = Condvar::new();
        static ref WORKERS: Mutex<Vec<shuttle::thread::JoinHandle<()>>> = Mutex::default();
    }

    pub fn start(body: impl FnOnce() + Send + 'static) -> bool {
        let fails = SYSTEM.lock().unwrap().is_short_of_threads && thread_rng().gen_bool(0.5);
        let worker = (!fails).then(|| ochre_model::spawn(|| drop(catch_unwind(AssertUnwindSafe(body)))));
        WORKERS.lock().unwrap().extend(worker);
        !fails
    }

    pub fn processor() -> u32 {
        0
    }

    pub fn keep_off(_: u32) {}

    pub fn spin_until(holds: impl Fn() -> bool) -> bool {
        holds() || holds()
    }

    pub fn sleep_on(word: &atomic::AtomicU32, value: u32) {
        let (mut system, address) = (SYSTEM.lock().unwrap(), std::ptr::from_ref(word).addr());
        if word.latest() == value {
            system.sleepers.push(address);
            system = CHANGED.wait_while(system, |it| it.sleepers.contains(&address) && !it.has_ended).unwrap();
        }
        if system.has_ended {
            drop(system);
            resume_unwind(Box::new(()));
        }
    }

    pub fn wake(word: *const atomic::AtomicU32) {
        SYSTEM.lock().unwrap().sleepers.retain(|&address| address != word.addr());
        CHANGED.notify_all();
    }

    /// Real workers last as long as the process. These end when they next sleep.
    pub fn end() {
        SYSTEM.lock().unwrap().has_ended = true;
        CHANGED.notify_all();
        while let Some(worker) = { WORKERS.lock().unwrap().pop() } {
            worker.join().unwrap();
        }
    }
}

fn check(workers: usize, scenario: fn(&'static [Worker])) {
    ochre_model::check(1000, move || {
        let workers = Box::into_raw(Box::from_iter((0..workers).map(|_| Worker::default())));
        // SAFETY: no thread is left to use the workers when they are freed.
        unsafe {
            scenario(&*workers);
            threads::end();
            drop(Box::from_raw(workers));
        }
    });
}

/// As `share_among`. Each slot has to see what the caller has written, and the caller then what each slot has.
fn share_data(workers: &'static [Worker], work: &(dyn Fn(&mut WorkerSlot<'_>) + Sync)) {
    let (input, outputs) = (Written::here(), Mutex::new(Vec::new()));
    share_among(workers, &|slot| {
        let sees_input = input.is_seen();
        work(slot);
        outputs.lock().unwrap().push((sees_input, Written::here()));
    });
    for (sees_input, output) in outputs.into_inner().unwrap() {
        assert!(sees_input && output.is_seen());
    }
}

/// If a worker slept through its offer, shuttle would report a deadlock.
#[test]
fn every_offer_to_an_idle_worker_is_taken() {
    check(6, |workers| {
        for _ in 0..2 {
            let (all_here, taken) = (Barrier::new(workers.len()), AtomicU32::new(0));
            share_data(workers, &|slot| {
                all_here.wait();
                taken.fetch_add(1 << slot.index(), Relaxed);
            });
            assert_eq!(taken.into_inner(), (1 << workers.len()) - 1);
        }
    });
}

#[test]
fn rival_jobs_are_done_in_full_and_outlive_their_helpers() {
    check(3, |workers| {
        threads::SYSTEM.lock().unwrap().is_short_of_threads = true;
        let is_late = Arc::new(AtomicBool::new(false));
        let caller = |is_late: Arc<AtomicBool>| {
            for _ in 0..2 {
                let (next, sum, is_over) = (AtomicU32::new(0), AtomicU32::new(0), AtomicBool::new(false));
                share_data(workers, &|slot| {
                    while let piece @ ..4 = next.fetch_add(1, Relaxed) {
                        slot.recruit();
                        thread::sleep(Default::default());
                        sum.fetch_add(1 << piece, Relaxed);
                    }
                    is_late.fetch_or(is_over.load(Relaxed), Relaxed);
                });
                is_over.store(true, Relaxed);
                assert_eq!(sum.load(Relaxed), 15);
                thread::sleep(Default::default());
            }
        };
        thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(|| caller(is_late.clone())))));
        assert!(!is_late.load(Relaxed));
    });
}

/// The other orderings only repeat what these give.
#[test]
fn a_weaker_ordering_is_noticed() {
    let operations = [
        "mailbox.compare_exchange(ptr::null_mut(), job",
        "helpers.load(Acquire)",
        "helpers.fetch_or(CALLER_SLEEPS, AcqRel)",
        "self.state.load(SeqCst)",
        "!self.mailbox.load(SeqCst)",
        "self.state.store(ASLEEP, SeqCst)",
        "mailbox.compare_exchange(offer, BUSY, Acquire",
        "(*helpers).fetch_sub(1, Release)",
    ];
    ochre_model::assert_each_is_needed("job.rs", include_str!("job.rs"), &operations);
}
