//! Rough costs of instructions, in cycles of a recent x86 core for one register of work-items.

use ochre_ir::{Binary, Block, Cast, Function, Op, Unary, Value};

use crate::divergence::Shapes;
use crate::likely;
use crate::neighbours::moved_type;

const MEMORY_BYTES_PER_CYCLE: f32 = 8.0;

/// What an instruction takes of the core's throughput, and how long its result takes.
#[derive(Clone, Copy)]
pub struct Cost {
    pub throughput: f32,
    pub latency: f32,
}

const fn cycles(throughput: f32, latency: f32) -> Cost {
    Cost { throughput, latency }
}

/// The cost of an instruction on scalars.
pub fn of_scalar(function: &Function, value: Value) -> Cost {
    let data = &function[value];
    match data.op {
        Op::PtrAdd | Op::Result(_) | Op::Cast(Cast::Trunc | Cast::Space | Cast::PtrToInt | Cast::IntToPtr) => {
            cycles(0.05, 0.0)
        }
        Op::Load(_) => cycles(0.4, 5.0),
        Op::Store(_) => cycles(0.7, 1.0),
        Op::Atomic { .. } => cycles(4.0, 8.0),
        // Vectors make a call in turn, so more of them hide nothing.
        Op::Call(_) | Op::Service | Op::Host | Op::Notify => cycles(40.0, 0.0),
        Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => cycles(6.0, 14.0),
        Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt) => cycles(4.0, 13.0),
        Op::Binary(Binary::Mul | Binary::SMulHi | Binary::UMulHi) => cycles(1.0, 3.0),
        Op::Select => cycles(0.5, 1.0),
        _ if data.ty.is_float() || data.args.iter().any(|&arg| function.ty(arg).is_float()) => cycles(0.5, 3.5),
        _ => cycles(0.25, 1.0),
    }
}

/// The cost of an instruction for a vector of `lanes` work-items.
pub fn of_vector(function: &Function, shapes: &Shapes, value: Value, lanes: u16) -> Cost {
    let (data, lanes) = (&function[value], f32::from(lanes));
    let scalar = of_scalar(function, value);
    if let Op::Load(_) | Op::Store(_) = data.op {
        let size = moved_type(function, value).bytes();
        let each = if matches!(data.op, Op::Store(_)) { 2.5 } else { 1.8 };
        let is_likely_dense = || {
            let most = if matches!(data.op, Op::Store(_)) { size } else { 4 * size };
            likely::address_step(function, shapes, data.args[0]).is_some_and(|step| (1..=most as i64).contains(&step))
        };
        return match shapes[data.args[0]].step().map(i64::unsigned_abs) {
            Some(0) => scalar,
            // Memory sets the pace, whatever the tile.
            Some(step) if step <= 16 * size && matches!(data.op, Op::Load(access) if access.streaming) => {
                cycles(lanes * step as f32 / MEMORY_BYTES_PER_CYCLE, 8.0)
            }
            Some(step) if step == size => cycles(scalar.throughput * 2.0 * size.div_ceil(4) as f32, 8.0),
            Some(step) if step <= 8 * size => cycles(4.0, 12.0),
            None if is_likely_dense() => cycles(8.0, 20.0),
            _ => cycles(each * lanes, 15.0 + each * lanes),
        };
    }
    if !shapes[value].is_varying() {
        return scalar;
    }
    let widest = data.args.iter().map(|&arg| function.ty(arg).bits()).fold(data.ty.bits(), u32::max);
    let registers = if widest > 32 { 2.0 } else { 1.0 };
    let cost = match data.op {
        Op::Atomic { .. } => cycles(lanes * (scalar.throughput + 1.0) / registers, lanes * 4.0),
        Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) if widest > 32 => {
            cycles(lanes * 4.0, 60.0)
        }
        _ if divides_by_shared(function, shapes, value) => cycles(10.0, 22.0),
        Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => cycles(20.0, 40.0),
        Op::Binary(Binary::SMulHi | Binary::UMulHi) => cycles(if widest > 32 { 8.0 } else { 3.0 }, 10.0),
        Op::Binary(Binary::Mul) => cycles(1.0, 7.0),
        // Masks have units of their own, and addresses are mostly folded into accesses.
        _ if data.ty == ochre_ir::Type::BOOL => cycles(0.5 / registers, 3.0),
        Op::PtrAdd | Op::Cast(Cast::SExt | Cast::ZExt | Cast::Bits) => cycles(0.2, 1.0),
        _ => cycles(scalar.throughput * 2.0, scalar.latency.max(1.0)),
    };
    cycles(cost.throughput * registers, cost.latency)
}

/// Whether an instruction divides a vector of 32-bit lanes by one number that is not a constant.
pub fn divides_by_shared(function: &Function, shapes: &Shapes, value: Value) -> bool {
    let data = &function[value];
    matches!(data.op, Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem))
        && data.ty == ochre_ir::Type::I32
        && shapes[value].is_varying()
        && shapes[data.args[1]].is_uniform()
        && function.as_constant(data.args[1]).is_none()
}

/// Whether an instruction is a load or store whose lanes are not known to lie close together.
pub fn is_gather(function: &Function, shapes: &Shapes, value: Value) -> bool {
    let is_far = |step: i64| step.unsigned_abs() > 8 * moved_type(function, value).bytes();
    matches!(function[value].op, Op::Load(_) | Op::Store(_))
        && shapes[function[value].args[0]].step().is_none_or(is_far)
}

/// What is saved when a block is skipped.
pub fn of_skipping(function: &Function, shapes: &Shapes, block: Block) -> f32 {
    let cost = |&value: &Value| match function[value].op {
        // An access that no lane makes can still miss the cache, or take a slow path in the core.
        Op::Load(_) | Op::Store(_) => of_vector(function, shapes, value, 16).throughput + 1.5,
        _ => of_vector(function, shapes, value, 16).throughput,
    };
    function[block].body.iter().map(cost).sum()
}
