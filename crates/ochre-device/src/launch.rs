//! A launch as a device receives it: a record, and code that was compiled for records like it.

use std::sync::Arc;
use std::time::Duration;

use ochre_ir::launch::{Facts, Header};
use zerocopy::IntoBytes;

use super::Variant;

/// The bytes of a launch record, aligned to 16.
#[derive(Clone)]
pub struct Record {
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

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.words.as_bytes()[..self.size]
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.words.as_mut_bytes()[..self.size]
    }

    #[inline]
    pub fn put(&mut self, offset: u32, bytes: &[u8]) {
        self.bytes_mut()[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// The fixed bytes of some facts, in a form that a record is checked against in a few instructions.
pub struct Pattern {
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

    #[inline]
    pub fn matches(&self, record: &Record) -> bool {
        let words = record.words.iter().zip(&self.mask.words).zip(&self.value.words);
        words.fold(0, |differences, ((word, mask), value)| differences | word & mask ^ value) == 0
    }
}

/// The variants that may run some launches. A device reaches it only through [`Launch`].
pub trait VariantSource: Send + Sync {
    fn kernel_name(&self) -> &str;

    /// See [`Launch::prepare`].
    fn prepare(&self, header: &Header, record: &Record);

    /// See [`Launch::variant`].
    fn best(&self, record: &Record) -> &dyn Variant;

    /// See [`Launch::charge`].
    fn charge(&self, record: &Record, time: Duration);

    /// See [`Launch::report_lap`].
    fn lap(&self, record: &Record, variant: &dyn Variant, items: u64, time: Duration);
}

/// Work-groups of one size, at least one of them, that run one kernel.
#[derive(Clone)]
pub struct Launch {
    pub header: Header,
    pub record: Record,
    pub variants: Arc<dyn VariantSource>,
}

impl Launch {
    /// The start of the record.
    #[inline]
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The whole record, aligned to 16 bytes.
    #[inline]
    pub fn record(&self) -> &[u8] {
        self.record.bytes()
    }

    pub fn kernel_name(&self) -> &str {
        self.variants.kernel_name()
    }

    /// Compiles better code now, if this launch alone would repay that.
    pub fn prepare(&self) {
        self.variants.prepare(&self.header, &self.record);
    }

    /// The best variant that exists for this launch now. It lives as long as the launch does. Ask as late as possible:
    /// a better one may arrive at any time, and all give the same results.
    #[inline]
    pub fn variant(&self) -> &dyn Variant {
        self.variants.best(&self.record)
    }

    /// Reports that the launch has kept processors busy for another `time`, all of them added up. An estimate
    /// will do. This is what starts the compilation of a better variant.
    pub fn charge(&self, time: Duration) {
        self.variants.charge(&self.record, time);
    }

    /// Reports the measured time, on all processors together, in which one variant ran so many of the launch's
    /// work-items. Variants are compared by this, so [`Launch::variant`] may give another one afterwards.
    pub fn report_lap(&self, variant: &dyn Variant, items: u64, time: Duration) {
        self.variants.lap(&self.record, variant, items, time);
    }
}
