//! From an instruction to the lines of source that it came from.

use crate::{Module, Site};
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use object::{Object, ObjectSection};
use std::convert::Infallible;

/// A line of source, with the file as the compiler named it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Line {
    pub file: String,
    pub line: u32,
}

impl Module {
    /// The site's own line, then that of each call that led to it, inlined or not. Empty for a
    /// code object that has no line table.
    pub fn lines(&self, site: &Site) -> Vec<Line> {
        let mut lines = Vec::new();
        let Ok(elf) = crate::module::Elf::parse(&*self.file) else { return lines };
        let Ok(dwarf) = Dwarf::load(|id| {
            let data = elf.section_by_name(id.name()).and_then(|section| section.data().ok());
            Ok::<_, Infallible>(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
        });
        let Ok(context) = addr2line::Context::from_dwarf(dwarf) else { return lines };
        for &word in &site.stack {
            let address = self.code.address - self.address + 4 * u64::from(word);
            let Ok(mut frames) = context.find_frames(address).skip_all_loads() else { continue };
            while let Ok(Some(frame)) = frames.next() {
                lines.extend(frame.location.and_then(|location| {
                    Some(Line { file: location.file?.to_owned(), line: location.line? })
                }));
            }
        }
        lines
    }
}
