//! Gives each of a warp's groups its own place in the `local` variables.
//!
//! As a rule the copies follow each other. But a table for each work-item is often laid out with a bank for each lane, and
//! a small group then uses only the first few banks of every row. The other groups go into the rest, which takes no memory:
//!
//! ```c
//! local uint s[64 * 32];
//! s[i * 32 + get_local_id(0)]            // 8 work-items use 32 bytes of every 128
//! ```
//!
//! That needs all of the variable's accesses in sight, and each of them proved to stay within its part of a row.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{Address, ControlFlow, Term, instructions};
use ochre_ir::launch::Facts;
use ochre_ir::{Function, GlobalId, Module, Op, Space, Value};
use ochre_opt::Ranges;

use crate::Machine;

/// Enlarges the variables for so many groups, and gives the bytes from one group's place in each to the next one's.
/// `None` if a multiprocessor would then hold fewer blocks.
pub fn make_room(
    module: &mut Module,
    facts: &Facts,
    groups: u32,
    machine: &Machine,
) -> Option<SecondaryMap<GlobalId, u64>> {
    let row = machine.bank_bytes * u64::from(machine.warp_size);
    let part = row / u64::from(groups.next_power_of_two());
    let reach = reach_in_rows(&module.functions[module.kernels[0].entry], facts, row);
    let (mut strides, mut before, mut after) = (SecondaryMap::new(), 0u64, 0u64);
    for (id, variable) in module.globals.iter_mut().filter(|(_, global)| global.space == Space::Local) {
        let rows = variable.size.checked_next_multiple_of(row.max(variable.align))?;
        before = before.checked_add(rows)?;
        (strides[id], variable.size) = if reach.as_ref().is_some_and(|reach| reach[id] <= part) {
            (part, rows)
        } else {
            // The same offset of different groups lies in different banks. Programs count on the widest alignment.
            let stride = rows + part.max(variable.align).max(machine.widest_access_bytes) % row;
            (stride, stride.checked_mul(groups.into())?)
        };
        after = after.checked_add(variable.size)?;
    }
    (after <= before.max(machine.local_bytes / u64::from(machine.blocks_per_multiprocessor))).then_some(strides)
}

/// For each variable, how many bytes at the start of a row its accesses may touch. `None` if one is out of sight.
fn reach_in_rows(function: &Function, facts: &Facts, row: u64) -> Option<SecondaryMap<GlobalId, u64>> {
    let flow = ControlFlow::new(function);
    let ranges = Ranges::new(function, &flow.cfg, &flow.dominators, facts);
    let is_local = |value: Value| function.ty(value).space() == Some(Space::Local);
    if flow.cfg.order().iter().any(|&block| function[block].end.uses().any(is_local)) {
        return None;
    }
    // The most that a term adds to an offset, in a row. Its bits that are not known to be 0 are taken to be 1.
    let most = |term: &Term| {
        let lost_bits = term.scale.trailing_zeros().min(row.ilog2());
        let low_bits = !ranges.of(function, term.value).zeros & ((row >> lost_bits) - 1);
        low_bits * (term.scale as u64 % row)
    };
    let mut reach = SecondaryMap::<GlobalId, u64>::new();
    for data in instructions(function).into_iter().map(|value| &function[value]) {
        let bytes = match data.op {
            Op::Load(access) => data.ty.bytes().max(access.align()),
            Op::Store(access) if !is_local(data.args[1]) => function.ty(data.args[1]).bytes().max(access.align()),
            Op::PtrAdd => continue,
            _ if data.args.iter().any(|&arg| is_local(arg)) => return None,
            _ => continue,
        };
        if is_local(data.args[0]) {
            let Address { root, offset } = Address::of(function, data.args[0]);
            let Op::GlobalAddr(id) = function[root].op else { return None };
            let start = offset.constant as u64 % row + offset.terms.iter().map(most).sum::<u64>();
            reach[id] = reach[id].max(start + bytes);
        }
    }
    Some(reach)
}
