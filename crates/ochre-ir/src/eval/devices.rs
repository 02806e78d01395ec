//! The results that depend on the device: conversions out of range, denormals that are flushed, and the least of two
//! zeros.

use crate::{Binary, Cast, Flags, Op, Scalar, Settings, Target, Type, Unary};

/// The value of an operation on constants, if every device would compute it. Folding anything else would let a variant
/// that knows the arguments differ from one that does not. `flushes` tells whether denormals may count as zeros.
pub fn portable(op: Op, flags: Flags, ty: Type, argument_ty: Type, args: &[u64], flushes: bool) -> Option<u64> {
    let result = super::op(op, ty, argument_ty, args)?;
    let number = |at: usize| super::to_f64(argument_ty, args[at]);
    let depends_on_device = match op {
        Op::Unary(Unary::Sqrt) | Op::Binary(Binary::FDiv) => flags.has(Flags::APPROXIMATE),
        Op::Unary(op) => op == Unary::Opaque || op >= Unary::EstimateRecip,
        Op::Binary(Binary::FMin | Binary::FMax) => number(0) == number(1) && args[0] != args[1],
        Op::Cast(Cast::FToS) if flags.has(Flags::UNSATURATED) => number(0).trunc() != ty.signed(result) as f64,
        Op::Cast(Cast::FToU) if flags.has(Flags::UNSATURATED) => number(0).trunc() != result as f64,
        Op::Cast(Cast::Space) => args[0] != 0,
        _ => false,
    };
    // The least normal number may be a denormal one that was rounded up.
    let meets_denormal = || {
        args.iter().any(|&arg| is_denormal(argument_ty, arg)) || is_denormal(ty, result) || is_least_normal(ty, result)
    };
    let may_flush = flushes && op.computes_on_floats() && meets_denormal();
    (!depends_on_device && !may_flush).then_some(result)
}

/// Whether the bits are those of a denormal `F32` or `F64`. Halves are never flushed.
pub fn is_denormal(ty: Type, bits: u64) -> bool {
    least_normal(ty).is_some_and(|least| (1..least).contains(&magnitude(ty, bits)))
}

fn is_least_normal(ty: Type, bits: u64) -> bool {
    least_normal(ty).is_some_and(|least| magnitude(ty, bits) == least)
}

fn least_normal(ty: Type) -> Option<u64> {
    match ty.scalar {
        Scalar::F32 => Some(f32::MIN_POSITIVE.to_bits().into()),
        Scalar::F64 => Some(f64::MIN_POSITIVE.to_bits()),
        _ => None,
    }
}

fn magnitude(ty: Type, bits: u64) -> u64 {
    bits & ty.mask() >> 1
}

/// A device's floating-point unit, in the mode that a program runs it in.
#[derive(Clone, Copy, Debug)]
pub struct Fpu {
    flushes_floats: bool,
    flushes_doubles: bool,
    flushes_before_rounding: bool,
    /// Its conversions to 32 bits saturate. Otherwise they give the least integer.
    saturates: bool,
}

impl Fpu {
    pub fn new(target: &Target, settings: Settings) -> Fpu {
        let flushes = settings.denorms_are_zero;
        Fpu {
            flushes_floats: flushes,
            flushes_doubles: flushes && target.flushes_doubles,
            flushes_before_rounding: target.flushes_before_rounding,
            saturates: target.saturating_casts,
        }
    }

    /// Whether [`Fpu::compute`] may differ from [`super::op`].
    pub fn has_say(self, op: Op, flags: Flags) -> bool {
        flags.has(Flags::UNSATURATED) || self.flushes_floats && op.computes_on_floats()
    }

