//! Finds how long a device had nothing to do, with all processes and queues taken together.

use ochre_profile::journal::{Span, Step};

use super::record::Record;

/// The load of a command that runs. Merged commands count as spread evenly over their span.
const FULL: i64 = 1 << 20;

#[derive(Clone, Copy, Default)]
pub struct Idle {
    /// From the start of the device's first command to the end of its last.
    pub window: u64,
    pub time: u64,
    /// The part in which a build or a launch was waiting for the compiler.
    pub compiling: u64,
}

pub fn of(record: &Record, device: u32) -> Idle {
    let spans = || record.spans.iter().map(|(_, span)| span).filter(|span| span.device == device);
    let (Some(first), Some(last)) = (spans().map(|span| span.start).min(), spans().map(|span| span.end).max()) else {
        return Idle::default();
    };
    // Each is a time, and the change then in the device's load and in the number of compilations.
    let mut changes: Vec<(u64, i64, i64)> = Vec::new();
    for &Span { start, end, busy, .. } in spans() {
        let load = (crate::words::fraction(busy, end - start) * FULL as f64).round() as i64;
        changes.extend([(start, load, 0), (end, -load, 0)]);
    }
    for (_, it) in &record.compilations {
        if matches!(it.step, Step::Build | Step::FailedBuild | Step::Variant) {
            changes.extend([(it.start.clamp(first, last), 0, 1), (it.end.clamp(first, last), 0, -1)]);
        }
    }
    changes.sort_unstable();
    let (mut idle, mut clock, mut load, mut compilers) =
        (Idle { window: last - first, ..Idle::default() }, first, 0, 0);
    for (time, more_load, more_compilers) in changes {
        let unused = (u128::from(time - clock) * (FULL - load).clamp(0, FULL) as u128 / FULL as u128) as u64;
        idle.time += unused;
        idle.compiling += if compilers > 0 { unused } else { 0 };
        (clock, load, compilers) = (time, load + more_load, compilers + more_compilers);
    }
    idle
}
