//! The instructions of AArch64. NEON has no masks and no gathers, so those accesses are made lane by lane.

mod features;
mod linking;
mod selections;

use ochre_ir::{Cast, Flags, Op, Scalar, Unary, ValueData};

use crate::bindings::{Emitter, Opcode::*, Val};
use crate::dot_products::{self, DotProduct};
use crate::lower::Lowering;
use crate::processor::cpu::Cpu;
use crate::processor::{InstructionSet, Processor, masks, permute};
pub use features::ARCHITECTURE;

const REGISTER_BITS: u32 = 128;
const WORDS: u32 = REGISTER_BITS / 32;
/// One instruction looks bytes up in a table of up to so many registers.
const TABLE_REGISTERS: usize = 4;

pub struct Aarch64(pub Cpu);

impl InstructionSet for Aarch64 {
    /// Every processor converts halves. Where it cannot compute with them, the optimiser has left nothing else.
    const NATIVE_HALF: bool = true;

    fn instruction<'c>(
        &self,
        at: &Lowering<'c, Processor<Self>>,
        data: &ValueData,
        args: &[Val<'c>],
    ) -> Result<Option<Val<'c>>, String> {
        Ok(Some(match data.op {
            Op::Unary(op @ (Unary::EstimateRecip | Unary::EstimateRsqrt)) if data.ty.scalar == Scalar::F32 => {
                in_registers(at.emit, args[0], |x| estimate(at.emit, op, x))
            }
            Op::Cast(op @ (Cast::FToS | Cast::FToU)) if !data.flags.has(Flags::IN_RANGE) => {
                let (bits, signed) = (data.ty.bits(), op == Cast::FToS);
                let limit = if data.flags.has(Flags::UNSATURATED) { 32 } else { bits };
                let from = at.function.ty(data.args[0]).bits();
                at.emit.resize(saturate(at.emit, args[0], from, limit, signed), bits, signed)
            }
            _ => return Ok(None),
        }))
    }

    fn look_up<'c>(&self, emit: &Emitter<'c>, registers: &[Val<'c>], indices: Val<'c>, _: u32) -> Option<Val<'c>> {
        (registers.len() <= TABLE_REGISTERS).then(|| {
            let bytes = emit.vector(emit.int(8), REGISTER_BITS / 8);
            let indices = permute::bytes_of_words(emit, indices, WORDS * registers.len() as u32);
            let args = Vec::from_iter(registers.iter().chain([&indices]).map(|&arg| emit.reinterpret(arg, bytes)));
            let found = emit.intrinsic(&format!("llvm.aarch64.neon.tbl{}", registers.len()), &[bytes], &args);
            emit.reinterpret(found, emit.type_of(indices))
        })
    }

    fn finish(&self, emit: &Emitter) {
        if self.0.has("dotprod") {
            let has_mixed_signs = self.0.has("i8mm");
            dot_products::join(emit, |_, [a, b]| a == b || has_mixed_signs, dot_product);
        }
        selections::hide_bounds(emit);
        masks::widen(emit);
    }
}

/// Applies `work` to each register's worth of 32-bit lanes. A scalar stays one.
fn in_registers<'c>(emit: &Emitter<'c>, value: Val<'c>, work: impl FnMut(Val<'c>) -> Val<'c>) -> Val<'c> {
    emit.in_pieces(value, emit.lanes(value).next_power_of_two().min(WORDS), work)
}

/// NEON's estimates have 8 bits and the IR promises 11, so each gets a step of Newton's method.
fn estimate<'c>(emit: &Emitter<'c>, op: Unary, x: Val<'c>) -> Val<'c> {
    let is_root = op == Unary::EstimateRsqrt;
    let family = if is_root { "llvm.aarch64.neon.frsqrt" } else { "llvm.aarch64.neon.frecp" };
    let rough = emit.apply(&format!("{family}e"), &[x]);
    // The estimate's own square could leave the range of floats.
    let factor = if is_root { emit.binary(LLVMFMul, x, rough) } else { x };
    emit.binary(LLVMFMul, rough, emit.apply(&format!("{family}s"), &[factor, rough]))
}

/// Converts a float of `from` bits to an integer of `bits`. The instruction saturates, but keeps the width of its lanes.
fn saturate<'c>(emit: &Emitter<'c>, float: Val<'c>, from: u32, bits: u32, signed: bool) -> Val<'c> {
    let width = from.max(bits).max(32);
    let float = emit.cast_lanes(LLVMFPExt, float, emit.float(width));
    let ty = emit.shaped(emit.int(width), float);
    let name = if signed { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" };
    let wide = emit.intrinsic(name, &[ty, emit.type_of(float)], &[float]);
    let most = u64::MAX >> (64 - bits + u32::from(signed));
    let limit = |name, value, bound| emit.apply(name, &[value, emit.integer(ty, bound)]);
    let clamped = match signed {
        _ if bits == width => wide,
        true => limit("llvm.smax", limit("llvm.smin", wide, most), !most),
        false => limit("llvm.umin", wide, most),
    };
    emit.resize(clamped, bits, signed)
}

fn dot_product<'c>(emit: &Emitter<'c>, DotProduct { sum, words, signed }: DotProduct<'c>) -> Val<'c> {
    let (name, words) = match signed {
        [true, true] => ("sdot", words),
        [false, false] => ("udot", words),
        [false, true] => ("usdot", words),
        [true, false] => ("usdot", [words[1], words[0]]),
    };
    let (bytes, mut first) = (emit.vector(emit.int(8), REGISTER_BITS / 8), 0);
    emit.in_pieces(sum, WORDS, |sum| {
        let [a, b] = words.map(|word| emit.reinterpret(emit.slice(word, first, WORDS), bytes));
        first += WORDS;
        emit.intrinsic(&format!("llvm.aarch64.neon.{name}"), &[emit.type_of(sum), bytes], &[sum, a, b])
    })
}
