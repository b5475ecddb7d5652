//! Following an output back through the values that made it, and finding where two builds part.
//! Of warpdiff's crates it may use numerics and hal.
//!
//! | Module | Job |
//! |---|---|
//! | `graph` | the arithmetic behind some outputs, in terms that both vendors share |
//! | `slice` | from a simulator's log to such a graph. It sees through moves, memory and shuffles |
//! | `compare` | walks two graphs side by side from their outputs, and says how each difference arises |
//!
//! Only values are followed. An address, a branch or the condition of a choice is not.
//!
//! Internal to warpdiff: this API may change in any release.

#![forbid(unsafe_code)]

mod compare;
mod graph;
mod slice;

pub use compare::{Account, Comparison, Divergence, Executed, Kind, compare};
pub use graph::{Graph, Value};
pub use slice::{Element, Slice, slice};
