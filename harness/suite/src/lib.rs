//! Spec files, expressions, case generation and the golden store. Uses `numerics` alone.
//!
//! Internal to warpdiff: this API may change in any release.

mod api;
pub mod golden;
mod kind;

pub use api::*;
pub use kind::Kind;
