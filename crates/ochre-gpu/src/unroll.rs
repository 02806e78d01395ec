//! Chooses how far LLVM unrolls innermost loops whose count is known. It has a good rule for the others, but would
//! obey `#pragma unroll` at any cost.
//!
//! A thread issues its instructions in order, so only loads that stand side by side are in flight together. The
//! factor is a power of two, which keeps a counter's alignment and lets neighbouring loads become one.
//!
//! This only marks loops, and a mark never changes a result: LLVM adds the trips that are left over. It will not do so
//! around a barrier, so there the factor must divide the trip count.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::CountedExit;
use ochre_ir::{Binary, Block, Effort, Function, Op, Space, Unroll, ValueData};

/// The instructions that `#pragma unroll` may add to one loop, and to a function.
const ASKED_FOR_A_LOOP: usize = 8000;
const ASKED_IN_ALL: usize = 20_000;

/// Little moves across a branch, so copies of one gain less.
const MOST_COPIES_OF_BRANCHES: usize = 4;

/// The instructions that an unrolled body may have, and the greatest factor.
fn limits(effort: Effort) -> (usize, usize) {
    match effort {
        Effort::Quick => (160, 4),
        Effort::Full => (320, 16),
    }
}

/// The instructions of a strided loop that is copied, and how many times.
const LARGEST_STRIDED: usize = 48;
const STRIDED_COPIES: u32 = 4;
/// The same for a loop that [walks a buffer](walks_a_buffer).
const LARGEST_WALK: usize = 20;
const WALK_COPIES: u32 = 8;

/// Unrolls loops that read global memory at a long or unknown step, such as `for (; i < n; i += get_global_size(0))`.
/// LLVM cannot count their trips, and would leave one load in flight at a time.
pub fn unroll_strided_loops(function: &mut Function) {
    let flow = ochre_opt::canonicalize_loops(function);
    let counters = flow.counters(function);
    for of in flow.loops.iter().filter(|&of| flow.loops.children(of).is_empty() && flow.loops.blocks(of).len() == 2) {
        let Some(counted) = counters.header_exit(of) else { continue };
        let body = || flow.loops.blocks(of).iter().flat_map(|&block| &function[block].body).map(|&it| &function[it]);
        let is_short_step = counted.counter.step.constant(function).is_some_and(|step| step.unsigned_abs() < 32);
        if function[flow.loops.header(of)].unroll == Unroll::Auto
            && !is_short_step
            && counted.passes(function).is_none()
            && body().count() <= LARGEST_STRIDED
            && body().any(|data| reads_input(function, data))
            && !body().any(|data| data.op.is_convergent() || matches!(data.op, Op::Call(_)))
        {
            ochre_opt::unroll_by(function, &flow, of, counted, STRIDED_COPIES);
        }
    }
}

fn reads_input(function: &Function, data: &ValueData) -> bool {
    matches!(data.op, Op::Load(access) if access.invariant) && function.ty(data.args[0]).space() == Some(Space::Global)
}

/// A short loop over a buffer, from a constant to an argument. Those are mostly long, and wait for memory in every round.
fn walks_a_buffer(function: &Function, blocks: &[Block], counted: &CountedExit) -> bool {
    let body = || blocks.iter().flat_map(|&block| &function[block].body).map(|&value| &function[value]);
    let bound = &function[counted.bound];
    blocks.len() == 2
        && matches!(bound.op, Op::Load(_) if function.ty(bound.args[0]).space() == Some(Space::Launch))
        && function[counted.counter.first].op.is_literal()
        && body().count() <= LARGEST_WALK
        && body().any(|data| reads_input(function, data))
        && !body().any(|data| data.op.is_convergent())
}

/// Without `may_choose`, this only keeps `#pragma unroll` within bounds.
pub fn mark_loops(function: &mut Function, effort: Effort, may_choose: bool) {
    let flow = ochre_opt::canonicalize_loops(function);
    let (counters, mut budget) = (flow.counters(function), ASKED_IN_ALL);
    // What the loops inside each loop will add to it. Those come first.
    let mut added: SecondaryMap<_, usize> = SecondaryMap::new();
    for of in flow.loops.iter() {
        let (header, blocks) = (flow.loops.header(of), flow.loops.blocks(of));
        let count = || counters.header_exit(of)?.passes(function);
        let body = || blocks.iter().flat_map(|&block| &function[block].body).map(|&value| function[value].op);
        let asked = match function[header].unroll {
            Unroll::Fully => Some(count().map_or(usize::MAX, |count| count as usize)),
            Unroll::By(times @ 2..) => Some(times as usize),
            _ => None,
        };
        let mut unroll = function[header].unroll;
        if let Some(times) = asked {
            let growth = (body().count() + added[of]).max(1).saturating_mul(times.saturating_sub(1));
            if growth <= budget.min(ASKED_FOR_A_LOOP) {
                budget -= growth;
                added[of] += growth;
            } else {
                unroll = Unroll::Auto;
            }
        }
        if may_choose
            && unroll == Unroll::Auto
            && flow.loops.children(of).is_empty()
            && !function[header].cold
            && let Some(count) = count()
        {
            // Besides the loop's own test.
            let branches = blocks.iter().filter(|&&block| function[block].end.edges().len() > 1).count() > 1;
            unroll = by_size(body(), branches, count, effort);
        }
        let walks = || counters.header_exit(of).is_some_and(|counted| walks_a_buffer(function, blocks, counted));
        if may_choose && unroll == Unroll::Auto && effort == Effort::Full && walks() {
            unroll = Unroll::By(WALK_COPIES);
        }
        function[header].unroll = unroll;
        if let Some(parent) = flow.loops.parent(of) {
            added[parent] += added[of];
        }
    }
}

fn by_size(mut body: impl Iterator<Item = Op> + Clone, branches: bool, count: u64, effort: Effort) -> Unroll {
    let size = body.clone().filter(|op| !matches!(op, Op::PtrAdd | Op::Binary(Binary::Shl))).count();
    let (room, most) = limits(effort);
    let (room, most) = if branches { (room / 2, most.min(MOST_COPIES_OF_BRANCHES)) } else { (room, most) };
    let mut doublings = (room / size.max(1)).min(most).min(count as usize).max(1).ilog2();
    // A loop with a barrier can have no rounds left over.
    if body.any(Op::is_convergent) {
        doublings = doublings.min(count.trailing_zeros());
    }
    if doublings > 0 { Unroll::By(1 << doublings) } else { Unroll::Auto }
}
