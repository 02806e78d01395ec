//! Internal to Ochre: kernel file tests, and the generator of random kernels.
//!
//! The interpreter's result on unoptimised IR is the reference. The interpreter's on optimised IR, and the machine
//! code's at every vector width, have to match it bit for bit.

mod element;
mod execute;
mod export;
mod fenced;
mod file;
mod generate;
mod gpu;
mod launch;
mod seeds;
mod test;
mod variant;

pub use export::export;
pub use generate::generate;
pub use seeds::{check_seeds, reduce};
pub use test::{Failure, Stage, Test};
pub use variant::Variant;
