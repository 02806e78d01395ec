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
