//! What the calls of the CUDA and HIP runtimes mean.
//!
//! `dispatch` leads from a call's name to its method of [`Runtime`], and the other modules each have
//! one family of those. A call that is for a stream checks its arguments and becomes a [`Work`],
//! which `order` runs when the program can wait no longer.

mod allocations;
mod copies;
mod device;
mod dispatch;
mod errors;
mod functions;
mod launches;
mod limits;
mod memory;
mod modules;
mod pointers;
mod properties;
mod registration;
mod rows;
mod symbols;
mod table;
mod work;

pub(crate) use allocations::{Allocations, Space};
pub(crate) use device::Settings;
pub(crate) use errors::{Code, Error, Errors};
pub(crate) use modules::{Modules, read_image};
pub(crate) use rows::Rows;
pub(crate) use work::{Recorded, Work};

use crate::{Call, Handler, Host, Runtime, Thread, Touch};
use warpdiff_hal::{Fault, Kind};

/// How a call that returns an error code ended.
pub(crate) type Reply = Result<(), Error>;

impl Handler for Runtime {
    fn call(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
        self.enter_call(call, host)?;
        let value = self.dispatch(call, host)?;
        self.leave_call(host);
        Ok(value)
    }

    fn touch(&mut self, touch: &Touch, host: &mut dyn Host) -> Result<(), Fault> {
        self.judge_touch(touch, host)
    }

    fn touch_ended(&mut self, thread: Thread, host: &mut dyn Host) -> Result<(), Fault> {
        self.end_touch(thread, host)
    }

    fn idle(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        self.run_while_idle(host)
    }

    fn explain_crash(&mut self, touch: &Touch) -> Option<Fault> {
        self.explain_host_access(touch)
    }

    fn exiting(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        self.drain(host)
    }
}

/// Gives a pointer, a handle or a `size_t` through an argument.
pub(crate) fn put_word(host: &mut dyn Host, address: u64, value: u64) -> Reply {
    Ok(host.write(address, &value.to_le_bytes())?)
}

/// The same for an `int`.
pub(crate) fn put_int(host: &mut dyn Host, address: u64, value: u64) -> Reply {
    Ok(host.write(address, &(value as u32).to_le_bytes())?)
}

/// Gives the words that the caller has given a place for.
fn put_wanted(host: &mut dyn Host, words: [(u64, u64); 2]) -> Reply {
    let mut wanted = words.into_iter().filter(|&(address, _)| address != 0);
    wanted.try_for_each(|(address, value)| put_word(host, address, value))
}

/// Fails with `code` unless the arguments are valid.
pub(crate) fn require(is_valid: bool, code: Code) -> Reply {
    if is_valid { Ok(()) } else { Err(code.into()) }
}

/// The first `N` words of a struct of the host's.
fn read_words<const N: usize>(host: &mut dyn Host, address: u64) -> Result<[u64; N], Error> {
    let bytes = host.bytes(address, 8 * N)?;
    Ok(std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index])))
}

fn read_text(host: &mut dyn Host, address: u64) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&host.c_string(address)?).into_owned())
}

/// The fault for a use of a call that is not implemented, as in "with an array".
pub(crate) fn unsupported(call: &Call, how: impl std::fmt::Display) -> Error {
    let why = format!("the emulated runtime does not have `{}` {how}", call.name);
    call.fault(Kind::Unsupported, why).into()
}
