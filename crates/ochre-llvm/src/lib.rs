//! Internal to Ochre: IR to x86-64 machine code or to PTX. This is the only crate that names LLVM.
//!
//! The IR arrives optimised, so LLVM runs a short list of passes and its code generator. It never prints and never
//! ends the process: whatever it cannot do comes back as an error.

/// Calls a function of LLVM's C interface.
macro_rules! llvm {
    ($call:expr) => {
        // SAFETY: every handle in this crate comes from the one `Unit` that is being compiled, which outlives it and
        // stays on its thread. Operands have the types that LLVM asks for, since only verified IR is lowered.
        unsafe { $call }
    };
}

mod emitter;
mod lower;
mod nvptx;
mod unit;
mod x86;

pub use nvptx::{Gpu, Ptx, gpu_llvm_text, ptx};
pub use x86::cpu::{Cpu, Level};
pub use x86::loader::{LoadedCode, load};
pub use x86::{assembly, llvm_text, object};
