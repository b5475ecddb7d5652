//! What [`Module::image`](warpdiff_hal::Module::image) holds for these backends.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;
use warpdiff_hal::{Fault, Kernel, Kind, Place};

/// An exported function that gives the addresses from which the offsets below count.
pub(super) const ORIGINS: &str = "warpdiff_origins";

/// Unused bytes before a `__shared__` variable, at the least.
pub(super) const SHARED_GAP_BEFORE: usize = 2 << 10;
/// Unused bytes after one.
pub(super) const SHARED_GAP_AFTER: usize = 16 << 10;
/// Unused bytes after a `__device__` or `__constant__` variable.
pub(super) const GLOBAL_GAP_AFTER: usize = 1 << 10;

/// A shared library, and what the runner must know of its layout.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct HostImage {
    #[serde(with = "serde_bytes")]
    pub shared_object: Vec<u8>,
    /// In the order of the module's kernels.
    pub kernels: Vec<PlacedKernel>,
    /// The library's writable data, as offsets from its data origin.
    pub data: Vec<Range<isize>>,
    /// Whether subnormal numbers are taken as zero.
    pub flush: bool,
    /// Whether any block may have to wait for its turn. See `run/turns.rs`.
    pub takes_turns: bool,
    pub patches: Patches,
    pub map: AddressMap,
}

/// A kernel in a library. Its addresses are counted from the library's start.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PlacedKernel {
    pub described: Kernel,
    /// The function that runs its threads.
    pub entry: u64,
    /// The function of its `lowered` name.
    pub function: u64,
    pub shared: SharedMemory,
    /// Why it can't run. Host code may launch other kernels all the same.
    pub refusal: Option<Fault>,
}

/// What follows the last byte of the host's library in the image of a `[[call]]`. A loader ignores it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct CalledImage {
    /// A [`HostImage`].
    #[serde(with = "serde_bytes")]
    pub device: Vec<u8>,
    pub shadows: Vec<Shadow>,
}

/// A function or variable of the host's library, which may stand for the device's of the same name.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Shadow {
    pub lowered: String,
    /// Counted from the library's start.
    pub bytes: Range<u64>,
}

/// The instructions that a run without the sanitizers can do better than. See `run/patches.rs`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Patches {
    /// By their place, counted from the start of the library. Empty unless this is x86-64.
    pub sites: BTreeMap<u64, Patch>,
    /// Where the thread-local origin is in an OS thread's block of the library's variables.
    pub origin: usize,
}

/// What some instructions are for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Patch {
    /// A call of 5 bytes that tells the sanitizers of a plain access.
    Report,
    /// 12 bytes that find the OS thread's block of variables.
    Block,
    /// 16 bytes that find the variable at this offset in it.
    Variable(u32),
}

/// The shared memory that a kernel can reach.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SharedMemory {
    /// These are thread-local in the library, and counted from its thread-local origin.
    pub variables: Vec<PlacedVariable>,
    /// The name of an `extern __shared__` array.
    pub dynamic: Option<String>,
}

/// A variable of the user's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PlacedVariable {
    pub name: String,
    pub lowered: String,
    pub offset: isize,
    pub size: usize,
}

/// What the sanitizers need to make sense of an address.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct AddressMap {
    /// The whole loaded library, from its data origin.
    pub extent: Range<isize>,
    /// The variables that have a gap after them, from the data origin.
    pub globals: Vec<PlacedVariable>,
    /// The thread-local variables that are not shared memory, such as `threadIdx`.
    pub builtins: Vec<Range<isize>>,
    /// Whether it calls `malloc` or `new`, so that an access outside every buffer may be valid.
    pub allocates: bool,
    pub lines: LineMap,
}

/// The user's line for each instruction.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct LineMap {
    pub places: Vec<Place>,
    /// Code, counted from the start of the library, with its index in `places`.
    pub spans: Vec<(Range<u32>, u32)>,
}

impl HostImage {
    pub fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec(self).expect("plain data can be written to memory")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Fault> {
        rmp_serde::from_slice(bytes).map_err(foreign_module)
    }
}

impl CalledImage {
    /// The library, then this, then the library's length.
    pub fn append_to(&self, mut library: Vec<u8>) -> Vec<u8> {
        let length = library.len() as u64;
        rmp_serde::encode::write(&mut library, self).expect("plain data can be written to memory");
        library.extend(length.to_le_bytes());
        library
    }

    pub fn at_the_end_of(image: &[u8]) -> Result<Self, Fault> {
        let bytes = (image.split_last_chunk())
            .and_then(|(rest, &length)| rest.get(u64::from_le_bytes(length) as usize..));
        rmp_serde::from_slice(bytes.unwrap_or_default()).map_err(foreign_module)
    }
}

fn foreign_module(error: rmp_serde::decode::Error) -> Fault {
    Fault::new(Kind::Compile, format!("this module was not built for the host: {error}"))
}
