//! Guesses at strides that cannot be proved, and are worth a test at run time.

use crate::analysis::{Shapes, split_factor, split_offsets};
use crate::{Binary, Cast, Function, Op, Value};

/// With shorter rows, a vector is rarely one run or two.
const SHORTEST_ROW: u64 = 8;
const DEEPEST: u32 = 14;

/// The step that a value's lanes have in most vectors.
pub fn step(function: &Function, shapes: &Shapes, value: Value) -> Option<i64> {
    guess(function, shapes, value, DEEPEST)
}

/// The bytes between the lanes of an address in most vectors, if it is a uniform pointer and one index that differs.
pub fn address_step(function: &Function, shapes: &Shapes, address: Value) -> Option<i64> {
    let (root, offsets, _) = split_offsets(function, address);
    let mut differing = offsets.iter().filter(|&&offset| !shapes[offset].is_uniform());
    let (&offset, None) = (differing.next()?, differing.next()) else { return None };
    step(function, shapes, offset).filter(|_| shapes[root].is_uniform())
}

fn guess(function: &Function, shapes: &Shapes, value: Value, depth: u32) -> Option<i64> {
    if let Some(step) = shapes[value].step() {
        return Some(step);
    }
    let (data, depth) = (&function[value], depth.checked_sub(1)?);
    let of = |at: usize| guess(function, shapes, data.args[at], depth);
    // Where one side is a bound or a default, the other is the common case.
    let either = |a: i64, b: i64| if a == 0 || b == 0 || a == b { Some(if a == 0 { b } else { a }) } else { None };
    let (inner, factor) = split_factor(function, value);
    match data.op {
        _ if inner != value => guess(function, shapes, inner, depth)?.checked_mul(factor),
        Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt) | Op::Unary(crate::Unary::Abs) => of(0),
        Op::Binary(Binary::Add) => of(0)?.checked_add(of(1)?),
        Op::Binary(Binary::Sub) => of(0)?.checked_sub(of(1)?),
        Op::Binary(Binary::Mul) => (of(0)? == 0 && of(1)? == 0).then_some(0),
        Op::Binary(Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax) => either(of(0)?, of(1)?),
        Op::Binary(Binary::URem | Binary::SRem | Binary::And | Binary::Or) if of(1)? == 0 => of(0),
        Op::Binary(Binary::And | Binary::Or) if of(0)? == 0 => of(1),
        // A quotient by a row's length is the row, also where it is found by a multiplication and a shift.
        Op::Binary(Binary::LShr | Binary::AShr) if let Some(count) = function.as_constant(data.args[1]) => {
            (of(0)?.unsigned_abs() <= (1 << count.min(62)) / SHORTEST_ROW).then_some(0)
        }
        Op::Binary(Binary::UDiv | Binary::SDiv | Binary::UMulHi | Binary::SMulHi | Binary::LShr | Binary::AShr) => {
            (of(0)?.abs() <= 1 && of(1)? == 0).then_some(0)
        }
        // Numbers that rise steadily pass each other once, as in `x - 1 + (x == 0) * width`.
        Op::Compare(_) => data.args.iter().all(|&arg| shapes[arg].step().is_some()).then_some(0),
        Op::Select => either(of(1)?, of(2)?),
        _ => None,
    }
}
