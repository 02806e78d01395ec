//! What a profile has measured of a kernel's lines, and what that makes of the compiler's notes.

use std::collections::BTreeMap;

use ochre_profile::journal::Tally;
use ochre_profile::{Level, Note, Subject};
use serde::Serialize;

use crate::words::fraction;

/// Fewer samples than this say nothing of where the time went.
const LEAST_SAMPLES: u64 = 10;
/// A note is slow only if it is about so large a share of its kernel's time, and that kernel has so much of its device's.
const COSTLY_LINE: f64 = 0.1;
const COSTLY_KERNEL: f64 = 0.02;
/// Any branch is slow whose idle lanes take so large a share of the kernel's time.
const COSTLY_BRANCH: f64 = 0.2;
const JOIN_LANES: &str = "let the work-items that take it be neighbours: choose them by `id < n`, or order the data";
/// With a smaller share of the lanes that the kernel starts with, a line lies in code that work-items take apart.
const ALL_LANES: f64 = 0.95;

/// An index into the program's files, and a line.
pub type LineId = (u32, u32);

#[derive(Clone, Copy, Serialize)]
pub struct LineCost {
    /// Of the kernel's time.
    pub share: f64,
    /// The share of the lanes that had work, if that was counted.
    pub lanes: Option<f64>,
}

/// All variants of one kernel on one device.
pub struct Measured {
    /// Empty if the kernel was too brief to be sampled, and `None` on a device that cannot be.
    pub lines: Option<BTreeMap<LineId, LineCost>>,
    /// Of the time of all the device's commands.
    pub share: f64,
    /// It moves its data about as fast as the machine can.
    pub waits_for_memory: bool,
}

impl Measured {
    /// `tallies` are by [`Tally::line_code`].
    pub fn lines_of(tallies: &BTreeMap<u64, Tally>) -> BTreeMap<LineId, LineCost> {
        let samples = tallies.values().map(|tally| tally.samples).sum();
        let cost = |(&code, tally): (&u64, &Tally)| {
            let lanes = (tally.lanes > 0).then(|| fraction(tally.active_lanes, tally.lanes));
            (((code >> 32) as u32, code as u32), LineCost { share: fraction(tally.samples, samples), lanes })
        };
        tallies.range(1..).filter(|_| samples >= LEAST_SAMPLES).map(cost).collect()
    }

    pub fn cost(&self, line: LineId) -> Option<LineCost> {
        self.lines.as_ref()?.get(&line).copied()
    }

    /// The lines that have so large a share, the hottest first.
    pub fn hottest(&self, least: f64) -> Vec<(LineId, LineCost)> {
        let lines = self.lines.iter().flatten().filter(|(_, cost)| cost.share >= least && cost.share > 0.0);
        let mut lines = Vec::from_iter(lines.map(|(&line, &cost)| (line, cost)));
        lines.sort_by(|(_, a), (_, b)| b.share.total_cmp(&a.share));
        lines
    }

    /// The share of lanes that do work, over the kernel's time.
    pub fn lanes(&self) -> Option<f64> {
        let counted = || self.lines.iter().flatten().filter_map(|(_, cost)| Some((cost.share, cost.lanes?)));
        let time: f64 = counted().map(|(share, _)| share).sum();
        (time > 0.0).then(|| counted().map(|(share, lanes)| share * lanes).sum::<f64>() / time)
    }

    /// The note as it deserves to be shown: one that is about no time to speak of is not slow, and gives no advice.
    pub fn weigh(&self, note: &Note) -> Note {
        let at_stake = match (&self.lines, note.place) {
            _ if self.share < COSTLY_KERNEL || self.waits_for_memory => 0.0,
            (None, _) => return note.clone(),
            (Some(lines), None) => f64::from(!lines.is_empty()),
            (Some(_), Some(place)) => self.at_stake(note, (place.file, place.line)),
        };
        match note.level {
            Level::Note if note.subject == Subject::Branch && at_stake >= COSTLY_BRANCH => {
                Note { level: Level::Slow, ..note.clone() }.advising(JOIN_LANES)
            }
            _ if at_stake >= COSTLY_LINE => note.clone(),
            level => Note { level: level.min(Level::Note), advice: String::new(), ..note.clone() },
        }
    }

    /// The share of the kernel's time that a note is about.
    fn at_stake(&self, note: &Note, line @ (file, _): LineId) -> f64 {
        let (Some(lines), own) = (&self.lines, self.cost(line)) else { return 0.0 };
        if note.subject == Subject::Line {
            return own.map_or(0.0, |cost| cost.share);
        }
        // A branch costs nothing itself. It idles lanes on the lines round it, as far as those that all lanes run.
        // Lanes that have no work-item at all are not its doing.
        let filled = lines.values().filter_map(|cost| cost.lanes).reduce(f64::max).unwrap_or(1.0);
        let at_work = |cost: &LineCost| cost.lanes.map(|lanes| lanes / filled);
        let idle = |cost: &LineCost| cost.share * (1.0 - at_work(cost).unwrap_or(1.0));
        let is_divergent =
            |(other, cost): &(&LineId, &LineCost)| other.0 == file && at_work(cost).is_none_or(|it| it < ALL_LANES);
        let after = lines.range(line..).skip(usize::from(own.is_some())).take_while(is_divergent);
        let before = lines.range(..line).rev().take_while(is_divergent).filter(|_| note.subject == Subject::Loop);
        own.iter().chain(after.chain(before).map(|(_, cost)| cost)).map(idle).sum()
    }
}
