//! Gathers a function and all that it needs into a module of their own.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use ochre_ir::{Asm, AsmId, FuncId, Function, Global, GlobalId, Linkage, Module, Op};

use crate::walk::callees_first;

/// Takes compact functions. Callees come before their callers, so the root is the last.
pub(crate) fn extract(
    mut functions: PrimaryMap<FuncId, Function>,
    root: FuncId,
    globals: &PrimaryMap<GlobalId, Global>,
    asms: &PrimaryMap<AsmId, Asm>,
) -> Module {
    let mut module = Module::default();
    let mut function_ids: SecondaryMap<FuncId, PackedOption<FuncId>> = SecondaryMap::new();
    let mut global_ids: SecondaryMap<GlobalId, PackedOption<GlobalId>> = SecondaryMap::new();
    let mut import = |module: &mut Module, id: GlobalId| {
        let copy = || module.globals.push(Global { linkage: Linkage::Internal, ..globals[id].clone() });
        global_ids[id] = global_ids[id].expand().unwrap_or_else(copy).into();
        global_ids[id].unwrap()
    };
    for id in callees_first(root, |id| &functions[id]) {
        let nothing = Function::declare("", Linkage::Internal, Vec::new(), Vec::new());
        let mut function = std::mem::replace(&mut functions[id], nothing);
        for data in function.values.values_mut() {
            match &mut data.op {
                Op::Call(callee) => *callee = function_ids[*callee].expect("callees come first"),
                Op::GlobalAddr(global) => *global = import(&mut module, *global),
                Op::Asm(asm) => *asm = module.asms.push(asms[*asm].clone()),
                _ => {}
            }
        }
        if id != root {
            // Variants of one function share its name.
            function.name =
                format!("{}.{}", function.name.split('.').next().unwrap_or_default(), module.functions.len());
            function.linkage = Linkage::Internal;
        }
        function_ids[id] = module.functions.push(function).into();
    }
    let mut next = GlobalId::new(0);
    while let Some(global) = module.globals.get_mut(next) {
        let mut initializer = global.initializer.take();
        for pointer in initializer.iter_mut().flat_map(|initializer| &mut initializer.pointers) {
            pointer.target = import(&mut module, pointer.target);
        }
        module.globals[next].initializer = initializer;
        next = GlobalId::new(next.index() + 1);
    }
    module
}

/// Adds a module of library code that [`extract`] made, and gives the new id of its root.
pub(crate) fn append(module: &mut Module, other: Module) -> FuncId {
    let (first_function, first_global) = (module.functions.len(), module.globals.len());
    for (_, mut global) in other.globals {
        for pointer in global.initializer.iter_mut().flat_map(|initializer| &mut initializer.pointers) {
            pointer.target = GlobalId::new(first_global + pointer.target.index());
        }
        module.globals.push(global);
    }
    for (_, mut function) in other.functions {
        for data in function.values.values_mut() {
            match &mut data.op {
                Op::Call(callee) => *callee = FuncId::new(first_function + callee.index()),
                Op::GlobalAddr(global) => *global = GlobalId::new(first_global + global.index()),
                _ => {}
            }
        }
        module.functions.push(function);
    }
    FuncId::new(module.functions.len() - 1)
}
