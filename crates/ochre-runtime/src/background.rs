//! Optional jobs that nobody waits for. Each kind has a thread that exists only while there are some.

use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::sync::{Condvar, Mutex, Once};
use std::time::Duration;

use crate::Result;
use crate::guest::{self, PerProcess, lock};

/// How long the end of the process waits for unfinished writes.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

static COMPILES: PerProcess<Lane> = PerProcess::new(Lane::default);
static WRITES: PerProcess<Lane> = PerProcess::new(Lane::default);

/// Runs a compilation later. The process may end in the middle of it.
pub(crate) fn compile(job: impl FnOnce() -> Result<()> + Send + 'static) {
    COMPILES.get().push("ochre-optimize", Box::new(job));
}

/// Runs a short job later, and before the process ends.
pub(crate) fn write(job: impl FnOnce() -> Result<()> + Send + 'static) {
    unsafe extern "C" {
        fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn finish_writes(_: c_int, _: *mut c_void) {
        WRITES.get().drain(EXIT_PATIENCE);
    }
    static HOOK: Once = Once::new();
    // SAFETY: the hook takes no pointer, and stays loaded because the library is linked with `-z nodelete`.
    HOOK.call_once(|| _ = unsafe { on_exit(finish_writes, std::ptr::null_mut()) });
    WRITES.get().push("ochre-cache", Box::new(job));
}

type Job = Box<dyn FnOnce() -> Result<()> + Send>;

/// Jobs that run one after another.
#[derive(Default)]
struct Lane {
    state: Mutex<State>,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    has_thread: bool,
}

impl Lane {
    fn push(&'static self, thread_name: &str, job: Job) {
        let mut state = lock(&self.state);
        state.jobs.push_back(job);
        if !state.has_thread {
            // If no thread can be had, the job waits for the next one's attempt.
            state.has_thread = guest::spawn(thread_name, || self.serve()).is_ok();
        }
    }

    fn serve(&self) {
        loop {
            let mut state = lock(&self.state);
            let Some(job) = state.jobs.pop_front() else {
                state.has_thread = false;
                return self.emptied.notify_all();
            };
            drop(state);
            if let Err(error) = guest::catch(job) {
                crate::log(error.sentence());
            }
        }
    }

    fn drain(&self, patience: Duration) {
        drop(self.emptied.wait_timeout_while(lock(&self.state), patience, |state| state.has_thread));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_runs_its_jobs_in_order_and_outlives_a_panic() {
        static SEEN: Mutex<Vec<u32>> = Mutex::new(Vec::new());
        let note = |number| -> Job {
            Box::new(move || {
                lock(&SEEN).push(number);
                Ok(())
            })
        };
        let lane: &Lane = Box::leak(Box::default());
        lane.push("test", note(1));
        lane.push("test", Box::new(|| panic!("on purpose")));
        lane.push("test", note(2));
        lane.drain(Duration::from_secs(60));
        assert_eq!(*lock(&SEEN), [1, 2]);
    }
}
