use super::*;

fn string(text: &str) -> Vec<u64> {
    let words = text.as_bytes().chunks(8).map(|bytes| bytes.iter().rev().fold(0, |word, &b| word << 8 | u64::from(b)));
    [text.len() as u64].into_iter().chain(words).collect()
}

fn argument(kind: u64, element_bytes: u64, values: &[u64]) -> Vec<u64> {
    [&[kind | element_bytes << 8 | (values.len() as u64) << 16], values].concat()
}

fn int(value: i64) -> Vec<u64> {
    argument(1, 4, &[value as u64])
}

fn double(value: f64) -> Vec<u64> {
    argument(3, 8, &[value.to_bits()])
}

fn text(value: &str) -> Vec<u64> {
    [vec![5 | 8 << 8 | 1 << 16], string(value)].concat()
}

fn record(format: &str, arguments: &[Vec<u64>]) -> Vec<u64> {
    let body = [string(format), arguments.concat()].concat();
    [vec![body.len() as u64 + 1], body].concat()
}

fn buffer(asked: usize, room: usize, words: &[u64]) -> Vec<u8> {
    [asked as u64, room as u64].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect()
}

fn printed(format: &str, arguments: &[Vec<u64>]) -> String {
    let words = record(format, arguments);
    let output = super::format(&buffer(words.len(), 1000, &words));
    assert!(!output.lost);
    String::from_utf8(output.text).unwrap()
}

#[test]
fn integers_follow_flags_width_precision_and_length() {
    for (format, value, expected) in [
        ("%d", -42, "-42"),
        ("%+05d", 42, "+0042"),
        ("% -5i|", 42, " 42  |"),
        ("%08.3d", -7, "    -007"),
        ("[%.0d]", 0, "[]"),
        ("%u", -1, "4294967295"),
        ("%hhd", 200, "-56"),
        ("%hx", -1, "ffff"),
        ("%ld", i64::MIN, "-9223372036854775808"),
        ("%zu", -1, "18446744073709551615"),
        ("%#06X", 255, "0X00FF"),
        ("%#x", 0, "0"),
        ("%#o", 8, "010"),
        ("%#.0o", 0, "0"),
        ("%3c", 65, "  A"),
        ("%p", 0x1234, "0x1234"),
    ] {
        assert_eq!(printed(format, &[int(value)]), expected, "{format}");
    }
}

#[test]
fn floats_come_in_four_styles() {
    for (format, value, expected) in [
        ("%f", 10.25, "10.250000"),
        ("%.0f", 2.5, "2"),
        ("%.0f", 100.0, "100"),
        ("%#.0f", 3.5, "4."),
        ("%+08.2f", -0.0, "-0000.00"),
        ("%e", 12345.678, "1.234568e+04"),
        ("%.0E", 1e-100, "1E-100"),
        ("%g", 100000.0, "100000"),
        ("%g", 999999.5, "1e+06"),
        ("%g", 0.0001, "0.0001"),
        ("%G", 0.00001234, "1.234E-05"),
        ("%g", 0.0, "0"),
        ("%#.3g", 1.0, "1.00"),
        ("%a", 0.1, "0x1.999999999999ap-4"),
        ("%a", 0.0, "0x0p+0"),
        ("%A", -3.0, "-0X1.8P+1"),
        ("%.1a", 1.09375, "0x1.2p+0"),
        ("%.1a", 1.03125, "0x1.0p+0"),
        ("%.0a", 1.75, "0x2p+0"),
        ("%.15a", 1.0, "0x1.000000000000000p+0"),
        ("%010a", 1.0, "0x00001p+0"),
        ("%a", 5e-324, "0x0.0000000000001p-1022"),
        ("%05f", f64::INFINITY, "  inf"),
        ("%E", f64::NAN, "NAN"),
    ] {
        assert_eq!(printed(format, &[double(value)]), expected, "{format}");
    }
}

#[test]
fn vectors_strings_and_percent_signs() {
    assert_eq!(printed("%#v2hhx", &[argument(1, 1, &[-6i64 as u64, 1])]), "0xfa,0x1");
    assert_eq!(printed("%4.1v2hlf", &[argument(3, 4, &[1f64.to_bits(), 2f64.to_bits()])]), " 1.0, 2.0");
    assert_eq!(printed("100%% %-5.3s|%s", &[text("abcdefghij"), text("%d")]), "100% abc  |%d");
}

#[test]
fn a_conversion_that_cannot_be_done_is_printed_as_it_stands() {
    assert_eq!(printed("%d %d", &[int(1)]), "1 %d");
    assert_eq!(printed("%s %n %f %d %", &[int(1), int(2), int(3), int(4)]), "%s %n %f 4 %");
    assert_eq!(printed("%99999999999999999999d", &[int(1)]), "%99999999999999999999d");
}

#[test]
fn a_full_buffer_keeps_the_calls_that_fit() {
    let words = [record("first", &[]), vec![0, 77]].concat();
    let bytes = buffer(words.len() + 10, words.len(), &words);
    assert_eq!(filled(&bytes[..HEADER_SIZE]), bytes.len());
    assert_eq!(format(&bytes), Output { text: b"first".to_vec(), lost: true, ..Output::default() });
    assert_eq!(format(&header(1024)), Output::default());
}

#[test]
fn a_damaged_record_counts_as_lost() {
    let words = record("%s %d", &[text("abc"), int(1)]);
    // The record's size, the format's length, and the first argument's description and length.
    for damaged in [0, 1, 3, 4] {
        let mut words = words.clone();
        words[damaged] = u64::MAX;
        assert!(format(&buffer(words.len(), 1000, &words)).lost, "word {damaged}");
    }
}
