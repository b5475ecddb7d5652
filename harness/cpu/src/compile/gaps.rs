//! Leaving unused bytes after variables, so that an overrun lands in no neighbour.
//!
//! Each variable has a section of its own in the object file, which is made longer before the link.

use super::elf::SHARED_ALIGNMENT;
use crate::layout::{GLOBAL_GAP_AFTER, SHARED_GAP_AFTER};
use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::{NativeEndian, Object, ObjectSection, SectionKind};
use std::error::Error;
use std::mem::offset_of;

pub(super) type SectionHeader = SectionHeader64<NativeEndian>;

/// Whether a section holds one `__device__` or `__constant__` variable.
pub(super) fn holds_global(section: &str) -> bool {
    section.starts_with(".bss.") || section.starts_with(".data._Z") || {
        // Not `.data.rel.ro` and its kin, nor the compiler's own `.data..L1`.
        section.strip_prefix(".data.").is_some_and(|name| !name.contains('.') && name != "rel")
    }
}

/// The object file with the gaps.
pub(super) fn insert(object: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
    let file = ElfFile64::<NativeEndian>::parse(object)?;
    let table = FileHeader64::e_shoff(file.elf_header(), file.endian()) as usize;
    let mut padded = object.to_vec();
    for section in file.sections() {
        let gap = match section.kind() {
            SectionKind::UninitializedTls => SHARED_GAP_AFTER,
            // A `__shared__` variable whose type has default member initialisers.
            SectionKind::Tls if section.align() >= SHARED_ALIGNMENT => SHARED_GAP_AFTER,
            _ if holds_global(section.name()?) => GLOBAL_GAP_AFTER,
            _ => continue,
        };
        let set = |bytes: &mut [u8], field: usize, value: usize| {
            let at = table + section.index().0 * size_of::<SectionHeader>() + field;
            bytes[at..at + 8].copy_from_slice(&(value as u64).to_ne_bytes());
        };
        let size = section.size() as usize + gap;
        set(&mut padded, offset_of!(SectionHeader, sh_size), size);
        if section.file_range().is_some() {
            // Its contents move to the end of the file, where there is room.
            let start = padded.len().next_multiple_of(section.align().max(1) as usize);
            set(&mut padded, offset_of!(SectionHeader, sh_offset), start);
            padded.resize(start, 0);
            padded.extend(section.data()?);
            padded.resize(start + size, 0);
        }
    }
    Ok(padded)
}
