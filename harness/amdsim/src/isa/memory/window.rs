//! From a flat address to the bytes behind it.

use crate::apertures::{HOSTCALL, PRIVATE, SHARED, SYSTEM, aperture};
use crate::state::Workgroup;
use crate::state::wave::Wave;
use warpdiff_simt::{MemoryView, Window};

/// The window that has this address, or else the nearest. [`Window::holds`] tells which.
pub fn near<'a>(address: u64, wave: &'a mut Wave, group: &'a mut Workgroup) -> Option<Window<'a>> {
    let context = group.context;
    Some(match aperture(address) {
        SHARED => group.block.shared.window(SHARED),
        PRIVATE => {
            let size = context.scratch_size;
            Window { size, stride: size, ..wave.scratch.window(PRIVATE) }
        }
        _ if address >> 32 == SYSTEM >> 32 => {
            let (size, bytes) =
                (4 * context.system.0.len(), MemoryView::Concurrent(context.system));
            Window { start: SYSTEM, size, stride: 0, bytes, undefined: None, parts: None }
        }
        HOSTCALL => group.mailbox.window(),
        _ => context.memory.nearest(address)?.0.window(),
    })
}
