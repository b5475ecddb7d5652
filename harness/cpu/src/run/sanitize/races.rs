//! Telling the race rules of each access and fence.
//!
//! The rules want the value of a store, but a hook runs before its access. So a store waits here
//! until it has been made: up to the next event that is not the load of a struct's copy.

use super::Sanitizer;
use super::memory::Storage;
use crate::run::abi::{self, AccessKind, Ordering};
use std::ops::Range;
use warpdiff_simt::{Access, Fence, Op, Races, Scope, Strength};

/// A store of the running thread's that the rules have not heard of.
pub(super) struct PendingStore {
    access: Access,
    object: usize,
    address: usize,
    /// Whether a load has been announced since. A copy announces its store, then its load, and
    /// then makes both.
    has_loaded: bool,
}

impl AccessKind {
    /// That of an access that is not atomic.
    pub(super) fn strength(self) -> Strength {
        match self {
            Self::Read | Self::Write => Strength::Plain,
            Self::UncachedWrite => Strength::Unmarked,
            _ => Strength::Volatile,
        }
    }
}

impl Ordering {
    /// The rules have no scope below the block.
    fn scope(self) -> Scope {
        if self.scope == abi::Scope::Device { Scope::Device } else { Scope::Block }
    }
}

impl Sanitizer<'_> {
    pub(super) fn races(&mut self) -> &mut Races {
        self.block.races.as_mut().expect("a sanitized block has them")
    }

    /// An access within an object's bounds.
    #[inline]
    pub(super) fn track_races(
        &mut self,
        object: usize,
        bytes: &Range<usize>,
        (op, strength): (Op, Strength),
        frame: usize,
    ) {
        if let Some(store) = &mut self.pending {
            let is_apart =
                bytes.end <= store.address || store.address + store.access.size <= bytes.start;
            let may_be_copy = (op, strength) == (Op::Read, Strength::Plain) && is_apart;
            if std::mem::replace(&mut store.has_loaded, true) || !may_be_copy {
                self.settle();
            }
        }
        if matches!(self.memory.objects[object].storage, Storage::Global { history: None, .. })
            && !self.block.launch.options.footprint
        {
            return;
        }
        let site = self.line(frame).site(Some(object));
        let (access, address) = (Access { op, strength, size: bytes.len(), site }, bytes.start);
        if op == Op::Write {
            if matches!(self.memory.objects[object].storage, Storage::Global { .. }) {
                self.stripes.take(bytes);
            }
            self.pending = Some(PendingStore { access, object, address, has_loaded: false });
        } else {
            self.judge(access, object, address);
        }
    }

    /// The pending store has been made. This must come before any other thread runs.
    #[inline]
    pub(in crate::run) fn settle(&mut self) {
        let Some(PendingStore { access, object, address, .. }) = self.pending.take() else {
            return;
        };
        self.stored.resize(access.size, 0);
        // SAFETY: the bytes are within an object. C copies them, since a racy kernel's other blocks
        // may be updating them atomically.
        unsafe { libc::memcpy(self.stored.as_mut_ptr().cast(), address as *const _, access.size) };
        self.stripes.release();
        self.judge(access, object, address);
    }

    #[inline]
    fn judge(&mut self, access: Access, object: usize, address: usize) {
        let (Some(races), object) = (&mut self.block.races, &self.memory.objects[object]) else {
            return;
        };
        match object.storage {
            Storage::Shared { offset } => {
                let offset = offset + (address - object.bytes.start);
                races.shared_by(access, self.thread, offset, &self.stored);
            }
            Storage::Global { history: Some(history), .. } => {
                races.global_by(history, access, self.thread, address as u64, &self.stored);
            }
            Storage::Global { .. } => races.trace(access, 1, &[address as u64]),
            Storage::Freed => {}
        }
    }

    /// An atomic, with the release before it and the acquire after it that it may have.
    pub(super) fn atomic(
        &mut self,
        bytes: Range<usize>,
        access: AccessKind,
        ordering: Ordering,
        frame: usize,
    ) {
        let has = |half| ordering.fence == half || ordering.fence == abi::Fence::Both;
        if has(abi::Fence::Release) && access.writes() {
            self.fence(Ordering { fence: abi::Fence::Release, ..ordering });
        }
        self.access(bytes, access, Strength::Atomic(ordering.scope()), frame);
        if has(abi::Fence::Acquire) && access.op() != Op::Write {
            self.fence(Ordering { fence: abi::Fence::Acquire, ..ordering });
        }
    }

    pub(super) fn fence(&mut self, ordering: Ordering) {
        self.settle();
        let fence = match ordering.fence {
            _ if ordering.scope == abi::Scope::Thread => return,
            abi::Fence::None => return,
            abi::Fence::Acquire => Fence::Acquire,
            abi::Fence::Release => Fence::Release,
            abi::Fence::Both => Fence::Both,
            abi::Fence::Drain => Fence::Drain,
        };
        let (warp, lane) = (self.thread / self.warp_size, self.thread % self.warp_size);
        self.races().fence(warp, 1 << lane, fence, ordering.scope());
    }
}
