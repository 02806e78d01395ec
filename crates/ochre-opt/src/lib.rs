//! Internal to Ochre: linking and optimisation for every target.

#![forbid(unsafe_code)]
#![allow(dead_code)]

mod link;
mod pipeline;
mod walk;

pub use link::{Program, Usage, Variables, link, link_library};
pub use ochre_ir::Effort;
pub use pipeline::specialize;
