//! Division: unsigned and narrow where ranges allow, and by multiplication where the divisor is a constant.
//!
//! With `m = 2^s / d` rounded up, `x * m >> s` is `x / d` as long as the rounding error times `x` stays below `2^s`
//! (Granlund and Montgomery, 1994). A small bound on `x` allows a small `s`, and so a plain multiplication.
//!
//! A remainder that wraps an index round a grid needs no division at all, where the index is known to pass at most one
//! multiple of the divisor:
//!
//! ```text
//! (x + w - 1) % w        becomes        x - 1 < 0 ? x - 1 + w : x - 1        if 0 <= x < w
//! ```

use ochre_ir::{Binary, Cast, Compare, Flags, Optimization, Type, Value};

use super::Folder;
use crate::range::Range;

/// The multiplier and the least shift, from `least` up, that divide all numbers up to `greatest`.
fn reciprocal(divisor: u64, greatest: u64, least: u32) -> Option<(u128, u32)> {
    (least..128).find_map(|shift| {
        let multiplier = (1u128 << shift).div_ceil(divisor.into());
        let error = multiplier * u128::from(divisor) - (1 << shift);
        (error * u128::from(greatest) < 1 << shift).then_some((multiplier, shift))
    })
}

impl Folder<'_> {
    pub(super) fn fold_division(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Option<Value> {
        let (is_signed, is_quotient) =
            (matches!(op, Binary::SDiv | Binary::SRem), matches!(op, Binary::SDiv | Binary::UDiv));
        let (left, right) = (self.range(a), self.range(b));
        if is_signed && left.is_non_negative() && right.is_non_negative() {
            return Some(self.binary(if is_quotient { Binary::UDiv } else { Binary::URem }, a, b));
        }
        match (op, self.bits_of(b)) {
            (_, Some(0 | 1)) => return Some(if is_quotient { a } else { self.constant(ty, 0) }),
            (Binary::UDiv, Some(bits)) if bits.is_power_of_two() => {
                return Some(self.binary_with(Binary::LShr, a, bits.ilog2().into()));
            }
            (Binary::URem, Some(bits)) if bits.is_power_of_two() => {
                return Some(self.binary_with(Binary::And, a, bits - 1));
            }
            (Binary::SDiv | Binary::SRem, Some(bits)) if bits == ty.mask() => {
                return Some(if is_quotient { self.negate(Flags::NONE, a) } else { self.constant(ty, 0) });
            }
            (Binary::URem, _) if Range::compare(Compare::ULt, ty, left, right) == Some(true) => return Some(a),
            _ => {}
        }
        let narrow = Type::I32.with_lanes(ty.lanes);
        let fits_narrow = match is_signed {
            true => left.fits_signed(narrow) && right.fits_signed(narrow) && left.min > i32::MIN.into(),
            false => left.fits_unsigned(narrow) && right.fits_unsigned(narrow),
        };
        if ty.bits() == 64 && fits_narrow {
            let (a, b) = (self.cast(Cast::Trunc, narrow, a), self.cast(Cast::Trunc, narrow, b));
            let result = self.binary(op, a, b);
            return Some(self.cast(if is_signed { Cast::SExt } else { Cast::ZExt }, ty, result));
        }
        let divisor = self.bits_of(b).filter(|_| self.context.allows(Optimization::Division))?;
        // This does not wait for lowering, after which a remainder that the index comes from has no known range.
        if op == Binary::URem
            && let Some(wrapped) = self.wrap_once(ty, a, divisor)
        {
            return Some(wrapped);
        }
        if !self.context.lower || ty.bits() < 32 {
            return None;
        }
        let quotient = match is_signed {
            true => self.signed_quotient(ty, a, ty.signed(divisor))?,
            false => self.unsigned_quotient(ty, a, divisor)?,
        };
        if is_quotient {
            return Some(quotient);
        }
        let product = self.binary(Binary::Mul, quotient, b);
        Some(self.binary(Binary::Sub, a, product))
    }

    /// The side of the multiple on which most of the range lies gets the plain arm, for the vectorizer to count on.
    fn wrap_once(&mut self, ty: Type, a: Value, divisor: u64) -> Option<Value> {
        let (least, greatest) = self.range(a).unsigned(ty);
        let multiple = greatest - greatest % divisor;
        if multiple.saturating_sub(least) > divisor || ty.signed(divisor) < 0 {
            return None;
        }
        if multiple <= least {
            return Some(self.binary_with(Binary::Sub, a, multiple));
        }
        let (usual, is_wrapped, other) = if greatest - multiple < multiple - least {
            let (usual, size) = (self.binary_with(Binary::Sub, a, multiple - divisor), self.constant(ty, divisor));
            (usual, self.compare(Compare::ULe, size, usual), self.binary(Binary::Sub, usual, size))
        } else {
            let (usual, zero) = (self.binary_with(Binary::Sub, a, multiple), self.constant(ty, 0));
            (usual, self.compare(Compare::SLt, usual, zero), self.binary_with(Binary::Add, usual, divisor))
        };
        Some(self.select(is_wrapped, other, usual))
    }

    fn unsigned_quotient(&mut self, ty: Type, a: Value, divisor: u64) -> Option<Value> {
        let (width, greatest) = (ty.bits(), self.range(a).unsigned(ty).1);
        if greatest / 2 < divisor {
            let divisor = self.constant(ty, divisor);
            let reaches = self.compare(Compare::ULe, divisor, a);
            return Some(self.cast(Cast::ZExt, ty, reaches));
        }
        let (multiplier, shift) = reciprocal(divisor, greatest, 0)?;
        if shift < width && multiplier * u128::from(greatest) <= ty.mask().into() {
            let product = self.binary_with(Binary::Mul, a, multiplier as u64);
            return Some(self.binary_with(Binary::LShr, product, shift.into()));
        }
        let (multiplier, shift) = reciprocal(divisor, greatest, width).filter(|found| found.1 < 2 * width)?;
        let high = self.binary_with(Binary::UMulHi, a, multiplier as u64);
        if multiplier <= ty.mask().into() {
            return Some(self.binary_with(Binary::LShr, high, (shift - width).into()));
        }
        // The multiplier's top bit adds `a` once more; halving first keeps the sum in range.
        let rest = self.binary(Binary::Sub, a, high);
        let half = self.binary_with(Binary::LShr, rest, 1);
        let sum = self.binary(Binary::Add, half, high);
        Some(self.binary_with(Binary::LShr, sum, (shift - width - 1).into()))
    }

    fn signed_quotient(&mut self, ty: Type, a: Value, divisor: i64) -> Option<Value> {
        let (width, size) = (ty.bits(), divisor.unsigned_abs());
        let sign = self.binary_with(Binary::AShr, a, (width - 1).into());
        let quotient = if size.is_power_of_two() {
            let top_bits = if size == 2 { a } else { sign };
            let bias = self.binary_with(Binary::LShr, top_bits, (width - size.ilog2()).into());
            let biased = self.binary(Binary::Add, a, bias);
            self.binary_with(Binary::AShr, biased, size.ilog2().into())
        } else {
            let (multiplier, shift) = reciprocal(size, 1 << (width - 1), width)?;
            let mut high = self.binary_with(Binary::SMulHi, a, multiplier as u64);
            if multiplier >> (width - 1) != 0 {
                high = self.binary(Binary::Add, high, a);
            }
            let floor = self.binary_with(Binary::AShr, high, (shift - width).into());
            self.binary(Binary::Sub, floor, sign)
        };
        Some(if divisor < 0 { self.negate(Flags::NONE, quotient) } else { quotient })
    }
}
