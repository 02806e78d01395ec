//! The cost model, which makes the choices that a [`crate::Schedule`] leaves open.
//!
//! Nothing here decides what is legal. A poor choice costs time, and never changes a result.

mod body;
pub mod calls;
mod componentwise;
pub mod cost;
mod inner;
pub mod layout;
pub mod rivals;
pub mod tiling;
mod trial;
