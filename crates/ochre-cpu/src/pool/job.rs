//! How a job is offered to workers, and how they take it.
//!
//! A job has slots. The calling thread takes the first, and each other slot is offered to the same worker every time,
//! so that data is found in the cache where the last launch left it. An offer may never be taken, because the worker
//! is busy or slow to wake, so whoever is in a slot must be ready to do all the work.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use smallvec::SmallVec;

use super::threads::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use super::threads::{self, spin_until};

/// Waking a thread takes microseconds, so each thread that joins a job wakes this many more.
const WAKE_FAN: usize = 3;

pub fn share_among(workers: &'static [Worker], work: &(dyn Fn(&mut WorkerSlot<'_>) + Sync)) {
    let job = Job { workers, work, helpers: AtomicU32::new(0), failed: AtomicBool::new(false) };
    // A worker wakes later slots as soon as it takes its own, so those have to be on offer by then.
    let mut slot = WorkerSlot { index: 0, job: &job, unoffered: (1..workers.len()).rev().collect() };
    slot.offer(false);
    work(&mut slot);
    drop(slot);
    assert!(!job.failed.into_inner(), "a worker left its part of a command undone");
}

struct Job<'a> {
    /// One for each slot. The first stands aside for the calling thread.
    workers: &'static [Worker],
    work: &'a (dyn Fn(&mut WorkerSlot<'_>) + Sync),
    /// The offers that are open or being served, and [`CALLER_SLEEPS`].
    helpers: AtomicU32,
    /// A worker has panicked, which the calling thread passes on.
    failed: AtomicBool,
}

const CALLER_SLEEPS: u32 = 1 << 31;

/// A thread's part in a job.
pub struct WorkerSlot<'a> {
    index: usize,
    job: &'a Job<'a>,
    /// In the first slot: those whose workers were busy when last asked.
    unoffered: SmallVec<[usize; 16]>,
}

impl WorkerSlot<'_> {
    pub fn index(&self) -> usize {
        self.index
    }

    /// Call between pieces of work: brings in the workers that another job has let go.
    pub fn recruit(&mut self) {
        if !self.unoffered.is_empty() {
            self.offer(true);
        }
    }

    /// Recruits no more, and says how many workers that leaves out. All others are sure to come.
    pub fn give_up_on_busy_workers(&mut self) -> usize {
        self.unoffered.drain(..).count()
    }

    fn offer(&mut self, mut wake_all: bool) {
        let (job, processor) = (self.job, threads::processor());
        self.unoffered.retain(|&mut slot| {
            let Worker { mailbox, callers_processor, .. } = &job.workers[slot];
            callers_processor.store(processor, Relaxed);
            job.helpers.fetch_add(1, Relaxed);
            let is_busy = mailbox.compare_exchange(ptr::null_mut(), job.address(), SeqCst, Relaxed).is_err();
            if is_busy {
                job.helpers.fetch_sub(1, Relaxed);
            }
            // A busy worker wakes nobody for this job.
            wake_all |= is_busy;
            is_busy
        });
        job.wake(if wake_all { 1..job.workers.len() } else { 1..1 + WAKE_FAN });
    }
}

impl Drop for WorkerSlot<'_> {
    /// The first slot keeps the job alive until no worker can reach it, even in a panic.
    fn drop(&mut self) {
        if self.index > 0 {
            return;
        }
        let Job { workers, helpers, .. } = self.job;
        for Worker { mailbox, .. } in workers.iter().skip(1) {
            let is_open = mailbox.load(Relaxed) == self.job.address();
            if is_open && mailbox.compare_exchange(self.job.address(), ptr::null_mut(), Relaxed, Relaxed).is_ok() {
                helpers.fetch_sub(1, Relaxed);
            }
        }
        if !spin_until(|| helpers.load(Acquire) == 0) {
            while let left @ 1.. = helpers.fetch_or(CALLER_SLEEPS, AcqRel) & !CALLER_SLEEPS {
                threads::sleep_on(helpers, left | CALLER_SLEEPS);
            }
        }
    }
}

impl Job<'_> {
    fn address(&self) -> *mut () {
        ptr::from_ref(self).cast_mut().cast()
    }

    fn wake(&self, slots: Range<usize>) {
        let workers = self.workers.iter().take(slots.end).skip(slots.start);
        workers.filter(|worker| worker.mailbox.load(SeqCst) == self.address()).for_each(Worker::wake);
    }
}

#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    /// Null, a job that is on offer, or [`BUSY`].
    mailbox: AtomicPtr<()>,
    state: AtomicU32,
    /// Where the latest offer came from.
    callers_processor: std::sync::atomic::AtomicU32,
}

const BUSY: *mut () = ptr::without_provenance_mut(1);

const NO_THREAD: u32 = 0;
const AWAKE: u32 = 1;
const ASLEEP: u32 = 2;

impl Worker {
    fn wake(&'static self) {
        if self.state.load(SeqCst) == AWAKE {
            return;
        }
        match self.state.swap(AWAKE, SeqCst) {
            ASLEEP => threads::wake(&self.state),
            NO_THREAD if !threads::start(|| self.serve()) => self.state.store(NO_THREAD, SeqCst),
            _ => {}
        }
    }

    fn serve(&'static self) {
        loop {
            let has_offer = || !self.mailbox.load(SeqCst).is_null();
            if !spin_until(has_offer) {
                self.state.store(ASLEEP, SeqCst);
                if !has_offer() {
                    threads::sleep_on(&self.state, ASLEEP);
                }
                self.state.store(AWAKE, SeqCst);
            }
            // Moving may mean waiting for a turn, which must hold no job up.
            threads::keep_off(self.callers_processor.load(Relaxed));
            let offer = self.mailbox.load(Relaxed);
            if !offer.is_null() && self.mailbox.compare_exchange(offer, BUSY, Acquire, Relaxed).is_ok() {
                // SAFETY: the offer is counted among the job's helpers, and the job lives until there are none.
                unsafe { self.help(offer.cast()) };
            }
        }
    }

    /// # Safety
    ///
    /// The job counts this worker among its helpers.
    unsafe fn help(&self, job: *const Job<'_>) {
        // SAFETY: the job lives until the count falls, and is not used after that.
        let helpers = unsafe {
            let job = &*job;
            let index = ptr::from_ref(self).offset_from_unsigned(job.workers.as_ptr());
            job.wake(index * WAKE_FAN + 1..(index + 1) * WAKE_FAN + 1);
            let mut slot = WorkerSlot { index, job, unoffered: SmallVec::new() };
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (job.work)(&mut slot))).is_err() {
                job.failed.store(true, Relaxed);
            }
            &raw const job.helpers
        };
        self.mailbox.store(ptr::null_mut(), Release);
        // SAFETY: as above.
        if unsafe { (*helpers).fetch_sub(1, Release) } == CALLER_SLEEPS | 1 {
            threads::wake(helpers);
        }
    }
}
