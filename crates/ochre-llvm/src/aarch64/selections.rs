//! Keeps a choice between a float and a constant from becoming a minimum or a maximum.
//!
//! LLVM's code generator turns `x < c ? x : c` into `fminnm`. That gives -0 for an `x` of -0 and a `c` of +0, and a NaN
//! for an `x` that is a signalling one, where the choice is `c`. It needs to see the constant in the comparison, so a
//! `freeze`, which costs no instruction, hides it there. Branches count too, since it makes selections of them.

use rustc_hash::FxHashSet;

use crate::bindings::{Emitter, Opcode::*, Val};

pub fn hide_bounds(emit: &Emitter) {
    let instructions = emit.instructions();
    let choices = instructions.iter().filter(|instruction| matches!(instruction.opcode(), LLVMSelect | LLVMPHI));
    let chosen: FxHashSet<Val> = choices.flat_map(|choice| choice.operands()).map(|(_, operand)| operand).collect();
    for &comparison in instructions.iter().filter(|instruction| instruction.opcode() == LLVMFCmp) {
        for (at, bound) in comparison.operands() {
            if bound.is_constant_outside_globals() && chosen.contains(&comparison.operand(1 - at)) {
                emit.move_before(comparison);
                comparison.set_operand(at, emit.freeze(bound));
            }
        }
    }
}
