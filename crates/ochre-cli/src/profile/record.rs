//! Reads the journals of all of a program's processes into one record.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::path::Path;

use ochre_profile::journal::{self, Cause, Compilation, Entry, Route, Span, Subject, Tally, Variant};
use ochre_profile::{Explanation, Note, SourceFile};

/// Many processes may leave more spans than a page can draw. They are then merged down to this many.
const MOST_SPANS: usize = 200_000;

/// Times are in nanoseconds from the start of the program.
#[derive(Default)]
pub struct Record {
    pub command: String,
    pub duration: u64,
    pub processes: Vec<Process>,
    pub devices: BTreeMap<u32, String>,
    pub sources: HashMap<u64, Vec<SourceFile>>,
    pub variants: HashMap<u64, Variant>,
    pub explanations: HashMap<u64, Explanation>,
    /// Each form's variant and notes.
    pub forms: HashMap<u64, (u64, Vec<Note>)>,
    /// Each with the index of its process, as are the spans.
    pub compilations: Vec<(usize, Compilation)>,
    pub spans: Vec<(usize, Span)>,
    /// For each variant, by [`Tally::line_code`].
    pub tallies: HashMap<u64, BTreeMap<u64, Tally>>,
    /// Why the record is not complete.
    pub losses: BTreeSet<String>,
}

#[derive(Default)]
pub struct Process {
    pub pid: u32,
    pub name: String,
}

impl Record {
    /// `time` is when the program ran, on the journals' clock.
    pub fn read(folder: &Path, command: &[OsString], time: Range<u64>) -> io::Result<Record> {
        let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
        let mut record = Record { command: words.join(" "), duration: time.end - time.start, ..Record::default() };
        let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == journal::ENTRIES));
        paths.sort();
        let mut room = 2 * MOST_SPANS;
        for (process, path) in paths.iter().enumerate() {
            record.processes.push(Process::default());
            record.read_entries(process, &std::fs::read(path)?, time.start);
            let spans = path.with_extension(journal::SPANS);
            if spans.exists() {
                record.read_spans(process, &std::fs::read(spans)?, time.start);
            }
            let tallies = path.with_extension(journal::TALLIES);
            if tallies.exists() {
                record.read_tallies(&std::fs::read(tallies)?);
            }
            if record.spans.len() > room {
                record.merge_spans();
                room = room.max(2 * record.spans.len());
            }
        }
        record.merge_spans();
        record.spans.sort_by_key(|(_, span)| span.start);
        Ok(record)
    }

    fn read_entries(&mut self, process: usize, mut bytes: &[u8], origin: u64) {
        while !bytes.is_empty() {
            let Ok((entry, rest)) = postcard::take_from_bytes(bytes) else {
                self.losses.insert("a process's journal is cut short; is the disk of TMPDIR full?".into());
                return;
            };
            bytes = rest;
            match entry {
                Entry::Process { pid, name } => self.processes[process] = Process { pid, name },
                Entry::Device { id, name } => _ = self.devices.insert(id, name),
                // One process may have the source, and another only a binary of it.
                Entry::Sources { program, files } if files.iter().any(|file| file.is_preprocessed) => {
                    self.sources.entry(program).or_insert(files);
                }
                Entry::Sources { program, files } => _ = self.sources.insert(program, files),
                Entry::Variant(variant) => _ = self.variants.insert(variant.id, variant),
                Entry::Explained { variant, explanation } => _ = self.explanations.insert(variant, explanation),
                Entry::Form { id, variant, notes } => _ = self.forms.entry(id).or_insert((variant, notes)),
                Entry::Compilation(it) => {
                    let [start, end] = [it.start, it.end].map(|time| time.saturating_sub(origin));
                    self.compilations.push((process, Compilation { start, end, ..it }));
                }
                Entry::Loss(cause) => {
                    _ = self.losses.insert(format!("a process could not keep all its measurements: {cause}"))
                }
            }
        }
    }

    fn read_spans(&mut self, process: usize, bytes: &[u8], origin: u64) {
        for slot in bytes.as_chunks::<8>().0.as_chunks::<{ Span::WORDS }>().0 {
            let span = Span::from_words(slot.map(u64::from_ne_bytes));
            if Subject::from_code(span.subject).is_some() {
                let [start, end] = [span.start, span.end.max(span.start)].map(|time| time.saturating_sub(origin));
                self.spans.push((process, Span { start, end, ..span }));
            }
        }
    }

    fn read_tallies(&mut self, bytes: &[u8]) {
        for slot in bytes.as_chunks::<8>().0.as_chunks::<{ 2 + Tally::WORDS }>().0 {
            if let [variant @ (1..), line, words @ ..] = slot.map(u64::from_ne_bytes) {
                self.tallies.entry(variant).or_default().entry(line).or_default().absorb(&Tally::from_words(words));
            }
        }
    }

    /// Joins the spans of one subject and queue that start in one stretch, with ever longer stretches.
    fn merge_spans(&mut self) {
        let kind = |(process, span): &(usize, Span)| (*process, span.device, span.queue, span.subject);
        if self.spans.len() > MOST_SPANS {
            self.spans.sort_by_key(|it| (kind(it), it.1.start));
        }
        for log2 in 10..u64::BITS {
            if self.spans.len() <= MOST_SPANS {
                break;
            }
            self.spans.dedup_by(|later, earlier| {
                let joins = kind(later) == kind(earlier) && later.1.start >> log2 == earlier.1.start >> log2;
                if joins {
                    earlier.1.absorb(&later.1);
                }
                joins
            });
        }
    }

    pub fn variant_of(&self, subject: u64) -> Option<&Variant> {
        self.variants.get(&self.forms.get(&subject)?.0)
    }

    pub fn device_name(&self, device: u32) -> String {
        let name = self.devices.get(&device).map_or("a device", String::as_str);
        let alike = || self.devices.iter().filter(|(_, other)| *other == name);
        match alike().position(|(&id, _)| id == device) {
            Some(at) if alike().count() > 1 => format!("{name} ({} of {})", at + 1, alike().count()),
            _ => name.into(),
        }
    }

    pub fn subject_name(&self, subject: u64) -> String {
        match Subject::from_code(subject) {
            Some(Subject::Transfer(cause, route)) => transfer_name(cause, route),
            Some(Subject::NativeKernel) => "(native kernel)".into(),
            _ => self.variant_of(subject).map_or("(unknown kernel)".into(), |variant| variant.kernel.clone()),
        }
    }
}

pub fn is_transfer(subject: u64) -> bool {
    matches!(Subject::from_code(subject), Some(Subject::Transfer(..)))
}

fn transfer_name(cause: Cause, route: Route) -> String {
    let cause = match cause {
        Cause::Write => "write",
        Cause::Read => "read",
        Cause::Copy => "copy",
        Cause::Fill => "fill",
        Cause::Map => "map",
        Cause::Unmap => "unmap",
        Cause::Migrate => "migrate",
        Cause::Fetch => "move on demand",
        Cause::Create => "copy at creation",
    };
    match route {
        Route::Within => cause.into(),
        Route::ToDevice => format!("{cause}, to device"),
        Route::ToHost => format!("{cause}, to host"),
    }
}
