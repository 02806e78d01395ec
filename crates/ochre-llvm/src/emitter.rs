//! LLVM's instruction builder, with short safe methods. Operations work on scalars and vectors alike.

use std::ffi::{CStr, c_char};

use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
use llvm_sys::prelude::*;
use llvm_sys::{LLVMInlineAsmDialect, LLVMTypeKind};
pub use llvm_sys::{LLVMIntPredicate as IntTest, LLVMOpcode as Opcode, LLVMRealPredicate as FloatTest};
use smallvec::SmallVec;

use crate::unit::Unit;

pub type Val = LLVMValueRef;
pub type Ty = LLVMTypeRef;

/// The name of a value that needs none.
pub const UNNAMED: *const c_char = c"".as_ptr();

pub struct Emitter {
    pub context: LLVMContextRef,
    pub module: LLVMModuleRef,
    pub builder: LLVMBuilderRef,
}

impl Drop for Emitter {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.builder));
    }
}

/// Walks one of LLVM's linked lists.
fn list<T>(first: *mut T, next: impl Fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| present(next(item)))
}

/// Types.
impl Emitter {
    pub fn new(unit: &Unit) -> Emitter {
        let builder = llvm!(LLVMCreateBuilderInContext(unit.context));
        Emitter { context: unit.context, module: unit.module, builder }
    }

    pub fn void(&self) -> Ty {
        llvm!(LLVMVoidTypeInContext(self.context))
    }

    pub fn int(&self, bits: u32) -> Ty {
        llvm!(LLVMIntTypeInContext(self.context, bits))
    }

    pub fn float(&self, bits: u32) -> Ty {
        match bits {
            16 => llvm!(LLVMHalfTypeInContext(self.context)),
            32 => llvm!(LLVMFloatTypeInContext(self.context)),
            _ => llvm!(LLVMDoubleTypeInContext(self.context)),
        }
    }

    pub fn pointer(&self, address_space: u32) -> Ty {
        llvm!(LLVMPointerTypeInContext(self.context, address_space))
    }

    pub fn bytes(&self, count: u64) -> Ty {
        llvm!(LLVMArrayType2(self.int(8), count))
    }

    /// One lane makes a scalar.
    pub fn vector(&self, lane: Ty, lanes: u32) -> Ty {
        if lanes == 1 { lane } else { llvm!(LLVMVectorType(lane, lanes)) }
    }

    /// What a function with these results returns: nothing, the one value, or a struct.
    pub fn results(&self, types: &[Ty]) -> Ty {
        match types {
            [] => self.void(),
            [only] => *only,
            _ => llvm!(LLVMStructTypeInContext(self.context, types.as_ptr().cast_mut(), types.len() as u32, 0)),
        }
    }

    pub fn signature(&self, result: Ty, params: &[Ty]) -> Ty {
        llvm!(LLVMFunctionType(result, params.as_ptr().cast_mut(), params.len() as u32, 0))
    }

    pub fn type_of(&self, value: Val) -> Ty {
        llvm!(LLVMTypeOf(value))
    }

    pub fn type_lanes(&self, ty: Ty) -> u32 {
        if llvm!(LLVMGetTypeKind(ty)) == LLVMTypeKind::LLVMVectorTypeKind { llvm!(LLVMGetVectorSize(ty)) } else { 1 }
    }

    pub fn lane_type(&self, ty: Ty) -> Ty {
        if self.type_lanes(ty) > 1 { llvm!(LLVMGetElementType(ty)) } else { ty }
    }

    pub fn lanes(&self, value: Val) -> u32 {
        self.type_lanes(self.type_of(value))
    }

    /// The type with these lanes, as many as `value` has.
    pub fn shaped(&self, lane: Ty, value: Val) -> Ty {
        self.vector(lane, self.lanes(value))
    }
}

/// Constants.
impl Emitter {
    pub fn zero(&self, ty: Ty) -> Val {
        llvm!(LLVMConstNull(ty))
    }

    pub fn poison(&self, ty: Ty) -> Val {
        llvm!(LLVMGetPoison(ty))
    }

    pub fn constant_vector(&self, lanes: &[Val]) -> Val {
        if let [only] = lanes { *only } else { llvm!(LLVMConstVector(lanes.as_ptr().cast_mut(), lanes.len() as u32)) }
    }

    fn repeated(&self, lane: Val, ty: Ty) -> Val {
        self.constant_vector(&SmallVec::<[Val; 16]>::from_elem(lane, self.type_lanes(ty) as usize))
    }

