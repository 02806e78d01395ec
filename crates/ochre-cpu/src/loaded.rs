//! A variant whose code is in memory, with what its launches have shown of its speed.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ochre_device::running::LineTable;
use ochre_device::{Launch, Variant};
use ochre_ir::launch::Header;
use ochre_llvm::LoadedCode;
use ochre_os::{page_size, stack_room};

use crate::compile::Artifact;
use crate::cores::compute_units;
use crate::counting::Counter;
use crate::grid::Grid;
use crate::tools::Registration;

const CYCLES_PER_NANOSECOND: f32 = 3.0;
/// The nanoseconds of work that it takes to repay another thread. A launch that needs no second thread is quick.
pub const TIME_PER_THREAD: u64 = 8_000;
/// One in so many of the launches that are too short to time stands for the others.
pub const TRIVIAL_SAMPLE: u64 = 7;
/// What the functions of the host that a kernel calls, and a signal's handler, may take of its stack.
const HOST_STACK: usize = 128 << 10;

pub struct Loaded {
    pub artifact: Artifact,
    /// Dropped before the code, so that a debugger never knows of code that is gone.
    registration: Registration,
    pub code: LoadedCode,
    /// The picoseconds that a work-item has lately taken; 0 before the first launch.
    pace: AtomicU64,
    /// Counts trivial launches, roughly.
    trivial: AtomicU64,
    /// Runs a few of the groups in this code's place, for the profiler.
    pub counter: OnceLock<Box<Counter>>,
}

impl Variant for Loaded {
    fn groups_wait(&self) -> bool {
        self.artifact.groups_wait
    }

    fn expected_time(&self, header: &Header, record: &[u8]) -> Option<Duration> {
        let groups = Grid::of(header, [0, 1, 2]).groups();
        let items = groups.saturating_mul(group_size(header));
        let from_code = || {
            let instructions = self.artifact.length.as_ref()?.guess_per_item(header, record)?.saturating_mul(items);
            Some((instructions as f32 * self.artifact.cycles_per_instruction / CYCLES_PER_NANOSECOND) as u64)
        };
        let time = self.estimate(items).or_else(from_code)?;
        Some(Duration::from_nanos(time / groups.min(compute_units().into())))
    }

    fn schedule(&self) -> &str {
        &self.artifact.schedule
    }

    fn rivals(&self) -> &[String] {
        &self.artifact.rivals
    }

    fn lines(&self) -> Option<&LineTable> {
        self.registration.lines.as_ref()
    }
}

impl Loaded {
    pub fn new(artifact: Artifact, registration: Registration, code: LoadedCode) -> Loaded {
        Loaded {
            artifact,
            registration,
            code,
            counter: OnceLock::new(),
            pace: AtomicU64::new(0),
            trivial: AtomicU64::new(0),
        }
    }

    pub fn best(launch: &Launch) -> &Loaded {
        (launch.variant() as &dyn Any).downcast_ref().expect("a launch runs on the device that loaded its variants")
    }

    pub fn grid(&self, launch: &Launch) -> Grid {
        Grid::of(launch.header(), self.artifact.grain.order)
    }

    pub fn items(&self, launch: &Launch) -> u64 {
        self.grid(launch).groups().saturating_mul(group_size(launch.header()))
    }

    /// The size of the stack that the code needs behind its scratch memory: 0 if it fits the thread's own, as it mostly
    /// does, since private data lies in scratch memory and frames hold little but spilled registers.
    pub fn own_stack(&self) -> usize {
        let needed = (self.artifact.stack_bytes as usize).saturating_mul(2).saturating_add(HOST_STACK);
        if needed <= stack_room() { 0 } else { needed.saturating_add(HOST_STACK) & !(page_size() - 1) }
    }

    /// How long so many work-items should take one thread.
    pub fn estimate(&self, items: u64) -> Option<u64> {
        Some(self.pace.load(Relaxed)).filter(|&pace| pace > 0).map(|pace| pace.saturating_mul(items) / 1000)
    }

    pub fn seems_quick(&self, items: u64) -> bool {
        self.estimate(items).is_some_and(|time| time < 2 * TIME_PER_THREAD) && !self.artifact.groups_wait
    }

    pub fn samples_trivial_launch(&self) -> bool {
        let count = self.trivial.load(Relaxed) + 1;
        self.trivial.store(count, Relaxed);
        count.is_multiple_of(TRIVIAL_SAMPLE)
    }

    /// Too low an estimate wastes cores and too high a one only microseconds, so it rises at once and falls slowly.
    pub fn learn(&self, items: u64, time: u64) {
        let (old, new) = (self.pace.load(Relaxed), (time.saturating_mul(1000) / items).max(1));
        self.pace.store(new.max(old / 2 + new / 2), Relaxed);
    }
}

pub fn group_size(header: &Header) -> u64 {
    header.local_size.into_iter().map(u64::from).product()
}
