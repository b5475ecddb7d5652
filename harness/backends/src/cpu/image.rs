//! What [`Module::image`](crate::Module::image) holds for these backends.

use crate::Fault;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use warpdiff_suite::Kind;

/// An exported function that gives the addresses from which the offsets below count.
pub(super) const ORIGINS: &str = "warpdiff_origins";

/// A shared library, and what the runner must know of its layout.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Image {
    #[serde(with = "serde_bytes")]
    pub library: Vec<u8>,
    /// For each kernel, the `__shared__` variables that it can reach.
    pub shared: Vec<Vec<SharedVariable>>,
    /// The library's writable data, as offsets from its data origin.
    pub data: Vec<Range<isize>>,
    /// Whether subnormal numbers are taken as zero.
    pub flush: bool,
}

/// A `__shared__` variable, which is thread-local in the library.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SharedVariable {
    /// From the library's thread-local origin.
    pub offset: isize,
    pub size: usize,
}

impl Image {
    pub fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec(self).expect("plain data can be written to memory")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Fault> {
        rmp_serde::from_slice(bytes).map_err(|error| {
            Fault::new(Kind::Compile, format!("this module was not built for the host: {error}"))
        })
    }
}
