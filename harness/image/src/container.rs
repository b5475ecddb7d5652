//! Taking GPU images out of fatbins, offload bundles and host objects.

use crate::error::Unreadable;
use crate::{code_object, cubin, elf, ptx};
use object::{Object, ObjectSection};
use std::io::Read;

pub(super) const ELF: &[u8] = b"\x7fELF";
pub(super) const FATBIN: &[u8] = &0xba55_ed50_u32.to_le_bytes();
pub(super) const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(super) const COMPRESSED_BUNDLE: &[u8] = b"CCOB";
/// The sections in which a host object keeps its GPU code.
const SECTIONS: [&str; 2] = [".nv_fatbin", ".hip_fatbin"];
/// `e_machine` of NVIDIA's and of AMD's GPUs.
const MACHINES: [usize; 2] = [190, 224];
/// No image is larger, so a damaged size allocates no more.
pub(super) const LARGEST: usize = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Ptx,
    Cubin,
    CodeObject,
}

#[derive(Clone, Copy)]
enum Packing {
    Plain,
    /// With the size once unpacked.
    Lz4(usize),
    Zlib,
    Zstd,
}

/// Code for one architecture, which stays compressed until it is wanted.
pub(super) struct Image {
    pub format: Format,
    /// `sm_90a`, `gfx942:xnack-`.
    pub arch: String,
    /// What the driver is to tell ptxas, where a fatbin says.
    pub ptxas_options: String,
    stored: Vec<u8>,
    packing: Packing,
}

