//! What `warpdiff.triton` and the pytest plug-in ask for: running one launch on a program's own
//! tensors, saving it as a test, and adding launches up to a report.

mod argument;
mod backends;
mod launch;
mod pytest;
mod save;
mod views;

pub use backends::Backends;
pub use launch::{Checks, Launched, TritonLaunch};
pub use pytest::{PytestSession, PytestTest};
pub use save::{Draft, Saving};
pub use views::View;
