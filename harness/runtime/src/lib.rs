//! The CUDA and HIP runtime APIs, for the user's host code. It uses `numerics`, `hal`, `cxx`,
//! `image`, `simt`, `cpu` and `vendors`.
//!
//! The host code is linked against the *shim*: thin C libraries with the vendors' names, whose
//! exports come from the [`table`]. The shim sends each [`Call`] over a socket to a [`Handler`],
//! which reaches back into the caller's process through a [`Host`]. A whole program runs as a
//! [`child`], and a library's function is [`Hosted`] in the worker.
//!
//! Internal to warpdiff: this API may change in any release.

mod api;
mod call;
mod caller;
pub mod child;
pub mod context;
mod host;
mod hosted;
pub mod linkage;
mod order;
pub mod record;
pub mod serve;
mod shim;
mod state;
pub mod table;
pub mod types;
mod watch;

pub use call::{Call, Handler, Thread, Touch};
pub use caller::Caller;
pub use host::{BadAddress, Departed, Host, PAGE, Protection};
pub use hosted::{Hosted, keep_children_in_group};
pub use shim::Shim;
pub use state::{Outcome, Runtime};
pub use table::{Api, Library};
pub use watch::Watcher;
