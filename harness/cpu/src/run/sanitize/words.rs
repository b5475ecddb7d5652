//! The words for what only this emulator can tell: it knows each variable, and each access's size.

use super::memory::{Object, Storage};
use crate::run::abi::AccessKind;
use std::ops::Range;
use warpdiff_hal::Place;
use warpdiff_simt::Op;

/// `FILE:LINE`.
pub(in crate::run) fn line(place: Option<&Place>) -> String {
    place.map_or("an unknown line".to_owned(), |at| format!("{}:{}", at.file.display(), at.line))
}

fn bytes(count: usize) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

pub(super) fn verb(access: AccessKind) -> &'static str {
    match (access, access.op()) {
        (AccessKind::AtomicLoad, _) => "atomically reads",
        (AccessKind::AtomicStore, _) => "atomically writes",
        (_, Op::Read) => "reads",
        (_, Op::Write) => "writes",
        (_, Op::Update | Op::Reduce | Op::Swap) => "atomically updates",
    }
}

impl Object<'_> {
    fn is_shared(&self) -> bool {
        matches!(self.storage, Storage::Shared { .. })
    }

    /// ``element 7 of `x` ``, or ``byte 28 of shared `tile` ``.
    pub fn part(&self, address: usize) -> String {
        let offset = address.wrapping_sub(self.bytes.start) as isize;
        let (unit, size) = self.element.map_or(("byte", 1), |size| ("element", size as isize));
        let space = if self.is_shared() { "shared " } else { "" };
        format!("{unit} {} of {space}`{}`", offset.div_euclid(size), self.name)
    }

    /// What a thread does that strays from this object.
    pub fn overrun(&self, accessed: &Range<usize>, access: AccessKind) -> String {
        if matches!(self.storage, Storage::Freed) {
            return format!("{} {}, which has been freed", verb(access), self.part(accessed.start));
        }
        let reach = if accessed.start < self.bytes.start {
            format!("starts {} before it", bytes(self.bytes.start - accessed.start))
        } else {
            format!("ends {} past its end", bytes(accessed.end - self.bytes.end))
        };
        let size = self.bytes.len() / self.element.unwrap_or(1);
        let (verb, count, part) = (verb(access), bytes(accessed.len()), self.part(accessed.start));
        format!("{verb} {count} at {part}, which has {size}: the access {reach}")
    }

    /// The advice for a read of a byte that nothing has written.
    pub fn unwritten_help(&self) -> &'static str {
        if self.is_shared() {
            "shared memory starts with whatever an earlier block left. A slot for each warp is \
             written by half as many waves of 64 lanes"
        } else if self.element.is_none() {
            "memory holds anything until it is written. A spec's buffer that the kernel reads or \
             adds to needs role = \"inout\" and `data`"
        } else {
            "a buffer that the kernel reads or adds to needs role = \"inout\" and `data`"
        }
    }
}
