//! Whole kernels in hand-written PTX. These need no compiler.

mod calls;
mod copies;
mod flow;
mod fusion;
mod instructions;
mod matrix;
mod memory;
mod programs;
mod support;
mod tiles;
