//! Unrolls loops fully, where the number of iterations is known and the code that remains is small or frees an array.
//!
//! ```c
//! for (k = 0; k < 3; k++) if (k != 1) a[k] = x;        becomes        a[0] = x; a[2] = x;
//! ```
//!
//! The loop is [simulated](super::simulate) on its constants, with the arithmetic that the device has, so any test and
//! any step will do. Each iteration becomes a copy of the blocks that it can reach, and only a branch that constants
//! decided is taken out. A loop whose ranges allow it [few trips](super::few_trips) keeps its tests in each copy.
//! Work-items meet at a copied barrier in the same iterations as before.

use cranelift_entity::EntitySet;
use ochre_ir::analysis::{Cfg, ControlFlow, Loop};
use ochre_ir::{Block, Function, Op, Scope, Terminator, Unroll};

use super::few_trips::FewTrips;
use super::simulate::{Iteration, Simulator};
use super::{clone_blocks, close_loops, has_cycle, shape_loops};
use crate::context::PassContext;
use crate::slots::Uses;

/// The most instructions that a loop may become.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub plain: usize,
    /// With `#pragma unroll`.
    pub asked: usize,
    /// If it indexes a private array.
    pub array: usize,
    /// All loops of a function together.
    pub total: usize,
    /// Whether a work-group's barriers may be copied. On the CPU each would cut off another region.
    pub barriers: bool,
}

/// The most iterations of a loop that is unrolled for no other reason than its size, and of any loop.
const MAX_PLAIN_ITERATIONS: usize = 32;
const MAX_ITERATIONS: usize = 1024;

/// Unrolls the loops that hold none that it unrolls, and takes their cost off the budget. Returns whether there was
/// one. Either way the function is left with blocks that only jump.
pub(crate) fn unroll(function: &mut Function, context: &PassContext, budget: &mut Budget) -> bool {
    if !has_cycle(&Cfg::new(function)) {
        return false;
    }
    let flow = shape_loops(function);
    let plans = plan(function, &flow, context, budget);
    if plans.is_empty() {
        return false;
    }
    close_loops(function, &flow);
    plans.iter().for_each(|(of, iterations)| expand(function, &flow, *of, iterations));
    true
}

fn plan(
    function: &Function,
    flow: &ControlFlow,
    context: &PassContext,
    budget: &mut Budget,
) -> Vec<(Loop, Vec<Iteration>)> {
    let loops = &flow.loops;
    let uses = Uses::scan(function, flow.cfg.order());
    let mut simulator = Simulator::new(function, flow, context, &uses);
    let few_trips = FewTrips::new(function, flow, context.facts);
    let mut plans = Vec::new();
    let mut must_wait = EntitySet::new();
    for of in loops.iter().filter(|_| !loops.is_irreducible()) {
        let header = &function[loops.header(of)];
        let instructions = || loops.blocks(of).iter().flat_map(|&block| &function[block].body);
        let has_barrier = || instructions().any(|&value| function[value].op == Op::Barrier(Scope::WorkGroup));
        if !must_wait.contains(of) {
            let size = instructions().count();
            let may_copy = header.unroll != Unroll::Never && (budget.barriers || !has_barrier());
            let affordable = |simulator: &Simulator, iterations: usize| {
                let is_asked = matches!(header.unroll, Unroll::By(times) if iterations <= times as usize);
                let limit = match () {
                    // A loop that runs once becomes no larger.
                    _ if iterations <= 1 && simulator.cost <= size + budget.plain => return true,
                    _ if !may_copy => return false,
                    _ if simulator.frees_array() => budget.array,
                    _ if header.cold => return false,
                    _ if is_asked || header.unroll == Unroll::Fully => budget.asked,
                    _ if iterations > MAX_PLAIN_ITERATIONS => 0,
                    _ => budget.plain,
                };
                iterations <= MAX_ITERATIONS && simulator.cost <= limit.min(budget.total)
            };
            let simulated = simulator.run(of, affordable).map(|iterations| (iterations, simulator.cost));
            let bounded = || {
                let iterations = few_trips.iterations(of)?;
                let cost = size * (iterations.len() - 1);
                let is_small = may_copy && !header.cold && cost <= (budget.plain / 4).min(budget.total);
                (cost <= size || is_small).then_some((iterations, cost))
            };
            let Some((iterations, cost)) = simulated.or_else(bounded) else { continue };
            budget.total = budget.total.saturating_sub(cost.saturating_sub(size));
            plans.push((of, iterations));
        }
        loops.parent(of).map(|parent| must_wait.insert(parent));
    }
    plans
}

/// Strings one copy of the reached blocks together for each iteration.
fn expand(function: &mut Function, flow: &ControlFlow, of: Loop, iterations: &[Iteration]) {
    let (header, (latch, back)) = (flow.loops.header(of), flow.back_edge(of));
    let mut entry = (flow.preheader(of), 0);
    for iteration in iterations {
        let copies = clone_blocks(function, &iteration.iter().map(|reached| reached.0).collect::<Vec<Block>>());
        function[entry.0].end.edges_mut()[entry.1].block = copies.block(header);
        function[copies.block(header)].unroll = Unroll::Auto;
        entry = (copies.block(latch), back);
        for &(block, taken) in iteration {
            let Some(taken) = taken else { continue };
            let end = &mut function[copies.block(block)].end;
            *end = Terminator::Jump(end.edges()[taken].clone());
            entry.1 = if block == latch { 0 } else { entry.1 };
        }
    }
}
