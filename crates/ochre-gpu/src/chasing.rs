//! Finds the kernels whose threads wait for local memory at every step, as in a cipher that shuffles a table of its own.
//!
//! Registers cannot hide such waits, since each address comes from the load before it. Only more threads can.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::ControlFlow;
use ochre_ir::{Function, Module, Op, Space, Value};

/// A loop's block with a chain of so many stores, each to an address that was worked out from a load, is such a loop.
const LEAST_STEPS: usize = 8;

pub fn chases_local_memory(module: &Module) -> bool {
    module.functions.values().any(has_chasing_loop)
}

fn has_chasing_loop(function: &Function) -> bool {
    let is_local = |value: Value| function.ty(function[value].args[0]).space() == Some(Space::Local);
    let flow = ControlFlow::new(function);
    let mut is_loaded = SecondaryMap::<Value, bool>::new();
    flow.cfg.order().iter().filter(|&&block| flow.loops.innermost(block).is_some()).any(|&block| {
        let mut steps = 0;
        for &value in &function[block].body {
            let data = &function[value];
            match data.op {
                Op::Load(_) => is_loaded[value] = is_local(value),
                Op::Store(_) => steps += usize::from(is_local(value) && is_loaded[data.args[0]]),
                _ => is_loaded[value] = data.args.iter().any(|&arg| is_loaded[arg]),
            }
        }
        steps >= LEAST_STEPS
    })
}
