//! Fills a warp with several small work-groups.
//!
//! A block of 8 threads leaves three quarters of its warp idle, and a multiprocessor holds only so many blocks. So a block
//! gets further rows of threads along its third dimension, and each row runs a group of its own:
//!
//! ```text
//! group = block * rows + row            where `rows` is what the launch needs, and other rows return at once
//! ```
//!
//! The groups of a warp take turns wherever their paths part. So only launches with more groups than the GPU can hold
//! are packed, and no more tightly than that takes. It is sound, provided that:
//!
//! - no work-item waits for another: there is no barrier, sub-group function, inline assembly or loop that polls;
//! - each group has its own `local` variables ([`places`]), and there is no `local` argument;
//! - no callee asks for an id or a `local` variable's address, since only the entry is rewritten.

mod places;

use ochre_ir::analysis::instructions;
use ochre_ir::edit::{Edit, rewrite, run_only_if};
use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Binary, Builder, Cast, Compare, Function, Id, IrStage, Module, Op, Type, Value, debug_verify};

use crate::merge::is_local_object;
use crate::{Form, Machine, Packing, Schedule, polls};

/// The packing for a launch of groups of this size, if one would put several into a warp.
pub fn packing(local_size: [u32; 3], machine: &Machine) -> Option<Packing> {
    let rows = machine.warp_size / local_size.iter().product::<u32>();
    (rows > 1 && local_size[2] == 1).then_some(Packing { rows, enough_blocks: machine.resident_blocks() })
}

/// The packed form of a specialised kernel, if it has one. If `always`, it packs launches of any size.
pub fn pack(module: &Module, facts: &Facts, machine: &Machine, always: bool) -> Option<Form> {
    let (entry, packing) = (module.kernels[0].entry, packing(facts.local_size()?, machine)?);
    let packing = if always { Packing { enough_blocks: 1, ..packing } } else { packing };
    let groups =
        |dim: u32| Some(facts.read(Header::END_GROUP + 8 * dim, 8)? - facts.read(Header::FIRST_GROUP + 8 * dim, 8)?);
    let is_idle = (|| Some(packing.rows_for([groups(0)?, groups(1)?, groups(2)?]) == 1))() == Some(true);
    let is_unfit = |(id, function): (_, &Function)| {
        instructions(function).into_iter().map(|value| &function[value]).any(|data| match data.op {
            Op::Id(..) => id != entry,
            _ if is_local_object(data) => id != entry || matches!(data.op, Op::Argument(_)),
            op => op.is_convergent(),
        })
    };
    if is_idle || module.functions.iter().any(is_unfit) || polls::may_wait(module) {
        return None;
    }

    let mut module = module.clone();
    let strides = places::make_room(&mut module, facts, packing.rows, machine)?;
    let function = &mut module.functions[entry];
    let (old, mut place) = (function.values.len(), None);
    run_only_if(function, |builder| place.insert(Place::new(builder, facts, packing)).exists);
    let Place { row, shift, .. } = place.expect("the condition has been emitted");
    let [width, ..] = facts.local_size()?;
    rewrite(function, |builder, value| {
        let (op, ty) = (builder.function[value].op, builder.ty(value));
        let moved = |builder: &mut Builder, by: Binary, amount: Value| {
            let unmoved = builder.emit(op, ty, &[]);
            let moved = builder.binary(by, unmoved, amount);
            Edit::Replace(if facts.small_range { in_32_bits(builder, moved) } else { moved })
        };
        match op {
            _ if value.as_u32() as usize >= old => Edit::Keep,
            Op::Id(Id::Local | Id::Global, 2) => moved(builder, Binary::Sub, row),
            Op::Id(Id::Group, 0) => moved(builder, Binary::Add, shift),
            Op::Id(Id::Global, 0) => {
                let items = builder.binary_with_constant(Binary::Mul, shift, width.into());
                moved(builder, Binary::Add, items)
            }
            Op::GlobalAddr(variable) if strides[variable] > 0 => {
                let (first, bytes) =
                    (builder.emit(op, ty, &[]), builder.binary_with_constant(Binary::Mul, row, strides[variable]));
                Edit::Replace(builder.ptr_add(first, bytes))
            }
            _ => Edit::Keep,
        }
    });
    ochre_opt::compact(function);
    debug_verify(function, IrStage::WorkItem, "pack");
    let schedule = Schedule { packing: Some(packing), ..Schedule::PLAIN };
    Some(Form { schedule, module, facts: facts_on_hardware(facts, packing) })
}

/// Where a thread's group is. The numbers are `I64`.
#[derive(Clone, Copy)]
struct Place {
    row: Value,
    /// From the group that the block would run, if it were not packed, to the thread's.
    shift: Value,
    exists: Value,
}

impl Place {
    /// Works out [`Packing::rows_for`] as the host does.
    fn new(builder: &mut Builder, facts: &Facts, packing: Packing) -> Place {
        let mut field = |offset| match facts.read(offset, 8) {
            Some(known) => builder.constant(Type::I64, known),
            None => builder.launch_field(Type::I64, offset),
        };
        let firsts = [0, 8, 16].map(|dim| field(Header::FIRST_GROUP + dim));
        let ends = [0, 8, 16].map(|dim| field(Header::END_GROUP + dim));
        let [across, down, deep] = [0, 1, 2].map(|dim| builder.binary(Binary::Sub, ends[dim], firsts[dim]));
        let layer = builder.binary(Binary::Mul, across, down);
        let all = builder.binary(Binary::Mul, layer, deep);
        let all = builder.binary_with_constant(Binary::UMin, all, packing.full_load());
        let all = builder.cast(Cast::Trunc, Type::I32, all);
        let rounded = builder.binary_with_constant(Binary::Add, all, (packing.enough_blocks - 1).into());
        let rows = builder.binary_with_constant(Binary::UDiv, rounded, packing.enough_blocks.into());
        let rows = builder.cast(Cast::ZExt, Type::I64, rows);

        let [row, unpacked] = [Op::Id(Id::Local, 2), Op::Id(Id::Group, 0)].map(|id| builder.emit(id, Type::I64, &[]));
        let block = builder.binary(Binary::Sub, unpacked, firsts[0]);
        let start = builder.binary(Binary::Mul, block, rows);
        let group = builder.binary(Binary::Add, start, row);
        let [is_used, is_inside] = [(row, rows), (group, across)].map(|(a, b)| builder.compare(Compare::ULt, a, b));
        Place {
            row,
            shift: builder.binary(Binary::Sub, group, block),
            exists: builder.binary(Binary::And, is_used, is_inside),
        }
    }
}

fn in_32_bits(builder: &mut Builder, id: Value) -> Value {
    let narrow = builder.cast(Cast::Trunc, Type::I32, id);
    builder.cast(Cast::ZExt, Type::I64, narrow)
}

fn facts_on_hardware(facts: &Facts, packing: Packing) -> Facts {
    let depth = Header::LOCAL_SIZE + 8;
    let mut changed = Facts::default();
    (changed.small_range, changed.buffers) = (facts.small_range, facts.buffers.clone());
    for (offset, bytes) in facts.fixed() {
        let mut bytes = bytes.to_vec();
        if let Some(field) = depth.checked_sub(offset).and_then(|at| bytes.get_mut(at as usize..at as usize + 4)) {
            field.copy_from_slice(&packing.rows.to_le_bytes());
        }
        changed.fix(offset, &bytes);
    }
    changed
}
