//! Replaces calls by copies of their callees.

use cranelift_entity::EntityRef;
use ochre_ir::{
    Block, BlockData, Edge, Function, Location, Op, Position, Replacements, Slot, Terminator, Value, Values,
};
use rustc_hash::FxHashMap;

/// Inlines each call for which `choose` gives a callee, which must be compact. The copies' own calls stay.
///
/// With `locations`, the copies' positions record the call that they were inlined into.
pub(crate) fn inline_calls<'a>(
    function: &mut Function,
    mut locations: Option<&mut Vec<Location>>,
    mut choose: impl FnMut(&Function, Block, Value) -> Option<&'a Function>,
) -> bool {
    let mut replacements = Replacements::new();
    let mut changed = false;
    for block in crate::walk::reachable(function) {
        if !function[block].body.iter().any(|&value| matches!(function[value].op, Op::Call(_))) {
            continue;
        }
        let (body, end) = (std::mem::take(&mut function[block].body), std::mem::take(&mut function[block].end));
        let (mut current, end_position) = (block, function[block].position);
        let mut inlined: Option<(Value, Values)> = None;
        for value in body {
            match (function[value].op, &inlined) {
                (Op::Result(index), Some((call, results))) if function[value].args[0] == *call => {
                    replacements.insert(value, results[index as usize]);
                    continue;
                }
                (Op::Call(_), _) => {
                    if let Some(callee) = choose(function, block, value) {
                        let mut trail = Trail::new(locations.as_deref_mut(), function[value].position);
                        inlined = Some((value, splice(function, &mut current, value, callee, &mut trail)));
                        changed = true;
                        continue;
                    }
                }
                _ => {}
            }
            function[current].body.push(value);
        }
        (function[current].end, function[current].position) = (end, end_position);
    }
    replacements.apply(function);
    changed
}

/// Gives the positions of one copy.
struct Trail<'a> {
    locations: Option<&'a mut Vec<Location>>,
    call: Position,
    copies: FxHashMap<Position, Position>,
}

impl<'a> Trail<'a> {
    fn new(locations: Option<&'a mut Vec<Location>>, call: Position) -> Trail<'a> {
        Trail { locations: locations.filter(|_| call != Position::NONE), call, copies: FxHashMap::default() }
    }

    fn position(&mut self, mut position: Position) -> Position {
        let Some(locations) = &mut self.locations else {
            return if position == Position::NONE { self.call } else { position };
        };
        let mut uncopied = Vec::new();
        while position != Position::NONE && !self.copies.contains_key(&position) {
            uncopied.push(position);
            position = locations[position.0 as usize - 1].inlined_at;
        }
        uncopied.into_iter().rfold(self.copies.get(&position).copied().unwrap_or(self.call), |inlined_at, old| {
            locations.push(Location { inlined_at, ..locations[old.0 as usize - 1] });
            *self.copies.entry(old).or_insert(Position(locations.len() as u32))
        })
    }
}

/// Copies the callee to the end of `current`, moves `current` to where the caller goes on, and gives the results.
fn splice(function: &mut Function, current: &mut Block, call: Value, callee: &Function, trail: &mut Trail) -> Values {
    let first_slot = function.slots.len();
    callee.slots.values().for_each(|slot| _ = function.slots.push(slot.clone()));
    // A compact function's parameters are its first values, and each value comes after its arguments.
    let mut values: Vec<Value> = function[call].args.to_vec();
    function.values.reserve(callee.values.len());
    for data in callee.values.values().skip(values.len()) {
        let mut data = data.clone();
        data.args.iter_mut().for_each(|arg| *arg = values[arg.index()]);
        if let Op::SlotAddr(slot) = &mut data.op {
            *slot = Slot::new(first_slot + slot.index());
        }
        data.position = trail.position(data.position);
        values.push(if data.op.is_literal() { function.literal(data.op, data.ty) } else { function.values.push(data) });
    }
    let copy = |value: &Value| values[value.index()];
    let entry = &callee[Function::ENTRY];
    function[*current].body.extend(entry.body.iter().map(copy));
    if let Terminator::Return(results) = &entry.end {
        return results.iter().map(copy).collect();
    }
    // The entry's copy is `current`, and its number goes to the block where the caller goes on.
    let (after, cold) = (function.add_block(), function[*current].cold);
    function[after].cold = cold;
    for (block, data) in &callee.blocks {
        let mut end = data.end.clone();
        end.uses_mut().for_each(|value| *value = copy(value));
        end.edges_mut().iter_mut().for_each(|edge| edge.block = Block::new(after.index() + edge.block.index()));
        if let Terminator::Return(args) = end {
            end = Terminator::Jump(Edge { block: after, args });
        }
        let position = trail.position(data.position);
        if block == Function::ENTRY {
            (function[*current].end, function[*current].position) = (end, position);
        } else {
            let (params, body) = (data.params.iter().map(copy).collect(), data.body.iter().map(copy).collect());
            function.blocks.push(BlockData {
                params,
                body,
                end,
                position,
                unroll: data.unroll,
                cold: cold || data.cold,
            });
        }
    }
    *current = after;
    callee.results.iter().map(|&ty| function.add_param(after, ty)).collect()
}
