//! Reading compiled GPU code. It uses `hal`, and no vendor's tools.
//!
//! An *image* is the code for one architecture: [`ptx`], a [`cubin`], or an AMD [`code_object`]. The last
//! two are [`elf`] files. Fatbins, offload bundles and host objects hold several images, and
//! [`prebuilt`] picks the one that suits a GPU, as [`embedded`] does in a running program.
//! [`loader`] lays a code object out in memory, and [`lines`] leads from an instruction to its source.
//!
//! The files come from users, so a damaged one must give [`Unreadable`], and never a panic.
//!
//! Internal to warpdiff: this API may change in any release.

#![forbid(unsafe_code)]

pub mod code_object;
mod container;
pub mod cubin;
pub mod elf;
pub mod embedded;
mod error;
pub mod functions;
pub mod lines;
pub mod loader;
mod names;
pub mod prebuilt;
pub mod ptx;

pub use error::Unreadable;
pub use names::{readable, variable_name};
