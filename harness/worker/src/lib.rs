//! The processes in which compilers and kernels run, and the client that commands use them through.
//! It uses `suite`, `resident` and all of the device layer: `hal`, `cxx`, `image`, `cpu` and `vendors`.
//!
//! A GPU fault poisons a CUDA context and aborts a ROCm process, and a compiler can crash. So both
//! run only in workers, where that costs one test. `client` starts them, here or on a remote host,
//! and offers a [`Backend`]. `server` is what a worker runs. The two share only `protocol`.
//!
//! A request carries a case's recipe, not its tensors: the worker makes the inputs, and sends an
//! output back only if its digest is not the expected one. Builds that can share a worker are
//! compared in it, and send no tensor at all.
//!
//! Internal to warpdiff: this API may change in any release.

mod architecture;
mod client;
mod name;
pub mod oracle;
mod pack;
mod platform;
mod protocol;
mod server;
mod triton_device;
mod zeros;

pub use architecture::ArchitectureName;
pub use client::{
    Backend, Compiler, LOG_PREFIX, Launcher, Prepared, Stopped, Together, Venue, relay,
};
pub use name::{BackendName, BackendSelector, NameError};
pub use platform::Platform;
pub use protocol::{
    BatchFault, CaseRequest, DirectBuffer, DirectOutcome, DirectRun, LARGE_CASE, Outcome,
    ProgramOutcome, ProgramRun, Trial, is_message,
};
pub use protocol::{Storage, TritonKernel, TritonOutcome, TritonRun, TritonStage};
pub use server::serve;
pub use triton_device::TritonDevice;
pub use warpdiff_resident::{Asked, Evidence, Findings};
pub use zeros::catches_zeros;
