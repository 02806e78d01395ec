//! Shares long runs of integer work, such as a hash, between the two units that can do it.
//!
//! A scheduler starts one instruction a cycle, but its *logic unit* takes one only every other cycle, and that unit has
//! all bitwise operations, shifts and additions. The *multiplier* is as fast, and NVIDIA's assembler leaves it mostly
//! idle, because it joins two additions in one instruction of the logic unit. So some additions are written as products:
//!
//! ```text
//! a + b        becomes        a * one + b        where `one` is a 1 that the assembler cannot see
//! ```
//!
//! Any choice of them is right. A block gets as many as shorten its time, if its logic unit is what bounds that time.
//! Shifts, rotations and 64-bit sums are left alone: the wide products that they would need take longer than they save.
//! This comes last, as no pass of LLVM's understands the new form.

use rustc_hash::FxHashMap;

use crate::bindings::{Emitter, Instruction, Opcode::*, Val};

/// NVIDIA's table of throughputs has these two units up to here.
pub const LAST_ARCHITECTURE: u32 = 90;
/// Blocks with fewer turns of the logic unit are bound by latency or by memory, and products shorten neither.
const LEAST_LOGIC: f64 = 40.0;
const CYCLES_OF_A_TURN: f64 = 2.0;
/// Four schedulers share one path to memory, and a scattered access takes it about three times.
const CYCLES_OF_AN_ACCESS: f64 = 12.0;
/// The assembler joins additions in pairs.
const TURNS_OF_A_SUM: f64 = 0.5;

/// No block has 2 GB of shared memory.
const ONE: &str = "{ .reg .b32 size; mov.u32 size, %dynamic_smem_size; shr.u32 size, size, 31; add.u32 $0, size, 1; }";

/// What some instructions ask of a scheduler: turns of each unit, accesses, and instructions that are neither.
#[derive(Clone, Copy, Default)]
struct Load {
    logic: f64,
    multiplier: f64,
    accesses: f64,
    others: f64,
}

impl Load {
    /// The cycles that it takes if so many of its sums become products.
    fn cycles(self, products: usize) -> f64 {
        let (logic, multiplier) = (self.logic - TURNS_OF_A_SUM * products as f64, self.multiplier + products as f64);
        let instructions = logic + multiplier + self.accesses + self.others;
        instructions.max(CYCLES_OF_A_TURN * logic.max(multiplier)).max(CYCLES_OF_AN_ACCESS * self.accesses)
    }
}

pub fn balance(emit: &Emitter) {
    let (instructions, code) = (emit.instructions(), Code { emit, uses: emit.use_counts() });
    let blocks = instructions.chunk_by(|a, b| a.label() == b.label());
    let (word, mut ones) = (emit.int(32), FxHashMap::default());
    for sum in blocks.flat_map(|block| code.choose(block)).collect::<Vec<_>>() {
        let entry = sum.label().entry();
        let one = *ones.entry(entry).or_insert_with(|| {
            emit.move_to_start(entry);
            emit.inline_asm(ONE, "=r", true, word, &[])
        });
        emit.move_before(sum);
        let args = [sum.operand(0), one, sum.operand(1)];
        emit.replace(sum, emit.inline_asm("mad.lo.u32 $0, $1, $2, $3;", "=r,r,r,r", false, word, &args));
    }
}

struct Code<'e, 'c> {
    emit: &'e Emitter<'c>,
    uses: FxHashMap<Val<'c>, u32>,
}

impl<'c> Code<'_, 'c> {
    /// The sums of one block that are to become products.
    fn choose(&self, block: &[Instruction<'c>]) -> Vec<Instruction<'c>> {
        let load = self.load(block);
        if load.logic < LEAST_LOGIC {
            return Vec::new();
        }
        let sums = Vec::from_iter(block.iter().copied().filter(|&instruction| self.is_movable(instruction)));
        let count = (1..=sums.len()).take_while(|&count| load.cycles(count) < load.cycles(count - 1)).count();
        // Spread evenly, so that both units have work all the time.
        (0..count).map(|index| sums[index * sums.len() / count]).collect()
    }

    /// The registers of an integer, or none for another type.
    fn words(&self, instruction: Instruction<'c>) -> u32 {
        (1..=2).find(|words| self.emit.type_of(instruction.into()) == self.emit.int(32 * words)).unwrap_or(0)
    }

    fn load(&self, block: &[Instruction<'c>]) -> Load {
        let mut load = Load::default();
        for &instruction in block {
            let words = f64::from(self.words(instruction).max(1));
            match instruction.opcode() {
                LLVMAdd if self.joins_a_shift(instruction) => {}
                LLVMAdd | LLVMSub => load.logic += TURNS_OF_A_SUM * words,
                LLVMAnd | LLVMOr | LLVMXor | LLVMLShr | LLVMAShr | LLVMSelect | LLVMICmp => load.logic += words,
                // Funnel shifts, permutes and `lop3`.
                LLVMCall if self.words(instruction) > 0 => load.logic += words,
                LLVMMul | LLVMShl => load.multiplier += words * words,
                LLVMLoad | LLVMStore => load.accesses += 1.0,
                LLVMPHI | LLVMGetElementPtr | LLVMBitCast | LLVMAddrSpaceCast | LLVMZExt | LLVMTrunc => {}
                LLVMExtractElement | LLVMInsertElement => {}
                _ => load.others += 1.0,
            }
        }
        load
    }

    /// One instruction shifts or rotates a word by a constant, and adds another to it.
    fn joins_a_shift(&self, sum: Instruction<'c>) -> bool {
        let is_shift = |it: Instruction| matches!(it.opcode(), LLVMShl | LLVMLShr) || it.calls("llvm.fsh");
        let is_own_shift =
            |operand: Val<'c>| self.uses[&operand] == 1 && operand.as_instruction().is_some_and(is_shift);
        self.words(sum) == 1 && sum.operands().any(|(_, operand)| is_own_shift(operand))
    }

    /// The assembler has a way of its own to keep the addition of a constant off the logic unit.
    fn is_movable(&self, instruction: Instruction<'c>) -> bool {
        instruction.opcode() == LLVMAdd
            && self.words(instruction) == 1
            && instruction.operand(1).as_integer().is_none()
            && !self.joins_a_shift(instruction)
    }
}
