//! Cuts a file's text into preprocessing tokens.

use std::sync::Arc;

use crate::source::{Loc, Text};
use crate::symbol::{Names, Symbol, sym};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Identifier,
    Number,
    Character,
    String,
    Punctuator,
    /// A character that is no part of the language, or a quote or comment that is never closed.
    Stray,
    /// The end of a line, a file or a list of tokens.
    End,
    /// Inside the preprocessor: the end of the expansion of the macro that the symbol names.
    MacroEnd,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub class: Class,
    pub after_space: bool,
    pub starts_line: bool,
    /// A macro's name that was met within its own expansion, and so is never expanded.
    pub inert: bool,
    pub symbol: Symbol,
    pub loc: Loc,
}

impl Token {
    pub fn new(class: Class, symbol: Symbol, loc: Loc) -> Token {
        Token { class, after_space: false, starts_line: false, inert: false, symbol, loc }
    }

    pub fn end(loc: Loc) -> Token {
        Token::new(Class::End, sym::EMPTY, loc)
    }
}

pub struct Lexer {
    text: Arc<Text>,
    start: u32,
    at: usize,
    at_line_start: bool,
}

impl Lexer {
    /// `start` is the offset that locations count from.
    pub fn new(text: Arc<Text>, start: u32) -> Lexer {
        Lexer { text, start, at: 0, at_line_start: true }
    }

    pub fn loc(&self) -> Loc {
        Loc { offset: self.start + self.at as u32, expansion: 0 }
    }

    pub fn next(&mut self, names: &mut Names) -> Token {
        let after_space = self.skip_space(true);
        self.token(names, after_space)
    }

    /// The next token of a directive, which ends with its line.
    pub fn next_in_line(&mut self, names: &mut Names) -> Token {
        let after_space = self.skip_space(false);
        if self.text.bytes[self.at] == b'\n' { Token::end(self.loc()) } else { self.token(names, after_space) }
    }

    fn at_end(&self) -> bool {
        self.at + 1 >= self.text.bytes.len()
    }

    fn token(&mut self, names: &mut Names, after_space: bool) -> Token {
        let loc = self.loc();
        if self.at_end() {
            return Token::end(Loc { offset: loc.offset - 1, ..loc });
        }
        let rest = &self.text.bytes[self.at..];
        let (class, length, symbol) = scan(rest);
        let symbol = if class == Class::Punctuator { symbol } else { names.intern(&rest[..length]) };
        let unclosed_comment = class == Class::Stray && rest[0] == b'/';
        self.at = if unclosed_comment { self.text.bytes.len() - 2 } else { self.at + length };
        Token { class, after_space, starts_line: std::mem::take(&mut self.at_line_start), inert: false, symbol, loc }
    }

    /// Skips white space and comments, and says whether there were any.
    fn skip_space(&mut self, across_lines: bool) -> bool {
        let bytes = &self.text.bytes[..];
        let mut at = self.at;
        loop {
            match bytes[at] {
                b' ' | b'\t' | 0x0b | 0x0c => at += 1,
                b'\n' if across_lines => {
                    self.at_line_start = true;
                    at += 1;
                }
                b'/' if bytes[at + 1] == b'/' => at += bytes[at..].iter().take_while(|&&byte| byte != b'\n').count(),
                b'/' if bytes[at + 1] == b'*' => match bytes[at + 2..].windows(2).position(|pair| pair == b"*/") {
                    Some(length) => at += length + 4,
                    None => break,
                },
                // Strings that were joined with their terminators counted leave NULs inside.
                0 if at + 1 < bytes.len() => at += 1,
                0x80.. => match first_char(&bytes[at..]) {
                    Some(c) if is_space(c) => at += c.len_utf8(),
                    None if bytes[at] == 0xa0 => at += 1,
                    _ => break,
                },
                _ => break,
            }
        }
        std::mem::replace(&mut self.at, at) != at
    }

