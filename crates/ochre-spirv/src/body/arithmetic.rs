//! Arithmetic, bit operations and comparisons, which work on each component by itself.

use ochre_ir::{self as ir, Binary, Cast, Compare, Flags, Unary, Value, Values};
use smallvec::smallvec;
use spirv::{Op, PackedVectorFormat};

use super::{Body, Lowered, Outcome};
use crate::Result;
use crate::types::{Class, Declared, Type, number_name, scalar_name};
use crate::words::Instruction;

fn binary(op: Op) -> Option<(Class, Binary)> {
    use Class::*;
    Some(match op {
        Op::IAdd => (Integer, Binary::Add),
        Op::ISub => (Integer, Binary::Sub),
        Op::IMul => (Integer, Binary::Mul),
        Op::SDiv => (Integer, Binary::SDiv),
        Op::UDiv => (Integer, Binary::UDiv),
        Op::SRem => (Integer, Binary::SRem),
        Op::UMod => (Integer, Binary::URem),
        Op::BitwiseAnd => (Integer, Binary::And),
        Op::BitwiseOr => (Integer, Binary::Or),
        Op::BitwiseXor => (Integer, Binary::Xor),
        Op::ShiftLeftLogical => (Integer, Binary::Shl),
        Op::ShiftRightLogical => (Integer, Binary::LShr),
        Op::ShiftRightArithmetic => (Integer, Binary::AShr),
        Op::LogicalAnd => (Bool, Binary::And),
        Op::LogicalOr => (Bool, Binary::Or),
        Op::LogicalNotEqual => (Bool, Binary::Xor),
        Op::FAdd => (Float, Binary::FAdd),
        Op::FSub => (Float, Binary::FSub),
        Op::FMul | Op::VectorTimesScalar => (Float, Binary::FMul),
        Op::FDiv => (Float, Binary::FDiv),
        _ => return None,
    })
}

/// A comparison, whether its operands change places, and whether its result is negated.
fn comparison(op: Op) -> Option<(Class, Compare, bool, bool)> {
    use Class::*;
    Some(match op {
        Op::IEqual => (Integer, Compare::Eq, false, false),
        Op::INotEqual => (Integer, Compare::Ne, false, false),
        Op::SLessThan => (Integer, Compare::SLt, false, false),
        Op::SLessThanEqual => (Integer, Compare::SLe, false, false),
        Op::SGreaterThan => (Integer, Compare::SLt, true, false),
        Op::SGreaterThanEqual => (Integer, Compare::SLe, true, false),
        Op::ULessThan => (Integer, Compare::ULt, false, false),
        Op::ULessThanEqual => (Integer, Compare::ULe, false, false),
        Op::UGreaterThan => (Integer, Compare::ULt, true, false),
        Op::UGreaterThanEqual => (Integer, Compare::ULe, true, false),
        Op::FOrdEqual => (Float, Compare::FEq, false, false),
        Op::FUnordNotEqual => (Float, Compare::FNe, false, false),
        Op::FOrdLessThan => (Float, Compare::FLt, false, false),
        Op::FOrdLessThanEqual => (Float, Compare::FLe, false, false),
        Op::FOrdGreaterThan => (Float, Compare::FLt, true, false),
        Op::FOrdGreaterThanEqual => (Float, Compare::FLe, true, false),
        Op::FUnordGreaterThanEqual => (Float, Compare::FLt, false, true),
        Op::FUnordGreaterThan => (Float, Compare::FLe, false, true),
        Op::FUnordLessThanEqual => (Float, Compare::FLt, true, true),
        Op::FUnordLessThan => (Float, Compare::FLe, true, true),
        _ => return None,
    })
}

/// The library's function for a test of floating-point numbers, its number of operands, and whether it is negated.
fn predicate(op: Op) -> Option<(&'static str, usize, bool)> {
    Some(match op {
        Op::IsNan => ("isnan", 1, false),
        Op::IsInf => ("isinf", 1, false),
        Op::IsFinite => ("isfinite", 1, false),
        Op::IsNormal => ("isnormal", 1, false),
        Op::SignBitSet => ("signbit", 1, false),
        Op::Ordered => ("isordered", 2, false),
        Op::Unordered => ("isunordered", 2, false),
        Op::LessOrGreater | Op::FOrdNotEqual => ("islessgreater", 2, false),
        Op::FUnordEqual => ("islessgreater", 2, true),
        _ => return None,
    })
}

