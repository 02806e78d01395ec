//! Says what became of a kernel's source lines, in the user's terms.
//!
//! The passes leave [`remark`]s where they decide, which cost a test of a flag unless somebody is collecting. A GPU's
//! warps are judged by the same analysis of shapes.

mod objects;
mod pattern;
pub mod remark;
mod warp;
mod words;

use ochre_ir::launch::Facts;
use ochre_ir::{Effort, Module};
use ochre_profile::Note;

use self::words::{Audience, Writer};
use crate::Machine;

/// Vectorizes the one kernel of a specialised module, and tells how that went.
pub fn explain(module: &Module, facts: &Facts, machine: &Machine, effort: Effort) -> Vec<Note> {
    let remarks = remark::collect(|| drop(crate::vectorize(module.clone(), facts, machine, effort)));
    Writer::new(module, Audience::Cpu).write(&remarks, true)
}

/// Tells how the threads of a warp would differ in the one kernel of a specialised module.
///
/// `keeps_arrays` is whether the back end has left any private object in memory.
pub fn explain_warps(module: &Module, facts: &Facts, keeps_arrays: bool) -> Vec<Note> {
    let remarks = remark::collect(|| warp::observe(module, facts));
    Writer::new(module, Audience::Gpu).write(&remarks, keeps_arrays)
}
