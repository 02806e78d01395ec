//! Edits of work-item functions that several passes need.

use ochre_ir::analysis::Cfg;
use ochre_ir::{Block, Builder, Edge, Function, Op, Replacements, Terminator, Type, Value, Values};

/// What becomes of an instruction in [`rewrite`].
pub enum Fate {
    Keep,
    Remove,
    Replace(Value),
}

/// Shows each instruction to `decide`, definitions before uses, with a builder that inserts before it.
pub fn rewrite(function: &mut Function, mut decide: impl FnMut(&mut Builder, Value) -> Fate) {
    let mut replacements = Replacements::new();
    for &block in Cfg::new(function).order() {
        let body = std::mem::take(&mut function[block].body);
        let mut builder = Builder::new(function, block);
        for value in body {
            builder.position = builder.function[value].position;
            match decide(&mut builder, value) {
                Fate::Keep => builder.function[block].body.push(value),
                Fate::Remove => {}
                Fate::Replace(new) => replacements.insert(value, new),
            }
        }
    }
    replacements.apply(function);
}

/// The instructions that can be reached, definitions before uses.
pub fn instructions(function: &Function) -> Vec<Value> {
    Cfg::new(function).order().iter().flat_map(|&block| function[block].body.iter().copied()).collect()
}

/// Moves a block's instructions from `at` on, and its terminator, to a new block, and jumps there.
pub fn split_block(function: &mut Function, block: Block, at: usize) -> Block {
    let tail = function.add_block();
    function[tail].body = function[block].body.split_off(at);
    function[tail].end = std::mem::replace(&mut function[block].end, Terminator::Jump(Edge::new(tail, &[])));
    (function[tail].position, function[tail].cold) = (function[block].position, function[block].cold);
    tail
}

/// Makes the function return at once for the work-items where `condition`, which it emits, is false.
pub fn run_only_if(function: &mut Function, condition: impl FnOnce(&mut Builder) -> Value) {
    let body = split_block(function, Function::ENTRY, 0);
    let skip = function.add_block();
    let results: Values = function.results.clone().into_iter().map(|ty| function.undef(ty)).collect();
    function[skip].end = Terminator::Return(results);
    let mut builder = Builder::new(function, Function::ENTRY);
    let condition = condition(&mut builder);
    builder.branch(condition, body, skip);
}

pub fn add_function_param(function: &mut Function, ty: Type) -> Value {
    function.params.push(ty);
    function.add_param(Function::ENTRY, ty)
}

/// A pointer as another pointer and a constant number of bytes.
pub fn split_constant(function: &Function, mut pointer: Value) -> (Value, i64) {
    let mut bytes = 0i64;
    while function[pointer].op == Op::PtrAdd
        && let Some(more) = function.as_constant(function[pointer].args[1])
    {
        (pointer, bytes) = (function[pointer].args[0], bytes.wrapping_add(more as i64));
    }
    (pointer, bytes)
}

/// A pointer as the sum of one that is no sum, offsets that are not constant, and a constant.
pub fn split_offsets(function: &Function, mut pointer: Value) -> (Value, Values, i64) {
    let (mut offsets, mut bytes) = (Values::new(), 0i64);
    while function[pointer].op == Op::PtrAdd {
        let offset = function[pointer].args[1];
        match function.as_constant(offset) {
            Some(more) => bytes = bytes.wrapping_add(more as i64),
            None => offsets.push(offset),
        }
        pointer = function[pointer].args[0];
    }
    offsets.reverse();
    (pointer, offsets, bytes)
}

/// The other argument and the signed constant of a binary instruction that has one on its right.
pub fn with_constant(function: &Function, value: Value) -> Option<(Value, i64)> {
    let [left, right] = function[value].args[..] else { return None };
    function.as_constant(right).map(|bits| (left, function.ty(right).signed(bits)))
}

/// An integer as another one times a constant, which is 1 if nothing better is known.
pub fn split_factor(function: &Function, value: Value) -> (Value, i64) {
    use ochre_ir::Binary::{Mul, Shl};
    match (function[value].op, with_constant(function, value)) {
        (Op::Binary(Mul), Some((inner, factor))) => (inner, factor),
        (Op::Binary(Shl), Some((inner, count))) => (inner, 1 << (count as u32 % function.ty(value).bits())),
        _ => (value, 1),
    }
}
