//! One model of results, and a writer for each format. Only this crate prints.
//!
//! Internal to warpdiff: this API may change in any release. The JSON that it writes does not.

mod model;

pub use model::*;
