//! What instructions cost, by a machine's table.

use ochre_ir::analysis::neighbours::moved_type;
use ochre_ir::analysis::{OrderedFlow, Shapes, likely};
use ochre_ir::{Binary, Block, Cast, Function, Op, Type, Unary, Value};

use super::tiling::Estimate;
use crate::SUB_GROUP_SIZE;
use crate::machine::{Cost, Machine, cycles};

/// The cycles for an average instruction of scalar code.
pub const SCALAR_PACE: f32 = 0.5;
/// Lanes that are up to so many elements apart move with the whole stretch between them.
pub const DENSE_ELEMENTS: u64 = 8;
/// The same for a load whose stride is only likely.
const TESTED_ELEMENTS: u64 = 4;
/// With lanes farther apart, a sweep does not use the lines between them.
const SWEPT_ELEMENTS: u64 = 16;

pub fn of_scalar(function: &Function, value: Value, machine: &Machine) -> Cost {
    let (data, costs) = (&function[value], &machine.costs.scalar);
    match data.op {
        Op::PtrAdd | Op::Result(_) | Op::Cast(Cast::Trunc | Cast::Space | Cast::PtrToInt | Cast::IntToPtr) => {
            costs.folded
        }
        Op::Load(_) => costs.load,
        Op::Store(_) => costs.store,
        Op::Atomic { .. } => costs.atomic,
        Op::Call(_) | Op::Service | Op::Host | Op::Notify => costs.call,
        Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => costs.divide,
        Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt) => costs.float_divide,
        Op::Binary(Binary::Mul | Binary::SMulHi | Binary::UMulHi) => costs.multiply,
        Op::Select => costs.select,
        _ if data.ty.is_float() || data.args.iter().any(|&arg| function.ty(arg).is_float()) => costs.float,
        _ => costs.integer,
    }
}

/// The cost of an instruction for a vector of `lanes` work-items.
pub fn of_vector(function: &Function, shapes: &Shapes, value: Value, lanes: u16, machine: &Machine) -> Cost {
    let (data, costs, lanes) = (&function[value], &machine.costs.vector, f32::from(lanes));
    if let Op::Load(_) | Op::Store(_) = data.op {
        return of_access(function, shapes, value, lanes, machine);
    }
    let scalar = of_scalar(function, value, machine);
    if !shapes[value].is_varying() {
        return scalar;
    }
    let is_wide = data.ty.bits() > 32 || data.args.iter().any(|&arg| function.ty(arg).bits() > 32);
    let each_register = match data.op {
        Op::Atomic { .. } => {
            return cycles(lanes * costs.atomic_per_lane.throughput, lanes * costs.atomic_per_lane.latency);
        }
        _ if data.ty == Type::BOOL => return costs.mask,
        _ if divides_by_shared(function, shapes, value) => costs.divide_by_shared,
        Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) if is_wide => {
            cycles(lanes * costs.divide_64.throughput, costs.divide_64.latency)
        }
        Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => costs.divide,
        Op::Binary(Binary::SMulHi | Binary::UMulHi) if is_wide => costs.multiply_high_64,
        Op::Binary(Binary::SMulHi | Binary::UMulHi) => costs.multiply_high,
        Op::Binary(Binary::Mul) => costs.multiply,
        Op::PtrAdd | Op::Cast(Cast::SExt | Cast::ZExt | Cast::Bits) => costs.folded,
        _ => cycles(scalar.throughput * costs.other_over_scalar, scalar.latency.max(costs.folded.latency)),
    };
    cycles(each_register.throughput * registers(is_wide), each_register.latency)
}

/// The cycles for one work-item's share of an average instruction.
pub fn pace(estimate: &Estimate, lanes: u16) -> f32 {
    (estimate.cycles / estimate.instructions.max(1.0) / f32::from(lanes)).min(SCALAR_PACE)
}

/// The registers that a vector takes, if its elements have 64 bits or if they have fewer.
pub fn registers(is_wide: bool) -> f32 {
    f32::from(1 + u8::from(is_wide))
}

fn of_access(function: &Function, shapes: &Shapes, access: Value, lanes: f32, machine: &Machine) -> Cost {
    let (data, costs, scalar) = (&function[access], &machine.costs.vector, of_scalar(function, access, machine));
    let (size, stores) = (moved_type(function, access).bytes(), matches!(data.op, Op::Store(_)));
    let is_likely_dense = || {
        let most = if stores { size } else { TESTED_ELEMENTS * size };
        likely::address_step(function, shapes, data.args[0]).is_some_and(|step| (1..=most as i64).contains(&step))
    };
    match shapes[data.args[0]].step().map(i64::unsigned_abs) {
        Some(0) => scalar,
        // Memory sets the pace, whatever the tile.
        Some(step) if step <= SWEPT_ELEMENTS * size && matches!(data.op, Op::Load(access) if access.streaming) => {
            cycles(lanes * step as f32 / machine.costs.memory_bytes_per_cycle, costs.load_latency)
        }
        Some(step) if step == size => {
            cycles(scalar.throughput * costs.other_over_scalar * registers(size > 4), costs.load_latency)
        }
        Some(step) if step <= DENSE_ELEMENTS * size => costs.dense,
        None if is_likely_dense() => costs.tested,
        _ => {
            let all_lanes = lanes * if stores { costs.scatter_per_lane } else { costs.gather_per_lane };
            cycles(all_lanes, costs.gather_latency + all_lanes)
        }
    }
}

/// Whether an instruction divides a vector of 32-bit lanes by one number that is not a constant.
pub fn divides_by_shared(function: &Function, shapes: &Shapes, value: Value) -> bool {
    let data = &function[value];
    matches!(data.op, Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem))
        && data.ty == Type::I32
        && shapes[value].is_varying()
        && shapes[data.args[1]].is_uniform()
        && function.as_constant(data.args[1]).is_none()
}

/// Whether an instruction is a load or store whose lanes are not known to lie close together.
pub fn is_gather(function: &Function, shapes: &Shapes, value: Value) -> bool {
    let is_far = |step: i64| step.unsigned_abs() > DENSE_ELEMENTS * moved_type(function, value).bytes();
    matches!(function[value].op, Op::Load(_) | Op::Store(_))
        && shapes[function[value].args[0]].step().is_none_or(is_far)
}

/// Whether the lanes of an access in a loop all fall into one set of the first cache, as rows of 1,024 floats do.
pub fn crowds_cache(function: &Function, flow: &OrderedFlow, shapes: &Shapes, machine: &Machine) -> bool {
    let in_loops = flow.order.iter().filter(|&&block| flow.loops.innermost(block).is_some());
    let gathers = in_loops.flat_map(|&block| &function[block].body).filter(|&&it| is_gather(function, shapes, it));
    let mut steps = gathers.filter_map(|&gather| shapes[function[gather].args[0]].step());
    steps.any(|step| step.unsigned_abs().is_multiple_of(machine.cache_way_bytes))
}

/// What is saved when a block is skipped, by the widest of vectors.
pub fn of_skipping(function: &Function, shapes: &Shapes, block: Block, machine: &Machine) -> f32 {
    let cost = |&value: &Value| {
        let own = of_vector(function, shapes, value, SUB_GROUP_SIZE as u16, machine).throughput;
        match function[value].op {
            Op::Load(_) | Op::Store(_) => own + machine.costs.vector.idle_access,
            _ => own,
        }
    };
    function[block].body.iter().map(cost).sum()
}
