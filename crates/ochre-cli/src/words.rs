//! Numbers and users' text as a terminal shows them.

/// Text that cannot steer a terminal, break a line or turn it round.
pub fn printable(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: char| match c {
        '\t' => " ".into(),
        _ if steers(c) => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(shown).collect()
}

/// Three digits, in the largest of the units, which are a thousand apart, that leaves a whole one.
fn scaled(mut number: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while number >= 999.5 && unit + 1 < units.len() {
        (number, unit) = (number / 1000.0, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(number < 99.95) + usize::from(number < 9.995) };
    format!("{number:.decimals$} {}", units[unit])
}

pub fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds as f64, &["ns", "us", "ms", "s"])
}

pub fn bytes(count: u64) -> String {
    scaled(count as f64, &["B", "kB", "MB", "GB", "TB"])
}

pub fn rate(bytes: u64, nanoseconds: u64) -> String {
    match nanoseconds {
        0 => "-".into(),
        _ => scaled(bytes as f64 * 1e9 / nanoseconds as f64, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
    }
}

pub fn fraction(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * fraction(part, whole))
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
