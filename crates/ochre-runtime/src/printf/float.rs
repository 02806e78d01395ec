//! The digits of floating-point numbers in C's four styles.
//!
//! The C library's `snprintf` would follow the program's locale and rounding mode, which a kernel's output must not.

/// The text of a number with its sign cleared, in the style `f`, `e`, `g` or `a`. That of `a` lacks its `0x`.
pub(super) fn digits(value: f64, style: u8, precision: Option<usize>, alternative: bool) -> String {
    if !value.is_finite() {
        return if value.is_nan() { "nan" } else { "inf" }.into();
    }
    let decimals = precision.unwrap_or(6);
    let (mut significand, exponent) = match style {
        b'f' => (format!("{value:.decimals$}"), String::new()),
        b'e' => with_decimal_exponent(scientific(value, decimals)),
        b'g' => shorter(value, decimals.max(1)),
        _ => hexadecimal(value, precision),
    };
    if !significand.contains('.') {
        significand.push('.');
    }
    let mut significand = significand.as_str();
    if (style == b'g' && !alternative) || (style == b'a' && precision.is_none()) {
        significand = significand.trim_end_matches('0');
    }
    if !alternative {
        significand = significand.trim_end_matches('.');
    }
    format!("{significand}{exponent}")
}

/// The significand, rounded to so many decimals, and the power of ten.
fn scientific(value: f64, decimals: usize) -> (String, i64) {
    let text = format!("{value:.decimals$e}");
    let (significand, exponent) = text.split_once('e').expect("the style has an exponent");
    (significand.into(), exponent.parse().expect("the exponent is a number"))
}

fn with_decimal_exponent((significand, exponent): (String, i64)) -> (String, String) {
    (significand, format!("e{exponent:+03}"))
}

/// Style `g`, before its trailing zeros go.
fn shorter(value: f64, significant: usize) -> (String, String) {
    let (significand, exponent) = scientific(value, significant - 1);
    if (-4..significant as i64).contains(&exponent) {
        let decimals = (significant as i64 - 1 - exponent) as usize;
        (format!("{value:.decimals$}"), String::new())
    } else {
        with_decimal_exponent((significand, exponent))
    }
}

fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const FRACTION_DIGITS: usize = 13;
    let bits = value.to_bits();
    let (biased, fraction) = ((bits >> 52) as i64, bits & ((1 << 52) - 1));
    let exponent = if bits == 0 { 0 } else { biased.max(1) - 1023 };
    let significand = (u64::from(biased != 0) << 52) | fraction;

    let wanted = precision.unwrap_or(FRACTION_DIGITS);
    let kept = wanted.min(FRACTION_DIGITS);
    let unit = 1 << (4 * (FRACTION_DIGITS - kept));
    let (truncated, rest) = (significand / unit, significand % unit);
    // To nearest, and a tie to even.
    let rounded = truncated + u64::from(2 * rest + truncated % 2 > unit);

    let digits = format!("{rounded:0length$x}", length = kept + 1);
    (format!("{}.{:0<wanted$}", &digits[..1], &digits[1..]), format!("p{exponent:+}"))
}