impl Image {
    /// `PTX for sm_80`.
    pub fn title(&self) -> String {
        let format = match self.format {
            Format::Ptx => "PTX",
            Format::Cubin => "cubin",
            Format::CodeObject => "code object",
        };
        format!("{format} for {}", self.arch)
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Unreadable> {
        let mut bytes = unpack(&self.stored, self.packing)?;
        if self.format == Format::Ptx {
            bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
        }
        Ok(bytes)
    }
}

/// Every image in a file.
pub(super) fn images(file: &[u8]) -> Result<Vec<Image>, Unreadable> {
    if [FATBIN, BUNDLE, COMPRESSED_BUNDLE].iter().any(|magic| file.starts_with(magic)) {
        return sequence(file);
    }
    if !file.starts_with(ELF) {
        let text = file.strip_prefix(b"\xef\xbb\xbf").unwrap_or(file);
        let arch = ptx::target(text).ok_or(Unreadable::because(
            "it is not PTX, a cubin, a fatbin, an AMD code object, an offload bundle or an \
             object file",
        ))?;
        return Ok(vec![plain(Format::Ptx, arch, text)]);
    }
    if MACHINES.contains(&number(file, 18, 2)?) {
        return Ok(vec![machine_code(file)?]);
    }
    let elf = elf::parse(file)?;
    let sections = SECTIONS.iter().filter_map(|name| elf.section_by_name(name));
    let found = sections.map(|section| sequence(section.data().map_err(Unreadable::because)?));
    Ok(found.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn plain(format: Format, arch: String, bytes: &[u8]) -> Image {
    Image {
        format,
        arch,
        ptxas_options: String::new(),
        stored: bytes.to_vec(),
        packing: Packing::Plain,
    }
}

fn machine_code(elf: &[u8]) -> Result<Image, Unreadable> {
    match number(elf, 18, 2)? == MACHINES[0] {
        true => cubin::sm(elf).map(|sm| plain(Format::Cubin, format!("sm_{sm}"), elf)),
        false => code_object::target(elf).map(|arch| plain(Format::CodeObject, arch, elf)),
    }
}

/// The images of containers that follow one another, as a linker leaves them.
fn sequence(mut rest: &[u8]) -> Result<Vec<Image>, Unreadable> {
    let mut images = Vec::new();
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        rest = &rest[start..];
        let read = match rest {
            _ if rest.starts_with(FATBIN) => fatbin,
            _ if rest.starts_with(COMPRESSED_BUNDLE) => compressed_bundle,
            _ => bundle,
        };
        rest = rest.get(read(rest, &mut images)?.max(1)..).ok_or_else(damaged)?;
    }
    Ok(images)
}

/// Reads one fatbin, and gives its length. NVIDIA does not publish the layout.
fn fatbin(file: &[u8], images: &mut Vec<Image>) -> Result<usize, Unreadable> {
    let (start, size) = (number(file, 6, 2)?, number(file, 8, 8)?);
    let mut entries = slice(file, start, size)?;
    while !entries.is_empty() {
        let field = |at, bytes| number(entries, at, bytes);
        let (header, padded, flags) = (field(4, 4)?, field(8, 8)?, field(40, 8)?);
        let (packing, stored) = match flags {
            _ if flags & 0x2000 != 0 => (Packing::Lz4(field(56, 8)?), field(16, 4)?),
            _ if flags & 0x8000 != 0 => (Packing::Zstd, field(16, 4)?),
            _ => (Packing::Plain, padded),
        };
        let variety = match flags {
            _ if flags & 0x10_0000 != 0 => "a",
            _ if flags & 0x20_0000 != 0 => "f",
            _ => "",
        };
        let arch = format!("sm_{}{variety}", field(28, 4)?);
        let stored = slice(entries, header, stored)?.to_vec();
        // The other kinds are for the linker.
        let kind = field(0, 2)?;
        let format =
            [(1, Format::Ptx), (2, Format::Cubin)].into_iter().find(|known| known.0 == kind);
        let ptxas_options = ptxas_options(slice(entries, 0, header)?).unwrap_or_default();
        let image = |(_, format)| Image { format, arch, ptxas_options, stored, packing };
        images.extend(format.map(image));
        entries = entries.get(header.saturating_add(padded).max(1)..).ok_or_else(damaged)?;
    }
    Ok(start + size)
}

/// The header of an entry with PTX points to the offset and the length of its options.
fn ptxas_options(header: &[u8]) -> Option<String> {
    let at = number(header, 20, 4).ok().filter(|&at| at != 0)?;
    let text = slice(header, number(header, at, 4).ok()?, number(header, at + 4, 4).ok()?);
    Some(String::from_utf8_lossy(text.ok()?).into_owned())
}

/// Reads one of clang's offload bundles, and gives its length.
fn bundle(file: &[u8], images: &mut Vec<Image>) -> Result<usize, Unreadable> {
    file.starts_with(BUNDLE).then_some(()).ok_or_else(damaged)?;
    let (mut at, mut end) = (BUNDLE.len() + 8, 0);
    for _ in 0..number(file, BUNDLE.len(), 8)? {
        let (offset, size) = (number(file, at, 8)?, number(file, at + 8, 8)?);
        at += 24 + slice(file, at + 24, number(file, at + 16, 8)?)?.len();
        let entry = slice(file, offset, size)?;
        end = end.max(offset + size);
        // The host's entry is empty, and one that awaits linking is LLVM's bitcode.
        if entry.starts_with(ELF) && MACHINES.contains(&number(entry, 18, 2)?) {
            images.push(machine_code(entry)?);
        }
    }
    Ok(end.max(at))
}

/// The same, as `--offload-compress` leaves it.
fn compressed_bundle(file: &[u8], images: &mut Vec<Image>) -> Result<usize, Unreadable> {
    let (header, length) = match number(file, 4, 2)? {
        1 => (20, file.len()),
        2 => (24, number(file, 8, 4)?),
        3 => (32, number(file, 8, 8)?),
        newer => {
            return Err(Unreadable(format!(
                "version {newer} of the compressed bundle is not supported"
            )));
        }
    };
    let packing = if number(file, 6, 2)? == 0 { Packing::Zlib } else { Packing::Zstd };
    bundle(&unpack(file.get(header..length).ok_or_else(damaged)?, packing)?, images)?;
    Ok(length)
}

fn unpack(stored: &[u8], packing: Packing) -> Result<Vec<u8>, Unreadable> {
    let all = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        reader.take(LARGEST as u64).read_to_end(&mut bytes).ok().map(|_| bytes)
    };
    let bytes = match packing {
        Packing::Plain => Some(stored.to_vec()),
        Packing::Lz4(size) => lz4_flex::block::decompress(stored, size.min(LARGEST)).ok(),
        Packing::Zlib => all(&mut flate2::read::ZlibDecoder::new(stored)),
        Packing::Zstd => ruzstd::decoding::StreamingDecoder::new(stored)
            .ok()
            .and_then(|mut reader| all(&mut reader)),
    };
    bytes.ok_or_else(damaged)
}

pub(super) fn damaged() -> Unreadable {
    Unreadable::because("it is cut short or damaged")
}

fn slice(bytes: &[u8], start: usize, length: usize) -> Result<&[u8], Unreadable> {
    bytes.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(damaged)
}

/// A little-endian number of this many bytes.
pub(super) fn number(bytes: &[u8], start: usize, length: usize) -> Result<usize, Unreadable> {
    Ok(slice(bytes, start, length)?.iter().rev().fold(0, |n, &byte| n << 8 | usize::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Each kind of header is as nvcc 12.9 writes it.
    #[test]
    fn a_fatbin_gives_its_ptx_whether_or_not_that_is_compressed() {
        let text = b".target sm_90a\0\0";
        // LZ4's block of 16 literal bytes.
        let packed = [&[0xf0, 1], &text[..]].concat();
        let entry = |flags: u32, stored: &[u8]| {
            let size = stored.len() as u32;
            let words = [0x0101_0001, 64, 24, 0, size, 0, 0, 90, 0, 0, flags, 0, 0, 0, 16, 0];
            let mut entry = [words.map(u32::to_le_bytes).as_flattened(), stored].concat();
            entry.resize(64 + 24, 0);
            entry
        };
        let header = [0xba55_ed50, 0x10_0001, 2 * 88, 0].map(u32::to_le_bytes);
        let file = [header.as_flattened(), &entry(0x11, text), &entry(0x10_2011, &packed)].concat();
        let found = images(&file).unwrap();
        assert_eq!(
            Vec::from_iter(found.iter().map(Image::title)),
            ["PTX for sm_90", "PTX for sm_90a"]
        );
        assert!(found.iter().all(|image| image.bytes().unwrap() == b".target sm_90a"));
        assert!((1..file.len()).all(|cut| images(&file[..cut]).is_err()));
    }

    proptest! {
        #[test]
        fn no_damage_is_a_panic(
            magic in prop::sample::select(vec![ELF, FATBIN, BUNDLE, COMPRESSED_BUNDLE]),
            rest in prop::collection::vec(prop_oneof![4 => Just(0u8), 2 => 1..40u8, 1 => any::<u8>()], 0..200),
        ) {
            for image in images(&[magic, &rest].concat()).unwrap_or_default() {
                prop_assert!(image.stored.len() <= magic.len() + rest.len());
            }
        }
    }
}
