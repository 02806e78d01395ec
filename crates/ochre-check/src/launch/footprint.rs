//! Marks the bytes of a buffer that a kernel reads and writes, for a comparison with other commands.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Pages;
use crate::order::Footprint;
use crate::protocol::{ATOMIC, WRITES};

/// A footprint stops after so many runs, which can only hide a fault.
const MOST_RUNS: usize = 1 << 12;

/// A bit for each byte.
struct Bitmap {
    pages: Pages,
    /// Bounds on the words that have any bit set.
    first: AtomicU64,
    end: AtomicU64,
}

impl Bitmap {
    fn new(size: u64) -> Option<Bitmap> {
        Some(Bitmap { pages: Pages::zeroed(size.div_ceil(64) as usize * 8)?, first: u64::MAX.into(), end: 0.into() })
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the pages are aligned, start as zeros, and are used in no other way.
        unsafe { std::slice::from_raw_parts(self.pages.start().cast(), self.pages.size() / 8) }
    }

    fn mark(&self, bytes: Range<u64>) {
        for index in bytes.start / 64..bytes.end.div_ceil(64) {
            let (low, high) = (bytes.start.saturating_sub(index * 64), (bytes.end - index * 64).min(64));
            let bits = u64::MAX << low & u64::MAX >> (64 - high);
            let Some(word) = self.words().get(index as usize).filter(|word| word.load(Relaxed) & bits != bits) else {
                continue;
            };
            word.fetch_or(bits, Relaxed);
            if index < self.first.load(Relaxed) {
                self.first.fetch_min(index, Relaxed);
            }
            if index >= self.end.load(Relaxed) {
                // With room to spare, or a sweep would raise it at every word.
                self.end.fetch_max((index + 512).min(self.words().len() as u64), Relaxed);
            }
        }
    }

    fn runs(&self, start: u64) -> Vec<Range<u64>> {
        let mut runs: Vec<Range<u64>> = Vec::new();
        for index in self.first.load(Relaxed)..self.end.load(Relaxed) {
            let mut bits = self.words()[index as usize].load(Relaxed);
            while bits != 0 && runs.len() <= MOST_RUNS {
                let (low, length) = (bits.trailing_zeros(), (bits >> bits.trailing_zeros()).trailing_ones());
                let first = start + index * 64 + u64::from(low);
                match runs.last_mut().filter(|run| run.end == first) {
                    Some(run) => run.end += u64::from(length),
                    None => runs.push(first..first + u64::from(length)),
                }
                bits &= u64::MAX.unbounded_shl(low + length);
            }
        }
        runs
    }
}

pub(super) struct Marks {
    reads: Bitmap,
    writes: Bitmap,
    skips_atomics: bool,
}

impl Marks {
    pub fn new(size: u64, skips_atomics: bool) -> Option<Marks> {
        Some(Marks { reads: Bitmap::new(size)?, writes: Bitmap::new(size)?, skips_atomics })
    }

    /// Marks the accesses of a vector's work-items, and those that touch as one.
    pub fn mark(&self, how: u64, mut accesses: impl Iterator<Item = Range<u64>>) {
        let bitmap = if how & WRITES != 0 { &self.writes } else { &self.reads };
        let Some(mut run) = accesses.next().filter(|_| how & ATOMIC == 0 || !self.skips_atomics) else { return };
        for next in accesses {
            if (run.start..=run.end).contains(&next.start) {
                run.end = run.end.max(next.end);
            } else {
                bitmap.mark(std::mem::replace(&mut run, next));
            }
        }
        bitmap.mark(run);
    }

    pub fn footprint(&self, start: u64) -> Footprint {
        Footprint { reads: self.reads.runs(start), writes: self.writes.runs(start) }
    }
}
