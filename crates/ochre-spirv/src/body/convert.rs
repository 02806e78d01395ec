//! Conversions of numbers and pointers, and reinterpretations.

use ochre_ir::{self as ir, Binary, Cast, Compare, Flags, Space, Unary, Value, Values};
use smallvec::smallvec;
use spirv::{FPRoundingMode, MemorySemantics, Op};

use super::{Body, Lowered, Operand, Outcome};
use crate::Result;
use crate::types::{Class, Declared, Type, scalar_name};
use crate::words::Instruction;

impl Body<'_, '_> {
    pub(super) fn conversion(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        use Class::{Float, Integer};
        let op = operands.op;
        let (from, to) = match op {
            Op::ConvertFToU | Op::ConvertFToS => (Float, Integer),
            Op::ConvertUToF | Op::ConvertSToF => (Integer, Float),
            Op::FConvert => (Float, Float),
            Op::UConvert | Op::SConvert | Op::SatConvertSToU | Op::SatConvertUToS => (Integer, Integer),
            Op::ConvertFToBF16INTEL | Op::ConvertBF16ToFINTEL => return self.bfloat16(operands, &outcome.ty).map(Some),
            Op::Bitcast => return self.bitcast(operands, &outcome.ty).map(Some),
            _ => return self.pointer_conversion(operands, &outcome.ty),
        };
        let (scalar, width) = outcome.ty.numbers(to)?;
        let parts = self.components(operands, from, width)?;
        let was_signed = matches!(op, Op::ConvertSToF | Op::SConvert | Op::SatConvertSToU);
        let is_signed = matches!(op, Op::ConvertFToS | Op::SConvert | Op::SatConvertUToS);
        let saturates = outcome.decorations.saturated || matches!(op, Op::SatConvertSToU | Op::SatConvertUToS);
        let rounding = outcome.decorations.rounding;
        let converted = self.each(width, |this, at| match (from, to) {
            (_, Float) => this.round_to_float(parts[at], was_signed, scalar, rounding),
            (Float, _) => Ok(this.round_to_integer(parts[at], scalar, is_signed, rounding, saturates)),
            _ => {
                let value = if saturates { this.clamp(parts[at], was_signed, scalar, is_signed) } else { parts[at] };
                Ok(this.resize(value, scalar, was_signed))
            }
        });
        converted.map(Some)
    }

    /// A `bfloat16` is the upper half of a `float`, in a 16-bit integer.
    fn bfloat16(&mut self, operands: &mut Instruction, ty: &Type) -> Result<Values> {
        let narrows = operands.op == Op::ConvertFToBF16INTEL;
        let from = Type::number(if narrows { ir::Type::F32 } else { ir::Type::I16 }, ty.parts().len());
        let parts = self.operand_of(operands, &from)?;
        self.each(parts.len(), |this, at| {
            let mut builder = this.build();
            if !narrows {
                let wide = builder.cast(Cast::ZExt, ir::Type::I32, parts[at]);
                let bits = builder.binary_with_constant(Binary::Shl, wide, 16);
                return Ok(builder.cast(Cast::Bits, ir::Type::F32, bits));
            }
            // To nearest, with ties to even. A NaN is made quiet instead, so that it keeps a bit of its fraction.
            let bits = builder.cast(Cast::Bits, ir::Type::I32, parts[at]);
            let upper = builder.binary_with_constant(Binary::LShr, bits, 16);
            let odd = builder.binary_with_constant(Binary::And, upper, 1);
            let half = builder.binary_with_constant(Binary::Add, odd, 0x7fff);
            let (rounded, quiet) =
                (builder.binary(Binary::Add, bits, half), builder.binary_with_constant(Binary::Or, bits, 0x40_0000));
            let is_nan = builder.compare(Compare::FNe, parts[at], parts[at]);
            let chosen = builder.select(is_nan, quiet, rounded);
            let upper = builder.binary_with_constant(Binary::LShr, chosen, 16);
            Ok(builder.cast(Cast::Trunc, ir::Type::I16, upper))
        })
    }

