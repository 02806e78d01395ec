//! Links compiled units, with the built-ins that their kernels reach, into a program.
//!
//! A symbol with two definitions or two types is always a fault. A missing definition, recursion, and inlining or loops
//! past the limits are faults only if a kernel reaches them.

mod resolve;
mod symbols;
mod usage;
mod variables;

use std::sync::OnceLock;

use cranelift_entity::PrimaryMap;
use ochre_ir::{Binary, FuncId, Function, Kernel, Library, Module, Op, Space, Type};

use resolve::Resolver;
use symbols::Merger;
pub use usage::Usage;
pub use variables::Variables;

/// A linked program. Everything that its kernels reach is defined, and none of it is recursive.
pub struct Program {
    module: Module,
    library: &'static dyn Library,
    variables: Variables,
    usages: Vec<OnceLock<Usage>>,
    prepared: PrimaryMap<FuncId, OnceLock<Function>>,
}

/// Links an executable. The error is a build log.
pub fn link(units: Vec<Module>, library: &'static dyn Library) -> Result<Program, String> {
    let mut merger = Merger::of(units);
    Resolver::new(&mut merger, library).program();
    Ok(Program::new(merger.finish()?, library))
}

/// Merges units into one that can be linked again, and may still have undefined symbols. The error is a build log.
pub fn link_library(units: Vec<Module>) -> Result<Module, String> {
    Merger::of(units).finish()
}

impl Program {
    fn new(mut module: Module, library: &'static dyn Library) -> Program {
        // Neighbouring elements of an array can then be read together.
        for array in module.globals.values_mut().filter(|global| global.space == Space::Local && global.size >= 16) {
            array.align = array.align.max(16);
        }
        number_blocks(&mut module);
        Program {
            library,
            variables: Variables::lay_out(&module),
            usages: module.kernels.iter().map(|_| OnceLock::new()).collect(),
            prepared: module.functions.keys().map(|_| OnceLock::new()).collect(),
            module,
        }
    }

    /// The linked module, as the front end wrote it.
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.module.kernels
    }

    pub fn usage(&self, kernel: usize) -> &Usage {
        self.usages[kernel].get_or_init(|| Usage::of(self, &self.module.kernels[kernel]))
    }

    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    /// A function after the work that all kernels and variants share.
    pub(crate) fn prepared(&self, id: FuncId) -> &Function {
        self.prepared[id].get_or_init(|| crate::pipeline::prepare(&self.module.functions[id], self.module.settings))
    }

    /// A program of one function of the library and what that needs.
    pub(crate) fn helper(&self, symbol: &str) -> Option<(Program, FuncId)> {
        let mut merger = Merger::default();
        merger.add_builtin(self.library.definition(symbol)?);
        let id = merger.builtin(symbol)?;
        Resolver::new(&mut merger, self.library).function(id);
        Some((Program::new(merger.finish().ok()?, self.library), id))
    }
}

/// Gives each block's kernel a name of its own, and turns the references to it into sums of constants, which fold.
fn number_blocks(module: &mut Module) {
    if !module.kernels.iter().any(|kernel| kernel.is_block) {
        return;
    }
    for (index, kernel) in module.kernels.iter_mut().enumerate().filter(|(_, kernel)| kernel.is_block) {
        kernel.name = format!("{}.{index}", kernel.name);
    }
    for function in module.functions.values_mut() {
        for value in function.values.keys() {
            if let Op::KernelIndex(index) = function[value].op {
                let sum = [index.into(), 0].map(|bits| function.constant(Type::I32, bits));
                (function[value].op, function[value].args) = (Op::Binary(Binary::Add), sum[..].into());
            }
        }
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_list().entries(self.kernels().iter().map(|kernel| &kernel.name)).finish()
    }
}
