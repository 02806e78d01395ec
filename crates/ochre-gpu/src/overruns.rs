//! Makes room for a `local` array that the kernel is sure to overrun.
//!
//! Programs size such an array by the group that they chose for an unknown platform, and index it as if a warp were whole:
//!
//! ```c
//! local uint s[64 * 8];                  // 2 KB, for a group of 8
//! s[63 * 32 + get_local_id(0)] = x;      // never under 8,064 bytes in
//! ```
//!
//! That would fault the GPU for the rest of the process. Here the array grows to the power of two that holds every access
//! whose *least* offset lies past its end. A valid program runs no such access, and a larger array changes none of its
//! results. `ochre check` still reports the overrun.

use ochre_ir::analysis::{Address, ControlFlow, Term, instructions};
use ochre_ir::launch::Facts;
use ochre_ir::{Module, Op, Space};
use ochre_opt::Ranges;

use crate::Machine;

pub fn make_room_for_overruns(module: &mut Module, facts: &Facts, machine: &Machine) {
    let function = &module.functions[module.kernels[0].entry];
    let has_local_arguments =
        function.values.values().any(|it| matches!(it.op, Op::Argument(_)) && it.ty.space() == Some(Space::Local));
    let locals = module.globals.values().filter(|global| global.space == Space::Local);
    let mut total = locals.map(|global| global.size).fold(0, u64::saturating_add);
    // With local arguments, nothing here knows how much memory is left.
    if total == 0 || has_local_arguments {
        return;
    }
    let flow = ControlFlow::new(function);
    let ranges = Ranges::new(function, &flow.cfg, &flow.dominators, facts);
    let least = |term: &Term| {
        let range = ranges.of(function, term.value);
        (term.scale > 0 && range.is_non_negative()).then(|| range.min.checked_mul(term.scale))?
    };
    for access in instructions(function).into_iter().filter(|&it| matches!(function[it].op, Op::Load(_) | Op::Store(_)))
    {
        let Address { root, offset } = Address::of(function, function[access].args[0]);
        let Op::GlobalAddr(id) = function[root].op else { continue };
        let start = offset.terms.iter().try_fold(offset.constant, |sum, term| sum.checked_add(least(term)?));
        let array = &mut module.globals[id];
        let Some(start) = start.and_then(|start| u64::try_from(start).ok()).filter(|&start| start >= array.size) else {
            continue;
        };
        let added = (start + 1).next_power_of_two() - array.size;
        if array.space == Space::Local && total.saturating_add(added) <= machine.merged_local_bytes {
            (array.size, total) = (array.size + added, total + added);
        }
    }
}
