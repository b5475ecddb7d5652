//! Finding the user's line for each instruction, from the debugging information.

use crate::cpu::image::Lines;
use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use indexmap::IndexSet;
use object::{Object, ObjectSection};
use std::error::Error;
use std::path::{Path, PathBuf};
use warpdiff_suite::Place;

/// Code that was inlined from a header of ours gets the line that called it. Code that has no
/// line in `files` is left out.
pub(super) fn read(library: &[u8], files: &[PathBuf]) -> Result<Lines, Box<dyn Error>> {
    let library = object::File::parse(library)?;
    let section = |id: SectionId| {
        let bytes = library.section_by_name(id.name()).map_or(Ok(&[][..]), |found| found.data());
        bytes.map(|bytes| EndianSlice::new(bytes, NativeEndian::default()))
    };
    let context = Context::from_dwarf(Dwarf::load(section)?)?;
    let text = library.section_by_name(".text").ok_or("it has no code")?;
    let (mut places, mut lines) = (IndexSet::new(), Lines::default());
    for (start, length, _) in
        context.find_location_range(text.address(), text.address() + text.size())?
    {
        let mut frames = context.find_frames(start).skip_all_loads()?;
        while let Some(frame) = frames.next()? {
            let Some(location) = frame.location else { continue };
            let path = Path::new(location.file.unwrap_or_default());
            let Some(file) = files.iter().position(|file| path.ends_with(file)) else { continue };
            let place = match location.line {
                Some(line) => Some(places.insert_full((file, line)).0 as u32),
                // Code that the optimiser made from several lines.
                None => lines.spans.last().map(|&(_, place)| place),
            };
            let code = start as u32..(start + length) as u32;
            lines.spans.extend(place.map(|place| (code, place)));
            break;
        }
    }
    let place = |(file, line): (usize, u32)| Place { file: files[file].clone(), line };
    lines.places = places.into_iter().map(place).collect();
    Ok(lines)
}