    /// As [`super::op`], for an operation that [`Op::computes_on_floats`].
    pub fn compute(self, op: Op, flags: Flags, ty: Type, argument_ty: Type, mut args: [u64; 3]) -> Option<u64> {
        args = args.map(|arg| self.flush(argument_ty, arg));
        let count = match op {
            Op::Fma => 3,
            Op::Binary(_) | Op::Compare(_) => 2,
            _ => 1,
        };
        if let Op::Cast(op @ (Cast::FToS | Cast::FToU)) = op
            && flags.has(Flags::UNSATURATED)
        {
            return Some(self.convert_to_word(op, argument_ty, args[0]) & ty.mask());
        }
        let result = super::op(op, ty, argument_ty, &args[..count])?;
        let is_tiny = || match self.flushes_before_rounding {
            true => was_rounded_up(op, ty, argument_ty, args, result),
            false => was_tiny(op, ty, argument_ty, args),
        };
        if self.flushes(ty) && is_least_normal(ty, result) && is_tiny() {
            return Some(result ^ magnitude(ty, result));
        }
        Some(self.flush(ty, result))
    }

    fn flushes(self, ty: Type) -> bool {
        ty.scalar == Scalar::F32 && self.flushes_floats || ty.scalar == Scalar::F64 && self.flushes_doubles
    }

    fn flush(self, ty: Type, bits: u64) -> u64 {
        if self.flushes(ty) && is_denormal(ty, bits) { bits ^ magnitude(ty, bits) } else { bits }
    }

    fn convert_to_word(self, op: Cast, from: Type, bits: u64) -> u64 {
        let number = super::to_f64(from, bits).trunc();
        if self.saturates {
            return super::cast(op, from, Type::I32, bits);
        }
        let is_in_range = (f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number);
        (if is_in_range { number as i32 } else { i32::MIN }) as u64
    }
}

/// Whether a result that IEEE 754 rounds to the least normal number stays below it when it is rounded to all the digits
/// of a normal one, which is what x86 asks before it flushes. Twice the result has those digits.
fn was_tiny(op: Op, ty: Type, argument_ty: Type, [a, b, c]: [u64; 3]) -> bool {
    let twice = |bits: u64| super::binary(Binary::FAdd, argument_ty, bits, bits);
    let doubled = match op {
        Op::Binary(op @ (Binary::FMul | Binary::FDiv)) => super::binary(op, ty, twice(a), b),
        Op::Binary(Binary::Scale) => {
            super::binary(Binary::Scale, ty, a, super::from_f64(ty, super::to_f64(ty, b).floor() + 1.0))
        }
        Op::Fma => super::fma(ty, twice(a), b, twice(c)),
        Op::Cast(Cast::FConvert) => super::cast(Cast::FConvert, argument_ty, ty, twice(a)),
        _ => return false,
    };
    least_normal(ty).is_some_and(|least| magnitude(ty, doubled) < 2 * least)
}

/// Whether the exact value of an operation lies nearer to zero than its result, which is the least normal number.
fn was_rounded_up(op: Op, ty: Type, argument_ty: Type, args: [u64; 3], result: u64) -> bool {
    // Each factor is scaled by this and each sum by its square, so that no digit of a product of doubles underflows.
    const SCALE: f64 = f64::from_bits((1023 + 511) << 52);
    let ([a, b, c], result) = (args.map(|arg| super::to_f64(argument_ty, arg)), super::to_f64(ty, result));
    let scaled = |sum: f64| sum * SCALE * SCALE;
    let product_and = |sum: f64| (a * SCALE).mul_add(b * SCALE, sum);
    let excess = match op {
        Op::Binary(Binary::FMul) => product_and(-scaled(result)),
        Op::Binary(Binary::FDiv) => (a - result * b) * b.signum(),
        // The difference is exact unless the addend is so large that the product cancels it, and then their sum is.
        Op::Fma if (c - result) + result == c && c - (c - result) == result => product_and(scaled(c - result)),
        Op::Fma => product_and(scaled(c)) - scaled(result),
        Op::Cast(Cast::FConvert) => a - result,
        _ => return false,
    };
    excess * result.signum() < 0.0
}
