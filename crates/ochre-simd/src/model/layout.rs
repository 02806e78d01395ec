//! Chooses the number of lanes and their dimension. That takes trials: only a lowered kernel can be judged.

use ochre_ir::{Block, Effort};

use super::componentwise::is_componentwise;
use super::rivals::Doubts;
use super::{cost, tiling};
use crate::Schedule;
use crate::explain::remark::{self, OneLane, Remark};
use crate::lower::arrangement::{Arrangement, Walk};
use crate::lower::{Lowered, Surveyed, pause};

/// The model is rough, so lanes along y or z, and single work-items, must take less than these shares of the time.
const OTHER_ORDER_GAIN: f32 = 0.65;
const SCALAR_GAIN: f32 = 0.8;
/// With more private memory for each work-item, a vector's would push all else out of the caches.
const LARGEST_VECTOR_FRAME: u64 = 1 << 20;
/// With more, grid-stride loops stay where they are, since a whole strip of work-items would keep their frames.
const LARGEST_PAUSED_FRAME: u64 = 256;
/// The orders of the dimensions that are tried if lanes along x have to gather.
const OTHER_ORDERS: [[usize; 3]; 2] = [[1, 0, 2], [2, 1, 0]];
/// Lanes run along y or z only if rows are known to be this long there.
const SHORTEST_OTHER_ROW: u64 = 4;

/// Lowers a kernel as the schedule says, and fills in the choices that it left open.
pub fn choose(kernel: Surveyed, schedule: &mut Schedule) -> (Lowered, Doubts) {
    let waits = kernel.survey.waits.between_work_items();
    let widest = schedule.lanes.unwrap_or(kernel.config.machine.lanes());
    let first = kernel.arrange(widest, schedule.order);
    let is_open = schedule.lanes.is_none() && schedule.order.is_none();
    let (mut lowered, grid_strides, mut doubts) = if kernel.survey.in_step().is_some() || first.lanes == 1 {
        if waits && first.lanes == 1 {
            remark::note(Default::default(), Remark::OneLane(OneLane::Waits));
        }
        (kernel.lower(first), Vec::new(), Doubts { has_loops: true, ..Doubts::default() })
    } else if is_open {
        best(kernel, first, schedule)
    } else {
        let trial = Trial::new(kernel, first);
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
fn best(kernel: Surveyed, first: Arrangement, schedule: &mut Schedule) -> (Lowered, Vec<Block>, Doubts) {
    let Surveyed { module, survey, config, .. } = kernel;
    let one_lane = |why: OneLane, schedule: &mut Schedule| {
        remark::note(Default::default(), Remark::OneLane(why));
        schedule.lanes = Some(1);
        (kernel.lower(kernel.arrange(1, None)), Vec::new(), Doubts::default())
    };
    let function = &module.functions[module.kernels[0].entry];
    if config.effort == Effort::Full && !survey.needs_groups() && is_componentwise(function) {
        return one_lane(OneLane::Componentwise, schedule);
    }
    let mut best = Trial::new(kernel, first);
    if best.gathers {
        let orders = OTHER_ORDERS.into_iter().filter(|order| order[0] != first.dims[0]);
        let others = orders.map(|order| kernel.arrange(config.machine.lanes(), Some(order)));
        let others =
            others.filter(|other| other.walk != Walk::Linear && other.surest_row() >= Some(SHORTEST_OTHER_ROW));
        let other = others.map(|other| Trial::new(kernel, other)).min_by(|a, b| a.cycles.total_cmp(&b.cycles));
        best = other.filter(|other| other.cycles < OTHER_ORDER_GAIN * best.cycles).unwrap_or(best);
    }
    let frame = best.lowered.frame.size();
    if frame > LARGEST_VECTOR_FRAME {
        return one_lane(OneLane::Frame(frame), schedule);
    }
    if best.scalar_cycles < SCALAR_GAIN * best.cycles {
        if remark::is_on() && !config.facts.few_items {
            let (probe, flow, shapes) = best.lowered.probe(kernel.small);
            remark::observed(&probe, &flow, &shapes);
        }
        return one_lane(if config.facts.few_items { OneLane::FewItems } else { OneLane::Gathers }, schedule);
    }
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
    scalar_cycles: f32,
    /// Some access has lanes that lie far apart.
    gathers: bool,
    /// The headers of the grid-stride loops.
    grid_strides: Vec<Block>,
    doubts: Doubts,
}

impl Trial {
    fn new(kernel: Surveyed, arrangement: Arrangement) -> Trial {
        let (lowered, config) = (kernel.lower(arrangement), kernel.config);
        let (probe, flow, shapes) = lowered.probe(kernel.small);
        let [scalar_cycles, cycles] =
            [1, arrangement.lanes].map(|lanes| tiling::cycles(&probe, &flow, &shapes, lanes, config.machine));
        let mut values = flow.order.iter().flat_map(|&block| &probe[block].body);
        Trial {
            cycles: cycles / if config.facts.few_items { 1.0 } else { arrangement.busy_lanes() },
            scalar_cycles,
            gathers: values.any(|&value| cost::is_gather(&probe, &shapes, value)),
            grid_strides: pause::find(&probe, &flow, &shapes),
            doubts: Doubts::of(&probe, &flow, &shapes),
            lowered,
        }
    }
}
