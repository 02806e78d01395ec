//! Checks the kernels of many seeds at once, and keeps those that fail.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{Checker, Coverage, Device, Failure, Settings, Stage};
use crate::{Audience, Node, generate};

/// The front end recurses over nested expressions.
const STACK: usize = 256 << 20;
/// No more is spent on shrinking one kernel.
const REDUCTION_TIME: Duration = Duration::from_secs(120);

pub struct Campaign {
    pub settings: Settings,
    pub seeds: Range<u64>,
    pub jobs: usize,
    /// No kernel is started after this much time.
    pub time: Duration,
    pub max_failures: u64,
    /// Where the kernels that fail are written.
    pub folder: Option<PathBuf>,
    /// They are shrunk first.
    pub reduces: bool,
}

#[derive(Default)]
pub struct Tally {
    /// Those that have been taken. When the campaign ends, all have been checked.
    seeds: Range<u64>,
    passed: u64,
    interpreted: u64,
    rivals: u64,
    pub failures: u64,
    has_failed_to_start: bool,
    time: Duration,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Tally { seeds, passed, interpreted, rivals, failures, time, .. } = self;
        write!(
            f,
            "seeds {seeds:?} in {:.0} s: {failures} failed; {passed} gave the same bits at first and when hot, \
             {interpreted} of them the interpreter's too; {rivals} rivals were raced; go on with {}..",
            time.as_secs_f64(),
            seeds.end
        )
    }
}

impl From<Device> for Audience {
    fn from(device: Device) -> Audience {
        match device {
            Device::Cpu => Audience::CpuDevice,
            Device::Gpu => Audience::GpuDevice,
        }
    }
}

impl Campaign {
    /// Prints each failure as it is found.
    pub fn run(&self) -> Tally {
        let tally = Mutex::new(Tally { seeds: self.seeds.start..self.seeds.start, ..Tally::default() });
        let start = Instant::now();
        std::thread::scope(|scope| {
            for _ in 0..self.jobs {
                let thread = std::thread::Builder::new().stack_size(STACK);
                thread.spawn_scoped(scope, || self.work(&tally, start)).expect("a thread starts");
            }
        });
        Tally { time: start.elapsed(), ..tally.into_inner().expect("no job has panicked") }
    }

    fn work(&self, tally: &Mutex<Tally>, start: Instant) {
        let tally = || tally.lock().expect("no job has panicked");
        let mut checker = Checker::new(self.settings.clone());
        while let Some(seed) = self.take_seed(tally(), start) {
            let tree = generate(seed, self.settings.device.into());
            match checker.check(&tree.source()) {
                Ok(Coverage { is_interpreted, rivals }) => {
                    let mut tally = tally();
                    tally.passed += 1;
                    tally.interpreted += u64::from(is_interpreted);
                    tally.rivals += u64::from(rivals);
                }
                Err(failure) => {
                    println!("seed {seed}: {failure}");
                    tally().failures += 1;
                    if failure.stage == Stage::Start {
                        tally().has_failed_to_start = true;
                    } else {
                        self.keep(&mut checker, seed, tree, failure);
                    }
                }
            }
        }
    }

    fn take_seed(&self, mut tally: std::sync::MutexGuard<Tally>, start: Instant) -> Option<u64> {
        let seed = tally.seeds.end;
        let is_hopeless = tally.has_failed_to_start && tally.passed == 0;
        let has_failed = is_hopeless || tally.failures >= self.max_failures;
        (seed < self.seeds.end && !has_failed && start.elapsed() < self.time).then(|| {
            tally.seeds.end += 1;
            seed
        })
    }

    /// Writes a kernel file that opens with its failure.
    fn keep(&self, checker: &mut Checker, seed: u64, tree: Node, mut failure: Failure) {
        let Some(folder) = &self.folder else { return };
        let start = Instant::now();
        let source = match self.reduces {
            true => checker.reduce(tree, &mut failure, || start.elapsed() < REDUCTION_TIME),
            false => tree.source(),
        };
        let comment: String =
            failure.to_string().lines().take(12).map(|line| format!("// {}\n", line.trim())).collect();
        let path = folder.join(format!("seed_{seed}.cl"));
        match std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, comment + &source)) {
            Ok(()) => println!("  kept as {}", path.display()),
            Err(cause) => println!("  cannot write {}: {cause}", path.display()),
        }
    }
}
