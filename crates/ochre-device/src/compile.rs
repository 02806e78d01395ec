//! What a device is asked to compile.

use std::time::Instant;

use ochre_ir::Effort;
use ochre_ir::launch::Facts;
use ochre_opt::Program;

/// One variant of one kernel.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub program: &'a Program,
    /// An index into the program's kernels.
    pub kernel: usize,
    pub facts: &'a Facts,
    pub effort: Effort,
    /// One of the [rivals](crate::Variant::rivals) of a variant like this, or nothing for the device's own choice.
    pub schedule: &'a str,
}

/// A point on the way to machine code at which a kernel can be shown as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// What one work-item does, after optimisation.
    Ir,
    /// What a work-group does, over vector lanes. Only the CPU has this stage.
    Simd,
    Llvm,
    /// The processor's assembly, or PTX.
    Assembly,
}

/// Runs one stage of a compilation, and logs how long it took.
pub fn timed<T>(stage: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    ochre_os::log(format_args!("  {stage}: {:.2} ms", start.elapsed().as_secs_f64() * 1e3));
    result
}
