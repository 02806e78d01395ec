//! Runs numbered cases in a child process, so that a crash, a hang or a want of memory fails one case alone.

use std::io::{BufRead, BufReader, PipeWriter, Write};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::Duration;

/// The processor time that one case may take.
const CASE_SECONDS: i64 = 10;
/// The child's address space. Stacks and the allocator's arenas reserve about a quarter of it.
const MEMORY: u64 = 4 << 30;
/// The compiler runs on stacks of this size in the driver too.
pub(crate) const STACK: usize = 256 << 20;

/// The first panic of the current case, on any thread, whether or not something caught it.
static PANIC: Mutex<Option<String>> = Mutex::new(None);

/// Whether a case's input was accepted, or what went wrong.
pub type Verdict = Result<bool, String>;

/// Which cases to run, and when to stop early.
#[derive(Clone)]
pub struct Campaign {
    pub seeds: Range<u64>,
    /// Of this process and its children together.
    pub processor_time: Duration,
    pub max_failures: u64,
}

#[derive(Default)]
pub struct Tally {
    /// The first seed that has not been run.
    pub next: u64,
    pub accepted: u64,
    pub failures: u64,
}

/// What this process, and the children that it has waited for, have used.
pub fn processor_time() -> Duration {
    let used_by = |who| {
        // SAFETY: zeros are a valid `rusage`, and the call only writes to it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime].map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
    };
    [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].into_iter().flat_map(used_by).sum()
}

impl Campaign {
    /// `prepare` runs in each child, and gives what runs a case. `report` hears of each failure.
    ///
    /// # Safety
    ///
    /// This process has no other thread.
    pub unsafe fn run<Case: FnMut(u64) -> Verdict>(
        &self,
        prepare: impl Fn() -> Case + Sync,
        mut report: impl FnMut(u64, &str),
    ) -> Tally {
        let mut tally = Tally { next: self.seeds.start, ..Tally::default() };
        let goes_on = |tally: &Tally| tally.next < self.seeds.end && tally.failures < self.max_failures;
        while goes_on(&tally) && processor_time() < self.processor_time {
            let rest = Campaign {
                seeds: tally.next..self.seeds.end,
                processor_time: self.processor_time.saturating_sub(processor_time()),
                max_failures: self.max_failures - tally.failures,
            };
            let (reader, writer) = std::io::pipe().expect("a pipe opens");
            // SAFETY: the caller's promise lets the child do anything.
            let child = unsafe { libc::fork() };
            assert!(child >= 0, "{}", std::io::Error::last_os_error());
            if child == 0 {
                drop(reader);
                rest.serve(&prepare, writer);
            }
            drop(writer);
            let lines = BufReader::new(reader).lines().map_while(Result::ok);
            for line in lines.chain(std::iter::once(child).filter_map(cause_of_death)) {
                match line.as_str() {
                    "refused" => {}
                    "accepted" => tally.accepted += 1,
                    failure => {
                        report(tally.next, &failure.replace('\r', "\n"));
                        tally.failures += 1;
                    }
                }
                tally.next += 1;
            }
        }
        tally
    }

    /// What the child does: it writes a line for each case.
    fn serve<Case: FnMut(u64) -> Verdict>(&self, prepare: &(impl Fn() -> Case + Sync), mut out: PipeWriter) -> ! {
        for (resource, most) in [(libc::RLIMIT_AS, MEMORY), (libc::RLIMIT_CORE, 0)] {
            // SAFETY: the limit is readable. If the call fails, a lower one already holds.
            unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
        }
        let work = || {
            let (mut case, mut failures) = (prepare(), 0);
            std::panic::set_hook(Box::new(|panic| _ = PANIC.lock().unwrap().get_or_insert_with(|| panic.to_string())));
            for seed in self.seeds.clone() {
                allow_seconds(CASE_SECONDS);
                let verdict = catch_unwind(AssertUnwindSafe(|| case(seed))).unwrap_or_else(|_| Err("a panic".into()));
                let line = match PANIC.lock().unwrap().take().map_or(verdict, Err) {
                    Ok(accepted) => if accepted { "accepted\n" } else { "refused\n" }.to_owned(),
                    Err(failure) => {
                        failures += 1;
                        failure.replace('\n', "\r") + "\n"
                    }
                };
                let is_heard = out.write_all(line.as_bytes()).is_ok();
                if !is_heard || failures == self.max_failures || processor_time() >= self.processor_time {
                    break;
                }
            }
        };
        let thread = std::thread::Builder::new().stack_size(STACK);
        let finished = std::thread::scope(|scope| thread.spawn_scoped(scope, work).is_ok_and(|it| it.join().is_ok()));
        // SAFETY: the call has no preconditions.
        unsafe { libc::_exit(i32::from(!finished)) }
    }
}

/// Ends this process once it has used so much more processor time, or has slept for far longer.
fn allow_seconds(seconds: i64) {
    let [it_interval, it_value] = [0, seconds].map(|tv_sec| libc::timeval { tv_sec, tv_usec: 0 });
    // SAFETY: the timer is readable.
    unsafe {
        libc::setitimer(libc::ITIMER_PROF, &libc::itimerval { it_interval, it_value }, std::ptr::null_mut());
        libc::alarm(60 * seconds as u32);
    }
}

/// Waits for a child, and says why it ended unless it did so by choice.
fn cause_of_death(child: libc::pid_t) -> Option<String> {
    let mut status = 0;
    // SAFETY: `status` is writable.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child, "{}", std::io::Error::last_os_error());
    match libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status)) {
        None => (status != 0).then(|| "the case could not be set up".to_owned()),
        Some(libc::SIGPROF) => Some(format!("it ran for over {CASE_SECONDS} seconds")),
        Some(libc::SIGALRM) => Some("it went to sleep for good".to_owned()),
        Some(libc::SIGABRT) => Some(format!("it aborted, as it does for want of stack or past {} GiB", MEMORY >> 30)),
        Some(signal) => Some(format!("it raised signal {signal}")),
    }
}
