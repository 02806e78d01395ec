//! Kernels of shapes that would overflow a recursive pass's stack.

use std::fmt::Write;

use crate::harness::{KERNEL, Setup, parse, small_numbers};

const COUNT: usize = 20_000;

/// `step` gives the code from block `b{i}` on to `b{i + 1}`, which works on the variable at `p`.
fn check(count: usize, step: impl Fn(usize, usize) -> String) {
    let mut source = "function @f(global*, global*, i32) -> () internal {
        slot s size 4 align 4 \"s\"
        start(a: global*, b: global*, n: i32):
            p: private* = slot_addr(s)
            store(align 4) p, n
            jump b0\n"
        .to_owned();
    (0..count).for_each(|i| writeln!(source, "b{i}:\nx{i}: i32 = load(align 4) p\n{}", step(i, i + 1)).unwrap());
    write!(source, "b{count}:\nlast: i32 = load(align 4) p\nstore(align 4) b, last\nreturn\n}}{KERNEL}").unwrap();
    if let Err(error) = Setup::CPU.check(parse(&source), &small_numbers()) {
        panic!("{}", error.lines().next().unwrap());
    }
}

#[test]
fn long_chain_of_conditions() {
    check(COUNT, |i, next| {
        format!(
            "c{i}: bool = slt x{i}, {i}:i32
             branch c{i}, t{i}, b{next}
             t{i}:
             y{i}: i32 = mul x{i}, 3:i32
             store(align 4) p, y{i}
             jump b{next}"
        )
    });
}

#[test]
fn many_early_exits() {
    check(COUNT, |i, next| {
        format!(
            "y{i}: i32 = mul x{i}, x{i}
             store(align 4) p, y{i}
             store(align 4) b, y{i}
             c{i}: bool = eq y{i}, {i}:i32
             branch c{i}, b{COUNT}, b{next}"
        )
    });
}

#[test]
fn many_loops() {
    check(COUNT / 4, |i, next| {
        format!(
            "y{i}: i32 = add x{i}, n
             store(align 4) p, y{i}
             c{i}: bool = slt y{i}, {}:i32
             branch c{i}, b{i}, b{next}",
            8 * i
        )
    });
}

#[test]
fn deep_calls() {
    const DEPTH: usize = 900;
    let mut source = format!("function @g{DEPTH}(i32) -> (i32) internal {{\nstart(x: i32):\nreturn x\n}}\n");
    for i in 0..DEPTH {
        let body = format!("y: i32 = mul x, x\nc: void = call(@g{}) y\nz: i32 = result(0) c\nreturn z", i + 1);
        writeln!(source, "function @g{i}(i32) -> (i32) internal {{\nstart(x: i32):\n{body}\n}}").unwrap();
    }
    source += "function @f(global*, global*, i32) -> () internal {
        start(a: global*, b: global*, n: i32):
            c: void = call(@g0) n
            z: i32 = result(0) c
            store(align 4) b, z
            return
        }";
    assert!(Setup::CPU.check(parse(&(source + KERNEL)), &small_numbers()).is_ok());
}
