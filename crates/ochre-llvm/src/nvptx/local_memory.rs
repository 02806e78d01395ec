//! Local memory, which is the GPU's shared memory.
//!
//! A kernel may declare only 48 KB of it. Variables beyond that, and all `local` arguments, lie in the dynamic part,
//! whose size a launch gives.

use llvm_sys::core::{LLVMAddGlobalInAddressSpace, LLVMGetUndef, LLVMSetAlignment, LLVMSetInitializer};
use ochre_ir::launch::LOCAL_ALIGN;
use ochre_ir::{FuncId, Module, Op, Space};

use super::SHARED_SPACE;
use crate::emitter::{Emitter, Opcode::LLVMAddrSpaceCast, Val};
use crate::lower::{self, Objects};

const MOST_STATIC_BYTES: u64 = 48 << 10;

pub struct LocalMemory {
    /// Where the `local` arguments start, as a generic pointer.
    pub arguments: Val,
    /// The bytes of the dynamic part that come before the arguments.
    pub dynamic_bytes: u32,
}

impl LocalMemory {
    /// Gives each `local` variable that `entry` reaches its place.
    pub fn new(emit: &Emitter, module: &Module, entry: FuncId, objects: &mut Objects) -> Result<LocalMemory, String> {
        let functions = lower::reachable_functions(module, entry)?;
        let mut variables = Vec::new();
        for data in functions.iter().flat_map(|&id| lower::instructions(&module.functions[id])) {
            match data.op {
                Op::GlobalAddr(id) if module.globals[id].space == Space::Local => variables.push(id),
                _ => {}
            }
        }
        variables.sort_by_key(|&id| (std::cmp::Reverse(module.globals[id].align), id));
        variables.dedup();

        let generic = |shared| emit.cast(LLVMAddrSpaceCast, shared, emit.pointer(0));
        let dynamic = llvm!(LLVMAddGlobalInAddressSpace(emit.module, emit.bytes(0), c"dynamic".as_ptr(), SHARED_SPACE));
        let (mut static_bytes, mut dynamic_bytes, mut dynamic_align) = (0u64, 0u64, LOCAL_ALIGN);
        for id in variables {
            let global = &module.globals[id];
            // Aligned for the widest access, so that neighbouring elements can be read together.
            let align = global.align.max(global.size.clamp(1, 16).next_power_of_two());
            let static_end = static_bytes.next_multiple_of(align) + global.size;
            objects[id] = Some(if static_end + LOCAL_ALIGN <= MOST_STATIC_BYTES {
                static_bytes = static_end;
                let ty = emit.bytes(global.size.max(1));
                let variable = lower::add_global(emit, id, global, ty, SHARED_SPACE);
                llvm!(LLVMSetInitializer(variable, LLVMGetUndef(ty)));
                llvm!(LLVMSetAlignment(variable, align as u32));
                generic(variable)
            } else {
                let start = dynamic_bytes.next_multiple_of(align);
                (dynamic_bytes, dynamic_align) = (start + global.size, dynamic_align.max(align));
                emit.index(generic(dynamic), emit.i64(start), 1)
            });
        }
        llvm!(LLVMSetAlignment(dynamic, dynamic_align as u32));
        let dynamic_bytes = u32::try_from(dynamic_bytes.next_multiple_of(LOCAL_ALIGN))
            .map_err(|_| format!("the kernel's local variables take {dynamic_bytes} bytes"))?;
        Ok(LocalMemory { arguments: emit.index(generic(dynamic), emit.i64(dynamic_bytes.into()), 1), dynamic_bytes })
    }
}
