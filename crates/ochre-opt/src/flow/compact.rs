//! Renumbers a function, leaving out all that is no longer part of it.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use ochre_ir::analysis::Cfg;
use ochre_ir::{Block, Function, Op, Slot, Value, ValueData};

/// Afterwards the arenas hold only what is in use, blocks are in reverse postorder, and every value has a higher
/// number than its arguments. A block that only cold blocks lead to becomes cold.
pub fn compact(function: &mut Function) {
    let cfg = Cfg::new(function);
    let (params, results) = (std::mem::take(&mut function.params), std::mem::take(&mut function.results));
    let mut new = Function::declare(std::mem::take(&mut function.name), function.linkage, params, results);
    (new.inline, new.position) = (function.inline, function.position);
    new.lane_lists = std::mem::take(&mut function.lane_lists);
    new.blocks.reserve(cfg.order().len());
    new.values.reserve(cfg.order().iter().map(|&block| function[block].body.len() * 5 / 4 + 2).sum());
    let mut values: SecondaryMap<Value, PackedOption<Value>> = SecondaryMap::new();
    values.resize(function.values.len());
    let mut slots: SecondaryMap<Slot, PackedOption<Slot>> = SecondaryMap::new();
    let renamed = |block: Block| Block::from_u32(cfg.rank(block) as u32);
    for &block in cfg.order() {
        let mut data = std::mem::take(&mut function[block]);
        let mut earlier = cfg.predecessors(block).iter().filter(|edge| cfg.rank(edge.0) < cfg.rank(block));
        data.cold |= block != Function::ENTRY && earlier.all(|edge| new[renamed(edge.0)].cold);
        for value in data.params.iter_mut().chain(&mut data.body) {
            let old = &mut function[*value];
            let mut moved = ValueData { args: std::mem::take(&mut old.args), ..*old };
            moved.args.iter_mut().for_each(|arg| *arg = rename(function, &mut new, &mut values, *arg));
            if let Op::SlotAddr(slot) = &mut moved.op {
                let kept = slots[*slot].expand().unwrap_or_else(|| new.slots.push(function.slots[*slot].clone()));
                slots[std::mem::replace(slot, kept)] = kept.into();
            }
            let id = new.values.push(moved);
            values[std::mem::replace(value, id)] = id.into();
        }
        data.end.uses_mut().for_each(|value| *value = rename(function, &mut new, &mut values, *value));
        data.end.edges_mut().iter_mut().for_each(|edge| edge.block = renamed(edge.block));
        new.blocks.push(data);
    }
    *function = new;
}

fn rename(
    old: &Function,
    new: &mut Function,
    values: &mut SecondaryMap<Value, PackedOption<Value>>,
    value: Value,
) -> Value {
    values[value].expand().unwrap_or_else(|| {
        assert!(old[value].op.is_literal(), "{value} of '{}' is used before it is defined", new.name);
        let literal = new.literal(old[value].op, old.ty(value));
        values[value] = literal.into();
        literal
    })
}
