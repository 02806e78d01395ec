//! Warnings of code that is valid, and almost surely not what was meant.
//!
//! Macros write such code on purpose, so what comes from one earns no warning.

use super::Checker;
use crate::operator::Operator;
use crate::source::Loc;
use crate::tree::{ExprId, ExprKind};
use crate::types::TypeKind;

impl Checker<'_> {
    /// Adds a warning unless the code is a macro's, or never runs.
    pub fn suspect(&mut self, loc: Loc, message: impl Into<String>, advice: impl Into<String>) {
        if loc.expansion == 0 && self.unevaluated == 0 {
            self.diagnostics.warning(loc, message).label(advice);
        }
    }

    /// For an element that is read or written. The address just past an array may be taken.
    pub fn check_accessed_element(&mut self, id: ExprId) {
        if let ExprKind::Element(array, index) = self.unit[id].kind
            && let TypeKind::Array(_, Some(length @ 2..)) = self.ty(array).kind
            && self.bits(index) == Some(length.into())
        {
            let message = format!("the index {length} is outside an array of {length} elements");
            self.suspect(self.loc(index), message, format!("the last is {}", length - 1));
        }
    }

    /// For a statement, whose value nobody uses.
    pub fn check_unused_result(&mut self, id: ExprId) {
        if let ExprKind::Binary(operator, ..) = self.unit[id].kind
            && !operator.is_logical()
        {
            let advice = match operator {
                Operator::Eq => "did you mean '='?".into(),
                _ if operator.is_comparison() => String::new(),
                _ => format!("did you mean '{}='?", operator.text()),
            };
            self.suspect(self.loc(id), format!("the result of '{}' is not used", operator.text()), advice);
        }
    }

    /// For what stands before a comma operator.
    pub fn check_discarded_operand(&mut self, id: ExprId) {
        let last = if let ExprKind::Comma(_, right) = self.unit[id].kind { right } else { id };
        if matches!(self.unit[last].kind, ExprKind::Const(_) | ExprKind::Variable(_))
            && !self.ty(last).is_void()
            && !self.ty(last).qualifiers.is_volatile
        {
            let advice = "a vector is written with its type in front, as in (float2)(x, y)";
            self.suspect(self.loc(last), "the comma operator throws this value away", advice);
        }
    }

    /// `inner` is the operator of an operand that is not in parentheses.
    pub fn check_precedence(&mut self, outer: Operator, inner: [Option<Operator>; 2], loc: Loc) {
        let comparisons = inner.map(|inner| inner.filter(|inner| inner.is_comparison()));
        let is_relation = |it: Operator| matches!(it, Operator::Lt | Operator::Gt | Operator::Le | Operator::Ge);
        let is_bitwise = |it: Operator| matches!(it, Operator::And | Operator::Xor | Operator::Or);
        match comparisons {
            _ if inner.into_iter().flatten().any(is_bitwise) => {}
            // Two comparisons are joined in this way to avoid a branch.
            [Some(inner), None] | [None, Some(inner)] if is_bitwise(outer) => {
                let message = format!("'{}' is computed before '{}'", inner.text(), outer.text());
                self.suspect(loc, message, "put parentheses round the one that is to come first");
            }
            [Some(inner), _] if is_relation(outer) && is_relation(inner) => {
                let message = format!("'{}' compares the result of '{}', which is 0 or 1", outer.text(), inner.text());
                self.suspect(loc, message, "join two comparisons with '&&'");
            }
            _ => {}
        }
    }
}
