//! Statements, and the bookkeeping of jumps.

use cranelift_entity::EntityRef;
use ochre_ir::Unroll;
use rustc_hash::FxHashMap;

use super::Parser;
use super::attribute::Attributes;
use crate::diagnostics::{Result, nearest};
use crate::lexer::Token;
use crate::source::Loc;
use crate::symbol::{Symbol, sym};
use crate::tree::*;
use crate::types::{Scalar, Type};

/// The depth of the scope that holds a function's parameters and its outermost variables.
const FUNCTION_DEPTH: u32 = 2;

/// The control flow of the function being read.
#[derive(Default)]
pub struct Jumps {
    /// By label: whether a statement that can be reached jumps to it.
    reached: Vec<bool>,
    named: FxHashMap<Symbol, NamedLabel>,
    /// Where `break` and `continue` go.
    exit: Option<Label>,
    next: Option<Label>,
    switch: Option<OpenSwitch>,
    /// How many labels and cases have been placed.
    placed: usize,
    /// The statement expressions that are open, and how many there have been.
    expressions: Vec<usize>,
    expression_count: usize,
    /// The point being read cannot be reached.
    pub is_dead: bool,
}

struct NamedLabel {
    label: Label,
    /// Its definition, and the statement expression around that.
    definition: Option<(Loc, Option<usize>)>,
    /// Each `goto`, and the statement expressions around it.
    uses: Vec<(Loc, Vec<usize>)>,
}

struct OpenSwitch {
    scalar: Scalar,
    cases: Vec<Case>,
    default: Option<(Label, Loc)>,
    depth: u32,
}

impl Jumps {
    fn label(&mut self) -> Label {
        self.reached.push(false);
        Label::new(self.reached.len() - 1)
    }

    fn named(&mut self, name: Symbol) -> &mut NamedLabel {
        let label = self.label();
        self.named.entry(name).or_insert(NamedLabel { label, definition: None, uses: Vec::new() })
    }

    fn jump(&mut self, label: Label) -> Statement {
        self.reached[label.index()] |= !std::mem::replace(&mut self.is_dead, true);
        Statement::Goto(label)
    }
}

