//! The values of expressions.

use ochre_ir::{self as ir, Binary, Block, Cast, Compare, Flags, Op, Space, Unary, Value};
use smallvec::smallvec;

use super::memory::{Address, Local};
use super::{Components, Lowering};
use crate::operator::Operator;
use crate::source::Loc;
use crate::stack::{HEIGHT_LIMIT, descend};
use crate::symbol::sym;
use crate::tree::{Assignment, Expr, ExprId, ExprKind};
use crate::types::{Scalar, Type};

/// How many operations may be done needlessly to save a branch.
const SPECULATION_BUDGET: u32 = 12;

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
                let pointer = self.address(object).pointer;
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
            ExprKind::Binary(operator, left, right, contract) => self.arithmetic(operator, left, right, contract, ty),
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
        }
    }

    /// The address of a struct or union that is only a value.
    pub(super) fn aggregate(&mut self, id: ExprId) -> Address {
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
                self.fill(to, Some(from), self.unit.types.size(ty));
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

    fn operands(&mut self, left: ExprId, right: ExprId) -> (Components, Components) {
        self.in_order(left, |this| this.value(left), |this| this.value(right))
    }

    fn negate(&mut self, value: Value, ty: Type) -> Value {
        let element = self.type_of(value);
        if element.is_float() {
            return self.emit_with(Op::Unary(Unary::FNeg), element, self.rules.math, &[value]);
        }
        let zero = self.constant(element, 0);
        self.emit_with(Op::Binary(Binary::Sub), element, wrap_flags(ty), &[zero, value])
    }

    fn arithmetic(&mut self, operator: Operator, left: ExprId, right: ExprId, contract: bool, ty: Type) -> Components {
        let scalar = ty.as_number().map_or(Scalar::Int, |number| number.0);
        let adds = matches!(operator, Operator::Add | Operator::Sub);
        if adds
            && contract
            && self.rules.contract
            && scalar.is_float()
            && let Some(fused) = self.fuse(operator, left, right, ty)
        {
            return fused;
        }
        let flags = match operator {
            Operator::Div if scalar == Scalar::Float => self.rules.math | self.rules.division,
            _ if scalar.is_float() => self.rules.math,
            Operator::Add | Operator::Sub | Operator::Mul | Operator::Shl => wrap_flags(ty),
            _ => Flags::NONE,
        };
        let (a, b) = self.operands(left, right);
        a.into_iter()
            .zip(b)
            .map(|(a, b)| self.emit_with(operator.instruction(scalar), scalar.ir(), flags, &[a, b]))
            .collect()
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
            self.emit_with(Op::Fma, self.type_of(a), self.rules.math, &[a, b[at], c])
        });
        Some(fused.collect())
    }

    pub(super) fn is_nonzero(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        if ty == ir::Type::BOOL {
            return value;
        }
        let data = &self.body.function[value];
        if matches!(data.op, Op::Cast(Cast::ZExt | Cast::SExt)) && self.type_of(data.args[0]) == ir::Type::BOOL {
            return data.args[0];
        }
        let zero = self.constant(ty, 0);
        self.emit(Op::Compare(if ty.is_float() { Compare::FNe } else { Compare::Ne }), ir::Type::BOOL, &[value, zero])
    }

    /// The truths of a comparison, or of a logical operator that runs both operands.
    fn comparison(&mut self, id: ExprId) -> Components {
        let ExprKind::Binary(operator, left, right, _) = self.unit[id].kind else { return Components::new() };
        let scalar = self.unit[left].ty.as_number().map_or(Scalar::ULong, |number| number.0);
        let flags = if scalar.is_float() && operator.is_comparison() { self.rules.math } else { Flags::NONE };
        let (a, b) = self.operands(left, right);
        let compare = |(a, b)| {
            let args = match operator {
                _ if operator.is_logical() => [self.is_nonzero(a), self.is_nonzero(b)],
                _ if operator.swaps() => [b, a],
                _ => [a, b],
            };
            self.emit_with(operator.instruction(scalar), ir::Type::BOOL, flags, &args)
        };
        a.into_iter().zip(b).map(compare).collect()
    }

    /// The operand of `!`, or of a comparison with zero, that is a truth itself.
    fn negated(&self, id: ExprId) -> Option<ExprId> {
        let ExprKind::Binary(Operator::Eq, left, right, _) = self.unit[id].kind else { return None };
        let is_zero = matches!(self.unit[right].kind, ExprKind::Const(0));
        (is_zero && self.unit[left].ty.as_integer().is_some()).then_some(left)
    }

    /// The `Bool` that says whether a scalar is not zero.
    pub(super) fn truth(&mut self, id: ExprId) -> Value {
        let Expr { kind, loc, .. } = self.unit[id];
        let truth = match kind {
            ExprKind::Binary(operator, left, right, _) if operator.is_logical() => self.nested(loc, |this| {
                let first = this.truth(left);
                let decides = operator == Operator::LogicalOr;
                if let Some(known) = this.bits(first) {
                    return Some(if (known != 0) == decides { first } else { this.truth(right) });
                } else if this.is_cheap(&[right]) {
                    let second = this.truth(right);
                    return Some(this.emit(operator.instruction(Scalar::Bool), ir::Type::BOOL, &[first, second]));
                }
                let (rest, known, join) = (this.new_block(), this.new_block(), this.new_block());
                this.branch(first, if decides { [known, rest] } else { [rest, known] }, known);
                let decided = this.constant(ir::Type::BOOL, decides.into());
                this.jump(join, &[decided], rest);
                let second = this.truth(right);
                this.jump(join, &[second], join);
                Some(this.body.function.add_param(join, ir::Type::BOOL))
            }),
            ExprKind::Binary(operator, ..) if operator.is_comparison() => {
                self.nested(loc, |this| this.comparison(id).pop())
            }
            _ => {
                let value = self.scalar(id);
                Some(self.is_nonzero(value))
            }
        };
        truth.unwrap_or_else(|| self.body.function.undef(ir::Type::BOOL))
    }

    /// Branches on a condition to the first or the second target, and goes on in `next`.
    pub(super) fn branch_on(&mut self, id: ExprId, targets: [Block; 2], next: Block) {
        let Expr { kind, loc, .. } = self.unit[id];
        self.nested(loc, |this| {
            match kind {
                ExprKind::Binary(operator, left, right, _) if operator.is_logical() && !this.is_cheap(&[right]) => {
                    let rest = this.new_block();
                    let first = if operator == Operator::LogicalAnd { [rest, targets[1]] } else { [targets[0], rest] };
                    this.branch_on(left, first, rest);
                    this.branch_on(right, targets, next);
                }
                ExprKind::Expect(value, likely) => {
                    // A block of its own, since the target may also be reached in likely ways.
                    let rare = this.new_block();
                    this.body.function[rare].cold = true;
                    this.branch_on(value, if likely { [targets[0], rare] } else { [rare, targets[1]] }, rare);
                    this.jump(targets[usize::from(likely)], &[], next);
                }
                ExprKind::Convert(inner) if this.keeps_truth(id, inner) => this.branch_on(inner, targets, next),
                _ if let Some(inner) = this.negated(id) => this.branch_on(inner, [targets[1], targets[0]], next),
                _ => {
                    let truth = this.truth(id);
                    this.branch(truth, targets, next);
                }
            }
            Some(())
        });
    }

    fn keeps_truth(&self, conversion: ExprId, operand: ExprId) -> bool {
        let [to, from] = [conversion, operand].map(|id| self.unit[id].ty.as_integer());
        to.zip(from).is_some_and(|(to, from)| to >= from || to == Scalar::Bool)
    }

    /// Whether a branch on this is expected to go to its first target, or to its second.
    pub(super) fn expectation(&self, id: ExprId) -> Option<bool> {
        match self.unit[id].kind {
            ExprKind::Expect(_, likely) => Some(likely),
            ExprKind::Convert(inner) if let ExprKind::Expect(_, likely) = self.unit[inner].kind => Some(likely),
            _ => None,
        }
    }

    /// Whether expressions are short, have no effect and cannot fault, so that they may run needlessly.
    fn is_cheap(&self, ids: &[ExprId]) -> bool {
        let mut budget = SPECULATION_BUDGET * ids.len() as u32;
        !self.body.is_scratch && ids.iter().all(|&id| self.spend(id, &mut budget))
    }

    fn spend(&self, id: ExprId, budget: &mut u32) -> bool {
        let Expr { kind, ty, .. } = self.unit[id];
        if *budget == 0 || ty.qualifiers.is_volatile {
            return false;
        }
        *budget -= u32::from(!matches!(kind, ExprKind::Const(_) | ExprKind::Variable(_)));
        match kind {
            ExprKind::Const(_) => true,
            ExprKind::Variable(_) => ty.space() == Space::Private,
            ExprKind::Member(a, _) | ExprKind::Swizzle(a, _) | ExprKind::Negate(a) => self.spend(a, budget),
            ExprKind::Convert(a) | ExprKind::Reinterpret(a) => self.spend(a, budget),
            ExprKind::Binary(Operator::Div | Operator::Rem, ..) => false,
            ExprKind::Binary(_, a, b, _) | ExprKind::Offset(a, b) => self.spend(a, budget) && self.spend(b, budget),
            ExprKind::Conditional(a, b, c) => [a, b, c].into_iter().all(|id| self.spend(id, budget)),
            ExprKind::Vector(list) => self.unit.list(list).iter().all(|&id| self.spend(id, budget)),
            ExprKind::Primitive(op, _, list) => {
                let is_slow = matches!(op, Op::Unary(Unary::Sqrt) | Op::Binary(Binary::FDiv));
                op.is_pure() && !is_slow && self.unit.list(list).iter().all(|&id| self.spend(id, budget))
            }
            _ => false,
        }
    }

    fn conditional(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId, ty: Type) -> Components {
        let conditions: Components = if self.unit[condition].ty.width() > 1 {
            let masks = self.value(condition);
            masks.into_iter().map(|mask| self.is_negative(mask)).collect()
        } else if self.body.is_scratch {
            let truth = self.truth(condition);
            return match self.bits(truth) {
                Some(truth) => self.value(if truth != 0 { then } else { otherwise }),
                None => self.not_constant(ty),
            };
        } else if !ty.is_void() && self.expectation(condition).is_none() && self.is_cheap(&[then, otherwise]) {
            smallvec![self.truth(condition); ty.width().into()]
        } else {
            let results = vec![self.unit.types.ir(ty); if ty.is_void() { 0 } else { ty.width().into() }];
            return self.choose(condition, [then, otherwise], &results, Self::value);
        };
        let (a, b) = self.operands(then, otherwise);
        (0..a.len()).map(|at| self.emit(Op::Select, self.type_of(a[at]), &[conditions[at], a[at], b[at]])).collect()
    }

    fn is_negative(&mut self, mask: Value) -> Value {
        let data = &self.body.function[mask];
        if data.op == Op::Cast(Cast::SExt) && self.type_of(data.args[0]) == ir::Type::BOOL {
            return data.args[0];
        }
        let zero = self.constant(self.type_of(mask), 0);
        self.emit(Op::Compare(Compare::SLt), ir::Type::BOOL, &[mask, zero])
    }

    /// Runs one of two arms, and joins their results.
    fn choose(
        &mut self,
        condition: ExprId,
        arms: [ExprId; 2],
        results: &[ir::Type],
        mut lower: impl FnMut(&mut Self, ExprId) -> Components,
    ) -> Components {
        let ([first, second], join) = (self.arms(condition), self.new_block());
        self.branch_on(condition, [first, second], first);
        for (arm, next) in [(arms[0], second), (arms[1], join)] {
            let values = lower(self, arm);
            self.jump(join, &values, next);
        }
        results.iter().map(|&ty| self.body.function.add_param(join, ty)).collect()
    }

    /// Blocks for the two arms of a condition. An unlikely one is cold.
    pub(super) fn arms(&mut self, condition: ExprId) -> [Block; 2] {
        let blocks = [self.new_block(), self.new_block()];
        if let Some(likely) = self.expectation(condition) {
            self.body.function[blocks[usize::from(likely)]].cold = true;
        }
        blocks
    }
}

/// Signed arithmetic on `int` and `long` does not overflow in a correct program.
fn wrap_flags(ty: Type) -> Flags {
    if matches!(ty.as_number(), Some((Scalar::Int | Scalar::Long, _))) { Flags::NO_SIGNED_WRAP } else { Flags::NONE }
}
