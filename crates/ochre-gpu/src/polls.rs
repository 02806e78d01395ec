//! Lets the rest of a warp run while some of its threads wait.
//!
//! A GPU's assembler makes a loop give way only if it reads something atomic or volatile. A loop that waits with plain
//! loads and a fence would keep the thread that it waits for from running.

use ochre_ir::{FuncId, Module};
use ochre_opt::{Waits, callees_first};

/// With the functions that were looked at.
fn waits(module: &Module) -> (Waits, Vec<FuncId>) {
    let (mut waits, functions) = (Waits::default(), callees_first(module.kernels[0].entry, |id| &module.functions[id]));
    functions.iter().for_each(|&id| waits.add(id, &module.functions[id]));
    (waits, functions)
}

/// Whether the kernel has a loop in which a work-item may wait for another.
pub fn may_wait(module: &Module) -> bool {
    waits(module).0.between_groups()
}

/// Makes the loads of such loops volatile.
pub fn spell_out(module: &mut Module) {
    let (entry, (waits, functions)) = (module.kernels[0].entry, waits(module));
    functions.iter().for_each(|&id| waits.spell_out_polls(id, &mut module.functions[id], id != entry));
}
