//! A thread that makes CUDA's calls for a program that launches in quick succession.
//!
//! A launch takes CUDA 4 to 8 µs of the caller's time, which is longer than many kernels run. So during a streak of
//! launches the calls go into a backlog, and the *submitter* makes them while the program prepares the next.
//!
//! The GPU cannot tell, because the calls of all streams keep their order: a call is made directly only when the
//! backlog has been worked off. Each call that is put off gets a rising *ticket*. Until [`Backlog::has_made`] says so,
//! CUDA's answers on its stream or event are about earlier work, and nobody may ask.
//!
//! The submitter spins while it is on a shift. Each call pays for a little of that, so a program that launches now and
//! then, or waits for each launch, keeps no core busy. Nobody waits for it to wake.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, Once};

use ochre_os::{lock, log, now, processors};

use super::call::{Call, Channel};
use crate::context::{CudaContext, Current};
use crate::driver::Status;
use crate::fence::wait_until;

/// Launches form a streak if the program spends no more than so many nanoseconds between them, and does not wait.
const LONGEST_GAP: u64 = 25_000;
/// A streak of this many launches starts a shift.
const SUMMONING_STREAK: u32 = 8;
/// The nanoseconds of spinning that each call earns the submitter, and the most that it can have saved.
const SPIN_PER_CALL: u64 = 25_000;
const LONGEST_SPIN: u64 = 600_000;

/// Values of [`Backlog::state`].
const ASLEEP: u32 = 0;
const SUMMONED: u32 = 1;
const ON_SHIFT: u32 = 2;

/// Keeps what one thread writes off the cache line that another spins on.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

#[derive(Default)]
struct Streak {
    launches: AtomicU32,
    /// When the latest returned to the program.
    latest: AtomicU64,
}

type Deferred = (Arc<Channel>, Call);

pub struct Backlog {
    calls: Apart<Mutex<Vec<Deferred>>>,
    /// The last ticket that was given, and the last whose call has been made.
    given: Apart<AtomicU64>,
    made: Apart<AtomicU64>,
    streak: Apart<Streak>,
    /// Leaves [`ON_SHIFT`] only while `calls` is locked and empty.
    state: AtomicU32,
    summoner: AtomicU32,
    thread: Once,
    /// The process is ending, or has no core or thread to spare.
    is_closed: AtomicBool,
}

impl Backlog {
    pub fn new() -> Backlog {
        Backlog {
            calls: Apart::default(),
            given: Apart::default(),
            made: Apart::default(),
            streak: Apart::default(),
            state: ASLEEP.into(),
            summoner: 0.into(),
            thread: Once::new(),
            is_closed: (processors::count() < 2).into(),
        }
    }

    #[inline]
    pub fn has_made(&self, ticket: u64) -> bool {
        ticket == 0 || self.made.0.load(Acquire) >= ticket
    }

    /// Waits until the calls that have been put off so far are made.
    #[inline]
    pub fn flush(&self) {
        let ticket = self.given.0.load(Acquire);
        if !self.has_made(ticket) {
            let _ = wait_until(|| Ok(self.has_made(ticket)));
        }
    }

    /// Notes that the program waits for the GPU.
    #[inline]
    pub fn end_streak(&self) {
        self.streak.0.launches.store(0, Relaxed);
    }

    /// Makes a call now, or puts it off if `may_defer` and that pays. Gives its ticket, which is 0 if it has been made.
    ///
    /// # Safety
    ///
    /// As for [`Channel::make`].
    #[inline]
    pub unsafe fn put(
        &self,
        cuda: &Current,
        channel: &Arc<Channel>,
        call: Call,
        may_defer: bool,
    ) -> Result<u64, Status> {
        let is_launch = call.is_launch();
        let streak = if is_launch { self.extend_streak(cuda.context) } else { self.streak.0.launches.load(Relaxed) };
        let pays = || streak > 1 || !self.has_made(self.given.0.load(Acquire));
        let is_open = may_defer && self.state.load(Relaxed) == ON_SHIFT && !self.is_closed.load(Relaxed);
        let calls = (is_open && pays()).then(|| lock(&self.calls.0));
        let ticket = if let Some(mut calls) = calls.filter(|_| self.state.load(Relaxed) == ON_SHIFT) {
            calls.push((Arc::clone(channel), call));
            let ticket = self.given.0.load(Relaxed) + 1;
            self.given.0.store(ticket, Release);
            ticket
        } else {
            self.flush();
            // SAFETY: the caller's promise.
            unsafe { channel.make(cuda, &call) }.ok()?;
            0
        };
        if is_launch {
            self.streak.0.latest.store(now(), Relaxed);
        }
        Ok(ticket)
    }

