//! Proves that a launch is short, so that it may run inside the call that enqueues it, or guesses how long it is.
//!
//! How long earlier launches took proves nothing: an argument, the range or a buffer's contents may have changed. So
//! each variant keeps a formula over the launch record that bounds the instructions of one work-item. For
//!
//! ```c
//! for (int i = get_global_id(0); i < n; i += get_global_size(0)) x[i] += 1;
//! ```
//!
//! it is about `5 + 6 * ((n - least id) / global size + 2)`.
//!
//! The bound is sound because every block counts as if it ran in every round of each loop around it, a loop's rounds
//! follow from a test that each of them has to pass, and every value is an interval that holds all that it can be: a
//! whole type, if it comes from memory or might wrap. A loop with no such test leaves the kernel without a bound.
//!
//! The guess follows the one work-item in the middle of the range, and gives a loop a few rounds if they depend on data.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{ControlFlow, CountedExit, Loop, Step, split_constant};
use ochre_ir::launch::Header;
use ochre_ir::{Binary, Block, Cast, Compare, FuncId, Function, Id, Module, Op, Type, Value};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A longer formula would take longer than handing the launch to another thread does.
const MOST_PROVING_TERMS: usize = 128;
const MOST_TERMS: usize = 1024;
const GUESSED_ROUNDS: i128 = 8;
/// A copy counts as one instruction for so many bytes.
const BYTES_PER_INSTRUCTION: u32 = 8;

/// A term's place in its formula.
type TermId = u16;

/// Integers are taken as signed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Term {
    Constant(i64),
    Any(Type),
    /// At this offset in the record.
    Field(Type, u32),
    Id(Id, u8),
    Binary(Type, Binary, TermId, TermId),
    /// From this type.
    ZeroExtend(Type, TermId),
    Truncate(Type, TermId),
    Either(TermId, TermId),
    /// How often a loop's header runs, if it goes on while `counter compare bound`, or the reverse if `descends`.
    Rounds {
        ty: Type,
        compare: Compare,
        descends: bool,
        first: TermId,
        step: TermId,
        bound: TermId,
    },
    /// Those of a loop with no such test.
    UnknownRounds,
    /// `sum + count * each`
    Tally {
        sum: TermId,
        count: TermId,
        each: TermId,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Aim {
    Bound,
    Guess,
}

/// Each term uses only earlier ones.
#[derive(Debug, Serialize, Deserialize)]
pub struct Length {
    terms: Vec<Term>,
    total: TermId,
}

impl Length {
    /// For a module with one kernel, before it is vectorized. `None` if the formula would be too long.
    pub fn of(module: &Module) -> Option<Length> {
        let mut writer = Writer { module, terms: Vec::new(), functions: SecondaryMap::new() };
        let Cost { fixed, varying } = writer.function(module.kernels[0].entry)?;
        let total = writer.total(Cost { fixed, varying })?;
        Some(Length { terms: writer.terms, total })
    }

    /// No fewer than the instructions that any one work-item of this launch runs.
    #[inline]
    pub fn per_item(&self, header: &Header, record: &[u8]) -> Option<u64> {
        match self.terms[..] {
            [Term::Constant(count)] => Some(count as u64),
            _ if self.terms.len() > MOST_PROVING_TERMS => None,
            _ => self.evaluate(header, record, Aim::Bound),
        }
    }

    /// About as many instructions as a work-item of this launch runs, if it takes every branch.
    pub fn guess_per_item(&self, header: &Header, record: &[u8]) -> Option<u64> {
        self.evaluate(header, record, Aim::Guess)
    }

    fn evaluate(&self, header: &Header, record: &[u8], aim: Aim) -> Option<u64> {
        let mut known = SmallVec::<[Interval; 24]>::new();
        for term in &self.terms {
            let value = |term: TermId| known[usize::from(term)];
            let interval = match *term {
                Term::Constant(number) => Interval::of(number.into()),
                Term::Any(ty) => Interval::all(ty),
                Term::Field(ty, offset) => {
                    let bytes = record.get(offset as usize..)?.get(..ty.bytes() as usize)?;
                    Interval::of(
                        ty.signed(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))).into(),
                    )
                }
                Term::Id(id, dim) if aim == Aim::Guess => ids(header, id, dim.into()).middle().within(Type::I64),
                Term::Id(id, dim) => ids(header, id, dim.into()).within(Type::I64),
                Term::Binary(ty, op, a, b) => binary(ty, op, value(a), value(b)).within(ty),
                Term::ZeroExtend(_, a) if value(a).low >= 0 => value(a),
                Term::ZeroExtend(from, _) => Interval { low: 0, high: from.mask().into() },
                Term::Truncate(ty, a) => value(a).within(ty),
                Term::Either(a, b) => Interval::around([value(a).low, value(a).high, value(b).low, value(b).high]),
                Term::Rounds { ty, compare, descends, first, step, bound } => {
                    let limits = [first, step, bound].map(value);
                    let most = rounds(ty, compare, descends, limits);
                    let exact = most.filter(|_| limits.iter().all(|limit| limit.low == limit.high));
                    Interval::count(if aim == Aim::Bound { most? } else { exact.unwrap_or(GUESSED_ROUNDS) })?
                }
                Term::UnknownRounds => (aim == Aim::Guess).then(|| Interval::of(GUESSED_ROUNDS))?,
                Term::Tally { sum, count, each } => {
                    Interval::count(value(sum).high + value(count).high * value(each).high)?
                }
            };
            known.push(interval);
        }
        Some(known[usize::from(self.total)].high as u64)
    }
}

