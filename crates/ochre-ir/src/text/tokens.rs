//! Splits a line into words, quoted strings and punctuation, and reads the pieces that all items share.

use std::str::FromStr;

use super::{SCALARS, SPACES, Words, meaning};
use crate::{Scalar, Type};

pub(super) type Parsed<T> = Result<T, String>;

pub(super) fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.*+->$".contains(character)
}

/// What is left of one line.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'t>(&'t str);

impl<'t> Tokens<'t> {
    pub(super) fn new(line: &'t str) -> Tokens<'t> {
        Tokens(line.trim())
    }

    /// The next word or mark; empty at the end of the line.
    pub(super) fn peek(&self) -> &'t str {
        if self.0.starts_with("//") {
            return "";
        }
        let word = self.0.find(|character| !is_word_character(character)).unwrap_or(self.0.len());
        &self.0[..word.max(self.0.chars().next().map_or(0, char::len_utf8))]
    }

    pub(super) fn take(&mut self) -> &'t str {
        let token = self.peek();
        self.0 = self.0[token.len()..].trim_start();
        token
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.take() == token
    }

    pub(super) fn expected<T>(&self, what: &str) -> Parsed<T> {
        match self.peek() {
            "" => Err(format!("expected {what} before the end of the line")),
            found => Err(format!("expected {what}, found `{found}`")),
        }
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    pub(super) fn end(&self) -> Parsed<()> {
        if self.peek().is_empty() { Ok(()) } else { self.expected("the end of the line") }
    }

    /// Takes the next word if `read` makes something of it.
    pub(super) fn read<T>(&mut self, what: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Parsed<T> {
        let Some(item) = read(self.peek()) else { return self.expected(what) };
        self.take();
        Ok(item)
    }

    pub(super) fn one_of<T: Copy>(&mut self, what: &str, words: Words<T>) -> Parsed<T> {
        self.read(what, |word| meaning(words, word))
    }

    pub(super) fn name(&mut self) -> Parsed<&'t str> {
        self.read("a name", |word| word.starts_with(|first: char| first.is_ascii_alphabetic()).then_some(word))
    }

    pub(super) fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.read("a number", |word| word.parse().ok())
    }

    /// A number after its label, as in `size 4`.
    pub(super) fn labelled<T: FromStr>(&mut self, label: &str) -> Parsed<T> {
        self.expect(label)?;
        self.number()
    }

    pub(super) fn alignment(&mut self) -> Parsed<u64> {
        self.expect("align")?;
        self.read("a power of two", |word| word.parse().ok().filter(|align: &u64| align.is_power_of_two()))
    }

    pub(super) fn string(&mut self) -> Parsed<String> {
        let Some(rest) = self.0.strip_prefix('"') else { return self.expected("a quoted string") };
        let mut text = String::new();
        let mut characters = rest.chars();
        loop {
            match characters.next().ok_or("a string has no closing quote")? {
                '"' => break,
                '\\' => text.extend(characters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })),
                plain => text.push(plain),
            }
        }
        self.0 = characters.as_str().trim_start();
        Ok(text)
    }

    /// `@name` or `@"name"`.
    pub(super) fn symbol(&mut self) -> Parsed<String> {
        self.expect("@")?;
        if self.peek() == "\"" {
            return self.string();
        }
        self.read("a symbol", |word| word.starts_with(is_word_character).then(|| word.to_owned()))
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.read("a type", |word| {
            let (lane, lanes) = word.split_once('x').unwrap_or((word, "1"));
            let scalar = match lane.strip_suffix('*') {
                Some(space) => Scalar::Ptr(meaning(SPACES, space)?),
                None => meaning(SCALARS, lane)?,
            };
            Some(Type { scalar, lanes: lanes.parse().ok().filter(|&lanes| lanes > 0)? })
        })
    }

    /// Items with commas between them, between two marks.
    pub(super) fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}
