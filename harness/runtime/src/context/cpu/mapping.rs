//! An allocation on the `cpu` backends: pages of this process that only kernels and copies can use.

use memmap2::{MmapMut, MmapOptions};
use std::io;
use std::ops::Range;
use warpdiff_hal::arena::GUARD;

/// How far past a guard band a stray access crashes, and so lands in no other allocation.
const MOAT: usize = 1 << 20;
/// Each byte of the guard bands. Its words are NaNs, and as indices they are out of bounds.
const GUARD_BYTE: u8 = 0xff;

/// Some bytes, between two guard bands, between two moats.
pub(super) struct Mapping {
    pages: MmapMut,
    size: usize,
}

impl Mapping {
    /// It starts closed, with `word` in each of its words.
    pub fn new(size: usize, word: [u8; 8]) -> io::Result<Self> {
        let length = size.checked_add(2 * (GUARD + MOAT)).ok_or(io::ErrorKind::OutOfMemory)?;
        let mut mapping = Self { pages: MmapOptions::new().len(length).map_anon()?, size };
        let span = &mut mapping.pages[MOAT..][..size + 2 * GUARD];
        span.fill(GUARD_BYTE);
        for piece in span[GUARD..][..size].chunks_mut(word.len()) {
            piece.copy_from_slice(&word[..piece.len()]);
        }
        mapping.close()?;
        Ok(mapping)
    }

    pub fn address(&self) -> u64 {
        self.span().start + GUARD as u64
    }

    /// Its bytes and guard bands.
    pub fn span(&self) -> Range<u64> {
        let start = (self.pages.as_ptr().expose_provenance() + MOAT) as u64;
        start..start + (self.size + 2 * GUARD) as u64
    }

    /// Lets its span be read and written.
    pub fn open(&self) -> io::Result<()> {
        self.protect(MOAT..MOAT + self.size + 2 * GUARD, libc::PROT_READ | libc::PROT_WRITE)
    }

    /// Makes host code that follows a device pointer crash, as it does with a GPU.
    pub fn close(&self) -> io::Result<()> {
        self.protect(0..self.pages.len(), libc::PROT_NONE)
    }

    /// Gives the memory back, and keeps the addresses from being used again.
    pub fn release(&self) {
        // SAFETY: the pages are this mapping's own, and nothing borrows them.
        unsafe {
            libc::madvise(
                self.pages.as_ptr().cast_mut().cast(),
                self.pages.len(),
                libc::MADV_DONTNEED,
            )
        };
    }

    /// The offset of a byte in the guard bands that has changed, which it then fills again. It must be open.
    pub fn take_overrun(&mut self) -> Option<isize> {
        let changed = |start: usize| {
            let band = &self.pages[start..][..GUARD];
            let at =
                (band != [GUARD_BYTE; GUARD]).then(|| band.iter().position(|&it| it != GUARD_BYTE));
            Some((start + at??) as isize - (MOAT + GUARD) as isize)
        };
        let bands = [MOAT + GUARD + self.size, MOAT];
        let offset = bands.into_iter().find_map(changed)?;
        bands.into_iter().for_each(|start| self.pages[start..][..GUARD].fill(GUARD_BYTE));
        Some(offset)
    }

    fn protect(&self, bytes: Range<usize>, access: libc::c_int) -> io::Result<()> {
        let start = self.pages.as_ptr().wrapping_add(bytes.start).cast_mut();
        // SAFETY: the pages are this mapping's own, and nothing borrows them.
        match unsafe { libc::mprotect(start.cast(), bytes.len(), access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
