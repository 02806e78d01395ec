//! What the functions that were not inlined cost, for one work-item and for a vector of them.
//!
//! Their shapes are not known yet. All their values are taken to vary, and their pointers to lead anywhere, except into
//! private memory, whose lanes lie side by side.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{ControlFlow, neighbours};
use ochre_ir::{FuncId, Function, Module, Op, Space, Value};

use super::{body, cost};
use crate::Machine;

/// Most atomic instructions in callees are those of retry loops, whose lanes take turns and pass values through memory.
const TURN_FACTOR: f32 = 2.0;

/// In cycles.
#[derive(Clone, Copy, Default)]
pub struct CallCost {
    pub scalar: f32,
    pub vector: f32,
    pub gathers: bool,
}

pub type CallCosts = SecondaryMap<FuncId, CallCost>;

/// Takes the callees, each before its callers.
pub fn costs(module: &Module, callees: &[FuncId], lanes: u16, machine: &Machine) -> CallCosts {
    let mut all = CallCosts::new();
    for &id in callees {
        let (function, mut total) = (&module.functions[id], CallCost::default());
        let flow = ControlFlow::new(function);
        let counters = flow.counters(function);
        for &block in flow.cfg.order().iter().filter(|&&block| !function[block].cold) {
            let weight = body::weight(function, &flow.loops, &counters, flow.loops.innermost(block));
            for &value in &function[block].body {
                let each = of_instruction(function, value, &all, lanes, machine);
                total.scalar += weight * each.scalar;
                total.vector += weight * each.vector;
                total.gathers |= each.gathers;
            }
        }
        all[id] = total;
    }
    all
}

fn of_instruction(function: &Function, value: Value, known: &CallCosts, lanes: u16, machine: &Machine) -> CallCost {
    let (data, costs) = (&function[value], &machine.costs.vector);
    let scalar = cost::of_scalar(function, value, machine).throughput;
    let is_shared = || matches!(function.ty(data.args[0]).space(), Some(Space::Global | Space::Local));
    let apart = |per_lane: f32| CallCost { scalar, vector: per_lane * f32::from(lanes), gathers: true };
    let bits = match data.op {
        Op::Call(callee) => return known[callee],
        Op::Load(_) if is_shared() => return apart(costs.gather_per_lane),
        Op::Store(_) if is_shared() => return apart(costs.scatter_per_lane),
        Op::Atomic { .. } => return apart(TURN_FACTOR * costs.atomic_per_lane.throughput),
        Op::Store(_) => neighbours::moved_type(function, value).bits(),
        _ => data.ty.bits(),
    };
    CallCost { scalar, vector: scalar * costs.other_over_scalar * cost::registers(bits > 32), gathers: false }
}
