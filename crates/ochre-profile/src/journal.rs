//! The three files that each process under `ochre profile` writes.
//!
//! All are complete at every moment, so a process may end in any way. Times are nanoseconds of the monotonic clock,
//! which all processes share. Ids are digests of what they name, so they too hold across processes.

use serde::{Deserialize, Serialize};

use crate::{Explanation, Note, Place, SourceFile};

/// The variable that names the folder for the files, and so turns profiling on.
pub const FOLDER: &str = "OCHRE_PROFILE_FOLDER";
/// The variable that asks for explanations too.
pub const EXPLAIN: &str = "OCHRE_PROFILE_EXPLAIN";

/// The extension of the file of [`Entry`]s, which lie end to end in postcard's encoding.
pub const ENTRIES: &str = "entries";
/// The extension of the file of [`Span`]s.
pub const SPANS: &str = "spans";
/// The extension of the file of [`Tally`]s.
pub const TALLIES: &str = "tallies";

/// The nanoseconds between two samples of a thread, on average.
pub const SAMPLE_INTERVAL: u64 = 1_000_000;

/// Queues from this number on share it.
pub const LAST_QUEUE: u32 = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// Comes first.
    Process {
        pid: u32,
        name: String,
    },
    Device {
        id: u32,
        name: String,
    },
    Sources {
        program: u64,
        files: Vec<SourceFile>,
    },
    Variant(Variant),
    Explained {
        variant: u64,
        explanation: Explanation,
    },
    /// One of the ways in which a device runs a variant. Its id is a span's subject.
    Form {
        id: u64,
        variant: u64,
        notes: Vec<Note>,
    },
    Compilation(Compilation),
    /// Why some spans are missing.
    Loss(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    pub id: u64,
    pub program: u64,
    pub kernel: String,
    /// The name of the file that defines the kernel, and the place in it.
    pub defined: Option<(String, Place)>,
    /// What sets it apart from the kernel's other variants.
    pub label: String,
    /// Its device tells at which lines it spends its time.
    pub is_sampled: bool,
    /// The most bytes that its device's memory moves in a second, or 0 if the device does not say.
    pub memory_rate: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compilation {
    pub step: Step,
    /// The kernels' names.
    pub kernels: Vec<String>,
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    /// `clBuildProgram`, `clCompileProgram` or `clLinkProgram`.
    Build,
    FailedBuild,
    /// A variant that a launch waits for.
    Variant,
    BackgroundVariant,
    CachedVariant,
    /// The profiler's own work.
    Explain,
}

/// Why bytes were moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Write,
    Read,
    Copy,
    Fill,
    Map,
    Unmap,
    Migrate,
    /// A command needed data that another memory held.
    Fetch,
    /// `CL_MEM_COPY_HOST_PTR`.
    Create,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Within,
    ToDevice,
    ToHost,
}

/// What a span's time was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// The id of an [`Entry::Form`], which has its highest bit set.
    Form(u64),
    NativeKernel,
    Transfer(Cause, Route),
}

impl Subject {
    pub const FORM_BIT: u64 = 1 << 63;

    pub fn code(self) -> u64 {
        match self {
            Subject::Form(id) => id,
            Subject::NativeKernel => 1,
            Subject::Transfer(cause, route) => 1 << 16 | (cause as u64) << 8 | route as u64,
        }
    }

    pub fn from_code(code: u64) -> Option<Subject> {
        use Cause::*;
        let cause = [Write, Read, Copy, Fill, Map, Unmap, Migrate, Fetch, Create].get(usize::from((code >> 8) as u8));
        let route = [Route::Within, Route::ToDevice, Route::ToHost].get(usize::from(code as u8));
        match code {
            Subject::FORM_BIT.. => Some(Subject::Form(code)),
            0 => None,
            1 => Some(Subject::NativeKernel),
            _ => Some(Subject::Transfer(*cause?, *route?)),
        }
    }
}

/// One command, or several of one subject and queue that were merged to save room.
///
/// In the file it is [`Span::words`], in the machine's byte order. A slot whose subject is 0 is unused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// A [`Subject::code`].
    pub subject: u64,
    pub device: u32,
    /// Counted from 1 in each process. 0 is for work that belongs to no queue.
    pub queue: u32,
    pub start: u64,
    pub end: u64,
    pub count: u64,
    /// The commands' times added up, and the least and greatest of them.
    pub busy: u64,
    pub shortest: u64,
    pub longest: u64,
    /// The bytes that were moved, or the work-items that were run.
    pub amount: u64,
}

impl Span {
    pub const WORDS: usize = 9;

    pub fn words(&self) -> [u64; Span::WORDS] {
        let Span { subject, device, queue, start, end, count, busy, shortest, longest, amount } = *self;
        [subject, u64::from(device) << 32 | u64::from(queue), start, end, count, busy, shortest, longest, amount]
    }

    pub fn from_words(
        [subject, track, start, end, count, busy, shortest, longest, amount]: [u64; Span::WORDS],
    ) -> Span {
        let (device, queue) = ((track >> 32) as u32, track as u32);
        Span { subject, device, queue, start, end, count, busy, shortest, longest, amount }
    }

    pub fn absorb(&mut self, other: &Span) {
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
        (self.count, self.busy) = (self.count + other.count, self.busy + other.busy);
        (self.shortest, self.longest) = (self.shortest.min(other.shortest), self.longest.max(other.longest));
        self.amount = self.amount.saturating_add(other.amount);
    }
}

/// What has been measured of one line of a variant, or of the whole of it.
///
/// In the file it is the variant's id, the [`Tally::line_code`], and [`Tally::words`]. A slot whose id is 0 is unused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How often a thread was found at the line.
    pub samples: u64,
    /// In the groups that were counted: the lanes that had work at the line, and all lanes.
    pub active_lanes: u64,
    pub lanes: u64,
    /// The work-items of those groups, and the bytes of all their accesses to global memory.
    pub counted_items: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// The part of `bytes_read` that comes from objects to which the kernel does not write.
    pub input_bytes: u64,
    /// Some launches, with the sizes of their memory objects, and of those that they may write, added up.
    pub launches: u64,
    pub object_bytes: u64,
    pub writable_bytes: u64,
}

impl Tally {
    pub const WORDS: usize = 10;

    /// For an index into the program's files and a line. The whole variant has the code 0.
    pub fn line_code(file: u32, line: u32) -> u64 {
        u64::from(file) << 32 | u64::from(line)
    }

    pub fn words(&self) -> [u64; Tally::WORDS] {
        [
            self.samples,
            self.active_lanes,
            self.lanes,
            self.counted_items,
            self.bytes_read,
            self.bytes_written,
            self.input_bytes,
            self.launches,
            self.object_bytes,
            self.writable_bytes,
        ]
    }

    pub fn from_words(words: [u64; Tally::WORDS]) -> Tally {
        let [samples, active_lanes, lanes, counted_items, bytes_read, bytes_written, rest @ ..] = words;
        let [input_bytes, launches, object_bytes, writable_bytes] = rest;
        Tally {
            samples,
            active_lanes,
            lanes,
            counted_items,
            bytes_read,
            bytes_written,
            input_bytes,
            launches,
            object_bytes,
            writable_bytes,
        }
    }

    pub fn absorb(&mut self, other: &Tally) {
        let (own, more) = (self.words(), other.words());
        *self = Tally::from_words(std::array::from_fn(|at| own[at].saturating_add(more[at])));
    }
}
