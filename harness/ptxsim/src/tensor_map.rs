//! The 128 bytes by which Hopper's tensor memory accelerator knows a tensor.
//!
//! NVIDIA does not document them. The fields lie where `cuTensorMapEncodeTiled` puts them on an
//! H200, so one map serves the simulator and the GPU.

/// The most axes that a tensor may have.
pub(crate) const AXES: usize = 5;

/// Some bits of a map: the first, and how many.
#[derive(Clone, Copy)]
struct Bits(usize, u32);

/// A field of a map, with its axis if each has one.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Field {
    Address,
    /// One less than the number of axes.
    Rank,
    /// By the numbers of `tensormap.replace`.
    Element,
    Interleave,
    /// 0 for none, and 1 to 3 for rows of 32, 64 and 128 bytes.
    Swizzle,
    FillsNan,
    RoundsToTf32,
    /// In bytes, from the second axis on.
    Stride(usize),
    Length(usize),
    /// Every how-manieth element is taken.
    Step(usize),
    Tile(usize),
}

impl Field {
    /// Where its low and its high bits are, the bits that it drops, and what it is stored less.
    fn layout(self) -> ([Bits; 2], u32, u64) {
        let whole = |first, count, less| ([Bits(first, count), Bits(0, 0)], 0, less);
        match self {
            Self::Address => ([Bits(0, 32), Bits(32, 32)], 0, 0),
            Self::Rank => whole(68, 3, 0),
            Self::Element => whole(71, 4, 0),
            Self::Interleave => whole(75, 2, 0),
            Self::Swizzle => whole(77, 2, 0),
            Self::FillsNan => whole(79, 1, 0),
            Self::RoundsToTf32 => whole(80, 1, 0),
            Self::Stride(axis) => ([Bits(96 + 32 * axis, 32), Bits(224 + 4 * axis, 4)], 4, 0),
            Self::Length(axis) => whole(256 + 32 * axis, 32, 1),
            Self::Step(axis) => whole(416 + 3 * axis, 3, 1),
            Self::Tile(axis) => whole(440 + 8 * axis, 8, 1),
        }
    }
}

/// A tensor map for tiles. The first axis is the innermost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TensorMap(pub(crate) [u32; 32]);

impl TensorMap {
    /// What the driver makes of these, with a null address: that is the first two words.
    /// `element` and `swizzle` are numbered as in PTX, and `strides` are bytes.
    pub fn tiled(
        element: u32,
        lengths: &[u64],
        strides: &[u64],
        tile: &[u32],
        swizzle: u32,
        fills_nan: bool,
    ) -> Result<Self, String> {
        let axes = lengths.len();
        if !(1..=AXES).contains(&axes) || (strides.len() + 1, tile.len()) != (axes, axes) {
            return Err(format!("a tensor descriptor must have from 1 to {AXES} axes"));
        }
        let mut fields = vec![
            (Field::Rank, axes as u64 - 1),
            (Field::Element, element.into()),
            (Field::Swizzle, swizzle.into()),
            (Field::FillsNan, fills_nan.into()),
        ];
        fields.extend(lengths.iter().enumerate().map(|(axis, &n)| (Field::Length(axis), n)));
        fields.extend(strides.iter().enumerate().map(|(axis, &n)| (Field::Stride(axis), n)));
        fields.extend(tile.iter().enumerate().map(|(axis, &n)| (Field::Tile(axis), n.into())));
        let mut map = Self::default();
        match fields.into_iter().find(|&(field, value)| !map.set(field, value)) {
            None => Ok(map),
            Some((field, value)) => Err(format!("a tensor map's {field:?} can't be {value}")),
        }
    }

    /// Its bytes, as little-endian words.
    pub fn words(self) -> [u32; 32] {
        self.0
    }

    pub(crate) fn get(&self, field: Field) -> u64 {
        let ([low, high], dropped, less) = field.layout();
        let read = |Bits(first, count)| u64::from(self.0[first / 32] >> (first % 32)) & ones(count);
        ((read(low) | read(high) << low.1) << dropped) + less
    }

    /// Says whether the field can hold the value.
    pub(crate) fn set(&mut self, field: Field, value: u64) -> bool {
        let (pieces, dropped, less) = field.layout();
        let mut rest = value.wrapping_sub(less) >> dropped;
        for Bits(first, count) in pieces {
            let (word, mask) = (&mut self.0[first / 32], (ones(count) as u32) << (first % 32));
            *word = *word & !mask | (rest as u32) << (first % 32) & mask;
            rest >>= count;
        }
        self.get(field) == value
    }
}

fn ones(count: u32) -> u64 {
    (1 << count) - 1
}
