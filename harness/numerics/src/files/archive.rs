//! The directory of a zip archive, as NumPy and PyTorch write. Nothing is ever extracted.

use super::FormatError;
use super::source::{Member, Source};
use crate::limits;
use std::io::BufReader;
use zip::{CompressionMethod, ZipArchive};

/// Each member's name, and its bytes and their length, in the archive's order.
pub(super) type Members = Vec<(String, Result<(Source, u64), FormatError>)>;

/// The members of an archive of `len` bytes.
pub(super) fn members(file: &Source, len: u64) -> Result<Members, FormatError> {
    let damaged = |error| FormatError(format!("the archive is truncated or damaged: {error}"));
    let mut archive = ZipArchive::new(BufReader::new(file.whole()?)).map_err(damaged)?;
    if archive.has_duplicate_names() {
        return Err(FormatError("the archive has two arrays of one name".to_owned()));
    }
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        if entry.is_dir() {
            continue;
        }
        let member = Member {
            deflated: entry.compression() == CompressionMethod::DEFLATE,
            stored_len: entry.compressed_size(),
            len: entry.size(),
            crc: Some(entry.crc32()),
        };
        let readable = member.deflated || entry.compression() == CompressionMethod::STORE;
        let source = match entry.data_start().filter(|_| readable && !entry.encrypted()) {
            Some(offset) => check_len(member, len.saturating_sub(offset))
                .map(|()| (Source { offset, member: Some(member), ..file.clone() }, member.len)),
            None => Err(FormatError(
                "it is encrypted, or compressed as NumPy and PyTorch never do".to_owned(),
            )),
        };
        members.push((entry.name().map_err(damaged)?.to_string(), source));
    }
    Ok(members)
}

/// Checks the lengths of a member that the file has `left` bytes for.
fn check_len(member: Member, left: u64) -> Result<(), FormatError> {
    if member.stored_len > left {
        Err(FormatError("the archive is truncated or damaged: it ends inside an array".to_owned()))
    } else if member.deflated {
        let what = || format!("it decompresses to {} bytes", member.len);
        limits::DECOMPRESSED_BYTES.check(member.len, what).map_err(FormatError::from)
    } else if member.len == member.stored_len {
        Ok(())
    } else {
        Err(FormatError("the archive is damaged: it gives the array two lengths".to_owned()))
    }
}
