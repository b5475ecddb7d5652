//! What the commands do. Each returns its results and prints nothing, and is written against
//! [`warpdiff_backends::Backend`] without regard to the vendor.
//!
//! Internal to warpdiff: this API may change in any release.

mod context;
mod doctor;
mod list;
mod record;
mod resolve;
mod run;
mod schedule;
mod select;
mod verdict;

pub use context::{Context, Options};
pub use doctor::doctor;
pub use list::list;
pub use record::record;
pub use run::run;
pub use select::{Selection, Shard};
