//! Passes over loops.

mod accumulators;
mod canonical;
mod clone;
mod few_trips;
mod guard;
mod hoist;
mod idle;
mod normalize;
mod ordered;
mod partial;
mod simulate;
mod unroll;

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{Cfg, Loop, Loops};
use ochre_ir::{Block, Function};

pub(crate) use accumulators::localize_accumulators;
pub use canonical::canonicalize_loops;
pub(crate) use canonical::{close_loops, shape_loops};
pub use clone::{Copies, clone_blocks};
pub(crate) use guard::{entered_loops, guard_loops};
pub(crate) use hoist::hoist;
pub(crate) use idle::remove_idle_loops;
pub(crate) use normalize::normalize_loops;
pub use ordered::order_flow;
pub(crate) use partial::unroll_as_asked;
pub use partial::unroll_by;
pub(crate) use unroll::{Budget, unroll};

use crate::context::PassContext;
use crate::memory::AliasSet;

/// Whether any edge leads backwards.
pub(crate) fn has_cycle(cfg: &Cfg) -> bool {
    let is_header = |&block: &Block| cfg.predecessors(block).last().is_some_and(|e| cfg.rank(e.0) >= cfg.rank(block));
    cfg.order().iter().any(is_header)
}

/// What each loop may write.
pub(crate) fn written_in_loops(
    function: &Function,
    loops: &Loops,
    context: &PassContext,
) -> SecondaryMap<Loop, AliasSet> {
    let mut written: SecondaryMap<Loop, AliasSet> = SecondaryMap::new();
    for &block in loops.order() {
        let Some(inner) = loops.innermost(block) else { continue };
        let writes = function[block].body.iter().map(|&value| AliasSet::written_by(function, context, value));
        written[inner] = writes.fold(written[inner], |all, more| all | more);
    }
    for (inner, outer) in loops.iter().filter_map(|inner| Some((inner, loops.parent(inner)?))) {
        written[outer] = written[outer] | written[inner];
    }
    written
}
