//! Turns the plain variables of a function into values, so that they need no records in memory.
//!
//! Unlike the optimiser's promotion this hides nothing: it leaves alone a slot that any access could fault on, and it
//! remembers which variable each undefined value belongs to.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::Cfg;
use ochre_ir::ssa::Variables;
use ochre_ir::{Function, Op, Replacements, Slot, Subscript, Type, Value};
use rustc_hash::FxHashMap;

pub(super) struct Prepared {
    pub function: Function,
    /// What variables hold before they are set.
    pub unset: BTreeMap<Value, Slot>,
    /// By their steps.
    pub subscripts: FxHashMap<Value, Subscript>,
}

/// The type that a load or store moves.
pub(super) fn moved_type(function: &Function, access: Value) -> Type {
    function[access].args.get(1).map_or(function.ty(access), |&stored| function.ty(stored))
}

/// A pointer as a base and a constant number of bytes.
pub(super) fn split_offset(function: &Function, mut pointer: Value) -> (Value, i64) {
    let mut offset = 0i64;
    while let (Op::PtrAdd, &[base, step]) = (function[pointer].op, &function[pointer].args[..])
        && let Some(step) = function.as_constant(step)
    {
        (pointer, offset) = (base, offset.wrapping_add(step as i64));
    }
    (pointer, offset)
}

fn place(function: &Function, pointer: Value) -> Option<(Slot, u64)> {
    let (base, offset) = split_offset(function, pointer);
    if let Op::SlotAddr(slot) = function[base].op { Some((slot, offset as u64)) } else { None }
}

/// For each slot that can become values: the offsets and types of its parts.
fn parts(function: &Function, cfg: &Cfg) -> SecondaryMap<Slot, Option<BTreeMap<u64, Type>>> {
    let mut parts: SecondaryMap<Slot, Option<BTreeMap<u64, Type>>> = SecondaryMap::new();
    function.slots.keys().for_each(|slot| parts[slot] = Some(BTreeMap::new()));
    for block in cfg.order().iter().map(|&block| &function[block]) {
        block.end.uses().filter_map(|value| place(function, value)).for_each(|(slot, _)| parts[slot] = None);
        for &value in &block.body {
            for (at, &arg) in function[value].args.iter().enumerate() {
                let Some((slot, offset)) = place(function, arg) else { continue };
                let is_plain = match function[value].op {
                    Op::PtrAdd => place(function, value).is_some(),
                    Op::Load(access) | Op::Store(access) if at == 0 && !access.volatile => {
                        let ty = moved_type(function, value);
                        offset.checked_add(ty.bytes()).is_some_and(|end| end <= function.slots[slot].size)
                            && offset.is_multiple_of(access.align())
                            && parts[slot].as_mut().is_some_and(|parts| *parts.entry(offset).or_insert(ty) == ty)
                    }
                    _ => false,
                };
                if !is_plain {
                    parts[slot] = None;
                }
            }
        }
    }
    for subscript in &function.subscripts {
        let step = function[subscript.step].args.get(1).and_then(|&step| function.as_constant(step));
        let is_outside = step.is_some_and(|step| step >= u64::from(subscript.length) * subscript.element_size);
        if is_outside && let Some((slot, _)) = place(function, subscript.step) {
            parts[slot] = None;
        }
    }
    for of_slot in parts.values_mut() {
        of_slot.take_if(|all| all.iter().zip(all.keys().skip(1)).any(|((start, ty), next)| start + ty.bytes() > *next));
    }
    parts
}

pub(super) fn promote(source: &Function) -> Prepared {
    let (mut function, cfg) = (source.clone(), Cfg::new(source));
    let parts = parts(source, &cfg);
    let (mut variables, mut by_place, mut unset) = (Variables::new(), FxHashMap::default(), BTreeMap::new());
    for (slot, (&offset, &ty)) in parts.iter().flat_map(|(slot, all)| all.iter().flatten().map(move |it| (slot, it))) {
        let (variable, first) = (variables.declare(ty), function.add_value(Op::Undef, ty, &[]));
        variables.define(Function::ENTRY, variable, first);
        by_place.insert((slot, offset), variable);
        unset.insert(first, slot);
    }
    let promoted = |pointer: Value| place(source, pointer).filter(|&(slot, _)| parts[slot].is_some());
    let mut replacements = Replacements::new();
    for &block in cfg.order() {
        function[block].body.clear();
        for &value in &source[block].body {
            let data = &source[value];
            match (data.op, data.args.first().and_then(|&pointer| promoted(pointer))) {
                (Op::Load(_), Some(place)) => {
                    replacements.insert(value, variables.read(&mut function, block, by_place[&place]))
                }
                (Op::Store(_), Some(place)) => {
                    variables.define(block, by_place[&place], replacements.get(data.args[1]))
                }
                _ if promoted(value).is_some() => {}
                _ => function[block].body.push(value),
            }
        }
    }
    replacements.apply(&mut function);
    variables.finish(&mut function);
    Prepared { function, unset, subscripts: source.subscripts.iter().map(|it| (it.step, *it)).collect() }
}
