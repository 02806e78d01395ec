//! Adds up the four products of two words' bytes with one instruction.
//!
//! ```text
//! s + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w        becomes        dp4a(a, b, s)
//! ```
//!
//! Sums of 32 bits wrap, so their terms may come in any order. All bytes of a word must be extended alike.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::bindings::{Emitter, Opcode, Opcode::*, Val};

/// Four bytes: an integer, or those of a vector of bytes that start at `4 * number`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Word<'c> {
    source: Val<'c>,
    number: u32,
    is_signed: bool,
}

pub fn join<'c>(emit: &Emitter<'c>) {
    let (uses, mut absorbed) = (emit.use_counts(), FxHashSet::default());
    for root in emit.instructions().into_iter().rev() {
        if root.opcode() != LLVMAdd || emit.type_of(root.into()) != emit.int(32) || absorbed.contains(&Val::from(root))
        {
            continue;
        }
        let (mut pending, mut terms) = (vec![root.operand(0), root.operand(1)], Vec::new());
        while let Some(value) = pending.pop() {
            match value.with_opcode(LLVMAdd).filter(|sum| sum.label() == root.label() && uses.get(&value) == Some(&1)) {
                Some(sum) if absorbed.insert(value) => pending.extend([sum.operand(0), sum.operand(1)]),
                _ => terms.push(value),
            }
        }
        let dots = take_dot_products(emit, &mut terms);
        if dots.is_empty() {
            continue;
        }
        emit.move_before(root);
        let rest = terms.into_iter().reduce(|sum, term| emit.binary(LLVMAdd, sum, term)).unwrap_or(emit.i32(0));
        let dot = |sum, words: [Word<'c>; 2]| {
            let [a, b] = words.map(|word| if word.is_signed { "s" } else { "u" });
            emit.intrinsic(
                &format!("llvm.nvvm.idp4a.{a}.{b}"),
                &[],
                &[whole(emit, words[0]), whole(emit, words[1]), sum],
            )
        };
        emit.replace(root, dots.into_iter().fold(rest, dot));
    }
}

/// Takes out of `terms` each four that are the products of two words' bytes, and gives those words.
fn take_dot_products<'c>(emit: &Emitter<'c>, terms: &mut Vec<Val<'c>>) -> Vec<[Word<'c>; 2]> {
    let (mut started, mut dots, mut taken) = (FxHashMap::<_, [Option<usize>; 4]>::default(), Vec::new(), Vec::new());
    for (index, term) in terms.iter().enumerate() {
        let Some(product) = term.with_opcode(LLVMMul) else { continue };
        let [Some((a, byte)), Some((b, other))] = [0, 1].map(|at| byte_of(emit, product.operand(at))) else { continue };
        let words = if started.contains_key(&[b, a]) { [b, a] } else { [a, b] };
        let found = started.entry(words).or_default();
        found[byte] = found[byte].or((byte == other).then_some(index));
        if found.iter().all(Option::is_some) {
            taken.extend(std::mem::take(found).into_iter().flatten());
            dots.push(words);
        }
    }
    taken.sort_unstable();
    taken.into_iter().rev().for_each(|index| _ = terms.remove(index));
    dots
}

/// The word and the number of its byte that a value is the extension of.
fn byte_of<'c>(emit: &Emitter<'c>, value: Val<'c>) -> Option<(Word<'c>, usize)> {
    let by_constant = |value: Val<'c>, opcode: Opcode| {
        value.with_opcode(opcode).and_then(|it| Some((it.operand(0), it.operand(1).as_integer()?)))
    };
    let shifted = |value, opcode| by_constant(value, opcode).unwrap_or((value, 0));
    let instruction = value.as_instruction()?;
    let (source, bit) = match instruction.opcode() {
        LLVMAnd => shifted(by_constant(value, LLVMAnd).filter(|&(_, mask)| mask == 0xff)?.0, LLVMLShr),
        opcode @ (LLVMLShr | LLVMAShr) => {
            let (word, left) = shifted(by_constant(value, opcode).filter(|&(_, by)| by == 24)?.0, LLVMShl);
            (word, 24u64.checked_sub(left)?)
        }
        LLVMZExt | LLVMSExt if emit.type_of(instruction.operand(0)) == emit.int(8) => {
            match by_constant(instruction.operand(0), LLVMExtractElement) {
                Some((vector, lane)) => (vector, 8 * lane),
                None => shifted(instruction.operand(0).with_opcode(LLVMTrunc)?.operand(0), LLVMLShr),
            }
        }
        _ => return None,
    };
    let is_word = emit.type_of(source) == emit.int(32) && bit < 32;
    let is_bytes = emit.lane_type(emit.type_of(source)) == emit.int(8) && emit.lanes(source).is_multiple_of(4);
    let word = Word { source, number: bit as u32 / 32, is_signed: matches!(instruction.opcode(), LLVMSExt | LLVMAShr) };
    ((is_word || is_bytes) && bit % 8 == 0).then_some((word, bit as usize / 8 % 4))
}

fn whole<'c>(emit: &Emitter<'c>, Word { source, number, .. }: Word<'c>) -> Val<'c> {
    if emit.type_of(source) == emit.int(32) {
        return source;
    }
    emit.extract(emit.reinterpret(source, emit.vector(emit.int(32), emit.lanes(source) / 4)), emit.i32(number))
}
