//! Assignment, and the operators that update an object.

use ochre_ir::Space;

use super::Checker;
use crate::operator::Operator;
use crate::source::Loc;
use crate::tree::{Assignment, Expr, ExprId, ExprKind};
use crate::types::{Scalar, TypeKind};

impl Checker<'_> {
    /// Checks that an expression can be written, and notes that it is.
    pub fn is_writable(&mut self, target: ExprId, loc: Loc) -> bool {
        let Expr { kind, ty, .. } = self.unit[target];
        let repeats = |components: crate::tree::Components| {
            (1..ty.width()).any(|at| (0..at).any(|before| components.get(before) == components.get(at)))
        };
        let reason = match kind {
            _ if ty.is_error() => return false,
            _ if matches!(ty.kind, TypeKind::Block(_)) => "a block variable keeps its first value",
            _ if matches!(ty.kind, TypeKind::Pipe(..)) => "a pipe never changes",
            _ if self.is_captured(target) => "the block has a const copy of it",
            _ if !self.is_lvalue(target) => "it is a value, not an object",
            _ if ty.is_array() => "an array is copied element by element",
            _ if matches!(ty.kind, TypeKind::Image(..) | TypeKind::Sampler) => "images and samplers never change",
            _ if ty.space() == Space::Constant => "it is in constant memory",
            _ if ty.qualifiers.is_const => "it is const",
            _ if !self.unit.types.is_complete(ty) => "its size is not known",
            _ if self.unit.types.record(ty).is_some_and(|record| record.has_const) => "it has a const member",
            ExprKind::Swizzle(_, components) if repeats(components) => "it names a component twice",
            _ => {
                self.needs_memory(target);
                self.check_accessed_element(target);
                return true;
            }
        };
        match self.unit[self.root(target)].kind {
            ExprKind::Variable(variable) if self.unit.variables[variable].name != crate::symbol::sym::EMPTY => {
                let (name, declared) = (self.unit.variables[variable].name, self.unit.variables[variable].loc);
                let part = if matches!(kind, ExprKind::Variable(_)) { "" } else { "this part of " };
                let message = format!("cannot assign to {part}'{}': {reason}", self.unit.names.text(name));
                self.error(loc, message).note_at(declared, "its declaration")
            }
            _ => self.error(loc, format!("cannot assign to this expression: {reason}")),
        };
        false
    }

    pub fn assign(&mut self, target: ExprId, value: ExprId, loc: Loc) -> ExprId {
        if !self.is_writable(target, loc) {
            return self.invalid(loc);
        }
        let ty = self.ty(target).unqualified();
        let value = self.convert(value, ty);
        self.add(ExprKind::Assign(Assignment::Plain, target, value), ty, loc)
    }

    /// `target += operand` and its kin.
    pub fn update(&mut self, how: Assignment, operator: Operator, target: ExprId, operand: ExprId, loc: Loc) -> ExprId {
        if !self.is_writable(target, loc) {
            return self.invalid(loc);
        }
        let ty = self.ty(target).unqualified();
        let current = self.add(ExprKind::Current, ty, self.loc(target));
        let value = self.binary(operator, current, operand, loc);
        let value = self.convert(value, ty);
        self.add(ExprKind::Assign(how, target, value), ty, loc)
    }

    /// `++` and `--`
    pub fn increment(&mut self, how: Assignment, operator: Operator, target: ExprId, loc: Loc) -> ExprId {
        let ty = self.ty(target);
        if !matches!(ty.kind, TypeKind::Number(..) | TypeKind::Pointer(_) | TypeKind::Array(..) | TypeKind::Error) {
            let text = operator.text();
            return self.fail(loc, format!("'{text}{text}' does not apply to {}", self.show(ty)));
        }
        let one = self.constant(Scalar::Int, 1, loc);
        self.update(how, operator, target, one, loc)
    }
}
