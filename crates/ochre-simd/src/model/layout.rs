//! Chooses the number of lanes and their dimension. That takes trials: only a lowered kernel can be judged.
//!
//! Lanes run along x. If some access would then be a gather, y and z are tried too, so a matrix product that takes its
//! row from `get_global_id(0)` gets the same code as one that takes its column from it. Rows that lie a multiple of 4 KB
//! apart get 8 lanes, to fit the cache.
//!
//! | one lane is chosen if | as in |
//! | --- | --- |
//! | the cost model finds gathers dearer, counting callees and the loops that LLVM vectorizes | a work-item that sweeps its own row or plane |
//! | each core gets four work-items at most | a kernel that is written for CPUs |
//! | it does a few steps to each component of wide vectors, or thousands to vectors that fill a register | a hash over `uint16` |
//! | it has over 25,000 instructions in short blocks, at quick effort | a path tracer |

use ochre_ir::launch::Header;
use ochre_ir::{Effort, Module, Optimization};

use super::calls::{self, CallCosts};
use super::componentwise::is_componentwise;
use super::rivals::Doubts;
use super::trial::Trial;
use crate::explain::remark::{self, OneLane, Remark};
use crate::lower::arrangement::{Arrangement, Walk};
use crate::lower::{Lowered, Surveyed, pause};
use crate::{Schedule, components, trips};

/// The model is rough, so lanes along y or z, and single work-items, must take less than these shares of the time.
const OTHER_ORDER_GAIN: f32 = 0.65;
const SCALAR_GAIN: f32 = 0.8;
/// The same if work-items would write their way through memory far apart, which costs the caches more than the model
/// knows; and the share below which vectors of such work-items are not worth a race.
const WALKING_SCALAR_GAIN: f32 = 1.3;
const SURE_SCALAR_GAIN: f32 = 0.45;
/// The same if only private arrays are gathered. Their indices tend to agree, and then lanes share a cache line.
const PRIVATE_SCALAR_GAIN: f32 = 0.55;
/// With more lanes at work and no gathers, vectors are sure to win.
const FEW_LANES: f32 = 4.0;
/// With more private memory for each work-item, a vector's would push all else out of the caches.
const LARGEST_VECTOR_FRAME: u64 = 1 << 20;
/// With more, grid-stride loops stay where they are, since a whole strip of work-items would keep their frames.
const LARGEST_PAUSED_FRAME: u64 = 256;
/// The orders of the dimensions that are tried if lanes along x have to gather.
const OTHER_ORDERS: [[usize; 3]; 2] = [[1, 0, 2], [2, 1, 0]];
/// Lanes do not run along y or z if rows are known to be shorter than this there.
const SHORTEST_OTHER_ROW: u64 = 4;

/// Lowers a kernel as the schedule says, and fills in the choices that it left open.
pub fn choose(kernel: Surveyed, schedule: &mut Schedule) -> (Lowered, Vec<trips::Plan>, Doubts) {
    let Surveyed { module, survey, config, .. } = kernel;
    let widest = schedule.lanes.unwrap_or(config.machine.lanes());
    let first = kernel.arrange(widest, schedule.order);
    let callees = survey.functions.split_last().map_or(&[][..], |(_, callees)| callees);
    let chooser = Chooser { kernel, calls: &calls::costs(module, callees, first.lanes, config.machine) };
    let is_open = schedule.lanes.is_none() && schedule.order.is_none();
    let Trial { mut lowered, grid_strides, mut trip_plans, mut doubts, .. } = if survey.in_step().is_some() {
        Trial::unjudged(kernel.lower(first))
    } else if survey.waits.between_work_items() {
        remark::note(Default::default(), Remark::OneLane(OneLane::Waits));
        Trial::unjudged(kernel.lower(first))
    } else if is_open && first.lanes > 1 {
        let best = chooser.best(first);
        let Arrangement { lanes, dims, .. } = best.lowered.arrangement;
        schedule.lanes = (lanes < first.lanes).then_some(lanes);
        schedule.order = (lanes > 1 && dims != first.dims).then_some(dims);
        best
    } else {
        chooser.try_out(first)
    };
    schedule.lanes.get_or_insert(widest);
    let pauses = schedule.pause.unwrap_or(true) && lowered.frame.size() <= LARGEST_PAUSED_FRAME;
    schedule.pause = (!grid_strides.is_empty()).then_some(pauses);
    if pauses && !grid_strides.is_empty() {
        grid_strides.into_iter().for_each(|header| pause::insert(&mut lowered, header));
        trip_plans.clear();
    }
    doubts.possible_lanes = kernel.arrange(config.machine.lanes(), None).lanes;
    (lowered, trip_plans, doubts)
}

struct Chooser<'a> {
    kernel: Surveyed<'a>,
    calls: &'a CallCosts,
}

