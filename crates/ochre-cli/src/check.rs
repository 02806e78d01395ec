//! `ochre check`: runs a program with checks, and sums up the reports of all its processes.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use ochre_check::{CheckKinds, Coverage, JOURNAL_VARIABLE, Report, STOP_VARIABLE, VARIABLE};

use crate::driver::Driver;
use crate::report_file::ReportFile;
use crate::watch::watch;

#[derive(clap::Args)]
pub struct Arguments {
    /// The kinds of fault to look for, with commas between [default: those in OCHRE_CHECK, or all]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    kinds: Option<String>,
    /// End the program at its first fault
    #[arg(long)]
    stop: bool,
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
    #[serde(flatten)]
    coverage: &'a Coverage,
}

/// Whether a file that starts so holds an [`Outcome`], however it has been indented since.
pub fn is_report(start: &str) -> bool {
    let keys: String = start.chars().filter(|c| !c.is_whitespace() && !c.is_ascii_digit()).collect();
    keys.starts_with(r#"{"faults":,"program_status":,"reports":["#)
}

pub fn check(driver: &Driver, arguments: &Arguments) -> Result<ExitCode, String> {
    let inherited = std::env::var(VARIABLE).ok().filter(|list| CheckKinds::parse(list) != Ok(CheckKinds::default()));
    let kinds = arguments.kinds.clone().or(inherited).unwrap_or("all".into());
    let chosen = CheckKinds::parse(&kinds)?;
    if chosen == CheckKinds::default() {
        return Err(format!("the list {kinds:?} leaves no kind to check"));
    }
    let json = arguments.json.as_deref().map(|path| ReportFile::new("--json", path)).transpose()?;

    let watched = watch(driver, &arguments.command, |command, folder| {
        command
            .env(VARIABLE, &kinds)
            .env(JOURNAL_VARIABLE, folder)
            .envs(arguments.stop.then_some((STOP_VARIABLE, "1")));
    })?;
    let (reports, mut coverage) = ochre_check::read_journals(watched.folder.path())
        .map_err(|cause| format!("cannot read the program's reports: {cause}"))?;
    let faults = reports.iter().filter(|report| report.is_fault()).count();
    if let left_out @ [_, ..] = &chosen.left_out()[..] {
        coverage.unchecked.insert(format!("faults of the kinds {}", left_out.join(", ")));
    }
    if watched.has_run {
        let _ = std::io::stderr().write_all(ochre_check::summary(&reports, &coverage).as_bytes());
    }
    if let Some(file) = json {
        let outcome = Outcome { faults, program_status: watched.status, reports: &reports, coverage: &coverage };
        file.write(|out| writeln!(out, "{}", serde_json::to_string_pretty(&outcome)?))?;
    }
    Ok(ExitCode::from(if watched.status == 0 { u8::from(faults > 0) } else { watched.status }))
}
