//! Keeps the assembler from dropping the complement of a register whose value it has learnt.
//!
//! Behind a branch on `x == 49` it puts 49 for `x`, and also for the `~x` of `~x & y`. It gets `-1 - x` right, but that
//! takes an instruction of its own, so only registers that are tested for equality get it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{instruction, register_bits};

/// The registers of one function that are tested for equality, or that share their bits with one that is.
pub struct Tested<'t>(FxHashSet<&'t str>);

impl<'t> Tested<'t> {
    pub fn new(function: &'t str) -> Tested<'t> {
        let (mut pending, mut copies) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for (opcode, operands) in function.lines().filter_map(instruction) {
            let words: Vec<&str> = opcode.split('.').collect();
            let is_integer = |word: &&str| word.starts_with(['b', 's', 'u']);
            match (&words[..], &operands[..]) {
                (["setp", "eq" | "ne", ty], &[_, a, b]) if is_integer(ty) => pending.extend([a, b]),
                (["mov" | "cvt", types @ ..], &[to, from]) if types.iter().all(is_integer) => {
                    copies.entry(to).or_default().push(from);
                    copies.entry(from).or_default().push(to);
                }
                _ => {}
            }
        }
        let mut tested = FxHashSet::default();
        while let Some(operand) = pending.pop() {
            if register_bits(operand).is_some() && tested.insert(operand) {
                pending.extend(copies.get(operand).into_iter().flatten());
            }
        }
        Tested(tested)
    }

    pub fn rewrite(&self, line: &str) -> Option<String> {
        let (opcode, operands) = instruction(line)?;
        let (Some(bits), &[to, x]) = (opcode.strip_prefix("not.b"), &operands[..]) else { return None };
        self.0.contains(x).then(|| format!("\tsub.u{bits} {to}, -1, {x};"))
    }
}

#[cfg(test)]
mod tests {
    use super::Tested;

    #[test]
    fn only_what_is_tested_for_equality_is_subtracted() {
        let tested = Tested::new(
            "setp.ne.b32 %p1, %r1, 49;\nmov.b32 %r1, %r2;\ncvt.u16.u32 %rs1, %r2;\nmov.b32 %r3, 49;\n\
             setp.lt.s32 %p2, %r3, 5;\ncvt.rn.f32.s32 %r4, %r1;\nsetp.eq.b64 %p3, %rd1, %rd2;",
        );
        assert_eq!(tested.rewrite("\tnot.b32 \t%r9, %r1;").unwrap(), "\tsub.u32 %r9, -1, %r1;");
        assert_eq!(tested.rewrite("not.b16 %rs9, %rs1;").unwrap(), "\tsub.u16 %rs9, -1, %rs1;");
        assert_eq!(tested.rewrite("not.b64 %rd9, %rd2;").unwrap(), "\tsub.u64 %rd9, -1, %rd2;");
        for kept in ["not.b32 %r9, %r3;", "not.b32 %r9, %r4;", "not.pred %p9, %p1;"] {
            assert_eq!(tested.rewrite(kept), None);
        }
    }
}
