//! Internal to Ochre: IR to x86-64 machine code or to PTX. This is the only crate that names LLVM.
//!
//! The IR arrives optimised, so LLVM runs a short list of passes and its code generator. It never prints and never
//! ends the process: whatever it cannot do comes back as an error.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod bindings;
mod lower;
mod nvptx;
mod x86;

pub use nvptx::{Gpu, Ptx, gpu_llvm_text, ptx};
pub use x86::cpu::{Cpu, Level};
pub use x86::line_table::{LineRow, line_table};
pub use x86::loader::{LoadedCode, load};
pub use x86::{assembly, llvm_text, object};
