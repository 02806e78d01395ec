//! Moves instructions out of the loops in which their result does not change.
//!
//! Pure instructions are total, so they may leave a condition behind. A load also needs bytes that the loop does not
//! write, and an address that is readable anyway or that the loop's first round is certain to read.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::Loop;
use ochre_ir::{Block, Function, Op, Terminator, Value};

use super::{Flow, written_in_loops};
use crate::context::Context;
use crate::memory::{Regions, Span};
use crate::range::{Range, Ranges};

/// Marks the blocks that the first round of their innermost loop always reaches.
pub(super) fn certain_blocks(function: &Function, flow: &Flow, ranges: &Ranges) -> SecondaryMap<Block, bool> {
    let loops = &flow.loops;
    let mut certain = SecondaryMap::new();
    for of in loops.iter() {
        let (header, latch) = (loops.header(of), flow.back_edge(of).0);
        for &block in loops.blocks(of) {
            if loops.innermost(block) == Some(of) && flow.dominators.dominates(block, latch) {
                certain[block] = true;
            }
            let exit = function[block].end.edges().iter().position(|edge| !loops.contains(of, edge.block));
            if exit.is_some_and(|exit| block != header || first_outcome(function, flow, ranges, of) != Some(exit != 0))
            {
                break;
            }
        }
    }
    certain
}

/// What the header's comparison gives in the first round.
fn first_outcome(function: &Function, flow: &Flow, ranges: &Ranges, of: Loop) -> Option<bool> {
    let header = &function[flow.loops.header(of)];
    let Terminator::Branch(condition, _) = header.end else { return None };
    let (Op::Compare(op), &[a, b]) = (function[condition].op, &function[condition].args[..]) else { return None };
    let firsts = &function[flow.preheader(of)].end.edges()[0].args;
    let first = |value: Value| header.params.iter().position(|&param| param == value).map_or(value, |at| firsts[at]);
    let ty = Some(function.ty(a)).filter(|ty| ty.is_int())?;
    Range::compare(op, ty, ranges.of(function, first(a)), ranges.of(function, first(b)))
}

/// The loops must have preheaders and single latches.
pub(crate) fn hoist(function: &mut Function, flow: &Flow, context: &Context) {
    let loops = &flow.loops;
    if loops.is_empty() || loops.is_irreducible() {
        return;
    }
    let ranges = Ranges::new(function, &flow.cfg, &flow.dominators, context.facts);
    let certain = certain_blocks(function, flow, &ranges);
    let written = written_in_loops(function, loops, context);
    let mut homes = flow.homes(function);
    for &block in loops.order().iter().filter(|&&block| loops.innermost(block).is_some()) {
        let mut body = std::mem::take(&mut function[block].body);
        body.retain(|&value| {
            let data = &function[value];
            let span = Span::of(function, value).filter(|_| matches!(data.op, Op::Load(_)));
            if !data.op.is_pure() && span.is_none() {
                return true;
            }
            let reads = Regions::read_by(function, context, value);
            let is_safe = span.is_none_or(|span| context.is_readable(function, data.args[0], span.bytes));
            let mut home = block;
            while let Some(around) = loops.innermost(home)
                && (is_safe || certain[home])
                && (!function[home].cold || function[flow.preheader(around)].cold)
                && !written[around].meets(reads)
                && data.args.iter().all(|&arg| !loops.contains(around, homes[arg]))
            {
                home = flow.preheader(around);
            }
            if home != block {
                homes[value] = home;
                function[home].body.push(value);
            }
            home == block
        });
        function[block].body = body;
    }
}