/// Both ends belong to it, and fit 64 bits between terms.
#[derive(Clone, Copy)]
struct Interval {
    low: i128,
    high: i128,
}

impl Interval {
    fn of(number: i128) -> Interval {
        Interval { low: number, high: number }
    }

    fn count(count: i128) -> Option<Interval> {
        (count <= i64::MAX.into()).then(|| Interval::of(count))
    }

    fn all(ty: Type) -> Interval {
        let half = 1 << (ty.bits() - 1);
        Interval { low: -half, high: half - 1 }
    }

    fn around(numbers: [i128; 4]) -> Interval {
        Interval {
            low: numbers.into_iter().fold(i128::MAX, i128::min),
            high: numbers.into_iter().fold(i128::MIN, i128::max),
        }
    }

    /// What is left to say once the values have wrapped to a type.
    fn within(self, ty: Type) -> Interval {
        let all = Interval::all(ty);
        if all.low <= self.low && self.high <= all.high { self } else { all }
    }

    fn middle(self) -> Interval {
        Interval::of(self.low.midpoint(self.high))
    }

    fn negated(self) -> Interval {
        Interval { low: -self.high, high: -self.low }
    }
}

fn ids(header: &Header, id: Id, dim: usize) -> Interval {
    let offset = i128::from(header.global_offset[dim]);
    match id {
        Id::Local => Interval { low: 0, high: i128::from(header.local_size[dim]) - 1 },
        Id::Group => Interval { low: header.first_group[dim].into(), high: i128::from(header.end_group[dim]) - 1 },
        Id::Global => Interval { low: offset, high: offset + i128::from(header.global_size[dim]) - 1 },
    }
}

/// The exact result, before it wraps.
fn binary(ty: Type, op: Binary, a: Interval, b: Interval) -> Interval {
    let corners = |of: fn(i128, i128) -> i128| {
        Interval::around([of(a.low, b.low), of(a.low, b.high), of(a.high, b.low), of(a.high, b.high)])
    };
    let are_natural = a.low >= 0 && b.low >= 0;
    let is_shift_count = b.low >= 0 && b.high < ty.bits().into();
    match op {
        Binary::Add => corners(|a, b| a + b),
        Binary::Sub => corners(|a, b| a - b),
        Binary::Mul => corners(|a, b| a * b),
        Binary::SMin => corners(i128::min),
        Binary::SMax => corners(i128::max),
        Binary::UMin if are_natural => corners(i128::min),
        Binary::UMax if are_natural => corners(i128::max),
        Binary::Shl if is_shift_count => corners(|a, b| a << b),
        Binary::AShr if is_shift_count => corners(|a, b| a >> b),
        Binary::LShr if is_shift_count && are_natural => corners(|a, b| a >> b),
        Binary::SDiv | Binary::UDiv if are_natural && b.low > 0 => corners(|a, b| a / b),
        Binary::SRem | Binary::URem if are_natural => Interval { low: 0, high: a.high.min(b.high) },
        Binary::And | Binary::UMin if b.low >= 0 => Interval { low: 0, high: b.high },
        Binary::And | Binary::UMin if a.low >= 0 => Interval { low: 0, high: a.high },
        _ => Interval::all(ty),
    }
}

