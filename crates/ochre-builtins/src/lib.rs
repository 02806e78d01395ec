//! Internal to Ochre: the built-in functions of OpenCL C.

#![forbid(unsafe_code)]
