//! How fast a kernel moves its data, and how fast this machine can.

use std::collections::BTreeMap;
use std::sync::Barrier;

use ochre_os::{Mapping, machine, now};
use ochre_profile::journal::{Span, Tally};

use crate::words::{bytes, duration, rate};

/// From this share of the machine's rate on, no change to a kernel's code makes it much faster.
const NEAR_THE_LIMIT: f64 = 0.75;
/// Data of so many times the last cache's size comes from memory, however much more there is of it.
const BEYOND_THE_CACHES: u64 = 4;
const LARGEST_TRIAL: u64 = 256 << 20;
const SMALLEST_TRIAL: u64 = 64 << 10;
/// Each round of a trial moves at least so many bytes, and the fastest of so many rounds counts.
const BYTES_A_ROUND: u64 = 16 << 20;
const ROUNDS: usize = 3;

/// What one launch moves.
pub struct Traffic {
    /// Each byte of the kernel's buffers counts once if it is read, and once if it is written.
    moved: u64,
    nanoseconds: u64,
    /// The bytes that the machine moves in a second, when it copies data of the buffers' size.
    limit: Option<u64>,
}

/// The machine's rates, by the size of the data.
pub struct Limits {
    threads: usize,
    rates: BTreeMap<u64, Option<u64>>,
}

impl Traffic {
    /// Accesses were counted in some groups, and may hit one byte often. So the sizes of the buffers bound them.
    pub fn of(whole: &Tally, total: &Span, limits: &mut Limits) -> Option<Traffic> {
        let per_launch = |size: u64| size.checked_div(whole.launches);
        let (objects, writable) = (per_launch(whole.object_bytes)?, per_launch(whole.writable_bytes)?);
        let items = u128::from(total.amount / total.count.max(1));
        let accessed = |counted: u64| (u128::from(counted) * items).checked_div(whole.counted_items.into());
        let bounded = |counted: u64, most: u64| Some(accessed(counted)?.min(most.into()) as u64);
        let written = bounded(whole.bytes_written, writable)?;
        let input = bounded(whole.input_bytes, objects - written)?;
        let moved = written + input + bounded(whole.bytes_read.saturating_sub(whole.input_bytes), objects - input)?;
        let nanoseconds = total.busy / total.count.max(1);
        (moved > 0).then(|| Traffic { moved, nanoseconds, limit: limits.for_size(moved.min(objects)) })
    }

    pub fn is_near_the_limit(&self) -> bool {
        let rate = self.moved as f64 * 1e9 / self.nanoseconds as f64;
        self.limit.is_some_and(|limit| rate >= NEAR_THE_LIMIT * limit as f64)
    }

    pub fn sentence(&self) -> String {
        let own = format!("moves {} a launch at {}", bytes(self.moved), rate(self.moved, self.nanoseconds));
        let Some(limit) = self.limit else { return own };
        let verdict = if self.is_near_the_limit() { ", so it waits for memory" } else { "" };
        format!("{own}; this machine copies so much at {}{verdict}", rate(limit, 1_000_000_000))
    }
}

/// For a device that counts no accesses, but says how fast its memory is.
pub fn one_pass(whole: &Tally, memory_rate: u64) -> Option<String> {
    let objects = whole.object_bytes.checked_div(whole.launches).filter(|&size| size > 0 && memory_rate > 0)?;
    let (time, limit) =
        (duration((objects as f64 * 1e9 / memory_rate as f64) as u64), rate(memory_rate, 1_000_000_000));
    Some(format!("has buffers of {} a launch; one pass over them takes {time} at the memory's {limit}", bytes(objects)))
}

impl Limits {
    pub fn new(threads: usize) -> Limits {
        Limits { threads: threads.max(1), rates: BTreeMap::new() }
    }

    fn for_size(&mut self, size: u64) -> Option<u64> {
        let largest = (BEYOND_THE_CACHES * machine::last_cache_size()).clamp(SMALLEST_TRIAL, LARGEST_TRIAL);
        let (size, threads) = (size.next_power_of_two().clamp(SMALLEST_TRIAL, largest), self.threads);
        *self.rates.entry(size).or_insert_with(|| copy_rate(size, threads))
    }
}

/// Each thread copies one half of its part to the other. Bytes count when they are read and when they are written.
fn copy_rate(size: u64, threads: usize) -> Option<u64> {
    let (half, repeats, start) =
        ((size as usize / threads / 2).max(1), BYTES_A_ROUND.div_ceil(size), Barrier::new(threads));
    let parts: Vec<Mapping> = (0..threads).map(|_| Mapping::new(2 * half).ok()).collect::<Option<_>>()?;
    let copy = |part: Mapping| {
        part.prefer_huge_pages();
        // SAFETY: the mapping has this size, and is this thread's own.
        let data = unsafe { std::slice::from_raw_parts_mut(part.start(), 2 * half) };
        data.fill(1);
        [(); ROUNDS].map(|()| {
            start.wait();
            let began = now();
            (0..repeats).for_each(|_| std::hint::black_box(&mut *data).copy_within(..half, half));
            now() - began
        })
    };
    let times: Vec<[u64; ROUNDS]> = std::thread::scope(|scope| {
        let running = Vec::from_iter(parts.into_iter().map(|part| scope.spawn(|| copy(part))));
        running.into_iter().map(|thread| thread.join().ok()).collect::<Option<_>>()
    })?;
    let fastest = (0..ROUNDS).filter_map(|round| times.iter().map(|times| times[round]).max()).min()?;
    Some((size as f64 * repeats as f64 * 1e9 / fastest.max(1) as f64) as u64)
}
