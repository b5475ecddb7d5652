//! What the host code does, as it reaches Rust.

use crate::{Caller, Host, Library, table};
use warpdiff_hal::{Fault, Kind};

/// A thread of the host code. They are numbered from 0, in the order of their first calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread(pub u32);

/// A call of any function that a vendor's library exports.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its symbol, such as `cudaMemcpy_ptds` or `hipGetDevicePropertiesR0600`.
    pub name: &'static str,
    /// The library that was called, which decides the error codes and the layout of structs.
    pub library: Library,
    /// The arguments as they are declared, each padded with zeros to whole words. So an `int` has
    /// no sign, a `dim3` takes two words, a `cudaExtent` three and a `cudaPitchedPtr` four.
    pub words: Vec<u64>,
    /// The thread that called.
    pub thread: Thread,
    /// Where it was called from.
    pub caller: Caller,
}

impl Call {
    /// What its spellings have in common: `Memcpy` for `cudaMemcpy_ptds` and `hipMemcpy`, and
    /// `RegisterVar` for `__cudaRegisterVar`. A version such as `_v2` or `R0600` is kept.
    pub fn stem(&self) -> &'static str {
        let name = table::without_per_thread(self.name).trim_start_matches('_');
        ["cuda", "cu", "hip"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
    }

    /// Whether the null stream means the calling thread's own.
    pub fn per_thread_stream(&self) -> bool {
        table::without_per_thread(self.name) != self.name
    }

    /// The first `N` words. Any that it lacks is 0.
    pub fn args<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|index| self.words.get(index).copied().unwrap_or(0))
    }

    /// A fault at the caller's line.
    pub fn fault(&self, kind: Kind, what: impl std::fmt::Display) -> Fault {
        self.caller.fault(kind, what)
    }

    /// The fault for a function that is not implemented.
    pub fn unsupported(&self) -> Fault {
        let name = table::without_per_thread(self.name);
        self.fault(Kind::Unsupported, format_args!("the emulated runtime does not have `{name}`"))
    }
}

/// A load or store by the host code that the processor refused, or would refuse.
#[derive(Clone, Debug)]
pub struct Touch {
    /// Its first byte on the page that refused it.
    pub address: u64,
    /// The size of a buffer that is given to `read`, `write` or their kin. It is 1 for an instruction.
    pub size: u64,
    /// Whether it is a store.
    pub is_write: bool,
    /// Whether it is an atomic read-modify-write.
    pub is_atomic: bool,
    /// The instruction's address, or 0 for a buffer that is given to `read`, `write` or their kin.
    pub instruction: u64,
    /// The thread that made it.
    pub thread: Thread,
    /// The instruction, and the calls that led to it.
    pub caller: Caller,
}

/// What gives the calls their meaning. It gets one at a time, whatever the number of threads.
/// A fault ends the test: the host code never runs again.
pub trait Handler {
    /// Gives the call's return value.
    fn call(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault>;

    /// An access to pages that [`Host::protect`] has named. It must open them, and the access then
    /// goes ahead. One instruction may touch several pages before it ends.
    fn touch(&mut self, _touch: &Touch, _host: &mut dyn Host) -> Result<(), Fault> {
        Ok(())
    }

    /// That thread's instruction or system call is done, and the pages can be protected again.
    fn touch_ended(&mut self, _thread: Thread, _host: &mut dyn Host) -> Result<(), Fault> {
        Ok(())
    }

    /// The host code has made no call for some 50 ms, and may be waiting for a callback.
    fn idle(&mut self, _host: &mut dyn Host) -> Result<(), Fault> {
        Ok(())
    }

    /// Explains any other refused access, such as one through a device pointer. It is the test's
    /// fault if the process then dies of it.
    fn explain_crash(&mut self, _touch: &Touch) -> Option<Fault> {
        None
    }

    /// The process is in `exit`, after its own destructors, and its memory is still there.
    /// One that crashes or calls `_exit` does not get here.
    fn exiting(&mut self, _host: &mut dyn Host) -> Result<(), Fault> {
        Ok(())
    }
}
