//! Tells the assembler how many threads will share a multiprocessor's registers.

use ochre_gpu::{Among, Form, Machine};
use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Module, Op, Space};
use ochre_llvm::Gpu;

use crate::target::{LEAST_BLOCK_SLOTS, RESERVED_SHARED_BYTES, SCHEDULERS};

/// A thread may spill so many bytes for the sake of more threads beside it.
const HARMLESS_SPILLS: u32 = 32;
/// Where only more threads help, it may spill another byte for so many of its instructions.
const INSTRUCTIONS_PER_SPILL: u32 = 8;

/// So many blocks should share a multiprocessor, unless a thread would then spill more than so many bytes.
pub struct Crowd {
    pub blocks: u32,
    pub spills: u32,
}

/// The sizes of block to assemble a form for. Code that any block can run has only 64 registers, so small blocks get
/// code of their own.
pub fn tiers(form: &Form, machine: &Machine) -> Vec<u32> {
    if let Some(size) = form.facts.local_size() {
        return vec![size.iter().product()];
    }
    let good = ochre_gpu::largest_good_group(&form.module, machine).min(Gpu::MAX_GROUP_SIZE);
    let mut sizes = vec![machine.registers_per_group / machine.registers_per_thread, good, Gpu::MAX_GROUP_SIZE];
    sizes.dedup();
    sizes
}

/// The blocks that a multiprocessor holds at once, if the range or their local memory makes them so few that each thread
/// can have 64 registers or more. The assembler sees neither.
pub fn few_blocks(facts: &Facts, threads: u32, dynamic_local_bytes: u32, machine: &Machine) -> Option<u32> {
    let groups =
        |dim: u32| Some(facts.read(Header::END_GROUP + 8 * dim, 8)? - facts.read(Header::FIRST_GROUP + 8 * dim, 8)?);
    let grid = (0..3).try_fold(1, |blocks: u64, dim| blocks.checked_mul(groups(dim)?));
    let by_range = grid.map(|blocks| blocks.div_ceil(machine.multiprocessors.into()));
    let by_memory = machine.local_bytes.checked_div(dynamic_local_bytes.into());
    let blocks = u32::try_from(by_range.into_iter().chain(by_memory).min()?).ok()?.max(1);
    let fit = Gpu::MAX_GROUP_SIZE / threads.next_multiple_of(machine.warp_size);
    (blocks <= fit.min(LEAST_BLOCK_SLOTS)).then_some(blocks)
}

/// For a kernel that only more threads can speed up: the blocks that its local memory lets share a multiprocessor, if
/// each thread can then have 64 registers or more. The assembler would give it all that it can use, and so fewer blocks.
pub fn crowd(module: &Module, threads: u32, machine: &Machine) -> Option<Crowd> {
    let variables = module.globals.values().filter(|global| global.space == Space::Local);
    let bytes = variables.map(|global| global.size).sum::<u64>() + u64::from(RESERVED_SHARED_BYTES);
    let (warps, blocks) = (threads.div_ceil(machine.warp_size), (machine.local_bytes / bytes) as u32);
    // Each scheduler has its own registers.
    let blocks = blocks * warps / SCHEDULERS * SCHEDULERS / warps;
    let is_in_reach = (1..=Gpu::MAX_GROUP_SIZE / machine.warp_size).contains(&(blocks * warps));
    let spills = HARMLESS_SPILLS + ochre_gpu::instructions(module) as u32 / INSTRUCTIONS_PER_SPILL;
    (is_in_reach && ochre_gpu::chases_local_memory(module)).then_some(Crowd { blocks, spills })
}

/// For groups that share a block and wait at its barriers: the blocks that leave each thread half of the registers that it
/// can name. The assembler would take a few more, and so leave the multiprocessor idle at each barrier of its one block.
pub fn pair(form: &Form, threads: u32, machine: &Machine) -> Option<Crowd> {
    let blocks = machine.registers_per_group / (machine.registers_per_thread / 2) / threads;
    let waits =
        || form.module.functions.values().flat_map(|it| it.values.values()).any(|it| matches!(it.op, Op::Barrier(_)));
    let is_merged = form.schedule.among == Among::Groups && form.schedule.copies() > 1;
    (is_merged && blocks == 2 && waits() && ochre_gpu::largest_good_group(&form.module, machine) < Gpu::MAX_GROUP_SIZE)
        .then_some(Crowd { blocks, spills: HARMLESS_SPILLS })
}