/// The most times that a loop's header runs. `None` unless the counter is sure to reach its bound without wrapping.
fn rounds(ty: Type, compare: Compare, descends: bool, [first, step, bound]: [Interval; 3]) -> Option<i128> {
    let mut allowed = Interval::all(ty);
    if matches!(compare, Compare::ULt | Compare::ULe) {
        allowed.low = 0;
    }
    if first.low < allowed.low || bound.low < allowed.low {
        return None;
    }
    // A loop that counts down is the mirror image of one that counts up.
    let descends = if compare == Compare::Ne { step.high < 0 } else { descends };
    let [first, step, bound, allowed] =
        [first, step, bound, allowed].map(|it| if descends { it.negated() } else { it });
    let last_passing = match compare {
        Compare::SLe | Compare::ULe => bound.high,
        Compare::SLt | Compare::ULt => bound.high - 1,
        Compare::Ne if step.high == 1 && first.high <= bound.low => bound.high - 1,
        _ => return None,
    };
    let ends = step.low > 0 && last_passing + step.high <= allowed.high;
    ends.then(|| (last_passing - first.low).max(0) / step.low + 2)
}

/// A number of instructions.
#[derive(Clone, Copy, Default)]
struct Cost {
    fixed: i64,
    varying: Option<TermId>,
}

/// Writes a formula. Each method gives `None` if there is none, or only too long a one.
struct Writer<'a> {
    module: &'a Module,
    terms: Vec<Term>,
    functions: SecondaryMap<FuncId, Option<Cost>>,
}

impl Writer<'_> {
    fn term(&mut self, term: Term) -> Option<TermId> {
        let place = self.terms.iter().position(|known| *known == term).unwrap_or_else(|| {
            self.terms.push(term);
            self.terms.len() - 1
        });
        (place < MOST_TERMS).then_some(place as TermId)
    }

    /// Adds `count * each` to a cost.
    fn tally(&mut self, cost: &mut Cost, count: TermId, each: TermId) -> Option<()> {
        let sum = cost.varying.or_else(|| self.term(Term::Constant(0)))?;
        cost.varying = Some(self.term(Term::Tally { sum, count, each })?);
        Some(())
    }

    fn total(&mut self, mut cost: Cost) -> Option<TermId> {
        let fixed = self.term(Term::Constant(cost.fixed))?;
        if cost.varying.is_some() {
            let once = self.term(Term::Constant(1))?;
            self.tally(&mut cost, once, fixed)?;
        }
        cost.varying.or(Some(fixed))
    }

    fn function(&mut self, id: FuncId) -> Option<Cost> {
        if let Some(known) = self.functions[id] {
            return Some(known);
        }
        let function = &self.module.functions[id];
        let flow = ControlFlow::new(function);
        if flow.loops.is_irreducible() {
            return None;
        }
        // One round of each loop, and the function as a whole under `None`.
        let mut costs = std::collections::BTreeMap::<Option<Loop>, Cost>::new();
        for &block in flow.loops.order() {
            self.block(function, block, costs.entry(flow.loops.innermost(block)).or_default())?;
        }
        let counters = flow.counters(function);
        for inner in flow.loops.iter() {
            let counted = counters.exits(inner).iter().find(|exit| !exit.tests_next);
            let rounds =
                counted.and_then(|exit| self.rounds(function, exit)).or_else(|| self.term(Term::UnknownRounds))?;
            let each = self.total(costs[&Some(inner)])?;
            self.tally(costs.entry(flow.loops.parent(inner)).or_default(), rounds, each)?;
        }
        self.functions[id] = costs.get(&None).copied();
        self.functions[id]
    }

    fn block(&mut self, function: &Function, block: Block, cost: &mut Cost) -> Option<()> {
        cost.fixed = cost.fixed.checked_add(function[block].body.len() as i64 + 1)?;
        for &value in &function[block].body {
            let more = match function[value].op {
                Op::Copy { bytes, .. } | Op::Zero { bytes, .. } => (bytes / BYTES_PER_INSTRUCTION).into(),
                Op::Call(callee) => {
                    let callee = self.function(callee)?;
                    if let Some(varying) = callee.varying {
                        let once = self.term(Term::Constant(1))?;
                        self.tally(cost, once, varying)?;
                    }
                    callee.fixed
                }
                // It may run other kernels.
                Op::Service => return None,
                _ => 0,
            };
            cost.fixed = cost.fixed.checked_add(more)?;
        }
        Some(())
    }

    fn rounds(&mut self, function: &Function, counted: &CountedExit) -> Option<TermId> {
        let CountedExit { counter, compare, bound_first: descends, bound, .. } = *counted;
        let ty = Some(function.ty(bound)).filter(|ty| ty.is_int())?;
        let Step::Add(step) = counter.step else { return None };
        let [first, step, bound] = [counter.first, step, bound].map(|value| self.value(function, value, 0));
        self.term(Term::Rounds { ty, compare, descends, first: first?, step: step?, bound: bound? })
    }

    /// The term for an integer. Below some depth everything is any value, which also bounds the work.
    fn value(&mut self, function: &Function, value: Value, depth: u32) -> Option<TermId> {
        const DEEPEST: u32 = 8;
        let (ty, args) = (function.ty(value), &function[value].args);
        let takes_integer = args.first().is_some_and(|&arg| function.ty(arg).is_int());
        let mut arg = |index: usize| self.value(function, args[index], depth + 1);
        let term = match function[value].op {
            Op::Const(bits) => Term::Constant(ty.signed(bits)),
            _ if depth == DEEPEST => Term::Any(ty),
            Op::Id(id, dim) => Term::Id(id, dim),
            Op::Load(_) => match split_constant(function, args[0]) {
                (base, offset) if function[base].op == Op::Launch => Term::Field(ty, offset.try_into().ok()?),
                _ => Term::Any(ty),
            },
            Op::Binary(op) => Term::Binary(ty, op, arg(0)?, arg(1)?),
            Op::Select => Term::Either(arg(1)?, arg(2)?),
            Op::Cast(Cast::SExt) if takes_integer => return arg(0),
            Op::Cast(Cast::ZExt) if takes_integer => Term::ZeroExtend(function.ty(args[0]), arg(0)?),
            Op::Cast(Cast::Trunc) => Term::Truncate(ty, arg(0)?),
            _ => Term::Any(ty),
        };
        self.term(term)
    }
}

