//! The system's allocator, with huge pages for large blocks. Most systems give those only when
//! asked, and without them a large tensor costs more in page faults than in all the work on it.

use std::alloc::{GlobalAlloc, Layout, System};

/// The least block that gets them. glibc always maps one of this size on its own.
const LARGE: usize = 32 << 20;
const PAGE: usize = 4096;

pub struct HugePages;

fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE && !block.is_null() {
        // From the start of its first page: a mapping that advice has split can't grow in place.
        let before = block.addr() % PAGE;
        // SAFETY: this advice changes the contents of no memory.
        unsafe {
            libc::madvise(block.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE)
        };
    }
    block
}

// SAFETY: each call is handed to `System` as it came, and its result comes back as it is.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` asks for.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
