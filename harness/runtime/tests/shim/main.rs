//! The shim and its protocol, with plain C++ for the host code and a toy for the runtime.

#![cfg(target_arch = "x86_64")]

mod child;
mod hosted;
mod support;
mod watch;
