//! Gives each bank of local memory its own copy of a look-up table.
//!
//! A cipher copies its tables to local memory, and a warp then reads them at 32 scattered places. Three or four of those
//! share a bank, and are served one after another. With a copy for each bank, every look-up takes one turn:
//!
//! ```c
//! s[i] = table[i];        becomes        for (r = 0; r < 32; r++) s[i][(lane + r) % 32] = table[i];
//! y = s[x & 255];                        y = s[x & 255][lane];
//! ```
//!
//! That is right if all copies of a word always agree, which holds where:
//!
//! - the array's address goes nowhere but to plain loads and stores of whole words, in the kernel's entry;
//! - its one store copies a word of unchanging memory to the same index, so work-items that race store the same value.
//!
//! The copies leave room for one block on a multiprocessor. So this is done only for large blocks with many look-ups.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{Address, ControlFlow, Seeds, Shape, Shapes, Spread, Sum, instructions, split_constant};
use ochre_ir::{Binary, Builder, Cast, Function, GlobalId, Id, Module, Op, Space, Type, Value};
use rustc_hash::FxHashSet;

use crate::Machine;

/// A block of this size keeps a multiprocessor busy by itself.
const LEAST_THREADS: u32 = 512;
/// So many scattered reads in loops save more, in one round, than the copies take to fill.
const LEAST_LOOK_UPS: usize = 128;

#[derive(Clone, Default)]
struct Table {
    accesses: Vec<Value>,
    is_unfit: bool,
    /// The addresses in loops that differ between threads, without their constants.
    look_ups: FxHashSet<Value>,
}

/// The kernel with as many of its tables copied as fit, if that is worth it in blocks of this size.
pub fn copy_tables(module: &Module, threads: u32, machine: &Machine) -> Option<Module> {
    (threads >= LEAST_THREADS).then_some(())?;
    let entry = module.kernels[0].entry;
    let tables = find_tables(module, machine)?;
    let locals = module.globals.values().filter(|global| global.space == Space::Local);
    let mut room = machine.local_bytes.checked_sub(locals.map(|global| global.size + global.align).sum())?;
    let mut chosen = Vec::from_iter(tables.iter().filter(|(_, table)| !table.is_unfit && !table.look_ups.is_empty()));
    chosen.sort_by_key(|(_, table)| std::cmp::Reverse(table.look_ups.len()));
    let banks = u64::from(machine.warp_size);
    chosen.retain(|&(id, _)| room.checked_sub(module.globals[id].size * (banks - 1)).map(|left| room = left).is_some());
    if chosen.iter().map(|(_, table)| table.look_ups.len()).sum::<usize>() < LEAST_LOOK_UPS {
        return None;
    }
    let mut module = module.clone();
    chosen.iter().for_each(|&(id, _)| module.globals[id].size *= banks);
    let accesses = chosen.iter().flat_map(|(_, table)| table.accesses.iter().copied()).collect();
    rewrite(&mut module.functions[entry], &accesses, machine);
    ochre_opt::simplify(&mut module.functions[entry]);
    ochre_opt::compact(&mut module.functions[entry]);
    Some(module)
}

