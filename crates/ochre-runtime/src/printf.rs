//! The host's half of `printf`: turns the bytes that a kernel left in its `printf` buffer into text.
//!
//! The library's `printf.cl` writes the buffer, in 64-bit little-endian words:
//!
//! | part | words |
//! | --- | --- |
//! | header | how many words the calls have asked for; how many there is room for |
//! | each call's record | its size in words, or 0 if it did not fit; the format, as a string; the arguments |
//! | an argument | `kind \| element_bytes << 8 \| components << 16`; a string, or a word for each component |
//! | a string | its length in bytes; the bytes, padded to whole words |
//!
//! A record that ends in an argument of the kind [`ASSERTION`], which the format does not take, reports a failed `assert`.
//!
//! Integers are extended to a word, and floating-point numbers are doubles. A kernel can write anywhere, so nothing in
//! the buffer is trusted.

mod conversion;
mod float;

use conversion::Conversion;

pub const HEADER_SIZE: usize = 16;
const ASSERTION: u64 = 6;

/// What to write at the start of a buffer of this size before a launch. The rest needs no clearing.
pub fn header(buffer_size: usize) -> [u8; HEADER_SIZE] {
    let room = (buffer_size.saturating_sub(HEADER_SIZE) / 8) as u64;
    let mut header = [0; HEADER_SIZE];
    header[8..].copy_from_slice(&room.to_le_bytes());
    header
}

/// How many bytes of the buffer [`format`] needs, the header included, going by its header after the launch.
pub fn filled(header: &[u8]) -> usize {
    let mut words = Words(header);
    let used = words.next().min(words.next()).unwrap_or(0);
    (used as usize).saturating_mul(8).saturating_add(HEADER_SIZE)
}

/// What a launch printed.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub text: Vec<u8>,
    /// What the first assertion that failed says.
    pub failed_assertion: Option<Vec<u8>>,
    /// The text of some calls is missing, because the buffer was full or the kernel wrote over it.
    pub lost: bool,
}

/// Formats every call that the buffer records, in the order in which they were made.
pub fn format(buffer: &[u8]) -> Output {
    let mut words = Words(&buffer[..filled(buffer).min(buffer.len())]);
    let (asked, _room) = (words.next().unwrap_or(0), words.next());
    let (mut text, mut failed_assertion) = (Vec::new(), None);
    let mut done = 0;
    while let Some(size) = words.next() {
        let Some(record) = size.checked_sub(1).and_then(|rest| words.take(rest)) else { break };
        let (start, mut record) = (text.len(), Words(record));
        if format_call(&mut record, &mut text).is_none() {
            break;
        } else if record.0 == ASSERTION.to_le_bytes() {
            failed_assertion.get_or_insert(text.split_off(start));
        }
        done += size;
    }
    Output { text, failed_assertion, lost: done != asked }
}

/// Gives `None` for a damaged record. A conversion that is invalid, or has no fitting argument, is printed as it stands.
fn format_call(record: &mut Words, text: &mut Vec<u8>) -> Option<()> {
    let mut format = record.string()?;
    while let Some(percent) = format.iter().position(|&byte| byte == b'%') {
        text.extend_from_slice(&format[..percent]);
        let (specification, rest) = conversion::split(&format[percent..]);
        format = rest;
        if specification.len() > 1 && specification.ends_with(b"%") {
            text.push(b'%');
            continue;
        }
        let argument = if record.0.is_empty() { None } else { Some(record.argument()?) };
        match (Conversion::parse(specification), argument) {
            (Some(conversion), Some(argument)) if conversion.accepts(&argument) => conversion.write(&argument, text),
            _ => text.extend_from_slice(specification),
        }
    }
    text.extend_from_slice(format);
    Some(())
}

/// One argument of a call.
enum Argument<'a> {
    /// A scalar or vector of integers, or a pointer.
    Integers {
        element_bytes: u32,
        values: Vec<u64>,
    },
    Floats(Vec<f64>),
    Text(&'a [u8]),
}

/// The part of a buffer that is still to be read.
struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    fn take(&mut self, words: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(words).ok()?.checked_mul(8)?)
    }

    fn next(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.take(1)?.try_into().ok()?))
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.next()?;
        self.take(length.div_ceil(8)).map(|padded| &padded[..length as usize])
    }

    fn argument(&mut self) -> Option<Argument<'a>> {
        const SIGNED: u8 = 1;
        const UNSIGNED: u8 = 2;
        const FLOATING: u8 = 3;
        const POINTER: u8 = 4;
        const STRING: u8 = 5;

        let [kind, element_bytes, components, ..] = self.next()?.to_le_bytes();
        if kind == STRING {
            return self.string().map(Argument::Text);
        }
        let values: Vec<u64> = (0..components).map(|_| self.next()).collect::<Option<_>>()?;
        match kind {
            SIGNED | UNSIGNED => Some(Argument::Integers { element_bytes: element_bytes.into(), values }),
            POINTER => Some(Argument::Integers { element_bytes: 8, values }),
            FLOATING => Some(Argument::Floats(values.into_iter().map(f64::from_bits).collect())),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests;
