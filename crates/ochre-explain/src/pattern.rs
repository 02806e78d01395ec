//! Tells why the lanes of an address or of a condition differ, which decides what the user can do about it.

use ochre_ir::analysis::{Shapes, Variation, likely, split_factor, split_offsets};
use ochre_ir::{Binary, Function, Op, Value};

/// The values that are looked at for one condition.
const MOST_VALUES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// Neighbouring work-items are so many bytes apart.
    Stride(i64),
    /// They mostly are, but the index is clamped or wraps round.
    Mostly(i64),
    /// They are apart by a multiple of a number that is not known when compiling, such as the length of a row.
    Rows,
    /// The index is read from memory.
    Indirect,
    Irregular,
}

pub fn of(function: &Function, shapes: &Shapes, address: Value) -> Pattern {
    if let Some(step) = shapes[address].step() {
        return Pattern::Stride(step);
    }
    let (root, offsets, _) = split_offsets(function, address);
    let guess = |&offset: &Value| {
        let (index, scale) = split_factor(function, offset);
        likely::step(function, shapes, index)?.checked_mul(scale)
    };
    let likely = offsets.iter().try_fold(shapes[root].step(), |sum, offset| Some(sum?.checked_add(guess(offset)?)));
    if let Some(step) = likely.flatten().filter(|&step| step != 0) {
        return Pattern::Mostly(step);
    }
    match shapes[address].variation() {
        Some(Variation::Linear) => Pattern::Rows,
        Some(Variation::Loaded) => Pattern::Indirect,
        _ => Pattern::Irregular,
    }
}

/// Whether a condition compares numbers that rise or fall steadily along the lanes.
pub fn is_edge_test(function: &Function, shapes: &Shapes, condition: Value) -> bool {
    let mut work = vec![condition];
    for _ in 0..MOST_VALUES {
        let Some(value) = work.pop() else { return true };
        let data = &function[value];
        let is_widened =
            |arg: Value| matches!(function[arg].op, Op::Cast(_)) && shapes[function[arg].args[0]].step().is_some();
        match data.op {
            Op::Compare(_) if data.args.iter().any(|&arg| starts_again(function, shapes, arg)) => return false,
            _ if !shapes[value].is_varying() => {}
            Op::Compare(_) if data.args.iter().all(|&arg| !shapes[arg].is_varying() || is_widened(arg)) => {}
            Op::Binary(Binary::And | Binary::Or | Binary::Xor) | Op::Select => work.extend(&data.args),
            _ => return false,
        }
    }
    false
}

/// Whether it is a remainder of the id. That may rise steadily within a vector, but its edge comes round again.
fn starts_again(function: &Function, shapes: &Shapes, value: Value) -> bool {
    match function[value].op {
        Op::Cast(_) => starts_again(function, shapes, function[value].args[0]),
        Op::Binary(Binary::And) => shapes[value].spread().any(),
        _ => false,
    }
}
