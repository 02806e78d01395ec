//! The `ochre` command. It is a client of `libochre.so`, so that the compiler ships once.

mod compile;
mod driver;
mod info;
mod run;
#[allow(dead_code)]
mod watch;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(name = "ochre", version, about = "An OpenCL driver for CPUs and NVIDIA GPUs")]
enum Command {
    /// Describe the platform and its devices
    Info,
    /// Build an OpenCL C file, and show its errors or a stage of its code
    Compile(compile::Arguments),
    /// Start a program with Ochre as its only OpenCL platform
    Run(run::Arguments),
}

/// Writes to standard output. A reader that has seen enough, as `head` does, is no error.
fn print(text: &[u8]) -> Result<(), String> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write the output: {cause}")),
        _ => Ok(()),
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    let outcome = driver::Driver::load().and_then(|driver| match command {
        Command::Info => info::describe(&driver).and_then(|text| print(text.as_bytes())).map(|()| ExitCode::SUCCESS),
        Command::Compile(arguments) => compile::compile(&driver, &arguments),
        Command::Run(arguments) => run::run(&driver, &arguments),
    });
    outcome.unwrap_or_else(|message| {
        eprintln!("ochre: {message}");
        ExitCode::FAILURE
    })
}
