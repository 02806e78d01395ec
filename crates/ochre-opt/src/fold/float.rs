//! Floating-point identities that give the same bits, and those that an instruction's flags permit.

use ochre_ir::{Binary, Cast, Compare, Flags, Op, Type, Unary, Value, eval};

use super::Folder;

fn is_negative_zero(number: f64) -> bool {
    number == 0.0 && number.is_sign_negative()
}

/// The bits of a number in this type, if it holds it exactly and not as a subnormal, which a device may flush.
fn exactly(ty: Type, number: f64) -> Option<u64> {
    let least = match ty.bits() {
        16 => 2f64.powi(-14),
        32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    let bits = eval::from_f64(ty, number);
    (eval::to_f64(ty, bits) == number && (number == 0.0 || number.abs() >= least)).then_some(bits)
}

impl Folder<'_> {
    fn number(&self, value: Value) -> Option<f64> {
        self.bits_of(value).map(|bits| eval::to_f64(self.ty(value), bits))
    }

    fn as_unary(&self, op: Unary, value: Value) -> Option<Value> {
        (self.op(value) == Op::Unary(op)).then(|| self.arg(value, 0))
    }

    fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.build(Op::Unary(op), self.ty(a), Flags::NONE, &[a])
    }

    fn arithmetic(&mut self, op: Binary, flags: Flags, a: Value, b: Value) -> Value {
        self.build(Op::Binary(op), self.ty(a), flags, &[a, b])
    }

    pub(super) fn float_binary(&mut self, op: Binary, ty: Type, flags: Flags, a: Value, b: Value) -> Option<Value> {
        let any_zero = flags.has(Flags::NO_SIGNED_ZEROS);
        let Some(number) = self.number(b) else {
            return match (op, self.as_unary(Unary::FNeg, a), self.as_unary(Unary::FNeg, b)) {
                (Binary::FAdd, _, Some(y)) => Some(self.arithmetic(Binary::FSub, flags, a, y)),
                (Binary::FAdd, Some(x), _) => Some(self.arithmetic(Binary::FSub, flags, b, x)),
                (Binary::FSub, _, Some(y)) => Some(self.arithmetic(Binary::FAdd, flags, a, y)),
                (Binary::FMul, Some(x), Some(y)) => Some(self.arithmetic(op, flags, x, y)),
                (Binary::FMin | Binary::FMax | Binary::CopySign, ..) if a == b => Some(a),
                _ => None,
            };
        };
        match op {
            Binary::FAdd if number == 0.0 && (any_zero || is_negative_zero(number)) => Some(a),
            Binary::FSub if number == 0.0 && (any_zero || !is_negative_zero(number)) => Some(a),
            Binary::FMul if number == 1.0 => Some(a),
            Binary::FMul if number == 0.0 && any_zero && flags.has(Flags::FINITE) => Some(b),
            Binary::FMul if self.op(a) == Op::Unary(Unary::FNeg) => {
                let opposite = self.unary(Unary::FNeg, b);
                Some(self.arithmetic(op, flags, self.arg(a, 0), opposite))
            }
            Binary::FMul | Binary::FAdd if flags.has(Flags::REASSOCIATE) => {
                let (x, inner) = self.as_binary(op, a).filter(|_| self.function[a].flags.has(Flags::REASSOCIATE))?;
                let joined = eval::binary(op, ty, self.bits_of(inner)?, self.bits_of(b)?);
                let joined =
                    exactly(ty, eval::to_f64(ty, joined)).filter(|&bits| eval::to_f64(ty, bits).is_normal())?;
                Some(self.flagged_with(op, flags, x, joined))
            }
            Binary::FDiv => {
                let is_power_of_two = number.is_normal() && number.to_bits() << 12 == 0;
                let rounded = eval::to_f64(ty, eval::from_f64(ty, number.recip()));
                (rounded.is_normal() && (is_power_of_two || flags.has(Flags::REASSOCIATE))).then_some(())?;
                let flags = Flags(flags.0 & !Flags::APPROXIMATE.0);
                Some(self.flagged_with(Binary::FMul, flags, a, exactly(ty, rounded)?))
            }
            Binary::CopySign if self.bits_of(b)? >> (ty.bits() - 1) == 0 => Some(self.unary(Unary::FAbs, a)),
            _ => None,
        }
    }

    pub(super) fn fold_fma(&mut self, ty: Type, flags: Flags, a: Value, b: Value, c: Value) -> Option<Value> {
        let any_zero = flags.has(Flags::NO_SIGNED_ZEROS);
        if self.number(c).is_some_and(|addend| addend == 0.0 && (any_zero || is_negative_zero(addend))) {
            return Some(self.arithmetic(Binary::FMul, flags, a, b));
        }
        match (self.number(a), self.number(b)?) {
            (_, 1.0) => Some(self.arithmetic(Binary::FAdd, flags, a, c)),
            (_, -1.0) => Some(self.arithmetic(Binary::FSub, flags, c, a)),
            (_, 0.0) if any_zero && flags.has(Flags::FINITE) => Some(c),
            // The product of two narrower numbers is exact in `f64`.
            (Some(x), y) if ty.bits() < 64 => Some(self.flagged_with(Binary::FAdd, flags, c, exactly(ty, x * y)?)),
            _ => None,
        }
    }

    pub(super) fn fold_unary(&mut self, op: Unary, ty: Type, a: Value) -> Option<Value> {
        use Unary::*;
        match (op, self.op(a)) {
            (Abs, _) => self.range(a).is_non_negative().then_some(a),
            (ByteSwap, _) if ty.bits() == 8 => Some(a),
            (FNeg | ByteSwap | BitReverse, Op::Unary(inner)) if inner == op => Some(self.arg(a, 0)),
            (FAbs, Op::Unary(FNeg | FAbs) | Op::Binary(Binary::CopySign)) => Some(self.unary(FAbs, self.arg(a, 0))),
            (Floor | Ceil | Trunc | Rint, Op::Unary(Floor | Ceil | Trunc | Rint)) => Some(a),
            (Floor | Ceil | Trunc | Rint, Op::Cast(Cast::SToF | Cast::UToF)) => Some(a),
            _ => None,
        }
    }

    /// The `F32` that an `F64` was converted from.
    pub(super) fn widened_float(&self, value: Value) -> Option<Value> {
        self.as_cast(Cast::FConvert, value).filter(|&x| self.ty(x).bits() == 32 && self.ty(value).bits() == 64)
    }

    /// Two `F64` values as `F32` values, if both are exact and one of them was converted.
    fn narrow_pair(&mut self, a: Value, b: Value) -> Option<(Value, Value)> {
        let narrow = self.ty(self.widened_float(a).or(self.widened_float(b))?);
        let mut narrowed = |value: Value| {
            self.widened_float(value).or_else(|| Some(self.constant(narrow, exactly(narrow, self.number(value)?)?)))
        };
        Some((narrowed(a)?, narrowed(b)?))
    }

    pub(super) fn fold_float_conversion(&mut self, ty: Type, a: Value) -> Option<Value> {
        if let Some(x) = self.as_cast(Cast::FConvert, a).filter(|&x| self.ty(x).bits() < self.ty(a).bits()) {
            return (self.ty(x) == ty || ty.bits() == 16).then(|| self.cast(Cast::FConvert, ty, x));
        }
        // `F64` has more than twice the digits of `F32`, so one operation rounded twice is as if rounded once.
        match self.op(a) {
            Op::Binary(op @ (Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv)) if ty.bits() == 32 => {
                let (x, y) = self.narrow_pair(self.arg(a, 0), self.arg(a, 1))?;
                Some(self.binary(op, x, y))
            }
            Op::Unary(op @ (Unary::Sqrt | Unary::FAbs | Unary::FNeg)) if ty.bits() == 32 => {
                self.widened_float(self.arg(a, 0)).map(|x| self.unary(op, x))
            }
            _ => None,
        }
    }

    pub(super) fn fold_float_compare(
        &mut self,
        op: Compare,
        ty: Type,
        flags: Flags,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        if a == b && op == Compare::FLt {
            return Some(self.constant(ty, 0));
        }
        let (x, y) = self.narrow_pair(a, b)?;
        Some(self.build(Op::Compare(op), ty, flags, &[x, y]))
    }
}
