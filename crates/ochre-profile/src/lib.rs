//! Internal to Ochre: what the driver tells the `ochre` command about time and code.
//!
//! Both come from one build, so these formats may change in any release.

#![forbid(unsafe_code)]

pub mod journal;
mod note;

pub use note::{Explanation, Level, Note, Place, SourceFile};
