//! Reads IR back from a program binary or from the disk cache.
//!
//! Its checksum has held, so it is almost surely what this build wrote. But the passes take much for granted, and IR
//! that a front end could not have made is better compiled again from its source.

use std::sync::Arc;

use ochre_ir::{Function, Kernel, Module, Op, ParamKind, Position, Target, ValueData};

/// Front ends allow less than these, and no sum of them overflows.
const MAX_SIZE: u64 = 1 << 40;
const MAX_ALIGN: u64 = 1 << 20;

pub(super) fn decode(bytes: &[u8]) -> Option<Arc<Module>> {
    let module: Module = postcard::from_bytes(bytes).ok()?;
    let is_inlined_at_earlier = |(at, location): (u32, &ochre_ir::Location)| {
        location.inlined_at.0 <= at && module.files.is_valid(location.file)
    };
    let is_sound = (0..).zip(&module.locations).all(is_inlined_at_earlier)
        // What is built for a debugger is rare, and is simply compiled again.
        && module.debugging.is_empty()
        && module.globals.values().all(|it| has(&module, it.position) && is_modest(it.size, it.align))
        && module.kernels.iter().all(has_fitting_arguments)
        && module.kernels.iter().filter_map(Kernel::sub_group_size).all(|size| Target::SUB_GROUP_SIZES.contains(&size))
        && module.functions.values().all(|function| names_what_exists(&module, function))
        && ochre_ir::verify(&module).is_ok();
    is_sound.then(|| Arc::new(module))
}

fn has(module: &Module, position: Position) -> bool {
    position.0 as usize <= module.locations.len()
}

fn is_modest(size: u64, align: u64) -> bool {
    size <= MAX_SIZE && align <= MAX_ALIGN
}

fn has_fitting_arguments(kernel: &Kernel) -> bool {
    let least_size = |kind| match kind {
        ParamKind::Value => 0,
        ParamKind::Sampler => 4,
        ParamKind::Image(..) => size_of::<ochre_ir::launch::Image>() as u32,
        _ => 8,
    };
    let end = kernel.params.last().map_or(0, |last| u64::from(last.offset) + u64::from(last.size));
    let needed = end.max(ochre_ir::launch::Header::SIZE.into()) + MAX_ALIGN;
    kernel.params.iter().all(|param| param.size >= least_size(param.kind)) && u64::from(kernel.record_size) <= needed
}

/// The verifier looks only at what the entry reaches, and some passes look at everything.
fn names_what_exists(module: &Module, function: &Function) -> bool {
    let exists = |&value: &ochre_ir::Value| function.values.is_valid(value);
    let is_sound = |data: &ValueData| {
        data.ty.lanes == 1 && has(module, data.position) && data.args.iter().all(exists) && {
            let is_aligned = |access: ochre_ir::Access| u32::from(access.align_log2) <= MAX_ALIGN.ilog2();
            match data.op {
                Op::Call(callee) => module.functions.is_valid(callee),
                Op::GlobalAddr(global) => module.globals.is_valid(global),
                Op::SlotAddr(slot) => function.slots.is_valid(slot),
                Op::Asm(asm) => module.asms.is_valid(asm),
                Op::KernelIndex(index) => (index as usize) < module.kernels.len(),
                Op::Load(access) | Op::Store(access) => is_aligned(access),
                Op::Lanes(_) | Op::Shuffle(_) | Op::Splat | Op::Extract | Op::Insert | Op::Permute => false,
                Op::Reduce(_) | Op::MaskedLoad(_) | Op::MaskedStore(_) | Op::Gather { .. } | Op::Scatter { .. } => {
                    false
                }
                Op::Host | Op::Notify | Op::CallAddress => false,
                Op::SubGroupShuffle => data.ty == ochre_ir::Type::I32,
                op => !(op.is_literal() || op == Op::Param) || data.args.is_empty(),
            }
        }
    };
    let lists_what_exists = |block: &ochre_ir::BlockData| {
        has(module, block.position)
            && block.params.iter().chain(&block.body).all(exists)
            && block.end.uses().all(|value| exists(&value))
    };
    has(module, function.position)
        && function.params.iter().chain(&function.results).all(|ty| ty.lanes == 1)
        && function.slots.values().all(|slot| is_modest(slot.size, slot.align))
        && function.values.values().all(is_sound)
        && function.blocks.values().all(lists_what_exists)
}
