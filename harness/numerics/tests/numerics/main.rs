//! The crate's behaviour, held against tables of values, other crates and a plain reference.

mod distance;
mod dtypes;
mod files;
mod memory;
mod reference;
mod samples;
mod statistics;
mod support;
mod surveys;
mod tolerances;
mod torch_files;
mod truth;
