//! Identities of integer sums, products, minima and maxima.

use ochre_ir::{Binary, Compare, Flags, Op, Type, Value, eval};

use super::Folder;
use crate::range::{Range, fits};

impl Folder<'_> {
    pub(super) fn integer_binary(&mut self, op: Binary, ty: Type, flags: Flags, a: Value, b: Value) -> Option<Value> {
        if self.op(b) == Op::Undef {
            return Some(self.binary_with(op, a, 0));
        }
        let folded = match op {
            Binary::Add => self.fold_add(ty, flags, a, b),
            Binary::Sub => self.fold_sub(ty, flags, a, b),
            Binary::Mul => self.fold_mul(ty, flags, a, b),
            Binary::And => self.fold_and(ty, a, b),
            Binary::Or => self.fold_or(ty, a, b),
            Binary::Xor => self.fold_xor(ty, a, b),
            Binary::Shl | Binary::LShr | Binary::AShr | Binary::RotL => self.fold_shift(op, ty, flags, a, b),
            Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem => self.fold_division(op, ty, a, b),
            Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax => self.fold_extreme(op, ty, a, b),
            Binary::SAddSat | Binary::UAddSat | Binary::SSubSat | Binary::USubSat => {
                (self.bits_of(b) == Some(0)).then_some(a)
            }
            _ => None,
        };
        folded.or_else(|| {
            let bits = self.bits_of(b).filter(|_| self.op(a) == Op::Select)?;
            self.map_choice(ty, a, |side| Some(eval::binary(op, ty, side, bits)))
        })
    }

    /// The promise that remains when two instructions become one with this exact constant.
    fn joint_promise(&self, flags: Flags, inner: Value, constant: i128) -> Flags {
        if fits(self.ty(inner), constant, constant) { flags & self.function[inner].flags } else { Flags::NONE }
    }

    /// A value as something plus a constant, which may be zero.
    pub(super) fn as_sum(&self, value: Value) -> (Value, u64) {
        self.with_constant(Binary::Add, value).unwrap_or((value, 0))
    }

    fn as_negation(&self, value: Value) -> Option<Value> {
        self.as_binary(Binary::Sub, value).filter(|&(zero, _)| self.bits_of(zero) == Some(0)).map(|(_, x)| x)
    }

    /// Matches a product with a constant, written as one or as a shift.
    fn as_scaled(&self, value: Value) -> Option<(Value, i128)> {
        let ty = self.ty(value);
        match self.with_constant(Binary::Shl, value) {
            Some((x, count)) => Some((x, 1 << (count % u64::from(ty.bits())))),
            None => self.with_constant(Binary::Mul, value).map(|(x, factor)| (x, ty.signed(factor).into())),
        }
    }

    fn fold_add(&mut self, ty: Type, flags: Flags, a: Value, b: Value) -> Option<Value> {
        if let Some(bits) = self.bits_of(b) {
            if bits == 0 {
                return Some(a);
            }
            if let Some((x, inner)) = self.with_constant(Binary::Add, a) {
                let sum = i128::from(ty.signed(inner)) + i128::from(ty.signed(bits));
                return Some(self.flagged_with(Binary::Add, self.joint_promise(flags, a, sum), x, sum as u64));
            }
            let (from, x) = self.as_binary(Binary::Sub, a)?;
            let sum = i128::from(ty.signed(self.bits_of(from)?)) + i128::from(ty.signed(bits));
            let from = self.constant(ty, sum as u64);
            return Some(self.build(Op::Binary(Binary::Sub), ty, self.joint_promise(flags, a, sum), &[from, x]));
        }
        for (a, b) in [(a, b), (b, a)] {
            if let Some(x) = self.as_negation(b) {
                return Some(self.build(Op::Binary(Binary::Sub), ty, self.joint_promise(flags, b, 0), &[a, x]));
            }
            if let Some((x, _)) = self.as_binary(Binary::Sub, a).filter(|&(_, y)| y == b) {
                return Some(x);
            }
        }
        self.as_rotation(Binary::Add, ty, a, b)
    }

    fn fold_sub(&mut self, ty: Type, flags: Flags, a: Value, b: Value) -> Option<Value> {
        if let Some(bits) = self.bits_of(b) {
            let opposite = -i128::from(ty.signed(bits));
            let flags = if fits(ty, opposite, opposite) { flags } else { Flags::NONE };
            return Some(self.flagged_with(Binary::Add, flags, a, opposite as u64));
        }
        let ((x, first), (y, second)) = (self.as_sum(a), self.as_sum(b));
        if x == y {
            return Some(self.constant(ty, first.wrapping_sub(second)));
        }
        if let Some(x) = self.as_negation(b) {
            return Some(self.build(Op::Binary(Binary::Add), ty, self.joint_promise(flags, b, 0), &[a, x]));
        }
        match (self.as_binary(Binary::Add, a), self.as_binary(Binary::Add, b), self.as_binary(Binary::Sub, b)) {
            (Some((x, y)), _, _) if y == b => Some(x),
            (Some((x, y)), _, _) if x == b => Some(y),
            (Some((x, y)), Some((z, w)), _) if x == z => Some(self.binary(Binary::Sub, y, w)),
            (_, _, Some((x, y))) if x == a => Some(y),
            _ => None,
        }
    }

    fn fold_mul(&mut self, ty: Type, flags: Flags, a: Value, b: Value) -> Option<Value> {
        let bits = self.bits_of(b)?;
        if let Some((x, inner)) = self.as_scaled(a) {
            let product = inner * i128::from(ty.signed(bits));
            return Some(self.flagged_with(Binary::Mul, self.joint_promise(flags, a, product), x, product as u64));
        }
        match ty.signed(bits) {
            -1 => Some(self.negate(flags, a)),
            1.. if bits.is_power_of_two() => Some(self.flagged_with(Binary::Shl, flags, a, bits.ilog2().into())),
            _ => None,
        }
    }

    /// `(x * c) << count` and `(x << c) << count` as one instruction.
    pub(super) fn fold_scaled_shift(&mut self, flags: Flags, a: Value, count: u32) -> Option<Value> {
        let (x, inner) = self.as_scaled(a)?;
        let product = inner << count;
        Some(self.flagged_with(Binary::Mul, self.joint_promise(flags, a, product), x, product as u64))
    }

    fn fold_extreme(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Option<Value> {
        let order = if matches!(op, Binary::SMin | Binary::SMax) { Compare::SLe } else { Compare::ULe };
        let wants_least = matches!(op, Binary::SMin | Binary::UMin);
        for (low, high) in [(a, b), (b, a)] {
            if a == b || Range::compare(order, ty, self.range(low), self.range(high)) == Some(true) {
                return Some(if wants_least { low } else { high });
            }
        }
        let ((x, inner), outer) = (self.with_constant(op, a)?, self.bits_of(b)?);
        Some(self.binary_with(op, x, eval::binary(op, ty, inner, outer)))
    }
}
