//! The parser: recursive descent over the preprocessor's tokens, handing each construct to the checker.
//!
//! A syntax error unwinds, as `Err(Reported)`, to the enclosing block or to file scope, which skips to the end of the
//! statement or declaration and goes on.

mod asm;
mod attribute;
mod block;
mod declaration;
mod declarator;
mod expression;
mod initializer;
mod pragma;
mod primary;
mod record;
mod specifier;
mod statement;

use crate::check::Checker;
use crate::diagnostics::{Diagnostics, Reported, Result};
use crate::environment::Dialect;
use crate::lexer::{Class, Token};
use crate::preprocess::{Pragma, Tokens};
use crate::stack::{NESTING_LIMIT, descend};
use crate::symbol::{Symbol, sym};
use crate::tree::TranslationUnit;
use crate::{Builtins, Options};

pub use attribute::{changes_results, has_attribute};

struct Parser<'a> {
    check: Checker<'a>,
    /// Ends with an `End`, which `at` never passes.
    tokens: &'a [Token],
    at: usize,
    /// Those that have not been obeyed yet.
    pragmas: &'a [Pragma],
    packing: pragma::Packing,
    depth: u32,
    flow: statement::Jumps,
    bodies: Bodies,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bodies {
    Check,
    /// Functions count as defined, but their statements are not read.
    Skip,
}

pub fn run(
    input: Tokens,
    dialect: Dialect,
    options: &Options,
    builtins: &dyn Builtins,
    bodies: Bodies,
) -> (TranslationUnit, Diagnostics) {
    let Tokens { tokens, pragmas, enables_half, names, sources, diagnostics } = input;
    let mut parser = Parser {
        check: Checker::new(
            TranslationUnit::new(dialect, names, sources, tokens.len()),
            diagnostics,
            options,
            builtins,
        ),
        tokens: &tokens,
        at: 0,
        pragmas: &pragmas,
        packing: pragma::Packing::default(),
        depth: 0,
        flow: statement::Jumps::default(),
        bodies,
    };
    parser.check.enables_half = enables_half;
    while !parser.is_done() {
        parser.obey_pragmas();
        let start = parser.at;
        if parser.external_declaration().is_err() {
            parser.recover(start);
            parser.eat(sym::R_BRACE);
        }
    }
    (parser.check.unit, parser.check.diagnostics)
}

