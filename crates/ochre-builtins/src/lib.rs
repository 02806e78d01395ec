//! Internal to Ochre: the built-in functions of OpenCL C.

#![forbid(unsafe_code)]

/// The compiled library: signatures for the front end, and definitions for the linker.
pub struct Library;

pub fn library() -> &'static Library {
    &Library
}

impl ochre_clc::Builtins for Library {}

impl ochre_ir::Library for Library {
    fn definition(&self, _symbol: &str) -> Option<ochre_ir::Module> {
        None
    }
}
