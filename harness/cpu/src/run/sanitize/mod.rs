//! The sanitizers.
//!
//! The compiler's instrumentation calls [`hooks`] before each access, and the scheduler reports
//! each barrier and collective. Each OS thread has a [`Sanitizer`] that receives both. It finds out
//! which object and which line an access belongs to. The shadows, the race rules and the log of
//! findings are `simt`'s.

mod divergence;
mod hooks;
mod memory;
mod races;
mod sites;
mod stripes;
mod unwritten;
mod words;

pub(super) use hooks::{HOOKS, HookGuard};
pub(super) use memory::{AddressSpace, DynamicShared, WatchedBuffers};
pub(super) use sites::LineIndex;
pub(super) use words::line;

use super::abi::{AccessKind, BlockContext};
use super::dlopen::LoadedModule;
use memory::{Object, Owner, Storage};
use sites::LineId;
use std::ffi::CStr;
use std::ops::Range;
use warpdiff_hal::{Fault, Kind};
use warpdiff_simt::{Block, Incident, Strength};
use words::verb;

/// An address below this is taken for an index into a null pointer.
const NULL_REACH: usize = 1 << 24;

/// Watches the blocks of one launch that one OS thread runs.
pub(super) struct Sanitizer<'a> {
    kernel: &'a str,
    sites: &'a LineIndex,
    memory: AddressSpace<'a>,
    warp_size: usize,

    /// The running block, with its race rules and its findings.
    pub block: Block,
    /// For each byte of its shared memory, the size of the last store there, or 0.
    store_sizes: Vec<u8>,
    splits: Vec<divergence::SplitCollective>,

    thread: usize,
    stack: Range<usize>,
    pending: Option<races::PendingStore>,
    stripes: stripes::HeldStripes,
    /// The bytes of the last store that was settled.
    stored: Vec<u8>,
    /// Why the running thread must not go on.
    pub fatal: Option<Fault>,
}

impl<'a> Sanitizer<'a> {
    /// `block` must have race rules for the shared memory of `memory`.
    pub fn new(
        module: &'a LoadedModule,
        kernel: &'a str,
        memory: AddressSpace<'a>,
        block: Block,
        warp_size: usize,
    ) -> Self {
        Self {
            kernel,
            sites: module.sites(),
            store_sizes: vec![0; memory.shared_size],
            memory,
            warp_size,
            block,
            splits: Vec::new(),
            thread: 0,
            stack: 0..0,
            pending: None,
            stripes: Default::default(),
            stored: Vec::new(),
            fatal: None,
        }
    }

    /// Marks a value of the scheduler's as one that the module may read.
    pub fn permit<T: ?Sized>(&mut self, value: &T) {
        let start = std::ptr::from_ref(value).addr();
        let bytes = start..start + size_of_val(value);
        if !self.memory.permitted.contains(&bytes) {
            self.memory.permitted.push(bytes);
        }
    }

    pub fn begin_block(&mut self, context: &BlockContext, position: u64) {
        self.permit(context);
        self.block.reset(position);
        self.store_sizes.fill(0);
        self.splits.clear();
    }

    /// A thread is about to run, on this stack.
    pub fn resume(&mut self, thread: usize, stack: Range<usize>) {
        self.settle();
        (self.thread, self.stack) = (thread, stack);
    }

    #[inline]
    fn line(&self, frame: usize) -> LineId {
        // SAFETY: the scheduler gave the running thread's stack.
        unsafe { self.sites.trace(frame, &self.stack) }
    }

    #[inline]
    fn access(
        &mut self,
        bytes: Range<usize>,
        access: AccessKind,
        strength: Strength,
        frame: usize,
    ) {
        if self.stack.contains(&bytes.start) || bytes.is_empty() {
            return;
        }
        let object = match self.memory.owner(bytes.start) {
            Owner::Object(index) => index,
            Owner::Runtime => return,
            Owner::Nothing => return self.access_far_outside(bytes, access, frame),
        };
        let bounds = &self.memory.objects[object].bytes;
        let inside = bytes.start.max(bounds.start)..bytes.end.min(bounds.end);
        if inside != bytes {
            self.overrun(object, bytes, access, frame);
            if inside.is_empty() || self.fatal.is_some() {
                return;
            }
        }
        self.track_races(object, &inside, (access.op(), strength), frame);
        self.track_writes(object, &inside, access, frame);
    }

    #[cold]
    fn overrun(&mut self, object: usize, bytes: Range<usize>, access: AccessKind, frame: usize) {
        let Object { span, storage, .. } = &self.memory.objects[object];
        let fatal = bytes.end > span.end || matches!(storage, Storage::Freed);
        self.report(Kind::OutOfBounds, (frame, Some(object)), fatal, None, |memory| {
            memory.objects[object].overrun(&bytes, access)
        });
    }

    /// An access that would land in the worker's own memory, or in none.
    #[cold]
    fn access_far_outside(&mut self, bytes: Range<usize>, access: AccessKind, frame: usize) {
        if self.memory.allocates {
            return;
        }
        // Distances to other mappings differ from run to run, so none is named as the nearest.
        let null = if bytes.start < NULL_REACH { ", through a null pointer" } else { "" };
        self.report(Kind::OutOfBounds, (frame, None), true, None, |_| {
            format!("{} far outside every buffer{null}", verb(access))
        });
    }

    fn misaligned(&mut self, address: usize, alignment: usize, name: &CStr, frame: usize) {
        // A local array that a GPU keeps in registers has no alignment to get wrong.
        let Owner::Object(object) = self.memory.owner(address) else { return };
        let help = "NVIDIA GPUs fault on this. Rows must be a multiple of the vector's length, or \
                    take a scalar path";
        // The host's own 16-byte moves would fault.
        let fatal = alignment > 8;
        self.report(Kind::UndefinedBehavior, (frame, Some(object)), fatal, Some(help), |memory| {
            let name = name.to_string_lossy();
            let name = name.split('\'').nth(1).unwrap_or(&name);
            format!(
                "makes a misaligned access to a `{}` at {}: the address is {} past a multiple of \
                 {alignment}",
                name.trim_start_matches("const ").trim_start_matches("struct "),
                memory.objects[object].part(address),
                address % alignment,
            )
        });
    }

    fn shift(&mut self, count: i64, width: u32, frame: usize) {
        let help = "NVIDIA GPUs shift every bit out, and AMD's take the count modulo the width. A \
                    mask of 64 lanes needs 1ull";
        self.report(Kind::UndefinedBehavior, (frame, None), false, Some(help), |_| {
            format!("shifts a {width}-bit value by {count}")
        });
    }

    /// Notes `what` the running thread does to an object, in words that follow the thread's name.
    fn report(
        &mut self,
        kind: Kind,
        (frame, object): (usize, Option<usize>),
        fatal: bool,
        help: Option<&'static str>,
        what: impl FnOnce(&AddressSpace) -> String,
    ) {
        let site = self.line(frame).site(object);
        let incident = |block: &Block| {
            let message = format!("{} {}", block.who(self.thread), what(&self.memory));
            let buffer = object.map(|index| self.memory.objects[index].name.to_owned());
            Incident { buffer, help, ..Incident::new(kind, message) }.at("", vec![site])
        };
        if fatal {
            self.fatal = Some(self.sites.fault(self.kernel, incident(&self.block)));
        } else {
            self.block.note(kind, site, incident);
        }
    }
}
