//! One arrangement of a kernel, as the cost model sees it.

use ochre_ir::{Block, Op};

use super::calls::CallCosts;
use super::rivals::Doubts;
use super::{cost, tiling};
use crate::lower::arrangement::Arrangement;
use crate::lower::{Lowered, Surveyed, pause};

pub struct Trial {
    pub lowered: Lowered,
    /// Those of one work-item.
    pub cycles: f32,
    /// Some access has lanes that lie far apart.
    pub gathers: bool,
    /// Some such access is a store to global memory, in a loop.
    pub walks: bool,
    /// See [`cost::crowds_cache`].
    pub crowds_cache: bool,
    /// The headers of the grid-stride loops.
    pub grid_strides: Vec<Block>,
    pub doubts: Doubts,
}

impl Trial {
    /// For a kernel that has no choice.
    pub fn unjudged(lowered: Lowered) -> Trial {
        let (grid_strides, doubts) = (Vec::new(), Doubts { has_loops: true, ..Doubts::default() });
        Trial { lowered, cycles: 0.0, gathers: false, walks: false, crowds_cache: false, grid_strides, doubts }
    }

    pub fn new(kernel: Surveyed, arrangement: Arrangement, calls: &CallCosts) -> Trial {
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
                walks |= is_gather && tiling::is_global_store(&probe, value) && flow.loops.innermost(block).is_some();
            }
        }
        let (pace, has_vector_loops) = (cost::pace(&estimate, arrangement.lanes), estimate.has_vector_loops);
        Trial {
            cycles: estimate.cycles / if config.facts.few_items { 1.0 } else { arrangement.busy_lanes() },
            gathers,
            walks,
            crowds_cache: cost::crowds_cache(&probe, &flow, &shapes, config.machine),
            grid_strides: pause::find(&probe, &flow, &shapes),
            doubts: Doubts { pace: Some(pace), has_vector_loops, ..Doubts::of(&probe, &flow, &shapes) },
            lowered,
        }
    }

    pub fn busy_lanes(&self) -> f32 {
        self.lowered.arrangement.busy_lanes()
    }
}
