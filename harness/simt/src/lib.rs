//! What every GPU emulator needs and no instruction set decides. Of warpdiff's crates it may use hal.
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | `lanes`, `schedule`, `launch` | masks of lanes; the seeded order of blocks and warps; a launch's shape |
//! | `incident`, `approximations`, [`printf`] | what an emulator has to tell the user |
//! | `races` | which accesses are ordered, and which of the others are faults. It owns no bytes |
//! | `recorder` | the log of a traced run, by which `explain` follows a value back |
//! | `memory` | global memory that lasts from launch to launch, and shared and local memory |
//! | `block`, `tally`, `grid` | one running block; what a launch's blocks have logged; and running them all in parallel |
//!
//! A *site* is a `u32` by which an emulator knows an instruction. Only [`Incident::into_fault`]
//! turns one into a line of source.
//!
//! Internal to warpdiff: this API may change in any release.

// The exceptions are the calls of C's `snprintf` and `write`, for a kernel's `printf`.
#![deny(unsafe_code)]

mod approximations;
mod block;
mod grid;
mod incident;
mod lanes;
mod launch;
mod memory;
pub mod printf;
mod races;
mod recorder;
mod schedule;
mod tally;

pub use approximations::{Approximation, Approximations};
pub use block::{Block, MOST_PRINTED, Origin, Use, Wait};
pub use grid::{Pause, Resident, run_grid};
pub use incident::{CodeSite, Exception, Incident, Location, add_new, place_sites};
pub use lanes::set_bits;
pub use launch::{Launch, Options, coordinates};
pub use memory::{
    Allocation, AtomicBytes, Buffer, HEAP_END, MODULE_BASE, Memory, MemoryView, Segment,
    SharedWords, Window, within,
};
pub use races::{
    Access, Fence, Flaw, Footprint, Handoff, History, Moment, Op, Party, Race, RaceLog, Races,
    Rules, Scope, Space, Strength, Usage,
};
pub use recorder::{Address, Recorder, tag};
pub use schedule::Schedule;
pub use tally::{Completion, Tally};
