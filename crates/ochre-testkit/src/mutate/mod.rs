//! Feeds damaged input to everything in Ochre that reads some.
//!
//! A seed picks one of the project's own kernels, or something that Ochre made of one, and changes it. Checksums are
//! made good again. The input has to be refused with a reason, or else to be fit for all later stages.
//!
//! | target | starts from | and checks, besides |
//! | --- | --- | --- |
//! | `preprocessor` | the built-in library's macros, and kernels that have some | that the preprocessed text compiles if the source does |
//! | `source` | the kernels of the tests, the benchmark and the generator | the same |
//! | `options` | a list of options | a kernel that is built with them |
//! | `spirv` | the module in `tests/binaries/`, and those that `pytest tests/spirv` leaves in the folder `OCHRE_SPIRV_MODULES` | the making of their kernels |
//! | `binary` | the kernels' program binaries | the same |
//! | `cache` | their logs, IR and machine code | the loader |

mod change;
mod corpus;
mod onwards;
mod spirv;
mod stored;
mod text;

use std::path::Path;

use fastrand::Rng;

use crate::campaign::Verdict;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Target {
    /// Sources that are mostly macros and directives
    Preprocessor,
    /// Kernels
    Source,
    /// The options for building, compiling and linking
    Options,
    /// SPIR-V: the stored module, and those in the folder OCHRE_SPIRV_MODULES
    Spirv,
    /// Program binaries
    Binary,
    /// The disk cache's entries: logs, IR and machine code
    Cache,
}

/// One kind of input.
trait Subject {
    fn input(&self, rng: &mut Rng) -> Vec<u8>;

    fn check(&self, input: &[u8], rng: &mut Rng) -> Verdict;
}

pub struct Mutations(Box<dyn Subject>);

impl Mutations {
    /// Expects `OCHRE_CACHE` to name `cache`, a folder that nothing else uses.
    pub fn new(target: Target, cache: &Path) -> Mutations {
        Mutations(match target {
            Target::Preprocessor => Box::new(text::Sources(corpus::macros())),
            Target::Source => Box::new(text::Sources(corpus::kernels())),
            Target::Options => Box::new(text::OptionStrings),
            Target::Spirv => Box::new(spirv::Modules::new()),
            Target::Binary => Box::new(stored::Binaries::new()),
            Target::Cache => Box::new(stored::Entries::new(cache)),
        })
    }

    pub fn input(&self, seed: u64) -> Vec<u8> {
        self.0.input(&mut Rng::with_seed(seed))
    }

    pub fn check(&self, seed: u64) -> Verdict {
        self.0.check(&self.input(seed), &mut Rng::with_seed(!seed))
    }
}
