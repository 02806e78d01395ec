//! Settles a kernel's arrangement, which takes a trial: the cost model can judge only a kernel that has one.

use ochre_ir::launch::Facts;
use ochre_ir::{Effort, Module};

use crate::address::SmallObjects;
use crate::arrangement::Arrangement;
use crate::private::Frame;
use crate::survey::Survey;
use crate::widen::{Tile, analyse};
use crate::{Machine, inputs, pack, pause, plan, tiling};

/// With more private memory, work-items run one at a time: a vector's frame has to stay a small object.
const LARGEST_VECTOR_FRAME: u64 = 1 << 20;
/// With more, grid-stride loops stay where they are, since a whole strip of work-items would keep their frames.
const LARGEST_PAUSED_FRAME: u64 = 256;

/// A kernel whose ids and memory have been made explicit, for one arrangement.
pub struct Lowered {
    pub module: Module,
    pub arrangement: Arrangement,
    pub frame: Frame,
    pub local_bytes: u64,
    /// It has barriers: its own, or those that were added to grid-stride loops.
    pub has_barriers: bool,
}

impl Lowered {
    pub fn choose(
        module: &Module,
        survey: &Survey,
        facts: &Facts,
        small: &SmallObjects,
        machine: Machine,
        effort: Effort,
    ) -> Lowered {
        let mut wide = Lowered::new(module, survey, facts, machine.lanes());
        let tile = Tile::single(wide.arrangement.lanes);
        if tile.lanes == 1 {
            return wide;
        }
        let kernel = &mut wide.module.functions[module.kernels[0].entry];
        let params = plan::input_shapes(kernel, &wide.arrangement, tile.spread());
        pack::after_lowering(kernel, params.clone(), tile, small, effort);
        if survey.sub_groups {
            return wide;
        }
        let mut probe = kernel.clone();
        let (flow, shapes, _) = analyse(&mut probe, params, tile, small);
        let frame = wide.frame.size();
        if frame > LARGEST_VECTOR_FRAME || tiling::prefers_scalars(&probe, &flow, &shapes, tile.lanes, machine) {
            return Lowered::new(module, survey, facts, 1);
        }
        for header in pause::find(&probe, &flow, &shapes).into_iter().filter(|_| frame <= LARGEST_PAUSED_FRAME) {
            pause::insert(kernel, header);
            wide.has_barriers = true;
        }
        wide
    }

    fn new(module: &Module, survey: &Survey, facts: &Facts, lanes: u16) -> Lowered {
        let (mut module, mut frame) = (module.clone(), Frame::new());
        let arrangement = Arrangement::choose(survey, facts, lanes);
        let local_bytes = inputs::lower(&mut module, survey, facts, &arrangement, &mut frame);
        survey.functions.iter().for_each(|&id| ochre_opt::simplify(&mut module.functions[id]));
        Lowered { module, arrangement, frame, local_bytes, has_barriers: survey.barriers }
    }
}
