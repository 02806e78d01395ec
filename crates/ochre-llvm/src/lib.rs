//! Internal to Ochre: IR to machine code for x86-64 or AArch64, or to PTX. This is the only crate that names LLVM.
//!
//! The IR arrives optimised, so LLVM runs a short list of passes and its code generator. It never prints and never
//! ends the process: whatever it cannot do comes back as an error.

#![deny(unsafe_code)]

mod aarch64;
#[allow(unsafe_code)]
mod bindings;
mod dot_products;
mod elf;
mod lower;
mod nvptx;
mod processor;
mod x86;

pub use bindings::link_aarch64;
pub use elf::line_table::{LineRow, line_table};
pub use elf::loader::{LoadedCode, load};
pub use nvptx::{Gpu, Ptx, gpu_llvm_text, ptx};
pub use processor::cpu::{Cpu, Level};
pub use processor::{assembly, llvm_text, object};
