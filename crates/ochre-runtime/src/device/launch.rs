//! A launch as a device receives it: a record, and code that was compiled for records like it.

use std::sync::Arc;
use std::time::Duration;

use ochre_ir::launch::{Facts, Header};
use zerocopy::IntoBytes;

use super::Variant;
use crate::variant::Family;

/// The bytes of a launch record, aligned to 16.
#[derive(Clone)]
pub(crate) struct Record {
    words: Vec<u128>,
    size: usize,
}

impl Record {
    pub fn zeroed(size: usize) -> Record {
        Record { words: vec![0; size.div_ceil(16)], size }
    }

    /// A copy with zeros after it, up to `size` bytes.
    pub fn extended(&self, size: usize) -> Record {
        let mut record = Record::zeroed(size);
        record.put(0, self.bytes());
        record
    }

    pub fn bytes(&self) -> &[u8] {
        &self.words.as_bytes()[..self.size]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.words.as_mut_bytes()[..self.size]
    }

    pub fn put(&mut self, offset: u32, bytes: &[u8]) {
        self.bytes_mut()[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// The fixed bytes of some facts, in a form that a record is checked against in a few instructions.
pub(crate) struct Pattern {
    mask: Record,
    value: Record,
}

impl Pattern {
    pub fn of(facts: &Facts) -> Pattern {
        let size = facts.fixed().map(|(offset, bytes)| offset as usize + bytes.len()).max().unwrap_or(0);
        let (mut mask, mut value) = (Record::zeroed(size), Record::zeroed(size));
        for (offset, bytes) in facts.fixed() {
            mask.put(offset, &vec![0xff; bytes.len()]);
            value.put(offset, bytes);
        }
        Pattern { mask, value }
    }

    pub fn matches(&self, record: &Record) -> bool {
        let words = record.words.iter().zip(&self.mask.words).zip(&self.value.words);
        words.fold(0, |differences, ((word, mask), value)| differences | word & mask ^ value) == 0
    }
}

/// Work-groups of one size, at least one of them, that run one kernel.
#[derive(Clone)]
pub struct Launch {
    pub(crate) header: Header,
    pub(crate) record: Record,
    pub(crate) family: Arc<Family>,
}

impl Launch {
    /// The start of the record.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The whole record, aligned to 16 bytes.
    pub fn record(&self) -> &[u8] {
        self.record.bytes()
    }

    pub fn kernel_name(&self) -> &str {
        self.family.kernel_name()
    }

    /// The best variant that exists for this launch now. It lives as long as the launch does. Ask as late as possible:
    /// a better one may arrive at any time, and all give the same results.
    pub fn variant(&self) -> &dyn Variant {
        self.family.best(&self.record)
    }

    /// Tells the runtime that the launch has kept processors busy for another `time`, all of them added up. An estimate
    /// will do. This is what starts the compilation of a better variant.
    pub fn charge(&self, time: Duration) {
        self.family.charge(&self.record, time);
    }
}
