//! LLVM's C interface, with handles that have types and lifetimes. No other module calls LLVM.
//!
//! Three rules make the methods here safe, and each `unsafe` block relies on them:
//!
//! - A handle is never null, and borrows the [`Compilation`] that owns the object. Passes, which free objects, take
//!   that compilation mutably.
//! - A thread has one compilation at a time and handles stay on their thread, so all that meet are of one context.
//! - LLVM is built without assertions. What a call would take on trust, such as an operand's type, is checked here
//!   first. Whatever else is wrong is left for the verifier, which runs before any pass.
//!
//! A block's own comment says what it needs beyond the first two.

mod compilation;
mod constants;
mod debug;
mod debug_types;
mod globals;
mod inspect;
mod instructions;
mod lanes;
mod memory;
mod metadata;
mod types;

use std::ffi::{CString, c_char};
use std::marker::PhantomData;

pub use compilation::{CodeGenLevel, Compilation, MachineSpec, Output, link_aarch64};
pub use debug::DebugInfo;
pub use globals::{CallConvention, Linkage};
use llvm_sys::core::{LLVMCreateBuilderInContext, LLVMDisposeBuilder, LLVMGetInsertBlock};
use llvm_sys::prelude::*;
pub use llvm_sys::{LLVMAtomicOrdering as Ordering, LLVMAtomicRMWBinOp as Modification};
pub use llvm_sys::{LLVMIntPredicate as IntTest, LLVMOpcode as Opcode, LLVMRealPredicate as FloatTest};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($raw:ty),)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name<'c>($raw, PhantomData<&'c Compilation>);

        impl<'c> $name<'c> {
            fn new(raw: $raw) -> $name<'c> {
                assert!(!raw.is_null(), concat!("LLVM gave no ", stringify!($name)));
                $name(raw, PhantomData)
            }
        }
    )*};
}

handles! {
    /// Any value: a constant, an argument, or one of the next three.
    Val(LLVMValueRef),
    Instruction(LLVMValueRef),
    Func(LLVMValueRef),
    GlobalVariable(LLVMValueRef),
    Ty(LLVMTypeRef),
    /// A basic block.
    Label(LLVMBasicBlockRef),
    /// Any metadata.
    Meta(LLVMMetadataRef),
    /// Metadata that is a node.
    Node(LLVMMetadataRef),
    Attribute(LLVMAttributeRef),
    DebugFile(LLVMMetadataRef),
    /// A function, or a block inside one.
    DebugScope(LLVMMetadataRef),
    DebugLocation(LLVMMetadataRef),
    DebugType(LLVMMetadataRef),
    DebugVariable(LLVMMetadataRef),
}

macro_rules! widenings {
    ($($from:ident => $to:ident,)*) => {$(
        impl<'c> From<$from<'c>> for $to<'c> {
            fn from(handle: $from<'c>) -> $to<'c> {
                $to::new(handle.0)
            }
        }
    )*};
}

widenings! {
    Instruction => Val,
    Func => Val,
    GlobalVariable => Val,
    Node => Meta,
}

/// The name of a value that needs none.
const UNNAMED: *const c_char = c"".as_ptr();

/// A slice of handles as LLVM takes a list, which it only reads. Handles are transparent, so the layouts agree.
fn raw_list<Handle, Raw>(handles: &[Handle]) -> *mut *mut Raw {
    const { assert!(size_of::<Handle>() == size_of::<*mut Raw>()) };
    handles.as_ptr().cast_mut().cast()
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names that are given to LLVM hold no NUL")
}

/// Writes and changes a compilation's module. Operations work on scalars and vectors alike.
pub struct Emitter<'c> {
    context: LLVMContextRef,
    module: LLVMModuleRef,
    builder: LLVMBuilderRef,
    compilation: &'c Compilation,
}

impl<'c> Emitter<'c> {
    pub fn new(compilation: &'c Compilation) -> Emitter<'c> {
        let (context, module) = compilation.parts();
        // SAFETY: the context lives as long as the compilation.
        Emitter { context, module, builder: unsafe { LLVMCreateBuilderInContext(context) }, compilation }
    }

    /// The block that is being written.
    pub fn label(&self) -> Label<'c> {
        // SAFETY: the builder is this emitter's own.
        Label::new(unsafe { LLVMGetInsertBlock(self.builder) })
    }

    /// The builder, for an instruction that cannot be folded to a constant and so needs a place.
    fn placed(&self) -> LLVMBuilderRef {
        self.label();
        self.builder
    }
}

impl Drop for Emitter<'_> {
    fn drop(&mut self) {
        // SAFETY: the builder is this emitter's own.
        unsafe { LLVMDisposeBuilder(self.builder) }
    }
}
