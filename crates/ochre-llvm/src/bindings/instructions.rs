//! Arithmetic, calls and branches. Arithmetic on constants gives a constant, and needs no place in a block.

use llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
use llvm_sys::LLVMTypeKind::LLVMFunctionTypeKind;
use llvm_sys::core::*;

use super::Opcode::{self, *};
use super::{Emitter, FloatTest, Func, Instruction, IntTest, Label, Ty, UNNAMED, Val, raw_list};

impl<'c> Emitter<'c> {
    pub fn binary(&self, op: Opcode, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        let lane = self.lane_type_of(a);
        let suits = match op {
            LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv => lane.float_bits().is_some(),
            LLVMAdd | LLVMSub | LLVMMul | LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem => lane.int_bits().is_some(),
            LLVMAnd | LLVMOr | LLVMXor | LLVMShl | LLVMLShr | LLVMAShr => lane.int_bits().is_some(),
            _ => false,
        };
        assert!(suits && self.type_of(a) == self.type_of(b), "{op:?} does not take these operands");
        // SAFETY: both operands have one type, which suits the operation.
        Val::new(unsafe { LLVMBuildBinOp(self.builder, op, a.0, b.0, UNNAMED) })
    }

    /// `a op bits`, with the constant in the type of `a`.
    pub fn binary_with(&self, op: Opcode, a: Val<'c>, bits: u64) -> Val<'c> {
        self.binary(op, a, self.integer(self.type_of(a), bits))
    }

    /// As [`Emitter::binary`], but the result is poison if it overflows as a signed number, or also as an unsigned one.
    pub fn binary_without_overflow(&self, op: Opcode, a: Val<'c>, b: Val<'c>, also_unsigned: bool) -> Val<'c> {
        assert!(matches!(op, LLVMAdd | LLVMSub | LLVMMul | LLVMShl));
        let result = self.binary(op, a, b);
        if !result.is_constant() {
            // SAFETY: it is a new instruction, of a kind that has these flags.
            unsafe {
                LLVMSetNSW(result.0, 1);
                LLVMSetNUW(result.0, also_unsigned.into());
            }
        }
        result
    }

    pub fn negate_float(&self, a: Val<'c>) -> Val<'c> {
        assert!(self.lane_type_of(a).float_bits().is_some());
        // SAFETY: the operand is a float.
        Val::new(unsafe { LLVMBuildFNeg(self.builder, a.0, UNNAMED) })
    }

    pub fn compare(&self, test: IntTest, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        let lane = self.lane_type_of(a);
        assert!((lane.int_bits().is_some() || lane.is_pointer()) && self.type_of(a) == self.type_of(b));
        // SAFETY: the operands are integers or pointers of one type.
        Val::new(unsafe { LLVMBuildICmp(self.builder, test, a.0, b.0, UNNAMED) })
    }

    pub fn compare_with(&self, test: IntTest, a: Val<'c>, bits: u64) -> Val<'c> {
        self.compare(test, a, self.integer(self.type_of(a), bits))
    }

    pub fn compare_floats(&self, test: FloatTest, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        assert!(self.lane_type_of(a).float_bits().is_some() && self.type_of(a) == self.type_of(b));
        // SAFETY: the operands are floats of one type.
        Val::new(unsafe { LLVMBuildFCmp(self.builder, test, a.0, b.0, UNNAMED) })
    }

    pub fn select(&self, condition: Val<'c>, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        let has_lanes = [1, self.lanes(a)].contains(&self.lanes(condition));
        assert!(has_lanes && self.lane_type_of(condition).int_bits() == Some(1) && self.type_of(a) == self.type_of(b));
        // SAFETY: the arms have one type, and the condition is a bit, or one for each of their lanes.
        Val::new(unsafe { LLVMBuildSelect(self.builder, condition.0, a.0, b.0, UNNAMED) })
    }

    /// Gives `value` itself if it has the type already.
    pub fn cast(&self, op: Opcode, value: Val<'c>, to: Ty<'c>) -> Val<'c> {
        if self.type_of(value) == to {
            return value;
        }
        assert!(self.is_valid_cast(op, self.type_of(value), to), "{op:?} does not take these types");
        // SAFETY: the operation converts between these types.
        Val::new(unsafe { LLVMBuildCast(self.builder, op, value.0, to.0, UNNAMED) })
    }

    fn is_valid_cast(&self, op: Opcode, from: Ty<'c>, to: Ty<'c>) -> bool {
        let ([from_lanes, to_lanes], [from, to]) =
            ([from, to].map(|ty| self.type_lanes(ty)), [from, to].map(|ty| self.lane_type(ty)));
        let grows = |narrow: Option<u32>, wide: Option<u32>| narrow.is_some() && narrow < wide;
        let lanes_convert = match op {
            LLVMBitCast => return from.bits().zip(to.bits()).is_some_and(|(a, b)| a * from_lanes == b * to_lanes),
            LLVMZExt | LLVMSExt => grows(from.int_bits(), to.int_bits()),
            LLVMTrunc => grows(to.int_bits(), from.int_bits()),
            LLVMFPExt => grows(from.float_bits(), to.float_bits()),
            LLVMFPTrunc => grows(to.float_bits(), from.float_bits()),
            LLVMFPToSI | LLVMFPToUI => from.float_bits().is_some() && to.int_bits().is_some(),
            LLVMSIToFP | LLVMUIToFP => from.int_bits().is_some() && to.float_bits().is_some(),
            LLVMPtrToInt => from.is_pointer() && to.int_bits().is_some(),
            LLVMIntToPtr => from.int_bits().is_some() && to.is_pointer(),
            LLVMAddrSpaceCast => from.is_pointer() && to.is_pointer(),
            _ => false,
        };
        lanes_convert && from_lanes == to_lanes
    }

    /// Converts each lane to the scalar type `lane`.
    pub fn cast_lanes(&self, op: Opcode, value: Val<'c>, lane: Ty<'c>) -> Val<'c> {
        self.cast(op, value, self.shaped(lane, value))
    }