impl Chooser<'_> {
    fn try_out(&self, arrangement: Arrangement) -> Trial {
        Trial::new(self.kernel, arrangement, self.calls)
    }

    /// The kernel in its cheapest arrangement.
    fn best(&self, first: Arrangement) -> Trial {
        let Surveyed { module, survey, config, small } = self.kernel;
        let function = &module.functions[module.kernels[0].entry];
        let is_light = config.effort == Effort::Full && !survey.needs_groups() && is_componentwise(function);
        let is_wide = config.allows(Optimization::Components)
            && components::is_long_and_wide(module.functions.values(), config.machine);
        if is_light || is_wide {
            return self.one_lane(OneLane::Componentwise, is_wide);
        }
        if config.effort == Effort::Quick && is_long_and_branchy(module) {
            return self.one_lane(OneLane::Branches, false);
        }
        let vectors = self.best_vectors(first);
        let frame = vectors.lowered.frame.size();
        if frame > LARGEST_VECTOR_FRAME {
            return self.one_lane(OneLane::Frame(frame), false);
        }
        let may_lose = vectors.gathers || config.facts.few_items || vectors.busy_lanes() <= FEW_LANES;
        let alone = may_lose.then(|| self.try_out(self.kernel.arrange(1, None)));
        let gain = match () {
            () if vectors.walks => WALKING_SCALAR_GAIN,
            () if vectors.looks_up_privately && vectors.busy_lanes() > FEW_LANES && !config.facts.few_items => {
                PRIVATE_SCALAR_GAIN
            }
            () => SCALAR_GAIN,
        };
        let Some(mut alone) = alone.filter(|alone| alone.cycles < gain * vectors.cycles) else {
            if vectors.lowered.arrangement.dims != first.dims {
                remark::note(Default::default(), Remark::Turned { from: first.dims[0] });
            }
            return vectors;
        };
        let why = match () {
            () if config.facts.few_items => OneLane::FewItems,
            () if alone.doubts.has_vector_loops || trips::saving(&alone.trip_plans) > 0.0 => OneLane::VectorLoops,
            () => OneLane::Gathers,
        };
        if remark::is_on() && matches!(why, OneLane::Gathers) {
            let (probe, flow, shapes) = vectors.lowered.probe(small);
            remark::observed(&probe, &flow, &shapes);
        }
        remark::note(Default::default(), Remark::OneLane(why));
        alone.doubts.is_surely_scalar = vectors.walks && alone.cycles < SURE_SCALAR_GAIN * vectors.cycles;
        alone
    }

    fn one_lane(&self, why: OneLane, is_surely_scalar: bool) -> Trial {
        remark::note(Default::default(), Remark::OneLane(why));
        let mut lowered = self.kernel.lower(self.kernel.arrange(1, None));
        let trip_plans = trips::plan(&mut lowered, self.kernel);
        Trial { trip_plans, doubts: Doubts { is_surely_scalar, ..Doubts::default() }, ..Trial::unjudged(lowered) }
    }

    fn best_vectors(&self, first: Arrangement) -> Trial {
        let (config, usual) = (self.kernel.config, self.try_out(first));
        if !usual.gathers {
            return usual;
        }
        let dimensions = config.facts.read(Header::WORK_DIM, 4).unwrap_or(1) as usize;
        let is_possible = |dim: usize| dim != first.dims[0] && dim < dimensions && !config.facts.short[dim];
        let orders = OTHER_ORDERS.into_iter().filter(|order| is_possible(order[0]));
        let others = orders.map(|order| self.kernel.arrange(config.machine.lanes(), Some(order))).filter(|other| {
            let is_long = other.longest_row().map_or(other.walk == Walk::Range, |row| row >= SHORTEST_OTHER_ROW);
            other.walk != Walk::Linear && is_long
        });
        let other = others.map(|other| self.try_out(other)).min_by(|a, b| a.cycles.total_cmp(&b.cycles));
        match other.filter(|other| other.cycles < OTHER_ORDER_GAIN * usual.cycles) {
            Some(other) => other,
            None if usual.crowds_cache && first.lanes > config.machine.cache_ways => {
                Trial { cycles: usual.cycles, ..self.try_out(self.kernel.arrange(config.machine.cache_ways, None)) }
            }
            None => usual,
        }
    }
}

/// Masked vectors take LLVM five times as long as single work-items do, which is seconds for such a kernel.
fn is_long_and_branchy(module: &Module) -> bool {
    const LEAST_INSTRUCTIONS: usize = 25_000;
    const LONGEST_AVERAGE_BLOCK: usize = 20;
    let blocks = || module.functions.values().flat_map(|function| function.blocks.values());
    let instructions: usize = blocks().map(|block| block.body.len()).sum();
    instructions >= LEAST_INSTRUCTIONS && instructions <= LONGEST_AVERAGE_BLOCK * blocks().count()
}