    /// The low bits of `bits` in every lane of an integer type.
    pub fn integer(&self, ty: Ty, bits: u64) -> Val {
        let lane = self.lane_type(ty);
        let unused = 64u32.saturating_sub(llvm!(LLVMGetIntTypeWidth(lane)));
        self.repeated(llvm!(LLVMConstInt(lane, bits << unused >> unused, 0)), ty)
    }

    pub fn real(&self, ty: Ty, number: f64) -> Val {
        self.repeated(llvm!(LLVMConstReal(self.lane_type(ty), number)), ty)
    }

    pub fn i32(&self, number: u32) -> Val {
        self.integer(self.int(32), number.into())
    }

    pub fn i64(&self, number: u64) -> Val {
        self.integer(self.int(64), number)
    }

    pub fn bool(&self, truth: bool) -> Val {
        self.integer(self.int(1), truth.into())
    }
}

/// Instructions.
impl Emitter {
    pub fn binary(&self, op: Opcode, a: Val, b: Val) -> Val {
        llvm!(LLVMBuildBinOp(self.builder, op, a, b, UNNAMED))
    }

    /// `a op bits`, with the constant in the type of `a`.
    pub fn binary_with(&self, op: Opcode, a: Val, bits: u64) -> Val {
        self.binary(op, a, self.integer(self.type_of(a), bits))
    }

    pub fn compare(&self, test: IntTest, a: Val, b: Val) -> Val {
        llvm!(LLVMBuildICmp(self.builder, test, a, b, UNNAMED))
    }

    pub fn compare_with(&self, test: IntTest, a: Val, bits: u64) -> Val {
        self.compare(test, a, self.integer(self.type_of(a), bits))
    }

    pub fn compare_floats(&self, test: FloatTest, a: Val, b: Val) -> Val {
        llvm!(LLVMBuildFCmp(self.builder, test, a, b, UNNAMED))
    }

    pub fn select(&self, condition: Val, a: Val, b: Val) -> Val {
        llvm!(LLVMBuildSelect(self.builder, condition, a, b, UNNAMED))
    }

    /// Gives `value` itself if it has the type already.
    pub fn cast(&self, op: Opcode, value: Val, to: Ty) -> Val {
        llvm!(LLVMBuildCast(self.builder, op, value, to, UNNAMED))
    }

    /// Converts each lane to the scalar type `lane`.
    pub fn cast_lanes(&self, op: Opcode, value: Val, lane: Ty) -> Val {
        self.cast(op, value, self.shaped(lane, value))
    }

    /// Extends or truncates each lane to an integer of `bits`.
    pub fn resize(&self, value: Val, bits: u32, signed: bool) -> Val {
        llvm!(LLVMBuildIntCast2(self.builder, value, self.shaped(self.int(bits), value), signed.into(), UNNAMED))
    }

    pub fn reinterpret(&self, value: Val, to: Ty) -> Val {
        self.cast(Opcode::LLVMBitCast, value, to)
    }

    pub fn freeze(&self, value: Val) -> Val {
        llvm!(LLVMBuildFreeze(self.builder, value, UNNAMED))
    }

    /// `base + index * scale`, with the index read as signed.
    pub fn index(&self, base: Val, mut index: Val, scale: u64) -> Val {
        let step = if scale == 1 { self.int(8) } else { self.bytes(scale) };
        llvm!(LLVMBuildGEP2(self.builder, step, base, &mut index, 1, UNNAMED))
    }

    pub fn load(&self, ty: Ty, pointer: Val, align: u64) -> Val {
        let load = llvm!(LLVMBuildLoad2(self.builder, ty, pointer, UNNAMED));
        llvm!(LLVMSetAlignment(load, align as u32));
        load
    }

    pub fn store(&self, pointer: Val, value: Val, align: u64) -> Val {
        let store = llvm!(LLVMBuildStore(self.builder, value, pointer));
        llvm!(LLVMSetAlignment(store, align as u32));
        store
    }

    pub fn call(&self, signature: Ty, callee: Val, args: &[Val]) -> Val {
        llvm!(LLVMBuildCall2(self.builder, signature, callee, args.as_ptr().cast_mut(), args.len() as u32, UNNAMED))
    }

