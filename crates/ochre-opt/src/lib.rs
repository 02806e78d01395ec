//! Internal to Ochre: linking and optimisation for every target.

#![forbid(unsafe_code)]
