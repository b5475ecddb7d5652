//! Reading and rewriting the user's C++, for every toolchain. It uses `numerics` and `hal`.
//!
//! [`sources`] takes a snapshot of a file and its headers, and everything that reads the text does
//! so through the one [`lexer`]. [`strip`] sets host code aside for the compilers that refuse it,
//! and [`arithmetic`] changes the floating point for an experiment. [`renames`] says which of
//! CUDA's names become HIP's, and [`port`] finds what no rename can port. [`inputs`] finds all else
//! that a compilation depends on. [`probes`] makes each statement mark that it ran, for coverage.
//!
//! Internal to warpdiff: this API may change in any release.

#![forbid(unsafe_code)]

pub mod arithmetic;
pub mod calls;
pub mod command;
pub mod depfile;
pub mod diagnostics;
pub mod formula;
pub mod headers;
pub mod inputs;
pub mod lexer;
pub mod machine;
pub mod port;
pub mod probes;
pub mod renames;
pub mod sources;
pub mod strip;
pub mod vendor_headers;
