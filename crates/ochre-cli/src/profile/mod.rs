//! `ochre profile`: runs a program, and reports where its devices' time went.

mod html;
mod idle;
mod memory;
mod record;
mod summary;
mod terminal;
mod timeline;
mod trace;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use ochre_os::now;
use ochre_profile::journal;
use opencl_sys::{CL_DEVICE_MAX_COMPUTE_UNITS, CL_DEVICE_TYPE_CPU};

use self::record::Record;
use self::summary::Summary;
use crate::driver::Driver;
use crate::report_file::ReportFile;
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
    let mut outputs = Vec::new();
    let options: [(_, _, Format); 2] =
        [("--trace", &arguments.trace, trace::write), ("--html", &arguments.html, html::write)];
    for (option, path, format) in options {
        if let Some(path) = path {
            outputs.push((ReportFile::new(option, path)?, format));
        }
    }
    if matches!(&outputs[..], [(trace, _), (html, _)] if trace.identity() == html.identity()) {
        return Err("--trace and --html name the same file".into());
    }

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
    let threads = driver.devices(CL_DEVICE_TYPE_CPU)?.first().map(|cpu| cpu.number(CL_DEVICE_MAX_COMPUTE_UNITS));
    let summary = Summary::new(&record, threads.transpose()?.unwrap_or(1) as usize);
    let explanations = if arguments.explain { terminal::explanations(&record, &summary) } else { String::new() };
    // A closed stderr is no reason to lose the files.
    let _ = io::stderr().write_all((explanations + &terminal::tables(&record, &summary)).as_bytes());

    let mut status = watched.status;
    for (file, format) in outputs {
        if let Err(cause) = file.write(|out| format(&record, &summary, out)) {
            crate::say(cause);
            status = status.max(1);
        }
    }
    Ok(status.into())
}

/// Whether a file that starts so is a trace or a page of this command's.
pub fn is_report(start: &str) -> bool {
    let is_page = start.starts_with("<!doctype html>") && start.contains("<title>Ochre profile</title>");
    is_page || start.lines().next() == Some(trace::FIRST_LINE)
}
