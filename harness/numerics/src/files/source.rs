//! The bytes of a file, or of one member of a zip archive, as a stream.

use flate2::Crc;
use flate2::read::DeflateDecoder;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek as _, SeekFrom};
use std::path::Path;
use std::sync::Arc;

/// Where some bytes are. No file stays open, so there may be any number of these.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub path: Arc<Path>,
    /// Where in the file they start.
    pub offset: u64,
    pub member: Option<Member>,
}

/// What an archive's directory says of a member.
#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    pub deflated: bool,
    pub stored_len: u64,
    /// Once it is decompressed.
    pub len: u64,
    pub crc: u32,
}

impl Source {
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let Some(member) = self.member else { return Ok(Box::new(file)) };
        let stored = file.take(member.stored_len);
        let inner: Box<dyn Read + Send> =
            if member.deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) };
        Ok(Box::new(Checked { inner: inner.take(member.len), seen: Crc::new(), crc: member.crc }))
    }
}

/// Stops at the stated length, however much more would decompress, and there checks the checksum.
struct Checked {
    inner: io::Take<Box<dyn Read + Send>>,
    seen: Crc,
    crc: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.seen.update(&buffer[..read]);
        if self.inner.limit() == 0 && self.seen.sum() != self.crc {
            let why = "the archive is damaged: the array doesn't have its checksum";
            return Err(io::Error::new(ErrorKind::InvalidData, why));
        }
        Ok(read)
    }
}