impl Parser<'_> {
    fn add(&mut self, statement: Statement) -> StatementId {
        self.check.unit.statements.push(statement)
    }

    /// Reads a block with its braces, in the scope that is open.
    pub(super) fn block_items(&mut self) -> Result<Vec<StatementId>> {
        let open = self.next();
        let liberties = self.check.liberties;
        let mut statements = Vec::new();
        while !self.is(sym::R_BRACE) && !self.is_done() {
            let start = self.at;
            if self.block_item(&mut statements).is_err() {
                self.recover(start);
            }
        }
        self.obey_pragmas();
        self.check.liberties = liberties;
        self.close(sym::R_BRACE, open).map(|()| statements)
    }

    /// Reads the statements of a statement expression, which no `switch` outside can enter.
    pub(super) fn within_expression<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let (switch, was_dead) = (self.flow.switch.take(), self.flow.is_dead);
        self.flow.expression_count += 1;
        self.flow.expressions.push(self.flow.expression_count);
        let result = inside(self);
        self.flow.expressions.pop();
        (self.flow.switch, self.flow.is_dead) = (switch, was_dead);
        result
    }

    fn block_item(&mut self, out: &mut Vec<StatementId>) -> Result<()> {
        while self.label(out)? {
            if self.is(sym::R_BRACE) {
                return Ok(());
            }
        }
        let mut attributes = Attributes { unroll: self.obey_pragmas(), ..Attributes::default() };
        if self.is(sym::ATTRIBUTE) && self.attributes_of_statement() {
            self.attributes(&mut attributes)?;
            attributes.unroll =
                Some(self.obey_pragmas()).filter(|&asked| asked != Unroll::Auto).unwrap_or(attributes.unroll);
        }
        if self.at_declaration() {
            return self.declaration(out);
        }
        let statement = self.nested(|this| this.statement(attributes.unroll))?;
        out.push(self.add(statement));
        Ok(())
    }

    fn at_declaration(&mut self) -> bool {
        let extensions = (0..).take_while(|&count| self.ahead(count).symbol == sym::EXTENSION).count();
        self.starts_type(extensions) || self.is(sym::STATIC_ASSERT) || self.at_unknown_type()
    }

    /// Whether the attributes that come next are followed by a statement, and not by a declaration.
    fn attributes_of_statement(&mut self) -> bool {
        let (mut count, mut depth) = (0, 0);
        loop {
            match self.ahead(count).symbol {
                sym::EMPTY => return true,
                sym::L_PAREN if count > 0 && (depth > 0 || self.ahead(count - 1).symbol == sym::ATTRIBUTE) => {
                    depth += 1
                }
                sym::R_PAREN if depth > 0 => depth -= 1,
                symbol if depth == 0 && symbol != sym::ATTRIBUTE => return !self.starts_type(count),
                _ => {}
            }
            count += 1;
        }
    }

    /// The body of an `if`, a loop or a `switch`.
    fn substatement(&mut self) -> Result<StatementId> {
        let mut statements = Vec::new();
        self.scoped(|this| this.block_item(&mut statements))?;
        Ok(if let [only] = statements[..] { only } else { self.add(Statement::Block(statements)) })
    }

    fn statement(&mut self, unroll: Unroll) -> Result<Statement> {
        let token = self.peek();
        let statement = match self.keyword_ahead(0) {
            sym::L_BRACE => return self.scoped(Self::block_items).map(Statement::Block),
            sym::IF => return self.if_statement(),
            sym::SWITCH => return self.switch(),
            sym::WHILE | sym::FOR => return self.scoped(|this| this.loop_statement(unroll)),
            sym::DO => self.loop_statement(unroll)?,
            sym::SEMICOLON => Statement::Block(Vec::new()),
            sym::ASM => self.asm()?,
            sym::RETURN => self.return_statement()?,
            sym::GOTO => {
                let (_, name) = (self.next(), self.name()?);
                let open = self.flow.expressions.clone();
                let named = self.flow.named(name.symbol);
                named.uses.push((name.loc, open));
                let label = named.label;
                self.flow.jump(label)
            }
            sym::BREAK | sym::CONTINUE => {
                let is_break = self.next().symbol == sym::BREAK;
                match if is_break { self.flow.exit } else { self.flow.next } {
                    Some(label) => self.flow.jump(label),
                    None => {
                        let message = if is_break {
                            "'break' is outside any loop or switch"
                        } else {
                            "'continue' is outside any loop"
                        };
                        Statement::Expr(self.check.fail(token.loc, message))
                    }
                }
            }
            sym::ELSE => {
                self.check
                    .error(token.loc, "this 'else' has no 'if'")
                    .label("look for a stray ';' or missing braces above");
                self.next();
                return self.substatement().map(|statement| Statement::Block(vec![statement]));
            }
            _ => {
                self.flow.is_dead |= self.check.unit.names.bytes(token.symbol) == b"__builtin_unreachable";
                let value = self.expression()?;
                // The last statement of a statement expression gives its value.
                if self.flow.expressions.is_empty() {
                    self.check.check_unused_result(value);
                }
                Statement::Expr(self.check.value(value))
            }
        };
        self.semicolon().map(|()| statement)
    }

    fn return_statement(&mut self) -> Result<Statement> {
        let loc = self.next().loc;
        let value = if self.is(sym::SEMICOLON) { None } else { Some(self.expression()?) };
        self.flow.is_dead = true;
        self.check.infer_result(value, loc);
        let Some(function) = self.check.function.map(|id| &self.check.unit.functions[id]) else {
            return Ok(Statement::Return(None, loc));
        };
        let (result, name) = (function.signature.result.unqualified(), self.check.unit.name(function.name));
        let value = match value {
            None if result.is_void() || result.is_error() => None,
            None => {
                Some(self.check.fail(loc, format!("'{name}' must return a value of type {}", self.check.show(result))))
            }
            Some(value) if result.is_void() && !self.check.unit.types.same(self.check.ty(value), Type::VOID) => {
                Some(self.check.fail(loc, format!("'{name}' returns void, so it cannot return a value")))
            }
            Some(value) => Some(self.check.convert(value, result)),
        };
        Ok(Statement::Return(value, loc))
    }

    fn parenthesized(&mut self) -> Result<ExprId> {
        let open = self.expect(sym::L_PAREN)?;
        let value = self.expression()?;
        self.close(sym::R_PAREN, open).map(|()| value)
    }

    fn condition(&mut self) -> Result<ExprId> {
        let is_doubled = self.ahead(1).symbol == sym::L_PAREN;
        let value = self.parenthesized()?;
        if let (ExprKind::Assign(Assignment::Plain, ..), false) = (self.check.unit[value].kind, is_doubled) {
            let advice = "did you mean '=='? If not, put it in a second pair of parentheses";
            self.check.diagnostics.warning(self.check.loc(value), "this condition is an assignment").label(advice);
        }
        Ok(self.check.condition(value))
    }

    fn if_statement(&mut self) -> Result<Statement> {
        self.next();
        let condition = self.condition()?;
        self.check_empty_body();
        let (truth, was_dead, placed) = (self.check.truth(condition), self.flow.is_dead, self.flow.placed);
        self.flow.is_dead |= truth == Some(false);
        let then = self.unless_run(truth == Some(false), Self::substatement)?;
        let then_is_dead = std::mem::replace(&mut self.flow.is_dead, was_dead || truth == Some(true));
        let otherwise =
            if self.eat(sym::ELSE) { Some(self.unless_run(truth == Some(true), Self::substatement)?) } else { None };
        self.flow.is_dead &= then_is_dead;
        Ok(Statement::If { condition, then, otherwise, has_labels: self.flow.placed != placed })
    }

    /// For an `if`, after its condition. A macro that came to nothing leaves a gap before the `;`.
    fn check_empty_body(&mut self) {
        let Token { symbol, loc, .. } = self.peek();
        let follows_at_once = loc.offset == self.tokens[self.at - 1].loc.offset + 1;
        if symbol == sym::SEMICOLON && follows_at_once && self.ahead(1).symbol != sym::ELSE {
            self.check.suspect(loc, "this 'if' has an empty body", "did you mean to leave the ';' out?");
        }
    }

    /// `for`, `while`, or `do` up to its `;`.
    fn loop_statement(&mut self, unroll: Unroll) -> Result<Statement> {
        let Token { symbol: keyword, loc, .. } = self.next();
        let (mut statements, mut condition, mut step) = (Vec::new(), None, None);
        if keyword == sym::FOR {
            let open = self.expect(sym::L_PAREN)?;
            if self.at_declaration() {
                self.declaration(&mut statements)?;
            } else if let Some(first) = self.optional_expression(sym::SEMICOLON, open)? {
                statements.push(self.add(Statement::Expr(first)));
            }
            condition = self.optional_expression(sym::SEMICOLON, open)?.map(|value| self.check.condition(value));
            step = self.optional_expression(sym::R_PAREN, open)?;
        } else if keyword == sym::WHILE {
            condition = Some(self.condition()?);
        }
        let (next, exit, was_dead) = (self.flow.label(), self.flow.label(), self.flow.is_dead);
        let outer = (self.flow.next.replace(next), self.flow.exit.replace(exit));
        let body = self.substatement();
        (self.flow.next, self.flow.exit) = outer;
        let body = body?;
        let tests_first = keyword != sym::DO;
        if !tests_first {
            self.expect(sym::WHILE)?;
            condition = Some(self.condition()?);
        }
        let is_tested = !self.flow.is_dead || self.flow.reached[next.index()] || tests_first && !was_dead;
        let can_fail = condition.is_some_and(|condition| self.check.truth(condition) != Some(true));
        self.flow.is_dead = !(is_tested && can_fail || self.flow.reached[exit.index()]);
        statements.push(self.add(Statement::Loop(Box::new(Loop {
            condition,
            tests_first,
            step,
            body,
            next,
            exit,
            unroll,
            loc,
        }))));
        Ok(Statement::Block(statements))
    }

    /// One of the three parts of a `for`, and the token that ends it.
    fn optional_expression(&mut self, end: Symbol, open: Token) -> Result<Option<ExprId>> {
        let value = if self.is(end) { None } else { Some(self.expression()?) };
        if end == sym::R_PAREN {
            self.close(end, open)?
        } else {
            _ = self.expect(end)?
        }
        Ok(value.map(|value| self.check.value(value)))
    }

    fn switch(&mut self) -> Result<Statement> {
        self.next();
        let value = self.parenthesized()?;
        let value = self.check.promote(value);
        let ty = self.check.ty(value);
        if ty.as_integer().is_none() && !ty.is_error() {
            self.check.error(self.check.loc(value), format!("a switch needs an integer, not {}", self.check.show(ty)));
        }
        let scalar = ty.as_integer().unwrap_or(Scalar::Long);
        let open = OpenSwitch { scalar, cases: Vec::new(), default: None, depth: self.check.scopes.depth() + 1 };
        let exit = self.flow.label();
        let outer = (self.flow.switch.replace(open), self.flow.exit.replace(exit));
        let placed = self.flow.placed;
        self.flow.is_dead = true;
        let body = self.substatement();
        self.flow.exit = outer.1;
        let open = std::mem::replace(&mut self.flow.switch, outer.0);
        let (mut cases, default) = open.map(|open| (open.cases, open.default)).unwrap_or_default();
        // Its own cases are no way in from outside.
        self.flow.placed = (self.flow.placed - cases.len() - usize::from(default.is_some())).max(placed);
        // Without a default, a switch over all the values of an enum is taken to be complete.
        self.flow.is_dead &= !self.flow.reached[exit.index()] && (default.is_some() || ty.name != sym::EMPTY);

        cases.sort_by_key(|case| case.first);
        for pair in cases.windows(2).filter(|pair| pair[1].first <= pair[0].last) {
            let message = format!("the switch has two cases for {}", pair[1].first);
            self.check.error(pair[1].loc, message).note_at(pair[0].loc, "the other one");
        }
        Ok(Statement::Switch(Box::new(Switch {
            value,
            cases,
            default: default.map(|found| found.0),
            exit,
            body: body?,
        })))
    }

    /// Reads a label or a case, if one comes next.
    fn label(&mut self, out: &mut Vec<StatementId>) -> Result<bool> {
        let token = self.peek();
        let (label, depth) = if matches!(token.symbol, sym::CASE | sym::DEFAULT) {
            self.case()?
        } else if Self::is_name(token) && self.ahead(1).symbol == sym::COLON {
            self.at += 2;
            let expression = self.flow.expressions.last().copied();
            let named = self.flow.named(token.symbol);
            if let Some((earlier, _)) = named.definition.replace((token.loc, expression)) {
                let message = format!("there are two labels named '{}'", self.check.unit.names.text(token.symbol));
                self.check.error(token.loc, message).note_at(earlier, "the first");
            }
            (named.label, FUNCTION_DEPTH)
        } else {
            return Ok(false);
        };
        self.check.allow_jump_into(depth);
        self.flow.placed += 1;
        self.flow.is_dead = false;
        out.push(self.add(Statement::Label(label)));
        Ok(true)
    }

    /// Gives the case's label, and the depth of the scopes that a jump to it enters.
    fn case(&mut self) -> Result<(Label, u32)> {
        let Token { symbol, loc, .. } = self.next();
        let mut range = None;
        if symbol == sym::CASE {
            let first = self.constant_expression()?;
            let last = if self.eat(sym::ELLIPSIS) { self.conditional()? } else { first };
            range = self.check.integer(first, "a case").zip(self.check.integer(last, "a case"));
        }
        self.expect(sym::COLON)?;
        let label = self.flow.label();
        let Some(switch) = &mut self.flow.switch else {
            self.check.error(loc, format!("'{}' is outside any switch", self.check.unit.names.text(symbol)));
            return Ok((label, u32::MAX));
        };
        if let Some((first, last)) = range {
            let [first, last] =
                [first, last].map(|value| switch.scalar.value(value as u64 & switch.scalar.ir().mask()));
            switch.cases.extend((first <= last).then_some(Case { first, last, label, loc }));
        } else if symbol == sym::DEFAULT
            && let Some((_, earlier)) = switch.default.replace((label, loc))
        {
            self.check.error(loc, "the switch has two defaults").note_at(earlier, "the first");
        }
        Ok((label, switch.depth))
    }

    /// Checks every `goto` of a function that has been read.
    pub(super) fn check_labels(&mut self) {
        let names = &self.check.unit.names;
        let mut labels: Vec<_> = self.flow.named.iter().collect();
        labels.sort_by_key(|(_, named)| named.label.index());
        for &(&name, named) in &labels {
            for (loc, open) in &named.uses {
                match named.definition {
                    None => {
                        let defined = labels.iter().filter(|other| other.1.definition.is_some());
                        let meant = nearest(&names.text(name), defined.map(|other| names.text(*other.0)));
                        self.check
                            .diagnostics
                            .error(*loc, format!("there is no label '{}'", names.text(name)))
                            .suggest(meant);
                        break;
                    }
                    Some((_, Some(expression))) if !open.contains(&expression) => {
                        self.check.diagnostics.error(*loc, "a goto cannot enter a statement expression");
                    }
                    Some(_) => {}
                }
            }
        }
    }
}
