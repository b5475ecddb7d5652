//! The program, used as people use it.

mod arguments;
mod bench;
mod cache;
mod calibrate;
mod check;
mod compilers;
mod expectations;
mod explain;
mod faults;
mod goldens;
mod host_functions;
mod modules;
mod project;
mod remote;
mod reports;
mod shipped;
mod sweep;
mod usage;
