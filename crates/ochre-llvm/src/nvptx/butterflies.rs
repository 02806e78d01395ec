//! Reduces a warp's words with one instruction.
//!
//! The sub-group functions, and programs that write their own, reduce by a *butterfly*:
//!
//! ```c
//! for (m = 16; m; m >>= 1) x += sub_group_shuffle_xor(x, m);        becomes        x = redux.add(x);
//! ```
//!
//! That is right where the five steps have one exact operation, use each bit of the lane's number once, and are reached
//! by the whole warp. Nothing but the next step may use a step's result, since those are no longer computed.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::split_constant;
use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Binary, Cast, Flags, Function, Id, Op, Type, Value};

pub const FIRST_ARCHITECTURE: u32 = 80;
const LANES: u64 = 32;
/// The lane's number is no deeper an expression than this.
const DEEPEST: u32 = 12;

/// What an instruction of a butterfly becomes.
#[derive(Clone, Copy)]
pub enum Step {
    /// The reduction of its first argument, by this operation of PTX's.
    Reduce(&'static str),
    /// This argument.
    Pass(usize),
}

pub type Steps = SecondaryMap<Value, Option<Step>>;

/// `result = operation(input, shuffle(input, lane ^ bit))`
struct Exchange {
    result: Value,
    shuffle: Value,
    input: Value,
    bit: u64,
}

pub fn find(function: &Function, facts: &Facts) -> Steps {
    let (mut steps, mut uses) = (Steps::new(), SecondaryMap::<Value, u32>::new());
    if !function.values.values().any(|data| data.op == Op::SubGroupShuffle) {
        return steps;
    }
    for block in function.blocks.values() {
        let args = block.body.iter().flat_map(|&value| function[value].args.iter().copied());
        args.chain(block.end.uses()).for_each(|value| uses[value] += 1);
    }
    for block in function.blocks.values() {
        for &last in &block.body {
            let (op, Some(name)) = (function[last].op, operation(function[last].op)) else { continue };
            let exchange = |result: Value| {
                let it = as_exchange(function, result, facts).filter(|_| function[result].op == op)?;
                let is_private = uses[it.shuffle] == 1 && (result == last || uses[result] == 2);
                (is_private && steps[result].is_none() && block.body.contains(&it.shuffle)).then_some(it)
            };
            let chain = std::iter::successors(exchange(last), |later| exchange(later.input));
            let chain = Vec::from_iter(chain.take(LANES.ilog2() as usize));
            if chain.iter().fold(0, |bits, it| bits | it.bit) != LANES - 1 {
                continue;
            }
            for Exchange { result, shuffle, .. } in &chain {
                steps[*shuffle] = Some(Step::Pass(0));
                steps[*result] = Some(Step::Pass(usize::from(function[*result].args[1] == *shuffle)));
            }
            steps[chain[chain.len() - 1].shuffle] = Some(Step::Reduce(name));
        }
    }
    steps
}

fn operation(op: Op) -> Option<&'static str> {
    let Op::Binary(op) = op else { return None };
    Some(match op {
        Binary::Add => "add",
        Binary::SMin => "min",
        Binary::SMax => "max",
        Binary::UMin => "umin",
        Binary::UMax => "umax",
        Binary::And => "and",
        Binary::Or => "or",
        Binary::Xor => "xor",
        _ => return None,
    })
}

