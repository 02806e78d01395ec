//! The range of an operation's result, given those of its arguments. No promise of a flag is used.

use ochre_ir::{Binary, Cast, Type, Unary};

use super::domain::{Range, fits, low_mask};

/// The bounds of an `Add`, `Sub`, `Mul` or `Shl` in arithmetic that does not wrap.
pub(crate) fn exact_bounds(op: Binary, ty: Type, a: Range, b: Range) -> Option<(i128, i128)> {
    let [a_min, a_max, b_min, b_max] = [a.min, a.max, b.min, b.max].map(i128::from);
    let product = |b_min: i128, b_max: i128| {
        let [p, q, r, s] = [a_min * b_min, a_min * b_max, a_max * b_min, a_max * b_max];
        (p.min(q).min(r).min(s), p.max(q).max(r).max(s))
    };
    match op {
        Binary::Add => Some((a_min + b_min, a_max + b_max)),
        Binary::Sub => Some((a_min - b_max, a_max - b_min)),
        Binary::Mul => Some(product(b_min, b_max)),
        Binary::Shl if b.min >= 0 && b.max < ty.bits().into() => Some(product(1 << b.min, 1 << b.max)),
        _ => None,
    }
}

pub(crate) fn never_wraps(op: Binary, ty: Type, a: Range, b: Range) -> bool {
    exact_bounds(op, ty, a, b).is_some_and(|(min, max)| fits(ty, min, max))
}

/// The clear and the set bits of `a + b + carry`: those where both addends and the carry into them are known.
fn sum_bits(a: (u64, u64), b: (u64, u64), carry: u64) -> (u64, u64) {
    let greatest = (!a.0).wrapping_add(!b.0).wrapping_add(carry);
    let least = a.1.wrapping_add(b.1).wrapping_add(carry);
    let carries = !(greatest ^ a.0 ^ b.0) | (least ^ a.1 ^ b.1);
    let known = (a.0 | a.1) & (b.0 | b.1) & carries;
    (!least & known, least & known)
}

pub(crate) fn binary(op: Binary, ty: Type, a: Range, b: Range) -> Range {
    let count = b.constant(ty).map(|count| count as u32 & (ty.bits() - 1));
    let arithmetic = |(zeros, ones): (u64, u64)| {
        let (min, max) = exact_bounds(op, ty, a, b).unwrap_or((1, 0));
        Range::new(ty, min, max, zeros, ones)
    };
    let between = |min: i64, max: i64| Range::between(ty, min.into(), max.into());
    let ((a_low, a_high), (b_low, b_high)) = (a.unsigned(ty), b.unsigned(ty));
    match (op, count) {
        (Binary::Add, _) => arithmetic(sum_bits((a.zeros, a.ones), (b.zeros, b.ones), 0)),
        (Binary::Sub, _) => arithmetic(sum_bits((a.zeros, a.ones), (b.ones, b.zeros), 1)),
        (Binary::Mul, _) => arithmetic((low_mask(a.trailing_zeros() + b.trailing_zeros()), 0)),
        (Binary::Shl, Some(count)) => arithmetic((a.zeros << count | low_mask(count), a.ones << count)),
        (Binary::Shl, None) => arithmetic((low_mask(a.trailing_zeros()), 0)),
        (Binary::And, _) => Range::new(ty, 0, a_high.min(b_high).into(), a.zeros | b.zeros, a.ones & b.ones),
        (Binary::Or, _) => Range::from_bits(ty, a.zeros & b.zeros, a.ones | b.ones),
        (Binary::Xor, _) => {
            Range::from_bits(ty, a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros)
        }
        (Binary::LShr, Some(count)) => {
            let zeros = !(a.possible(ty) >> count);
            Range::new(ty, (a_low >> count).into(), (a_high >> count).into(), zeros, a.ones >> count)
        }
        (Binary::AShr, Some(count)) => {
            let shift = |bits: u64| (ty.signed(bits) >> count) as u64;
            Range::new(ty, (a.min >> count).into(), (a.max >> count).into(), shift(a.zeros), shift(a.ones))
        }
        (Binary::LShr, None) => Range::unsigned_between(ty, 0, a_high),
        (Binary::AShr, None) => between(a.min.min(0), a.max.max(0)),
        (Binary::UDiv, _) => Range::unsigned_between(ty, a_low / b_high.max(1), a_high / b_low.max(1)),
        (Binary::URem, _) => Range::unsigned_between(ty, 0, a_high.min(b_high.saturating_sub(1))),
        (Binary::SDiv, _) if b.min >= 0 => {
            let (least, greatest) = (b.min.max(1), b.max.max(1));
            between((a.min / least).min(a.min / greatest), (a.max / least).max(a.max / greatest))
        }
        (Binary::SRem, _) => {
            let bound = b.min.unsigned_abs().max(b.max.unsigned_abs()).saturating_sub(1) as i64;
            between(a.min.clamp(-bound, 0), a.max.clamp(0, bound))
        }
        (Binary::UMulHi, _) => {
            Range::unsigned_between(ty, 0, ((u128::from(a_high) * u128::from(b_high)) >> ty.bits()) as u64)
        }
        (Binary::SMin, _) => a.union(b).clamp(ty, i128::MIN, a.max.min(b.max).into()),
        (Binary::SMax, _) => a.union(b).clamp(ty, a.min.max(b.min).into(), i128::MAX),
        (Binary::UMin, _) => Range::unsigned_between(ty, a_low.min(b_low), a_high.min(b_high)),
        (Binary::UMax, _) => Range::unsigned_between(ty, a_low.max(b_low), a_high.max(b_high)),
        (Binary::USubSat, _) => Range::unsigned_between(ty, 0, a_high),
        _ => Range::full(ty),
    }
}

