//! The words for loads, stores and atomics.

use ochre_ir::Space;
use ochre_profile::{Level, Note};

use super::{Audience, OBJECTS};
use crate::explain::pattern::Pattern;
use crate::explain::remark::{Access, Form};
use crate::together::WARP;

/// The bytes that a GPU fetches at a time, and those of one bank of its local memory.
const SECTOR: u64 = 32;
const BANK: u64 = 4;

const SPLIT_FIELDS: &str = "keep each field in an array of its own, or let neighbouring work-items take neighbours";
const TRANSPOSE: &str = "let neighbouring work-items run along a row: swap the ids, or transpose the data";
const SORT_INDICES: &str = "if the indices follow a rule, compute them; else sort them, so that neighbours lie near";
const USE_IDS: &str = "make the index a multiple of the id plus something that work-items share";
const SAME_INDEX: &str = "index a private array with a value that all work-items share";

pub fn describe(access: &Access, audience: Audience, has_lanes: bool) -> Option<Note> {
    let does = format!("{} {OBJECTS}", if access.stores { "writes" } else { "reads" });
    let note = |level, topic, how: &str| Note::new(level, topic, format!("{does} {how}"));
    let atomic = |level, how: &str| Note::new(level, "atomic", format!("updates {OBJECTS} {how}"));
    let (why, advice) = reason(access);
    let scattered = if access.stores { "scatter" } else { "gather" };
    Some(match access.form {
        Form::Observed { lanes, bytes } if audience == Audience::Gpu => return in_warp(access, &does, lanes, bytes),
        Form::Observed { bytes, .. } => match access.pattern {
            Pattern::Stride(step) if step.unsigned_abs() <= 4 * bytes => return None,
            _ => note(Level::Slow, scattered, &format!("at scattered addresses: {why}")).advising(advice),
        },
        Form::AtomicDeferred => atomic(Level::Good, "later: each thread sums its additions in a table first"),
        _ if !has_lanes => return None,
        Form::Uniform => note(Level::Good, "uniform", "once for a whole vector, at one address"),
        Form::Contiguous => note(Level::Good, "contiguous", "in whole vectors"),
        Form::Streamed => note(Level::Good, "contiguous", "in whole vectors, past the caches where they are aligned"),
        Form::Reversed => note(Level::Good, "contiguous", "in whole vectors, in falling order"),
        Form::Permuted => note(Level::Good, "permuted", "in whole vectors, whose lanes change places"),
        Form::Dense(used) => match access.pattern {
            Pattern::Stride(step) if step.unsigned_abs() > used => {
                note(Level::Note, "strided", &format!("in whole vectors, of which {used} bytes in {step} are used"))
                    .advising(SPLIT_FIELDS)
            }
            _ => note(Level::Good, "interleaved", &format!("in whole vectors with shuffles, {used} bytes a work-item")),
        },
        Form::Rows => {
            note(Level::Slow, "strided", &format!("a few elements for each lane in turn: {why}")).advising(advice)
        }
        Form::Tested => {
            note(Level::Note, "mostly contiguous", "in whole vectors, but lane by lane where a test finds a gap")
        }
        Form::Scattered => note(Level::Slow, scattered, &format!("lane by lane: {why}")).advising(advice),
        Form::AtomicCombined => atomic(Level::Good, "once for a whole vector, whose operands are combined first"),
        Form::AtomicInTurns if matches!(access.space, Space::Local | Space::Private) => {
            atomic(Level::Note, "lane by lane, with no lock")
        }
        Form::AtomicInTurns => atomic(Level::Slow, "lane by lane, each time with a lock")
            .advising("accumulate in local memory, and update global memory once for each group"),
    })
}

