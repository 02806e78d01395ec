//! Undoes what a producer's optimiser does for a scalar machine, where that hides from Ochre's passes what they look
//! for. Each rewrite keeps the meaning of any function that has passed the verifier.

mod guards;
mod indices;
mod rotation;
mod test;

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::Cfg;
use ochre_ir::{Block, Function, Value};

pub fn restore(function: &mut Function) {
    indices::restore(function);
    let loops = rotation::undo(function);
    guards::remove(function, &loops);
}

/// The block that defines each value. For a literal it is the entry.
fn homes(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, Block> {
    let mut homes = SecondaryMap::with_default(Function::ENTRY);
    for &block in cfg.order() {
        function[block].params.iter().chain(&function[block].body).for_each(|&value| homes[value] = block);
    }
    homes
}
