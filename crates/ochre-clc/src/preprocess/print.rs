//! Writes preprocessed tokens out as source again.

use std::io::Write;

use super::Tokens;
use crate::lexer::{Class, Token};
use crate::literal::quote;

/// A larger gap between lines is bridged with `#line`.
const MOST_BLANK_LINES: u32 = 8;

/// Source that needs no file and no macro, and whose tokens keep their files and lines.
pub fn print(unit: &Tokens) -> Vec<u8> {
    let mut text = Vec::with_capacity(unit.tokens.len() * 5);
    text.extend_from_slice(b"#pragma OCHRE preprocessed");
    let write = |text: &mut Vec<u8>, token: &Token| {
        for &byte in unit.names.bytes(token.symbol) {
            // Pasting and stringifying can make what would be read back as a trigraph.
            if byte == b'?' && text.ends_with(b"?") {
                text.extend_from_slice(b"\\\n");
            }
            text.push(byte);
        }
        text.push(b' ');
    };
    let mut pragmas = unit.pragmas.iter().peekable();
    // The file and line that the output is at, and the offsets that are known to be on that line.
    let (mut name, mut line, mut on_line) = (None, 0, 0..0);
    for (index, token) in unit.tokens.iter().enumerate() {
        while let Some(pragma) = pragmas.next_if(|pragma| pragma.before <= index) {
            text.extend_from_slice(b"\n#pragma ");
            pragma.tokens.iter().for_each(|token| write(&mut text, token));
            (name, on_line) = (None, 0..0);
        }
        if token.class == Class::End {
            break;
        }
        let origin = unit.sources.origin(token.loc);
        if !on_line.contains(&origin)
            && let Some(place) = unit.sources.place(origin)
        {
            match place.line.checked_sub(line).filter(|_| name == Some(place.name)) {
                Some(gap @ ..=MOST_BLANK_LINES) => text.resize(text.len() + gap as usize, b'\n'),
                _ => {
                    _ = write!(text, "\n#line {} ", place.line);
                    text.extend(quote(place.name.as_bytes()));
                    text.push(b'\n');
                }
            }
            let start = origin - place.column as u32;
            (name, line, on_line) = (Some(place.name), place.line, start..start + place.text.len() as u32);
        }
        write(&mut text, token);
    }
    text.push(b'\n');
    text
}
