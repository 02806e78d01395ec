//! Internal to Ochre: OpenCL C to IR.

#![forbid(unsafe_code)]
