//! Estimates the registers that a thread needs, and from them the largest group that runs without spilling.
//!
//! A value counts from its definition to its last use, in an order that keeps each loop together, and to the end of any
//! loop that uses it without defining it. An estimate is enough: it only advises the program, and larger groups run too.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::ControlFlow;
use ochre_ir::{Function, Module, Op, Space, Type, Value};

use crate::Machine;

/// A power of two, and no less than a group in which each thread has all the registers that it can name.
pub fn largest_good_group(module: &Module, machine: &Machine) -> u32 {
    let registers = module.functions.values().map(registers).max().unwrap_or(0);
    machine.registers_per_group / registers.clamp(1, machine.registers_per_thread).next_power_of_two()
}

fn registers(function: &Function) -> u32 {
    let flow = ControlFlow::new(function);
    let (loops, defining_blocks) = (&flow.loops, flow.defining_blocks(function));
    let (mut ends, mut count) = (SecondaryMap::new(), 0);
    for &block in loops.order() {
        count += function[block].body.len() + 1;
        ends[block] = count;
    }
    let mut lives: SecondaryMap<Value, (usize, usize)> = SecondaryMap::new();
    for &block in loops.order() {
        let (data, start) = (&function[block], ends[block] - function[block].body.len() - 1);
        data.params.iter().for_each(|&param| lives[param] = (start, start));
        (start..).zip(&data.body).for_each(|(at, &value)| lives[value] = (at, at));
        let args =
            (start..).zip(&data.body).flat_map(|(at, &user)| function[user].args.iter().map(move |&arg| (at, arg)));
        for (at, value) in args.chain(data.end.uses().map(|value| (ends[block] - 1, value))) {
            let around = std::iter::successors(loops.innermost(block), |&inner| loops.parent(inner));
            let outermost = around.take_while(|&of| !loops.contains(of, defining_blocks[value])).last();
            let last = outermost.and_then(|of| loops.blocks(of).last()).map_or(at, |&last| ends[last]);
            lives[value].1 = lives[value].1.max(last);
        }
    }
    let mut changes = vec![0i64; count + 1];
    for (value, &(start, end)) in lives.iter().filter(|&(value, _)| takes_registers(function, value)) {
        let words = function.ty(value).bytes().div_ceil(4) as i64;
        changes[start] += words;
        changes[end] -= words;
    }
    changes.iter().fold((0, 0), |(live, most), change| (live + change, most.max(live + change))).1 as u32
}

/// Arguments are operands in place, and an address with a constant offset shares its base's registers.
fn takes_registers(function: &Function, value: Value) -> bool {
    let data = &function[value];
    match data.op {
        Op::Launch | Op::Argument(_) | Op::GlobalAddr(_) | Op::SlotAddr(_) => false,
        Op::Load(_) => function.ty(data.args[0]).space() != Some(Space::Launch),
        Op::PtrAdd => function.as_constant(data.args[1]).is_none(),
        op => !op.is_literal() && data.ty != Type::BOOL && data.ty != Type::VOID,
    }
}
