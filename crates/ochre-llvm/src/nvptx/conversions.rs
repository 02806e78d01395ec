//! Converts floats to integers with the hardware's instructions, which saturate as the IR's do.

use ochre_ir::{Cast, Flags, Op, Scalar, ValueData};

use super::{Nvptx, approximate};
use crate::bindings::{FloatTest::LLVMRealORD, Val};
use crate::lower::Lowering;

/// `None` where the common lowering does as well.
pub fn to_integer<'c>(at: &Lowering<'c, Nvptx>, data: &ValueData, float: Val<'c>) -> Option<Val<'c>> {
    let (from, signed) = (at.function.ty(data.args[0]).scalar, data.op == Op::Cast(Cast::FToS));
    let float = || if signed || from != Scalar::F32 { float } else { with_sign_kept(at, data, float) };
    let may_saturate = !data.flags.has(Flags::IN_RANGE) && !data.flags.has(Flags::UNSATURATED);
    match (from, data.ty.bits()) {
        (Scalar::F32, ..=32) => Some(to_word(at, data, float(), signed)),
        (Scalar::F32, 64) | (Scalar::F64, 32 | 64) if may_saturate => {
            Some(with_long_operand(at, data, float(), signed))
        }
        _ => None,
    }
}

/// NVIDIA's assembler takes `p ? -1.0f : 0.0f` for a converted integer, and may then convert it back to that integer,
/// though an unsigned one has to be 0.
fn with_sign_kept<'c>(at: &Lowering<'c, Nvptx>, data: &ValueData, float: Val<'c>) -> Val<'c> {
    if data.flags.has(Flags::IN_RANGE) { float } else { approximate::hidden(at, data.args[0], float) }
}

/// The conversions from or to 64 bits give no 0 for a NaN.
fn with_long_operand<'c>(at: &Lowering<'c, Nvptx>, data: &ValueData, float: Val<'c>, signed: bool) -> Val<'c> {
    let emit = at.emit;
    let from = if at.function.ty(data.args[0]).scalar == Scalar::F64 { "d" } else { "f" };
    let (sign, to) = (if signed { "" } else { "u" }, if data.ty.bits() == 64 { "ll" } else { "i" });
    let number = emit.select(emit.compare_floats(LLVMRealORD, float, float), float, emit.zero(emit.type_of(float)));
    emit.intrinsic(&format!("llvm.nvvm.{from}2{sign}{to}.rz"), &[], &[number])
}

fn to_word<'c>(at: &Lowering<'c, Nvptx>, data: &ValueData, float: Val<'c>, signed: bool) -> Val<'c> {
    let (emit, bits) = (at.emit, data.ty.bits());
    let mut word = emit.intrinsic(if signed { "llvm.nvvm.f2i.rz" } else { "llvm.nvvm.f2ui.rz" }, &[], &[float]);
    if bits < 32 && !data.flags.has(Flags::UNSATURATED) {
        let most = data.ty.mask() as u32 >> u32::from(signed);
        word = emit.apply(if signed { "llvm.smin" } else { "llvm.umin" }, &[word, emit.i32(most)]);
        if signed {
            word = emit.apply("llvm.smax", &[word, emit.i32(!most)]);
        }
    }
    emit.resize(word, bits, signed)
}
