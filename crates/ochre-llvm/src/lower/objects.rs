//! A module's constants, which travel with its code.

use llvm_sys::LLVMLinkage;
use llvm_sys::core::*;
use ochre_ir::{Global, GlobalId, Initializer, Module, Space};

use super::{Objects, symbol};
use crate::emitter::{Emitter, Opcode, Ty, Val};
use crate::unit::c_string;

/// Adds an object that only this module sees. It has no initializer yet.
pub fn add_global(emit: &Emitter, id: GlobalId, global: &Global, ty: Ty, address_space: u32) -> Val {
    let name = c_string(&symbol(id, &global.name));
    let handle = llvm!(LLVMAddGlobalInAddressSpace(emit.module, ty, name.as_ptr(), address_space));
    llvm!(LLVMSetLinkage(handle, LLVMLinkage::LLVMInternalLinkage));
    llvm!(LLVMSetAlignment(handle, global.align.max(1) as u32));
    handle
}

/// Defines every object of the constant space.
pub fn define_constants(emit: &Emitter, module: &Module, address_space: u32) -> Result<Objects, String> {
    let constants = module.globals.iter().filter(|(_, global)| global.space == Space::Constant);
    let mut objects = Objects::new();
    let mut declared = Vec::new();
    for (id, global) in constants {
        let Some(initializer) = &global.initializer else { continue };
        // The type does not depend on which addresses are inside, so null serves until all objects are declared.
        let shape = contents(emit, global, initializer, |_| Ok(emit.zero(emit.pointer(0))))?;
        let handle = add_global(emit, id, global, emit.type_of(shape), address_space);
        llvm!(LLVMSetGlobalConstant(handle, 1));
        llvm!(LLVMSetInitializer(handle, shape));
        objects[id] = Some(emit.cast(Opcode::LLVMAddrSpaceCast, handle, emit.pointer(0)));
        declared.push((handle, global, initializer));
    }
    for (handle, global, initializer) in
        declared.into_iter().filter(|(.., initializer)| !initializer.pointers.is_empty())
    {
        let missing = || format!("constant '{}' points to an object that is not a constant", global.name);
        let value = contents(emit, global, initializer, |target| objects[target].ok_or_else(missing))?;
        llvm!(LLVMSetInitializer(handle, value));
    }
    Ok(objects)
}

/// A packed struct of runs of bytes with the pointers between them.
fn contents(
    emit: &Emitter,
    global: &Global,
    initializer: &Initializer,
    address: impl Fn(GlobalId) -> Result<Val, String>,
) -> Result<Val, String> {
    let mut bytes = initializer.bytes.clone();
    bytes.resize(global.size.max(1) as usize, 0);
    let run = |bytes: &[u8]| llvm!(LLVMConstStringInContext2(emit.context, bytes.as_ptr().cast(), bytes.len(), 1));
    if initializer.pointers.is_empty() {
        return Ok(run(&bytes));
    }
    let mut pointers = initializer.pointers.clone();
    pointers.sort_by_key(|pointer| pointer.offset);
    let (mut parts, mut done) = (Vec::new(), 0);
    for pointer in pointers {
        let mut addend = emit.i64(pointer.addend as u64);
        let target = address(pointer.target)?;
        parts.push(run(&bytes[done..pointer.offset as usize]));
        parts.push(llvm!(LLVMConstGEP2(emit.int(8), target, &mut addend, 1)));
        done = pointer.offset as usize + size_of::<u64>();
    }
    parts.push(run(&bytes[done..]));
    Ok(llvm!(LLVMConstStructInContext(emit.context, parts.as_mut_ptr(), parts.len() as u32, 1)))
}
