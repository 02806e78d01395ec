//! Has a loop test its counter after the step, so that the old value needs no register and no copy.
//!
//! LLVM turns `i + 1 < 256` into `i < 255`, and turns it back only where that test alone ends the loop:
//!
//! ```text
//! while (i < 255 && x < 4)        becomes        while (next < 256 && x < 4)
//! ```
//!
//! A counter that starts at most at its limit, and goes round only while it is below, never wraps. So the two tests agree.

use crate::bindings::{Emitter, Instruction, IntTest::*, Opcode::*, Val};

pub fn test_after_the_step(emit: &Emitter) {
    let is_choice = |it: &Instruction| it.opcode() == LLVMBr && it.operands().count() == 3;
    for branch in emit.instructions().into_iter().filter(is_choice) {
        let Some(both) = branch.operand(0).with_opcode(LLVMAnd) else { continue };
        for (side, test) in both.operands() {
            let Some(test) = test.with_opcode(LLVMICmp) else { continue };
            if let Some((next, limit)) = step(emit, branch, test) {
                emit.move_before(branch);
                let after = emit.compare_with(test.test(), next, limit + 1);
                branch.set_operand(0, emit.binary(LLVMAnd, after, both.operand(1 - side)));
                break;
            }
        }
    }
}

/// The counter's next value and its limit, if `test` has to hold for `branch` to go round its loop.
fn step<'c>(emit: &Emitter<'c>, branch: Instruction<'c>, test: Instruction<'c>) -> Option<(Val<'c>, u64)> {
    let counter = test.operand(0).with_opcode(LLVMPHI).filter(|it| it.operands().count() == 2)?;
    let limit = test.operand(1).as_integer().filter(|&limit| limit < i32::MAX as u64)?;
    let back = (0..2).find(|&index| counter.incoming_label(index) == branch.label())?;
    let next = counter.operand(back).with_opcode(LLVMAdd)?;
    let fits = matches!(test.test(), LLVMIntULT | LLVMIntSLT)
        && emit.type_of(counter.into()) == emit.int(32)
        && branch.successor(0) == counter.label()
        && branch.successor(1) != counter.label()
        && counter.operand(1 - back).as_integer()? <= limit
        && next.operand(0) == counter.into()
        && next.operand(1).as_integer() == Some(1);
    fits.then(|| (next.into(), limit))
}
