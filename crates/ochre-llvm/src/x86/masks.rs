//! Keeps masks in whole vector registers on processors that have no mask registers.
//!
//! Between blocks LLVM holds a vector of bits in the narrowest lanes that fill 128 bits, and packs and unpacks it at
//! every crossing. This rewrite, which runs after LLVM's own passes since they would undo it, gives each mask that
//! crosses a twin with 32-bit lanes. The users test the twin's sign, as blends and masked moves do for free.

use llvm_sys::core::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::emitter::{Emitter, IntTest::LLVMIntSLT, Opcode::*, UNNAMED, Val};

pub fn widen(emit: &Emitter) {
    for instructions in emit.instructions() {
        Masks { emit, twins: FxHashMap::default() }.rewrite(&instructions);
    }
}

fn operands(instruction: Val) -> impl Iterator<Item = (u32, Val)> {
    (0..llvm!(LLVMGetNumOperands(instruction)) as u32).map(move |at| (at, llvm!(LLVMGetOperand(instruction, at))))
}

/// The scalar that a vector has in every lane, if it is built in LLVM's usual way.
fn splatted(vector: Val) -> Option<Val> {
    let shuffle = Some(llvm!(LLVMIsAShuffleVectorInst(vector))).filter(|found| !found.is_null())?;
    let insert = Some(llvm!(LLVMIsAInsertElementInst(LLVMGetOperand(shuffle, 0)))).filter(|found| !found.is_null())?;
    let repeats = (0..llvm!(LLVMGetNumMaskElements(shuffle))).all(|lane| llvm!(LLVMGetMaskValue(shuffle, lane)) == 0);
    (repeats && llvm!(LLVMIsNull(LLVMGetOperand(insert, 2))) != 0).then(|| llvm!(LLVMGetOperand(insert, 1)))
}

struct Masks<'a> {
    emit: &'a Emitter,
    twins: FxHashMap<Val, Val>,
}

impl Masks<'_> {
    fn is_mask(&self, value: Val) -> bool {
        let (emit, ty) = (self.emit, self.emit.type_of(value));
        emit.type_lanes(ty) > 1 && emit.lane_type(ty) == emit.int(1)
    }

    fn crosses(&self, value: Val, user: Val) -> bool {
        self.emit.is_instruction(value) && llvm!(LLVMGetInstructionParent(value) != LLVMGetInstructionParent(user))
    }

    fn rewrite(&mut self, instructions: &[Val]) {
        let emit = self.emit;
        let opcode = |instruction| llvm!(LLVMGetInstructionOpcode(instruction));
        // Phi nodes are replaced by twins, and so is logic on masks that are replaced or come from another block or
        // repeat a scalar.
        let (mut replaced, mut is_replaced) = (Vec::new(), FxHashSet::default());
        for &mask in instructions.iter().filter(|&&instruction| self.is_mask(instruction)) {
            let is_wide = |(_, operand)| {
                is_replaced.contains(&operand) || self.crosses(operand, mask) || splatted(operand).is_some()
            };
            let is_logic = matches!(opcode(mask), LLVMAnd | LLVMOr | LLVMXor | LLVMSelect | LLVMFreeze);
            if opcode(mask) == LLVMPHI || is_logic && operands(mask).any(is_wide) {
                replaced.push(mask);
                is_replaced.insert(mask);
            }
        }
        // Blocks are in no useful order here, so every twin exists before any gets its operands.
        for &mask in &replaced {
            llvm!(LLVMPositionBuilderBefore(emit.builder, mask));
            let wide = emit.shaped(emit.int(32), mask);
            let twin = if opcode(mask) == LLVMPHI {
                llvm!(LLVMBuildPhi(emit.builder, wide, UNNAMED))
            } else {
                emit.freeze(emit.zero(wide))
            };
            self.twins.insert(mask, twin);
        }
        for &mask in &replaced {
            self.complete_twin(mask);
        }
        for &user in instructions.iter().filter(|user| !is_replaced.contains(user)) {
            for (at, operand) in operands(user) {
                if self.is_mask(operand) && (is_replaced.contains(&operand) || self.crosses(operand, user)) {
                    let twin = self.twin(operand);
                    llvm!(LLVMPositionBuilderBefore(emit.builder, user));
                    llvm!(LLVMSetOperand(user, at, emit.compare_with(LLVMIntSLT, twin, 0)));
                }
            }
        }
        for mask in replaced {
            llvm!(LLVMReplaceAllUsesWith(mask, emit.poison(emit.type_of(mask))));
            llvm!(LLVMInstructionEraseFromParent(mask));
        }
    }

    fn complete_twin(&mut self, mask: Val) {
        let (emit, twin, opcode) = (self.emit, self.twins[&mask], llvm!(LLVMGetInstructionOpcode(mask)));
        let mut wide: Vec<Val> = operands(mask)
            .map(|(_, operand)| if self.is_mask(operand) { self.twin(operand) } else { operand })
            .collect();
        if opcode == LLVMPHI {
            let mut blocks: Vec<_> = (0..wide.len() as u32).map(|at| llvm!(LLVMGetIncomingBlock(mask, at))).collect();
            llvm!(LLVMAddIncoming(twin, wide.as_mut_ptr(), blocks.as_mut_ptr(), wide.len() as u32));
            return;
        }
        llvm!(LLVMPositionBuilderBefore(emit.builder, twin));
        let value = match opcode {
            LLVMFreeze => emit.freeze(wide[0]),
            LLVMSelect if emit.lanes(wide[0]) == 1 => emit.select(wide[0], wide[1], wide[2]),
            LLVMSelect => {
                let unless = emit.binary(LLVMAnd, emit.binary_with(LLVMXor, wide[0], u64::MAX), wide[2]);
                emit.binary(LLVMOr, emit.binary(LLVMAnd, wide[0], wide[1]), unless)
            }
            _ => emit.binary(opcode, wide[0], wide[1]),
        };
        // The placeholder stays, as a freeze of the real value, which costs no instruction.
        llvm!(LLVMSetOperand(twin, 0, value));
    }

    fn twin(&mut self, mask: Val) -> Val {
        let emit = self.emit;
        *self.twins.entry(mask).or_insert_with(|| {
            if emit.is_instruction(mask) {
                llvm!(LLVMPositionBuilderBefore(emit.builder, LLVMGetNextInstruction(mask)));
            } else if !llvm!(LLVMIsAArgument(mask)).is_null() {
                let entry = llvm!(LLVMGetEntryBasicBlock(LLVMGetParamParent(mask)));
                llvm!(LLVMPositionBuilderBefore(emit.builder, LLVMGetFirstInstruction(entry)));
            }
            match splatted(mask) {
                Some(bit) => emit.splat(emit.resize(bit, 32, true), emit.lanes(mask)),
                None => emit.resize(mask, 32, true),
            }
        })
    }
}
