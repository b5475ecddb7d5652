//! Specs, cases, inputs and goldens, through the crate's public face.

mod cases;
mod fuzzing;
mod generator;
mod goldens;
mod schema;
mod specs;
mod structures;
mod support;
mod wrong_specs;