fn as_exchange(function: &Function, result: Value, facts: &Facts) -> Option<Exchange> {
    let (&[a, b], Type::I32) = (&function[result].args[..], function.ty(result)) else { return None };
    let is_pair = |&(shuffle, input): &(Value, Value)| {
        let data = &function[shuffle];
        data.op == Op::SubGroupShuffle && data.flags.has(Flags::ALL_PRESENT) && data.args[0] == input
    };
    let (shuffle, input) = [(a, b), (b, a)].into_iter().find(is_pair)?;
    let index = Some(&function[function[shuffle].args[1]]).filter(|index| index.op == Op::Binary(Binary::Xor))?;
    let bit = function.as_constant(index.args[1]).filter(|&bit| bit.is_power_of_two() && bit < LANES)?;
    let is_lane = polynomial(function, index.args[0], facts, DEEPEST)? == lane_number(facts);
    is_lane.then_some(Exchange { result, shuffle, input, bit })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Variable {
    LocalId(u8),
    LocalSize(u8),
}

/// Each product of variables with its factor, modulo [`LANES`]. A shuffle looks at no more of its index.
#[derive(PartialEq)]
struct Polynomial(BTreeMap<Vec<Variable>, u64>);

impl Polynomial {
    fn of(terms: impl IntoIterator<Item = (Vec<Variable>, u64)>) -> Polynomial {
        let mut sums = BTreeMap::new();
        for (mut variables, factor) in terms {
            variables.sort();
            let sum: &mut u64 = sums.entry(variables).or_default();
            *sum = sum.wrapping_add(factor) % LANES;
        }
        sums.retain(|_, factor| *factor != 0);
        Polynomial(sums)
    }

    fn constant(number: u64) -> Polynomial {
        Polynomial::of([(Vec::new(), number)])
    }

    fn variable(variable: Variable, facts: &Facts) -> Polynomial {
        let size = |dim: u8| facts.read(Header::LOCAL_SIZE + 4 * u32::from(dim), 4);
        let known = match variable {
            Variable::LocalId(dim) => (size(dim) == Some(1)).then_some(0),
            Variable::LocalSize(dim) => size(dim),
        };
        known.map_or_else(|| Polynomial::of([(vec![variable], 1)]), Polynomial::constant)
    }

    fn plus(self, other: Polynomial) -> Polynomial {
        Polynomial::of(self.0.into_iter().chain(other.0))
    }

    fn times(self, other: Polynomial) -> Polynomial {
        let pairs = self.0.iter().flat_map(|ours| other.0.iter().map(move |theirs| (ours, theirs)));
        Polynomial::of(pairs.map(|((ours, a), (theirs, b))| ([&ours[..], theirs].concat(), a * b)))
    }
}

fn lane_number(facts: &Facts) -> Polynomial {
    let variable = |variable| Polynomial::variable(variable, facts);
    (0..3).rev().fold(Polynomial::constant(0), |rows, dim| {
        rows.times(variable(Variable::LocalSize(dim))).plus(variable(Variable::LocalId(dim)))
    })
}

fn polynomial(function: &Function, value: Value, facts: &Facts, depth: u32) -> Option<Polynomial> {
    let (data, depth) = (&function[value], depth.checked_sub(1)?);
    let arg = |index: usize| polynomial(function, data.args[index], facts, depth);
    let constant = || function.as_constant(data.args[1]);
    Some(match data.op {
        _ if data.ty != Type::I32 && data.ty != Type::I64 => return None,
        Op::Const(_) => Polynomial::constant(function.as_constant(value)?),
        Op::Id(Id::Local, dim) => Polynomial::variable(Variable::LocalId(dim), facts),
        Op::Load(_) => {
            let (base, offset) = split_constant(function, data.args[0]);
            let dim = (0..3).find(|&dim| offset == i64::from(Header::LOCAL_SIZE + 4 * u32::from(dim)))?;
            (function[base].op == Op::Launch).then(|| Polynomial::variable(Variable::LocalSize(dim), facts))?
        }
        Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt) => arg(0)?,
        Op::Binary(Binary::And) if constant()? % LANES == LANES - 1 => arg(0)?,
        Op::Binary(Binary::Add) => arg(0)?.plus(arg(1)?),
        Op::Binary(Binary::Mul) => arg(0)?.times(arg(1)?),
        Op::Binary(Binary::Shl) => arg(0)?.times(Polynomial::constant(1 << constant().filter(|&count| count < 32)?)),
        _ => return None,
    })
}
