//! Internal to Ochre: SPIR-V to IR.

#![forbid(unsafe_code)]
