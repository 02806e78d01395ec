//! Literals, names, parentheses, and the keywords that look like calls.

use super::Parser;
use crate::diagnostics::{Reported, Result};
use crate::lexer::{Class, Token};
use crate::literal;
use crate::symbol::sym;
use crate::tree::{ExprId, ExprKind, Statement};
use crate::types::{Scalar, Type};

impl Parser<'_> {
    pub(super) fn primary(&mut self) -> Result<ExprId> {
        let token = self.peek();
        let Token { symbol, loc, .. } = token;
        match token.class {
            Class::Number => return Ok(self.number()),
            Class::String => return self.string().map(|bytes| self.check.string(bytes, loc)),
            Class::Character => {
                self.next();
                return Ok(match literal::character(self.check.unit.names.bytes(symbol)) {
                    Ok(value) => self.check.constant(Scalar::Int, value as u64, loc),
                    Err(message) => self.check.fail(loc, message),
                });
            }
            Class::Identifier if !symbol.is_keyword() => {
                self.next();
                return Ok(self.check.identifier(symbol, self.is(sym::L_PAREN), loc));
            }
            _ => {}
        }
        match symbol {
            sym::TRUE | sym::FALSE => {
                self.next();
                Ok(self.check.constant(Scalar::Bool, (symbol == sym::TRUE).into(), loc))
            }
            sym::FUNC => {
                self.next();
                let name = self.check.function.map_or(sym::EMPTY, |id| self.check.unit.functions[id].name);
                Ok(self.check.string(self.check.unit.names.bytes(name).to_vec(), loc))
            }
            sym::L_PAREN => {
                self.next();
                let inner =
                    self.nested(if self.is(sym::L_BRACE) { Self::statement_expression } else { Self::expression })?;
                self.close(sym::R_PAREN, token).map(|()| inner)
            }
            sym::GENERIC_SELECTION | sym::OFFSETOF | sym::TYPES_COMPATIBLE | sym::CHOOSE_EXPR => self.special_form(),
            sym::ASTYPE | sym::CONVERTVECTOR => self.special_form(),
            sym::CARET => self.nested(Self::block_literal),
            _ => self.expected("an expression"),
        }
    }

    fn number(&mut self) -> ExprId {
        let Token { symbol, loc, .. } = self.next();
        let single = self.check.options.single_precision_constants || !self.check.unit.dialect.double;
        match literal::number(self.check.unit.names.bytes(symbol), if single { Scalar::Float } else { Scalar::Double })
        {
            Ok(number) => {
                if let Some(warning) = number.warning {
                    self.check.diagnostics.warning(loc, warning);
                }
                self.check.constant(number.scalar, number.bits, loc)
            }
            Err(message) => self.check.fail(loc, message),
        }
    }

    /// The bytes of adjacent string literals.
    pub(super) fn string(&mut self) -> Result<Vec<u8>> {
        if self.peek().class != Class::String {
            return self.expected("a string");
        }
        let mut bytes = Vec::new();
        while self.peek().class == Class::String {
            let token = self.next();
            match literal::unescape(self.check.unit.names.bytes(token.symbol)) {
                Ok(more) => bytes.extend(more),
                Err(message) => _ = self.check.error(token.loc, message),
            }
        }
        Ok(bytes)
    }

    /// GNU's `({ ... })`, whose value is that of its last statement.
    fn statement_expression(&mut self) -> Result<ExprId> {
        let loc = self.peek().loc;
        if self.check.function.is_none() {
            self.check.error(loc, "a statement expression must be inside a function");
            return Err(Reported);
        }
        let mut statements = self.within_expression(|this| this.scoped(Self::block_items))?;
        let value = match statements.last().map(|&last| &self.check.unit.statements[last]) {
            Some(&Statement::Expr(value)) => {
                statements.pop();
                value
            }
            _ => {
                let nothing = self.check.constant(Scalar::Int, 0, loc);
                self.check.cast(nothing, Type::VOID, loc)
            }
        };
        let block = self.check.unit.statements.push(Statement::Block(statements));
        Ok(self.check.add(ExprKind::Block(block, value), self.check.ty(value).unqualified(), loc))
    }

    fn special_form(&mut self) -> Result<ExprId> {
        let (Token { symbol, loc, .. }, open) = (self.next(), self.expect(sym::L_PAREN)?);
        let result = self.nested(|this| match symbol {
            sym::GENERIC_SELECTION => this.generic_selection(),
            sym::OFFSETOF => this.offset_of(),
            sym::TYPES_COMPATIBLE => {
                let (a, _, b) = (this.type_name()?, this.expect(sym::COMMA)?, this.type_name()?);
                Ok(this.check.constant(Scalar::Int, this.check.unit.types.same(a, b).into(), loc))
            }
            sym::CHOOSE_EXPR => {
                let (condition, _) = (this.assignment()?, this.expect(sym::COMMA)?);
                let first = this.check.integer(condition, "the condition") != Some(0);
                let (a, _) = (this.unless_run(!first, Self::assignment)?, this.expect(sym::COMMA)?);
                let b = this.unless_run(first, Self::assignment)?;
                Ok(if first { a } else { b })
            }
            _ => {
                let (value, _, ty) = (this.assignment()?, this.expect(sym::COMMA)?, this.type_name()?);
                Ok(match symbol {
                    sym::ASTYPE => this.check.reinterpret(value, ty, loc),
                    _ => this.check.convert_vector(value, ty, loc),
                })
            }
        })?;
        self.close(sym::R_PAREN, open).map(|()| result)
    }

    fn generic_selection(&mut self) -> Result<ExprId> {
        let subject = self.unless_run(true, Self::assignment)?;
        let subject = self.check.value(subject);
        let (ty, loc) = (self.check.ty(subject), self.check.loc(subject));
        let (mut chosen, mut default) = (None, None);
        while self.eat(sym::COMMA) {
            let listed = if self.eat(sym::DEFAULT) { None } else { Some(self.type_name()?) };
            self.expect(sym::COLON)?;
            let value = self.unless_run(true, Self::assignment)?;
            match listed {
                None => default = Some(value),
                Some(listed) if self.check.unit.types.same(listed, ty) => chosen = chosen.or(Some(value)),
                Some(_) => {}
            }
        }
        Ok(chosen
            .or(default)
            .unwrap_or_else(|| self.check.fail(loc, format!("_Generic lists nothing for {}", self.check.show(ty)))))
    }

    fn offset_of(&mut self) -> Result<ExprId> {
        let (ty, _, name) = (self.type_name()?, self.expect(sym::COMMA)?, self.name()?);
        let pointer = self.check.pointer_to(ty);
        let null = self.check.add(ExprKind::Const(0), pointer, name.loc);
        let member = self.check.arrow(null, name.symbol, name.loc);
        let member = self.postfix(member)?;
        let address = self.check.address(member, name.loc);
        let offset = self.check.cast(address, Type::ULONG, name.loc);
        Ok(self
            .check
            .try_integer(offset)
            .map_or(offset, |bytes| self.check.constant(Scalar::ULong, bytes as u64, name.loc)))
    }
}
