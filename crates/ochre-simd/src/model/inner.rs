//! Foretells what LLVM's vectorizers make of a loop when work-items run one at a time.
//!
//! The trips of a loop become lanes if it walks through memory in small steps and no trip needs an earlier one's result.
//! Sums of integers may be regrouped, and sums of floats may not. A loop that already moves wide vectors keeps them.

use ochre_ir::analysis::neighbours::{self, moved_type};
use ochre_ir::analysis::{Address, Counters, Loop, OrderedFlow, split_factor};
use ochre_ir::{Binary, Cast, Flags, Function, Op, Unary, Value};
use rustc_hash::FxHashMap;

use super::cost::DENSE_ELEMENTS;
use crate::Machine;

/// A run of so many neighbours is a vector of the source's.
const LEAST_COMPONENTS: usize = 4;
/// Beyond this many, LLVM gives up on telling a loop's accesses apart.
const MOST_ACCESSES: usize = 96;
/// Shuffles take this share of what vectors gain, where elements lie a few apart.
const SHUFFLED_GAIN: f32 = 0.5;

/// How many times faster than with single values a loop should run. Only trips as lanes shorten its chains.
#[derive(Clone, Copy)]
pub struct Gain {
    pub throughput: f32,
    pub latency: f32,
}

impl Gain {
    pub const NONE: Gain = Gain { throughput: 1.0, latency: 1.0 };

    /// For a hash over vectors that fill a register. On some processors their simplest instructions take two cycles.
    pub fn of_wide_vectors(machine: &Machine) -> Gain {
        Gain { throughput: machine.lanes().into(), latency: 0.5 }
    }
}

/// An innermost loop, with the bytes or units by which its values advance at every trip.
pub struct InnerLoop<'a> {
    function: &'a Function,
    flow: &'a OrderedFlow,
    counters: &'a Counters,
    each: Loop,
    /// `None` for a value that changes in other ways. Those of the outside are absent.
    advances: FxHashMap<Value, Option<i64>>,
    accesses: Vec<Value>,
}

impl<'a> InnerLoop<'a> {
    pub fn new(function: &'a Function, flow: &'a OrderedFlow, counters: &'a Counters, each: Loop) -> Self {
        let mut inner = InnerLoop { function, flow, counters, each, advances: Default::default(), accesses: vec![] };
        let blocks = flow.loops.blocks(each).iter().map(|&block| &function[block]);
        inner.advances.extend(blocks.clone().flat_map(|block| &block.params).map(|&param| (param, None)));
        inner.advances.extend(counters.of(each).iter().map(|it| (it.param, it.step.constant(function))));
        for &value in blocks.flat_map(|block| &block.body) {
            inner.advances.insert(value, inner.advance_of_instruction(value));
            inner.accesses.extend(matches!(function[value].op, Op::Load(_) | Op::Store(_)).then_some(value));
        }
        inner
    }

    fn advance(&self, value: Value) -> Option<i64> {
        self.advances.get(&value).copied().unwrap_or(Some(0))
    }

