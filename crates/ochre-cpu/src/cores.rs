//! How many threads may run kernels at once.

use std::mem::{size_of, zeroed};
use std::sync::OnceLock;

use libc::cpu_set_t;
use ochre_runtime::{LocalRank, guest};

/// What affinity and the cgroup's quota allow: up to `OCHRE_THREADS` of it, or else this rank's share.
pub fn compute_units() -> u32 {
    static UNITS: OnceLock<u32> = OnceLock::new();
    *UNITS.get_or_init(|| {
        let allowed = allowed_here();
        let units = match (cap(), LocalRank::get().filter(|rank| rank.count > 1)) {
            (Some(cap), _) => allowed.min(cap),
            (None, Some(rank)) => share(allowed, allowed_to_job(rank.variable).unwrap_or(allowed), rank.count),
            (None, None) => allowed,
        };
        units as u32
    })
}

fn allowed_here() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn cap() -> Option<usize> {
    let text = std::env::var("OCHRE_THREADS").unwrap_or_default();
    let cap = text.trim().parse().ok().filter(|&cap| cap > 0);
    if cap.is_none() && !text.trim().is_empty() {
        ochre_runtime::log(format_args!("OCHRE_THREADS is {text:?}, not a positive number; it is ignored"));
    }
    cap
}

/// A rank's part of its own processors, given that launchers spread ranks evenly over those of the job.
fn share(own: usize, of_job: usize, ranks: usize) -> usize {
    let sharing = ranks.saturating_mul(own).div_ceil(of_job.max(own));
    (own / sharing).max(1)
}

/// How many processors all ranks on this machine have between them.
///
/// That is what this process would be allowed with the launcher's affinity, so a short-lived thread takes that on.
/// Linux then applies the cpuset, and the standard library the quota.
fn allowed_to_job(rank_variable: &str) -> Option<usize> {
    let own = affinity(0)?;
    // SAFETY: every index is inside the sets.
    let covers_own =
        |set: &cpu_set_t| processors().all(|at| unsafe { libc::CPU_ISSET(at, set) >= libc::CPU_ISSET(at, &own) });
    let set = launcher(rank_variable).and_then(affinity).filter(covers_own).unwrap_or_else(every_processor);
    // SAFETY: the size is that of the set.
    let count = move || (unsafe { libc::sched_setaffinity(0, size_of::<cpu_set_t>(), &set) } == 0).then(allowed_here);
    guest::without_signals(|| std::thread::Builder::new().spawn(count)).ok()?.join().ok()?
}

/// The nearest ancestor that is not part of this rank, as a script that started the program would be.
fn launcher(rank_variable: &str) -> Option<libc::pid_t> {
    let setting = format!("{rank_variable}={}", std::env::var(rank_variable).ok()?);
    let is_in_rank = |process: &libc::pid_t| {
        let environment = std::fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|pair| pair == setting.as_bytes())
    };
    let parent = |process: &libc::pid_t| {
        let status = std::fs::read(format!("/proc/{process}/status")).ok()?;
        String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    let first = std::os::unix::process::parent_id() as libc::pid_t;
    std::iter::successors(Some(first), parent).take_while(|&process| process > 0).find(|process| !is_in_rank(process))
}

fn processors() -> std::ops::Range<usize> {
    0..libc::CPU_SETSIZE as usize
}

fn affinity(process: libc::pid_t) -> Option<cpu_set_t> {
    // SAFETY: a set is plain bits, and the size is its own.
    unsafe {
        let mut set = zeroed();
        (libc::sched_getaffinity(process, size_of::<cpu_set_t>(), &mut set) == 0).then_some(set)
    }
}

fn every_processor() -> cpu_set_t {
    // SAFETY: a set is plain bits, and every index is inside it.
    unsafe {
        let mut set = zeroed();
        processors().for_each(|at| libc::CPU_SET(at, &mut set));
        set
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranks_that_have_the_same_processors_divide_them() {
        for (binding, own, of_job, ranks, threads) in [
            ("none", 16, 16, 4, 4),
            ("none", 16, 16, 3, 5),
            ("none, with more ranks than processors", 16, 16, 40, 1),
            ("four cores each", 4, 16, 4, 4),
            ("one core each", 1, 16, 2, 1),
            ("a socket each", 8, 16, 2, 8),
            ("sockets", 8, 16, 4, 4),
            ("sockets, one of which has two ranks", 8, 16, 3, 4),
        ] {
            assert_eq!(super::share(own, of_job, ranks), threads, "{binding}");
        }
    }
}
