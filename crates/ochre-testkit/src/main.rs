//! The command that runs kernel files and generated kernels outside the test suite.

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clap::{Parser, ValueEnum};
use ochre_runtime::device;
use ochre_testkit::{Test, Variant, check_seeds, export, generate, reduce};

#[derive(Parser)]
#[command(about = "Checks Ochre's compiler against its interpreter")]
enum Command {
    /// Check the kernels of some seeds
    Fuzz {
        /// FIRST..END, or one seed
        #[arg(value_parser = seeds)]
        seeds: Range<u64>,
        /// Try every variant of each kernel, instead of one for each vector width
        #[arg(long)]
        all_variants: bool,
        /// Shrink each kernel that fails, and write it into this folder
        #[arg(long, value_name = "FOLDER")]
        reduce: Option<PathBuf>,
        #[arg(long, default_value_t = 5)]
        max_failures: u64,
        #[arg(long, default_value_t = 1)]
        threads: usize,
    },
    /// Check the code that a GPU would get for the kernels of some seeds
    Gpu {
        #[arg(value_parser = seeds)]
        seeds: Range<u64>,
    },
    /// Print a seed's kernel file
    Show { seed: u64 },
    /// Check kernel files in every variant
    Run {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Print this stage of the first variant that fails
        #[arg(long)]
        emit: Option<Stage>,
    },
    /// Write kernels whose results are the same on every device, for tests/replay.py
    Export {
        #[arg(value_parser = seeds)]
        seeds: Range<u64>,
        folder: PathBuf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Stage {
    Ir,
    Simd,
    Llvm,
    Asm,
}

fn seeds(text: &str) -> Result<Range<u64>, std::num::ParseIntError> {
    match text.split_once("..") {
        Some((first, end)) => Ok(first.parse()?..end.parse()?),
        None => text.parse().map(|seed: u64| seed..seed.saturating_add(1)),
    }
}

fn run_file(path: &std::path::Path, emit: Option<Stage>) -> Result<(), String> {
    let test = Test::from_file(path).map_err(|failure| failure.to_string())?;
    let Err(failure) = test.check(&Variant::all()) else { return Ok(()) };
    if let (Some(stage), Some(variant)) = (emit, failure.variant) {
        let stages = [device::Stage::Ir, device::Stage::Simd, device::Stage::Llvm, device::Stage::Assembly];
        println!("{}", test.listing(variant, stages[stage as usize]).unwrap_or_else(|failure| failure.to_string()));
    }
    Err(failure.to_string())
}

/// Returns the number of failures.
fn obey(command: Command) -> u64 {
    let (checked, failures) = (AtomicU64::new(0), AtomicU64::new(0));
    let note = |subject: &dyn std::fmt::Display, outcome: Result<(), String>| {
        checked.fetch_add(1, Relaxed);
        if let Err(message) = outcome {
            println!("{subject}: {message}");
            failures.fetch_add(1, Relaxed);
        }
    };
    match command {
        Command::Fuzz { seeds, all_variants, reduce: folder, max_failures, threads } => {
            let variants = |seed| if all_variants { Variant::all() } else { Variant::some(seed) };
            check_seeds(seeds, threads, variants, |seed, outcome| {
                note(&format_args!("seed {seed}"), outcome.clone().map_err(|failure| failure.to_string()));
                if let (Err(failure), Some(folder)) = (outcome, &folder) {
                    let (path, text) = (folder.join(format!("seed_{seed}.cl")), reduce(seed, failure));
                    match std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, text)) {
                        Ok(()) => println!("  reduced to {}", path.display()),
                        Err(cause) => println!("  cannot write {}: {cause}", path.display()),
                    }
                }
                failures.load(Relaxed) < max_failures
            });
        }
        Command::Gpu { seeds } => {
            for seed in seeds {
                let outcome = Test::from_source(&generate(seed, true).source()).and_then(|test| test.check_gpu(seed));
                note(&format_args!("seed {seed}"), outcome.map(drop).map_err(|failure| failure.to_string()));
            }
        }
        Command::Show { seed } => {
            print!("{}", generate(seed, false).source());
            return 0;
        }
        Command::Run { files, emit } => files.iter().for_each(|path| note(&path.display(), run_file(path, emit))),
        Command::Export { seeds, folder } => {
            seeds.for_each(|seed| note(&format_args!("seed {seed}"), export(seed, &folder)))
        }
    }
    println!("{} of {} failed", failures.load(Relaxed), checked.load(Relaxed));
    failures.into_inner()
}

fn main() -> ExitCode {
    let command = Command::parse();
    // A panic is reported as a failure, and a reduction may meet it hundreds of times.
    if matches!(command, Command::Fuzz { .. }) {
        std::panic::set_hook(Box::new(|_| {}));
    }
    if obey(command) == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
