//! The program, used as people use it.

mod arguments;
mod cache;
mod check;
mod expectations;
mod faults;
mod goldens;
mod host_functions;
mod project;
mod remote;
mod reports;
mod shipped;
mod usage;
