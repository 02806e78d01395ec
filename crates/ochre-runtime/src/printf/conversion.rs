//! One conversion specification of a format, such as `%-8.3v4hlf`, and the text that it makes of an argument.

use super::{Argument, float};

/// The greatest width and precision. C asks for 4095, and Rust's formatting gives up above 65535.
const LARGEST_NUMBER: usize = 60_000;

/// Splits a format that starts with `%` after its first conversion specification. `printf.cl` finds the same end.
pub(super) fn split(format: &[u8]) -> (&[u8], &[u8]) {
    let modifiers = format[1..].iter().take_while(|byte| b"-+ #.0123456789vhlzt".contains(byte)).count();
    format.split_at((modifiers + 2).min(format.len()))
}

#[derive(Default)]
pub(super) struct Conversion {
    left_justified: bool,
    /// What goes before a number that is not negative.
    plus: &'static str,
    alternative: bool,
    zero_padded: bool,
    width: usize,
    precision: Option<usize>,
    /// The size of integer that the length modifier names.
    integer_bytes: Option<u32>,
    specifier: u8,
}

/// Reads the digits at the start of `text`, of which none means 0.
fn number(text: &mut &[u8]) -> Option<usize> {
    let digits = text.split_off(..text.iter().take_while(|byte| byte.is_ascii_digit()).count())?;
    digits.iter().try_fold(0, |sum, digit| Some(sum * 10 + usize::from(digit - b'0')).filter(|&n| n <= LARGEST_NUMBER))
}

impl Conversion {
    pub(super) fn parse(specification: &[u8]) -> Option<Conversion> {
        let (&specifier, mut rest) = specification[1..].split_last()?;
        let flags = rest.split_off(..rest.iter().take_while(|byte| b"-+ #0".contains(byte)).count())?;
        let mut conversion = Conversion {
            left_justified: flags.contains(&b'-'),
            plus: ["+", " "].into_iter().find(|sign| flags.contains(&sign.as_bytes()[0])).unwrap_or(""),
            alternative: flags.contains(&b'#'),
            zero_padded: flags.contains(&b'0'),
            width: number(&mut rest)?,
            specifier,
            ..Conversion::default()
        };
        if let Some(after) = rest.strip_prefix(b".") {
            rest = after;
            conversion.precision = Some(number(&mut rest)?);
        }
        // The argument itself says how many components it has.
        let is_vector = rest.starts_with(b"v");
        if is_vector {
            rest = &rest[1..];
            number(&mut rest)?;
        }
        conversion.integer_bytes = match rest {
            b"" if is_vector => None,
            b"hh" => Some(1),
            b"h" => Some(2),
            b"" | b"hl" => Some(4),
            b"l" | b"ll" | b"z" | b"t" => Some(8),
            _ => return None,
        };
        Some(conversion)
    }

    pub(super) fn accepts(&self, argument: &Argument) -> bool {
        let specifiers: &[u8] = match argument {
            Argument::Integers { .. } => b"diouxXcp",
            Argument::Floats(_) => b"fFeEgGaA",
            Argument::Text(_) => b"s",
        };
        specifiers.contains(&self.specifier)
    }

    /// Appends the text of an argument that this conversion [accepts](Self::accepts).
    pub(super) fn write(&self, argument: &Argument, text: &mut Vec<u8>) {
        match argument {
            Argument::Text(string) => {
                let length = self.precision.map_or(string.len(), |most| most.min(string.len()));
                self.pad("", &string[..length], false, text);
            }
            Argument::Integers { element_bytes, values } => {
                let bytes = self.integer_bytes.unwrap_or(*element_bytes).clamp(1, 8);
                separated(values, text, |value, text| self.write_integer(value, bytes, text));
            }
            Argument::Floats(values) => separated(values, text, |value, text| self.write_float(value, text)),
        }
    }

    fn write_integer(&self, value: u64, bytes: u32, text: &mut Vec<u8>) {
        let unused = 64 - 8 * bytes;
        let (signed, unsigned) = ((value << unused) as i64 >> unused, value << unused >> unused);
        let marked = |prefix| if self.alternative && unsigned != 0 { prefix } else { "" };
        let (prefix, digits) = match self.specifier {
            b'c' => return self.pad("", &[value as u8], false, text),
            b'p' => return self.pad("0x", format!("{value:x}").as_bytes(), false, text),
            b'd' | b'i' => (if signed < 0 { "-" } else { self.plus }, signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            b'x' => (marked("0x"), format!("{unsigned:x}")),
            b'X' => (marked("0X"), format!("{unsigned:X}")),
            _ => ("", unsigned.to_string()),
        };
        let digits = digits.trim_start_matches('0');
        let mut least = self.precision.unwrap_or(1);
        if self.specifier == b'o' && self.alternative {
            least = least.max(digits.len() + 1);
        }
        self.pad(prefix, format!("{digits:0>least$}").as_bytes(), self.precision.is_none(), text);
    }

    fn write_float(&self, value: f64, text: &mut Vec<u8>) {
        let style = self.specifier.to_ascii_lowercase();
        let mut prefix = String::from(if value.is_sign_negative() { "-" } else { self.plus });
        if style == b'a' && value.is_finite() {
            prefix.push_str("0x");
        }
        let mut digits = float::digits(value.abs(), style, self.precision, self.alternative);
        if self.specifier.is_ascii_uppercase() {
            prefix.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        self.pad(&prefix, digits.as_bytes(), value.is_finite(), text);
    }

    /// Fills the field: with spaces on one side, or with zeros between the prefix and the body.
    fn pad(&self, prefix: &str, body: &[u8], takes_zeros: bool, text: &mut Vec<u8>) {
        let missing = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match (self.left_justified, self.zero_padded && takes_zeros) {
            (true, _) => (0, 0, missing),
            (false, true) => (0, missing, 0),
            (false, false) => (missing, 0, 0),
        };
        text.extend(std::iter::repeat_n(b' ', before));
        text.extend_from_slice(prefix.as_bytes());
        text.extend(std::iter::repeat_n(b'0', zeros));
        text.extend_from_slice(body);
        text.extend(std::iter::repeat_n(b' ', after));
    }
}

/// Writes the components of a vector with commas between them.
fn separated<T: Copy>(values: &[T], text: &mut Vec<u8>, write: impl Fn(T, &mut Vec<u8>)) {
    for (index, &value) in values.iter().enumerate() {
        if index > 0 {
            text.push(b',');
        }
        write(value, text);
    }
}
