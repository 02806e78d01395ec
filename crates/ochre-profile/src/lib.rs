//! Internal to Ochre: what the driver tells the `ochre` command about time and code.
//!
//! Both come from one build, so these formats may change in any release.

#![forbid(unsafe_code)]

pub mod journal;
mod note;

pub use note::{Explanation, Level, Note, Place, SourceFile, Subject};

/// The variable by which `ochre run`, `check` and `profile` ask the driver to explain what goes wrong. It holds the
/// program's command line, as a shell takes it.
pub const COMMAND_VARIABLE: &str = "OCHRE_EXPLAINED_COMMAND";