    /// Counts a launch, and gives the length of its streak. Threads that race here only spoil a guess.
    #[inline]
    fn extend_streak(&self, context: &'static CudaContext) -> u32 {
        let Streak { launches, latest } = &self.streak.0;
        let is_close = now().saturating_sub(latest.load(Relaxed)) <= LONGEST_GAP || *crate::IS_HURRIED;
        let length = if is_close { launches.load(Relaxed).saturating_add(1) } else { 1 };
        launches.store(length, Relaxed);
        if length.is_multiple_of(SUMMONING_STREAK) && !self.is_closed.load(Relaxed) {
            self.summon(context);
        }
        length
    }

    fn summon(&self, context: &'static CudaContext) {
        if self.state.load(Relaxed) != ASLEEP {
            return;
        }
        self.summoner.store(processors::current(), Relaxed);
        if self.state.compare_exchange(ASLEEP, SUMMONED, Release, Relaxed).is_err() {
            return;
        }
        self.thread.call_once(move || {
            // A program that started CUDA itself also shuts it down, and no call may be under way then.
            ochre_os::at_exit(move |_| {
                context.backlog.is_closed.store(true, Relaxed);
                if context.hardware.driver.check_process().is_ok() {
                    let _ = wait_until(|| Ok(context.backlog.state.load(Acquire) != ON_SHIFT));
                }
            });
            if let Err(cause) = ochre_os::spawn("ochre-submit", move || context.backlog.serve(context)) {
                log(format_args!("{cause}; the program's threads make all of CUDA's calls"));
                self.is_closed.store(true, Relaxed);
            }
        });
        ochre_os::wake(&self.state);
    }

    /// What the submitter does.
    fn serve(&self, context: &'static CudaContext) {
        let Ok(cuda) = context.enter() else { return };
        loop {
            while self.state.load(Acquire) == ASLEEP {
                ochre_os::sleep_on(&self.state, ASLEEP);
            }
            // Linux often wakes a thread on its waker's processor, where the two could only take turns.
            if processors::current() == self.summoner.load(Relaxed) {
                processors::leave(processors::current());
            }
            self.state.store(ON_SHIFT, Release);
            self.work_shift(&cuda);
        }
    }

    fn work_shift(&self, cuda: &Current) {
        let (mut batch, mut made) = (Vec::new(), self.made.0.load(Relaxed));
        let mut spin = SPIN_PER_CALL * u64::from(SUMMONING_STREAK);
        loop {
            let start = now();
            while self.given.0.load(Relaxed) == made && now() - start < spin {
                std::hint::spin_loop();
            }
            spin = spin.saturating_sub(now() - start);
            let mut calls = lock(&self.calls.0);
            if calls.is_empty() {
                return self.state.store(ASLEEP, Release);
            }
            std::mem::swap(&mut *calls, &mut batch);
            drop(calls);
            for (channel, call) in batch.drain(..) {
                // SAFETY: the promise of `put`'s caller. No work is complete, and no stream destroyed, before its ticket.
                if let Err(status) = unsafe { channel.make(cuda, &call) }.ok() {
                    channel.failure.get_or_init(|| (status, call.action()));
                }
                made += 1;
                self.made.0.store(made, Release);
                spin = (spin + SPIN_PER_CALL).min(LONGEST_SPIN);
            }
        }
    }
}
