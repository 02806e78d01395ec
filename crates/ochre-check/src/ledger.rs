//! A process's reports: each is printed when it is first seen, and counted from then on.
//!
//! Under `ochre check` a process also keeps a journal, so that its reports count however it ends. That has a line for
//! each report: the count, in a field of fixed width that is rewritten in place, and the JSON form. A second file
//! holds the process's [`Coverage`].

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::report::{Report, printable};

const COUNT_WIDTH: usize = 20;
/// The most repeated reports that a summary lists.
const MOST_LISTED: usize = 20;
/// The extensions of a process's two files.
const REPORTS: &str = "check";
const COVERAGE: &str = "coverage";

/// How much has been checked.
#[derive(Default, Serialize, Deserialize)]
pub struct Coverage {
    pub launches: u64,
    /// What a fault could hide in, each as a phrase.
    pub unchecked: BTreeSet<String>,
}

#[derive(Default)]
pub struct Ledger {
    /// Where the journal goes.
    folder: Option<PathBuf>,
    journal: Option<File>,
    journal_size: u64,
    reports: Vec<Report>,
    /// For each report: where its line starts, and the count that is written there.
    lines: Vec<(u64, u64)>,
    /// The reports whose lines are out of date.
    stale: Vec<usize>,
    keys: FxHashMap<u64, usize>,
    coverage: Coverage,
    coverage_file: Option<File>,
}

impl Ledger {
    pub fn new(folder: Option<PathBuf>) -> Ledger {
        Ledger { folder, ..Ledger::default() }
    }

    /// Counts a repeat of the report with this key. Returns false if there is none yet.
    pub fn repeat(&mut self, key: u64, count: u64) -> bool {
        let Some(&at) = self.keys.get(&key) else { return false };
        let report = &mut self.reports[at];
        if report.count == self.lines[at].1 {
            self.stale.push(at);
        }
        report.count += count;
        true
    }

    pub fn add(&mut self, key: u64, report: Report) {
        if self.repeat(key, report.count) {
            return;
        }
        // A closed stderr is no reason to stop the program.
        let _ = io::stderr().write_all(report.render().as_bytes());
        self.lines.push((self.journal_size, report.count));
        if let Err(cause) = self.append(&report) {
            self.give_up_journal(&cause);
        }
        self.keys.insert(key, self.reports.len());
        self.reports.push(report);
    }

    pub fn count_launch(&mut self) {
        self.coverage.launches += 1;
        self.write_coverage();
    }

    pub fn leave_unchecked(&mut self, what: &str) {
        if !self.coverage.unchecked.contains(what) {
            self.coverage.unchecked.insert(what.into());
            self.write_coverage();
        }
    }

    /// The text only grows, so each form covers the one before.
    fn write_coverage(&mut self) {
        let Some(folder) = &self.folder else { return };
        let file = self.coverage_file.take().map_or_else(|| create_journal(folder, COVERAGE), Ok);
        let written = file.and_then(|file| file.write_all_at(&serde_json::to_vec(&self.coverage)?, 0).map(|()| file));
        self.coverage_file = written.inspect_err(|cause| self.give_up_journal(cause)).ok();
    }

    fn give_up_journal(&mut self, cause: &io::Error) {
        let _ = writeln!(io::stderr(), "ochre: cannot pass reports on to ochre check: {cause}");
        self.folder = None;
    }

    fn append(&mut self, report: &Report) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let journal = match &self.journal {
            Some(journal) => journal,
            None => self.journal.insert(create_journal(folder, REPORTS)?),
        };
        let line = format!("{:COUNT_WIDTH$}{}\n", report.count, serde_json::to_string(report)?);
        journal.write_all_at(line.as_bytes(), self.journal_size)?;
        self.journal_size += line.len() as u64;
        Ok(())
    }

    /// Brings the journal's counts up to date.
    pub fn flush(&mut self) {
        for at in self.stale.drain(..) {
            let count = self.reports[at].count;
            self.lines[at].1 = count;
            if let (Some(journal), Some(_)) = (&self.journal, &self.folder) {
                // The report itself is there already.
                let _ = journal.write_all_at(format!("{count:COUNT_WIDTH$}").as_bytes(), self.lines[at].0);
            }
        }
    }

    /// Whether there are faults for which no `ochre check` sees to the exit status.
    pub fn has_unclaimed_faults(&self) -> bool {
        self.folder.is_none() && self.reports.iter().any(Report::is_fault)
    }

    /// The summary, unless `ochre check` sees to that, or all has been checked and found right.
    pub fn last_words(&self) -> String {
        let is_needed = self.has_unclaimed_faults() || self.folder.is_none() && !self.coverage.unchecked.is_empty();
        if is_needed { summary(&self.reports, &self.coverage) } else { String::new() }
    }
}

/// Names sort by the time of the first report.
fn create_journal(folder: &Path, extension: &str) -> io::Result<File> {
    let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    File::create_new(folder.join(format!("{time:024}-{}.{extension}", std::process::id())))
}

/// What all processes have reported and checked. What a process did not live to finish writing is left out.
pub fn read_journals(folder: &Path) -> io::Result<(Vec<Report>, Coverage)> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    let with = |wanted: &'static str| paths.iter().filter(move |path| path.extension().is_some_and(|it| it == wanted));
    let (mut reports, mut coverage) = (Vec::new(), Coverage::default());
    for path in with(REPORTS) {
        reports.extend(String::from_utf8_lossy(&std::fs::read(path)?).lines().filter_map(|line| {
            let (count, report) = line.split_at_checked(COUNT_WIDTH)?;
            Some(Report { count: count.trim().parse().ok()?, ..serde_json::from_str(report).ok()? })
        }));
    }
    for path in with(COVERAGE) {
        let Coverage { launches, unchecked } = serde_json::from_slice(&std::fs::read(path)?).unwrap_or_default();
        coverage.launches += launches;
        coverage.unchecked.extend(unchecked);
    }
    Ok((reports, coverage))
}

/// The last words on stderr: how often each fault was seen, and one line on what was checked.
pub fn summary(reports: &[Report], Coverage { launches, unchecked }: &Coverage) -> String {
    let faults: Vec<_> = reports.iter().filter(|report| report.is_fault()).collect();
    let found = match faults.len() {
        0 => "no fault".to_owned(),
        1 => "1 fault".to_owned(),
        count => format!("{count} faults"),
    };
    let mut text = if faults.is_empty() { String::new() } else { format!("ochre check: {found}\n") };
    for report in faults.iter().take(MOST_LISTED) {
        let place = report.places.first().map(|place| format!("{}:{}:{}", place.file, place.line, place.column));
        let owner = report.kernel.as_deref().or(report.function.as_deref());
        let about = [place.as_deref(), owner].into_iter().flatten().collect::<Vec<_>>().join(" in ");
        let times = if report.count == 1 { "time " } else { "times" };
        text += &format!("{:>10} {times}  {:<13}  {}\n", report.count, report.kind.name(), printable(&about));
    }
    if faults.len() > MOST_LISTED {
        text += &format!("{:>10} more\n", faults.len() - MOST_LISTED);
    }
    text +=
        &format!("ochre check: checked {launches} launch{} and found {found}", if *launches == 1 { "" } else { "es" });
    if !unchecked.is_empty() {
        let listed = Vec::from_iter(unchecked.iter().take(MOST_LISTED).map(|what| printable(what).replace('\n', " ")));
        let more = if unchecked.len() > MOST_LISTED { "; and more" } else { "" };
        text += &format!("; NOT checked: {}{more}", listed.join("; "));
    }
    text + "\n"
}