impl Body<'_, '_> {
    pub(super) fn arithmetic(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        let ty = &outcome.ty;
        if let Some((class, op)) = binary(operands.op) {
            return self.binary(operands, outcome, class, op).map(Some);
        }
        Ok(Some(match operands.op {
            Op::SNegate => self.map(operands, ty, Class::Integer, |this, a| {
                let (zero, flags) = (this.constant(this.ty(a), 0), this.flags(Binary::Sub, this.ty(a), outcome));
                this.emit(ir::Op::Binary(Binary::Sub), this.ty(a), flags, &[zero, a])
            })?,
            Op::FNegate => self.map(operands, ty, Class::Float, |this, a| {
                this.emit(ir::Op::Unary(Unary::FNeg), this.ty(a), Flags::NONE, &[a])
            })?,
            Op::Not => self.map(operands, ty, Class::Integer, |this, a| this.build().not(a))?,
            Op::LogicalNot => self.map(operands, ty, Class::Bool, |this, a| this.build().not(a))?,
            Op::BitReverse => {
                self.map(operands, ty, Class::Integer, |this, a| this.build().unary(Unary::BitReverse, a))?
            }
            Op::LogicalEqual => {
                let differences = self.binary(operands, outcome, Class::Bool, Binary::Xor)?;
                differences.into_iter().map(|differs| self.build().not(differs)).collect()
            }
            Op::BitCount => {
                let (scalar, width) = ty.numbers(Class::Integer)?;
                let bits = self.components(operands, Class::Integer, width)?;
                self.each(width, |this, at| {
                    let count = this.build().unary(Unary::Popcount, bits[at]);
                    Ok(this.resize(count, scalar, false))
                })?
            }
            Op::Any | Op::All => {
                let op = if operands.op == Op::Any { Binary::Or } else { Binary::And };
                self.numbers(operands, Class::Bool)?
                    .into_iter()
                    .reduce(|a, b| self.build().binary(op, a, b))
                    .into_iter()
                    .collect()
            }
            Op::SMod | Op::FMod | Op::FRem => self.remainder(operands, ty)?,
            Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => self.bit_field(operands, ty)?,
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => self.two_halves(operands, ty)?,
            Op::Dot => self.float_dot(operands)?,
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                smallvec![self.integer_dot(operands, ty)?]
            }
            _ => return Ok(None),
        }))
    }

    fn map(
        &mut self,
        operands: &mut Instruction,
        ty: &Type,
        class: Class,
        apply: impl Fn(&mut Self, Value) -> Value,
    ) -> Result<Values> {
        ty.numbers(class)?;
        Ok(self.operand_of(operands, ty)?.into_iter().map(|part| apply(self, part)).collect())
    }

    fn binary(&mut self, operands: &mut Instruction, outcome: &Outcome, class: Class, op: Binary) -> Result<Values> {
        let (scalar, width) = outcome.ty.numbers(class)?;
        let a = self.operand_of(operands, &outcome.ty)?;
        let b = match op {
            Binary::Shl | Binary::LShr | Binary::AShr => {
                let counts = self.components(operands, class, width)?;
                counts.into_iter().map(|count| self.resize(count, scalar, false)).collect()
            }
            _ if operands.op == Op::VectorTimesScalar => {
                smallvec![self.operand_of(operands, &Type::number(scalar, 1))?[0]; width]
            }
            _ => self.operand_of(operands, &outcome.ty)?,
        };
        let flags = self.flags(op, scalar, outcome);
        let results = self.each(width, |this, at| Ok(this.emit(ir::Op::Binary(op), scalar, flags, &[a[at], b[at]])))?;
        if class == Class::Float && !outcome.decorations.no_contraction {
            self.contractible.extend(&results);
        }
        Ok(results)
    }

    fn flags(&self, op: Binary, scalar: ir::Type, outcome: &Outcome) -> Flags {
        let options = self.unit.options;
        let may_approximate = !options.correctly_rounded && !options.settings.reproducible;
        match op {
            Binary::FDiv if scalar == ir::Type::F32 && may_approximate => Flags::APPROXIMATE,
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl
                if outcome.decorations.no_signed_wrap && scalar.bits() >= 32 && outcome.ty.odd_bits.is_none() =>
            {
                Flags::NO_SIGNED_WRAP
            }
            _ => Flags::NONE,
        }
    }

    /// `OpFRem` has the sign of the dividend, and the other two that of the divisor.
    fn remainder(&mut self, operands: &mut Instruction, ty: &Type) -> Result<Values> {
        let op = operands.op;
        let (scalar, width) = ty.numbers(if op == Op::SMod { Class::Integer } else { Class::Float })?;
        let (a, b, zero) = (self.operand_of(operands, ty)?, self.operand_of(operands, ty)?, self.constant(scalar, 0));
        self.each(width, |this, at| {
            let (rest, less, unequal, add) = match op {
                Op::SMod => (this.build().binary(Binary::SRem, a[at], b[at]), Compare::SLt, Compare::Ne, Binary::Add),
                _ => (this.scalar_function("fmod", &[a[at], b[at]], false)?, Compare::FLt, Compare::FNe, Binary::FAdd),
            };
            if op == Op::FRem {
                return Ok(rest);
            }
            let mut builder = this.build();
            let [rest_is_negative, divisor_is_negative] = [rest, b[at]].map(|it| builder.compare(less, it, zero));
            let signs_differ = builder.binary(Binary::Xor, rest_is_negative, divisor_is_negative);
            let is_nonzero = builder.compare(unequal, rest, zero);
            let (is_wrong, moved) =
                (builder.binary(Binary::And, signs_differ, is_nonzero), builder.binary(add, rest, b[at]));
            let result = builder.select(is_wrong, moved, rest);
            Ok(if op == Op::FMod { builder.binary(Binary::CopySign, result, b[at]) } else { result })
        })
    }

    fn bit_field(&mut self, operands: &mut Instruction, ty: &Type) -> Result<Values> {
        let (scalar, width) = ty.numbers(Class::Integer)?;
        let (name, count) = match operands.op {
            Op::BitFieldInsert => ("bitfield_insert", 2),
            Op::BitFieldSExtract => ("bitfield_extract_signed", 1),
            _ => ("bitfield_extract_unsigned", 1),
        };
        let vectors = (0..count).map(|_| self.operand_of(operands, ty)).collect::<Result<Vec<_>>>()?;
        let field = [self.unsigned(operands, ir::Type::I32)?, self.unsigned(operands, ir::Type::I32)?];
        let params = [&vec![scalar_name(scalar, false); count][..], &["uint"; 2]].concat();
        self.each(width, |this, at| {
            let args: Values = vectors.iter().map(|vector| vector[at]).chain(field).collect();
            this.library_value(name, &params, &args)
        })
    }

    /// The instructions that give a struct of a low and a high half.
    fn two_halves(&mut self, operands: &mut Instruction, ty: &Type) -> Result<Values> {
        let half = ty.member(0)?.0;
        let (scalar, _) = half.numbers(Class::Integer)?;
        let is_pair = matches!(&ty.kind, Declared::Struct(members) if members.len() == 2 && members[1].0.fits(&half));
        require!(is_pair, "the result has to be a struct of two members of one type");
        let (a, b) = (self.operand_of(operands, &half)?, self.operand_of(operands, &half)?);
        let mut builder = self.build();
        let halves = a.into_iter().zip(b).map(|(a, b)| match operands.op {
            Op::UMulExtended => (builder.binary(Binary::Mul, a, b), builder.binary(Binary::UMulHi, a, b)),
            Op::SMulExtended => (builder.binary(Binary::Mul, a, b), builder.binary(Binary::SMulHi, a, b)),
            op => {
                let low = builder.binary(if op == Op::IAddCarry { Binary::Add } else { Binary::Sub }, a, b);
                let carries = builder.compare(Compare::ULt, if op == Op::IAddCarry { low } else { a }, b);
                (low, builder.cast(Cast::ZExt, scalar, carries))
            }
        });
        let (low, high) = halves.unzip();
        self.assemble(ty, &[low, high])
    }

    fn float_dot(&mut self, operands: &mut Instruction) -> Result<Values> {
        let a = self.operand(operands)?;
        let ((scalar, width), b) = (a.ty.numbers(Class::Float)?, self.operand_of(operands, &a.ty)?);
        // The library's longest has four components.
        let name = number_name(scalar, width.min(4), false);
        let sums = a
            .parts
            .chunks(4)
            .zip(b.chunks(4))
            .map(|(a, b)| self.library_value("dot", &[name.as_str(); 2], &[a, b].concat()));
        let sums = sums.collect::<Result<Values>>()?;
        Ok(sums.into_iter().reduce(|a, b| self.build().binary(Binary::FAdd, a, b)).into_iter().collect())
    }

    fn integer_dot(&mut self, operands: &mut Instruction, ty: &Type) -> Result<Value> {
        let (op, (scalar, _)) = (operands.op, ty.numbers(Class::Integer)?);
        let mut a = self.numbers(operands, Class::Integer)?;
        let mut b = self.components(operands, Class::Integer, a.len())?;
        let accumulates = matches!(op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat);
        let accumulator = accumulates.then(|| self.operand_of(operands, ty)).transpose()?;
        if a.len() == 1 {
            operands.named("packed vector format", PackedVectorFormat::from_u32)?;
            (a, b) = (self.reinterpret(&a, ir::Type::I8, 4)?, self.reinterpret(&b, ir::Type::I8, 4)?);
        }
        let (a_is_signed, b_is_signed) =
            (!matches!(op, Op::UDot | Op::UDotAccSat), matches!(op, Op::SDot | Op::SDotAccSat));
        let mut sum = self.constant(scalar, 0);
        for (a, b) in a.into_iter().zip(b) {
            let (a, b) = (self.resize(a, scalar, a_is_signed), self.resize(b, scalar, b_is_signed));
            let product = self.build().binary(Binary::Mul, a, b);
            sum = self.build().binary(Binary::Add, sum, product);
        }
        let add = if a_is_signed { Binary::SAddSat } else { Binary::UAddSat };
        Ok(accumulator.map_or(sum, |accumulator| self.build().binary(add, sum, accumulator[0])))
    }

    pub(super) fn comparison(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        let negate_if = |this: &mut Self, negated, truth| if negated { this.build().not(truth) } else { truth };
        if let Some((class, compare, swapped, negated)) = comparison(operands.op) {
            let first = self.operand(operands)?;
            let ((_, width), second) = (first.ty.numbers(class)?, self.operand_of(operands, &first.ty)?);
            let (a, b) = if swapped { (second, first.parts) } else { (first.parts, second) };
            let truths = self.each(width, |this, at| {
                let truth = this.build().compare(compare, a[at], b[at]);
                Ok(negate_if(this, negated, truth))
            });
            return truths.map(Some);
        } else if let Some((name, count, negated)) = predicate(operands.op) {
            let width = outcome.ty.numbers(Class::Bool)?.1;
            let vectors =
                (0..count).map(|_| self.components(operands, Class::Float, width)).collect::<Result<Vec<_>>>()?;
            let truths = self.each(width, |this, at| {
                let truth = this.scalar_function(name, &vectors.iter().map(|it| it[at]).collect::<Values>(), false)?;
                Ok(negate_if(this, negated, truth))
            });
            return truths.map(Some);
        } else if !matches!(operands.op, Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff) {
            return Ok(None);
        }
        let first = self.operand(operands)?;
        let pointee = self.unit.pointee(&first.ty)?;
        let (a, b) = (first.parts[0], self.operand_of(operands, &first.ty)?[0]);
        Ok(Some(smallvec![match operands.op {
            Op::PtrEqual => self.build().compare(Compare::Eq, a, b),
            Op::PtrNotEqual => self.build().compare(Compare::Ne, a, b),
            _ => {
                let [a, b] = [a, b].map(|pointer| self.build().cast(Cast::PtrToInt, ir::Type::I64, pointer));
                let bytes = self.build().binary(Binary::Sub, a, b);
                let elements = self.build().binary_with_constant(Binary::SDiv, bytes, pointee.layout()?.size);
                self.resize(elements, outcome.ty.numbers(Class::Integer)?.0, true)
            }
        }]))
    }
}