#[cfg(test)]
mod tests {
    use ochre_ir::eval;

    use super::*;

    const BYTE: Type = Type::I8;

    /// How often the header runs, or `None` if for ever.
    fn simulate(compare: Compare, descends: bool, first: i8, step: i8, bound: i8) -> Option<i128> {
        let bits = |number: i8| u64::from(number as u8);
        let passes = |counter: i8| match descends {
            true => eval::compare(compare, BYTE, bits(bound), bits(counter)),
            false => eval::compare(compare, BYTE, bits(counter), bits(bound)),
        };
        let counters = std::iter::successors(Some(first), |counter| Some(counter.wrapping_add(step)));
        counters.take(300).position(|counter| !passes(counter)).map(|passed| passed as i128 + 1)
    }

    #[test]
    fn no_loop_over_bytes_runs_longer_than_its_bound() {
        let numbers = [-128, -127, -100, -3, -2, -1, 0, 1, 2, 3, 50, 125, 126, 127];
        let mut proved = 0;
        for compare in [Compare::SLt, Compare::SLe, Compare::ULt, Compare::ULe, Compare::Ne, Compare::Eq] {
            for case in 0..2 * numbers.len().pow(3) {
                let [first, step, bound] =
                    [0, 1, 2].map(|at| numbers[case / 2 / numbers.len().pow(at) % numbers.len()]);
                let (descends, exactly) = (case % 2 == 1, |number: i8| Interval::of(number.into()));
                let Some(most) = rounds(BYTE, compare, descends, [first, step, bound].map(exactly)) else { continue };
                let real = simulate(compare, descends, first, step, bound);
                assert!(
                    real.is_some_and(|real| real <= most && most <= real + 1),
                    "{compare:?} {first} {step} {bound}"
                );
                proved += 1;
            }
        }
        assert!(proved > 3000, "{proved}");
    }

    #[test]
    fn an_interval_holds_every_result() {
        let intervals = [(-128, 127), (-5, 3), (-9, -2), (0, 0), (0, 7), (1, 3), (60, 127)];
        let intervals = intervals.map(|(low, high)| Interval { low, high });
        let integer_ops = Binary::ALL.iter().copied().filter(|&op| op < Binary::FAdd);
        for (op, a, b) in integer_ops.flat_map(|op| intervals.map(|a| intervals.map(|b| (op, a, b)))).flatten() {
            let all = binary(BYTE, op, a, b).within(BYTE);
            for (x, y) in (a.low..=a.high).flat_map(|x| (b.low..=b.high).map(move |y| (x, y))) {
                let result = BYTE.signed(eval::binary(op, BYTE, u64::from(x as u8), u64::from(y as u8)));
                assert!((all.low..=all.high).contains(&result.into()), "{op:?} {x} {y}");
            }
        }
    }
}
