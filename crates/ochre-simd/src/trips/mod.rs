//! Makes lanes of a loop's trips, where work-items run one at a time.
//!
//! A kernel that is written for CPUs has a few work-items, and the parallel work is in their loops:
//!
//! ```c
//! for (j = 0; j < n; j++) {                  for (j = 0; j + 16 <= n; j += 16) {
//!     float d = x[j] - me;                       float16 d = x[j..] - me;
//!     if (d < cutoff)            becomes         float16 step = d < cutoff ? exp(d) : -0.0f;
//!         sum += exp(d);                         sum += step.s0; sum += step.s1; ...
//! }                                          }
//!                                            the old loop, for the rest
//! ```
//!
//! The whole vectors of trips move into a function of their own, in which a trip is what a work-item is elsewhere. So
//! it gets the same masks, math functions and ways through memory. LLVM's vectorizer takes none of this loop: not the
//! order of its sum, nor the processor's own instructions in `exp`.
//!
//! No result changes if all of these hold:
//!
//! - The loop has no other inside it, and its number of trips is known when it starts.
//! - It only computes, loads and stores, and calls only functions that compute.
//! - Each value that it carries is a counter, one of the [`sequences`] or one of the [`totals`]. The last two take
//!   their steps one at a time, in order.
//! - The trips of one vector are [`apart`] in memory, or need no order. Vectors follow each other as the trips did.

mod apart;
mod sequences;
mod totals;
mod write;

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{ControlFlow, CountedExit, Counter, Counters, Loop, Shape, instructions};
use ochre_ir::{Compare, FuncId, Function, IrStage, Module, Op, Value, debug_verify};

use self::sequences::Sequences;
use self::totals::Totals;
use crate::Machine;
use crate::lower::{Lowered, Surveyed, inputs};
use crate::mask::analyse;
use crate::model::calls::{self, CallCosts};
use crate::model::{cost, tiling};
use crate::schedule::Tile;

/// The model is rough, so vectors of trips must take less than this share of the time.
const GAIN: f32 = 0.75;
/// Narrower vectors do not repay a call.
const LEAST_LANES: u16 = 4;
/// The shape of the first parameter of a function of trips: the place of a trip in its vector.
pub const LANE: Shape = Shape::strided(1, 32);

/// The lanes of each function that runs vectors of trips.
pub type TripLanes = SecondaryMap<FuncId, Option<u16>>;

/// A loop in canonical form that meets all conditions but that on memory.
struct Candidate<'a> {
    function: &'a Function,
    flow: &'a ControlFlow,
    which: Loop,
    exit: CountedExit,
    counters: &'a [Counter],
    sequences: Sequences,
    totals: Totals,
}

/// A loop whose trips can be lanes.
pub struct Plan {
    caller: FuncId,
    entry: write::Entry,
    vectors: Function,
    lanes: u16,
    /// The cycles that it saves each time that its caller runs, if it is worth taking.
    saving: Option<f32>,
}

/// Finds the loops of a kernel with one lane, and leaves all its loops in canonical form.
pub fn plan(lowered: &mut Lowered, kernel: Surveyed) -> Vec<Plan> {
    let (Surveyed { survey, small, config, .. }, mut plans) = (kernel, Vec::new());
    let (callees, mut costs) = (&survey.functions[..survey.functions.len() - 1], None::<CallCosts>);
    for &caller in &survey.functions {
        let flow = ochre_opt::canonicalize_loops(&mut lowered.module.functions[caller]);
        let (module, function) = (&lowered.module, &lowered.module.functions[caller]);
        let (counters, mut as_it_is) = (flow.counters(function), None);
        for candidate in flow.loops.iter().filter_map(|which| Candidate::new(module, function, &flow, &counters, which))
        {
            let Some(lanes) = candidate.lanes(config.machine.vector_bytes) else { continue };
            let (vectors, entry) = write::vectors(&candidate, lanes);
            let mut probe = vectors.clone();
            let (ordered, shapes, _) = analyse(&mut probe, vec![LANE], Tile::single(lanes), small);
            if !apart::trips_are_apart(&vectors, &probe, &shapes, lanes) {
                continue;
            }
            let costs = &*costs.get_or_insert_with(|| calls::costs(module, callees, lanes, config.machine));
            let as_it_is = as_it_is.get_or_insert_with(|| {
                let (mut probe, tile) = (function.clone(), Tile::single(1));
                let is_kernel = caller == module.kernels[0].entry;
                let params = if is_kernel { inputs::shapes(&lowered.arrangement, tile) } else { Vec::new() };
                let (flow, shapes, _) = analyse(&mut probe, params, tile, small);
                tiling::loop_costs(&(probe, flow, shapes), 1, config.machine, costs)
            });
            let old = as_it_is.get(&flow.loops.header(candidate.which));
            let new = tiling::loop_costs(&(probe, ordered, shapes), lanes, config.machine, costs).into_values().next();
            let saving = old.zip(new).and_then(|(old, new)| {
                let new = (new.cycles / f32::from(lanes)).hypot(candidate.latency(config.machine));
                (new < GAIN * old.cycles).then_some(old.trips * (old.cycles - new))
            });
            plans.push(Plan { caller, entry, vectors, lanes, saving });
        }
    }
    plans
}