    /// Gives what is left of the line, as it is written.
    pub fn rest_of_line(&mut self) -> &[u8] {
        let from = self.at;
        let mut to = from;
        loop {
            self.skip_space(false);
            if self.at_end() || self.text.bytes[self.at] == b'\n' {
                return self.text.bytes[from..to].trim_ascii();
            }
            let rest = &self.text.bytes[self.at..];
            self.at += match rest[0] {
                b'"' | b'\'' => quoted(rest).unwrap_or(1),
                b'/' if rest[1] == b'*' => rest.len() - 2,
                _ => 1 + rest[1..].iter().take_while(|&&byte| byte > b'/' && byte.is_ascii()).count(),
            };
            to = self.at;
        }
    }

    /// Moves past the `#` of the next directive. Gives false at the end of the file.
    pub fn skip_to_directive(&mut self) -> bool {
        loop {
            self.rest_of_line();
            self.skip_space(true);
            if self.at_end() {
                return false;
            }
            if let (Class::Punctuator, length, sym::HASH) = scan(&self.text.bytes[self.at..]) {
                self.at += length;
                self.at_line_start = false;
                return true;
            }
        }
    }

    /// Reads `"name"` or `<name>`, in which nothing is an escape or a comment. The flag is for quotes.
    pub fn header_name(&mut self) -> Option<(String, bool)> {
        self.skip_space(false);
        let (close, rest) = match &self.text.bytes[self.at..] {
            [b'"', rest @ ..] => (b'"', rest),
            [b'<', rest @ ..] => (b'>', rest),
            _ => return None,
        };
        let length = rest.iter().take_while(|&&byte| byte != b'\n').position(|&byte| byte == close)?;
        self.at += length + 2;
        Some((String::from_utf8_lossy(&rest[..length]).into_owned(), close == b'"'))
    }
}

pub fn first_char(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
}

/// The ASCII character that a word processor or an input method has replaced with this one.
pub fn look_alike(c: char) -> Option<char> {
    match c {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(c as u32 - 0xfee0),
        '“' | '”' | '„' => Some('"'),
        '‘' | '’' | '´' => Some('\''),
        '\u{2010}'..='\u{2015}' | '−' => Some('-'),
        '×' | '∗' => Some('*'),
        '。' => Some('.'),
        '、' => Some(','),
        '【' => Some('['),
        '】' => Some(']'),
        '\u{37e}' => Some(';'),
        _ => None,
    }
}

/// The class and length of the token that `bytes` start with, and its symbol if it is a punctuator.
pub fn scan(bytes: &[u8]) -> (Class, usize, Symbol) {
    let (class, length) = match bytes {
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$', ..] => (Class::Identifier, identifier(bytes)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Class::Number, number(bytes)),
        [b'"', ..] => quoted(bytes).map_or((Class::Stray, 1), |length| (Class::String, length)),
        [b'\'', ..] => quoted(bytes).map_or((Class::Stray, 1), |length| (Class::Character, length)),
        [b'/', b'*', ..] => (Class::Stray, 2),
        [0x80..=0xff, ..] => match identifier(bytes) {
            0 => (Class::Stray, first_char(bytes).map_or(1, char::len_utf8)),
            length => (Class::Identifier, length),
        },
        _ => match punctuator(bytes) {
            Some((symbol, length)) => return (Class::Punctuator, length, symbol),
            None => (Class::Stray, bytes.len().min(1)),
        },
    };
    (class, length, sym::EMPTY)
}

fn identifier(bytes: &[u8]) -> usize {
    let mut at = 0;
    loop {
        match bytes.get(at) {
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$') => at += 1,
            Some(0x80..) => match first_char(&bytes[at..]) {
                Some(c) if c.is_alphanumeric() && look_alike(c).is_none() => at += c.len_utf8(),
                _ => return at,
            },
            _ => return at,
        }
    }
}