    /// Extends or truncates each lane to an integer of `bits`.
    pub fn resize(&self, value: Val<'c>, bits: u32, signed: bool) -> Val<'c> {
        let extension = if signed { LLVMSExt } else { LLVMZExt };
        let op = if self.lane_type_of(value).int_bits() > Some(bits) { LLVMTrunc } else { extension };
        self.cast_lanes(op, value, self.int(bits))
    }

    /// Extends an integer whose sign bit is known to be clear.
    pub fn extend_non_negative(&self, value: Val<'c>, bits: u32) -> Val<'c> {
        let wide = self.cast_lanes(LLVMZExt, value, self.int(bits));
        if wide != value && !wide.is_constant() {
            // SAFETY: it is a new `zext`, which has this flag.
            unsafe { LLVMSetNNeg(wide.0, 1) };
        }
        wide
    }

    pub fn reinterpret(&self, value: Val<'c>, to: Ty<'c>) -> Val<'c> {
        self.cast(LLVMBitCast, value, to)
    }

    pub fn freeze(&self, value: Val<'c>) -> Val<'c> {
        // SAFETY: it takes any value, and the builder has a place.
        Val::new(unsafe { LLVMBuildFreeze(self.placed(), value.0, UNNAMED) })
    }

    /// A member of a struct.
    pub fn member(&self, aggregate: Val<'c>, index: u32) -> Val<'c> {
        let ty = self.type_of(aggregate);
        // SAFETY: only a struct's members are counted.
        assert!(ty.is_struct() && index < unsafe { LLVMCountStructElementTypes(ty.0) });
        // SAFETY: the struct has that member.
        Val::new(unsafe { LLVMBuildExtractValue(self.builder, aggregate.0, index, UNNAMED) })
    }
}

/// Calls. The verifier checks their arguments.
impl<'c> Emitter<'c> {
    pub fn call_address(&self, signature: Ty<'c>, callee: Val<'c>, args: &[Val<'c>]) -> Val<'c> {
        assert!(signature.kind() == LLVMFunctionTypeKind);
        // SAFETY: the signature is a function's type, the list has so many values, and the builder has a place.
        Val::new(unsafe {
            LLVMBuildCall2(self.placed(), signature.0, callee.0, raw_list(args), args.len() as u32, UNNAMED)
        })
    }

    pub fn call(&self, callee: Func<'c>, args: &[Val<'c>]) -> Val<'c> {
        let call = self.call_address(callee.signature(), callee.into(), args);
        // SAFETY: the one is a call, and the other a function.
        unsafe { LLVMSetInstructionCallConv(call.0, LLVMGetFunctionCallConv(callee.0)) };
        call
    }

    pub(super) fn declare_intrinsic(&self, name: &str, overloads: &[Ty<'c>]) -> Func<'c> {
        // SAFETY: the name has so many bytes.
        let id = unsafe { LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()) };
        assert!(id != 0, "LLVM has no intrinsic {name}");
        // The C interface tells only whether an intrinsic has overloaded types. Of those in use, these have several.
        let count = match name {
            "llvm.memcpy" => 3,
            "llvm.memset" | "llvm.fptosi.sat" | "llvm.fptoui.sat" => 2,
            "llvm.aarch64.neon.sdot" | "llvm.aarch64.neon.udot" | "llvm.aarch64.neon.usdot" => 2,
            _ if name.starts_with("llvm.masked.") => 2,
            // SAFETY: the id is an intrinsic's.
            _ => usize::from(unsafe { LLVMIntrinsicIsOverloaded(id) } != 0),
        };
        assert_eq!(overloads.len(), count, "the overloaded types of {name}");
        // SAFETY: the id is an intrinsic's, and the list has a type for each that it is overloaded on.
        Func::new(unsafe { LLVMGetIntrinsicDeclaration(self.module, id, raw_list(overloads), overloads.len()) })
    }

    /// Calls an intrinsic, given the types that it is overloaded on.
    pub fn intrinsic(&self, name: &str, overloads: &[Ty<'c>], args: &[Val<'c>]) -> Val<'c> {
        self.call(self.declare_intrinsic(name, overloads), args)
    }

    /// Calls an intrinsic that is overloaded on the type of its first argument.
    pub fn apply(&self, name: &str, args: &[Val<'c>]) -> Val<'c> {
        self.intrinsic(name, &[self.type_of(args[0])], args)
    }

    pub fn inline_asm(
        &self,
        text: &str,
        constraints: &str,
        has_effect: bool,
        result: Ty<'c>,
        args: &[Val<'c>],
    ) -> Val<'c> {
        let params: Vec<_> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let signature = self.signature(result, &params);
        // SAFETY: the signature is a function's type, and both texts have so many bytes.
        let asm = unsafe {
            LLVMGetInlineAsm(
                signature.0,
                text.as_ptr().cast(),
                text.len(),
                constraints.as_ptr().cast(),
                constraints.len(),
                has_effect.into(),
                0,
                LLVMInlineAsmDialectATT,
                0,
            )
        };
        self.call_address(signature, Val::new(asm), args)
    }
}

/// Blocks and branches. The verifier checks their operands.
impl<'c> Emitter<'c> {
    pub fn add_label(&self, function: Func<'c>) -> Label<'c> {
        // SAFETY: it is a function.
        Label::new(unsafe { LLVMAppendBasicBlockInContext(self.context, function.0, UNNAMED) })
    }

    pub fn move_to_end(&self, label: Label<'c>) {
        // SAFETY: it is a block.
        unsafe { LLVMPositionBuilderAtEnd(self.builder, label.0) }
    }

    pub fn move_to_start(&self, label: Label<'c>) {
        // SAFETY: the instruction is the block's first, or null for an empty one.
        unsafe { LLVMPositionBuilder(self.builder, label.0, LLVMGetFirstInstruction(label.0)) }
    }

    pub fn move_before(&self, instruction: Instruction<'c>) {
        // SAFETY: it is an instruction, and `label` has checked that it is in a block.
        unsafe { LLVMPositionBuilder(self.builder, instruction.label().0, instruction.0) }
    }

    pub fn phi(&self, ty: Ty<'c>) -> Val<'c> {
        // SAFETY: the builder has a place.
        Val::new(unsafe { LLVMBuildPhi(self.placed(), ty.0, UNNAMED) })
    }

    pub fn add_incoming(&self, phi: Val<'c>, value: Val<'c>, from: Label<'c>) {
        assert!(phi.with_opcode(LLVMPHI).is_some());
        // SAFETY: it is a phi node, and each list has one entry.
        unsafe { LLVMAddIncoming(phi.0, raw_list(&[value]), raw_list(&[from]), 1) }
    }

    pub fn jump(&self, to: Label<'c>) -> Val<'c> {
        // SAFETY: the builder has a place.
        Val::new(unsafe { LLVMBuildBr(self.placed(), to.0) })
    }

    pub fn branch(&self, condition: Val<'c>, then: Label<'c>, otherwise: Label<'c>) -> Val<'c> {
        // SAFETY: the builder has a place.
        Val::new(unsafe { LLVMBuildCondBr(self.placed(), condition.0, then.0, otherwise.0) })
    }

    /// Returns what [`Emitter::results`] describes.
    pub fn ret(&self, results: &[Val<'c>]) {
        let types: Vec<_> = results.iter().map(|&result| self.type_of(result)).collect();
        let insert = |all: Val, (index, one): (u32, &Val)| {
            // SAFETY: the struct has a member of each result's type, at that result's index.
            Val::new(unsafe { LLVMBuildInsertValue(self.placed(), all.0, one.0, index, UNNAMED) })
        };
        let value = match results {
            [] => None,
            [only] => Some(*only),
            _ => Some((0..).zip(results).fold(self.poison(self.results(&types)), insert)),
        };
        // SAFETY: the builder has a place.
        unsafe { value.map_or_else(|| LLVMBuildRetVoid(self.placed()), |value| LLVMBuildRet(self.placed(), value.0)) };
    }
}
