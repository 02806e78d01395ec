//! Keeps the assembler from converting a float whose low bits are stored.
//!
//! LLVM stores a part of a register with one instruction, such as `st.b32 [a], %rd1`. PTX defines that to take the low
//! bits, but if the register came from floating-point arithmetic, the assembler converts its value to an integer. So
//! every such operand goes through an integer `cvt` first, which costs no machine instruction.

use super::register_bits;

pub fn rewrite(line: &str) -> Option<String> {
    let statement = line.trim();
    let opcode = statement.split_whitespace().next().filter(|opcode| opcode.starts_with("st."))?;
    let stored_bits: u32 = opcode.rsplit('.').next()?.strip_prefix(['b', 'u', 's'])?.parse().ok()?;
    let (target, rest) = statement.split_once("],")?;
    let (values, after) = rest.split_once(';')?;

    let mut conversions = String::new();
    let operands = values.trim().trim_matches(['{', '}']).split(',').map(str::trim).enumerate();
    let operands = operands.map(|(index, operand)| {
        let Some(bits) = register_bits(operand).filter(|&bits| bits > stored_bits) else { return operand.to_owned() };
        conversions +=
            &format!(".reg .b{stored_bits} $low{index}; cvt.u{stored_bits}.u{bits} $low{index}, {operand}; ");
        format!("$low{index}")
    });
    let operands = operands.collect::<Vec<_>>().join(", ");
    let operands = if values.contains('{') { format!("{{{operands}}}") } else { operands };
    (!conversions.is_empty()).then(|| format!("\t{{ {conversions}{target}], {operands}; }}{after}"))
}

#[cfg(test)]
mod tests {
    use crate::nvptx::workarounds::apply as rewrite;

    #[test]
    fn only_operands_wider_than_their_store_are_converted() {
        let whole = "\tst.global.b64 \t[%rd1], %rd2;\n\tst.shared.v2.b32 \t[%r1+4], {%r2, 7};\n\tld.b8 %r1, [%rd1];\n";
        assert_eq!(rewrite(whole), whole);
        assert_eq!(
            rewrite("\tst.shared.b32 \t[%r1+-8], %rd63;"),
            "\t{ .reg .b32 $low0; cvt.u32.u64 $low0, %rd63; st.shared.b32 \t[%r1+-8], $low0; }\n"
        );
        assert_eq!(
            rewrite("st.v2.b8 [%rd1], {1, %rs2}; // last"),
            "\t{ .reg .b8 $low1; cvt.u8.u16 $low1, %rs2; st.v2.b8 [%rd1], {1, $low1}; } // last\n"
        );
    }
}
