//! Lines that start with `#`, and the skipping of groups.

use super::Preprocessor;
use crate::diagnostics::nearest;
use crate::lexer::{Class, Token};
use crate::literal::unescape;
use crate::source::Loc;

/// An `#if` whose `#endif` is still to come.
pub struct Condition {
    loc: Loc,
    /// One of its groups has been chosen.
    taken: bool,
    seen_else: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    Expression,
    Defined,
    Undefined,
    Always,
}

#[derive(Clone, Copy)]
enum Directive {
    If(Test),
    Else(Test),
    Endif,
    Define,
    Undef,
    Include,
    Line,
    Error,
    Warning,
    Pragma,
    Ident,
}

const DIRECTIVES: &[(&str, Directive)] = &[
    ("define", Directive::Define),
    ("if", Directive::If(Test::Expression)),
    ("ifdef", Directive::If(Test::Defined)),
    ("ifndef", Directive::If(Test::Undefined)),
    ("endif", Directive::Endif),
    ("else", Directive::Else(Test::Always)),
    ("elif", Directive::Else(Test::Expression)),
    ("elifdef", Directive::Else(Test::Defined)),
    ("elifndef", Directive::Else(Test::Undefined)),
    ("undef", Directive::Undef),
    ("include", Directive::Include),
    ("line", Directive::Line),
    ("error", Directive::Error),
    ("warning", Directive::Warning),
    ("pragma", Directive::Pragma),
    ("ident", Directive::Ident),
];

impl Preprocessor<'_> {
    fn directive_name(&mut self) -> (Token, Option<Directive>) {
        let name = self.file.lexer.next_in_line(&mut self.names);
        let text = self.names.bytes(name.symbol);
        (name, DIRECTIVES.iter().find(|(known, _)| known.as_bytes() == text).map(|entry| entry.1))
    }

    /// The rest of the directive's tokens, and then an `End`.
    pub(super) fn line(&mut self) -> Vec<Token> {
        let mut line = Vec::with_capacity(16);
        while line.last().is_none_or(|token: &Token| token.class != Class::End) {
            line.push(self.file.lexer.next_in_line(&mut self.names));
        }
        line
    }

    /// Obeys the directive whose `#` has been read.
    pub(super) fn directive(&mut self) {
        let (name, directive) = self.directive_name();
        match directive {
            Some(Directive::If(test)) => {
                let taken = self.test(test);
                self.conditions.push(Condition { loc: name.loc, taken, seen_else: false });
                if !taken {
                    self.skip_group();
                }
            }
            Some(Directive::Else(_) | Directive::Endif) if self.conditions.len() == self.file.outer_conditions => {
                self.diagnostics.error(name.loc, format!("#{} has no #if", self.names.text(name.symbol)));
            }
            Some(Directive::Else(test)) => {
                if !self.next_group(name, test) {
                    self.skip_group();
                }
            }
            Some(Directive::Endif) => _ = self.conditions.pop(),
            Some(Directive::Define) => {
                let line = self.line();
                self.define(&line);
            }
            Some(Directive::Undef) => {
                if let Some(name) = self.macro_name() {
                    self.macros.set(name.symbol, None);
                }
            }
            Some(Directive::Include) => return self.include(),
            Some(Directive::Line) => self.renumber(None),
            Some(Directive::Error) => {
                let message = format!("#error {}", String::from_utf8_lossy(self.file.lexer.rest_of_line()));
                self.diagnostics.error(name.loc, message);
            }
            Some(Directive::Warning) => {
                let message = format!("#warning {}", String::from_utf8_lossy(self.file.lexer.rest_of_line()));
                self.diagnostics.warning(name.loc, message);
            }
            Some(Directive::Pragma) => {
                let line = self.line();
                self.pragma(line);
            }
            Some(Directive::Ident) => {}
            None if name.class == Class::End => {}
            None if name.class == Class::Number => self.renumber(Some(name)),
            None => {
                let text = self.names.text(name.symbol);
                let meant = nearest(&text, DIRECTIVES.iter().map(|entry| entry.0));
                self.diagnostics.error(name.loc, format!("'#{text}' is not a directive")).suggest(meant);
            }
        }
        self.file.lexer.rest_of_line();
    }

    fn macro_name(&mut self) -> Option<Token> {
        let name = self.file.lexer.next_in_line(&mut self.names);
        if name.class != Class::Identifier {
            self.diagnostics.error(name.loc, "expected the name of a macro");
            return None;
        }
        Some(name)
    }

    fn test(&mut self, test: Test) -> bool {
        match test {
            Test::Always => true,
            Test::Expression => self.condition(),
            _ => {
                self.macro_name().is_some_and(|name| self.find_macro(name.symbol).is_some() == (test == Test::Defined))
            }
        }
    }

    /// Handles an `#else` or `#elif`, and says whether its group is read.
    fn next_group(&mut self, name: Token, test: Test) -> bool {
        let Some(mut condition) = self.conditions.pop() else { return true };
        if condition.seen_else {
            let message = format!("#{} follows #else", self.names.text(name.symbol));
            self.diagnostics.error(name.loc, message).note_at(condition.loc, "both belong to this condition");
        }
        let chosen = !condition.taken && self.test(test);
        condition.taken |= chosen;
        condition.seen_else |= test == Test::Always;
        self.conditions.push(condition);
        chosen
    }

    /// Skips to the next group of the innermost condition that is read, or past its `#endif`.
    fn skip_group(&mut self) {
        let mut depth = 0usize;
        while self.file.lexer.skip_to_directive() {
            match self.directive_name() {
                (_, Some(Directive::If(_))) => depth += 1,
                (_, Some(Directive::Endif)) if depth > 0 => depth -= 1,
                (_, Some(Directive::Endif)) => return self.conditions.truncate(self.conditions.len() - 1),
                (name, Some(Directive::Else(test))) if depth == 0 && self.next_group(name, test) => return,
                _ => {}
            }
        }
    }

    /// Returns to the includer at the end of a file. Gives false at the end of the unit.
    pub(super) fn close_file(&mut self) -> bool {
        for condition in self.conditions.drain(self.file.outer_conditions..) {
            self.diagnostics.error(condition.loc, "this condition has no #endif");
        }
        self.includers.pop().map(|includer| self.file = includer).is_some()
    }

    /// `#line`, or the marker `# 12 "file"` whose number has been read.
    fn renumber(&mut self, number: Option<Token>) {
        let line = self.line();
        let mut tokens = Vec::from_iter(number);
        self.expand_list(&line, &mut tokens);
        let Some(number) = tokens.first().and_then(|token| self.names.text(token.symbol).parse().ok()) else {
            self.diagnostics.error(line[0].loc, "expected a line number");
            return;
        };
        let name = tokens.get(1).filter(|token| token.class == Class::String);
        let name = name.and_then(|token| unescape(self.names.bytes(token.symbol)).ok());
        let name = name.map(|name| String::from_utf8_lossy(&name).into());
        self.sources.renumber(self.file.lexer.loc().offset, number, name);
    }
}
