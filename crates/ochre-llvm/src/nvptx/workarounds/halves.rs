//! Keeps the assembler from losing the high half of a product.
//!
//! In a loop, it takes `mov.b64 {_, %r1}, %rd1` between two multiplications by constants for a factor, and joins the
//! three. That is how a remainder by a constant is computed. It gets a shift and a conversion right.

use super::{instruction, register_bits};

pub fn rewrite(line: &str) -> Option<String> {
    let (opcode, operands) = instruction(line)?;
    let ("mov.b64", &[low, high, whole]) = (opcode, &operands[..]) else { return None };
    let (low, high) = (low.strip_prefix('{')?, high.strip_suffix('}')?);
    let is_ours = |half| half == "_" || register_bits(half) == Some(32);
    if !is_ours(low) || !is_ours(high) || register_bits(whole) != Some(64) {
        return None;
    }
    let mut text = String::from("\t{ ");
    if low != "_" {
        text += &format!("cvt.u32.u64 {low}, {whole}; ");
    }
    if high != "_" {
        text += &format!(".reg .b64 $high; shr.u64 $high, {whole}, 32; cvt.u32.u64 {high}, $high; ");
    }
    Some(text + "}")
}

#[cfg(test)]
mod tests {
    use super::rewrite;

    #[test]
    fn halves_are_shifted_out() {
        let high = ".reg .b64 $high; shr.u64 $high, %rd5, 32; cvt.u32.u64 %r2, $high;";
        assert_eq!(rewrite("\tmov.b64 \t{_, %r2}, %rd5;").unwrap(), format!("\t{{ {high} }}"));
        assert_eq!(rewrite("mov.b64 {%r1,%r2}, %rd5;").unwrap(), format!("\t{{ cvt.u32.u64 %r1, %rd5; {high} }}"));
        for kept in ["mov.b64 %rd5, {%r1, %r2};", "mov.b64 {low, high}, %rd5;", "@%p1 mov.b64 {_, %r2}, %rd5;"] {
            assert_eq!(rewrite(kept), None);
        }
    }
}
