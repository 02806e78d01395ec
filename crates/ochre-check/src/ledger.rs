//! A process's reports: each is printed when it is first seen, and counted from then on.
//!
//! Under `ochre check` a process also keeps a journal, so that its reports count however it ends. That has a line for
//! each report: the count, in a field of fixed width that is rewritten in place, and the JSON form.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::report::{Report, printable};

const COUNT_WIDTH: usize = 20;
/// The most repeated reports that a summary lists.
const MOST_LISTED: usize = 20;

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
            let _ = writeln!(io::stderr(), "ochre: cannot pass reports on to ochre check: {cause}");
            self.folder = None;
        }
        self.keys.insert(key, self.reports.len());
        self.reports.push(report);
    }

    fn append(&mut self, report: &Report) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let journal = match &self.journal {
            Some(journal) => journal,
            None => self.journal.insert(create_journal(folder)?),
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

    /// The reports, unless `ochre check` has them and sees to the summary and the exit status.
    pub fn unclaimed(&self) -> &[Report] {
        if self.folder.is_some() { &[] } else { &self.reports }
    }
}

/// Names sort by the time of the first report.
fn create_journal(folder: &Path) -> io::Result<File> {
    let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    File::create_new(folder.join(format!("{time:024}-{}.check", std::process::id())))
}

/// The reports of all processes. A line that its process did not live to finish is left out.
pub fn read_journals(folder: &Path) -> io::Result<Vec<Report>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "check"));
    paths.sort();
    let mut reports = Vec::new();
    for path in paths {
        reports.extend(String::from_utf8_lossy(&std::fs::read(path)?).lines().filter_map(|line| {
            let (count, report) = line.split_at_checked(COUNT_WIDTH)?;
            Some(Report { count: count.trim().parse().ok()?, ..serde_json::from_str(report).ok()? })
        }));
    }
    Ok(reports)
}

/// The last words on stderr: how many faults there were, and how often each was seen. Empty if there were none.
pub fn summary(reports: &[Report]) -> String {
    let faults: Vec<_> = reports.iter().filter(|report| report.is_fault()).collect();
    let mut text = match faults.len() {
        0 => return String::new(),
        1 => "ochre check: 1 fault\n".to_owned(),
        count => format!("ochre check: {count} faults\n"),
    };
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
    text
}
