//! Deals a launch out to threads, in boxes that shrink towards its end. Times are in nanoseconds.
//!
//! A thread that has finished its share helps with the others, so fast cores end up doing more than slow ones. What is
//! left to see to is that nobody waits for a slow core's last box: its boxes are smaller, to take no longer.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ochre_device::Launch;
use ochre_os::{now, processors};
use ochre_simd::Grain;

use crate::loaded::{Loaded, group_size};
use crate::runner::GroupRunner;
use crate::shares::Shares;

/// A box takes at least so long, to repay its claim, and at most so long, to let better code or another worker in.
const SHORTEST_BOX: u64 = 1_500;
const LONGEST_BOX: u64 = 10_000_000;
/// A thread tells the runtime of its time when the launch ends, or when it has this much to tell.
const CHARGE_INTERVAL: u64 = 20_000_000;
/// With so many rows of groups for each slot, boxes are made of whole rows.
const ROWS_PER_THREAD: u64 = 32;
/// With so many for each slot, boxes are made of the tiles that the code runs at once.
const TILES_PER_THREAD: u64 = 2;

/// A launch that several threads work on. A piece is a run of groups that is never split.
pub struct Division<'a> {
    launch: &'a Launch,
    code: &'a Loaded,
    groups: Range<u64>,
    piece: u64,
    shares: Shares,
    share_size: u64,
    /// The expected time of a share.
    estimate: Option<u64>,
    pub time: AtomicU64,
    pub uncharged: AtomicU64,
}

impl<'a> Division<'a> {
    pub fn new(launch: &'a Launch, code: &'a Loaded, groups: Range<u64>, slots: usize, estimate: Option<u64>) -> Self {
        let (header, in_order) = (launch.header(), code.artifact.groups_wait);
        let Grain { order, tile, lanes } = code.artifact.grain;
        let [across, down] = [0, 1].map(|axis| u64::from(tile[axis].div_ceil(header.local_size[order[axis]]).max(1)));
        let (row, share) = (code.grid(launch).row(), (groups.end - groups.start) / slots as u64);
        let piece = match () {
            () if in_order => 1,
            () if groups.start == 0 && down > 1 && share / (row * down) >= TILES_PER_THREAD => row * down,
            () if groups.start == 0 && share / row >= ROWS_PER_THREAD => row,
            () if share / across >= TILES_PER_THREAD => across,
            () => share.clamp(1, lanes.div_ceil(header.local_size[order[0]]).into()),
        };
        let pieces = 0..(groups.end - groups.start).div_ceil(piece);
        Division {
            launch,
            code,
            groups,
            piece,
            share_size: pieces.end.div_ceil(slots as u64),
            // Groups that wait for earlier ones are claimed one at a time, so all earlier ones have started.
            shares: Shares::new(pieces, if in_order { 1 } else { slots }),
            estimate: estimate.map(|time| time / slots as u64),
            time: AtomicU64::new(0),
            uncharged: AtomicU64::new(0),
        }
    }

    /// How many of a share's pieces to claim, knowing that so many pieces took so long.
    fn claim_size(&self, left: u64, sample: Option<(u64, u64)>) -> u64 {
        if self.code.artifact.groups_wait {
            return 1;
        }
        sample.map_or(self.share_size / 256, |sample| {
            box_size(self.share_size, left, sample, processors::current_speed())
        })
    }

    /// # Safety
    ///
    /// The memory that the record names is valid.
    pub unsafe fn work(&self, mut share: usize, runner: &mut GroupRunner<'_>, mut recruit: impl FnMut()) {
        let grid = self.code.grid(self.launch);
        let mut sample = self.estimate.map(|time| (self.share_size, time));
        let start = now();
        let (mut clock, mut charged, mut lap_groups) = (start, start, 0);
        while let Some(pieces) = self.shares.claim(&mut share, |left| self.claim_size(left, sample)) {
            let group = |piece: u64| (self.groups.start + piece * self.piece).min(self.groups.end);
            // SAFETY: the caller's promise.
            unsafe { runner.run(grid, group(pieces.start)..group(pieces.end)) };
            let before = std::mem::replace(&mut clock, now());
            sample = Some((pieces.end - pieces.start, clock - before));
            lap_groups += group(pieces.end) - group(pieces.start);
            recruit();
            if clock - charged > CHARGE_INTERVAL {
                let (items, time) = (
                    std::mem::take(&mut lap_groups) * group_size(self.launch.header()),
                    Duration::from_nanos(clock - charged),
                );
                self.launch.report_lap(runner.code, items, time);
                self.launch.charge(time);
                charged = clock;
                runner.upgrade();
            }
        }
        self.time.fetch_add(clock - start, Relaxed);
        self.uncharged.fetch_add(clock - charged, Relaxed);
    }
}

/// The pieces in a box, for a core that has this part of the fastest one's speed.
fn box_size(share_size: u64, left: u64, (pieces, time): (u64, u64), speed: f32) -> u64 {
    let lasting = |wanted: u64| pieces.saturating_mul(wanted) / time.max(1);
    let balanced = (left / 3).clamp(share_size / 128, share_size / 8);
    let balanced = (balanced as f64 * f64::from(speed)) as u64;
    // Pieces that were cheap, such as those outside a bounds check, say little about the next ones.
    balanced.max(lasting(SHORTEST_BOX).min(share_size / 4)).min(lasting(LONGEST_BOX))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays a launch through, and returns its time over the least that these cores could take.
    fn time_over_least(speeds: &[f32]) -> f32 {
        const SHARE_SIZE: u64 = 1024;
        const PIECE_TIME: u64 = 1000;
        let pieces = SHARE_SIZE * speeds.len() as u64;
        let shares = Shares::new(0..pieces, speeds.len());
        // Each thread's clock, its share and its speed.
        let mut threads: Vec<_> = speeds.iter().enumerate().map(|(share, &speed)| (0, share, speed)).collect();
        loop {
            let (clock, share, speed) = threads.iter_mut().min_by_key(|thread| thread.0).unwrap();
            let each = (PIECE_TIME as f32 / *speed) as u64;
            let Some(claimed) = shares.claim(share, |left| box_size(SHARE_SIZE, left, (1, each), *speed)) else {
                break;
            };
            *clock += (claimed.end - claimed.start) * each;
        }
        let end = threads.iter().map(|thread| thread.0).max().unwrap();
        end as f32 / ((pieces * PIECE_TIME) as f32 / speeds.iter().sum::<f32>())
    }

    #[test]
    fn cores_of_unequal_speed_finish_together() {
        for (fast, slow) in [(8, 0), (1, 1), (7, 1), (4, 4), (2, 6), (12, 4)] {
            for speed in [0.15, 0.2, 0.3, 0.45, 0.7] {
                let ratio = time_over_least(&[vec![1.0; fast], vec![speed; slow]].concat());
                assert!(ratio < 1.1, "{fast} fast cores and {slow} of speed {speed}: {ratio}");
            }
        }
    }
}
