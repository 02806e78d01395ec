//! Internal to Ochre: from source to the code for a launch, on any device.
//!
//! [`build`] makes an [`Executable`] of sources or binaries, and no machine code. That waits for a launch, whose
//! [`LaunchShape`] asks the kernel's [`Variants`] for code. Results of both steps are kept in a cache on the disk.

mod background;
pub mod build;
mod cache;
pub mod compiler;
pub mod describe;
mod emit;
mod executable;
mod variant;

pub use cache::Key;
pub use emit::{Emit, emit, explain};
pub use executable::{Executable, find_kernel};
pub use ochre_opt::Usage;
/// The versions, extensions and capabilities of SPIR-V that [`build::IlModule`] takes.
pub use ochre_spirv::support as il_support;
pub use variant::{BufferExtent, FirstLaunch, LaunchShape, LinkedProgram, NewVariant, Variants};
