//! Internal to Ochre: kernel file tests, the generator of random kernels, and fuzzers.
//!
//! The interpreter's result on unoptimised IR is the reference. The interpreter's on optimised IR, and the machine
//! code's at every vector width, have to match it bit for bit.

mod campaign;
mod element;
mod execute;
mod export;
mod fenced;
mod file;
mod generate;
mod gpu;
mod launch;
mod mutate;
mod seeds;
mod test;
mod variant;

pub use campaign::{Campaign, Tally, processor_time};
pub use export::export;
pub use generate::generate;
pub use mutate::{Mutations, Target};
pub use seeds::{check_seeds, reduce};
pub use test::{Failure, Stage, Test};
pub use variant::Variant;
