//! Chooses the number of lanes and their dimension. That takes trials: only a lowered kernel can be judged.

use ochre_ir::launch::Header;
use ochre_ir::{Block, Effort, Module, Op, Optimization};

use super::calls::{self, CallCosts};
use super::componentwise::is_componentwise;
use super::cost;
use super::rivals::Doubts;
use super::tiling::{self, Estimate};
use crate::explain::remark::{self, OneLane, Remark};
use crate::lower::arrangement::{Arrangement, Walk};
use crate::lower::{Lowered, Surveyed, pause};
use crate::{Schedule, components};

/// The model is rough, so lanes along y or z, and single work-items, must take less than these shares of the time.
const OTHER_ORDER_GAIN: f32 = 0.65;
const SCALAR_GAIN: f32 = 0.8;
/// The same if work-items would walk through memory far apart, which costs the caches more than the model knows.
const WALKING_SCALAR_GAIN: f32 = 1.3;
/// Below this share, vectors are not worth a race.
const SURE_SCALAR_GAIN: f32 = 0.45;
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
pub fn choose(kernel: Surveyed, schedule: &mut Schedule) -> (Lowered, Doubts) {
    let waits = kernel.survey.waits.between_work_items();
    let widest = schedule.lanes.unwrap_or(kernel.config.machine.lanes());
    let first = kernel.arrange(widest, schedule.order);
    let callees = kernel.survey.functions.split_last().map_or(&[][..], |(_, callees)| callees);
    let calls = &calls::costs(kernel.module, callees, first.lanes, kernel.config.machine);
    let is_open = schedule.lanes.is_none() && schedule.order.is_none();
    let (mut lowered, grid_strides, mut doubts) = if kernel.survey.in_step().is_some() || first.lanes == 1 {
        if waits && first.lanes == 1 {
            remark::note(Default::default(), Remark::OneLane(OneLane::Waits));
        }
        (kernel.lower(first), Vec::new(), Doubts { has_loops: true, ..Doubts::default() })
    } else if is_open {
        best(kernel, first, calls, schedule)
    } else {
        let trial = Trial::new(kernel, first, calls);
        (trial.lowered, trial.grid_strides, trial.doubts)
    };
    schedule.lanes.get_or_insert(widest);
    let pauses = schedule.pause.unwrap_or(true) && lowered.frame.size() <= LARGEST_PAUSED_FRAME;
    schedule.pause = (!grid_strides.is_empty()).then_some(pauses);
    if pauses {
        grid_strides.into_iter().for_each(|header| pause::insert(&mut lowered, header));
    }
    doubts.possible_lanes = kernel.arrange(kernel.config.machine.lanes(), None).lanes;
    (lowered, doubts)
}

