//! Induction variables and trip counts of loops in canonical form.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::Loop;
use ochre_ir::{Binary, Block, Compare, Flags, Function, Op, Terminator, Value, eval};

use super::Flow;
use crate::range::{fits, inverse};

/// A header's parameter to which every round adds the same amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Induction {
    pub param: Value,
    /// What the preheader passes.
    pub first: Value,
    /// Defined outside the loop. It counts bytes if the parameter is a pointer.
    pub step: Value,
    /// The sum that the latch passes.
    pub next: Value,
    pub no_signed_wrap: bool,
}

/// `homes` is from [`Flow::homes`].
pub fn inductions(function: &Function, flow: &Flow, homes: &SecondaryMap<Value, Block>, of: Loop) -> Vec<Induction> {
    let (latch, edge) = flow.back_edge(of);
    let firsts = &function[flow.preheader(of)].end.edges()[0].args;
    let nexts = &function[latch].end.edges()[edge].args;
    let params = function[flow.loops.header(of)].params.iter().zip(firsts).zip(nexts);
    Vec::from_iter(params.filter_map(|((&param, &first), &next)| {
        let step = match (function[next].op, &function[next].args[..]) {
            (Op::Binary(Binary::Add) | Op::PtrAdd, &[a, b]) if a == param => b,
            (Op::Binary(Binary::Add), &[a, b]) if b == param => a,
            _ => return None,
        };
        let no_signed_wrap = function[next].flags.has(Flags::NO_SIGNED_WRAP);
        (!flow.loops.contains(of, homes[step])).then_some(Induction { param, first, step, next, no_signed_wrap })
    }))
}

/// A loop whose header goes on while an induction variable compares so with a bound. It may have other exits too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counted {
    pub counter: Induction,
    pub compare: Compare,
    /// Whether the bound is the comparison's first argument, as in a loop that counts down.
    pub bound_first: bool,
    /// Defined outside the loop.
    pub bound: Value,
    /// Which of the header's edges stays in the loop.
    pub stay: usize,
}

impl Counted {
    pub fn of(function: &Function, flow: &Flow, homes: &SecondaryMap<Value, Block>, of: Loop) -> Option<Counted> {
        let Terminator::Branch(condition, edges) = &function[flow.loops.header(of)].end else { return None };
        let stay = 1 - edges.iter().position(|edge| !flow.loops.contains(of, edge.block))?;
        let (Op::Compare(tested), &[a, b]) = (function[*condition].op, &function[*condition].args[..]) else {
            return None;
        };
        let (compare, swapped) = if stay == 0 { (tested, false) } else { inverse(tested)? };
        let counter = inductions(function, flow, homes, of).into_iter().find(|it| it.param == a || it.param == b)?;
        let bound = if counter.param == a { b } else { a };
        let bound_first = (counter.param == b) != swapped;
        (!flow.loops.contains(of, homes[bound])).then_some(Counted { counter, compare, bound_first, bound, stay })
    }

    /// How often the header's test passes, if that is a constant and the counter does not wrap.
    pub fn trip_count(&self, function: &Function) -> Option<u64> {
        let ty = Some(function.ty(self.bound)).filter(|ty| ty.is_int())?;
        let (first, bound) = (function.as_constant(self.counter.first)?, function.as_constant(self.bound)?);
        let (a, b) = if self.bound_first { (bound, first) } else { (first, bound) };
        if !eval::compare(self.compare, ty, a, b) {
            return Some(0);
        }
        let is_unsigned = matches!(self.compare, Compare::ULt | Compare::ULe);
        let number = |bits: u64| if is_unsigned { i128::from(bits) } else { ty.signed(bits).into() };
        let step = i128::from(ty.signed(function.as_constant(self.counter.step)?));
        let distance = number(bound) - number(first);
        let approaches = step != 0 && (step < 0) == self.bound_first;
        let count = match self.compare {
            Compare::Ne if step != 0 && distance % step == 0 && distance / step > 0 => distance / step,
            Compare::SLt | Compare::ULt if approaches => (distance.abs() - 1) / step.abs() + 1,
            Compare::SLe | Compare::ULe if approaches => distance / step + 1,
            _ => return None,
        };
        let last = number(first) + count * step;
        let stays_in_range = if is_unsigned { (0..=ty.mask().into()).contains(&last) } else { fits(ty, last, last) };
        stays_in_range.then_some(count as u64)
    }
}
