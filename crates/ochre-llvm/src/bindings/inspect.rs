//! Reading and changing code that has been written.

use llvm_sys::core::*;
use rustc_hash::FxHashMap;

use super::Opcode::{
    self, LLVMAddrSpaceCast, LLVMBr, LLVMCall, LLVMGetElementPtr, LLVMICmp, LLVMPHI, LLVMShuffleVector,
};
use super::{Emitter, Func, Instruction, IntTest, Label, Val};

/// Walks one of LLVM's linked lists.
///
/// # Safety
///
/// `first` is null or a member of a list that `next` follows, and no member is freed during the walk.
unsafe fn list<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    // SAFETY: the caller's promise.
    std::iter::successors(present(first), move |&item| present(unsafe { next(item) }))
}

impl<'c> Val<'c> {
    pub fn as_instruction(self) -> Option<Instruction<'c>> {
        // SAFETY: any value may be asked what it is.
        (!unsafe { LLVMIsAInstruction(self.0) }.is_null()).then(|| Instruction::new(self.0))
    }

    pub fn with_opcode(self, opcode: Opcode) -> Option<Instruction<'c>> {
        self.as_instruction().filter(|instruction| instruction.opcode() == opcode)
    }

    /// Whether this is a constant integer with every bit set.
    pub fn is_all_ones(self) -> bool {
        // SAFETY: only an integer that fits 64 bits is asked for its value.
        self.as_integer().is_some() && unsafe { LLVMConstIntGetSExtValue(self.0) } == -1
    }

    /// The function that this is a parameter of.
    pub fn param_of(self) -> Option<Func<'c>> {
        // SAFETY: any value may be asked what it is, and only a parameter is asked for its function.
        unsafe { (!LLVMIsAArgument(self.0).is_null()).then(|| Func::new(LLVMGetParamParent(self.0))) }
    }

    /// Whether this is a constant, and no global's address with offsets and a change of address space.
    pub fn is_constant_outside_globals(self) -> bool {
        // SAFETY: any value may be asked what it is. Only an expression is asked for its opcode, and these two have a
        // first operand.
        unsafe {
            let is_expression = !LLVMIsAConstantExpr(self.0).is_null();
            if is_expression && matches!(LLVMGetConstOpcode(self.0), LLVMGetElementPtr | LLVMAddrSpaceCast) {
                return Val::new(LLVMGetOperand(self.0, 0)).is_constant_outside_globals();
            }
            !LLVMIsAConstant(self.0).is_null() && LLVMIsAGlobalValue(self.0).is_null()
        }
    }
}

impl<'c> Label<'c> {
    /// The first block of its function.
    pub fn entry(self) -> Label<'c> {
        // SAFETY: every block is made in a function, which thus has a first one.
        Label::new(unsafe { LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(self.0)) })
    }
}

impl<'c> Instruction<'c> {
    pub fn opcode(self) -> Opcode {
        // SAFETY: it is an instruction.
        unsafe { LLVMGetInstructionOpcode(self.0) }
    }

