//! The program, used as people use it.

mod arguments;
mod bench;
mod cache;
mod calibrate;
mod check;
mod compilers;
mod diff;
mod expectations;
mod explain;
mod faults;
mod fuzzing;
mod given;
mod goldens;
mod host_functions;
mod merging;
mod modules;
mod port_faults;
mod project;
mod remote;
mod reports;
mod saved_cases;
mod shipped;
mod sweep;
mod usage;
