//! Tensors that stay on disk, and are read a piece at a time.

use super::source::Source;
use super::strided::Strides;
use super::{Description, FormatError, transpose};
use crate::Tensor;
use crate::memory::Storage;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

/// Up to this many bytes in Fortran's order are reordered in memory, and more in a temporary file.
const REORDERED_IN_MEMORY: usize = 32 << 20;

/// A tensor in a file.
#[derive(Clone, Debug)]
pub struct Stored {
    /// What its header says.
    pub description: Description,
    pub(super) source: Source,
    /// The bytes in the source before the data.
    pub(super) header_len: u64,
    /// Where its elements are, if they are not one after another.
    pub(super) strides: Option<Strides>,
}

impl Stored {
    /// The file that it is in.
    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// Starts to read the elements, row-major and little-endian.
    pub fn pieces(&self) -> Result<Pieces<'_>, FormatError> {
        let left = self.description.byte_len();
        let mut stream = self.source.open()?;
        io::copy(&mut stream.by_ref().take(self.header_len), &mut io::sink())?;
        if let Some(strides) = &self.strides {
            let span = self.source.map(self.header_len, strides.span);
            let span = span.map_or_else(|| read_span(stream, strides.span), Ok)?;
            stream = Box::new(strides.gather(span));
        } else if let Some((axes, size)) = self.description.to_transpose() {
            stream = if left <= REORDERED_IN_MEMORY {
                let mut data = vec![0; left];
                stream.read_exact(&mut data)?;
                Box::new(Cursor::new(transpose::to_row_major(&data, &axes, size)))
            } else {
                Box::new(self.reordered(stream, &axes, size).map_err(|error| {
                    FormatError(format!(
                        "can't put it in C's order, in a temporary file: {error}\n\
                         help: TMPDIR says where that goes"
                    ))
                })?)
            };
        }
        Ok(Pieces { description: &self.description, stream, left, piece: Vec::new() })
    }

    /// Reads the whole tensor into memory.
    pub fn load(&self) -> Result<Tensor, FormatError> {
        let Description { dtype, ref shape, .. } = self.description;
        let mut pieces = self.pieces()?;
        pieces.read(usize::MAX)?;
        Ok(Tensor { dtype, shape: shape.clone(), bytes: pieces.piece.into() })
    }

    /// As [`Self::load`], but a large tensor is mapped where its file has the very bytes.
    pub fn map(&self) -> Result<Tensor, FormatError> {
        let description @ &Description { dtype, ref shape, big_endian, negated, .. } =
            &self.description;
        let is_row_major = self.strides.is_none() && description.to_transpose().is_none();
        // A member's checksum is checked by reading it.
        if is_row_major
            && self.source.member.is_none()
            && !big_endian
            && negated == [false; 2]
            && let Some(bytes) = self.source.map(self.header_len, description.byte_len())
        {
            return Ok(Tensor { dtype, shape: shape.clone(), bytes });
        }
        self.load()
    }

    fn reordered(&self, mut data: impl Read, axes: &[usize], size: usize) -> io::Result<File> {
        let (from, offset) = if self.source.member.is_some() || self.source.memory.is_some() {
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut data, &mut copy)?;
            (copy, 0)
        } else {
            (File::open(self.path())?, self.source.offset + self.header_len)
        };
        let to = tempfile::tempfile()?;
        transpose::between_files((&from, offset), &to, axes, size, transpose::RUN).map(|()| to)
    }
}

fn read_span(mut stream: impl Read, len: usize) -> Result<Storage, FormatError> {
    let mut span = Storage::for_overwriting(len).map_err(|_| no_memory(len))?;
    stream.read_exact(&mut span)?;
    Ok(span)
}

fn no_memory(len: usize) -> FormatError {
    FormatError(format!("there is no memory for its {len} bytes"))
}

/// The part of a tensor that is still to be read.
pub struct Pieces<'a> {
    description: &'a Description,
    stream: Box<dyn Read + Send>,
    left: usize,
    piece: Vec<u8>,
}

impl Pieces<'_> {
    /// The bytes of the next elements, up to so many. Empty at the end.
    pub fn read(&mut self, elements: usize) -> Result<&[u8], FormatError> {
        let length = elements.saturating_mul(self.description.dtype.size()).min(self.left);
        self.piece
            .try_reserve_exact(length.saturating_sub(self.piece.len()))
            .map_err(|_| no_memory(length))?;
        self.piece.resize(length, 0);
        self.stream.read_exact(&mut self.piece)?;
        let first = (self.description.byte_len() - self.left) / self.description.dtype.size();
        self.left -= length;
        self.description.make_little_endian(&mut self.piece);
        self.description.restore_signs(&mut self.piece, first);
        Ok(&self.piece)
    }
}