/// Why the lanes are not neighbours, and what would help.
fn reason(access: &Access) -> (String, &'static str) {
    let apart = |how: &str| format!("neighbouring work-items are {how} apart");
    match access.pattern {
        _ if access.space == Space::Private => ("work-items use different elements".into(), SAME_INDEX),
        Pattern::Stride(step @ -63..=63) => (apart(&format!("{} bytes", step.abs())), SPLIT_FIELDS),
        Pattern::Stride(step) => (apart(&format!("{} bytes", step.unsigned_abs())), TRANSPOSE),
        Pattern::Rows => (apart("a row"), TRANSPOSE),
        Pattern::Indirect => ("the index comes from memory".into(), SORT_INDICES),
        Pattern::Mostly(_) => ("the index may jump, as one does that wraps round".into(), USE_IDS),
        Pattern::Irregular => ("the index does not rise evenly with the id".into(), USE_IDS),
    }
}

/// `lanes` threads of a warp each use `bytes` at their address.
fn in_warp(access: &Access, does: &str, lanes: u16, bytes: u64) -> Option<Note> {
    let note = |level, topic, how: &str| Note::new(level, topic, format!("{does} {how}"));
    let (why, advice) = reason(access);
    let step = match access.pattern {
        Pattern::Stride(step) | Pattern::Mostly(step) => Some(step.unsigned_abs()),
        _ => None,
    };
    let is_sure = matches!(access.pattern, Pattern::Stride(_));
    Some(match (access.space, step) {
        // The layout of private memory is the assembler's, and one thread has no neighbours.
        (Space::Private, _) => return None,
        _ if lanes == 1 => return None,
        (_, Some(0)) => note(Level::Good, "uniform", "at one address for neighbouring threads"),
        (Space::Local, Some(step)) => match conflicts(step, bytes, lanes) {
            1 => note(Level::Good, "no conflict", "from a different bank in each thread"),
            ways => note(Level::Slow, "bank conflict", &format!("in {ways} turns: {why}, so they share banks"))
                .advising("make the distance an odd number of elements, as by adding one to each row"),
        },
        (Space::Local, None) => note(Level::Note, "irregular", &format!("in banks that may conflict: {why}")),
        (_, Some(step)) if step <= bytes && is_sure => note(Level::Good, "coalesced", "in one stretch for a warp"),
        (_, Some(step)) if step <= bytes => note(Level::Good, "coalesced", "in one stretch for most warps"),
        (_, Some(step)) if bytes < SECTOR => {
            let how = format!("using {bytes} of each {} bytes that move: {why}", step.min(SECTOR));
            note(Level::Slow, "strided", &how).advising(advice)
        }
        _ if access.pattern == Pattern::Irregular => {
            note(Level::Note, "irregular", &format!("slowly wherever neighbouring threads lie far apart: {why}"))
        }
        _ if access.pattern == Pattern::Indirect => {
            note(Level::Slow, "indirect", &format!("with up to a request for each thread: {why}")).advising(advice)
        }
        _ => note(Level::Slow, "uncoalesced", &format!("with a request for each thread: {why}")).advising(advice),
    })
}

/// How many times as long as the least the threads take, when their addresses are `step` apart.
fn conflicts(step: u64, bytes: u64, lanes: u16) -> u64 {
    let banks = u64::from(WARP);
    let mut words: Vec<u64> = (0..u64::from(lanes)).map(|lane| lane.wrapping_mul(step) / BANK).collect();
    words.dedup();
    let deepest = (0..banks).map(|bank| words.iter().filter(|&word| word % banks == bank).count() as u64).max();
    (deepest.unwrap_or(1) / bytes.div_ceil(BANK).min(4)).max(1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn banks_conflict_by_the_stride() {
        let ways = |step, bytes| super::conflicts(step, bytes, 32);
        assert_eq!([ways(1, 1), ways(4, 4), ways(8, 4), ways(8, 8), ways(16, 16)], [1, 1, 2, 1, 1]);
        assert_eq!([ways(128, 4), ways(132, 4), super::conflicts(64, 4, 16)], [32, 1, 8]);
    }
}
