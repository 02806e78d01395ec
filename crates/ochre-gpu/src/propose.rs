//! Proposes schedules, by a rough price for each work-item. It only has to pick those that are worth timing.

use ochre_ir::analysis::{ControlFlow, split_constant};
use ochre_ir::{Binary, Block, Function, Op, Unary, Value};
use rustc_hash::FxHashSet;

use crate::{Among, Form, Machine, Merger, Schedule};

/// A schedule is tried if its price is below this share of the plain kernel's.
const WORTH_TRYING: f64 = 0.97;
/// Below this share it runs before any has been timed.
const WORTH_STARTING_WITH: f64 = 0.79;
/// Bounds the time that the back end spends on one form.
const MOST_INSTRUCTIONS: usize = 2400;
/// Tiles in common promise enough to be worth more of that time.
const MOST_INSTRUCTIONS_WITH_SHARED_TILES: usize = 5000;
/// What every loop is taken to run, so that inner code outweighs the code around it.
const ASSUMED_TRIPS: f64 = 16.0;

/// The plain form, and the cheapest of each kind that promises anything, the likeliest first. Only a measurement can tell
/// which is fastest.
pub fn promising_forms(merger: &Merger) -> Vec<Form> {
    let plain_price = price(merger, merger.function(), Schedule::PLAIN);
    let ceiling = WORTH_TRYING * plain_price;
    let cheapest = |among| {
        let schedules = Schedule::all().filter(|&schedule| schedule.among == among && is_sensible(merger, schedule));
        let priced = schedules
            .filter_map(|schedule| merger.apply(schedule))
            .map(|form| (price(merger, &form.module.functions[form.module.kernels[0].entry], form.schedule), form));
        priced.filter(|(price, _)| *price < ceiling).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut found: Vec<_> = [Among::Groups, Among::Items].into_iter().filter_map(cheapest).collect();
    found.push((WORTH_STARTING_WITH * plain_price, merger.plain()));
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    found.into_iter().map(|(_, form)| form).collect()
}

fn is_sensible(merger: &Merger, schedule: Schedule) -> bool {
    let threads: u32 = schedule.block(merger.range.local_size).iter().product();
    let keeps_warps_whole = schedule.among == Among::Groups || threads.is_multiple_of(merger.machine.warp_size);
    let is_small = merger.instructions() * schedule.copies() as usize <= MOST_INSTRUCTIONS;
    let shares_tiles = || {
        merger.instructions_with_shared_tiles(schedule).is_some_and(|size| size <= MOST_INSTRUCTIONS_WITH_SHARED_TILES)
    };
    keeps_warps_whole && (is_small || shares_tiles())
}

/// The issue slots for each work-item. `function` runs all the work-items of a thread.
fn price(Merger { machine, range, .. }: &Merger, function: &Function, schedule: Schedule) -> f64 {
    let (ControlFlow { cfg, loops, .. }, costs) = (ControlFlow::new(function), &machine.costs);
    let mut per_thread = costs.thread;
    for &block in cfg.order().iter().filter(|&&block| !function[block].cold) {
        let depth = loops.innermost(block).map_or(0, |innermost| loops.depth(innermost));
        per_thread += ASSUMED_TRIPS.powi(depth as i32) * issue_slots(machine, function, block);
    }
    if schedule.factors_among(Among::Items)[0] > 1 {
        per_thread *= costs.strided_accesses;
    }
    let count = |sizes: [u32; 3]| sizes.map(f64::from).iter().product::<f64>();
    let threads = count(schedule.grid(range.groups)) * count(schedule.block(range.local_size));
    let work_items = count(range.groups) * count(range.local_size);
    let starvation = (f64::from(machine.threads_to_hide_latency * machine.multiprocessors) / threads).max(1.0);
    let pressure = 1.0 + costs.pressure_of_a_copy * f64::from(schedule.copies() - 1);
    per_thread * threads / work_items * starvation * pressure
}

fn issue_slots(Machine { costs, widest_access_bytes, .. }: &Machine, function: &Function, block: Block) -> f64 {
    // Accesses to one aligned run are likely to become one instruction.
    let mut runs = FxHashSet::default();
    let price = |&value: &Value| match function[value].op {
        op @ (Op::Load(_) | Op::Store(_)) => {
            let (base, offset) = split_constant(function, function[value].args[0]);
            let is_first = runs.insert((base, offset >> widest_access_bytes.ilog2(), op.has_effect()));
            if is_first { costs.access } else { 1.0 }
        }
        Op::Binary(Binary::FDiv | Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem)
        | Op::Unary(Unary::Sqrt)
        | Op::Barrier(_)
        | Op::Filter(0)
        | Op::Atomic { .. }
        | Op::Call(_)
        | Op::Copy { .. }
        | Op::Zero { .. } => costs.slow_instruction,
        Op::Cast(_) if function.ty(value).is_float() => costs.conversion_to_float,
        Op::PtrAdd | Op::Cast(_) | Op::Argument(_) | Op::GlobalAddr(_) | Op::Launch => costs.folded_instruction,
        _ => 1.0,
    };
    let branch = 1.0;
    branch + function[block].body.iter().map(price).sum::<f64>()
}
