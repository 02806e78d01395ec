//! Turns a choice among shifts of the same two words into one funnel shift.
//!
//! Portable code moves bytes by a `switch`, which comes here as selects. A whole array shares the choice of the amount:
//!
//! ```text
//! n == 0 ? b : n == 1 ? b << 8 | a >> 24 : b << 16 | a >> 16        becomes        fshl(b, a, n == 0 ? 0 : n == 1 ? 8 : 16)
//! ```
//!
//! A plain shift is a funnel shift in which one word is 0, and the upper word itself is one by 0.

use crate::bindings::{Emitter, Opcode::*, Val};

const BITS: u64 = 32;
/// With fewer shifts to choose from, little is saved.
const LEAST_CHOICES: usize = 3;
const DEEPEST: u32 = 4;

/// How far left the two words are shifted, below [`BITS`].
enum Amount<'c> {
    Constant(u64),
    Choice(Val<'c>, Box<[Amount<'c>; 2]>),
}

pub fn join(emit: &Emitter) {
    let is_word = |value: Val| emit.type_of(value) == emit.int(32);
    // The outermost select comes last, and takes those inside it along.
    for select in emit.instructions().into_iter().rev().filter(|it| it.opcode() == LLVMSelect && is_word((*it).into()))
    {
        let Some(words) = words(emit, select.into(), DEEPEST) else { continue };
        let amount = amount(emit, select.into(), words, DEEPEST).filter(|amount| amount.choices() >= LEAST_CHOICES);
        if let Some(amount) = amount {
            emit.move_before(select);
            emit.replace(select, emit.apply("llvm.fshl", &[words[0], words[1], amount.write(emit)]));
        }
    }
}

/// The upper and the lower word of a shift. For a select, those of the first shift among its choices.
fn words<'c>(emit: &Emitter<'c>, value: Val<'c>, depth: u32) -> Option<[Val<'c>; 2]> {
    let instruction = value.as_instruction()?;
    match instruction.opcode() {
        LLVMSelect if depth > 0 => [2, 1].into_iter().find_map(|at| words(emit, instruction.operand(at), depth - 1)),
        LLVMShl => Some([instruction.operand(0), emit.i32(0)]),
        LLVMLShr => Some([emit.i32(0), instruction.operand(0)]),
        _ => instruction.calls("llvm.fshl").then(|| [instruction.operand(0), instruction.operand(1)]),
    }
}

fn amount<'c>(emit: &Emitter<'c>, value: Val<'c>, of: [Val<'c>; 2], depth: u32) -> Option<Amount<'c>> {
    if value == of[0] {
        return Some(Amount::Constant(0));
    }
    let instruction = value.as_instruction()?;
    match instruction.opcode() {
        LLVMSelect => Amount::choose(value, depth, |side, depth| amount(emit, side, of, depth)),
        _ if words(emit, value, 0) != Some(of) => None,
        LLVMShl => Amount::of(instruction.operand(1), depth, |count| count),
        LLVMLShr => Amount::of(instruction.operand(1), depth, |count| BITS.wrapping_sub(count)),
        _ => Amount::of(instruction.operand(2), depth, |count| count),
    }
}

impl<'c> Amount<'c> {
    /// For a count that is a constant or a choice among them. `leftward` turns such a constant into an amount.
    fn of(count: Val<'c>, depth: u32, leftward: fn(u64) -> u64) -> Option<Amount<'c>> {
        match count.as_integer() {
            Some(count) => Some(leftward(count)).filter(|&amount| amount < BITS).map(Amount::Constant),
            None => Amount::choose(count, depth, |side, depth| Amount::of(side, depth, leftward)),
        }
    }

    fn choose(select: Val<'c>, depth: u32, side: impl Fn(Val<'c>, u32) -> Option<Amount<'c>>) -> Option<Amount<'c>> {
        let (select, depth) = (select.with_opcode(LLVMSelect)?, depth.checked_sub(1)?);
        let sides = [side(select.operand(1), depth)?, side(select.operand(2), depth)?];
        Some(Amount::Choice(select.operand(0), Box::new(sides)))
    }

    fn choices(&self) -> usize {
        match self {
            Amount::Constant(_) => 1,
            Amount::Choice(_, sides) => sides.iter().map(Amount::choices).sum(),
        }
    }

    fn write(&self, emit: &Emitter<'c>) -> Val<'c> {
        match self {
            Amount::Constant(amount) => emit.i32(*amount as u32),
            Amount::Choice(condition, sides) => emit.select(*condition, sides[0].write(emit), sides[1].write(emit)),
        }
    }
}
