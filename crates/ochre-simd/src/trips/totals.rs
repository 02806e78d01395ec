//! Finds the values that a loop only updates, as in `sum += x` or `least = fmin(least, x)`.
//!
//! A *total* is a parameter of the header that reaches the next trip through *steps*, selects and block parameters, and
//! that nothing else in the loop looks at. Each kind of step has *neutral* operands, with which it changes nothing.
//! So a trip is the same as all the steps in their order, with neutral operands for those that it passes by.

use ochre_ir::analysis::{ControlFlow, Loop, incoming};
use ochre_ir::{Binary, Function, Op, Scalar, Value};
use rustc_hash::FxHashMap;

pub struct Total {
    /// Its index among the header's parameters.
    pub index: usize,
    /// In the order of their blocks.
    pub steps: Vec<Step>,
}

pub struct Step {
    pub instruction: Value,
    /// For each argument, its neutral bits, or `None` where the total goes.
    pub neutral: Vec<Option<u64>>,
}

pub struct Totals {
    pub all: Vec<Total>,
    /// For each value that is a state of a total, the index of that in `all`.
    pub owners: FxHashMap<Value, usize>,
}

impl Totals {
    /// `None` unless all the header's parameters but `others` are totals. Where denormals are flushed, no float is one.
    pub fn find(
        function: &Function,
        flow: &ControlFlow,
        which: Loop,
        others: &[usize],
        flushes_denormals: bool,
    ) -> Option<Totals> {
        let (header, mut totals) = (flow.loops.header(which), Totals { all: Vec::new(), owners: FxHashMap::default() });
        for (index, &param) in function[header].params.iter().enumerate() {
            if !others.contains(&index) {
                totals.owners.insert(param, totals.all.len());
                totals.all.push(Total { index, steps: Vec::new() });
            }
        }
        for &block in flow.loops.blocks(which) {
            for (index, &param) in function[block].params.iter().enumerate().filter(|_| block != header) {
                totals.merge(param, incoming(function, &flow.cfg, block, index))?;
            }
            for &value in &function[block].body {
                totals.follow(function, value)?;
            }
            if function[block].end.operands().iter().any(|condition| totals.owners.contains_key(condition)) {
                return None;
            }
        }
        let (latch, back) = flow.back_edge(which);
        let passed = &function[latch].end.edges()[back].args;
        let is_sound = |(owner, total): (usize, &Total)| {
            let next = passed[total.index];
            totals.owners.get(&next) == Some(&owner) && !(flushes_denormals && function.ty(next).is_float())
        };
        totals.all.iter().enumerate().all(is_sound).then_some(totals)
    }

    /// Takes a value that is one of several. Either all are states of one total, or none is.
    fn merge(&mut self, value: Value, mut choices: impl Iterator<Item = Value>) -> Option<()> {
        let owner = self.owners.get(&choices.next()?).copied();
        choices.all(|other| self.owners.get(&other).copied() == owner).then_some(())?;
        self.owners.extend(owner.map(|owner| (value, owner)));
        Some(())
    }

    fn follow(&mut self, function: &Function, instruction: Value) -> Option<()> {
        let data = &function[instruction];
        let owned = data.args.iter().enumerate().filter_map(|(at, arg)| Some((at, *self.owners.get(arg)?)));
        match Vec::from_iter(owned)[..] {
            [] => Some(()),
            [(1, _), (2, _)] if data.op == Op::Select => self.merge(instruction, data.args[1..].iter().copied()),
            [(at, owner)] => {
                self.all[owner].steps.push(Step { instruction, neutral: neutral_operands(function, instruction, at)? });
                self.owners.insert(instruction, owner);
                Some(())
            }
            _ => None,
        }
    }
}

/// The arguments with which an instruction gives back the one at `kept`.
fn neutral_operands(function: &Function, instruction: Value, kept: usize) -> Option<Vec<Option<u64>>> {
    use Binary::*;
    let (op, ty) = (function[instruction].op, function.ty(instruction));
    let sign = ty.mask() ^ (ty.mask() >> 1);
    let bits = match (op, kept, ty.scalar) {
        // The product is -0, which leaves the sign of any zero as it is.
        (Op::Fma, 2, _) => return Some(vec![Some(sign), Some(0), None]),
        (Op::Binary(FAdd | SMax), ..) => sign,
        (Op::Binary(Add | Or | Xor | UMax), ..) | (Op::Binary(Sub | FSub), 0, _) => 0,
        // As a float, that is a NaN.
        (Op::Binary(And | UMin | FMin | FMax), ..) => ty.mask(),
        (Op::Binary(SMin), ..) => ty.mask() >> 1,
        (Op::Binary(Mul), ..) => 1,
        (Op::Binary(FMul), _, Scalar::F32) => 1f32.to_bits().into(),
        (Op::Binary(FMul), _, Scalar::F64) => 1f64.to_bits(),
        _ => return None,
    };
    Some((0..2).map(|at| (at != kept).then_some(bits)).collect())
}