/// `None` for a kernel with `local` arguments, whose size is not known.
fn find_tables(module: &Module, machine: &Machine) -> Option<SecondaryMap<GlobalId, Table>> {
    let (entry, mut tables) = (module.kernels[0].entry, SecondaryMap::<GlobalId, Table>::new());
    for (id, function) in &module.functions {
        for data in function.values.values().filter(|data| data.ty.space() == Some(Space::Local)) {
            match data.op {
                Op::Argument(_) => return None,
                Op::GlobalAddr(global) => tables[global].is_unfit |= id != entry,
                _ => {}
            }
        }
    }
    tables.keys().next()?;
    let function = &module.functions[entry];
    let (flow, mut seeds) = (ControlFlow::new(function), Seeds::new(machine.warp_size as u16, Spread::LANES));
    for value in
        instructions(function).into_iter().filter(|&it| matches!(function[it].op, Op::Id(Id::Local | Id::Global, _)))
    {
        seeds.given[value] = Some(Shape::VARYING);
    }
    let shapes = Shapes::of_linear(function, &flow.cfg, &seeds);
    let (mut owners, mut stores) =
        (SecondaryMap::<Value, Option<GlobalId>>::new(), SecondaryMap::<GlobalId, u32>::new());
    for &block in flow.cfg.order() {
        for &value in &function[block].body {
            let data = &function[value];
            if let (Op::GlobalAddr(id), Some(Space::Local)) = (data.op, data.ty.space()) {
                owners[value] = Some(id);
            }
            for (index, &pointer) in data.args.iter().enumerate() {
                let Some(id) = owners[pointer] else { continue };
                let table = &mut tables[id];
                match (data.op, index) {
                    (Op::PtrAdd, 0) => owners[value] = Some(id),
                    (Op::Load(_) | Op::Store(_), 0) if is_whole_word(function, value, machine) => {
                        table.accesses.push(value);
                        if data.op.has_effect() {
                            stores[id] += 1;
                            table.is_unfit |= stores[id] > 1 || !copies_same_index(function, value);
                        } else if flow.loops.innermost(block).is_some() && !shapes[pointer].is_uniform() {
                            table.look_ups.insert(split_constant(function, pointer).0);
                        }
                    }
                    _ => table.is_unfit = true,
                }
            }
        }
        function[block].end.uses().filter_map(|value| owners[value]).for_each(|id| tables[id].is_unfit = true);
    }
    Some(tables)
}

fn is_whole_word(function: &Function, access: Value, machine: &Machine) -> bool {
    let (data, word) = (&function[access], machine.bank_bytes as i64);
    let Address { root, offset } = Address::of(function, data.args[0]);
    let ty = data.args.get(1).map_or(data.ty, |&stored| function.ty(stored));
    matches!(data.op, Op::Load(access) | Op::Store(access) if !access.volatile)
        && ty.bytes() == machine.bank_bytes
        && matches!(function[root].op, Op::GlobalAddr(_))
        && offset.terms.iter().map(|term| term.scale).chain([offset.constant]).all(|bytes| bytes % word == 0)
}

fn copies_same_index(function: &Function, store: Value) -> bool {
    let [to, source] = [0, 1].map(|index| function[store].args[index]);
    let Op::Load(access) = function[source].op else { return false };
    let (to, from) = (Address::of(function, to), Address::of(function, function[source].args[0]));
    let is_fixed = access.invariant || function.ty(from.root).space() == Some(Space::Constant);
    is_fixed && matches!(function[from.root].op, Op::GlobalAddr(_) | Op::Argument(_)) && to.offset == from.offset
}

fn rewrite(function: &mut Function, accesses: &FxHashSet<Value>, machine: &Machine) {
    let banks = u64::from(machine.warp_size);
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function[block].body) {
            if !accesses.contains(&value) {
                function[block].body.push(value);
                continue;
            }
            let (data, Address { root, offset }) =
                (function[value].clone(), Address::of(function, function[value].args[0]));
            let mut builder = Builder { position: data.position, function, block };
            let in_copy = |builder: &mut Builder, turn: u64| {
                let id = builder.emit(Op::Id(Id::Local, 0), Type::I64, &[]);
                let bank = builder.binary_with_constant(Binary::Add, id, turn);
                let bank = builder.binary_with_constant(Binary::And, bank, banks - 1);
                let bytes = builder.binary_with_constant(Binary::Mul, bank, machine.bank_bytes);
                let start = builder.ptr_add(root, bytes);
                add_scaled(builder, start, &offset, banks as i64)
            };
            for turn in (1..banks).filter(|_| data.op.has_effect()) {
                let pointer = in_copy(&mut builder, turn);
                builder.emit(data.op, data.ty, &[pointer, data.args[1]]);
            }
            function[value].args[0] = in_copy(&mut builder, 0);
            function[block].body.push(value);
        }
    }
}

fn add_scaled(builder: &mut Builder, pointer: Value, offset: &Sum, factor: i64) -> Value {
    let base = offset.terms.iter().fold(pointer, |pointer, term| {
        let extension = if term.zero_extends { Cast::ZExt } else { Cast::SExt };
        let is_wide = builder.ty(term.value) == Type::I64;
        let wide = if is_wide { term.value } else { builder.cast(extension, Type::I64, term.value) };
        let bytes = builder.binary_with_constant(Binary::Mul, wide, term.scale.wrapping_mul(factor) as u64);
        builder.ptr_add(pointer, bytes)
    });
    builder.offset(base, offset.constant.wrapping_mul(factor))
}
