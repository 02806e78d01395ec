//! Picks the writes that may become visible late: deferred additions and streaming stores.

pub mod defer;
mod streaming;

use ochre_ir::analysis::ControlFlow;
use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Effort, Function, Type, Value};

use crate::survey::Survey;
use crate::{Config, Schedule};

/// Fewer work-items do not repay clearing and draining a table of additions.
const LEAST_DEFERRING_ITEMS: u64 = 4096;
/// With fewer work-items in a row of a group, a vector seldom fills a cache line.
const SHORTEST_STREAMING_ROW: u32 = 16;

/// Fills in the schedule's choices for these, and returns the type of the additions that are deferred.
pub fn lagging_writes(kernel: &mut Function, survey: &Survey, config: Config, schedule: &mut Schedule) -> Option<Type> {
    let (Config { facts, machine, .. }, is_full) = (config, config.effort == Effort::Full);
    let items = work_items(facts);
    let defers = schedule.defer.take();
    let has_long_rows =
        !survey.needs_groups() || facts.local_size().is_some_and(|[row, ..]| row >= SHORTEST_STREAMING_ROW);
    let streams_from = schedule.stream.or((is_full && has_long_rows).then_some(machine.cached_bytes));
    if survey.publishes || survey.waits.between_groups() {
        return None;
    }
    let additions = if survey.functions.len() == 1 { defer::find(kernel, facts) } else { Vec::new() };
    let are_many = || items.is_none_or(|it| it >= LEAST_DEFERRING_ITEMS) || are_repeated(kernel, &additions);
    schedule.defer = (!additions.is_empty()).then(|| defers.unwrap_or_else(|| is_full && are_many()));
    if schedule.defer == Some(true) {
        defer::mark(kernel, &additions);
    }
    if let Some(large) = streams_from
        && streaming::mark(kernel, items.unwrap_or(0), large, !survey.needs_groups(), machine)
    {
        schedule.stream = Some(large);
    }
    (schedule.defer == Some(true)).then(|| kernel.ty(additions[0]))
}

fn are_repeated(kernel: &Function, additions: &[Value]) -> bool {
    let flow = ControlFlow::new(kernel);
    let mut in_loops = flow.cfg.order().iter().filter(|&&block| flow.loops.innermost(block).is_some());
    in_loops.any(|&block| kernel[block].body.iter().any(|value| additions.contains(value)))
}

fn work_items(facts: &Facts) -> Option<u64> {
    (0..3).map(|dim| facts.read(Header::GLOBAL_SIZE + 8 * dim, 8)).try_fold(1u64, |all, size| all.checked_mul(size?))
}