/// The cycles that one work-item gains, counting each function once.
pub fn saving(plans: &[Plan]) -> f32 {
    plans.iter().filter_map(|plan| plan.saving).sum()
}

/// Takes all the loops or none if `choice` says so, and otherwise those that gain. It then says what was done, if it can.
pub fn apply(module: &mut Module, plans: Vec<Plan>, choice: &mut Option<bool>) -> TripLanes {
    let (mut taken, possible, mut count) = (TripLanes::new(), plans.len(), 0);
    for Plan { caller, entry, vectors, lanes, saving } in plans {
        if choice.unwrap_or(saving.is_some()) {
            debug_verify(&vectors, IrStage::WorkItem, "trips");
            let callee = module.functions.push(vectors);
            entry.call(&mut module.functions[caller], callee, lanes);
            debug_verify(&module.functions[caller], IrStage::WorkItem, "trips");
            (taken[callee], count) = (Some(lanes), count + 1);
        }
    }
    *choice = (possible > 0 && (count == 0 || count == possible)).then_some(count > 0);
    taken
}

impl<'a> Candidate<'a> {
    fn new(
        module: &Module,
        function: &'a Function,
        flow: &'a ControlFlow,
        counters: &'a Counters,
        which: Loop,
    ) -> Option<Candidate<'a>> {
        let exit = *counters.only_exit(which).and(counters.header_exit(which))?;
        let mut body = flow.loops.blocks(which).iter().flat_map(|&block| &function[block].body);
        let is_plain = |&value: &Value| match function[value].op {
            Op::Load(access) | Op::Store(access) => !access.volatile,
            op => only_computes(module, op),
        };
        if !flow.loops.children(which).is_empty() || !counts_trips(function, &exit) || !body.all(is_plain) {
            return None;
        }
        let counters = counters.of(which);
        let sequences = Sequences::find(function, flow, which, counters);
        let others = Vec::from_iter(counters.iter().map(|it| it.index).chain(sequences.indices.iter().copied()));
        let totals = Totals::find(function, flow, which, &others, module.settings.denorms_are_zero)?;
        Some(Candidate { function, flow, which, exit, counters, sequences, totals })
    }

    /// The indices of the totals and then of the sequences among the header's parameters.
    fn carried(&self) -> Vec<usize> {
        self.totals.all.iter().map(|total| total.index).chain(self.sequences.indices.iter().copied()).collect()
    }

    /// The cycles that a trip takes at least, for the steps that wait for each other.
    fn latency(&self, machine: &Machine) -> f32 {
        let latency = |value: Value| cost::of_scalar(self.function, value, machine).latency;
        let of_totals = self.totals.all.iter().map(|total| total.steps.iter().map(|it| latency(it.instruction)).sum());
        of_totals.fold(self.sequences.instructions.iter().copied().map(latency).sum(), f32::max)
    }

    /// As many as fill a register with the widest numbers, or fewer if that leaves less to the old loop.
    fn lanes(&self, vector_bytes: u32) -> Option<u16> {
        let body = self.flow.loops.blocks(self.which).iter().flat_map(|&block| &self.function[block].body);
        let numbers = body.map(|&value| &self.function[value]).filter(|it| it.ty.is_float() || it.op.reads_memory());
        let widest = numbers.filter(|data| data.ty.bits() >= 8).map(|data| data.ty.bytes()).fold(4, u64::max);
        let most = ((u64::from(vector_bytes) / widest) as u16).max(LEAST_LANES);
        let trips = self.exit.passes(self.function).unwrap_or(u64::MAX);
        let widths = std::iter::successors(Some(most), |lanes| Some(lanes / 2));
        widths.take_while(|&lanes| lanes >= LEAST_LANES).find(|&lanes| trips % u64::from(lanes) <= trips / 5)
    }
}

/// Whether the distance to the bound tells the number of trips: the counter moves towards it, and cannot wrap past it.
fn counts_trips(function: &Function, exit: &CountedExit) -> bool {
    let Some(step) = exit.counter.step.constant(function).filter(|_| function.ty(exit.bound).is_int()) else {
        return false;
    };
    let cannot_wrap = match exit.compare {
        Compare::SLt | Compare::ULt if step.unsigned_abs() == 1 => true,
        Compare::SLt | Compare::SLe if exit.counter.no_signed_wrap => true,
        Compare::SLt | Compare::SLe | Compare::ULt | Compare::ULe => exit.passes(function).is_some(),
        _ => false,
    };
    cannot_wrap && step != 0 && (step < 0) == exit.bound_first
}

fn only_computes(module: &Module, op: Op) -> bool {
    match op {
        Op::Call(callee) => {
            let callee = &module.functions[callee];
            instructions(callee).into_iter().all(|value| only_computes(module, callee[value].op))
        }
        Op::Load(access) => access.invariant && !access.volatile,
        _ => op.is_pure() || matches!(op, Op::Result(_)),
    }
}
