//! Unary, binary and conditional operators. Those of scalar constants are folded at once.

use super::Checker;
use crate::operator::Operator;
use crate::source::Loc;
use crate::tree::{Expr, ExprId, ExprKind};
use crate::types::{Scalar, Type, TypeKind};

/// The type of a comparison of operands of this type.
pub fn truth_type(operands: Type) -> Type {
    match operands.as_number() {
        Some((scalar, width @ 2..)) => Type::number(Scalar::integer(scalar.size(), true), width),
        _ => Type::INT,
    }
}

impl Checker<'_> {
    /// A value after the integer promotions.
    pub fn promote(&mut self, id: ExprId) -> ExprId {
        let id = self.value(id);
        self.ty(id).as_scalar().map_or(id, |scalar| self.coerce(id, scalar.promoted().into()))
    }

    fn bad_operand(&mut self, operator: &str, id: ExprId, loc: Loc) -> ExprId {
        match self.ty(id) {
            ty if ty.is_error() => self.invalid(loc),
            ty => self.fail(loc, format!("'{operator}' does not apply to {}", self.show(ty))),
        }
    }

    pub fn plus(&mut self, id: ExprId, loc: Loc) -> ExprId {
        let id = self.promote(id);
        if self.ty(id).as_number().is_none() {
            self.bad_operand("+", id, loc)
        } else {
            self.rvalue(id, self.ty(id), loc)
        }
    }

    pub fn negate(&mut self, id: ExprId, loc: Loc) -> ExprId {
        let id = self.promote(id);
        let Some((scalar, width)) = self.ty(id).as_number() else { return self.bad_operand("-", id, loc) };
        match self.bits(id) {
            Some(bits) if scalar.is_float() => self.constant(scalar, bits ^ 1 << (scalar.ir().bits() - 1), loc),
            Some(bits) => self.constant(scalar, bits.wrapping_neg(), loc),
            None => self.add(ExprKind::Negate(id), Type::number(scalar, width), loc),
        }
    }

    pub fn complement(&mut self, id: ExprId, loc: Loc) -> ExprId {
        let id = self.promote(id);
        match self.ty(id).as_number() {
            Some((scalar, _)) if !scalar.is_float() => {
                let ones = self.constant(scalar, u64::MAX, loc);
                self.binary(Operator::Xor, id, ones, loc)
            }
            _ => self.bad_operand("~", id, loc),
        }
    }

    pub fn not(&mut self, id: ExprId, loc: Loc) -> ExprId {
        let id = self.value(id);
        if !matches!(self.ty(id).kind, TypeKind::Number(..) | TypeKind::Pointer(_)) {
            return self.bad_operand("!", id, loc);
        }
        let zero = self.constant(Scalar::Int, 0, loc);
        self.binary(Operator::Eq, id, zero, loc)
    }

    pub fn binary(&mut self, operator: Operator, left: ExprId, right: ExprId, loc: Loc) -> ExprId {
        let (left, right) = (self.value(left), self.value(right));
        let (a, b) = (self.ty(left), self.ty(right));
        let is_condition = |ty: Type| ty.as_scalar().is_some() || ty.is_pointer();
        let result = match (a.kind, b.kind) {
            (TypeKind::Error, _) | (_, TypeKind::Error) => return self.invalid(loc),
            _ if operator.is_logical() && is_condition(a) && is_condition(b) => {
                Some(self.logical(operator, left, right, loc))
            }
            (TypeKind::Number(x, _), TypeKind::Number(y, _))
                if operator.needs_integers() && (x.is_float() || y.is_float()) =>
            {
                None
            }
            (TypeKind::Number(..), TypeKind::Number(..)) => Some(self.arithmetic(operator, left, right, loc)),
            (TypeKind::Handle(_), _) | (_, TypeKind::Handle(_)) => self.compare_handles(operator, left, right, loc),
            (TypeKind::Pointer(_), _) | (_, TypeKind::Pointer(_)) => self.pointer_operator(operator, left, right, loc),
            _ => None,
        };
        result.unwrap_or_else(|| {
            let message = format!("'{}' does not apply to {} and {}", operator.text(), self.show(a), self.show(b));
            let is_float = |ty: Type| ty.as_number().is_some_and(|(scalar, _)| scalar.is_float());
            let needs_fmod = operator == Operator::Rem && (is_float(a) || is_float(b));
            self.fail_with(loc, message, if needs_fmod { "fmod() gives a floating-point remainder" } else { "" })
        })
    }

    fn compare_handles(&mut self, operator: Operator, left: ExprId, right: ExprId, loc: Loc) -> Option<ExprId> {
        let fits = self.unit.types.same(self.ty(left), self.ty(right)) || self.is_null(left) || self.is_null(right);
        (fits && matches!(operator, Operator::Eq | Operator::Ne)).then(|| {
            let [left, right] = [left, right].map(|side| self.coerce(side, Type::ULONG));
            self.arithmetic(operator, left, right, loc)
        })
    }

    fn logical(&mut self, operator: Operator, left: ExprId, right: ExprId, loc: Loc) -> ExprId {
        match (self.truth(left), self.truth(right)) {
            (Some(truth), _) if truth == (operator == Operator::LogicalOr) => {
                self.constant(Scalar::Int, truth.into(), loc)
            }
            (Some(_), Some(truth)) => self.constant(Scalar::Int, truth.into(), loc),
            _ => self.add(ExprKind::Binary(operator, left, right, false), Type::INT, loc),
        }
    }

    fn arithmetic(&mut self, operator: Operator, left: ExprId, right: ExprId, loc: Loc) -> ExprId {
        let common =
            if operator.is_shift() { self.shift_type(left, right, loc) } else { self.common_type(left, right, loc) };
        let Some((scalar, _)) = common.as_number() else { return self.invalid(loc) };
        let (left, right) = (self.coerce(left, common), self.coerce(right, common));
        let ty = if operator.is_comparison() || operator.is_logical() { truth_type(common) } else { common };
        let divides = matches!(operator, Operator::Div | Operator::Rem) && !scalar.is_float();
        if divides && self.bits(right) == Some(0) && self.unevaluated == 0 {
            self.diagnostics.warning(loc, "division by zero").label("the result is unspecified");
        }
        let may_flush = scalar.is_float() && self.options.settings.denorms_are_zero;
        let liberty = if operator == Operator::Div { self.liberties.reciprocal } else { self.liberties.contract };
        match (self.bits(left), self.bits(right)) {
            (Some(a), Some(b)) if !may_flush => self.add(ExprKind::Const(operator.evaluate(scalar, a, b)), ty, loc),
            _ => self.add(ExprKind::Binary(operator, left, right, liberty), ty, loc),
        }
    }

    fn shift_type(&mut self, left: ExprId, right: ExprId, loc: Loc) -> Type {
        let (a, b) = (self.ty(left), self.ty(right));
        match a.as_number() {
            Some((scalar, 1)) if b.width() == 1 => scalar.promoted().into(),
            Some((scalar, width)) if b.width() == 1 || b.width() == width => Type::number(scalar, width),
            _ => {
                self.error(loc, format!("{} cannot be shifted by {}", self.show(a), self.show(b)));
                Type::ERROR
            }
        }
    }

    /// The usual arithmetic conversions of two numbers.
    fn common_type(&mut self, left: ExprId, right: ExprId, loc: Loc) -> Type {
        let (a, b) = (self.ty(left), self.ty(right));
        let (Some((x, m)), Some((y, n))) = (a.as_number(), b.as_number()) else { return Type::ERROR };
        let (element, width, scalar, operand) = match (m, n) {
            (1, 1) => return x.max(y).promoted().into(),
            (_, 1) => (x, m, y, right),
            (1, _) => (y, n, x, left),
            _ if (x, m) == (y, n) => return Type::number(x, m),
            _ => {
                let message = format!("{} and {} are different vector types", self.show(a), self.show(b));
                let label = if m == n {
                    format!("convert_{}{m}() converts one to the other", x.max(y).name())
                } else {
                    String::new()
                };
                self.error(loc, message).label(label);
                return Type::ERROR;
            }
        };
        // A constant may be of a higher rank, as in `bytes + 1` or `floats * 0.5`: other compilers have allowed it.
        if scalar > element && !(self.bits(operand).is_some() && scalar.is_float() == element.is_float()) {
            let vector = self.show(Type::number(element, width));
            let message =
                format!("the scalar's type '{}' has a higher rank than the components of {vector}", scalar.name());
            self.error(loc, message).label(format!("cast the scalar to '{}', or convert the vector", element.name()));
            return Type::ERROR;
        } else if scalar > element && self.is_written_out(operand, loc) {
            let what =
                format!("a constant of type '{}' beside {}", scalar.name(), self.show(Type::number(element, width)));
            self.leniency(loc, &what, &format!("cast the constant to '{}'", element.name()));
        }
        Type::number(element, width)
    }

    /// False for the constants that stand for `++`, `!` and `~`, which have the place of their operator.
    fn is_written_out(&self, operand: ExprId, operator: Loc) -> bool {
        self.loc(operand) != operator
    }

    fn pointer_operator(&mut self, operator: Operator, left: ExprId, right: ExprId, loc: Loc) -> Option<ExprId> {
        let (a, b) = (self.ty(left), self.ty(right));
        let (left_is_integer, right_is_integer) = (a.as_integer().is_some(), b.as_integer().is_some());
        Some(match operator {
            Operator::Add if right_is_integer => self.offset(left, right, loc),
            Operator::Add if left_is_integer => self.offset(right, left, loc),
            Operator::Sub if right_is_integer => {
                let count = self.coerce(right, Type::LONG);
                let count = self.negate(count, loc);
                self.offset(left, count, loc)
            }
            Operator::Sub => {
                let (target, other) = (self.unit.types.pointee(a)?, self.unit.types.pointee(b)?);
                if !self.unit.types.same(target, other) || !self.has_stride(target, loc) {
                    return None;
                }
                let common = self.common_pointer(left, right, loc)?;
                let [left, right] = [left, right].map(|side| {
                    let pointer = self.coerce(side, common);
                    self.coerce(pointer, Type::LONG)
                });
                let bytes = self.binary(Operator::Sub, left, right, loc);
                let size = self.unit.types.size(target).max(1);
                let (operator, by) =
                    if size.is_power_of_two() { (Operator::Shr, size.ilog2().into()) } else { (Operator::Div, size) };
                let by = self.constant(Scalar::Long, by, loc);
                self.binary(operator, bytes, by, loc)
            }
            _ if operator.is_comparison() => {
                let common = self.common_pointer(left, right, loc)?;
                let (left, right) = (self.coerce(left, common), self.coerce(right, common));
                self.add(ExprKind::Binary(operator, left, right, false), Type::INT, loc)
            }
            _ => return None,
        })
    }

    fn has_stride(&mut self, target: Type, loc: Loc) -> bool {
        let known = self.unit.types.is_complete(target) || target.is_void();
        if !known {
            self.error(loc, format!("the size of {} is not known", self.show(target)));
        }
        known
    }

    /// A pointer plus an integer.
    pub(super) fn offset(&mut self, pointer: ExprId, count: ExprId, loc: Loc) -> ExprId {
        let ty = self.ty(pointer).unqualified();
        if !self.unit.types.pointee(ty).is_some_and(|target| self.has_stride(target, loc)) {
            return self.invalid(loc);
        }
        let count = self.coerce(count, Type::LONG);
        self.add(ExprKind::Offset(pointer, count), ty, loc)
    }

    /// The type in which two values meet, of which one at least is a pointer.
    fn common_pointer(&mut self, left: ExprId, right: ExprId, loc: Loc) -> Option<Type> {
        let (a, b) = (self.ty(left).unqualified(), self.ty(right).unqualified());
        let common = match (self.unit.types.pointee(a), self.unit.types.pointee(b)) {
            (Some(_), _) if self.is_null(right) => return Some(a),
            (_, Some(_)) if self.is_null(left) => return Some(b),
            (Some(x), Some(y)) => {
                let holds_both = |&space: &_| self.space_holds(space, x.space()) && self.space_holds(space, y.space());
                let generic = self.unit.dialect.generic_space.then_some(ochre_ir::Space::Generic);
                let space = [x.space(), y.space()].into_iter().chain(generic).find(holds_both)?;
                let same = self.unit.types.same(x, y);
                let target = if same { x } else { Type::VOID }.qualified(x.qualifiers).qualified(y.qualifiers);
                let common = self.unit.types.pointer_to(target.within(space));
                if same || x.is_void() || y.is_void() {
                    return Some(common);
                }
                common
            }
            (Some(_), None) => b.as_integer().map(|_| a)?,
            (None, _) => a.as_integer().map(|_| b)?,
        };
        self.diagnostics.warning(loc, format!("{} and {} are mixed without a cast", self.show(a), self.show(b)));
        Some(common)
    }

    pub fn conditional(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId, loc: Loc) -> ExprId {
        let [condition, then, otherwise] = [condition, then, otherwise].map(|id| self.value(id));
        let (a, b) = (self.ty(then), self.ty(otherwise));
        if self.ty(condition).width() > 1 && !a.is_error() && !b.is_error() {
            return self.vector_conditional(condition, then, otherwise, loc);
        }
        let condition = self.condition(condition);
        let ty = match (a.kind, b.kind) {
            (TypeKind::Error, _) | (_, TypeKind::Error) => Some(Type::ERROR),
            (TypeKind::Number(..), TypeKind::Number(..)) => Some(self.common_type(then, otherwise, loc)),
            (TypeKind::Block(_), _) | (_, TypeKind::Block(_)) => {
                return self.fail(loc, "'?:' cannot choose between blocks");
            }
            (TypeKind::Pipe(..), _) | (_, TypeKind::Pipe(..)) => {
                return self.fail(loc, "'?:' cannot choose between pipes");
            }
            (TypeKind::Void, _) | (_, TypeKind::Void) => Some(Type::VOID),
            (TypeKind::Pointer(_), _) | (_, TypeKind::Pointer(_)) => self.common_pointer(then, otherwise, loc),
            (TypeKind::Event | TypeKind::Handle(_), _) if self.is_null(otherwise) => Some(a.unqualified()),
            (_, TypeKind::Event | TypeKind::Handle(_)) if self.is_null(then) => Some(b.unqualified()),
            _ => self.unit.types.same(a, b).then_some(a.unqualified()),
        };
        let Some(ty) = ty else {
            return self
                .fail(loc, format!("the results of '?:', {} and {}, have no common type", self.show(a), self.show(b)));
        };
        if ty.is_error() || self.ty(condition).is_error() {
            return self.invalid(loc);
        }
        let (then, otherwise) = (self.coerce(then, ty), self.coerce(otherwise, ty));
        match self.truth(condition) {
            Some(truth) => self.rvalue(if truth { then } else { otherwise }, ty, loc),
            None => self.add(ExprKind::Conditional(condition, then, otherwise), ty, loc),
        }
    }

    /// `?:` as `select`.
    fn vector_conditional(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId, loc: Loc) -> ExprId {
        let [mask, a, b] = [condition, then, otherwise].map(|id| self.ty(id));
        let Some((selector, width)) = mask.as_number().filter(|(scalar, _)| !scalar.is_float()) else {
            return self.fail(loc, format!("the condition of '?:' cannot be {}", self.show(mask)));
        };
        let ty = match (a.as_number(), b.as_number()) {
            (Some((x, 1)), Some((y, 1))) => Type::number(x.max(y).max(Scalar::Char), width),
            (Some(_), Some(_)) => self.common_type(then, otherwise, loc),
            _ => {
                return self.fail(loc, format!("a vector cannot choose between {} and {}", self.show(a), self.show(b)));
            }
        };
        match ty.as_number() {
            None => return self.invalid(loc),
            Some((scalar, found)) if found == width && scalar.size() == selector.size() => {}
            Some(_) => {
                let message =
                    format!("the condition {} cannot choose between values of {}", self.show(mask), self.show(ty));
                return self.fail_with(loc, message, "their components must agree in number and in size");
            }
        }
        let (then, otherwise) = (self.coerce(then, ty), self.coerce(otherwise, ty));
        self.add(ExprKind::Conditional(condition, then, otherwise), ty, loc)
    }

    pub fn comma(&mut self, left: ExprId, right: ExprId) -> ExprId {
        let (left, right) = (self.value(left), self.value(right));
        let Expr { ty, loc, .. } = self.unit[right];
        self.add(ExprKind::Comma(left, right), ty.unqualified(), loc)
    }
}
