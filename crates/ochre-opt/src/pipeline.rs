//! The passes, in order.

use ochre_ir::launch::Facts;
use ochre_ir::{Effort, Function, Module, Target};

use crate::Program;

pub(crate) fn prepare(function: &Function) -> Function {
    function.clone()
}

/// A module of one kernel. Nothing is optimised yet.
pub fn specialize(program: &Program, kernel: usize, _: &Facts, _: &Target, _: Effort) -> Module {
    Module { kernels: vec![program.kernels()[kernel].clone()], ..program.module().clone() }
}
