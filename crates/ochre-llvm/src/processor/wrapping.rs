//! Finds the loops that LLVM's vectorizer must not see: those in which a counter wraps round within a few bits.
//!
//! It takes `a[i & 3]` for consecutive elements, and means to test before the loop that `i & 3` does not wrap. But where
//! it also tests a wider counter, as for `b[(i + 34) & 127]`, it leaves the first test out and reads past `a[3]`.

use cranelift_entity::EntitySet;
use ochre_ir::analysis::ControlFlow;
use ochre_ir::{Binary, Block, Cast, Function, Op, Type, Value};
use rustc_hash::FxHashSet;

/// Their headers.
pub fn loops_with_wrapping_counters(function: &Function) -> EntitySet<Block> {
    let (flow, mut headers) = (ControlFlow::new(function), EntitySet::new());
    let loops = flow.loops.iter().map(|each| flow.loops.blocks(each));
    headers.extend(loops.filter(|blocks| has_wrapping_counter(function, blocks)).map(|blocks| blocks[0]));
    headers
}

/// Whether an address or a comparison hangs on one. The header is the first block.
fn has_wrapping_counter(function: &Function, blocks: &[Block]) -> bool {
    let mut counted = FxHashSet::from_iter(function[blocks[0]].params.iter().copied());
    let mut wrapped = FxHashSet::default();
    for &value in blocks.iter().flat_map(|&block| &function[block].body) {
        let data = &function[value];
        let uses = |set: &FxHashSet<Value>| data.args.iter().any(|arg| set.contains(arg));
        match data.op {
            Op::PtrAdd | Op::Compare(_) if uses(&wrapped) => return true,
            Op::Binary(_) | Op::Cast(_) if data.ty.is_int() && uses(&counted) => {
                wrapped.extend((uses(&wrapped) || may_drop_high_bits(function, value)).then_some(value));
                counted.insert(value);
            }
            _ => {}
        }
    }
    false
}

/// LLVM makes masks of divisions and shifts too.
fn may_drop_high_bits(function: &Function, value: Value) -> bool {
    use Binary::{AShr, And, LShr, SDiv, SRem, UDiv, URem};
    let data = &function[value];
    match data.op {
        Op::Binary(And | LShr | AShr | UDiv | SDiv | URem | SRem) => function[data.args[1]].op.is_literal(),
        Op::Cast(Cast::ZExt | Cast::SExt) => function.ty(data.args[0]).bits() < Type::I32.bits(),
        _ => false,
    }
}
