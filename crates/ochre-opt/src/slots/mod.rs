//! Takes private objects out of memory.

mod indexed;
mod pieces;
mod placement;
mod promote;
mod uses;

pub(crate) use indexed::{forward_constant_copies, select_elements};
pub(crate) use promote::promote;
pub(crate) use uses::Uses;
