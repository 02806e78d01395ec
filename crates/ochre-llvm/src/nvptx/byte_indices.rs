//! Picks the byte that indexes a table with one instruction.
//!
//! LLVM makes `table[x >> 8 & 255]` into `table + (x >> 6 & 0x3fc)`: a shift, a mask and an addition, one after another.
//! A permute picks the byte, and one multiplication then scales it and adds the table.

use crate::bindings::{Emitter, Opcode::*, Val};

/// For `prmt`: zeros from the second word, over the byte of the first whose number is added.
const SELECTOR: u32 = 0x4440;

pub fn pick_with_permutes(emit: &Emitter) {
    for address in emit.instructions().into_iter().filter(|instruction| instruction.opcode() == LLVMGetElementPtr) {
        let Some((last, index)) = address.operands().last() else { continue };
        let narrow = index.with_opcode(LLVMZExt).map_or(index, |extension| extension.operand(0));
        let Some((word, byte, scale_log2)) = scaled_byte(emit, narrow) else { continue };
        emit.move_before(address);
        let picked = emit.intrinsic("llvm.nvvm.prmt", &[], &[word, emit.i32(0), emit.i32(SELECTOR + byte)]);
        let picked = if narrow == index { picked } else { emit.cast(LLVMZExt, picked, emit.type_of(index)) };
        address.set_operand(last, emit.binary_with(LLVMShl, picked, scale_log2.into()));
    }
}

/// The word, the number of its byte, and how far left that is shifted, if a value is a masked shift that comes to this.
fn scaled_byte<'c>(emit: &Emitter<'c>, value: Val<'c>) -> Option<(Val<'c>, u32, u32)> {
    let masked = value.with_opcode(LLVMAnd).filter(|_| emit.type_of(value) == emit.int(32))?;
    let (shift, mask) = (masked.operand(0).as_instruction()?, masked.operand(1).as_integer()?);
    let scale_log2 = Some(mask.trailing_zeros()).filter(|&zeros| zeros <= 24 && mask >> zeros == 0xff)?;
    let amount = || shift.operand(1).as_integer().filter(|&amount| amount < 32).map(|amount| amount as u32);
    let lowest_bit = match shift.opcode() {
        LLVMLShr => scale_log2 + amount()?,
        LLVMShl => scale_log2.checked_sub(amount()?)?,
        _ => return None,
    };
    (lowest_bit % 8 == 0 && lowest_bit < 32).then(|| (shift.operand(0), lowest_bit / 8, scale_log2))
}
