//! The file in memory that warpdiff shares with a process. Its start carries the bytes of requests,
//! and the rest is pinned and managed memory.

use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

/// The most bytes that one request carries. They stay in the processor's cache.
pub const CHUNK: usize = 512 << 10;

pub struct Window {
    file: Arc<File>,
    size: u64,
}

/// A part of the window. Its memory is given back when it is dropped.
pub struct Pages {
    file: Arc<File>,
    pub offset: u64,
    map: MmapRaw,
}

impl Window {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let file = unsafe { libc::memfd_create(c"warpdiff".as_ptr(), libc::MFD_CLOEXEC) };
        if file < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: it has just been opened, and has no other owner.
        let file = unsafe { File::from_raw_fd(file) };
        file.set_len(CHUNK as u64)?;
        Ok(Self { file: Arc::new(file), size: CHUNK as u64 })
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub fn get(&self, into: &mut [u8]) -> bool {
        self.file.read_exact_at(into, 0).is_ok()
    }

    pub fn put(&self, bytes: &[u8]) -> bool {
        self.file.write_all_at(bytes, 0).is_ok()
    }

    /// New pages of zeros. `size` is a multiple of a page's.
    pub fn grow(&mut self, size: u64) -> Option<Pages> {
        let (offset, end) = (self.size, self.size.checked_add(size)?);
        let map = MmapOptions::new().offset(offset).len(size as usize).map_raw(&*self.file).ok()?;
        self.file.set_len(end).ok()?;
        self.size = end;
        Some(Pages { file: self.file.clone(), offset, map })
    }
}

impl AsRef<[AtomicU32]> for Pages {
    fn as_ref(&self) -> &[AtomicU32] {
        // SAFETY: the pages are mapped while `self` lives, and here they are used only as atomics.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.map.len() / 4) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: no pointers. A failure only keeps the memory until the window closes.
        unsafe {
            libc::fallocate(self.file.as_raw_fd(), mode, self.offset as _, self.map.len() as _)
        };
    }
}
