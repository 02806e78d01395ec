//! Deals work-items out to lanes, and makes explicit what depends on that: ids, local memory and private memory.

mod alignment;
pub mod arrangement;
pub mod bits;
pub mod columns;
mod critical;
pub mod inputs;
mod interleaved;
mod ordering;
pub mod outline;
mod pack;
pub mod pause;
pub mod private;

use ochre_ir::analysis::{OrderedFlow, Shapes};
use ochre_ir::{Function, IrStage, Module, Optimization, debug_verify};

use self::arrangement::Arrangement;
use self::inputs::Input;
use self::private::Frame;
use crate::Config;
use crate::mask::analyse;
use crate::schedule::Tile;
use crate::survey::Survey;
use crate::survey::small::SmallObjects;

/// The part of lowering that is the same for every arrangement.
pub fn prepare(module: &mut Module, survey: &Survey, config: Config) {
    let kernel = module.kernels[0].entry;
    survey.waits.keep_loads_apart(kernel, &mut module.functions[kernel]);
    for &id in survey.functions.iter().filter(|_| config.allows(Optimization::PackBytes)) {
        pack::before_lowering(&mut module.functions[id], id == kernel);
        debug_verify(&module.functions[id], IrStage::WorkItem, "pack-bytes");
    }
    for &id in survey.functions.iter().filter(|_| config.machine.orders_weakly) {
        ordering::strengthen(&mut module.functions[id], survey);
    }
    alignment::prove(module, &survey.functions);
}

/// A prepared kernel, with all that is known of it.
#[derive(Clone, Copy)]
pub struct Surveyed<'a> {
    pub module: &'a Module,
    pub survey: &'a Survey,
    pub small: &'a SmallObjects<'a>,
    pub config: Config<'a>,
}

/// A kernel whose ids and memory have been made explicit, for one arrangement.
pub struct Lowered {
    pub module: Module,
    pub arrangement: Arrangement,
    pub frame: Frame,
    pub local_bytes: u64,
    /// It has barriers: its own, or those that were added to grid-stride loops.
    pub has_barriers: bool,
}

impl Surveyed<'_> {
    /// The legal arrangement that is nearest to so many lanes and this order of the dimensions.
    pub fn arrange(self, lanes: u16, order: Option<[usize; 3]>) -> Arrangement {
        Arrangement::new(self.survey, self.config.facts, lanes, order)
    }

    pub fn lower(self, arrangement: Arrangement) -> Lowered {
        let Surveyed { survey, small, config, .. } = self;
        let (mut module, mut frame, tile) = (self.module.clone(), Frame::new(), Tile::single(arrangement.lanes));
        let local_bytes = inputs::lower(&mut module, survey, config, &arrangement, &mut frame);
        let kernel = module.kernels[0].entry;
        for &header in survey.waits.loop_headers(kernel).iter().filter(|_| tile.lanes > 1) {
            let filled = Input::Filled.of(&module.functions[kernel]);
            critical::extend_loop(&mut module.functions[kernel], header, filled);
        }
        for &id in &survey.functions {
            debug_verify(&module.functions[id], IrStage::WorkItem, "lower");
            ochre_opt::simplify(&mut module.functions[id]);
        }
        if tile.lanes > 1 && config.allows(Optimization::PackBytes) {
            let params = inputs::shapes(&arrangement, tile);
            pack::after_lowering(&mut module.functions[kernel], params, tile, small, config.effort);
            debug_verify(&module.functions[kernel], IrStage::WorkItem, "pack-bytes");
        }
        Lowered { module, arrangement, frame, local_bytes, has_barriers: survey.barriers }
    }
}

impl Lowered {
    /// A copy of the kernel's function, analysed for one vector.
    pub fn probe(&self, small: &SmallObjects) -> (Function, OrderedFlow, Shapes) {
        let mut probe = self.module.functions[self.module.kernels[0].entry].clone();
        let tile = Tile::single(self.arrangement.lanes);
        let (flow, shapes, _) = analyse(&mut probe, inputs::shapes(&self.arrangement, tile), tile, small);
        (probe, flow, shapes)
    }
}
