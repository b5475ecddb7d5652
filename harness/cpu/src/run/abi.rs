//! The C structs through which the scheduler and a module talk. `include/warpdiff/runtime.h`
//! declares the same ones, and the two must change together.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicU32;
use warpdiff_hal::Place;
use warpdiff_simt::Op;

/// Runs GPU threads of one kernel, one after another.
pub(super) type KernelEntry = unsafe extern "C" fn(&ThreadStart);
/// Sets whether this OS thread flushes subnormal numbers.
pub(super) type SetFlush = unsafe extern "C" fn(bool);

/// Takes the next argument from a `va_list`: the bits of a `double`, or an integer of this size.
pub(super) type NextArgument =
    unsafe extern "C" fn(*mut c_void, size: usize, is_float: bool) -> u64;

/// Two addresses in a module, from which the image's offsets count.
#[repr(C)]
pub(super) struct Origins {
    pub data: *mut u8,
    /// Differs between OS threads.
    pub thread_local: *mut u8,
}

/// What threads start from.
#[repr(C)]
pub(super) struct ThreadStart {
    pub block: *const BlockContext,
    pub fiber: *const c_void,
    /// The first one's coordinates, and its rank in the block.
    pub index: [u32; 3],
    pub rank: u32,
    /// How many to run, unless one waits. That one is the last.
    pub count: u32,
}

/// What the threads of a block have in common.
#[repr(C)]
pub(super) struct BlockContext {
    pub grid_dim: [u32; 3],
    pub block_dim: [u32; 3],
    pub index: [u32; 3],
    pub dynamic_shared_size: u32,
    pub dynamic_shared: *mut u8,
    /// From the first of the kernel's `__shared__` variables to the end of the last.
    pub static_shared: [*mut u8; 2],
    pub args: *const *const u8,
    /// The kernel itself, where its entry serves every kernel of the same parameters.
    pub kernel: *const u8,
    /// What a thread gets where the GPU's result is undefined.
    pub poison: u64,
    /// Suspends a fiber until its request is answered.
    pub wait: unsafe extern "C" fn(fiber: *const c_void, request: *mut WaitRequest),
    pub ticket: *const c_void,
    /// Returns once it is this block's turn to read what other blocks write. See `turns.rs`.
    pub take_turn: unsafe extern "C" fn(ticket: *const c_void),
    pub printed: *const c_void,
    /// Adds a call of `printf` to `printed`. See `print.rs`.
    pub print:
        unsafe extern "C" fn(*const c_void, *const c_char, *mut c_void, NextArgument) -> c_int,
    /// The first of the run's [`warpdiff_hal::Marks`], or null.
    pub marks: *const AtomicU32,
    /// Set by each atomic or volatile access to global memory.
    pub polled_global: Cell<bool>,
    /// Set by each atomic that changes global memory.
    pub changed_global: Cell<bool>,
    /// Set by the scheduler once any thread of the block has stopped to wait.
    pub has_waited: Cell<bool>,
    /// The rank of the thread that did so last.
    pub last_waited: Cell<u32>,
}

/// The functions through which a module reports to the sanitizer. `frame` is the caller's frame
/// pointer, from which the source line is found. A result of true ends the launch.
#[repr(C)]
pub(super) struct SanitizerHooks {
    pub access: extern "C" fn(address: usize, size: usize, AccessKind, frame: usize) -> bool,
    pub atomic: extern "C" fn(usize, size: usize, AccessKind, Ordering, frame: usize) -> bool,
    pub fence: extern "C" fn(Ordering),
    pub misaligned: unsafe extern "C" fn(
        address: usize,
        alignment: usize,
        name: *const c_char,
        frame: usize,
    ) -> bool,
    pub shift: extern "C" fn(count: i64, width: u32, frame: usize) -> bool,
}

/// What a thread is about to do to memory.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(dead_code, reason = "the module constructs these")]
pub(super) enum AccessKind {
    Read,
    Write,
    VolatileRead,
    VolatileWrite,
    /// `__stcg` or `__stwt`.
    UncachedWrite,
    AtomicLoad,
    AtomicStore,
    AtomicExchange,
    AtomicUpdate,
    /// A compare-and-swap, a minimum or a maximum.
    AtomicConditional,
}

