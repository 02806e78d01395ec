//! Selections that are logic, extensions, minima or maxima.

use ochre_ir::{Binary, Cast, Compare, Op, Type, Value};

use super::Folder;

impl Folder<'_> {
    pub(super) fn fold_select(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        match self.op(condition) {
            Op::Const(0) | Op::Undef => return Some(b),
            Op::Const(_) => return Some(a),
            _ if a == b || self.op(b) == Op::Undef => return Some(a),
            _ if self.op(a) == Op::Undef => return Some(b),
            _ => {}
        }
        if let Some(opposite) = self.as_not(condition) {
            return Some(self.select(opposite, b, a));
        }
        let decided = |side: Value, index: usize| match self.op(side) {
            Op::Select if self.arg(side, 0) == condition => self.arg(side, index),
            _ => side,
        };
        if (decided(a, 1), decided(b, 2)) != (a, b) {
            return Some(self.select(condition, decided(a, 1), decided(b, 2)));
        }
        if self.ty(condition).lanes != ty.lanes {
            return None;
        }
        if ty.lane() == Type::BOOL {
            return self.select_as_logic(condition, a, b);
        }
        if let Op::Cast(cast) = self.op(a)
            && let (x, Some(y)) = (self.arg(a, 0), self.as_cast(cast, b))
            && self.ty(x) == self.ty(y)
            && (cast == Cast::Space || matches!(cast, Cast::ZExt | Cast::SExt) && self.ty(x).lane() == Type::BOOL)
        {
            let chosen = self.select(condition, x, y);
            return Some(self.cast(cast, ty, chosen));
        }
        if ty.space().is_some() {
            return self.select_of_pointers(ty, condition, a, b);
        }
        if !ty.is_int() {
            return None;
        }
        self.select_of_truths(ty, condition, a, b).or_else(|| self.select_on_compare(ty, condition, a, b))
    }

    fn select_as_logic(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let (op, other, inverted) = match (self.bits_of(a), self.bits_of(b)) {
            _ if a == condition => (Binary::Or, b, false),
            _ if b == condition => (Binary::And, a, false),
            (Some(1), _) => (Binary::Or, b, false),
            (_, Some(0)) => (Binary::And, a, false),
            (Some(_), _) => (Binary::And, b, true),
            (_, Some(_)) => (Binary::Or, a, true),
            _ => return None,
        };
        let condition = if inverted { self.not(condition) } else { condition };
        Some(self.binary(op, condition, other))
    }

    /// A choice between two widened truth values, of which one or both are constants.
    fn select_of_truths(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        let truth = self.ty(condition);
        [(Cast::ZExt, 1), (Cast::SExt, ty.mask())].into_iter().find_map(|(cast, one)| {
            let is_truth = |side: Value| match self.bits_of(side) {
                Some(bits) => bits == 0 || bits == one,
                None => self.as_cast(cast, side).is_some_and(|x| self.ty(x) == truth),
            };
            (is_truth(a) && is_truth(b)).then(|| {
                let (a, b) = (self.cast(Cast::Trunc, truth, a), self.cast(Cast::Trunc, truth, b));
                let chosen = self.select(condition, a, b);
                self.cast(cast, ty, chosen)
            })
        })
    }

    fn select_on_compare(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        let Op::Compare(op) = self.op(condition) else { return None };
        let (low, high) = (self.arg(condition, 0), self.arg(condition, 1));
        let (min, max) = match op {
            _ if self.ty(low) != ty => return None,
            Compare::Eq | Compare::Ne if (low, high) == (a, b) || (low, high) == (b, a) => {
                return Some(if op == Compare::Eq { b } else { a });
            }
            Compare::SLt | Compare::SLe => (Binary::SMin, Binary::SMax),
            Compare::ULt | Compare::ULe => (Binary::UMin, Binary::UMax),
            _ => return None,
        };
        // `x < 256` is `x <= 255`, so the constant that is chosen may be the compared one's neighbour.
        let is_strict = matches!(op, Compare::SLt | Compare::ULt);
        let stands_for = |side: Value, compared: Value, step: i64| {
            let neighbour = self.bits_of(compared).map(|bits| bits.wrapping_add_signed(step) & ty.mask());
            side == compared || is_strict && neighbour.is_some() && self.bits_of(side) == neighbour
        };
        if stands_for(a, low, 1) && stands_for(b, high, -1) {
            return Some(self.binary(min, a, b));
        }
        (stands_for(a, high, -1) && stands_for(b, low, 1)).then(|| self.binary(max, a, b))
    }

    /// Applies `map` to a value that is one of two constants, and gives a result of type `ty`.
    pub(super) fn map_choice(&mut self, ty: Type, value: Value, map: impl Fn(u64) -> Option<u64>) -> Option<Value> {
        let is_truth = || self.ty(self.arg(value, 0)).lane() == Type::BOOL;
        let (yes, no) = match self.op(value) {
            Op::Select => (self.bits_of(self.arg(value, 1))?, self.bits_of(self.arg(value, 2))?),
            Op::Cast(Cast::ZExt) if is_truth() => (1, 0),
            Op::Cast(Cast::SExt) if is_truth() => (self.ty(value).mask(), 0),
            _ => return None,
        };
        let (yes, no) = (self.constant(ty, map(yes)?), self.constant(ty, map(no)?));
        Some(self.select(self.arg(value, 0), yes, no))
    }
}