    fn declare_intrinsic(&self, name: &str, overloads: &[Ty]) -> Val {
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0, "LLVM has no intrinsic {name}");
        llvm!(LLVMGetIntrinsicDeclaration(self.module, id, overloads.as_ptr().cast_mut(), overloads.len()))
    }

    /// Calls an intrinsic, given the types that it is overloaded on.
    pub fn intrinsic(&self, name: &str, overloads: &[Ty], args: &[Val]) -> Val {
        let callee = self.declare_intrinsic(name, overloads);
        self.call(llvm!(LLVMGlobalGetValueType(callee)), callee, args)
    }

    /// Calls an intrinsic that is overloaded on the type of its first argument.
    pub fn apply(&self, name: &str, args: &[Val]) -> Val {
        self.intrinsic(name, &[self.type_of(args[0])], args)
    }

    pub fn inline_asm(&self, text: &str, constraints: &str, has_effect: bool, result: Ty, args: &[Val]) -> Val {
        let params: Vec<_> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let signature = self.signature(result, &params);
        let asm = llvm!(LLVMGetInlineAsm(
            signature,
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            has_effect.into(),
            0,
            LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            0,
        ));
        self.call(signature, asm, args)
    }

    pub fn functions(&self) -> impl Iterator<Item = Val> {
        list(llvm!(LLVMGetFirstFunction(self.module)), |at| llvm!(LLVMGetNextFunction(at)))
    }

    pub fn count_uses(&self, value: Val) -> usize {
        list(llvm!(LLVMGetFirstUse(value)), |at| llvm!(LLVMGetNextUse(at))).count()
    }

    /// The instructions of each function of the module.
    pub fn instructions(&self) -> impl Iterator<Item = Vec<Val>> {
        self.functions().map(|function| {
            let blocks = list(llvm!(LLVMGetFirstBasicBlock(function)), |at| llvm!(LLVMGetNextBasicBlock(at)));
            let in_block = |block| list(llvm!(LLVMGetFirstInstruction(block)), |at| llvm!(LLVMGetNextInstruction(at)));
            blocks.flat_map(in_block).collect()
        })
    }

    /// Whether building gave an instruction, and did not fold to a constant.
    pub fn is_instruction(&self, value: Val) -> bool {
        !llvm!(LLVMIsAInstruction(value)).is_null()
    }
}

/// Lanes.
impl Emitter {
    pub fn extract(&self, vector: Val, lane: Val) -> Val {
        if self.lanes(vector) == 1 {
            vector
        } else {
            llvm!(LLVMBuildExtractElement(self.builder, vector, lane, UNNAMED))
        }
    }

    pub fn insert(&self, vector: Val, lane: Val, scalar: Val) -> Val {
        if self.lanes(vector) == 1 {
            return scalar;
        }
        llvm!(LLVMBuildInsertElement(self.builder, vector, scalar, lane, UNNAMED))
    }

    /// The lanes of `a` and `b`, end to end, that `pattern` names.
    pub fn shuffle(&self, a: Val, b: Val, pattern: impl IntoIterator<Item = u32>) -> Val {
        let pattern: SmallVec<[u32; 16]> = pattern.into_iter().collect();
        let lanes = self.lanes(a);
        if lanes == 1 || pattern.len() == 1 {
            let pick = |&lane: &u32| self.extract(if lane < lanes { a } else { b }, self.i32(lane % lanes));
            return self.join(&pattern.iter().map(pick).collect::<Vec<_>>());
        }
        let pattern: SmallVec<[Val; 16]> = pattern.into_iter().map(|lane| self.i32(lane)).collect();
        llvm!(LLVMBuildShuffleVector(self.builder, a, b, self.constant_vector(&pattern), UNNAMED))
    }

    /// The vector of these scalars.
    pub fn join(&self, scalars: &[Val]) -> Val {
        let empty = self.poison(self.vector(self.type_of(scalars[0]), scalars.len() as u32));
        (0..).zip(scalars).fold(empty, |vector, (lane, &scalar)| self.insert(vector, self.i32(lane), scalar))
    }

    pub fn splat(&self, scalar: Val, lanes: u32) -> Val {
        let empty = self.poison(self.vector(self.type_of(scalar), lanes));
        self.shuffle(self.insert(empty, self.i32(0), scalar), empty, (0..lanes).map(|_| 0))
    }

