//! What a cubin says of its kernels.

use crate::Fault;
use crate::rtc::{Resources, image};
use object::{Object, ObjectSection};

/// The format of an attribute whose payload follows it. The others keep theirs in the header.
const SIZED: u8 = 4;
/// `EIATTR_MAX_THREADS`: the three dimensions of `__launch_bounds__`.
const MAX_THREADS: u8 = 5;

/// From sm_90 on, a kernel's shared section starts with this much that belongs to the system.
const RESERVED_SHARED: u64 = 1024;

/// The resources of a kernel compiled for `sm`, or `None` if the cubin has no such kernel.
pub(super) fn resources(cubin: &[u8], kernel: &str, sm: u32) -> Result<Option<Resources>, Fault> {
    let elf = image::parse(cubin)?;
    let section = |kind| elf.section_by_name(&format!(".nv.{kind}.{kernel}"));
    // Only a kernel has a bank of constants for its parameters.
    let Some((info, _)) = section("info").zip(section("constant0")) else { return Ok(None) };
    let bounds = attribute(info.data().map_err(image::unreadable)?, MAX_THREADS);
    let max_threads = bounds.map(|bounds| {
        bounds.as_chunks().0.iter().map(|&axis| u64::from(u32::from_le_bytes(axis))).product()
    });
    let reserved = if sm >= 90 { RESERVED_SHARED } else { 0 };
    let static_shared =
        section("shared").map_or(0, |shared| shared.size().saturating_sub(reserved));
    Ok(Some(Resources { static_shared, max_threads }))
}

/// The payload of an attribute in a `.nv.info` section.
fn attribute(mut info: &[u8], wanted: u8) -> Option<&[u8]> {
    loop {
        let (&[format, name, low, high], rest) = info.split_first_chunk()?;
        let size = if format == SIZED { u16::from_le_bytes([low, high]) } else { 0 };
        let payload;
        (payload, info) = rest.split_at_checked(size.into())?;
        if name == wanted {
            return Some(payload);
        }
    }
}