    /// Wrapping is left out of account, since only a cost depends on this.
    fn advance_of_instruction(&self, value: Value) -> Option<i64> {
        let data = &self.function[value];
        let of = |index: usize| self.advance(data.args[index]);
        let (inner, factor) = if data.ty.is_int() { split_factor(self.function, value) } else { (value, 1) };
        match data.op {
            _ if inner != value => self.advance(inner)?.checked_mul(factor),
            Op::Binary(Binary::Add) | Op::PtrAdd => of(0)?.checked_add(of(1)?),
            Op::Binary(Binary::Sub) => of(0)?.checked_sub(of(1)?),
            Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc | Cast::Space) => of(0),
            _ => data.args.iter().all(|&arg| self.advance(arg) == Some(0)).then_some(0),
        }
    }

    /// The elements by which an access advances.
    fn stride(&self, access: Value) -> Option<i64> {
        let size = moved_type(self.function, access).bytes() as i64;
        self.advance(self.function[access].args[0]).filter(|bytes| bytes % size == 0).map(|bytes| bytes / size)
    }

    fn instructions(&self) -> impl Iterator<Item = Value> {
        self.flow.loops.blocks(self.each).iter().flat_map(|&block| self.function[block].body.iter().copied())
    }

    pub fn gain(&self, machine: &Machine) -> Gain {
        let is_plain = |value: Value| match self.function[value].op {
            Op::Load(access) | Op::Store(access) => !access.volatile,
            // These are the processor's own instructions, of which LLVM knows no wider form.
            Op::Unary(Unary::EstimateRecip | Unary::EstimateRsqrt) | Op::Binary(Binary::Scale) => false,
            Op::Cast(_) => !self.function[value].flags.has(Flags::UNSATURATED),
            op => op.is_pure() && !matches!(op, Op::Call(_)),
        };
        if self.accesses.len() > MOST_ACCESSES || !self.instructions().all(is_plain) {
            return Gain::NONE;
        }
        let widths = self.instructions().map(|value| self.function.ty(value));
        let moved = self.accesses.iter().map(|&access| moved_type(self.function, access));
        let widest = moved.chain(widths.filter(|ty| ty.is_float())).map(|ty| ty.bytes()).fold(4, u64::max);
        let lanes = (u64::from(machine.vector_bytes) / widest) as f32;
        let of_trips = self.share_for_trips().map(|share| share * lanes / machine.costs.vector.other_over_scalar);
        let (trips, components) = (of_trips.unwrap_or(1.0).max(1.0), (self.components() as f32).min(lanes));
        if components >= trips {
            Gain { throughput: components, latency: 1.0 }
        } else {
            Gain { throughput: trips, latency: trips }
        }
    }

    /// The share of the vectors' gain that is left if trips become lanes.
    fn share_for_trips(&self) -> Option<f32> {
        self.counters.only_exit(self.each)?;
        let strides: Vec<u64> =
            self.accesses.iter().map(|&access| Some(self.stride(access)?.unsigned_abs())).collect::<Option<_>>()?;
        let widest = strides.into_iter().max().filter(|stride| (1..=DENSE_ELEMENTS).contains(stride))?;
        let is_independent = self.carries_only_integer_totals() && !self.reads_back();
        is_independent.then_some(if widest == 1 { 1.0 } else { SHUFFLED_GAIN })
    }

    fn carries_only_integer_totals(&self) -> bool {
        use Binary::{Add, And, Or, SMax, SMin, UMax, UMin, Xor};
        let (function, latch) = (self.function, self.flow.latch(self.each));
        let ends = self.flow.cfg.predecessors(latch).iter().map(|&(from, edge)| &function[from].end.edges()[edge].args);
        let is_total = |(&next, &param): (&Value, &Value)| {
            let op = function[next].op;
            let alike = |value: &Value| function[*value].args.iter().copied().find(|&arg| function[arg].op == op);
            let mut steps = std::iter::successors(Some(next), alike);
            matches!(op, Op::Binary(Add | And | Or | Xor | SMin | SMax | UMin | UMax) | Op::PtrAdd)
                && steps.any(|step| function[step].args.contains(&param))
        };
        ends.flat_map(|args| args.iter().zip(&function[self.flow.loops.header(self.each)].params)).all(is_total)
    }

    /// Whether a trip loads what an earlier one has stored.
    fn reads_back(&self) -> bool {
        let address = |access: Value| Address::of(self.function, self.function[access].args[0]);
        let (stores, loads): (Vec<Value>, Vec<Value>) =
            self.accesses.iter().partition(|&&access| self.function[access].op.writes_memory());
        let loaded: Vec<Address> = loads.into_iter().map(address).collect();
        stores.into_iter().any(|store| {
            let (stored, advance) = (address(store), self.advance(self.function[store].args[0]).unwrap_or(0));
            let mut distances = loaded.iter().filter_map(|load| load.distance_to(&stored));
            advance == 0
                || distances.any(|by| by.terms.is_empty() && by.constant % advance == 0 && by.constant / advance > 0)
        })
    }

    /// The length of the source's vectors, if all accesses that advance are parts of such.
    fn components(&self) -> usize {
        let blocks = self.flow.loops.blocks(self.each).iter();
        let groups: Vec<_> = blocks.flat_map(|&block| neighbours::find(self.function, block, |_, _| true)).collect();
        let runs = groups.iter().flat_map(|group| group.runs()).filter(|run| run.len() >= LEAST_COMPONENTS);
        let lengths: FxHashMap<Value, usize> =
            runs.flat_map(|run| run.iter().map(|member| (member.instruction, run.len()))).collect();
        let advancing = self.accesses.iter().filter(|&&access| self.stride(access) != Some(0));
        let shortest = advancing.map(|access| lengths.get(access).copied().unwrap_or(1)).min();
        shortest.filter(|length| length.is_power_of_two()).unwrap_or(1)
    }
}

/// The gain of each innermost loop.
pub fn gains(function: &Function, flow: &OrderedFlow, counters: &Counters, machine: &Machine) -> FxHashMap<Loop, Gain> {
    let innermost = flow.loops.iter().filter(|&each| flow.loops.children(each).is_empty());
    innermost.map(|each| (each, InnerLoop::new(function, flow, counters, each).gain(machine))).collect()
}
