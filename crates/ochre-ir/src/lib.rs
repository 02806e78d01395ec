//! Internal to Ochre: the intermediate representation, a typed SSA form with block parameters.
//!
//! A front end writes what one work-item does, in scalars alone: a `float4` is four values, a struct is bytes in a
//! [`Slot`], and a function may return several values. Vector types appear only once the vectorizer has turned
//! work-items into lanes. There is no poison: every operation on values is total.

#![forbid(unsafe_code)]

pub mod analysis;
mod builder;
pub mod debugging;
pub mod edit;
pub mod eval;
mod function;
pub mod interpret;
pub mod launch;
mod module;
mod op;
mod optimizations;
mod replace;
pub mod ssa;
mod target;
pub mod text;
mod types;
mod verify;

pub use builder::Builder;
pub use function::*;
pub use module::*;
pub use op::*;
pub use optimizations::{Optimization, Optimizations};
pub use replace::Replacements;
pub use target::*;
pub use types::*;
pub use verify::{IrStage, debug_verify, verify, verify_function};