/// The kernel in its cheapest arrangement, with the headers of its grid-stride loops.
fn best(
    kernel: Surveyed,
    first: Arrangement,
    calls: &CallCosts,
    schedule: &mut Schedule,
) -> (Lowered, Vec<Block>, Doubts) {
    let Surveyed { module, survey, config, .. } = kernel;
    let one_lane = |why: OneLane, schedule: &mut Schedule| {
        remark::note(Default::default(), Remark::OneLane(why));
        schedule.lanes = Some(1);
        (kernel.lower(kernel.arrange(1, None)), Vec::new(), Doubts::default())
    };
    let function = &module.functions[module.kernels[0].entry];
    let is_light = config.effort == Effort::Full && !survey.needs_groups() && is_componentwise(function);
    let is_wide = config.allows(Optimization::Components) && components::is_long_and_wide(module, config.machine);
    if is_light || is_wide {
        let (lowered, grid_strides, doubts) = one_lane(OneLane::Componentwise, schedule);
        return (lowered, grid_strides, Doubts { is_surely_scalar: is_wide, ..doubts });
    }
    if config.effort == Effort::Quick && is_long_and_branchy(module) {
        return one_lane(OneLane::Branches, schedule);
    }
    let mut best = Trial::new(kernel, first, calls);
    if best.gathers {
        let orders = OTHER_ORDERS.into_iter().filter(|order| order[0] != first.dims[0]);
        let others = orders.map(|order| kernel.arrange(config.machine.lanes(), Some(order)));
        let dimensions = config.facts.read(Header::WORK_DIM, 4).unwrap_or(1) as usize;
        let others = others.filter(|other| {
            let is_long = other.longest_row().map_or(other.walk == Walk::Range, |row| row >= SHORTEST_OTHER_ROW);
            other.walk != Walk::Linear && other.dims[0] < dimensions && is_long
        });
        let other = others.map(|other| Trial::new(kernel, other, calls)).min_by(|a, b| a.cycles.total_cmp(&b.cycles));
        best = other.filter(|other| other.cycles < OTHER_ORDER_GAIN * best.cycles).unwrap_or(best);
    }
    let frame = best.lowered.frame.size();
    if frame > LARGEST_VECTOR_FRAME {
        return one_lane(OneLane::Frame(frame), schedule);
    }
    if !best.gathers && !config.facts.few_items && best.lowered.arrangement.busy_lanes() > FEW_LANES {
        return turned(best, first, schedule);
    }
    let alone = kernel.lower(kernel.arrange(1, None));
    let estimate = tiling::estimate(&alone.probe(kernel.small), 1, config.machine, calls);
    let Estimate { cycles, has_vector_loops, .. } = estimate;
    if cycles < if best.walks { WALKING_SCALAR_GAIN } else { SCALAR_GAIN } * best.cycles {
        if remark::is_on() && !config.facts.few_items {
            let (probe, flow, shapes) = best.lowered.probe(kernel.small);
            remark::observed(&probe, &flow, &shapes);
        }
        let why = match () {
            () if config.facts.few_items => OneLane::FewItems,
            () if has_vector_loops => OneLane::VectorLoops,
            () => OneLane::Gathers,
        };
        remark::note(Default::default(), Remark::OneLane(why));
        schedule.lanes = Some(1);
        let (has_loops, is_surely_scalar) = (best.doubts.has_loops, cycles < SURE_SCALAR_GAIN * best.cycles);
        return (
            alone,
            Vec::new(),
            Doubts {
                has_loops,
                has_vector_loops,
                is_surely_scalar,
                pace: cost::pace(&estimate, 1),
                ..Doubts::default()
            },
        );
    }
    turned(best, first, schedule)
}

/// Masked vectors take LLVM five times as long as single work-items do, which is seconds for such a kernel.
fn is_long_and_branchy(module: &Module) -> bool {
    const LEAST_INSTRUCTIONS: usize = 25_000;
    const LONGEST_AVERAGE_BLOCK: usize = 20;
    let blocks = || module.functions.values().flat_map(|function| function.blocks.values());
    let instructions: usize = blocks().map(|block| block.body.len()).sum();
    instructions >= LEAST_INSTRUCTIONS && instructions <= LONGEST_AVERAGE_BLOCK * blocks().count()
}

/// Takes a trial, and notes its order if that is not the usual one.
fn turned(best: Trial, first: Arrangement, schedule: &mut Schedule) -> (Lowered, Vec<Block>, Doubts) {
    if best.lowered.arrangement.dims != first.dims {
        remark::note(Default::default(), Remark::Turned { from: first.dims[0] });
        schedule.order = Some(best.lowered.arrangement.dims);
    }
    (best.lowered, best.grid_strides, best.doubts)
}

/// An arrangement over vectors, as the cost model sees it. Cycles are those of one work-item.
struct Trial {
    lowered: Lowered,
    cycles: f32,
    /// Some access has lanes that lie far apart.
    gathers: bool,
    /// Some such access is a store in a loop.
    walks: bool,
    /// The headers of the grid-stride loops.
    grid_strides: Vec<Block>,
    doubts: Doubts,
}

impl Trial {
    fn new(kernel: Surveyed, arrangement: Arrangement, calls: &CallCosts) -> Trial {
        let (lowered, config) = (kernel.lower(arrangement), kernel.config);
        let probed = lowered.probe(kernel.small);
        let estimate = tiling::estimate(&probed, arrangement.lanes, config.machine, calls);
        let (probe, flow, shapes) = probed;
        let (mut gathers, mut walks) = (false, false);
        for &block in &flow.order {
            for &value in &probe[block].body {
                let calls_gathers = matches!(probe[value].op, Op::Call(callee) if calls[callee].gathers);
                let is_gather = cost::is_gather(&probe, &shapes, value);
                gathers |= calls_gathers || is_gather;
                walks |= is_gather && probe[value].op.writes_memory() && flow.loops.innermost(block).is_some();
            }
        }
        Trial {
            cycles: estimate.cycles / if config.facts.few_items { 1.0 } else { arrangement.busy_lanes() },
            gathers,
            walks,
            grid_strides: pause::find(&probe, &flow, &shapes),
            doubts: Doubts { pace: cost::pace(&estimate, arrangement.lanes), ..Doubts::of(&probe, &flow, &shapes) },
            lowered,
        }
    }
}
