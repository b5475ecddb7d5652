//! The bytes that one end of a copy or a fill covers.

use super::{Error, read_words};
use crate::Host;
use std::ops::Range;

/// Rows of equal width, in slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rows {
    pub address: u64,
    /// Bytes in a row, rows in a slice, and slices.
    pub extent: [u64; 3],
    /// Bytes from one row to the next, and from one slice to the next.
    pub pitch: [u64; 2],
}

impl Rows {
    pub fn linear(address: u64, size: u64) -> Self {
        Self::pitched(address, size, [size, 1])
    }

    pub fn pitched(address: u64, pitch: u64, [width, height]: [u64; 2]) -> Self {
        Self { address, extent: [width, height, 1], pitch: [pitch, 0] }
    }

    /// Part of a `cudaPitchedPtr`, from a position in it.
    pub fn within(
        [base, pitch, _, height]: [u64; 4],
        [x, y, z]: [u64; 3],
        extent: [u64; 3],
    ) -> Self {
        let slice = pitch.saturating_mul(height);
        let offsets = [x, y.saturating_mul(pitch), z.saturating_mul(slice)];
        Self {
            address: offsets.into_iter().fold(base, u64::saturating_add),
            extent,
            pitch: [pitch, slice],
        }
    }

    /// The destination and the source in a `cudaMemcpy3DParms`, and its kind. `None` if either is an
    /// array. It has an array, a position and a pitched pointer for each end, source first.
    pub fn of_3d_copy(
        host: &mut dyn Host,
        address: u64,
    ) -> Result<Option<([Self; 2], u64)>, Error> {
        let [ends @ .., width, height, depth, kind] = read_words::<20>(host, address)?;
        let rows = |index: usize| {
            let [_, x, y, z, pointer @ ..] = ends.as_chunks::<8>().0[index];
            Self::within(pointer, [x, y, z], [width, height, depth])
        };
        Ok((ends[0] == 0 && ends[8] == 0).then(|| ([rows(1), rows(0)], (kind as u32).into())))
    }

    pub fn is_empty(&self) -> bool {
        self.extent.contains(&0)
    }

    /// Whether no row runs into the next, nor any slice.
    pub fn fits_pitch(&self) -> bool {
        let ([width, height, depth], [row, slice]) = (self.extent, self.pitch);
        width <= row && (depth == 1 || height.saturating_mul(row) <= slice)
    }

    /// From the first byte to the last. It must not be empty.
    pub fn span(&self) -> Range<u64> {
        let ([width, height, depth], [row, slice]) = (self.extent, self.pitch);
        let parts = [width, (height - 1).saturating_mul(row), (depth - 1).saturating_mul(slice)];
        self.address..parts.into_iter().fold(self.address, u64::saturating_add)
    }

    /// Each row, in order.
    pub fn each(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let Self { address, extent: [width, height, depth], pitch: [row, slice] } = *self;
        let starts = (0..depth).flat_map(move |z| (0..height).map(move |y| z * slice + y * row));
        starts.map(move |start| address + start..address + start + width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_in_a_volume_is_its_rows_and_no_padding() {
        let rows = Rows::within([1000, 16, 10, 4], [2, 1, 1], [3, 2, 2]);
        assert_eq!(Vec::from_iter(rows.each()), [1082..1085, 1098..1101, 1146..1149, 1162..1165]);
        assert_eq!((rows.span(), rows.fits_pitch()), (1082..1165, true));
        assert!(!Rows::within([0, 16, 10, 4], [0; 3], [3, 5, 2]).fits_pitch());
        assert_eq!(Rows::pitched(9, u64::MAX, [1, 3]).span().end, u64::MAX);
    }
}
