//! Keeps the assembler from losing the sign of a negated least integer.
//!
//! That number is its own negation and its own absolute value. But the assembler takes any `abs` to be at least zero,
//! and leaves a 16-bit `neg` or `sub` from zero as +32768 in its 32-bit register. It gets the forms here right.

use super::{instruction, register_bits};

pub fn rewrite(line: &str) -> Option<String> {
    let (opcode, operands) = instruction(line)?;
    let steps = match (opcode, &operands[..]) {
        ("neg.s16", &[to, x]) => wide_difference(to, "0", x),
        ("sub.s16", &[to, a, b]) => wide_difference(to, a, b),
        ("abs.s16", &[to, x]) => format!(".reg .b32 $x; cvt.s32.s16 $x, {x}; abs.s32 $x, $x; cvt.u16.u32 {to}, $x;"),
        ("abs.s32", &[to, x]) => format!("sad.s32 {to}, {x}, 0, 0;"),
        ("abs.s64", &[to, x]) => format!(".reg .b64 $x; neg.s64 $x, {x}; min.u64 {to}, {x}, $x;"),
        _ => return None,
    };
    // Inline PTX with registers of its own is left as it was written.
    register_bits(operands[0]).map(|_| format!("\t{{ {steps} }}"))
}

fn wide_difference(to: &str, a: &str, b: &str) -> String {
    let widen = |wide: &str, narrow: &str| match narrow.parse::<i32>() {
        Ok(number) => format!("mov.b32 {wide}, {number};"),
        Err(_) => format!("cvt.u32.u16 {wide}, {narrow};"),
    };
    format!(".reg .b32 $a, $b; {} {} sub.s32 $a, $a, $b; cvt.u16.u32 {to}, $a;", widen("$a", a), widen("$b", b))
}

#[cfg(test)]
mod tests {
    use super::rewrite;

    #[test]
    fn narrow_differences_are_widened() {
        let rest = "cvt.u32.u16 $b, %rs1; sub.s32 $a, $a, $b; cvt.u16.u32 %rs2, $a;";
        for (line, first) in [
            ("\tneg.s16 \t%rs2, %rs1;", "mov.b32 $a, 0;"),
            ("sub.s16 %rs2, -5, %rs1;", "mov.b32 $a, -5;"),
            ("sub.s16 %rs2, %rs7, %rs1;", "cvt.u32.u16 $a, %rs7;"),
        ] {
            assert_eq!(rewrite(line).unwrap(), format!("\t{{ .reg .b32 $a, $b; {first} {rest} }}"));
        }
    }

    #[test]
    fn no_absolute_value_of_a_least_integer_is_left() {
        assert!(rewrite("abs.s16 %rs2, %rs1;").unwrap().contains("cvt.s32.s16 $x, %rs1; abs.s32 $x, $x;"));
        assert_eq!(rewrite("abs.s32 %r2, %r1;").unwrap(), "\t{ sad.s32 %r2, %r1, 0, 0; }");
        assert!(rewrite("abs.s64 %rd2, %rd1;").unwrap().contains("neg.s64 $x, %rd1; min.u64 %rd2, %rd1, $x;"));
        for kept in ["abs.f32 %r2, %r1;", "neg.s32 %r2, %r1;", "sub.s64 %rd3, %rd2, %rd1;", "abs.s32 own, %r1;"] {
            assert_eq!(rewrite(kept), None);
        }
    }
}
