//! Unrolls a counted loop by a factor: a new loop runs several iterations for each test, and the old one runs the rest.
//!
//! ```c
//! while (i < n) body;        becomes        while (i < n - 3) { body; body; body; body; }  while (i < n) body;
//! ```
//!
//! The subtraction saturates, so the new test passes only if the old one would pass four times in a row.

use ochre_ir::analysis::{ControlFlow, CountedExit, Loop};
use ochre_ir::{Binary, Builder, Compare, Edge, Function, Terminator, Unroll, Value};

use super::{canonicalize_loops, clone_blocks};
use crate::context::PassContext;

/// Obeys `#pragma unroll N` on innermost loops that become at most `limit` instructions. Returns whether there was one.
pub(crate) fn unroll_as_asked(function: &mut Function, context: &PassContext, limit: usize) -> bool {
    if !function.blocks.values().any(|block| matches!(block.unroll, Unroll::By(_))) {
        return false;
    }
    let flow = canonicalize_loops(function);
    let (counters, mut changed) = (flow.counters(function), false);
    for of in flow.loops.iter().filter(|&of| flow.loops.children(of).is_empty()) {
        let Unroll::By(times) = function[flow.loops.header(of)].unroll else { continue };
        let body = || flow.loops.blocks(of).iter().flat_map(|&block| &function[block].body);
        if body().count() * times as usize <= limit
            && !body().any(|&value| context.is_convergent(function[value].op))
            && let Some(counted) = counters.header_exit(of)
            // As for guards, a loop that starts from an id is left for the vectorizer.
            && function[counted.counter.first].op.is_literal()
        {
            changed |= unroll_by(function, &flow, of, counted, times);
        }
    }
    changed
}

/// Takes a loop in canonical form and its header's exit, and returns whether it could be unrolled: that needs a step
/// towards the bound. Other loops that neither hold it nor lie in it may be unrolled next with the same analyses.
///
/// The caller answers for convergent operations: work-items must agree on the loop's bounds if it has any.
pub fn unroll_by(function: &mut Function, flow: &ControlFlow, of: Loop, counted: &CountedExit, times: u32) -> bool {
    let header = flow.loops.header(of);
    let is_exact = counted.passes(function).is_some_and(|count| count % u64::from(times.max(1)) == 0);
    let mut builder = Builder::new(function, flow.preheader(of));
    let Some(test) = (if times < 2 { None } else { whole_iterations_test(&mut builder, counted, times, is_exact) })
    else {
        return false;
    };
    function[header].unroll = Unroll::Never;
    let copies: Vec<_> = (0..times).map(|_| clone_blocks(function, flow.loops.blocks(of))).collect();
    let (latch, back) = flow.back_edge(of);
    for (iteration, copy) in copies.iter().enumerate() {
        let next = copies[(iteration + 1) % copies.len()].block(header);
        function[copy.block(latch)].end.edges_mut()[back].block = next;
        if iteration > 0 || test.is_some() {
            let end = &mut function[copy.block(header)].end;
            *end = Terminator::Jump(end.edges()[counted.stay].clone());
        }
    }
    let first = copies[0].block(header);
    function[flow.preheader(of)].end.edges_mut()[0].block = first;
    if let Some((compare, limit)) = test {
        // The new header only tests, so that the old one's instructions are not run twice for one iteration.
        let rest = function.add_block();
        let data = &mut function[first];
        let (body, end, params) = (std::mem::take(&mut data.body), std::mem::take(&mut data.end), data.params.clone());
        (function[rest].body, function[rest].end) = (body, end);
        let counter = copies[0].value(counted.counter.param);
        let mut builder = Builder { position: function[header].position, function, block: first };
        let (a, b) = if counted.bound_first { (limit, counter) } else { (counter, limit) };
        let has_room = builder.compare(compare, a, b);
        builder.end(Terminator::Branch(has_room, [Edge::new(rest, &[]), Edge::new(header, &params)]));
    }
    true
}

/// As [`whole_iterations_test`], for a loop that counts up by a step that is not known. If that is negative or huge, the
/// bound becomes the least integer, which no counter passes.
fn test_for_any_step(builder: &mut Builder, counted: &CountedExit, times: u32) -> Option<(Compare, Value)> {
    let ((op, step), ty) = (counted.counter.step.operation(), builder.ty(counted.bound));
    let (subtract, least) = match counted.compare {
        _ if op != Binary::Add || counted.bound_first => return None,
        Compare::SLt => (Binary::SSubSat, !(ty.mask() >> 1) & ty.mask()),
        Compare::ULt => (Binary::USubSat, 0),
        _ => return None,
    };
    let (most, least) = (builder.constant(ty, (ty.mask() >> 1) / u64::from(times)), builder.constant(ty, least));
    let (is_modest, span) = (
        builder.compare(Compare::ULt, step, most),
        builder.binary_with_constant(Binary::Mul, step, (times - 1).into()),
    );
    let limit = builder.binary(subtract, counted.bound, span);
    Some((counted.compare, builder.select(is_modest, limit, least)))
}

/// The comparison and the bound that tell whether `times` more iterations will run, if the loop's own test does not.
fn whole_iterations_test(
    builder: &mut Builder,
    counted: &CountedExit,
    times: u32,
    is_exact: bool,
) -> Option<Option<(Compare, Value)>> {
    if is_exact {
        return Some(None);
    }
    let ty = Some(builder.ty(counted.bound)).filter(|ty| ty.is_int())?;
    let Some(step) = counted.counter.step.constant(builder.function) else {
        return test_for_any_step(builder, counted, times).map(Some);
    };
    let span = step.unsigned_abs().checked_mul((times - 1).into()).filter(|&span| span <= ty.mask() >> 1)?;
    let (compare, slack) = match counted.compare {
        _ if step == 0 || (step < 0) != counted.bound_first => return None,
        Compare::SLt | Compare::ULt => (counted.compare, 0),
        Compare::SLe => (Compare::SLt, 1),
        Compare::ULe => (Compare::ULt, 1),
        _ => return None,
    };
    // A bound that saturates passes no counter, since the comparison is strict.
    let op = match (compare, counted.bound_first) {
        (Compare::SLt, false) => Binary::SSubSat,
        (Compare::SLt, true) => Binary::SAddSat,
        (_, false) => Binary::USubSat,
        (_, true) => Binary::UAddSat,
    };
    Some(Some((compare, builder.binary_with_constant(op, counted.bound, span - slack))))
}
