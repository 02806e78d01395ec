//! Gives kernels that are older than the memory model the order that they count on, where the processor would not.
//!
//! Such a kernel hands data to another group through a counter or a flag, with no fence:
//!
//! ```text
//! partial[group] = sum;
//! barrier(CLK_GLOBAL_MEM_FENCE);
//! if (get_local_id(0) == 0) is_last = atomic_inc(done) == groups - 1;
//! ```
//!
//! The specification promises nothing there, but x86-64 keeps accesses in order, so such programs are in use. More
//! order is never wrong. It costs time, and so is added only where a group can learn that another has got somewhere:
//! where it looks at what an atomic operation found, or waits.

use ochre_ir::analysis::instructions;
use ochre_ir::{Function, Op, Order, Scope, Space, Type, Value};
use rustc_hash::FxHashSet;

use crate::survey::Survey;

pub fn strengthen(function: &mut Function, survey: &Survey) {
    let waits = survey.waits.between_groups();
    let used = used_values(function);
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function[block].body) {
            let is_shared = |function: &Function| {
                matches!(function.ty(function[value].args[0]).space(), Some(Space::Global | Space::Generic))
            };
            let (before, after) = match function[value].op {
                Op::Atomic { op, order: Order::Relaxed, scope }
                    if (waits || used.contains(&value)) && is_shared(function) =>
                {
                    function[value].op = Op::Atomic { op, order: Order::AcqRel, scope };
                    (None, None)
                }
                Op::Store(access) if waits && access.volatile && is_shared(function) => (Some(Order::Release), None),
                Op::Load(access) if waits && access.volatile && is_shared(function) => (None, Some(Order::Acquire)),
                _ => (None, None),
            };
            let [before, after] = [before, after].map(|order| {
                order.map(|order| function.add_value(Op::Fence { order, scope: Scope::Device }, Type::VOID, &[]))
            });
            function[block].body.extend(before.into_iter().chain([value]).chain(after));
        }
    }
}

fn used_values(function: &Function) -> FxHashSet<Value> {
    let arguments = instructions(function).into_iter().flat_map(|value| function[value].args.iter().copied());
    arguments.chain(function.blocks.values().flat_map(|block| block.end.uses())).collect()
}
