//! Follows uninitialised bits through arithmetic.
//!
//! Bitwise operations, shifts and selections are exact, so that a word may be put together piece by piece. Elsewhere a
//! bit counts only where it stands, or else for the whole result.

use ochre_ir::{Binary, Cast, Compare, Op, Type, Unary, Value};

use super::body::{Rewriter, Tracked};
use crate::protocol::{NUMBER, Origin, SITE};

#[derive(Clone, Copy)]
pub(super) struct Taint {
    /// An integer of the value's width, with the uninitialised bits set.
    pub bits: Value,
    /// An [`Origin`], if any bit is set.
    pub origin: Value,
}

impl Rewriter<'_, '_> {
    pub fn clean(&mut self, ty: Type) -> Taint {
        Taint { bits: self.out.constant(Type::int(ty.bits()), 0), origin: self.word(0) }
    }

    pub fn taint_bits(&mut self, tracked: Tracked) -> Value {
        tracked.taint.unwrap_or_else(|| self.clean(self.out.ty(tracked.value))).bits
    }

    pub fn origin(&mut self, site: Value, tag: Value, offset: Value) -> Value {
        let mut fitted = |word: Value, mask: u64, width: u64| {
            let (number, limit, none) = (self.with(Binary::And, word, mask), self.word(1 << width), self.word(0));
            let fits = self.compare(Compare::ULt, number, limit);
            self.select(fits, number, none)
        };
        let (site, object) = (fitted(site, SITE, Origin::SITE_BITS), fitted(tag, NUMBER, Origin::OBJECT_BITS));
        let object = self.with(Binary::Shl, object, Origin::SITE_BITS);
        let low = self.or(site, object);
        self.pair(low, offset)
    }

    /// Whether any of the values has an uninitialised bit, as a taint for a `Bool`.
    pub fn any_taint(&mut self, values: &[Tracked]) -> Option<Taint> {
        let mut all: Option<Taint> = None;
        for Taint { bits, origin } in values.iter().rev().filter_map(|tracked| tracked.taint) {
            let any = self.is_nonzero(bits);
            all = Some(match all {
                Some(later) => Taint { bits: self.or(any, later.bits), origin: self.select(any, origin, later.origin) },
                None => Taint { bits: any, origin },
            });
        }
        all
    }

    /// A result that is all uninitialised if `any` is.
    pub fn spread(&mut self, any: Taint, ty: Type) -> Taint {
        Taint { bits: self.cast(Cast::SExt, Type::int(ty.bits()), any.bits), ..any }
    }

    pub fn taint_of(&mut self, op: Op, ty: Type, args: &[Tracked]) -> Option<Taint> {
        if ty == Type::VOID || args.iter().all(|arg| arg.taint.is_none()) {
            return None;
        }
        let own: smallvec::SmallVec<[Value; 3]> = args.iter().map(|&arg| self.taint_bits(arg)).collect();
        let (int, any) = (Type::int(ty.bits()), self.any_taint(args)?);
        let bits = match op {
            Op::Select => return Some(self.taint_of_choice(ty, args, &own)),
            Op::Binary(Binary::Xor | Binary::Sub) if args[0].value == args[1].value => return None,
            Op::Cast(cast @ (Cast::Trunc | Cast::ZExt | Cast::SExt)) => self.cast(cast, int, own[0]),
            Op::Cast(Cast::Bits | Cast::PtrToInt | Cast::IntToPtr | Cast::Space) => own[0],
            Op::Unary(Unary::FNeg | Unary::FAbs) => own[0],
            Op::Unary(op @ (Unary::BitReverse | Unary::ByteSwap)) => self.b().unary(op, own[0]),
            Op::Binary(op @ (Binary::And | Binary::Or | Binary::Mul)) => {
                // A bit counts unless the other side decides the result alone.
                let [first, second] = [(0, 1), (1, 0)].map(|(this, other)| {
                    let mut lets_through =
                        if op == Binary::Or { self.not(args[other].value) } else { args[other].value };
                    lets_through = self.or(lets_through, own[other]);
                    if op == Binary::Mul {
                        let is_nonzero = self.is_nonzero(lets_through);
                        lets_through = self.cast(Cast::SExt, int, is_nonzero);
                    }
                    self.and(own[this], lets_through)
                });
                self.or(first, second)
            }
            Op::Binary(op @ (Binary::Shl | Binary::LShr | Binary::AShr | Binary::RotL)) => {
                let (moved, count) = (self.binary(op, own[0], args[1].value), self.is_nonzero(own[1]));
                let count = self.cast(Cast::SExt, int, count);
                self.or(moved, count)
            }
            Op::Binary(Binary::Add | Binary::Sub | Binary::Xor) | Op::PtrAdd => self.or(own[0], own[1]),
            Op::Compare(Compare::Eq | Compare::Ne) if self.out.ty(args[0].value).is_int() => {
                // One initialised bit that differs decides.
                let (differing, unset) =
                    (self.binary(Binary::Xor, args[0].value, args[1].value), self.or(own[0], own[1]));
                let set = self.not(unset);
                let deciding = self.and(differing, set);
                let is_open = self.is_zero(deciding);
                self.and(any.bits, is_open)
            }
            Op::SubGroupShuffle => self.b().emit(op, ty, &[own[0], args[1].value]),
            Op::Ballot | Op::Result(_) => return None,
            _ => self.spread(any, ty).bits,
        };
        Some(Taint { bits, origin: any.origin })
    }

    fn taint_of_choice(&mut self, ty: Type, args: &[Tracked], own: &[Value]) -> Taint {
        let none = self.word(0);
        let [first, second] = [1, 2].map(|at| args[at].taint.map_or(none, |taint| taint.origin));
        let chosen = self.select(args[0].value, own[1], own[2]);
        let origin = self.select(args[0].value, first, second);
        let Some(condition) = args[0].taint else { return Taint { bits: chosen, origin } };
        let all = self.spread(condition, ty).bits;
        Taint { bits: self.or(chosen, all), origin: self.select(condition.bits, condition.origin, origin) }
    }

    /// For `bitselect(a, b, c)`.
    pub fn taint_of_bit_choice(&mut self, args: &[Tracked]) -> Option<Taint> {
        let origin = self.any_taint(args)?.origin;
        let ([a, b, c], mask) = ([0, 1, 2].map(|at| self.taint_bits(args[at])), self.bits_of(args[2].value));
        let rest = self.not(mask);
        let (from_a, from_b) = (self.and(a, rest), self.and(b, mask));
        let chosen = self.or(from_a, from_b);
        Some(Taint { bits: self.or(chosen, c), origin })
    }
}
