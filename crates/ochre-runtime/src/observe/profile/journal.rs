//! Writes this process's files. Spans and tallies go into mapped memory, so they cost no system call and outlive a crash.
//!
//! The first spans are kept one by one. Later ones are merged with those of their subject and queue that start in the
//! same stretch of time, and the stretches grow, so the file's size is logarithmic in the length of the run.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use ochre_os::{PerProcess, lock};
use ochre_profile::journal::{self, Entry, Span, Tally};
use rustc_hash::{FxHashMap, FxHashSet};

const SINGLE_SPANS: usize = 50_000;
/// The stretches start at 2 to this power of nanoseconds, and double whenever so many more spans have been written.
const FIRST_STRETCH_LOG2: usize = 17;
const SPANS_PER_DOUBLING: usize = 5_000;
/// The file grows by so many slots at a time, which is a whole number of pages.
const CHUNK: usize = 512;

type Slot<const WORDS: usize> = &'static [AtomicU64; WORDS];

/// A tally's slot starts with its variant and its line.
const TALLY_WORDS: usize = 2 + Tally::WORDS;

static JOURNAL: PerProcess<Mutex<Journal>> = PerProcess::new(Mutex::default);

#[derive(Default)]
struct Journal {
    /// The files' path without an extension. No descriptor is kept, since the program may close any.
    stem: Option<PathBuf>,
    /// The ids of the entries that are written once.
    written: FxHashSet<u64>,
    spans: Slots<{ Span::WORDS }>,
    /// The latest span of each subject, device and queue. If the file cannot grow, each span joins that.
    latest: FxHashMap<(u64, u32, u32), (Slot<{ Span::WORDS }>, Span)>,
    tally_slots: Slots<TALLY_WORDS>,
    tallies: FxHashMap<[u64; 2], (Slot<TALLY_WORDS>, Tally)>,
}

/// The state of a file of slots.
#[derive(Clone, Copy, Default)]
struct Slots<const WORDS: usize> {
    used: usize,
    free: &'static [[AtomicU64; WORDS]],
    is_full: bool,
}

#[inline]
pub fn folder() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    FOLDER.get_or_init(|| std::env::var_os(journal::FOLDER).filter(|name| !name.is_empty()).map(Into::into)).as_deref()
}

pub fn write(entry: &Entry) {
    lock(JOURNAL.get()).write(entry);
}

/// Writes an entry unless this process has written one for `id`.
pub fn write_once(id: u64, entry: impl FnOnce() -> Entry) {
    let is_new = lock(JOURNAL.get()).written.insert(id);
    if is_new {
        write(&entry());
    }
}

/// Records one command, of which only the subject, device, queue, start, end and amount need be set.
pub fn add(span: Span) {
    let (end, busy) = (span.end.max(span.start), span.end.saturating_sub(span.start));
    lock(JOURNAL.get()).add(Span { end, count: 1, busy, shortest: busy, longest: busy, ..span });
}

/// Adds to what has been measured of a variant, at a [`Tally::line_code`].
pub fn tally(variant: u64, line: u64, more: Tally) {
    lock(JOURNAL.get()).tally([variant, line], more);
}

impl Journal {
    fn open(&mut self, extension: &str, options: &mut OpenOptions) -> io::Result<File> {
        if self.stem.is_none() {
            let pid = std::process::id();
            self.stem = folder().map(|folder| folder.join(format!("{}-{pid}", ochre_os::now())));
            let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
            let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
            self.write(&Entry::Process { pid, name });
        }
        options.create(true).open(self.stem.as_ref().ok_or(io::ErrorKind::NotFound)?.with_extension(extension))
    }

    fn write(&mut self, entry: &Entry) {
        let bytes = postcard::to_stdvec(entry).unwrap_or_default();
        let file = self.open(journal::ENTRIES, OpenOptions::new().append(true));
        if let Err(cause) = file.and_then(|mut file| file.write_all(&bytes)) {
            ochre_os::log(format_args!("cannot write the profile: {cause}"));
        }
    }

    fn add(&mut self, span: Span) {
        let key = (span.subject, span.device, span.queue);
        let stretch =
            self.spans.used.checked_sub(SINGLE_SPANS).map(|more| FIRST_STRETCH_LOG2 + more / SPANS_PER_DOUBLING);
        let joins = |old: &Span| stretch.is_some_and(|log2| (old.start ^ span.start) >> log2.min(63) == 0);
        let is_joined = self.latest.get(&key).is_some_and(|(_, old)| joins(old));
        if !is_joined && let Some(slot) = self.take_slot(journal::SPANS, |journal| &mut journal.spans) {
            store(slot, span.words());
            self.latest.insert(key, (slot, span));
        } else if let Some((slot, old)) = self.latest.get_mut(&key) {
            old.absorb(&span);
            store(slot, old.words());
        }
    }

    fn tally(&mut self, key: [u64; 2], more: Tally) {
        if !self.tallies.contains_key(&key)
            && let Some(slot) = self.take_slot(journal::TALLIES, |journal| &mut journal.tally_slots)
        {
            self.tallies.insert(key, (slot, Tally::default()));
        }
        if let Some((slot, tally)) = self.tallies.get_mut(&key) {
            tally.absorb(&more);
            store(slot, key.into_iter().chain(tally.words()));
        }
    }

    fn take_slot<const WORDS: usize>(
        &mut self,
        extension: &str,
        slots: fn(&mut Journal) -> &mut Slots<WORDS>,
    ) -> Option<Slot<WORDS>> {
        let Slots { used, free, is_full } = *slots(self);
        if free.is_empty() && !is_full {
            match self.grow(extension, used) {
                Ok(chunk) => slots(self).free = chunk,
                Err(cause) => {
                    slots(self).is_full = true;
                    self.write(&Entry::Loss(cause.to_string()));
                }
            }
        }
        let slots = slots(self);
        slots.free.split_off_first().inspect(|_| slots.used += 1)
    }

    fn grow<const WORDS: usize>(&mut self, extension: &str, used: usize) -> io::Result<&'static [[AtomicU64; WORDS]]> {
        let file = self.open(extension, OpenOptions::new().read(true).append(true))?;
        let [offset, size] = [used, CHUNK].map(|slots| slots * size_of::<[AtomicU64; WORDS]>());
        // Written bytes have their room on the disk, and a store to a hole in a full one would be a signal.
        (&file).write_all(&vec![0; size])?;
        let mapping = ManuallyDrop::new(ochre_os::Mapping::of_file(&file, offset as u64, size)?);
        // SAFETY: the mapping holds this many slots, all zero, and is never removed.
        Ok(unsafe { std::slice::from_raw_parts(mapping.start().cast(), CHUNK) })
    }
}

/// The first word is stored last, since it marks the slot as used.
fn store<const WORDS: usize>(slot: Slot<WORDS>, words: impl IntoIterator<Item = u64>) {
    let mut words = words.into_iter();
    let first = words.next().unwrap_or(0);
    slot[1..].iter().zip(words).for_each(|(place, word)| place.store(word, Ordering::Relaxed));
    slot[0].store(first, Ordering::Release);
}
