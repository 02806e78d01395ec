//! A rough price for a plan, in issue slots for each work-item. It only picks the plans that are worth timing.

use ochre_ir::{Binary, Block, Op, Unary, ValueData};

use super::analysis::{Analysis, Outline, Parting};
use super::{Among, Plan, Range};
use crate::compile::TARGET;

/// A plan is tried if its price is below this share of the plain kernel's.
pub const WORTH_TRYING: f64 = 0.97;

const MOST_INSTRUCTIONS: usize = 4000;
const MOST_LOCAL_BYTES: u64 = 32 << 10;
/// Starting a thread, and the wait for its first load.
const THREAD: f64 = 20.0;
const TRIPS: f64 = 16.0;
/// Each copy takes registers, and so threads from the multiprocessor.
const PRESSURE_OF_A_COPY: f64 = 0.04;
/// The threads that a multiprocessor needs to hide latency.
const ENOUGH_THREADS: f64 = 256.0;
/// Neighbours in a row no longer access neighbouring addresses, unless their accesses become one.
const STRIDED: f64 = 1.3;

/// Whether a plan stays within the bounds of good sense.
pub fn fits(outline: &Outline, range: &Range, plan: Plan) -> bool {
    let local_bytes = outline.local_variables_size + u64::from(range.local_arguments_stride());
    let threads: u32 = plan.block(range.local_size).iter().product();
    outline.instructions * plan.copies() as usize <= MOST_INSTRUCTIONS
        && match plan.among {
            Among::Items => threads.is_multiple_of(TARGET.sub_group_size),
            Among::Groups => local_bytes * u64::from(plan.copies()) <= MOST_LOCAL_BYTES,
        }
}

pub fn per_work_item(outline: &Outline, analysis: &Analysis, range: &Range, multiprocessors: u32) -> f64 {
    let (function, plan) = (outline.function, analysis.plan);
    let copies = f64::from(plan.copies());
    let frequency = |block: Block| {
        let depth = outline.loops.innermost(block).map_or(0, |innermost| outline.loops.depth(innermost));
        if function[block].cold { 0.0 } else { TRIPS.powi(depth as i32) }
    };
    let mut total = THREAD;
    for &block in &analysis.lockstep {
        let mut slots = 1.0;
        for &value in &function[block].body {
            let is_access = matches!(function[value].op, Op::Load(_) | Op::Store(_));
            let is_strided = is_access && plan.among == Among::Items && analysis.varies[value] & 1 != 0;
            let instances = f64::from(analysis.instances(value));
            slots += price(&function[value]) * instances * if is_strided { STRIDED } else { 1.0 };
        }
        total += frequency(block) * slots;
        if let Some(Parting::InTurn { blocks, .. }) = &analysis.partings[block] {
            let slots =
                |inner: Block| 1.0 + function[inner].body.iter().map(|&value| price(&function[value])).sum::<f64>();
            total += copies * blocks.iter().map(|&inner| frequency(inner) * slots(inner)).sum::<f64>();
        }
    }
    let count = |sizes: [u32; 3]| sizes.map(f64::from).iter().product::<f64>();
    let threads = count(plan.grid(range.groups)) * count(plan.block(range.local_size));
    let wasted = threads * copies / (count(range.groups) * count(range.local_size));
    let starved = (ENOUGH_THREADS * f64::from(multiprocessors) / threads).max(1.0);
    total / copies * wasted * starved * (1.0 + PRESSURE_OF_A_COPY * (copies - 1.0))
}

fn price(data: &ValueData) -> f64 {
    match data.op {
        Op::Binary(Binary::FDiv | Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => 8.0,
        Op::Unary(Unary::Sqrt) | Op::Barrier(_) | Op::Atomic { .. } | Op::Call(_) => 8.0,
        Op::Load(_) | Op::Store(_) | Op::Copy { .. } | Op::Zero { .. } => 4.0,
        // Most of these fold into an access or into another instruction.
        Op::PtrAdd | Op::Cast(_) | Op::Argument(_) | Op::GlobalAddr(_) | Op::Launch => 0.25,
        _ => 1.0,
    }
}
