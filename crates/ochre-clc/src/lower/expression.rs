//! The values of expressions.

use ochre_ir::{self as ir, Binary, Cast, Flags, Op, Unary, Value, eval};
use smallvec::smallvec;

use super::memory::{Local, MemoryRef};
use super::{Components, Lowering};
use crate::operator::Operator;
use crate::source::Loc;
use crate::stack::{HEIGHT_LIMIT, descend};
use crate::symbol::sym;
use crate::tree::{Assignment, Expr, ExprId, ExprKind};
use crate::types::{Scalar, Type};

impl Lowering<'_> {
    pub(super) fn is_too_high(&self) -> bool {
        self.body.height >= HEIGHT_LIMIT
    }

    /// Runs one level of the recursion over an expression. Gives `None` if that is too deep.
    pub(super) fn nested<T>(&mut self, loc: Loc, level: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.is_too_high() {
            self.errors.push((loc, format!("this expression chains more than {HEIGHT_LIMIT} operations")));
            return None;
        }
        let outer = std::mem::replace(&mut self.body.loc, loc);
        self.body.height += 1;
        let result = descend(|| level(self));
        self.body.height -= 1;
        self.body.loc = outer;
        result
    }

    /// Runs an expression for its effects.
    pub(super) fn discard(&mut self, id: ExprId) {
        if self.unit[id].ty.is_aggregate() { _ = self.address(id) } else { _ = self.value(id) }
    }

    pub(super) fn scalar(&mut self, id: ExprId) -> Value {
        self.value(id).first().copied().unwrap_or_else(|| self.body.function.undef(ir::Type::I64))
    }

    /// The components of an expression that is not an aggregate.
    pub(super) fn value(&mut self, id: ExprId) -> Components {
        let Expr { kind, ty, loc } = self.unit[id];
        match kind {
            ExprKind::Const(bits) => return smallvec![self.constant(self.unit.types.ir(ty), bits)],
            ExprKind::Variable(variable) if let Some(Local::Value(values)) = self.body.locals.get(&variable) => {
                return values.clone();
            }
            _ => {}
        }
        self.nested(loc, |this| Some(this.compute(id))).unwrap_or_else(|| self.undefined(ty))
    }

    pub(super) fn undefined(&mut self, ty: Type) -> Components {
        let count = if ty.is_void() { 0 } else { ty.width().into() };
        let ty = if ty.is_error() { Type::INT } else { ty };
        (0..count).map(|_| self.body.function.undef(self.unit.types.ir(ty))).collect()
    }

    fn compute(&mut self, id: ExprId) -> Components {
        let unit = self.unit;
        let Expr { kind, ty, .. } = unit[id];
        let element = unit.types.ir(ty);
        match kind {
            ExprKind::Invalid | ExprKind::Callee(_) | ExprKind::Const(_) => self.undefined(ty),
            ExprKind::Literal(variable) => {
                self.declare(variable);
                self.read_variable(variable, ty)
            }
            ExprKind::Variable(variable) => self.read_variable(variable, ty),
            ExprKind::Swizzle(whole, components) if !self.is_in_memory(whole) => {
                let values = self.value(whole);
                let pick = |at| values.get(usize::from(components.get(at))).copied();
                (0..ty.width()).map(|at| pick(at).unwrap_or_else(|| self.constant(element, 0))).collect()
            }
            ExprKind::Deref(_) | ExprKind::Member(..) | ExprKind::Element(..) | ExprKind::Swizzle(..) => {
                let place = self.place(id);
                self.load(place, ty)
            }
            ExprKind::Address(object) => {
                let pointer = self.locate(object, false).pointer;
                smallvec![self.convert_pointer(pointer, element)]
            }
            ExprKind::Convert(operand) => self.conversion(operand, ty),
            ExprKind::Reinterpret(operand) => {
                let values = self.value(operand);
                self.reinterpret(&values, element, ty.width())
            }
            ExprKind::Vector(parts) => unit.list(parts).iter().flat_map(|&part| self.value(part)).collect(),
            ExprKind::Negate(operand) => {
                let values = self.value(operand);
                values.into_iter().map(|value| self.negate(value, ty)).collect()
            }
            ExprKind::Binary(operator, ..) if operator.is_comparison() || operator.is_logical() => {
                let (truths, widen) = match ty.width() {
                    1 => (smallvec![self.truth(id)], Cast::ZExt),
                    _ => (self.comparison(id), Cast::SExt),
                };
                truths.into_iter().map(|truth| self.cast(widen, element, truth)).collect()
            }
            ExprKind::Binary(operator, left, right, liberty) => self.arithmetic(operator, left, right, liberty, ty),
            ExprKind::Offset(pointer, count) => {
                let (pointer, count) = self.operands(pointer, count);
                let size = unit.types.pointee(ty).map_or(1, |target| unit.types.size(target));
                smallvec![self.add_elements(pointer[0], count[0], size)]
            }
            ExprKind::Conditional(condition, then, otherwise) => self.conditional(condition, then, otherwise, ty),
            ExprKind::Comma(first, second) => {
                self.discard(first);
                self.value(second)
            }
            ExprKind::Block(..) if self.body.is_scratch => self.not_constant(ty),
            ExprKind::Block(statement, value) => {
                self.statement(statement);
                self.value(value)
            }
            ExprKind::Assign(Assignment::Plain, target, value) => {
                let (values, place) = (self.value(value), self.place(target));
                self.store(place, &values);
                values
            }
            ExprKind::Assign(how, target, value) => {
                let place = self.place(target);
                self.body.updates.push((place, Components::new()));
                let new = self.value(value);
                let old = self.body.updates.pop().map(|update| update.1).filter(|old| old.len() == new.len());
                self.store(place, &new);
                old.filter(|_| how == Assignment::Postfix).unwrap_or(new)
            }
            ExprKind::Current => {
                let last = self.body.updates.len() - 1;
                let values = self.load(self.body.updates[last].0, ty);
                self.body.updates[last].1.clone_from(&values);
                values
            }
            ExprKind::Call(function, args, width) => self.call(function, unit.list(args), width, ty, None),
            ExprKind::Primitive(op, flags, args) => {
                let args: Vec<_> = unit.list(args).iter().map(|&arg| self.value(arg)).collect();
                let results = (0..usize::from(ty.width())).map(|at| {
                    let args: Components = args.iter().map(|values| values[at.min(values.len() - 1)]).collect();
                    self.emit_with(op, element, flags, &args)
                });
                results.collect::<Components>().into_iter().filter(|_| !ty.is_void()).collect()
            }
            ExprKind::Expect(value, _) => self.value(value),
            ExprKind::Closure(_) => Components::new(),
            ExprKind::KernelOf(_) | ExprKind::Captures(_) if self.body.is_scratch => self.not_constant(ty),
            ExprKind::KernelOf(closure) => smallvec![self.block_kernel(closure)],
            ExprKind::Captures(closure) => smallvec![self.captures(closure)],
        }
    }

    /// The address of a struct or union that is only a value.
    pub(super) fn aggregate(&mut self, id: ExprId) -> MemoryRef {
        let Expr { kind, ty, .. } = self.unit[id];
        match kind {
            ExprKind::Convert(value) => self.address(value),
            ExprKind::Comma(first, second) => {
                self.discard(first);
                self.address(second)
            }
            ExprKind::Block(..) if self.body.is_scratch => {
                self.not_constant(Type::VOID);
                self.slot(sym::EMPTY, ty)
            }
            ExprKind::Block(statement, value) => {
                self.statement(statement);
                self.spill(value)
            }
            ExprKind::Assign(_, target, value) => {
                let (from, to) = (self.address(value), self.address(target));
                self.fill(to, Some(from), ty);
                to
            }
            _ => {
                let result = self.slot(sym::EMPTY, ty);
                if let ExprKind::Call(function, args, _) = kind {
                    self.call(function, self.unit.list(args), 1, ty, Some(result.pointer));
                } else if let ExprKind::Conditional(condition, then, otherwise) = kind {
                    self.choose(condition, [then, otherwise], &[], |this, arm| {
                        this.store_expression(result.into(), arm);
                        Components::new()
                    });
                }
                result
            }
        }
    }

    /// Whether an expression is the old value of an update, which is read after the other operand has run.
    fn is_current(&self, mut id: ExprId) -> bool {
        while let ExprKind::Convert(inner) = self.unit[id].kind {
            id = inner;
        }
        matches!(self.unit[id].kind, ExprKind::Current)
    }

    fn in_order<A, B>(
        &mut self,
        left: ExprId,
        a: impl FnOnce(&mut Self) -> A,
        b: impl FnOnce(&mut Self) -> B,
    ) -> (A, B) {
        if self.is_current(left) {
            let second = b(self);
            return (a(self), second);
        }
        (a(self), b(self))
    }

    pub(super) fn operands(&mut self, left: ExprId, right: ExprId) -> (Components, Components) {
        self.in_order(left, |this| this.value(left), |this| this.value(right))
    }

    fn negate(&mut self, value: Value, ty: Type) -> Value {
        let element = self.type_of(value);
        if element.is_float() {
            return self.emit(Op::Unary(Unary::FNeg), element, &[value]);
        }
        let zero = self.constant(element, 0);
        self.emit_with(Op::Binary(Binary::Sub), element, wrap_flags(ty), &[zero, value])
    }

    fn arithmetic(&mut self, operator: Operator, left: ExprId, right: ExprId, liberty: bool, ty: Type) -> Components {
        let scalar = ty.as_number().map_or(Scalar::Int, |number| number.0);
        let adds = matches!(operator, Operator::Add | Operator::Sub);
        if adds
            && liberty
            && self.rules.contract
            && scalar.is_float()
            && let Some(fused) = self.fuse(operator, left, right, ty)
        {
            return fused;
        }
        let flags = match operator {
            Operator::Div if scalar == Scalar::Float => self.rules.division,
            // OpenCL C defines every shift, so `<<` promises nothing.
            Operator::Add | Operator::Sub | Operator::Mul => wrap_flags(ty),
            _ => Flags::NONE,
        };
        let multiplies = operator == Operator::Div && scalar.is_float() && liberty && self.rules.reciprocals;
        let (a, b) = self.operands(left, right);
        let compute = |(a, b)| {
            if multiplies
                && self.bits(a).is_none()
                && let Some(reciprocal) = self.reciprocal(b)
            {
                return self.emit(Op::Binary(Binary::FMul), scalar.ir(), &[a, reciprocal]);
            }
            self.emit_with(operator.instruction(scalar), scalar.ir(), flags, &[a, b])
        };
        a.into_iter().zip(b).map(compute).collect()
    }

    /// One over a constant `float` or `double`, if that is a normal number.
    fn reciprocal(&mut self, divisor: Value) -> Option<Value> {
        let ty = self.type_of(divisor);
        let bits = eval::from_f64(ty, eval::to_f64(ty, self.bits(divisor)?).recip());
        let is_normal = eval::to_f64(ty, bits).is_normal() && !eval::is_denormal(ty, bits);
        (is_normal && ty.bits() > 16).then(|| self.constant(ty, bits))
    }

    /// The factors of a product, and whether it is negated.
    fn product(&self, id: ExprId) -> Option<(ExprId, ExprId, bool)> {
        let (id, negated) = if let ExprKind::Negate(inner) = self.unit[id].kind { (inner, true) } else { (id, false) };
        if let ExprKind::Binary(Operator::Mul, a, b, true) = self.unit[id].kind { Some((a, b, negated)) } else { None }
    }

    /// Contracts a sum or difference with a product on one side.
    fn fuse(&mut self, operator: Operator, left: ExprId, right: ExprId, ty: Type) -> Option<Components> {
        let subtracts = operator == Operator::Sub;
        let ((a, b), c, negate_product, negate_addend) = if let Some((a, b, negated)) = self.product(left) {
            (self.operands(a, b), self.value(right), negated, subtracts)
        } else {
            let (a, b, negated) = self.product(right)?;
            let (c, factors) = self.in_order(left, |this| this.value(left), |this| this.operands(a, b));
            (factors, c, negated != subtracts, false)
        };
        let fused = (0..a.len()).map(|at| {
            let a = if negate_product { self.negate(a[at], ty) } else { a[at] };
            let c = if negate_addend { self.negate(c[at], ty) } else { c[at] };
            self.emit(Op::Fma, self.type_of(a), &[a, b[at], c])
        });
        Some(fused.collect())
    }
}

/// Signed arithmetic on `int` and `long` does not overflow in a correct program.
fn wrap_flags(ty: Type) -> Flags {
    if matches!(ty.as_number(), Some((Scalar::Int | Scalar::Long, _))) { Flags::NO_SIGNED_WRAP } else { Flags::NONE }
}
