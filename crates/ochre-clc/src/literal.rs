//! The values of numbers, characters and strings.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, Round, Status};

use crate::types::Scalar;

pub struct Number {
    pub scalar: Scalar,
    pub bits: u64,
    pub warning: Option<&'static str>,
}

/// Reads a preprocessing number. A floating-point one without a suffix has the type `unsuffixed`.
pub fn number(text: &[u8], unsuffixed: Scalar) -> Result<Number, String> {
    let (radix, prefix) = match text {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        [b'0', ..] => (8, 0),
        _ => (10, 0),
    };
    let is_digit = |byte: &&u8| if radix == 16 { byte.is_ascii_hexdigit() } else { byte.is_ascii_digit() };
    let digits_end = |from: usize| from + text[from..].iter().take_while(is_digit).count();
    let end = digits_end(prefix);
    let exponent = if radix == 16 { b'p' } else { b'e' };
    let starts_exponent = |at: usize| text.get(at).is_some_and(|byte| byte.to_ascii_lowercase() == exponent);
    if radix == 2 || !(text.get(end) == Some(&b'.') || starts_exponent(end)) {
        return integer(&text[prefix..end], radix, &text[end..]);
    }

    let mut end = if text[end] == b'.' { digits_end(end + 1) } else { end };
    if starts_exponent(end) {
        end += if matches!(text.get(end + 1), Some(b'+' | b'-')) { 2 } else { 1 };
        match text[end..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 => return Err("the exponent has no digits".into()),
            count => end += count,
        }
    } else if radix == 16 {
        return Err("a hexadecimal floating-point number needs an exponent, such as p0".into());
    }
    let digits = String::from_utf8_lossy(&text[..end]);
    match &text[end..] {
        b"" if unsuffixed == Scalar::Float => float::<Single>(&digits, Scalar::Float),
        b"" | b"l" | b"L" => float::<Double>(&digits, Scalar::Double),
        b"f" | b"F" => float::<Single>(&digits, Scalar::Float),
        b"h" | b"H" | b"f16" | b"F16" => float::<Half>(&digits, Scalar::Half),
        suffix => Err(format!("'{}' is not a suffix of floating-point numbers", suffix.escape_ascii())),
    }
}

fn float<F: Float>(digits: &str, scalar: Scalar) -> Result<Number, String> {
    let read = F::from_str_r(digits, Round::NearestTiesToEven).map_err(|_| "this number has no digits")?;
    let warning = if read.status.contains(Status::OVERFLOW) {
        Some("this number is too large for its type, and becomes infinite")
    } else if read.status.contains(Status::UNDERFLOW) && read.value.is_zero() {
        Some("this number is too small for its type, and becomes zero")
    } else {
        None
    };
    Ok(Number { scalar, bits: read.value.to_bits() as u64, warning })
}

fn integer(digits: &[u8], radix: u32, suffix: &[u8]) -> Result<Number, String> {
    if digits.is_empty() {
        return Err("this number has no digits".into());
    }
    let mut bits = 0u64;
    for &digit in digits {
        let Some(value) = char::from(digit).to_digit(radix) else {
            let base = if radix == 8 { "octal: a number that starts with 0 is octal" } else { "binary" };
            return Err(format!("the digit {} is not {base}", char::from(digit)));
        };
        let next = bits.checked_mul(radix.into()).and_then(|bits| bits.checked_add(value.into()));
        bits = next.ok_or("this number does not fit in 64 bits")?;
    }
    let (unsigned, size) = match suffix {
        [b'u' | b'U', size @ ..] | [size @ .., b'u' | b'U'] => (true, size),
        size => (false, size),
    };
    let long = match size {
        b"" => false,
        b"l" | b"L" | b"ll" | b"LL" => true,
        b"f" | b"F" if !unsigned => return Err(format!("an integer takes no suffix 'f'; write {bits}.0f")),
        _ => return Err(format!("'{}' is not a suffix of integers", suffix.escape_ascii())),
    };
    let scalar = if !long && !unsigned && bits <= i32::MAX as u64 {
        Scalar::Int
    } else if !long && (unsigned || radix != 10) && bits <= u32::MAX.into() {
        Scalar::UInt
    } else if !unsigned && bits <= i64::MAX as u64 {
        Scalar::Long
    } else {
        Scalar::ULong
    };
    Ok(Number { scalar, bits, warning: None })
}

/// The bytes that a string or character literal, given with its quotes, stands for.
pub fn unescape(text: &[u8]) -> Result<Vec<u8>, String> {
    let mut rest = &text[1..text.len() - 1];
    let mut bytes = Vec::with_capacity(rest.len());
    while let [first, tail @ ..] = rest {
        rest = tail;
        let (b'\\', [escape, tail @ ..]) = (first, rest) else {
            bytes.push(*first);
            continue;
        };
        let (digits, radix, most) = match escape {
            b'0'..=b'7' => (rest, 8, 3),
            b'x' => (tail, 16, usize::MAX),
            b'u' => (tail, 16, 4),
            b'U' => (tail, 16, 8),
            _ => {
                let named = b"abefnrtv".iter().position(|letter| letter == escape);
                bytes.push(named.map_or(*escape, |at| b"\x07\x08\x1b\x0c\n\r\t\x0b"[at]));
                rest = tail;
                continue;
            }
        };
        let values = digits.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
        let (count, value) =
            values.fold((0, 0u32), |(count, value), digit| (count + 1, value.saturating_mul(radix) | digit));
        rest = &digits[count..];
        if matches!(escape, b'u' | b'U') {
            let c = char::from_u32(value).filter(|_| count == most).ok_or("this \\u escape names no character")?;
            bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
        } else if count == 0 {
            return Err("\\x needs hexadecimal digits after it".into());
        } else {
            bytes.push(u8::try_from(value).map_err(|_| "this escape does not fit in a char")?);
        }
    }
    Ok(bytes)
}

/// The value of a character literal.
pub fn character(text: &[u8]) -> Result<i32, String> {
    match unescape(text)?[..] {
        [] => Err("a character literal cannot be empty".into()),
        [byte] => Ok((byte as i8).into()),
        ref bytes if text.is_ascii() => Ok(bytes.iter().fold(0, |value, &byte| value << 8 | i32::from(byte))),
        _ => Err("this character does not fit in a char".into()),
    }
}

/// A string literal that stands for these bytes.
pub fn quote(bytes: &[u8]) -> Vec<u8> {
    let mut text = vec![b'"'];
    for &byte in bytes {
        match byte {
            b'"' | b'\\' | b'?' => text.extend([b'\\', byte]),
            ..b' ' => text.extend(format!("\\{byte:03o}").bytes()),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
    text
}
