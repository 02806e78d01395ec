//! Adds up the four products of two words' bytes with one instruction.
//!
//! ```text
//! s + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w        becomes        dot(a, b, s)
//! ```
//!
//! Sums of 32 bits wrap, so their terms may come in any order. All bytes of a word must be extended alike. The
//! sum may be a vector, whose lanes each have their own words.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::bindings::{Emitter, Opcode, Opcode::*, Val};

/// Four bytes: an integer, or those of a vector of bytes that start at `4 * number`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Word<'c> {
    source: Val<'c>,
    number: u32,
    is_signed: bool,
}

/// Adds the products of the words' bytes, each signed or not, to the sum.
pub struct DotProduct<'c> {
    pub sum: Val<'c>,
    pub words: [Val<'c>; 2],
    pub signed: [bool; 2],
}

/// `exists` tells whether the target has the instruction for so many lanes and words of such signs, and `build` emits it.
pub fn join<'c>(
    emit: &Emitter<'c>,
    exists: impl Fn(u32, [bool; 2]) -> bool,
    build: impl Fn(&Emitter<'c>, DotProduct<'c>) -> Val<'c>,
) {
    let (uses, mut absorbed) = (emit.use_counts(), FxHashSet::default());
    for root in emit.instructions().into_iter().rev() {
        if root.opcode() != LLVMAdd || lane_bits(emit, root.into()) != Some(32) || absorbed.contains(&Val::from(root)) {
            continue;
        }
        let (mut pending, mut terms) = (vec![root.operand(0), root.operand(1)], Vec::new());
        while let Some(value) = pending.pop() {
            match value.with_opcode(LLVMAdd).filter(|sum| sum.label() == root.label() && uses.get(&value) == Some(&1)) {
                Some(sum) if absorbed.insert(value) => pending.extend([sum.operand(0), sum.operand(1)]),
                _ => terms.push(value),
            }
        }
        let dots = take_dot_products(emit, &mut terms, |signed| exists(emit.lanes(root.into()), signed));
        if dots.is_empty() {
            continue;
        }
        emit.move_before(root);
        let rest = terms.into_iter().reduce(|sum, term| emit.binary(LLVMAdd, sum, term));
        let rest = rest.unwrap_or(emit.zero(emit.type_of(root.into())));
        let dot = |sum, words: [Word<'c>; 2]| {
            let signed = words.map(|word| word.is_signed);
            build(emit, DotProduct { sum, words: words.map(|word| whole(emit, word)), signed })
        };
        emit.replace(root, dots.into_iter().fold(rest, dot));
    }
}

/// Takes out of `terms` each four that are the products of two words' bytes, and gives those words.
fn take_dot_products<'c>(
    emit: &Emitter<'c>,
    terms: &mut Vec<Val<'c>>,
    exists: impl Fn([bool; 2]) -> bool,
) -> Vec<[Word<'c>; 2]> {
    let (mut started, mut dots, mut taken) = (FxHashMap::<_, [Option<usize>; 4]>::default(), Vec::new(), Vec::new());
    for (index, term) in terms.iter().enumerate() {
        let Some(product) = term.with_opcode(LLVMMul) else { continue };
        let [Some((a, byte)), Some((b, other))] = [0, 1].map(|at| byte_of(emit, product.operand(at))) else { continue };
        let words = if started.contains_key(&[b, a]) { [b, a] } else { [a, b] };
        let found = started.entry(words).or_default();
        found[byte] = found[byte].or((byte == other).then_some(index));
        if found.iter().all(Option::is_some) && exists(words.map(|word| word.is_signed)) {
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
        value.with_opcode(opcode).and_then(|it| Some((it.operand(0), it.operand(1).as_repeated_integer()?)))
    };
    let shifted = |value, opcode| by_constant(value, opcode).unwrap_or((value, 0));
    let instruction = value.as_instruction()?;
    let (source, bit) = match instruction.opcode() {
        LLVMAnd => shifted(by_constant(value, LLVMAnd).filter(|&(_, mask)| mask == 0xff)?.0, LLVMLShr),
        opcode @ (LLVMLShr | LLVMAShr) => {
            let (word, left) = shifted(by_constant(value, opcode).filter(|&(_, by)| by == 24)?.0, LLVMShl);
            (word, 24u64.checked_sub(left)?)
        }
        LLVMZExt | LLVMSExt if lane_bits(emit, instruction.operand(0)) == Some(8) => {
            match by_constant(instruction.operand(0), LLVMExtractElement) {
                Some((vector, lane)) => (vector, 8 * lane),
                None => shifted(instruction.operand(0).with_opcode(LLVMTrunc)?.operand(0), LLVMLShr),
            }
        }
        _ => return None,
    };
    let is_word = emit.type_of(source) == emit.type_of(value) && bit < 32;
    let is_bytes = lane_bits(emit, source) == Some(8) && emit.lanes(source).is_multiple_of(4);
    let word = Word { source, number: bit as u32 / 32, is_signed: matches!(instruction.opcode(), LLVMSExt | LLVMAShr) };
    ((is_word || is_bytes) && bit % 8 == 0).then_some((word, bit as usize / 8 % 4))
}

fn whole<'c>(emit: &Emitter<'c>, Word { source, number, .. }: Word<'c>) -> Val<'c> {
    if lane_bits(emit, source) == Some(32) {
        return source;
    }
    emit.extract(emit.reinterpret(source, emit.vector(emit.int(32), emit.lanes(source) / 4)), emit.i32(number))
}

fn lane_bits<'c>(emit: &Emitter<'c>, value: Val<'c>) -> Option<u32> {
    emit.lane_type(emit.type_of(value)).bits()
}
