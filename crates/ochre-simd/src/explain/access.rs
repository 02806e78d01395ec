//! The words for the forms that loads, stores and atomics get.

use ochre_explain::{Access, OBJECTS, Pattern, SPLIT_FIELDS};
use ochre_ir::Space;
use ochre_profile::{Level, Note};

use super::remark::Form;

/// Rows of smaller elements than this are read faster as they are than transposed.
const LEAST_WORTH_TRANSPOSING: u64 = 4;

pub fn describe(access: &Access, form: Form, has_lanes: bool) -> Option<Note> {
    let does = access.does();
    let note = |level, topic, how: &str| Note::new(level, topic, format!("{does} {how}"));
    let atomic = |level, how: &str| Note::new(level, "atomic", format!("updates {OBJECTS} {how}"));
    let (why, advice) = access.reason();
    let scattered = if access.stores { "scatter" } else { "gather" };
    let lane_by_lane = |topic, how: &str| match access.pattern {
        Pattern::Rows | Pattern::Stride(64..) if access.bytes < LEAST_WORTH_TRANSPOSING => {
            note(Level::Note, topic, &format!("{how}: {why}"))
        }
        _ => note(Level::Slow, topic, &format!("{how}: {why}")).advising(advice),
    };
    Some(match form {
        Form::Observed(bytes) => match access.pattern {
            Pattern::Stride(step) if step.unsigned_abs() <= 4 * bytes => return None,
            // One work-item at a time may well walk its own data in order.
            _ => note(Level::Note, scattered, &format!("at scattered addresses: {why}")),
        },
        Form::Obstacle => lane_by_lane(scattered, "lane by lane"),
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
        Form::Rows => lane_by_lane("strided", "a few elements for each lane in turn"),
        Form::Tested => {
            note(Level::Note, "mostly contiguous", "in whole vectors, but lane by lane where a test finds a gap")
        }
        Form::Scattered => lane_by_lane(scattered, "lane by lane"),
        Form::AtomicCombined => atomic(Level::Good, "once for a whole vector, whose operands are combined first"),
        Form::AtomicInTurns if matches!(access.space, Space::Local | Space::Private) => {
            atomic(Level::Note, "lane by lane, with no lock")
        }
        Form::AtomicInTurns => atomic(Level::Slow, "lane by lane, each time with a lock")
            .advising("accumulate in local memory, and update global memory once for each group"),
    })
}