    /// An integer at another width. Constants stay constants.
    pub(super) fn resize(&mut self, value: Value, to: ir::Type, signed: bool) -> Value {
        let from = self.ty(value);
        let cast = match from.bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Greater => Cast::Trunc,
            std::cmp::Ordering::Less if signed => Cast::SExt,
            std::cmp::Ordering::Less => Cast::ZExt,
        };
        match self.function.as_constant(value) {
            Some(bits) => self.constant(to, ir::eval::cast(cast, from, to, bits)),
            None => self.build().cast(cast, to, value),
        }
    }

    pub(super) fn is_nonzero(&mut self, value: Value) -> Value {
        let zero = self.constant(self.ty(value), 0);
        self.build().compare(Compare::Ne, value, zero)
    }

    /// Brings an integer into the range of another type.
    fn clamp(&mut self, mut value: Value, was_signed: bool, to: ir::Type, is_signed: bool) -> Value {
        let range = |ty: ir::Type, signed: bool| match i128::from(ty.mask()) {
            all if signed => (-(all / 2) - 1, all / 2),
            all => (0, all),
        };
        let ((least, most), (low, high)) = (range(self.ty(value), was_signed), range(to, is_signed));
        if least < low {
            value = self.build().binary_with_constant(Binary::SMax, value, low as u64);
        }
        if most > high {
            let min = if was_signed { Binary::SMin } else { Binary::UMin };
            value = self.build().binary_with_constant(min, value, high as u64);
        }
        value
    }

    fn round_to_integer(
        &mut self,
        mut value: Value,
        to: ir::Type,
        signed: bool,
        rounding: Option<FPRoundingMode>,
        saturates: bool,
    ) -> Value {
        match rounding {
            Some(FPRoundingMode::RTE) => value = self.build().unary(Unary::Rint, value),
            Some(FPRoundingMode::RTP) => value = self.build().unary(Unary::Ceil, value),
            Some(FPRoundingMode::RTN) => value = self.build().unary(Unary::Floor, value),
            Some(FPRoundingMode::RTZ) | None => {}
        }
        let op = if signed { Cast::FToS } else { Cast::FToU };
        let is_open = !saturates && !self.unit.options.settings.reproducible;
        self.emit(ir::Op::Cast(op), to, if is_open { Flags::of_open_conversion(op, to) } else { Flags::NONE }, &[value])
    }

    /// `signed` is for a value that is an integer.
    pub(super) fn round_to_float(
        &mut self,
        value: Value,
        signed: bool,
        to: ir::Type,
        rounding: Option<FPRoundingMode>,
    ) -> Result<Value> {
        let from = self.ty(value);
        let is_exact = from == to || from.bits() < to.bits();
        let suffix = match rounding.filter(|_| !is_exact) {
            _ if from == to => return Ok(value),
            Some(FPRoundingMode::RTZ) => "rtz",
            Some(FPRoundingMode::RTP) => "rtp",
            Some(FPRoundingMode::RTN) => "rtn",
            Some(FPRoundingMode::RTE) | None => {
                let from_integer = if signed { Cast::SToF } else { Cast::UToF };
                return Ok(self.build().cast(if from.is_float() { Cast::FConvert } else { from_integer }, to, value));
            }
        };
        self.scalar_function(&format!("__convert_{}_{suffix}", scalar_name(to, false)), &[value], signed)
    }

    /// A pointer as one into another space, by way of the generic one.
    pub(super) fn in_space(&mut self, mut pointer: Value, space: Space) -> Value {
        for step in [Space::Generic, space] {
            if ![Some(step), Some(space)].contains(&self.ty(pointer).space()) {
                pointer = self.build().cast(Cast::Space, ir::Type::ptr(step), pointer);
            }
        }
        pointer
    }

    fn pointer_conversion(&mut self, operands: &mut Instruction, ty: &Type) -> Lowered {
        Ok(Some(smallvec![match operands.op {
            Op::ConvertUToPtr => {
                let bits = self.unsigned(operands, ir::Type::I64)?;
                self.build().cast(Cast::IntToPtr, ir::Type::ptr(ty.space()?), bits)
            }
            Op::ConvertPtrToU => {
                let pointer = self.address(operands)?.0.pointer;
                let bits = self.build().cast(Cast::PtrToInt, ir::Type::I64, pointer);
                self.resize(bits, ty.numbers(Class::Integer)?.0, false)
            }
            Op::PtrCastToGeneric | Op::GenericCastToPtr => {
                let pointer = self.address(operands)?.0.pointer;
                self.in_space(pointer, ty.space()?)
            }
            Op::GenericCastToPtrExplicit => {
                let space = ty.space()?;
                require!(
                    !matches!(space, Space::Generic | Space::Constant),
                    "a generic pointer cannot be cast to {ty}"
                );
                let (pointer, is_inside) = self.test_space(operands, space)?;
                let (converted, null) = (self.in_space(pointer, space), self.constant(ir::Type::ptr(space), 0));
                self.build().select(is_inside, converted, null)
            }
            Op::GenericPtrMemSemantics => {
                let is_local = self.test_space(operands, Space::Local)?.1;
                let masks = [MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY];
                let [local, global] = masks.map(|mask| self.constant(ir::Type::I32, mask.bits().into()));
                self.build().select(is_local, local, global)
            }
            _ => return Ok(None),
        }]))
    }

    /// Takes a generic pointer, and also gives whether it points into a space.
    fn test_space(&mut self, operands: &mut Instruction, space: Space) -> Result<(Value, Value)> {
        let pointer = self.address(operands)?.0.pointer;
        let pointer = self.in_space(pointer, Space::Generic);
        Ok((pointer, self.emit(ir::Op::InSpace(space), ir::Type::BOOL, Flags::NONE, &[pointer])))
    }

    fn bitcast(&mut self, operands: &mut Instruction, to: &Type) -> Result<Values> {
        let Operand { ty: from, mut parts, .. } = self.operand(operands)?;
        let has_bits = |ty: &Type| match ty.kind {
            Declared::Number(scalar, _) => scalar != ir::Type::BOOL,
            Declared::Image(..) | Declared::SampledImage(..) => false,
            _ => !ty.is_aggregate() && !ty.parts().is_empty(),
        };
        if from.fits(to) {
            return Ok(parts);
        } else if from.odd_bits.or(to.odd_bits).is_some() {
            return self.bitcast_odd(&from, &parts, to);
        }
        require!(has_bits(&from) && has_bits(to), "a value of type {from} cannot be cast to {to}");
        let (wanted, width) = (to.parts()[0], to.parts().len());
        match (self.ty(parts[0]).space(), wanted.space()) {
            (Some(_), Some(space)) => return Ok(smallvec![self.in_space(parts[0], space)]),
            (Some(_), None) => parts[0] = self.build().cast(Cast::PtrToInt, ir::Type::I64, parts[0]),
            (None, Some(_)) => {
                let bits = self.reinterpret(&parts, ir::Type::I64, 1)?[0];
                return Ok(smallvec![self.build().cast(Cast::IntToPtr, wanted, bits)]);
            }
            (None, None) => {}
        }
        self.reinterpret(&parts, wanted, width)
    }

    /// A number's bits as another type of the same size.
    pub(super) fn same_bits(&mut self, value: Value, to: ir::Type) -> Value {
        if self.ty(value) == to { value } else { self.build().cast(Cast::Bits, to, value) }
    }

    /// The same bytes, in little-endian order, as `width` components of type `to`.
    pub(super) fn reinterpret(&mut self, parts: &[Value], to: ir::Type, width: usize) -> Result<Values> {
        let (from_bits, to_bits) = (self.ty(parts[0]).bits() as usize, to.bits() as usize);
        let (given, wanted) = (from_bits * parts.len(), to_bits * width);
        require!(given == wanted, "the operand has {given} bits, and the result {wanted}");
        let (source, target) = (ir::Type::int(from_bits as u32), ir::Type::int(to.bits()));
        self.each(width, |this, at| {
            let pieces = &parts[at * to_bits / from_bits..];
            if from_bits == to_bits {
                return Ok(this.same_bits(pieces[0], to));
            }
            let mut bits = this.same_bits(pieces[0], source);
            if let shift @ 1.. = at * to_bits % from_bits {
                bits = this.build().binary_with_constant(Binary::LShr, bits, shift as u64);
            }
            bits = this.resize(bits, target, false);
            for (shift, &piece) in (0..to_bits).step_by(from_bits).zip(pieces).skip(1) {
                let piece = this.same_bits(piece, source);
                let piece = this.resize(piece, target, false);
                let piece = this.build().binary_with_constant(Binary::Shl, piece, shift as u64);
                bits = this.build().binary(Binary::Or, bits, piece);
            }
            Ok(this.same_bits(bits, to))
        })
    }
}
