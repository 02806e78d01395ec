//! The processors that the process may use.
//!
//! Affinity belongs to a thread, and programs pin one for a moment. So the process is taken to have every processor
//! that its first thread or the calling one has now, or had when Ochre started.

use rustix::process::{Pid, getpid, getppid};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::{PerProcess, machine, without_signals};

static AT_START: PerProcess<Option<CpuSet>> = PerProcess::new(present);

pub(crate) fn remember() {
    AT_START.get();
}

fn union(sets: [Option<CpuSet>; 2]) -> Option<CpuSet> {
    sets.into_iter().flatten().reduce(|mut all, more| {
        if all != more {
            (0..CpuSet::MAX_CPU).filter(|&processor| more.is_set(processor)).for_each(|processor| all.set(processor));
        }
        all
    })
}

fn present() -> Option<CpuSet> {
    union([None, Some(getpid())].map(|thread| sched_getaffinity(thread).ok()))
}

/// `None` on a machine with more processors than a set can hold.
pub(crate) fn allowed() -> Option<CpuSet> {
    union([*AT_START.get(), present()])
}

/// How many threads the affinity and the cgroup's quota let run at once.
pub fn count() -> usize {
    allowed().and_then(count_with).unwrap_or_else(count_here)
}

/// How many processors all ranks of a parallel job on this machine have between them: what this process would have
/// with the launcher's affinity. `rank_variable` is the one that gave this process its rank.
pub fn count_of_job(rank_variable: &str) -> Option<usize> {
    let own = allowed()?;
    let covers_own = |set: &CpuSet| union([Some(*set), Some(own)]) == Some(*set);
    let of_launcher = launcher(rank_variable).and_then(|launcher| sched_getaffinity(Some(launcher)).ok());
    count_with(of_launcher.filter(covers_own).unwrap_or_else(every_processor))
}

/// The one that this thread is running on.
pub fn current() -> u32 {
    sched_getcpu() as u32
}

/// The speed of the one that this thread is running on, as a part of the fastest one's.
pub fn current_speed() -> f32 {
    match machine::relative_speeds() {
        [] => 1.0,
        speeds => speeds.get(sched_getcpu()).copied().unwrap_or(1.0),
    }
}

/// Moves this thread to another of its processors, if it has one. It may come back later.
pub fn leave(processor: u32) {
    let Ok(own) = sched_getaffinity(None) else { return };
    let mut others = own;
    others.unset(processor as usize);
    if sched_setaffinity(None, &others).is_ok() {
        let _ = sched_setaffinity(None, &own);
    }
}

fn count_here() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A short-lived thread takes the affinity on. Linux then applies the cpuset, and the standard library the quota.
fn count_with(set: CpuSet) -> Option<usize> {
    if sched_getaffinity(None) == Ok(set) {
        return Some(count_here());
    }
    let count = move || sched_setaffinity(None, &set).ok().map(|()| count_here());
    without_signals(|| std::thread::Builder::new().spawn(count)).ok()?.join().ok()?
}

fn every_processor() -> CpuSet {
    let mut set = CpuSet::new();
    (0..CpuSet::MAX_CPU).for_each(|processor| set.set(processor));
    set
}

/// The nearest ancestor that is not part of this rank, as a script that started the program would be.
fn launcher(rank_variable: &str) -> Option<Pid> {
    let setting = format!("{rank_variable}={}", std::env::var(rank_variable).ok()?);
    let is_in_rank = |process: &Pid| {
        let environment = std::fs::read(format!("/proc/{}/environ", process.as_raw_nonzero())).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|pair| pair == setting.as_bytes())
    };
    std::iter::successors(getppid(), parent).find(|process| !is_in_rank(process))
}

fn parent(process: &Pid) -> Option<Pid> {
    let status = std::fs::read(format!("/proc/{}/status", process.as_raw_nonzero())).ok()?;
    let status = String::from_utf8_lossy(&status);
    Pid::from_raw(status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())?)
}
