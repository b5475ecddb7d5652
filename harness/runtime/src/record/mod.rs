//! The record of a program's run: its allocations, its launches with what they found and left in
//! memory, and the data that reached the host. `exec` compares two of these.
//!
//! A runtime tells a [`Recorder`] what happens, and that decides what to read and what to keep. A
//! record stays within fixed bounds however long the program runs, and says what it had to leave out.

mod indices;
mod recorder;
mod store;

pub use recorder::{Announcer, Ended, LaunchStart, Memory, Recorder};
pub use store::{Contents, Store};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use warpdiff_hal::Place;

/// The byte that new memory is filled with on a real GPU, which can't say what was never written.
pub const FRESH: u8 = 0xa5;

/// What one process did. An `allocation`, `kernel`, `image` or `launch` is an index into its lists.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// Those that a launch could reach or that data came from, in the order in which they were made.
    pub allocations: Vec<Allocation>,
    /// Each kernel that was launched.
    pub kernels: Vec<Kernel>,
    /// The modules that hold them, as the program registered them.
    pub images: Vec<ByteBuf>,
    /// In the order in which they ran. Past a bound, only those that went wrong are listed.
    pub launches: Vec<Launch>,
    /// How many launches ran, listed or not.
    pub launch_count: u64,
    /// The data that reached the host, in order.
    pub arrivals: Vec<Arrival>,
    /// The bytes that reached the host after that list was full.
    pub unlisted_bytes: u64,
    /// Pinned and managed allocations that launches changed, and that the host never looked at again.
    pub untouched: Vec<usize>,
    /// The bytes behind every [`Contents`].
    pub store: Store,
}

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    /// Only the device can touch it.
    Device,
    /// Host memory that kernels can touch, whether allocated so or registered.
    Pinned,
    /// Both can touch it.
    Managed,
}

/// A block of memory that kernels can reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    /// As kernels see it.
    pub address: u64,
    /// In bytes.
    pub size: u64,
    /// Where it lives.
    pub space: Space,
    /// The lowered name of the `__device__`, `__constant__` or `__managed__` variable that it is.
    pub symbol: Option<String>,
    /// The host's line that made it.
    pub place: Option<Place>,
}

/// A kernel that was launched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// Its name in the image.
    pub lowered: String,
    /// Its module, if that is known and there was room for it.
    pub image: Option<usize>,
}

/// One launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// How many launches ran before it.
    pub number: u64,
    /// What was launched.
    pub kernel: usize,
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads in each dimension.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u64,
    /// The bytes of each parameter.
    pub args: Vec<ByteBuf>,
    /// The pointers among those bytes.
    pub pointers: Vec<Pointer>,
    /// The host's line that launched it.
    pub place: Option<Place>,
    /// How it ended.
    pub ended: Ended,
    /// All that it could reach, if it was traced.
    pub buffers: Option<Vec<Buffer>>,
}

/// A pointer in a launch's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    /// Which parameter holds it.
    pub parameter: usize,
    /// Where in the parameter's bytes.
    pub at: usize,
    /// What it points into.
    pub allocation: usize,
    /// How many bytes in.
    pub offset: u64,
}

/// An allocation, as a launch found it and left it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buffer {
    /// Which.
    pub allocation: usize,
    /// What the launch found.
    pub before: Contents,
    /// What it left, if that is anything else.
    pub after: Option<Contents>,
}

/// Data that reached the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arrival {
    /// Where it came from.
    pub allocation: usize,
    /// How many bytes into that.
    pub offset: u64,
    /// The data.
    pub contents: Contents,
    /// The host's line that copied it or waited for it.
    pub place: Option<Place>,
    /// How it got there.
    pub route: Route,
    /// How many launches had run.
    pub launches_before: u64,
    /// How kernels last saw this allocation.
    pub views: Vec<View>,
}

/// How data reached the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Route {
    /// It was copied.
    Copy,
    /// It is the whole of a pinned or managed allocation that a launch changed, and the host has
    /// touched that.
    Touch,
    /// The same, where all that is known is that the host waited, and so could have touched it.
    Wait,
}

/// A kernel's parameter that pointed into an allocation. Its type says what the data there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// How many bytes into the allocation it pointed.
    pub offset: u64,
    /// Whose parameter.
    pub kernel: usize,
    /// Which of them.
    pub parameter: usize,
    /// Where the pointer is in the parameter's bytes.
    pub at: usize,
}