pub(crate) fn unary(op: Unary, ty: Type, a: Range) -> Range {
    match op {
        Unary::Abs => Range::between(ty, 0, a.min.unsigned_abs().max(a.max.unsigned_abs()).into()),
        Unary::Clz | Unary::Ctz | Unary::Popcount => Range::between(ty, 0, ty.bits().into()),
        _ => Range::full(ty),
    }
}

pub(crate) fn cast(op: Cast, from: Type, to: Type, a: Range) -> Range {
    match op {
        Cast::Trunc => Range::new(to, a.min.into(), a.max.into(), a.zeros, a.ones),
        Cast::SExt => Range { zeros: extend(from, to, a.zeros), ones: extend(from, to, a.ones), ..a },
        Cast::ZExt => {
            let (min, max) = a.unsigned(from);
            Range { min: min as i64, max: max as i64, zeros: !a.possible(from) & to.mask(), ones: a.ones }
        }
        _ => Range::full(to),
    }
}

fn extend(from: Type, to: Type, bits: u64) -> u64 {
    from.signed(bits) as u64 & to.mask()
}

#[cfg(test)]
mod tests {
    use ochre_ir::{Compare, eval};

    use super::*;

    const TY: Type = Type::I8;

    fn holds(range: Range, ty: Type, bits: u64) -> bool {
        (range.min..=range.max).contains(&ty.signed(bits)) && bits & range.zeros == 0 && !bits & range.ones == 0
    }

    /// Ranges of bytes, each with its members.
    fn samples() -> Vec<(Range, Vec<u64>)> {
        let intervals = [(-128, -128), (-128, -120), (-9, -1), (-3, 4), (-1, -1), (0, 0), (0, 7), (3, 3), (5, 20)];
        let intervals = intervals.into_iter().chain([(9, 9), (120, 127)]).map(|(a, b)| Range::between(TY, a, b));
        let patterns = [(0x0f, 0), (0x53, 0x04), (0x60, 0x81)].map(|(zeros, ones)| Range::from_bits(TY, zeros, ones));
        let members = |range| (0..256).filter(|&bits| holds(range, TY, bits)).collect();
        intervals.chain(patterns).map(|range| (range, members(range))).collect()
    }

    #[test]
    fn every_result_lies_in_its_range() {
        let samples = samples();
        for ((a, xs), (b, ys)) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
            for (&x, &y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
                for &op in Binary::ALL.iter().filter(|&&op| op < Binary::FAdd) {
                    assert!(holds(binary(op, TY, *a, *b), TY, eval::binary(op, TY, x, y)), "{op:?} {x} {y}");
                }
                for &op in Compare::ALL.iter().filter(|&&op| op < Compare::FEq) {
                    let truth = eval::compare(op, TY, x, y);
                    assert_ne!(Range::compare(op, TY, *a, *b), Some(!truth), "{op:?} {x} {y}");
                    let (left, right) = Range::given(op, TY, *a, *b);
                    assert!(!truth || holds(left, TY, x) && holds(right, TY, y), "given {op:?} {x} {y}");
                }
            }
        }
    }

    #[test]
    fn every_cast_lies_in_its_range() {
        for (a, xs) in samples() {
            for (op, to) in [(Cast::SExt, Type::I64), (Cast::ZExt, Type::I32), (Cast::Trunc, Type::BOOL)] {
                assert!(xs.iter().all(|&x| holds(cast(op, TY, to, a), to, eval::cast(op, TY, to, x))), "{op:?} {a:?}");
            }
            assert!(xs.iter().all(|&x| holds(unary(Unary::Abs, TY, a), TY, eval::unary(Unary::Abs, TY, x))));
        }
    }
}