    /// `count` lanes from `first` on. Those past the end repeat the last.
    pub fn slice(&self, vector: Val, first: u32, count: u32) -> Val {
        let lanes = self.lanes(vector);
        if (first, count) == (0, lanes) {
            return vector;
        }
        self.shuffle(vector, self.poison(self.type_of(vector)), (first..first + count).map(|lane| lane.min(lanes - 1)))
    }

    /// Applies `work` to each run of `width` lanes of `vector`, the last one padded, and joins the results.
    pub fn in_pieces(&self, vector: Val, width: u32, mut work: impl FnMut(Val) -> Val) -> Val {
        let lanes = self.lanes(vector);
        let firsts = (0..lanes).step_by(width as usize);
        let mut pieces: Vec<Val> = firsts.map(|first| work(self.slice(vector, first, width))).collect();
        while pieces.len() > 1 {
            let joined = 0..2 * self.lanes(pieces[0]);
            pieces = pieces.chunks(2).map(|pair| self.shuffle(pair[0], pair[pair.len() - 1], joined.clone())).collect();
        }
        self.slice(pieces[0], 0, lanes)
    }
}

/// Attributes and metadata.
impl Emitter {
    pub fn attribute_kind(&self, name: &str) -> u32 {
        llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
    }

    pub fn attribute(&self, name: &str, value: u64) -> LLVMAttributeRef {
        llvm!(LLVMCreateEnumAttribute(self.context, self.attribute_kind(name), value))
    }

    pub fn text_attribute(&self, name: &str, value: &str) -> LLVMAttributeRef {
        let (name_size, value_size) = (name.len() as u32, value.len() as u32);
        llvm!(LLVMCreateStringAttribute(
            self.context,
            name.as_ptr().cast(),
            name_size,
            value.as_ptr().cast(),
            value_size
        ))
    }

    pub fn mark_function(&self, function: Val, attribute: LLVMAttributeRef) {
        llvm!(LLVMAddAttributeAtIndex(function, llvm_sys::LLVMAttributeFunctionIndex, attribute));
    }

    pub fn mark_call(&self, call: Val, attribute: LLVMAttributeRef) {
        llvm!(LLVMAddCallSiteAttribute(call, llvm_sys::LLVMAttributeFunctionIndex, attribute));
    }

    /// States the alignment of a call's pointer argument, counted from 0.
    pub fn align_argument(&self, call: Val, argument: u32, align: u64) {
        llvm!(LLVMAddCallSiteAttribute(call, argument + 1, self.attribute("align", align)));
    }

    pub fn assume_aligned(&self, pointer: Val, align: u64) {
        let (tag, mut operands) = ("align", [pointer, self.i64(align)]);
        let mut bundle = llvm!(LLVMCreateOperandBundle(tag.as_ptr().cast(), tag.len(), operands.as_mut_ptr(), 2));
        let (callee, mut truth) = (self.declare_intrinsic("llvm.assume", &[]), self.bool(true));
        let signature = llvm!(LLVMGlobalGetValueType(callee));
        llvm!(LLVMBuildCallWithOperandBundles(self.builder, signature, callee, &mut truth, 1, &mut bundle, 1, UNNAMED));
        llvm!(LLVMDisposeOperandBundle(bundle));
    }

    pub fn word(&self, text: &str) -> LLVMMetadataRef {
        llvm!(LLVMMDStringInContext2(self.context, text.as_ptr().cast(), text.len()))
    }

    pub fn number(&self, number: u32) -> LLVMMetadataRef {
        llvm!(LLVMValueAsMetadata(self.i32(number)))
    }

    pub fn node(&self, parts: &[LLVMMetadataRef]) -> LLVMMetadataRef {
        llvm!(LLVMMDNodeInContext2(self.context, parts.as_ptr().cast_mut(), parts.len()))
    }

    /// A loop's identity, which is a node that starts with itself, with one property.
    pub fn loop_node(&self, property: LLVMMetadataRef) -> LLVMMetadataRef {
        let placeholder = llvm!(LLVMTemporaryMDNode(self.context, std::ptr::null_mut(), 0));
        let node = self.node(&[placeholder, property]);
        llvm!(LLVMMetadataReplaceAllUsesWith(placeholder, node));
        node
    }

    pub fn annotate(&self, instruction: Val, kind: &CStr, node: LLVMMetadataRef) {
        let kind = llvm!(LLVMGetMDKindIDInContext(self.context, kind.as_ptr(), kind.count_bytes() as u32));
        llvm!(LLVMSetMetadata(instruction, kind, LLVMMetadataAsValue(self.context, node)));
    }
}
