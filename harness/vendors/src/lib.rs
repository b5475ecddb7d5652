//! NVIDIA's and AMD's compilers and drivers, and the simulated GPUs. It uses `numerics`, `hal`,
//! `cxx`, `image`, `simt`, `amdsim` and `ptxsim`.
//!
//! [`cuda`] and [`hip`] mirror each other: each gives a `toolchain` and a `device`. What they share
//! is written once, in `compile` and `gpu`. [`sim`] has a device for each toolchain's code.
//! [`whole`] builds host code too, into a program or a library.
//!
//! No vendor's SDK is needed to build this. `dlopen` loads their libraries at run time, and only in
//! a worker, since they can crash. A driver has three layers: raw functions, thin calls that
//! return `Result`, and types that own handles.
//!
//! Internal to warpdiff: this API may change in any release.

mod compile;
pub mod cuda;
mod dlopen;
mod gpu;
pub mod hip;
pub mod installed;
mod search;
pub mod sim;
pub mod whole;

pub use gpu::BAD_ACCESS_HELP;
pub use search::on_path;
