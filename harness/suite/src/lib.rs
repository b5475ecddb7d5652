//! Spec files, expressions, case generation and the golden store. Uses `numerics` and `hal` alone.
//!
//! [`Project::discover`] reads specs into [`Test`]s. A test and a [`Recipe`] give one case's
//! buffers, inputs and launches on a [`Target`]; [`golden::Store`] keeps what it must produce.
//!
//! The layers are: `expr` and `data` (expressions, and the input generator); the parts of a spec;
//! `test`, which evaluates them in a case; and above those `read` (TOML), `cases` (drawing and
//! shrinking) and `golden`. The generator is frozen, since goldens keep recipes and not inputs.
//!
//! Internal to warpdiff: this API may change in any release.

#![forbid(unsafe_code)]

mod bundle;
mod bytes;
mod cases;
mod data;
mod discover;
mod error;
mod expect;
mod expr;
pub mod golden;
mod host;
mod import;
mod launch;
mod params;
mod paths;
mod project;
mod reach;
mod read;
mod recipe;
mod target;
mod test;
mod tolerance;
pub mod walk;

pub use bundle::Bundle;
pub use bytes::{Bytes, is_lfs_pointer};
pub use cases::Judge;
pub use data::stream::{keyed, word};
pub use data::{Formula, Law, Rewrite};
pub use error::{Excerpt, SpecError};
pub use expect::{Allow, Expect};
pub use expr::has_value;
pub use host::{Host, HostCall, HostParameter};
pub use import::{ImportError, Imported};
pub use launch::{Arg, Launch};
pub use params::{Number, Params, describe_params};
pub use project::{Project, RemoteHost};
pub use reach::Reach;
pub use read::Entry;
pub use recipe::{
    Change, Edit, Given, Level, Origin, Plant, Planted, Recipe, Special, Unplantable,
};
pub use target::{Target, is_toolkit};
pub use test::{GUESS, Test};

/// A JSON Schema of a spec, for editors.
pub const SCHEMA: &str = include_str!("../kernel.schema.json");
