//! `ochre profile`: runs a program, and reports where its devices' time went.

mod html;
mod idle;
mod record;
mod summary;
mod terminal;
mod timeline;
mod trace;

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ochre_profile::journal;

use self::record::Record;
use self::summary::Summary;
use crate::driver::Driver;
use crate::watch::watch;

#[derive(clap::Args)]
pub struct Arguments {
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write one page with the timeline and each kernel's annotated source
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also print what the compiler did with each kernel
    #[arg(long)]
    explain: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

type Format = fn(&Record, &Summary<'_>, &mut dyn Write) -> io::Result<()>;

pub fn profile(driver: &Driver, arguments: &Arguments) -> Result<ExitCode, String> {
    let outputs: [(_, Format); 2] = [(&arguments.trace, trace::write), (&arguments.html, html::write)];
    let outputs: Vec<_> = outputs.into_iter().filter_map(|(path, format)| Some((path.as_ref()?, format))).collect();
    if arguments.trace.is_some() && arguments.trace == arguments.html {
        return Err("--trace and --html name the same file".into());
    }
    outputs.iter().try_for_each(|(path, _)| check_writable(path).map_err(|cause| cannot_write(path, &cause)))?;

    let mut start = 0;
    let watched = watch(driver, &arguments.command, |command, folder| {
        let explains = arguments.explain || arguments.html.is_some();
        command.env(journal::FOLDER, folder).env(journal::EXPLAIN, if explains { "1" } else { "0" });
        start = now();
    })?;
    if !watched.has_run {
        return Ok(watched.status.into());
    }
    let record = Record::read(watched.folder.path(), &arguments.command, start..now())
        .map_err(|cause| format!("cannot read what the program recorded: {cause}"))?;
    let summary = Summary::new(&record);
    let explanations = if arguments.explain { terminal::explanations(&record, &summary) } else { String::new() };
    // A closed stderr is no reason to lose the files.
    let _ = io::stderr().write_all((explanations + &terminal::tables(&record, &summary)).as_bytes());

    let mut status = watched.status;
    for (path, format) in outputs {
        let written = File::create(path).map(BufWriter::new).and_then(|mut file| {
            format(&record, &summary, &mut file)?;
            file.flush()
        });
        if let Err(cause) = written {
            eprintln!("ochre: {}", cannot_write(path, &cause));
            status = status.max(1);
        }
    }
    Ok(status.into())
}

/// Finds a mistake in a path before the program runs, and leaves the path as it is.
fn check_writable(path: &Path) -> io::Result<()> {
    match std::fs::metadata(path) {
        Ok(found) if found.is_file() || found.is_dir() => OpenOptions::new().write(true).open(path).map(drop),
        // Opening and closing a pipe would end its reader.
        Ok(_) => Ok(()),
        Err(_) if path.is_symlink() => Ok(()),
        Err(_) => File::create_new(path).and_then(|_| std::fs::remove_file(path)),
    }
}

fn cannot_write(path: &Path, cause: &io::Error) -> String {
    format!("cannot write {}: {cause}", path.display())
}

/// The clock that the driver reads.
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
