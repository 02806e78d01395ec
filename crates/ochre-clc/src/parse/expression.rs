//! Operators, by precedence.

use smallvec::SmallVec;

use super::Parser;
use crate::diagnostics::Result;
use crate::lexer::Token;
use crate::operator::Operator;
use crate::symbol::sym;
use crate::tree::{Assignment, ExprId};
use crate::types::Type;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<ExprId> {
        let mut left = self.assignment()?;
        while self.is(sym::COMMA) {
            if self.next().loc.expansion == 0 {
                self.check.check_discarded_operand(left);
            }
            let right = self.assignment()?;
            left = self.check.comma(left, right);
        }
        Ok(left)
    }

    pub(super) fn assignment(&mut self) -> Result<ExprId> {
        let target = self.conditional()?;
        let token = self.peek();
        let operator = Operator::of_assignment(token.symbol);
        if operator.is_none() && token.symbol != sym::ASSIGN {
            return Ok(target);
        }
        self.next();
        let value = self.nested(Self::assignment)?;
        Ok(match operator {
            Some(operator) => self.check.update(Assignment::Update, operator, target, value, token.loc),
            None => self.check.assign(target, value, token.loc),
        })
    }

    pub(super) fn conditional(&mut self) -> Result<ExprId> {
        let (condition, _) = self.binary(0)?;
        if !self.is(sym::QUESTION) {
            return Ok(condition);
        }
        let question = self.next();
        let condition = self.check.value(condition);
        let truth = self.check.truth(condition);
        let then = match self.is(sym::COLON) {
            true => None,
            false => Some(self.nested(|this| this.unless_run(truth == Some(false), Self::expression))?),
        };
        self.close(sym::COLON, question)?;
        let otherwise = self.nested(|this| this.unless_run(truth == Some(true), Self::conditional))?;
        Ok(match then.or(truth.map(|_| condition)) {
            Some(then) => self.check.conditional(condition, then, otherwise, question.loc),
            None => self
                .check
                .with_temporary(condition, |check, value| check.conditional(value, value, otherwise, question.loc)),
        })
    }

    /// An expression that has to be a constant.
    pub(super) fn constant_expression(&mut self) -> Result<ExprId> {
        let (folded, loc) = (self.check.folded_variables, self.peek().loc);
        let value = self.conditional()?;
        let value = self.check.value(value);
        if self.check.folded_variables != folded {
            self.check.leniency(loc, "a const variable in a constant expression", "use a macro or an enum");
        }
        Ok(value)
    }

    /// Reads operators that bind more tightly than `above`. Also gives the last of them, if there is one.
    fn binary(&mut self, above: u8) -> Result<(ExprId, Option<Operator>)> {
        let (mut left, mut last) = (self.unary()?, None);
        while let Some(operator) = Operator::of(self.peek().symbol).filter(|found| found.precedence() > above) {
            let token = self.next();
            left = self.check.value(left);
            let decided = operator.is_logical() && self.check.truth(left) == Some(operator == Operator::LogicalOr);
            let (right, on_right) = self.unless_run(decided, |this| this.binary(operator.precedence()))?;
            self.check.check_precedence(operator, [last, on_right], token.loc);
            (left, last) = (self.check.binary(operator, left, right, token.loc), Some(operator));
        }
        Ok((left, last))
    }

    /// A unary expression or a cast.
    fn unary(&mut self) -> Result<ExprId> {
        let token = self.peek();
        match token.symbol {
            sym::L_PAREN if self.starts_type(1) => self.nested(Self::cast),
            sym::SIZEOF | sym::ALIGNOF | sym::VEC_STEP => {
                self.next();
                let ty = self.nested(|this| this.unless_run(true, Self::measured_type))?;
                Ok(match token.symbol {
                    sym::VEC_STEP => self.check.vec_step(ty, token.loc),
                    _ => self.check.size_of(ty, token.symbol == sym::ALIGNOF, token.loc),
                })
            }
            sym::PLUS | sym::MINUS | sym::TILDE | sym::BANG | sym::STAR | sym::AMP => self.prefixed(token),
            sym::PLUS_PLUS | sym::MINUS_MINUS | sym::EXTENSION => self.prefixed(token),
            _ => {
                let primary = self.primary()?;
                self.postfix(primary)
            }
        }
    }

    fn prefixed(&mut self, Token { symbol, loc, .. }: Token) -> Result<ExprId> {
        self.next();
        let operand = self.nested(Self::unary)?;
        Ok(match symbol {
            sym::PLUS => self.check.plus(operand, loc),
            sym::MINUS => self.check.negate(operand, loc),
            sym::TILDE => self.check.complement(operand, loc),
            sym::BANG => self.check.not(operand, loc),
            sym::STAR => self.check.deref(operand, loc),
            sym::AMP => self.check.address(operand, loc),
            sym::PLUS_PLUS => self.check.increment(Assignment::Update, Operator::Add, operand, loc),
            sym::MINUS_MINUS => self.check.increment(Assignment::Update, Operator::Sub, operand, loc),
            _ => operand,
        })
    }

    /// The type of the operand of `sizeof` or its kin.
    fn measured_type(&mut self) -> Result<Type> {
        if self.is(sym::L_PAREN) && self.starts_type(1) {
            let open = self.next();
            let ty = self.type_name()?;
            self.close(sym::R_PAREN, open)?;
            if !self.is(sym::L_BRACE) {
                return Ok(ty);
            }
            return self.compound_literal(ty, open).map(|literal| self.check.ty(literal));
        }
        self.unary().map(|operand| self.check.ty(operand))
    }

    fn compound_literal(&mut self, ty: Type, open: Token) -> Result<ExprId> {
        let (ty, initializer) = self.initializer(ty)?;
        let literal = self.check.compound_literal(ty, initializer, open.loc);
        self.postfix(literal)
    }

    /// What starts with a type in parentheses: a cast, a compound literal or a vector literal.
    fn cast(&mut self) -> Result<ExprId> {
        let open = self.next();
        let ty = self.type_name()?;
        self.close(sym::R_PAREN, open)?;
        if self.is(sym::L_BRACE) {
            return self.compound_literal(ty, open);
        }
        let is_list = self.is(sym::L_PAREN) && !self.starts_type(1) && self.ahead(1).symbol != sym::L_BRACE;
        if ty.width() == 1 || !is_list {
            let operand = self.unary()?;
            return Ok(self.check.cast(operand, ty, open.loc));
        }
        let parts = self.arguments()?;
        // In `(float4)(pair).x` the parentheses cannot be a literal, so they belong to the operand of a cast.
        if let [only] = parts[..]
            && !self.check.ty(only).as_number().is_some_and(|(_, width)| width == 1 || width == ty.width())
        {
            let operand = self.postfix(only)?;
            return Ok(self.check.cast(operand, ty, open.loc));
        }
        let literal = self.check.vector(ty, &parts, false, open.loc);
        self.postfix(literal)
    }

    /// A list of expressions in parentheses.
    pub(super) fn arguments(&mut self) -> Result<SmallVec<[ExprId; 8]>> {
        let open = self.next();
        let mut args = SmallVec::new();
        let mut more = !self.is(sym::R_PAREN);
        while more {
            args.push(self.nested(Self::assignment)?);
            more = self.eat(sym::COMMA);
        }
        self.close(sym::R_PAREN, open)?;
        Ok(args)
    }

    pub(super) fn postfix(&mut self, mut base: ExprId) -> Result<ExprId> {
        loop {
            let token = self.peek();
            base = match token.symbol {
                sym::L_PAREN => {
                    let mut args = self.arguments()?;
                    self.check.call(base, &mut args)
                }
                sym::L_BRACKET => {
                    self.next();
                    let index = self.nested(Self::expression)?;
                    self.close(sym::R_BRACKET, token)?;
                    self.check.subscript(base, index, token.loc)
                }
                sym::DOT | sym::ARROW => {
                    self.next();
                    let name = self.name()?;
                    match token.symbol {
                        sym::DOT => self.check.member(base, name.symbol, name.loc),
                        _ => self.check.arrow(base, name.symbol, name.loc),
                    }
                }
                sym::PLUS_PLUS | sym::MINUS_MINUS => {
                    self.next();
                    let operator = if token.symbol == sym::PLUS_PLUS { Operator::Add } else { Operator::Sub };
                    self.check.increment(Assignment::Postfix, operator, base, token.loc)
                }
                _ => return Ok(base),
            };
        }
    }
}