impl Parser<'_> {
    fn is_done(&self) -> bool {
        self.peek().class == Class::End || self.check.diagnostics.stopped()
    }

    fn peek(&self) -> Token {
        self.tokens[self.at]
    }

    fn ahead(&self, count: usize) -> Token {
        self.tokens[(self.at + count).min(self.tokens.len() - 1)]
    }

    fn is(&self, symbol: Symbol) -> bool {
        self.peek().symbol == symbol
    }

    fn next(&mut self) -> Token {
        let token = self.peek();
        if token.class != Class::End {
            self.at += 1;
        }
        token
    }

    fn eat(&mut self, symbol: Symbol) -> bool {
        let found = self.is(symbol);
        // Not `+= usize::from(found)`: inlined into a branch on the result, rustc 1.95 drops the comparison.
        if found {
            self.at += 1;
        }
        found
    }

    fn expect(&mut self, symbol: Symbol) -> Result<Token> {
        if self.is(symbol) {
            return Ok(self.next());
        }
        self.expected(&format!("'{}'", self.check.unit.names.text(symbol)))
    }

    /// Expects the `;` that ends a statement or declaration. One that is missing at a line's end is made up for.
    fn semicolon(&mut self) -> Result<()> {
        if self.eat(sym::SEMICOLON) {
            return Ok(());
        }
        let (last, next) = (self.tokens[self.at.saturating_sub(1)], self.peek());
        let sources = &self.check.unit.sources;
        let line = |token: Token| sources.place(sources.origin(token.loc)).map(|place| place.line);
        if line(last) == line(next) && next.symbol != sym::R_BRACE {
            return self.expected("';'");
        }
        self.check.error(last.loc, "expected ';'").behind().label("add it here");
        Ok(())
    }

    /// Expects the bracket that closes `open`.
    fn close(&mut self, symbol: Symbol, open: Token) -> Result<()> {
        if self.eat(symbol) {
            return Ok(());
        }
        let [wanted, opened] = [symbol, open.symbol].map(|symbol| self.check.unit.name(symbol));
        let message = format!("expected '{wanted}' {}", self.found());
        self.check.error(self.peek().loc, message).note_at(open.loc, format!("to close this '{opened}'"));
        Err(Reported)
    }

    fn found(&self) -> String {
        match self.peek() {
            Token { class: Class::End, .. } => "at the end of the source".into(),
            token => {
                format!("before '{}'", self.check.unit.names.text(token.symbol).chars().take(40).collect::<String>())
            }
        }
    }

    fn expected<T>(&mut self, what: &str) -> Result<T> {
        let message = format!("expected {what} {}", self.found());
        let is_slash_n = |at: usize| match self.tokens.get(at..at + 2) {
            Some([slash, name]) if slash.symbol == sym::SLASH && !name.after_space => {
                self.check.unit.names.bytes(name.symbol).starts_with(b"n")
            }
            _ => false,
        };
        let label = if is_slash_n(self.at) { "is '/n' a mistake for '\\n' in the host's string?" } else { "" };
        self.check.error(self.peek().loc, message).label(label);
        Err(Reported)
    }

    fn is_name(token: Token) -> bool {
        token.class == Class::Identifier && !token.symbol.is_keyword()
    }

    fn name(&mut self) -> Result<Token> {
        if Self::is_name(self.peek()) { Ok(self.next()) } else { self.expected("a name") }
    }

    /// Runs one level of a recursive construct.
    fn nested<T>(&mut self, level: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= NESTING_LIMIT {
            self.check
                .diagnostics
                .fatal(self.peek().loc, format!("the source is nested more than {NESTING_LIMIT} deep"));
            return Err(Reported);
        }
        self.depth += 1;
        let result = descend(|| level(self));
        self.depth -= 1;
        result
    }

    fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.check.scopes.open();
        let result = inside(self);
        self.check.scopes.close();
        result
    }

    /// Parses something that, if `unevaluated`, never runs.
    fn unless_run<T>(&mut self, unevaluated: bool, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.check.unevaluated += u32::from(unevaluated);
        let result = inside(self);
        self.check.unevaluated -= u32::from(unevaluated);
        result
    }

    /// Skips the opening bracket that comes next, and all up to its partner.
    fn skip_brackets(&mut self) -> Result<()> {
        let open = self.next();
        let close = if open.symbol == sym::L_BRACE { sym::R_BRACE } else { sym::R_PAREN };
        let mut depth = 0usize;
        while self.peek().class != Class::End && (depth > 0 || !self.is(close)) {
            let symbol = self.next().symbol;
            depth = depth + usize::from(symbol == open.symbol) - usize::from(symbol == close);
        }
        self.close(close, open)
    }

    /// Skips what is left of the statement or declaration that began at `start`. Stops before a `}` that is not
    /// its own.
    fn recover(&mut self, start: usize) {
        if self.check.diagnostics.stopped() {
            return;
        }
        let failed_at = std::mem::replace(&mut self.at, start);
        let in_for = self.is(sym::FOR);
        let (mut braces, mut parentheses) = (0usize, 0usize);
        while self.peek().class != Class::End && (braces > 0 || !self.is(sym::R_BRACE) || self.at < failed_at) {
            let symbol = self.next().symbol;
            match symbol {
                sym::L_BRACE => braces += 1,
                sym::R_BRACE => braces = braces.saturating_sub(1),
                sym::L_PAREN => parentheses += 1,
                sym::R_PAREN => parentheses = parentheses.saturating_sub(1),
                _ => {}
            }
            let ends = match symbol {
                sym::SEMICOLON => !(in_for && parentheses > 0),
                sym::R_BRACE => !matches!(self.peek().symbol, sym::SEMICOLON | sym::COMMA | sym::R_PAREN),
                _ => false,
            };
            if ends && braces == 0 && self.at > failed_at && !self.is(sym::ELSE) {
                return;
            }
        }
    }
}
