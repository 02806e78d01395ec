//! What Linux knows of the machine's processors, caches and memory.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::page_size;

const PROCESSORS: &str = "/sys/devices/system/cpu";

/// 0 if the system does not say.
pub fn clock_mhz() -> u32 {
    let rates = each_processor(PROCESSORS).map_while(|folder| number_in(folder.join("cpufreq/cpuinfo_max_freq")));
    let highest = rates.max().map(|kilohertz| (kilohertz / 1000) as u32);
    let current = || {
        // The kernel samples every processor whose lines are read, so read those of the first alone.
        let mut start = [0; 512];
        let size = File::open("/proc/cpuinfo").ok()?.read(&mut start).ok()?;
        let line = str::from_utf8(&start[..size]).ok()?.lines().find(|line| line.starts_with("cpu MHz"))?;
        line.split([':', '.']).nth(1)?.trim().parse().ok()
    };
    highest.or_else(current).unwrap_or(0)
}

/// The folders in which Linux describes the processors, in the order of their numbers.
fn each_processor(all: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    (0..).map(move |number| all.as_ref().join(format!("cpu{number}"))).take_while(|folder| folder.is_dir())
}

/// How fast each processor is, by its number, as a part of the fastest one's speed. Empty if all are alike.
pub(crate) fn relative_speeds() -> &'static [f32] {
    static SPEEDS: OnceLock<Vec<f32>> = OnceLock::new();
    SPEEDS.get_or_init(|| speeds_in(PROCESSORS.as_ref()))
}

fn speeds_in(all: &Path) -> Vec<f32> {
    let capacities: Vec<u64> = each_processor(all).map_while(|folder| number_in(folder.join("cpu_capacity"))).collect();
    let most = capacities.iter().copied().max().unwrap_or(0);
    if capacities.iter().all(|&capacity| capacity == most) {
        return Vec::new();
    }
    capacities.iter().map(|&capacity| capacity as f32 / most as f32).collect()
}

/// The registers that name each core's maker and model; where Linux lists none, that of the core that runs this.
#[cfg(target_arch = "aarch64")]
pub fn main_id_registers() -> Vec<u64> {
    let listed = |folder: PathBuf| {
        let text = fs::read_to_string(folder.join("regs/identification/midr_el1")).ok()?;
        u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
    };
    let mut registers: Vec<u64> = each_processor(PROCESSORS).filter_map(listed).collect();
    // SAFETY: the call has no preconditions.
    if registers.is_empty() && unsafe { libc::getauxval(libc::AT_HWCAP) } & libc::HWCAP_CPUID != 0 {
        let register;
        // SAFETY: the flag says that Linux answers for the instruction.
        unsafe { std::arch::asm!("mrs {}, midr_el1", out(reg) register, options(nomem, nostack, preserves_flags)) };
        registers.push(register);
    }
    registers
}

fn number_in(path: impl AsRef<Path>) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn configured(name: libc::c_int) -> u64 {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sysconf(name) }.max(0) as u64
}

pub fn cache_line() -> u32 {
    configured(libc::_SC_LEVEL1_DCACHE_LINESIZE).max(64) as u32
}

/// The C library knows it on x86-64. On Arm only the firmware does, and it may not have told Linux.
pub fn last_cache_size() -> u64 {
    static SIZE: OnceLock<u64> = OnceLock::new();
    let size = match configured(libc::_SC_LEVEL3_CACHE_SIZE).max(configured(libc::_SC_LEVEL2_CACHE_SIZE)) {
        0 => *SIZE.get_or_init(|| largest_cache_in(PROCESSORS.as_ref()).unwrap_or(0)),
        size => size,
    };
    size.max(1 << 20)
}

/// Of the first processor and the last, which differ if there are two kinds of core.
fn largest_cache_in(all: &Path) -> Option<u64> {
    let size = |cache: fs::DirEntry| {
        let text = fs::read_to_string(cache.path().join("size")).ok()?;
        Some(text.trim().strip_suffix('K')?.parse::<u64>().ok()? << 10)
    };
    let ends = [each_processor(all).next()?, each_processor(all).last()?];
    ends.iter().flat_map(|folder| fs::read_dir(folder.join("cache"))).flatten().flatten().filter_map(size).max()
}

/// The machine's memory, or what the process's control groups allow of it.
pub fn memory_size() -> u64 {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let physical = configured(libc::_SC_PHYS_PAGES) * page_size() as u64;
    least_limit(&groups, Path::new("/sys/fs/cgroup")).map_or(physical, |limit| limit.min(physical))
}

/// The least limit on memory of the listed groups and those above them. Past `memory.max` a process is killed, and
/// past `memory.high` it all but stops.
fn least_limit(groups: &str, mount: &Path) -> Option<u64> {
    let mut limits = Vec::new();
    for line in groups.lines() {
        let (root, files, group): (_, &[&str], _) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (mount.to_owned(), &["memory.max", "memory.high"], group),
            [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => {
                (mount.join(controllers), &["memory.limit_in_bytes"], group)
            }
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            limits.extend(files.iter().filter_map(|file| number_in(root.join(group).join(file))));
        }
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: PathBuf, value: &str) {
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, value)).unwrap();
    }

    #[test]
    fn speeds_and_caches_are_what_linux_lists_if_it_does() {
        let all = tempfile::tempdir().unwrap();
        let set = |file: &str, value| write(all.path().join(file), value);
        let found = || (speeds_in(all.path()), largest_cache_in(all.path()));
        assert_eq!(found(), (vec![], None));
        set("cpu0/cache/index0/level", "1\n");
        set("cpu0/cpu_capacity", "1024\n");
        set("cpu1/cpu_capacity", "1024\n");
        assert_eq!(found(), (vec![], None));
        set("cpu0/cpu_capacity", "256\n");
        set("cpu0/cache/index0/size", "32K\n");
        set("cpu1/cache/index2/size", "4096K\n");
        assert_eq!(found(), (vec![0.25, 1.0], Some(4 << 20)));
    }

    #[test]
    fn the_least_limit_of_either_kind_counts_from_any_group_above() {
        let mount = tempfile::tempdir().unwrap();
        let set = |file: &str, value| write(mount.path().join(file), value);
        let limit = |groups| least_limit(groups, mount.path());
        set("job/step/memory.max", "max\n");
        set("job/step/memory.high", "max\n");
        assert_eq!(limit("0::/job/step\n"), None);
        set("job/step/memory.max", "9000\n");
        assert_eq!(limit("0::/job/step\n"), Some(9000));
        set("job/memory.high", "5000\n");
        assert_eq!(limit("0::/job/step\n"), Some(5000));
        set("memory.high", "4000\n");
        assert_eq!(limit("0::/\n"), Some(4000));
        set("memory/old/memory.limit_in_bytes", "7000\n");
        assert_eq!(limit("3:cpu:/other\n2:memory:/old\n"), Some(7000));
    }
}
