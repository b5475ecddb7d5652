//! Reading stored tensors a piece at a time.

use super::tensor_set::at;
use warpdiff_numerics::files::{Pieces, Stored};
use warpdiff_numerics::statistics::Profile;

/// Elements that are read at a time, where nothing asks for another number.
pub const PIECE: usize = 1 << 20;

/// Hands each piece of a tensor to `each`.
pub fn read(stored: &Stored, each: &mut dyn FnMut(&[u8])) -> Result<(), String> {
    let mut reader = Reader::new(stored)?;
    while let bytes @ [_, ..] = reader.read(PIECE)? {
        each(bytes);
    }
    Ok(())
}

/// Hands `each` the same pieces of two tensors of one shape.
pub fn read_both(
    (want, got): (&Stored, &Stored),
    length: usize,
    mut each: impl FnMut(&[u8], &[u8]) -> Result<(), String>,
) -> Result<(), String> {
    let (want, got) = rayon::join(|| Reader::new(want), || Reader::new(got));
    let (mut want, mut got) = (want?, got?);
    loop {
        let pieces = rayon::join(|| want.read(length), || got.read(length));
        match (pieces.0?, pieces.1?) {
            ([], []) => return Ok(()),
            (want, got) => each(want, got)?,
        }
    }
}

pub fn profile(stored: &Stored) -> Result<Profile, String> {
    let mut profile = Profile::default();
    read(stored, &mut |bytes| profile.add(stored.description.dtype, bytes))?;
    Ok(profile)
}

/// [`Pieces`] whose errors name their file.
struct Reader<'a> {
    stored: &'a Stored,
    pieces: Pieces<'a>,
}

impl<'a> Reader<'a> {
    fn new(stored: &'a Stored) -> Result<Self, String> {
        Ok(Self { stored, pieces: stored.pieces().map_err(|error| at(stored.path(), error))? })
    }

    fn read(&mut self, elements: usize) -> Result<&[u8], String> {
        self.pieces.read(elements).map_err(|error| at(self.stored.path(), error))
    }
}
