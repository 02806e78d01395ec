//! The `ochre` command. It is a client of `libochre.so`, so that the compiler ships once.

mod check;
mod compile;
mod doctor;
mod driver;
mod explain;
mod help;
mod info;
mod install;
mod measured;
mod profile;
mod report_file;
mod run;
mod sycl;
mod vendors;
mod watch;
mod words;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::driver::Driver;

#[derive(Parser)]
#[command(name = "ochre", version, about = "An OpenCL driver for CPUs and NVIDIA GPUs", after_help = help::OCHRE)]
enum Command {
    /// Describe the platform and its devices
    #[command(after_help = help::INFO)]
    Info,
    /// Build an OpenCL C file, and show its errors or a stage of its code
    #[command(after_help = help::COMPILE)]
    Compile(compile::Arguments),
    /// Start a program with Ochre as its only OpenCL platform
    #[command(after_help = help::RUN)]
    Run(run::Arguments),
    /// Run a program, and report the faults in its kernels and in its use of OpenCL
    #[command(after_help = help::CHECK)]
    Check(check::Arguments),
    /// Run a program, and report where its devices' time went
    #[command(after_help = help::PROFILE)]
    Profile(profile::Arguments),
    /// Register the driver beside those already there, so that every program finds it
    #[command(after_help = help::INSTALL)]
    Install(install::Arguments),
    /// Undo `ochre install`
    #[command(after_help = help::UNINSTALL)]
    Uninstall(install::Arguments),
    /// Say why a program does not see Ochre or the GPU, and what to do
    #[command(after_help = help::DOCTOR)]
    Doctor(doctor::Arguments),
    /// Print a script that completes this command's arguments in a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}

/// Writes to standard output. A reader that has seen enough, as `head` does, is no error.
fn print(text: &[u8]) -> Result<(), String> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write the output: {cause}")),
        _ => Ok(()),
    }
}

fn execute(command: Command) -> Result<ExitCode, String> {
    let say = |text: String| print(text.as_bytes()).map(|()| ExitCode::SUCCESS);
    match command {
        Command::Info => say(info::describe(&Driver::load()?)?),
        Command::Compile(arguments) => compile::compile(&Driver::load()?, &arguments),
        Command::Run(arguments) => run::run(&Driver::load()?, &arguments),
        Command::Check(arguments) => check::check(&Driver::load()?, &arguments),
        Command::Profile(arguments) => profile::profile(&Driver::load()?, &arguments),
        Command::Install(arguments) => say(install::install(Driver::load()?.path(), &arguments)?),
        Command::Uninstall(arguments) => say(install::uninstall(&arguments)?),
        Command::Doctor(arguments) => doctor::doctor(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "ochre", &mut script);
            print(&script).map(|()| ExitCode::SUCCESS)
        }
    }
}

/// A closed stderr is no reason to change the exit status, or not to run the program.
fn say(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "ochre: {message}");
}

fn main() -> ExitCode {
    execute(Command::parse_from(compile::with_options_last(std::env::args_os().collect()))).unwrap_or_else(|message| {
        say(message);
        ExitCode::FAILURE
    })
}
