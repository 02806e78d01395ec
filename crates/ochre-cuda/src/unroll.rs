//! Chooses how far LLVM unrolls innermost loops whose count is known. It has a good rule for the others.
//!
//! A thread issues its instructions in order, so only loads that stand side by side are in flight together. The
//! factor is a power of two, which keeps a counter's alignment and lets neighbouring loads become one.

use ochre_ir::{Binary, Effort, Function, Op, Unroll};
use ochre_opt::Counted;

/// The instructions that an unrolled body may have, and the greatest factor.
fn limits(effort: Effort) -> (usize, usize) {
    match effort {
        Effort::Quick => (160, 4),
        Effort::Full => (320, 16),
    }
}

pub fn mark_loops(function: &mut Function, effort: Effort) {
    let flow = ochre_opt::canonicalize_loops(function);
    let (homes, (room, most)) = (flow.homes(function), limits(effort));
    for of in flow.loops.iter().filter(|&of| flow.loops.children(of).is_empty()) {
        let header = flow.loops.header(of);
        if function[header].unroll != Unroll::Auto || function[header].cold {
            continue;
        }
        let Some(count) = Counted::of(function, &flow, &homes, of).and_then(|it| it.trip_count(function)) else {
            continue;
        };
        let body =
            flow.loops.blocks(of).iter().flat_map(|&block| &function[block].body).map(|&value| function[value].op);
        let size = body.clone().filter(|op| !matches!(op, Op::PtrAdd | Op::Binary(Binary::Shl))).count();
        // Besides the loop's own test. Little moves across a branch, so copies of one gain less.
        let branches = flow.loops.blocks(of).iter().filter(|&&block| function[block].end.edges().len() > 1).count() > 1;
        let (room, most) = if branches { (room / 2, most.min(4)) } else { (room, most) };
        let mut doublings = (room / size.max(1)).min(most).min(count as usize).max(1).ilog2();
        // A loop with a barrier can have no rounds left over.
        if body.clone().any(Op::is_convergent) {
            doublings = doublings.min(count.trailing_zeros());
        }
        if doublings > 0 {
            function[header].unroll = Unroll::By(1 << doublings);
        }
    }
}
