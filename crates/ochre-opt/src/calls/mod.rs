//! Passes that cross functions.

mod extract;
mod inline;
mod variants;

pub(crate) use extract::{append, extract, import_locations};
pub(crate) use inline::inline_calls;
pub(crate) use variants::Variants;
