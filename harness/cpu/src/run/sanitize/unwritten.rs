//! Finding reads of bytes that nothing has written.

use super::Sanitizer;
use super::memory::Storage;
use super::words::verb;
use crate::run::abi::AccessKind;
use std::ops::Range;
use warpdiff_hal::Kind;
use warpdiff_simt::MemoryView;

impl Sanitizer<'_> {
    /// Checks an access within an object's bounds, and notes what it writes.
    #[inline]
    pub(super) fn track_writes(
        &mut self,
        object: usize,
        bytes: &Range<usize>,
        access: AccessKind,
        frame: usize,
    ) {
        let at = bytes.start - self.memory.objects[object].bytes.start;
        let unwritten = match self.memory.objects[object].storage {
            Storage::Shared { offset } => {
                in_shared(&mut self.store_sizes[offset + at..][..bytes.len()], access)
            }
            Storage::Global { unwritten: Some(bits), .. } => {
                in_global(bits, at, bytes.len(), access)
            }
            Storage::Global { .. } | Storage::Freed => None,
        };
        if let Some(offset) = unwritten {
            self.read_unwritten(object, bytes.start + offset, access, frame);
        }
    }

    #[cold]
    fn read_unwritten(&mut self, object: usize, address: usize, access: AccessKind, frame: usize) {
        let help = Some(self.memory.objects[object].unwritten_help());
        self.report(Kind::UninitializedRead, (frame, Some(object)), false, help, |memory| {
            let part = memory.objects[object].part(address);
            format!("{} {part}, which nothing has written", verb(access))
        });
    }
}

/// The first of these bytes that is read unwritten. Each has the size of its last store, or 0.
#[inline]
fn in_shared(store_sizes: &mut [u8], access: AccessKind) -> Option<usize> {
    let first = access.reads().then(|| store_sizes.iter().position(|&size| size == 0)).flatten();
    // What lies between stores of different sizes is a struct's padding.
    let first = first.filter(|_| {
        let mut stores = store_sizes.iter().filter(|&&size| size != 0);
        stores.next().is_none_or(|size| stores.all(|other| other == size))
    });
    if access.writes() {
        store_sizes.fill(store_sizes.len().min(255) as u8);
    }
    first
}

/// The same for `size` bytes from `at` in a buffer.
#[inline]
fn in_global(unwritten: MemoryView, at: usize, size: usize, access: AccessKind) -> Option<usize> {
    let mut first = None;
    for done in (0..size).step_by(4) {
        let part = (size - done).min(4);
        let bits = unwritten.get(at + done, part);
        if bits != 0 && access.reads() {
            first = first.or(Some(done + bits.trailing_zeros() as usize / 8));
        }
        if bits != 0 && access.writes() {
            unwritten.set(at + done, part, 0);
        }
    }
    first
}