fn number(bytes: &[u8]) -> usize {
    let mut at = 1;
    loop {
        match bytes[at..] {
            [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] => at += 2,
            [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.', ..] => at += 1,
            _ => return at,
        }
    }
}

/// The length of a string or character literal, if it is closed on its line.
fn quoted(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\n' => return None,
            b'\\' if bytes.get(at + 1) != Some(&b'\n') => at += 2,
            byte if byte == bytes[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

fn punctuator(bytes: &[u8]) -> Option<(Symbol, usize)> {
    Some(match bytes {
        [b'(', ..] => (sym::L_PAREN, 1),
        [b')', ..] => (sym::R_PAREN, 1),
        [b'[', ..] => (sym::L_BRACKET, 1),
        [b']', ..] => (sym::R_BRACKET, 1),
        [b'{', ..] => (sym::L_BRACE, 1),
        [b'}', ..] => (sym::R_BRACE, 1),
        [b',', ..] => (sym::COMMA, 1),
        [b';', ..] => (sym::SEMICOLON, 1),
        [b'?', ..] => (sym::QUESTION, 1),
        [b'~', ..] => (sym::TILDE, 1),
        [b'.', b'.', b'.', ..] => (sym::ELLIPSIS, 3),
        [b'.', ..] => (sym::DOT, 1),
        [b':', b'>', ..] => (sym::R_BRACKET, 2),
        [b':', ..] => (sym::COLON, 1),
        [b'#', b'#', ..] => (sym::HASH_HASH, 2),
        [b'#', ..] => (sym::HASH, 1),
        [b'+', b'+', ..] => (sym::PLUS_PLUS, 2),
        [b'+', b'=', ..] => (sym::PLUS_ASSIGN, 2),
        [b'+', ..] => (sym::PLUS, 1),
        [b'-', b'-', ..] => (sym::MINUS_MINUS, 2),
        [b'-', b'=', ..] => (sym::MINUS_ASSIGN, 2),
        [b'-', b'>', ..] => (sym::ARROW, 2),
        [b'-', ..] => (sym::MINUS, 1),
        [b'*', b'=', ..] => (sym::STAR_ASSIGN, 2),
        [b'*', ..] => (sym::STAR, 1),
        [b'/', b'=', ..] => (sym::SLASH_ASSIGN, 2),
        [b'/', ..] => (sym::SLASH, 1),
        [b'%', b':', b'%', b':', ..] => (sym::HASH_HASH, 4),
        [b'%', b':', ..] => (sym::HASH, 2),
        [b'%', b'>', ..] => (sym::R_BRACE, 2),
        [b'%', b'=', ..] => (sym::PERCENT_ASSIGN, 2),
        [b'%', ..] => (sym::PERCENT, 1),
        [b'&', b'&', ..] => (sym::AMP_AMP, 2),
        [b'&', b'=', ..] => (sym::AMP_ASSIGN, 2),
        [b'&', ..] => (sym::AMP, 1),
        [b'|', b'|', ..] => (sym::PIPE_PIPE, 2),
        [b'|', b'=', ..] => (sym::PIPE_ASSIGN, 2),
        [b'|', ..] => (sym::PIPE, 1),
        [b'^', b'=', ..] => (sym::CARET_ASSIGN, 2),
        [b'^', ..] => (sym::CARET, 1),
        [b'!', b'=', ..] => (sym::NE, 2),
        [b'!', ..] => (sym::BANG, 1),
        [b'=', b'=', ..] => (sym::EQ, 2),
        [b'=', ..] => (sym::ASSIGN, 1),
        [b'<', b'<', b'=', ..] => (sym::SHL_ASSIGN, 3),
        [b'<', b'<', ..] => (sym::SHL, 2),
        [b'<', b'=', ..] => (sym::LE, 2),
        [b'<', b':', ..] => (sym::L_BRACKET, 2),
        [b'<', b'%', ..] => (sym::L_BRACE, 2),
        [b'<', ..] => (sym::LT, 1),
        [b'>', b'>', b'=', ..] => (sym::SHR_ASSIGN, 3),
        [b'>', b'>', ..] => (sym::SHR, 2),
        [b'>', b'=', ..] => (sym::GE, 2),
        [b'>', ..] => (sym::GT, 1),
        _ => return None,
    })
}
