//! Lets the parts of a tile share the arithmetic of their addresses.
//!
//! The vectors of a row differ only in their first id, so most of their scalars differ by constants:
//!
//! ```text
//! a + 4 * (row + x)        a + 4 * (row + (x + 16))        becomes        p        p + 64
//! ```
//!
//! LLVM does not find that, and would keep a register for each. Sums and constant multiples keep a distance exactly,
//! since they wrap. An extension does so only where nothing wraps, which is known of an index into a small object:
//! those end well short of 2 GiB, so an index near to one that is accessed has not wrapped either.

use ochre_ir::analysis::with_constant;
use ochre_ir::{Binary, Cast, Function, Op, Optimization, Type, Value};

use super::Widener;
use crate::schedule::Part;

/// With the lanes' own steps and an address's constant, this stays within the margin of a small object.
const LARGEST_INDEX_DISTANCE: u64 = 1 << 17;
/// Operands have been rewritten already, so only a region's inputs need more than two steps.
const DEEPEST: u32 = 6;

impl Widener<'_> {
    /// As [`Widener::define`], for what has no effect. A scalar becomes an earlier part's plus a constant if it is that.
    pub(super) fn define_pure(&mut self, value: Value, mut compute: impl FnMut(&mut Self, Part) -> Value) {
        let ty = self.source.ty(value);
        if self.shapes[value].is_varying()
            || ty.is_float()
            || ty == Type::BOOL
            || !self.out.allows(Optimization::SharedAddresses)
        {
            return self.define(value, compute);
        }
        let (is_index, mut first, mut first_of_row) = (self.masked.indices.contains(value), None, None);
        self.define(value, |this, part| {
            let mut own = compute(this, part);
            if let Some(earlier) = if part.along == 0 { first } else { first_of_row }
                && let Some(distance) = this.distance(own, earlier, is_index)
            {
                own = match ty.space() {
                    Some(_) => this.out.b().offset(earlier, distance),
                    None => this.out.b().binary_with_constant(Binary::Add, earlier, distance as u64 & ty.mask()),
                };
            }
            if part.along == 0 {
                (first, first_of_row) = (first.or(Some(own)), Some(own));
            }
            own
        });
    }

    fn distance(&self, a: Value, b: Value, is_index: bool) -> Option<i64> {
        let function = &self.out.function;
        if !is_index {
            return distance(function, a, b, DEEPEST);
        }
        // An earlier part's index may have become a sum itself.
        let (b, further) = split(function, b);
        let [a, b] = [a, b].map(|index| (function[index].op == Op::Cast(Cast::SExt)).then(|| function[index].args[0]));
        let narrow = Type::I32.signed(distance(function, a?, b?, DEEPEST)? as u64 & Type::I32.mask());
        (narrow.unsigned_abs() <= LARGEST_INDEX_DISTANCE).then(|| narrow - further)
    }
}

/// `a - b`, modulo the range of their type, if that is a constant.
fn distance(function: &Function, a: Value, b: Value, depth: u32) -> Option<i64> {
    let ((a, a_added), (b, b_added)) = (split(function, a), split(function, b));
    let (x, y) = (&function[a], &function[b]);
    let of_operand = |at: usize| distance(function, x.args[at], y.args[at], depth - 1);
    let factor = || function.as_constant(x.args[1]).filter(|&own| function.as_constant(y.args[1]) == Some(own));
    let rest = match (x.op, y.op) {
        _ if a == b => 0,
        (Op::Const(a), Op::Const(b)) => a.wrapping_sub(b) as i64,
        _ if depth == 0 || x.op != y.op || x.ty != y.ty => return None,
        (Op::PtrAdd | Op::Binary(Binary::Add), _) => of_operand(0)?.wrapping_add(of_operand(1)?),
        (Op::Binary(Binary::Sub), _) => of_operand(0)?.wrapping_sub(of_operand(1)?),
        (Op::Binary(Binary::Mul), _) if let Some(factor) = factor() => of_operand(0)?.wrapping_mul(factor as i64),
        (Op::Binary(Binary::Shl), _) if let Some(count) = factor() => {
            of_operand(0)? << (count % u64::from(x.ty.bits()))
        }
        (Op::Cast(Cast::Trunc), _) if function.ty(x.args[0]) == function.ty(y.args[0]) => of_operand(0)?,
        (Op::Binary(Binary::Mul | Binary::And), _) if of_operand(0)? == 0 && of_operand(1)? == 0 => 0,
        _ => return None,
    };
    Some(rest.wrapping_add(a_added).wrapping_sub(b_added))
}

/// A value as another, and the constant that is added to that.
fn split(function: &Function, mut value: Value) -> (Value, i64) {
    let mut added = 0i64;
    while matches!(function[value].op, Op::PtrAdd | Op::Binary(Binary::Add))
        && let Some((rest, more)) = with_constant(function, value)
    {
        (value, added) = (rest, added.wrapping_add(more));
    }
    (value, added)
}
