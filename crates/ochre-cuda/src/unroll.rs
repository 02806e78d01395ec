//! Chooses how far LLVM unrolls innermost loops.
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
        let Some(counted) = Counted::of(function, &flow, &homes, of) else { continue };
        let body = flow.loops.blocks(of).iter().flat_map(|&block| &function[block].body);
        let is_address = |op| matches!(op, Op::PtrAdd | Op::Binary(Binary::Shl));
        let size = body.filter(|&&value| !is_address(function[value].op)).count();
        // A count that is not known may well be small, and then the rounds that are left over are most of it.
        let most = counted.trip_count(function).map_or(most.min(4), |count| most.min(count as usize));
        let factor = 1 << (room / size.max(1)).min(most).max(1).ilog2();
        if factor > 1 {
            function[header].unroll = Unroll::By(factor);
        }
    }
}
