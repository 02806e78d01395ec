//! Integers of fewer than 64 bits whose width is not one of OpenCL's (`SPV_INTEL_arbitrary_precision_integers`).
//!
//! LLVM makes them of bit-fields, short copies and the selectors of switches. Each is held in the next wider type of
//! the IR, with zeros above its own bits. An instruction that takes it as signed gets it with its sign extended, and
//! every result is cut to its bits again. That is right only for the instructions that [`Reading::of`] lists.

use ochre_ir::{self as ir, Binary, Value, Values};
use smallvec::smallvec;
use spirv::{Op, OpenclStd100Op as Std};

use super::memory::Pointee;
use super::{Body, Operand, Outcome};
use crate::Result;
use crate::types::Type;
use crate::words::Instruction;

/// How an instruction takes such integers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Unsigned,
    Signed,
    /// Its result would depend on the width of the type that holds them.
    Refused,
}

impl Reading {
    /// The instruction's operands start after its result.
    pub fn of(instruction: Instruction, outcome: &Outcome) -> Reading {
        use Op::*;
        match instruction.op {
            _ if outcome.decorations.saturated => Reading::Refused,
            Undef | Load | Store | Bitcast | CopyObject | Select | FunctionCall | ExpectKHR | CompositeConstruct
            | CompositeExtract | CompositeInsert | VectorShuffle | UConvert | ConvertUToF | ConvertFToU
            | ConvertFToS | IAdd | ISub | IMul | SNegate | UDiv | UMod | Not | BitwiseAnd | BitwiseOr | BitwiseXor
            | ShiftLeftLogical | ShiftRightLogical | BitCount | IEqual | INotEqual | ULessThan | ULessThanEqual
            | UGreaterThan | UGreaterThanEqual => Reading::Unsigned,
            SConvert
            | ConvertSToF
            | SDiv
            | SRem
            | SMod
            | ShiftRightArithmetic
            | SLessThan
            | SLessThanEqual
            | SGreaterThan
            | SGreaterThanEqual
            | AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | InBoundsPtrAccessChain => Reading::Signed,
            ExtInst => match instruction.rest.get(1).copied().and_then(Std::from_u32) {
                Some(Std::u_min | Std::u_max | Std::popcount) => Reading::Unsigned,
                Some(Std::s_min | Std::s_max | Std::s_abs) => Reading::Signed,
                _ => Reading::Refused,
            },
            _ => Reading::Refused,
        }
    }
}

/// The offsets and sizes of the accesses that move an integer of so many bits, and no byte after it.
fn pieces(bits: u32) -> impl Iterator<Item = (u64, ir::Type)> {
    let bytes = bits.div_ceil(8);
    let sizes = [8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0);
    sizes.map(move |size| ((bytes & !(2 * size - 1)).into(), ir::Type::int(8 * size)))
}

impl Body<'_, '_> {
    /// An operand as the instruction at hand takes it.
    pub(super) fn read_odd(&mut self, mut operand: Operand) -> Result<Operand> {
        let Some(bits) = operand.ty.odd_bits else { return Ok(operand) };
        require!(self.reading != Reading::Refused, "the device does not have this instruction for {}", operand.ty);
        let is_signed = self.reading == Reading::Signed;
        for part in operand.parts.iter_mut().filter(|_| is_signed) {
            let spare = u64::from(self.ty(*part).bits() - bits);
            let high = self.build().binary_with_constant(Binary::Shl, *part, spare);
            *part = self.build().binary_with_constant(Binary::AShr, high, spare);
        }
        Ok(operand)
    }

    /// Clears what lies above the bits of the result of the instruction at hand.
    pub(super) fn cut_odd(&mut self, mut result: Operand) -> Result<Operand> {
        let Some(bits) = result.ty.odd_bits else { return Ok(result) };
        require!(self.reading != Reading::Refused, "the device does not have this instruction for {}", result.ty);
        for part in &mut result.parts {
            *part = self.build().binary_with_constant(Binary::And, *part, (1 << bits) - 1);
        }
        Ok(result)
    }

    pub(super) fn load_odd(&mut self, from: Pointee, bits: u32, holder: ir::Type) -> Values {
        let mut whole = self.constant(holder, 0);
        for (offset, ty) in pieces(bits) {
            let Pointee { pointer, access } = self.further(from, offset);
            let piece = self.build().load(ty, pointer, access);
            let piece = self.resize(piece, holder, false);
            let piece = self.build().binary_with_constant(Binary::Shl, piece, 8 * offset);
            whole = self.build().binary(Binary::Or, whole, piece);
        }
        smallvec![whole]
    }

    pub(super) fn store_odd(&mut self, to: Pointee, bits: u32, value: Value) {
        for (offset, ty) in pieces(bits) {
            let piece = self.build().binary_with_constant(Binary::LShr, value, 8 * offset);
            let (piece, Pointee { pointer, access }) = (self.resize(piece, ty, false), self.further(to, offset));
            self.build().store(pointer, piece, access);
        }
    }

    /// Between one such integer and a vector with as many bits, such as 24 of them and a `uchar3`.
    pub(super) fn bitcast_odd(&mut self, from: &Type, parts: &[Value], to: &Type) -> Result<Values> {
        let bits = |ty: &Type| ty.parts().iter().map(|part| ty.odd_bits.unwrap_or(part.bits())).sum::<u32>();
        let (odd, vector) = if from.odd_bits.is_some() { (from, to) } else { (to, from) };
        let is_vector = vector.odd_bits.is_none() && vector.parts().len() > 1 && vector.parts()[0] != ir::Type::BOOL;
        require!(
            is_vector && odd.parts().len() == 1 && bits(from) == bits(to),
            "a value of type {from} cannot be cast to {to}"
        );
        let (holder, component) = (odd.parts()[0], vector.parts()[0]);
        let padded = (holder.bits() / component.bits()) as usize;
        if from.odd_bits.is_some() {
            return Ok(self.reinterpret(parts, component, padded)?[..to.parts().len()].into());
        }
        let mut parts = Values::from(parts);
        parts.resize(padded, self.constant(component, 0));
        self.reinterpret(&parts, holder, 1)
    }
}
