//! The memory that a client shares, and the arrays in it.

use memmap2::MmapMut;
use serde::Deserialize;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use warpdiff_engine as engine;
use warpdiff_numerics::{Dtype, TensorView};

/// A file that the client only ever lengthens, and leaves alone while it waits for a reply.
pub struct Memory {
    file: File,
    mapping: MmapMut,
}

/// Some bytes of it.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    offset: usize,
    len: usize,
}

/// A row-major array in it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SharedArray {
    dtype: Dtype,
    complex: bool,
    shape: Vec<usize>,
    at: Region,
}

impl Memory {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        Ok(Self { mapping: map(&file)?, file })
    }

    /// Takes in what the client has added since the last request.
    pub fn refresh(&mut self) -> io::Result<()> {
        if self.file.metadata()?.len() != self.mapping.len() as u64 {
            self.mapping = map(&self.file)?;
        }
        Ok(())
    }

    pub fn bytes(&self, region: Region) -> Result<&[u8], String> {
        Ok(&self.mapping[self.range(region)?])
    }

    pub fn bytes_mut(&mut self, region: Region) -> Result<&mut [u8], String> {
        let range = self.range(region)?;
        Ok(&mut self.mapping[range])
    }

    /// An array of real numbers.
    pub fn tensor<'a>(&'a self, array: &'a SharedArray) -> Result<TensorView<'a>, String> {
        let tensor = self.array(array)?.tensor;
        tensor.check().map(|()| tensor).map_err(|error| error.to_string())
    }

    pub fn array<'a>(&'a self, array: &'a SharedArray) -> Result<engine::Array<'a>, String> {
        let &SharedArray { dtype, complex, ref shape, at } = array;
        let tensor = TensorView { dtype, shape, bytes: self.bytes(at)? };
        Ok(engine::Array { tensor, complex })
    }

    fn range(&self, Region { offset, len }: Region) -> Result<Range<usize>, String> {
        let end = offset.checked_add(len).filter(|&end| end <= self.mapping.len());
        end.map(|end| offset..end).ok_or_else(|| "a tensor lies outside the shared memory".into())
    }
}

fn map(file: &File) -> io::Result<MmapMut> {
    // SAFETY: the file never shrinks, and the client does not write while a request is answered.
    // If one did, the bytes are only ever read as numbers.
    unsafe { MmapMut::map_mut(file) }
}
