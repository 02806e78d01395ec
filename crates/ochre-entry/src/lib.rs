//! Internal to Ochre: the attribute that makes a function an OpenCL entry point.

#![forbid(unsafe_code)]
