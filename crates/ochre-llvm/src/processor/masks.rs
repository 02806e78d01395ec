//! Keeps masks in whole vector registers on processors that have no mask registers.
//!
//! Between blocks LLVM holds a vector of bits in the narrowest lanes that fill 128 bits, and packs and unpacks it at
//! every crossing. This rewrite, which runs after LLVM's own passes since they would undo it, gives each mask that
//! crosses a twin with 32-bit lanes. The users test the twin's sign, as blends and masked moves do for free.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::bindings::{Emitter, Instruction, IntTest::LLVMIntSLT, Opcode::*, Val};

pub fn widen(emit: &Emitter) {
    Masks { emit, twins: FxHashMap::default() }.rewrite(&emit.instructions());
}

/// The scalar that a vector has in every lane, if it is built in LLVM's usual way.
fn splatted(vector: Val<'_>) -> Option<Val<'_>> {
    let shuffle = vector.as_instruction().filter(|instruction| instruction.repeats_first_lane())?;
    let insert = shuffle.operand(0).with_opcode(LLVMInsertElement)?;
    (insert.operand(2).as_integer() == Some(0)).then(|| insert.operand(1))
}

fn crosses(value: Val, user: Instruction) -> bool {
    value.as_instruction().is_some_and(|definition| definition.label() != user.label())
}

struct Masks<'c> {
    emit: &'c Emitter<'c>,
    twins: FxHashMap<Val<'c>, Val<'c>>,
}

impl<'c> Masks<'c> {
    fn is_mask(&self, value: Val<'c>) -> bool {
        let (emit, ty) = (self.emit, self.emit.type_of(value));
        emit.type_lanes(ty) > 1 && emit.lane_type(ty) == emit.int(1)
    }

    fn rewrite(&mut self, instructions: &[Instruction<'c>]) {
        let emit = self.emit;
        // Phi nodes are replaced by twins, and so is logic on masks that are replaced or come from another block or
        // repeat a scalar.
        let (mut replaced, mut is_replaced) = (Vec::new(), FxHashSet::<Val>::default());
        for &mask in instructions.iter().filter(|&&instruction| self.is_mask(instruction.into())) {
            let is_wide =
                |(_, operand)| is_replaced.contains(&operand) || crosses(operand, mask) || splatted(operand).is_some();
            let is_logic = matches!(mask.opcode(), LLVMAnd | LLVMOr | LLVMXor | LLVMSelect | LLVMFreeze);
            if mask.opcode() == LLVMPHI || is_logic && mask.operands().any(is_wide) {
                replaced.push(mask);
                is_replaced.insert(mask.into());
            }
        }
        // Blocks are in no useful order here, so every twin exists before any gets its operands.
        for &mask in &replaced {
            emit.move_before(mask);
            let wide = emit.shaped(emit.int(32), mask.into());
            let twin = if mask.opcode() == LLVMPHI { emit.phi(wide) } else { emit.freeze(emit.zero(wide)) };
            self.twins.insert(mask.into(), twin);
        }
        for &mask in &replaced {
            self.complete_twin(mask);
        }
        for &user in instructions.iter().filter(|&&user| !is_replaced.contains(&user.into())) {
            for (at, operand) in user.operands() {
                if self.is_mask(operand) && (is_replaced.contains(&operand) || crosses(operand, user)) {
                    let twin = self.twin(operand);
                    emit.move_before(user);
                    user.set_operand(at, emit.compare_with(LLVMIntSLT, twin, 0));
                }
            }
        }
        for mask in replaced {
            emit.replace(mask, emit.poison(emit.type_of(mask.into())));
        }
    }

    fn complete_twin(&mut self, mask: Instruction<'c>) {
        let (emit, twin, opcode) = (self.emit, self.twins[&mask.into()], mask.opcode());
        let wide: Vec<Val> = mask
            .operands()
            .map(|(_, operand)| if self.is_mask(operand) { self.twin(operand) } else { operand })
            .collect();
        if opcode == LLVMPHI {
            return (0..).zip(wide).for_each(|(at, operand)| emit.add_incoming(twin, operand, mask.incoming_label(at)));
        }
        let placeholder = twin.as_instruction().expect("a freeze is never folded");
        emit.move_before(placeholder);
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
        placeholder.set_operand(0, value);
    }

    fn twin(&mut self, mask: Val<'c>) -> Val<'c> {
        let emit = self.emit;
        *self.twins.entry(mask).or_insert_with(|| {
            if let Some(definition) = mask.as_instruction() {
                emit.move_before(definition.next());
            } else if let Some(function) = mask.param_of() {
                emit.move_to_start(function.entry());
            }
            match splatted(mask) {
                Some(bit) => emit.splat(emit.resize(bit, 32, true), emit.lanes(mask)),
                None => emit.resize(mask, 32, true),
            }
        })
    }
}
