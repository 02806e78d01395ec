//! Division by constants, against the interpreter's own division.

use std::fmt::Write;

use crate::harness::{KERNEL, Setup, parse};

/// Every work-item divides its own number, masked to give the optimiser a bound, by every divisor.
fn check(ty: &str, bits: u32, mask: u64) {
    let top = 1u64 << (bits - 1);
    let cut = |number: u64| number & (top - 1 + top);
    let mut divisors: Vec<u64> = (2..=33).chain([60, 100, 255, 641, 1000, 65_535, 6_700_417]).collect();
    divisors.extend([top / 2 + 1, top - 1, top, top + 1, top / 3 * 4]);
    divisors.extend(divisors.clone().into_iter().map(|divisor| cut(divisor.wrapping_neg())));
    let mut body = String::new();
    let pairs = divisors.iter().flat_map(|divisor| ["sdiv", "udiv", "srem", "urem"].map(|op| (op, divisor)));
    for (at, (op, divisor)) in pairs.enumerate() {
        writeln!(body, "r{at}: {ty} = {op} x, {divisor:#x}:{ty}").unwrap();
        writeln!(body, "p{at}: global* = ptr_add out, {}:i64\nstore(align 8) p{at}, r{at}", 8 * at).unwrap();
    }
    let source = format!(
        "function @f(global*, global*, i32) -> () internal {{
         start(a: global*, b: global*, n: i32):
            id: i64 = global_id(0)
            offset: i64 = mul id, 4096:i64
            mine: global* = ptr_add a, offset
            out: global* = ptr_add b, offset
            raw: {ty} = load(align 8) mine
            x: {ty} = and raw, {:#x}:{ty}
            {body}
            return
         }}{KERNEL}",
        cut(mask)
    );
    let mut random = fastrand::Rng::with_seed(mask);
    for _ in 0..8 {
        let mut input = vec![0; 16 * 4096];
        for row in input.chunks_mut(4096) {
            let near = [0, top, mask, random.u64(..)][random.usize(..4)];
            let divisor = divisors[random.usize(..divisors.len())];
            let near = if random.bool() { near } else { cut(near) / divisor * divisor };
            row[..8].copy_from_slice(&near.wrapping_add_signed(random.i64(-1..=1)).to_le_bytes());
        }
        let optimised = Setup::CPU.check(parse(&source), &input).unwrap_or_else(|error| panic!("{error}"));
        let text = optimised.to_string();
        assert!(!text.contains("div") && !text.contains("rem"), "{text}");
    }
}

#[test]
fn constant_divisors_give_exact_results() {
    for mask in [0xff, 0xffff, 0x7fff_ffff, u64::MAX] {
        check("i32", 32, mask);
        check("i64", 64, mask);
    }
}

/// The optimised text of `(x + first) % divisor` for an `x` of 0 to 15, which is checked for each.
fn remainder_from(first: u64, divisor: u64) -> String {
    let source = format!(
        "function @f(global*, global*, i32) -> () internal {{
         start(a: global*, b: global*, n: i32):
            id: i64 = global_id(0)
            own: i32 = trunc id
            x: i32 = and own, 15:i32
            index: i32 = add x, {first:#x}:i32
            rest: i32 = urem index, {divisor:#x}:i32
            offset: i64 = mul id, 4:i64
            out: global* = ptr_add b, offset
            store(align 4) out, rest
            return
         }}{KERNEL}"
    );
    Setup::CPU.check(parse(&source), &[0; 64]).unwrap_or_else(|error| panic!("{error}")).to_string()
}

#[test]
fn an_index_that_passes_one_multiple_at_most_is_not_divided() {
    for divisor in [13, 15, 17, 100, 0x7fff_ffe0] {
        for first in (0..40).chain(divisor - 13..divisor + 2) {
            let (text, passed) = (remainder_from(first, divisor), (first + 15) / divisor - first / divisor);
            assert_eq!(text.contains("mul"), passed > 1, "{first} % {divisor}: {text}");
        }
    }
    // Past the greatest signed number, a difference no longer tells the side by its sign.
    for first in [0x8000_0000, 0xbfff_fff3, 0xbfff_fffe] {
        remainder_from(first, 0xc000_0000);
    }
}
