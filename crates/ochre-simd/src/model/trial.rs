//! One arrangement of a kernel, as the cost model sees it.

use ochre_ir::{Block, Op, Optimization, Space};

use super::calls::CallCosts;
use super::rivals::Doubts;
use super::{cost, tiling};
use crate::lower::arrangement::Arrangement;
use crate::lower::{Lowered, Surveyed, columns, pause};
use crate::trips;

/// Columns must bring the time under this share.
const COLUMNS_GAIN: f32 = 0.98;
const LARGEST_TRIP_GAIN: f32 = 16.0;

pub struct Trial {
    pub lowered: Lowered,
    /// Those of one work-item.
    pub cycles: f32,
    /// Some access has lanes that lie far apart.
    pub gathers: bool,
    /// Some such access is a store to global memory, in a loop.
    pub walks: bool,
    /// Loops have such accesses, and all are to private memory.
    pub looks_up_privately: bool,
    /// See [`cost::crowds_cache`].
    pub crowds_cache: bool,
    /// The headers of the grid-stride loops.
    pub grid_strides: Vec<Block>,
    /// With one lane, the loops whose trips can be lanes.
    pub trip_plans: Vec<trips::Plan>,
    pub doubts: Doubts,
}

impl Trial {
    /// For a kernel that has no choice.
    pub fn unjudged(lowered: Lowered) -> Trial {
        let ((grid_strides, trip_plans), doubts) =
            (Default::default(), Doubts { has_loops: true, ..Doubts::default() });
        Trial {
            lowered,
            cycles: 0.0,
            gathers: false,
            walks: false,
            looks_up_privately: false,
            crowds_cache: false,
            grid_strides,
            trip_plans,
            doubts,
        }
    }

    /// With its arrays of structs as they are, or as columns if that is faster.
    pub fn new(kernel: Surveyed, arrangement: Arrangement, calls: &CallCosts) -> Trial {
        let (trial, config) = (Trial::as_it_is(kernel, arrangement, calls), kernel.config);
        let has_lanes = arrangement.lanes > 1 || (!trial.trip_plans.is_empty() && config.schedule.trips != Some(false));
        let split = || columns::split(kernel.module, &kernel.survey.functions, arrangement.lanes == 1);
        let module = (has_lanes && config.allows(Optimization::Columns)).then(split).flatten();
        let other = module.map(|module| Trial::as_it_is(Surveyed { module: &module, ..kernel }, arrangement, calls));
        other.filter(|other| other.cycles < COLUMNS_GAIN * trial.cycles).unwrap_or(trial)
    }

    fn as_it_is(kernel: Surveyed, arrangement: Arrangement, calls: &CallCosts) -> Trial {
        let (mut lowered, config) = (kernel.lower(arrangement), kernel.config);
        let trip_plans = if arrangement.lanes == 1 { trips::plan(&mut lowered, kernel) } else { Vec::new() };
        let probed = lowered.probe(kernel.small);
        let mut estimate = tiling::estimate(&probed, arrangement.lanes, config.machine, calls);
        // The estimate of a whole function and those of its loops do not quite add up.
        let least = estimate.cycles / LARGEST_TRIP_GAIN;
        estimate.cycles = least.max(estimate.cycles - trips::saving(&trip_plans));
        let (probe, flow, shapes) = probed;
        let (mut gathers, mut walks, mut spaces) = (false, false, Vec::new());
        for &block in &flow.order {
            for &value in &probe[block].body {
                let calls_gathers = matches!(probe[value].op, Op::Call(callee) if calls[callee].gathers);
                let is_gather = cost::is_gather(&probe, &shapes, value);
                gathers |= calls_gathers || is_gather;
                if (calls_gathers || is_gather) && flow.loops.innermost(block).is_some() {
                    walks |= tiling::is_global_store(&probe, value);
                    spaces.push(is_gather.then(|| probe.ty(probe[value].args[0]).space()).flatten());
                }
            }
        }
        let (pace, has_vector_loops) = (cost::pace(&estimate, arrangement.lanes), estimate.has_vector_loops);
        Trial {
            cycles: estimate.cycles / if config.facts.few_items { 1.0 } else { arrangement.busy_lanes() },
            gathers,
            walks,
            looks_up_privately: !spaces.is_empty() && spaces.iter().all(|&space| space == Some(Space::Private)),
            crowds_cache: cost::crowds_cache(&probe, &flow, &shapes, config.machine),
            grid_strides: pause::find(&probe, &flow, &shapes),
            trip_plans,
            doubts: Doubts {
                pace: Some(pace),
                has_vector_loops,
                overlaps: estimate.overlaps,
                ..Doubts::of(&probe, &flow, &shapes)
            },
            lowered,
        }
    }

    pub fn busy_lanes(&self) -> f32 {
        self.lowered.arrangement.busy_lanes()
    }
}
