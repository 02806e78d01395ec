//! Bounds the trips of a loop whose counter starts at a value that is known only by its range.
//!
//! ```c
//! for (i = get_local_id(0); i < 100; i += 64)        makes at most 2 trips, in groups of any size
//! ```
//!
//! The counter starts at no less than the least value of its range and rises by a constant, so after so many trips it
//! has passed the greatest bound. That holds if it starts at zero or above, and cannot wrap on the way.

use std::cell::OnceCell;

use ochre_ir::analysis::{ControlFlow, CountedExit, Counters, Loop};
use ochre_ir::launch::Facts;
use ochre_ir::{Compare, Function};

use super::simulate::Iteration;
use crate::Ranges;

/// Loops with smaller steps are not dealt out to work-items, so their ranges are not worth finding.
const LEAST_STEP: i64 = 8;
const MOST_TRIPS: u64 = 8;

pub(super) struct FewTrips<'a> {
    function: &'a Function,
    flow: &'a ControlFlow,
    facts: &'a Facts,
    counters: OnceCell<Counters>,
    ranges: OnceCell<Ranges>,
}

impl<'a> FewTrips<'a> {
    pub fn new(function: &'a Function, flow: &'a ControlFlow, facts: &'a Facts) -> Self {
        FewTrips { function, flow, facts, counters: OnceCell::new(), ranges: OnceCell::new() }
    }

    /// A copy of the whole loop for each trip that it may make, and then one of its header, which leaves.
    pub fn iterations(&self, of: Loop) -> Option<Vec<Iteration>> {
        let (function, ControlFlow { cfg, dominators, loops }) = (self.function, self.flow);
        let exit = self.counters.get_or_init(|| self.flow.counters(function)).header_exit(of)?;
        let CountedExit { compare: Compare::SLt | Compare::ULt, bound_first: false, tests_next: false, .. } = *exit
        else {
            return None;
        };
        let step = exit.counter.step.constant(function).filter(|&step| step >= LEAST_STEP)?;
        let ty = Some(function.ty(exit.bound)).filter(|ty| ty.is_int())?;
        let ranges = self.ranges.get_or_init(|| Ranges::new(function, cfg, dominators, self.facts));
        let [first, bound] = [exit.counter.first, exit.bound].map(|value| ranges.of(function, value));
        let cannot_wrap = bound.max.checked_add(step).is_some_and(|last| last as u64 <= ty.mask() >> 1);
        if first.min < 0 || bound.min < 0 || !cannot_wrap {
            return None;
        }
        let trips = ((bound.max - first.min).max(0) as u64).div_ceil(step as u64);
        let trip: Iteration = loops.blocks(of).iter().map(|&block| (block, None)).collect();
        let last = vec![(loops.header(of), Some(1 - exit.stay))];
        (trips <= MOST_TRIPS).then(|| std::iter::repeat_n(trip, trips as usize).chain([last]).collect())
    }
}
