//! Permutations of lanes by indices that are known only at run time.

use ochre_ir::Type;

use super::{InstructionSet, Processor};
use crate::bindings::{Emitter, IntTest::LLVMIntNE, Opcode::*, Val};
use crate::lower::Lowering;

impl<I: InstructionSet> Processor<I> {
    pub(super) fn permute<'c>(&self, at: &Lowering<'c, Self>, ty: Type, table: Val<'c>, indices: Val<'c>) -> Val<'c> {
        let emit = at.emit;
        let indices = at.lane_of(table, indices);
        let table = emit.cast_lanes(LLVMBitCast, table, emit.int(ty.bits()));
        let words = |table| self.look_up(emit, emit.resize(table, 32, false), indices, 32);
        let bits = match ty.bits() {
            64 if self.set.looks_up_longs() => self.look_up(emit, table, emit.resize(indices, 64, false), 64),
            64 => {
                let [low, high] =
                    [table, emit.binary_with(LLVMLShr, table, 32)].map(|half| emit.resize(words(half), 64, false));
                emit.binary(LLVMOr, low, emit.binary_with(LLVMShl, high, 32))
            }
            bits => emit.resize(words(table), bits, false),
        };
        at.with_type(ty, bits)
    }

    /// `table` and `indices` are integers of `bits`, and every index is in range.
    fn look_up<'c>(&self, emit: &Emitter<'c>, table: Val<'c>, indices: Val<'c>, bits: u32) -> Val<'c> {
        let size = emit.lanes(table).next_power_of_two();
        let most = self.cpu.vector_bytes() * 8 / bits;
        let width = size.max(emit.lanes(indices).next_power_of_two()).clamp(most.min(256 / bits), most);
        let registers: Vec<Val> =
            (0..size).step_by(width as usize).map(|first| emit.slice(table, first, width)).collect();
        emit.in_pieces(indices, width, |indices| self.look_up_in_registers(emit, &registers, indices, bits))
    }

    fn look_up_in_registers<'c>(
        &self,
        emit: &Emitter<'c>,
        registers: &[Val<'c>],
        indices: Val<'c>,
        bits: u32,
    ) -> Val<'c> {
        self.set.look_up(emit, registers, indices, bits).unwrap_or_else(|| {
            let (low, high) = registers.split_at(registers.len() / 2);
            let upper_bit = emit.binary_with(LLVMAnd, indices, u64::from(emit.lanes(indices)) * low.len() as u64);
            let [low, high] = [low, high].map(|half| self.look_up_in_registers(emit, half, indices, bits));
            emit.select(emit.compare_with(LLVMIntNE, upper_bit, 0), high, low)
        })
    }
}

/// Turns each index into a table of so many words, a power of two, into the numbers of its word's four bytes.
pub fn bytes_of_words<'c>(emit: &Emitter<'c>, indices: Val<'c>, words: u32) -> Val<'c> {
    let first_bytes = emit.binary_with(LLVMMul, emit.binary_with(LLVMAnd, indices, u64::from(words) - 1), 0x0404_0404);
    emit.binary_with(LLVMAdd, first_bytes, 0x0302_0100)
}
