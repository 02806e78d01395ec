//! Constants.

use llvm_sys::LLVMTypeKind::{LLVMFunctionTypeKind, LLVMVoidTypeKind};
use llvm_sys::core::*;
use smallvec::SmallVec;

use super::{Emitter, Ty, Val, raw_list};

impl Val<'_> {
    pub(super) fn is_constant(self) -> bool {
        // SAFETY: it may be asked of any value.
        unsafe { LLVMIsConstant(self.0) != 0 }
    }

    pub fn as_integer(self) -> Option<u64> {
        // SAFETY: any value may be asked what it is, and only an integer constant is read.
        unsafe { (!LLVMIsAConstantInt(self.0).is_null()).then(|| LLVMConstIntGetZExtValue(self.0)) }
    }

    /// An integer constant, or the one that a vector has in every lane.
    pub fn as_repeated_integer(self) -> Option<u64> {
        // SAFETY: any value may be asked what it is. Such a vector has elements, and gives null past the last.
        let mut lanes = (0..).map_while(|lane| unsafe {
            let is_vector = !LLVMIsAConstantDataVector(self.0).is_null();
            is_vector.then(|| LLVMGetAggregateElement(self.0, lane)).filter(|it| !it.is_null()).map(Val::new)
        });
        let first = lanes.next().unwrap_or(self);
        first.as_integer().filter(|_| lanes.all(|lane| lane == first))
    }

    pub fn as_real(self) -> Option<f64> {
        // SAFETY: any value may be asked what it is, and only a floating-point constant is read.
        unsafe { (!LLVMIsAConstantFP(self.0).is_null()).then(|| LLVMConstRealGetDouble(self.0, &mut 0)) }
    }
}

impl<'c> Emitter<'c> {
    pub fn zero(&self, ty: Ty<'c>) -> Val<'c> {
        assert!(!matches!(ty.kind(), LLVMVoidTypeKind | LLVMFunctionTypeKind));
        // SAFETY: every other type that is made here has a zero.
        Val::new(unsafe { LLVMConstNull(ty.0) })
    }

    pub fn poison(&self, ty: Ty<'c>) -> Val<'c> {
        // SAFETY: it takes any type.
        Val::new(unsafe { LLVMGetPoison(ty.0) })
    }

    pub fn undefined(&self, ty: Ty<'c>) -> Val<'c> {
        // SAFETY: it takes any type.
        Val::new(unsafe { LLVMGetUndef(ty.0) })
    }

    pub fn constant_vector(&self, lanes: &[Val<'c>]) -> Val<'c> {
        if let [only] = lanes {
            return *only;
        }
        let ty = self.type_of(lanes[0]);
        assert!(ty.bits().is_some() && lanes.iter().all(|&lane| lane.is_constant() && self.type_of(lane) == ty));
        // SAFETY: the list has so many constants, which are numbers of one type.
        Val::new(unsafe { LLVMConstVector(raw_list(lanes), lanes.len() as u32) })
    }

    fn repeated(&self, lane: Val<'c>, ty: Ty<'c>) -> Val<'c> {
        self.constant_vector(&SmallVec::<[Val; 16]>::from_elem(lane, self.type_lanes(ty) as usize))
    }

    /// The low bits of `bits` in every lane of an integer type.
    pub fn integer(&self, ty: Ty<'c>, bits: u64) -> Val<'c> {
        let lane = self.lane_type(ty);
        let unused = 64u32.saturating_sub(lane.int_bits().expect("an integer constant has an integer type"));
        // SAFETY: the type is an integer, and the number fits it.
        self.repeated(Val::new(unsafe { LLVMConstInt(lane.0, bits << unused >> unused, 0) }), ty)
    }

    pub fn real(&self, ty: Ty<'c>, number: f64) -> Val<'c> {
        let lane = self.lane_type(ty);
        assert!(lane.float_bits().is_some());
        // SAFETY: the type is a float.
        self.repeated(Val::new(unsafe { LLVMConstReal(lane.0, number) }), ty)
    }

    pub fn i32(&self, number: u32) -> Val<'c> {
        self.integer(self.int(32), number.into())
    }

    pub fn i64(&self, number: u64) -> Val<'c> {
        self.integer(self.int(64), number)
    }

    pub fn bool(&self, truth: bool) -> Val<'c> {
        self.integer(self.int(1), truth.into())
    }

    pub fn constant_bytes(&self, bytes: &[u8]) -> Val<'c> {
        // SAFETY: there are so many bytes, and LLVM copies them.
        Val::new(unsafe { LLVMConstStringInContext2(self.context, bytes.as_ptr().cast(), bytes.len(), 1) })
    }

    pub fn packed_struct(&self, parts: &[Val<'c>]) -> Val<'c> {
        assert!(parts.iter().all(|part| part.is_constant()));
        // SAFETY: the list has so many constants.
        Val::new(unsafe { LLVMConstStructInContext(self.context, raw_list(parts), parts.len() as u32, 1) })
    }
}
