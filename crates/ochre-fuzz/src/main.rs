//! The command that runs generated kernels and kernel files on a driver.

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use ochre_fuzz::driver::{Campaign, Checker, Device, Settings, worker};
use ochre_fuzz::{generate, parse_seeds};

#[derive(Parser)]
#[command(about = "Runs kernels on Ochre until they are hot, and compares every launch with the interpreter")]
enum Command {
    /// Check the kernels of some seeds
    Hunt {
        #[command(flatten)]
        driver: Driver,
        /// FIRST..END, FIRST.. or one seed
        #[arg(value_parser = parse_seeds)]
        seeds: Range<u64>,
        /// Check so many kernels at once
        #[arg(long, default_value_t = 1)]
        jobs: usize,
        /// Start no kernel after so much time. The last line says which seed is next
        #[arg(long)]
        seconds: Option<u64>,
        #[arg(long, default_value_t = 20)]
        max_failures: u64,
        /// Write each kernel that fails into this folder
        #[arg(long, value_name = "FOLDER")]
        keep: Option<PathBuf>,
        /// Shrink it first
        #[arg(long, requires = "keep")]
        reduce: bool,
    },
    /// Check kernel files
    Run {
        #[command(flatten)]
        driver: Driver,
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Print a seed's kernel file
    Show {
        seed: u64,
        #[arg(long, default_value = "cpu")]
        device: Device,
    },
    /// Be the process that holds the driver
    #[command(hide = true)]
    Serve(Driver),
}

#[derive(clap::Args)]
struct Driver {
    /// The path of libochre.so
    library: PathBuf,
    /// The build of this program that holds the driver. With one for an emulated processor, only the driver is slow
    #[arg(long, default_value_os_t = std::env::current_exe().unwrap_or_default(), hide_default_value = true)]
    worker: PathBuf,
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// A build, a compilation or a launch that takes so many seconds has hung
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    patience: u64,
    /// On the CPU, go on until a rival schedule has been raced against the first
    #[arg(long)]
    races: bool,
}

impl From<Driver> for Settings {
    fn from(Driver { library, worker, device, patience, races }: Driver) -> Settings {
        // A name with no slash would be looked for among the system's libraries.
        Settings {
            library: PathBuf::from(".").join(library),
            worker,
            device,
            patience: Duration::from_secs(patience),
            races,
        }
    }
}

fn run_files(settings: Settings, files: &[PathBuf]) -> bool {
    let (mut checker, mut failures, mut rivals) = (Checker::new(settings), 0, 0);
    for path in files {
        let source = std::fs::read_to_string(path).map_err(|cause| cause.to_string());
        match source.and_then(|source| checker.check(&source).map_err(|failure| failure.to_string())) {
            Ok(coverage) => rivals += coverage.rivals,
            Err(fault) => {
                println!("{}: {fault}", path.display());
                failures += 1;
            }
        }
    }
    println!("{failures} of {} failed; {rivals} rivals were raced", files.len());
    failures == 0
}

fn main() -> ExitCode {
    let is_success = match Command::parse() {
        Command::Hunt { driver, seeds, jobs, seconds, max_failures, keep: folder, reduce: reduces } => {
            let time = seconds.map_or(Duration::MAX, Duration::from_secs);
            let tally = Campaign { settings: driver.into(), seeds, jobs, time, max_failures, folder, reduces }.run();
            println!("{tally}");
            tally.failures == 0
        }
        Command::Run { driver, files } => run_files(driver.into(), &files),
        Command::Show { seed, device } => {
            print!("{}", generate(seed, device.into()).source());
            true
        }
        Command::Serve(driver) => worker::serve(&driver.library, driver.device).is_ok(),
    };
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