    pub fn label(self) -> Label<'c> {
        // SAFETY: it is an instruction.
        Label::new(unsafe { LLVMGetInstructionParent(self.0) })
    }

    /// The one after it, which any but a block's last has.
    pub fn next(self) -> Instruction<'c> {
        self.label();
        // SAFETY: it is an instruction in a block.
        Instruction::new(unsafe { LLVMGetNextInstruction(self.0) })
    }

    fn operand_count(self) -> u32 {
        // SAFETY: an instruction is a user.
        unsafe { LLVMGetNumOperands(self.0) as u32 }
    }

    pub fn operand(self, index: u32) -> Val<'c> {
        assert!(index < self.operand_count());
        // SAFETY: the instruction has that operand.
        Val::new(unsafe { LLVMGetOperand(self.0, index) })
    }

    /// Each with its index.
    pub fn operands(self) -> impl Iterator<Item = (u32, Val<'c>)> {
        (0..self.operand_count()).map(move |index| (index, self.operand(index)))
    }

    /// The verifier checks the value's type.
    pub fn set_operand(self, index: u32, value: Val<'c>) {
        assert!(index < self.operand_count());
        // SAFETY: the instruction has that operand.
        unsafe { LLVMSetOperand(self.0, index, value.0) }
    }

    /// What a comparison of integers tests.
    pub fn test(self) -> IntTest {
        assert!(self.opcode() == LLVMICmp);
        // SAFETY: it is such a comparison.
        unsafe { LLVMGetICmpPredicate(self.0) }
    }

    /// The block from which a phi node gets this operand.
    pub fn incoming_label(self, index: u32) -> Label<'c> {
        assert!(self.opcode() == LLVMPHI && index < self.operand_count());
        // SAFETY: it is a phi node that has that operand.
        Label::new(unsafe { LLVMGetIncomingBlock(self.0, index) })
    }

    /// Where a branch leads: 0 if its condition holds, and 1 if not.
    pub fn successor(self, index: u32) -> Label<'c> {
        // SAFETY: only a branch is asked, and only for a successor that it has.
        unsafe {
            assert!(self.opcode() == LLVMBr && index < LLVMGetNumSuccessors(self.0));
            Label::new(LLVMGetSuccessor(self.0, index))
        }
    }

    /// Whether this calls a function whose name starts so.
    pub fn calls(self, prefix: &str) -> bool {
        let mut length = 0;
        // SAFETY: only a call is asked for its callee, whose name has so many bytes and is read at once.
        self.opcode() == LLVMCall
            && unsafe {
                let name = LLVMGetValueName2(LLVMGetCalledValue(self.0), &mut length);
                length > 0 && std::slice::from_raw_parts(name.cast(), length).starts_with(prefix.as_bytes())
            }
    }

    /// Whether this is a shuffle that gives lane 0 of its first operand in every lane.
    pub fn repeats_first_lane(self) -> bool {
        // SAFETY: only a shuffle is asked for its pattern, and only for the lanes that it has.
        self.opcode() == LLVMShuffleVector
            && unsafe { (0..LLVMGetNumMaskElements(self.0)).all(|lane| LLVMGetMaskValue(self.0, lane) == 0) }
    }
}

impl Func<'_> {
    pub fn count_uses(self) -> usize {
        // SAFETY: this is the list of the function's uses, which is walked at once.
        unsafe { list(LLVMGetFirstUse(self.0), LLVMGetNextUse) }.count()
    }
}

impl<'c> Emitter<'c> {
    pub fn functions(&self) -> Vec<Func<'c>> {
        // SAFETY: this is the list of the module's functions, which is walked at once.
        unsafe { list(LLVMGetFirstFunction(self.module), LLVMGetNextFunction) }.map(Func::new).collect()
    }

    /// The instructions of all functions.
    pub fn instructions(&self) -> Vec<Instruction<'c>> {
        // SAFETY: these are the lists of a function's blocks and of a block's instructions, which are walked at once.
        let of_function = |function: Func| unsafe {
            let blocks = list(LLVMGetFirstBasicBlock(function.0), LLVMGetNextBasicBlock);
            blocks.flat_map(|block| list(LLVMGetFirstInstruction(block), LLVMGetNextInstruction))
        };
        self.functions().into_iter().flat_map(of_function).map(Instruction::new).collect()
    }

    /// How many operands of all instructions each value is.
    pub fn use_counts(&self) -> FxHashMap<Val<'c>, u32> {
        let mut counts = FxHashMap::default();
        for (_, operand) in self.instructions().into_iter().flat_map(Instruction::operands) {
            *counts.entry(operand).or_insert(0) += 1;
        }
        counts
    }

    /// Makes all users of an instruction use `value`. It is erased before LLVM next looks at the module.
    pub fn replace(&self, instruction: Instruction<'c>, value: Val<'c>) {
        assert!(value != instruction.into() && self.type_of(value) == self.type_of(instruction.into()));
        // SAFETY: they are two values of one type.
        unsafe { LLVMReplaceAllUsesWith(instruction.0, value.0) };
        self.compilation.discarded.borrow_mut().insert(instruction.0);
    }
}
