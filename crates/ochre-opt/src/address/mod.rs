//! Rewrites each address as `root + variable part + constant`.
//!
//! ```text
//! a[row * n + k + 1]        becomes        (a + 4 * (sext(row) * sext(n) + k64)) + 4
//! ```
//!
//! Neighbours then share one base, the terms that a loop does not change come first and can be hoisted, and a vectorizer
//! sees strides in 64 bits. Arithmetic in 64 bits wraps as addresses do, so it may be regrouped freely. An extension is
//! pushed through 32-bit arithmetic only if that cannot wrap, which is so in two cases:
//!
//! - The instruction promises it. Signed sums and products do, unless the program was built with `-fwrapv`; unsigned
//!   ones and shifts do only where ranges have proved it.
//! - The whole index counts from inside a small object (see [`small`]), and a small constant is taken off it.
//!
//! On the CPU an index that was loaded from memory stays in 32 bits, which a gather can use. On a GPU a sum stays in 32
//! bits unless splitting it frees a constant or a loop's counter.

mod small;
mod terms;
mod widen;

use ochre_ir::analysis::{ControlFlow, Sum};
use ochre_ir::{Binary, Builder, Function, Op, Target, Type, Value};

use crate::context::PassContext;
use crate::dependence::Dependences;
use small::SmallIndices;
use terms::Splitter;
use widen::IndexWidener;

/// The loops must have preheaders and single latches. The result needs simplifying.
pub(crate) fn canonicalize(function: &mut Function, flow: &ControlFlow, context: &PassContext, target: &Target) {
    let small = SmallIndices::new(function, flow, context.facts);
    let dependences = Dependences::new(function, flow);
    let mut widener = IndexWidener::new(function, flow, &dependences, target);
    for &block in flow.cfg.order() {
        let depth = flow.loops.innermost(block).map_or(0, |around| flow.loops.depth(around));
        for value in std::mem::take(&mut function[block].body) {
            let pointers = match function[value].op {
                Op::Load(_) | Op::Store(_) | Op::Atomic { .. } | Op::Zero { .. } | Op::Prefetch => 1,
                Op::Copy { .. } => 2,
                _ => 0,
            };
            for index in 0..pointers {
                let pointer = function[value].args[index];
                let splitter = Splitter {
                    function,
                    dependences: &dependences,
                    small: &small,
                    depth,
                    narrow: target.narrow_integers,
                };
                if let Some((root, sum)) = splitter.split(pointer) {
                    let mut builder = Builder { position: function[value].position, function, block };
                    let rebuild = if target.narrow_integers { rebuild_by_steps } else { rebuild };
                    function[value].args[index] = rebuild(&mut builder, &mut widener, &dependences, root, sum);
                }
            }
            function[block].body.push(value);
        }
    }
    widener.finish(function);
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Where 64-bit arithmetic is dear, one instruction still extends an index, scales it and adds it to a pointer. So each
/// term is a step of its own, and those that change least come first.
fn rebuild_by_steps(
    builder: &mut Builder,
    widener: &mut IndexWidener,
    dependences: &Dependences,
    root: Value,
    mut sum: Sum,
) -> Value {
    sum.terms.sort_by_key(|term| (dependences.of(term.value), term.value));
    let base = sum.terms.iter().fold(root, |pointer, term| {
        let wide = widener.wide(builder, term.value, term.zero_extends);
        let bytes = builder.binary_with_constant(Binary::Mul, wide, term.scale as u64);
        builder.ptr_add(pointer, bytes)
    });
    builder.offset(base, sum.constant)
}

fn rebuild(
    builder: &mut Builder,
    widener: &mut IndexWidener,
    dependences: &Dependences,
    root: Value,
    mut sum: Sum,
) -> Value {
    sum.terms.sort_by_key(|term| (dependences.of(term.value), term.value));
    let unit = sum.terms.iter().fold(0, |unit, term| gcd(term.scale.unsigned_abs(), unit));
    let mut total = None;
    for term in &sum.terms {
        let wide = widener.wide(builder, term.value, term.zero_extends);
        let size = term.scale.unsigned_abs() / unit;
        let scaled = if size == 1 { wide } else { builder.binary_with_constant(Binary::Mul, wide, size) };
        total = Some(match total {
            None if term.scale > 0 => scaled,
            _ => {
                let before = total.unwrap_or_else(|| builder.constant(Type::I64, 0));
                builder.binary(if term.scale > 0 { Binary::Add } else { Binary::Sub }, before, scaled)
            }
        });
    }
    let base = total.map_or(root, |total| {
        let bytes = builder.binary_with_constant(Binary::Mul, total, unit);
        builder.ptr_add(root, bytes)
    });
    builder.offset(base, sum.constant)
}
