//! `ochre check`: runs a program with checks, and sums up the reports of all its processes.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ochre_check::{JOURNAL_VARIABLE, Kinds, Report, VARIABLE};

use crate::driver::Driver;
use crate::watch::watch;

#[derive(clap::Args)]
pub struct Arguments {
    /// The kinds of fault to look for, with commas between [default: those in OCHRE_CHECK, or all]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    kinds: Option<String>,
    /// Also write the reports to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[derive(serde::Serialize)]
struct Outcome<'a> {
    faults: usize,
    program_status: u8,
    reports: &'a [Report],
}

pub fn check(driver: &Driver, arguments: &Arguments) -> Result<ExitCode, String> {
    let inherited = std::env::var(VARIABLE).ok().filter(|list| Kinds::parse(list) != Ok(Kinds::default()));
    let kinds = arguments.kinds.clone().or(inherited).unwrap_or("all".into());
    if Kinds::parse(&kinds)? == Kinds::default() {
        return Err(format!("the list {kinds:?} leaves no kind to check"));
    }
    // A file that cannot be written is better found before a long run than after it.
    let cannot_write = |path: &Path, cause: std::io::Error| format!("cannot write {}: {cause}", path.display());
    let create = |path| File::create(path).map(|file| (path, file)).map_err(|cause| cannot_write(path, cause));
    let json = arguments.json.as_deref().map(create).transpose()?;

    let watched = watch(driver, &arguments.command, |command, folder| {
        command.env(VARIABLE, &kinds).env(JOURNAL_VARIABLE, folder);
    })?;
    let reports = ochre_check::read_journals(watched.folder.path())
        .map_err(|cause| format!("cannot read the program's reports: {cause}"))?;
    let faults = reports.iter().filter(|report| report.is_fault()).count();
    let _ = std::io::stderr().write_all(ochre_check::summary(&reports).as_bytes());
    if let Some((path, file)) = json {
        let (mut out, outcome) =
            (BufWriter::new(file), Outcome { faults, program_status: watched.status, reports: &reports });
        let written = serde_json::to_writer_pretty(&mut out, &outcome).map_err(std::io::Error::from);
        written.and_then(|()| writeln!(out)).and_then(|()| out.flush()).map_err(|cause| cannot_write(path, cause))?;
    }
    Ok(ExitCode::from(if watched.status == 0 { u8::from(faults > 0) } else { watched.status }))
}
