//! Turns `if (id < n)` round all that a region does into the bound of a loop over work-items.
//!
//! Sound because the work-items left out would have no effect. The test stays, for the vector that the bound cuts.
//! The multiple of the position that it compares must fit 31 bits, so the caller says how large positions can be.

use ochre_ir::analysis::{Cfg, Dominators, split_factor};
use ochre_ir::{Binary, Block, Cast, Compare, Function, Op, Terminator, Type, Value};

use crate::lower::inputs::Input;
use crate::regions::Handover;
use crate::versions::slice::{Precomputable, Slice};

const BEYOND_ALL: u64 = 1 << 31;

/// `position * factor` is below a limit, or at most the limit.
struct Limit {
    limit: Value,
    signed: bool,
    inclusive: bool,
    factor: i64,
}

/// A function of the region's parameters that gives the bound along an axis, whose positions are below `extent`.
pub fn find(function: &Function, axis: usize, extent: u64) -> Option<Function> {
    let Terminator::Branch(condition, edges) = &function[Function::ENTRY].end else { return None };
    let (cfg, precomputable) = (Cfg::new(function), Precomputable::new(function));
    let dominators = Dominators::new(&cfg);
    let holds_all_effects = |inside: Block| {
        let is_in_place = |block: Block, value: Value| match Handover::set_by(function, value) {
            // The first vector always runs, and must make them whichever way it goes.
            Some(_) => function[block].end.edges().is_empty() && !dominators.dominates(inside, block),
            None => !function[value].op.has_effect() || dominators.dominates(inside, block),
        };
        let mut returns = cfg.order().iter().filter(|&&block| function[block].end.edges().is_empty());
        let hands_over =
            |&block: &Block| function[block].body.iter().any(|&value| Handover::set_by(function, value).is_some());
        cfg.predecessors(inside).len() == 1
            && (returns.clone().count() == 1 || !returns.any(hands_over))
            && cfg.order().iter().all(|&block| function[block].body.iter().all(|&value| is_in_place(block, value)))
    };
    let taken = [true, false].into_iter().find(|&taken| holds_all_effects(edges[usize::from(!taken)].block))?;
    let limit = implied_limit(function, Input::Position(axis).of(function), *condition, taken)?;
    extent.checked_mul(limit.factor as u64).filter(|&most| most <= BEYOND_ALL)?;
    if !precomputable.contains(function, limit.limit) || depends_on_work_item(function, limit.limit) {
        return None;
    }
    let mut slice = Slice::new(function, Type::I64);
    let (mut bound, ty) = (slice.copy(limit.limit), function.ty(limit.limit));
    let mut builder = slice.builder();
    if ty != Type::I64 {
        bound = builder.cast(if limit.signed { Cast::SExt } else { Cast::ZExt }, Type::I64, bound);
    }
    // The arithmetic that follows cannot overflow.
    bound = builder.binary_with_constant(if limit.signed { Binary::SMin } else { Binary::UMin }, bound, BEYOND_ALL);
    bound = builder.binary_with_constant(Binary::SMax, bound, 0);
    bound = builder.binary_with_constant(Binary::LShr, bound, limit.factor.ilog2().into());
    bound = builder.binary_with_constant(Binary::Add, bound, (limit.inclusive || limit.factor > 1).into());
    Some(slice.returning(bound))
}

/// A limit on the position that follows from a condition's having this value.
fn implied_limit(function: &Function, position: Value, condition: Value, holds: bool) -> Option<Limit> {
    let data = &function[condition];
    let either = || data.args.iter().find_map(|&arg| implied_limit(function, position, arg, holds));
    match data.op {
        Op::Binary(Binary::And) if holds => either(),
        Op::Binary(Binary::Or) if !holds => either(),
        Op::Binary(Binary::Xor) if function.as_constant(data.args[1]) == Some(1) => {
            implied_limit(function, position, data.args[0], !holds)
        }
        Op::Compare(op) => {
            let (less, more) = if holds { (data.args[0], data.args[1]) } else { (data.args[1], data.args[0]) };
            let limit = |less: Value, limit: Value, inclusive: bool| {
                let signed = matches!(op, Compare::SLt | Compare::SLe);
                multiple_of(function, position, less).map(|factor| Limit { limit, signed, inclusive, factor })
            };
            match op {
                Compare::SLt | Compare::ULt => limit(less, more, !holds),
                Compare::SLe | Compare::ULe => limit(less, more, holds),
                Compare::Eq | Compare::Ne if holds == (op == Compare::Eq) => {
                    limit(less, more, true).or(limit(more, less, true))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// The small positive factor by which a number of 32 or 64 bits is a multiple of the position.
fn multiple_of(function: &Function, position: Value, value: Value) -> Option<i64> {
    let (mut inner, factor) = split_factor(function, value);
    while matches!(function[inner].op, Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt))
        && function.ty(inner).bits() >= 32
    {
        inner = function[inner].args[0];
    }
    (inner == position && (1..=1024).contains(&factor)).then_some(factor)
}

fn depends_on_work_item(function: &Function, value: Value) -> bool {
    let is_own = |input: &Input| input.shape_in_group().is_varying() && input.of(function) == value;
    Input::ALL.iter().any(is_own) || function[value].args.iter().any(|&arg| depends_on_work_item(function, arg))
}
