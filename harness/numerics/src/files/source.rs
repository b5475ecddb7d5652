//! The bytes of a file, or of one member of a zip archive, as a stream.

use crate::memory::{self, Storage};
use flate2::Crc;
use flate2::read::DeflateDecoder;
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

/// Where some bytes are. No file stays open, so there may be any number of these.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub path: Arc<Path>,
    /// What is read in place of the file.
    pub memory: Option<Arc<[u8]>>,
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
    pub crc: Option<u32>,
}

pub(super) trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

impl Source {
    pub fn in_memory(path: Arc<Path>, bytes: &[u8]) -> Self {
        Self { path, memory: Some(bytes.into()), offset: 0, member: None }
    }

    /// The whole file that it is in.
    pub fn whole(&self) -> io::Result<Box<dyn Seekable>> {
        Ok(match &self.memory {
            Some(bytes) => Box::new(Cursor::new(bytes.clone())),
            None => Box::new(File::open(&self.path)?),
        })
    }

    pub fn is_deflated(&self) -> bool {
        self.member.is_some_and(|member| member.deflated)
    }

    /// The room that it takes in the file, if it has `len` bytes.
    pub fn stored_len(&self, len: u64) -> u64 {
        self.member.map_or(len, |member| member.stored_len)
    }

    /// Takes a checksum of 0 for none.
    pub fn unchecked_if_zero(mut self) -> Self {
        self.member.iter_mut().for_each(|member| member.crc = member.crc.filter(|&crc| crc != 0));
        self
    }

    /// Some of its bytes, as a source and how many to skip in that. A checksum is of the whole,
    /// which a small view of a large storage doesn't read.
    pub fn part(self, start: u64, len: u64) -> (Self, u64) {
        if self.member.is_some_and(|member| member.deflated || member.len == len) {
            return (self, start);
        }
        (Self { offset: self.offset + start, member: None, ..self }, 0)
    }

    /// Maps `len` bytes from `start` on, if they are many and lie in the file as they are.
    /// Some file systems can't be mapped. Any other error comes again when they are read.
    pub fn map(&self, start: u64, len: usize) -> Option<Storage> {
        if len < memory::LARGE || self.memory.is_some() || self.is_deflated() {
            return None;
        }
        Storage::map(&File::open(&self.path).ok()?, self.offset + start, len).ok()
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut file = self.whole()?;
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
    crc: Option<u32>,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.seen.update(&buffer[..read]);
        if self.inner.limit() == 0 && self.crc.is_some_and(|crc| crc != self.seen.sum()) {
            let why = "the archive is damaged: the array doesn't have its checksum";
            return Err(io::Error::new(ErrorKind::InvalidData, why));
        }
        Ok(read)
    }
}
