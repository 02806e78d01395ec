//! Tells why the lanes of an address or of a condition differ, which decides what the user can do about it.

use ochre_ir::{Binary, Function, Op, Value};

use crate::divergence::Shapes;
use crate::edit::{split_factor, split_offsets};

/// The values that are looked at for one address.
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
        crate::likely::step(function, shapes, index)?.checked_mul(scale)
    };
    let likely = offsets.iter().try_fold(shapes[root].step(), |sum, offset| Some(sum?.checked_add(guess(offset)?)));
    if let Some(step) = likely.flatten().filter(|&step| step != 0) {
        return Pattern::Mostly(step);
    }
    let (mut seen, mut next) = (vec![address], 0);
    let (mut has_rows, mut is_linear) = (false, true);
    while let Some(&value) = seen.get(next).filter(|_| next < MOST_VALUES) {
        next += 1;
        let data = &function[value];
        match data.op {
            Op::Load(_) | Op::Atomic { .. } => return Pattern::Indirect,
            Op::Binary(Binary::Mul | Binary::Shl) => has_rows |= data.args.iter().all(|&arg| !shapes[arg].is_varying()),
            Op::Param | Op::PtrAdd | Op::Cast(_) | Op::Binary(Binary::Add | Binary::Sub) => {}
            _ => is_linear = false,
        }
        for source in data.args.iter().copied().chain(given(function, value)) {
            if shapes[source].is_varying() && !seen.contains(&source) {
                seen.push(source);
            }
        }
    }
    if has_rows && is_linear { Pattern::Rows } else { Pattern::Irregular }
}

/// What the edges pass for a value, if it is a block's parameter.
fn given(function: &Function, value: Value) -> impl Iterator<Item = Value> {
    let blocks = function.blocks.values().filter(move |_| function[value].op == Op::Param);
    blocks.flat_map(|block| block.end.edges()).filter_map(move |edge| {
        edge.args.get(function[edge.block].params.iter().position(|&param| param == value)?).copied()
    })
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
            _ if !shapes[value].is_varying() => {}
            Op::Compare(_) if data.args.iter().all(|&arg| !shapes[arg].is_varying() || is_widened(arg)) => {}
            Op::Binary(Binary::And | Binary::Or | Binary::Xor) | Op::Select => work.extend(&data.args),
            _ => return false,
        }
    }
    false
}
