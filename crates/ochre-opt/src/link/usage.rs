//! What a kernel needs and does, as far as that holds for all of its variants.

use cranelift_entity::{EntitySet, SecondaryMap};
use ochre_ir::{Cast, FuncId, Function, ImageAccess, Kernel, Linkage, Op, ParamKind, Scope, Space, Terminator, Value};

use super::Program;
use crate::walk::{callees_first, instructions, reachable};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The `local` variables, with room to align them; `local` arguments are not counted.
    pub local_bytes: u64,
    /// The private objects of the deepest call path.
    pub private_bytes: u64,
    /// The instructions of all the functions that it reaches.
    pub instructions: usize,
    /// Whether it may reach a work-group barrier.
    pub barriers: bool,
    pub sub_groups: bool,
    pub printf: bool,
    pub inline_asm: bool,
    /// Whether it may interpolate between the pixels of a 2D image.
    pub filters: bool,
    /// Whether it uses queues on the device, or their events.
    pub device_queues: bool,
    /// For each parameter: whether the kernel may write to the buffer or image.
    pub writes: Vec<bool>,
}

impl Usage {
    pub(super) fn of(program: &Program, kernel: &Kernel) -> Usage {
        let mut usage = Usage::default();
        let mut locals = EntitySet::new();
        let mut stack_bytes: SecondaryMap<FuncId, u64> = SecondaryMap::new();
        let mut written_params: SecondaryMap<FuncId, Vec<bool>> = SecondaryMap::new();
        let mut written_arguments = Vec::new();
        for id in callees_first(kernel.entry, |id| program.prepared(id)) {
            let function = program.prepared(id);
            usage.printf |= function.linkage == Linkage::Builtin && function.name.contains("__printf");
            usage.device_queues |= function.linkage == Linkage::Builtin && function.name == "get_default_queue";
            let written = written_pointers(function, &written_params);
            let mut deepest = 0;
            for value in instructions(function) {
                usage.instructions += 1;
                match function[value].op {
                    Op::Call(callee) => deepest = deepest.max(stack_bytes[callee]),
                    Op::GlobalAddr(id) if program.module.globals[id].space == Space::Local => _ = locals.insert(id),
                    Op::Argument(offset) if written.contains(value) => written_arguments.push(offset),
                    Op::Barrier(Scope::SubGroup) | Op::Ballot | Op::SubGroupShuffle | Op::SubGroupSize => {
                        usage.sub_groups = true
                    }
                    Op::Barrier(_) => usage.barriers = true,
                    Op::Asm(_) => usage.inline_asm = true,
                    Op::Filter(_) => usage.filters = true,
                    Op::Service => usage.device_queues = true,
                    _ => {}
                }
            }
            stack_bytes[id] = function.slots.values().fold(deepest, |sum, slot| sum.saturating_add(slot.size));
            written_params[id] = function[Function::ENTRY].params.iter().map(|&p| written.contains(p)).collect();
        }
        usage.private_bytes = stack_bytes[kernel.entry];
        for global in locals.iter().map(|id| &program.module.globals[id]) {
            let start = usage.local_bytes.checked_next_multiple_of(global.align.max(1)).unwrap_or(u64::MAX);
            usage.local_bytes = start.saturating_add(global.size);
        }
        usage.writes = Vec::from_iter(kernel.params.iter().map(|param| match param.kind {
            ParamKind::Buffer(Space::Global) => written_arguments.contains(&param.offset),
            ParamKind::Image(_, access) => access != ImageAccess::ReadOnly,
            ParamKind::Pipe(..) => true,
            _ => false,
        }));
        usage
    }
}

/// The pointers that are written through, or that go where they cannot be followed, and all that they derive from.
fn written_pointers(function: &Function, callees: &SecondaryMap<FuncId, Vec<bool>>) -> EntitySet<Value> {
    let mut pending = Vec::new();
    let mut sources: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
    let is_pointer = |value: &Value| function.ty(*value).space().is_some();
    for block in reachable(function) {
        for &value in &function[block].body {
            let args = &function[value].args;
            match function[value].op {
                Op::Load(_) | Op::PtrAdd | Op::Select | Op::Compare(_) | Op::InSpace(_) | Op::Cast(Cast::Space) => {}
                Op::Copy { .. } => pending.push(args[0]),
                Op::Call(callee) => pending.extend(args.iter().zip(&callees[callee]).filter(|a| *a.1).map(|a| *a.0)),
                _ => pending.extend(args.iter().copied().filter(is_pointer)),
            }
        }
        if let Terminator::Return(values) = &function[block].end {
            pending.extend(values.iter().copied().filter(is_pointer));
        }
        for edge in function[block].end.edges() {
            for (&param, &arg) in function[edge.block].params.iter().zip(&edge.args).filter(|pair| is_pointer(pair.0)) {
                sources[param].push(arg);
            }
        }
    }
    let mut written = EntitySet::new();
    while let Some(value) = pending.pop() {
        if written.insert(value) {
            match function[value].op {
                Op::Param => pending.extend(&sources[value]),
                Op::Load(_) => {}
                _ => pending.extend(function[value].args.iter().copied().filter(is_pointer)),
            }
        }
    }
    written
}