impl AccessKind {
    pub fn op(self) -> Op {
        match self {
            Self::Read | Self::VolatileRead | Self::AtomicLoad => Op::Read,
            Self::Write | Self::VolatileWrite | Self::UncachedWrite | Self::AtomicStore => {
                Op::Write
            }
            Self::AtomicUpdate => Op::Update,
            Self::AtomicExchange | Self::AtomicConditional => Op::Swap,
        }
    }

    /// Whether what was there before matters. An exchange is how a CUDA kernel stores atomically.
    pub fn reads(self) -> bool {
        self.op() != Op::Write && self != Self::AtomicExchange
    }

    pub fn writes(self) -> bool {
        self.op() != Op::Read
    }
}

/// What an atomic or a fence promises.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Ordering {
    pub scope: Scope,
    pub fence: Fence,
}

/// The threads that an [`Ordering`] holds for.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(dead_code, reason = "the module constructs these")]
pub(super) enum Scope {
    Thread,
    Warp,
    Block,
    Device,
}

/// A [`warpdiff_simt::Fence`], or none.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(dead_code, reason = "the module constructs these")]
pub(super) enum Fence {
    None,
    Acquire,
    Release,
    Both,
    Drain,
}

/// The [`WaitRequest::operation`] of `__activemask`, which unlike the others orders no accesses.
pub(super) const ACTIVE_MASK: u32 = 6;

/// Why a thread stops.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(dead_code, reason = "the module constructs these")]
pub(super) enum Wait {
    /// It waits for every live thread of the block.
    Barrier,
    /// It waits for the live lanes of its mask, which may be anywhere in the program.
    Masked,
    /// It waits for the lanes that the hardware would run with it.
    Converged,
    /// It is polling memory, so other threads should get a turn.
    Yield,
    /// It waits for the other lanes to reach their next volatile access to shared memory.
    Step,
    /// It ends the launch: a trap or a failed assertion.
    Trap,
    /// It ends the launch: it did what the vendor leaves undefined.
    Undefined,
    /// It ends the launch: it did what can't be emulated.
    Unsupported,
    /// It ends the launch: the sanitizer has found a fatal fault.
    Halt,
}

/// One level of a thread's position in the structured program. See `compile/rewrite/flow.rs`.
#[repr(C)]
pub(super) struct PositionLevel {
    pub key: u64,
    pub parent: *const PositionLevel,
}

/// What a suspended thread waits for. The scheduler writes its answer into the last four fields.
/// It lives on that thread's stack.
#[repr(C)]
pub(super) struct WaitRequest {
    pub wait: Wait,
    /// Lanes meet only in the same operation.
    pub operation: u32,
    pub mask: u64,
    pub value: u64,
    pub scope: *const PositionLevel,
    /// The function's name, or the message of a thread that ends the launch.
    pub what: *const c_char,
    pub file: *const c_char,
    pub line: u32,
    /// The lanes that took part; at a barrier, how many threads.
    pub members: u64,
    /// Those of them whose value is not zero; at a barrier, how many.
    pub votes: u64,
    /// Those of them that gave the same mask as this lane.
    pub same_mask: u64,
    /// Each member's value, by lane.
    pub values: *const u64,
}

impl WaitRequest {
    pub fn what(&self) -> String {
        text(self.what).unwrap_or_default()
    }

    pub fn place(&self) -> Option<Place> {
        Some(Place { file: text(self.file)?.into(), line: self.line })
    }

    pub fn same_line(&self, other: &Self) -> bool {
        self.line == other.line && (self.file == other.file || text(self.file) == text(other.file))
    }

    /// The thread's position, innermost level first.
    pub fn position(&self) -> impl Iterator<Item = u64> {
        // SAFETY: the scopes are locals of the suspended thread, and outlive its request.
        let follow = |scope: *const PositionLevel| unsafe { scope.as_ref() };
        std::iter::successors(follow(self.scope), move |scope| follow(scope.parent))
            .map(|scope| scope.key)
    }
}

fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: a request's strings are null, or terminated and alive as long as it is.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}
