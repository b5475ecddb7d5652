//! Views of a storage: transposed, sliced with a step, or expanded.

use crate::memory::Storage;
use std::io::{self, Read};

/// Where a tensor's elements are, from the first. All of it counts bytes.
#[derive(Clone, Debug)]
pub(super) struct Strides {
    /// The length and stride of each axis that is outside a run.
    axes: Vec<(usize, usize)>,
    /// How many bytes are neighbours in both the storage and the tensor.
    run: usize,
    /// From the start of the first element to the end of the last.
    pub span: usize,
}

impl Strides {
    /// For a tensor that has elements, of `size` bytes. `None` if the span overflows.
    pub fn new(shape: &[usize], strides: &[usize], size: usize) -> Option<Self> {
        let (mut axes, mut run, mut span) = (Vec::new(), size, size);
        for (&len, &stride) in shape.iter().zip(strides).rev().filter(|axis| *axis.0 > 1) {
            let stride = stride.checked_mul(size)?;
            span = span.checked_add(stride.checked_mul(len - 1)?)?;
            if axes.is_empty() && stride == run {
                run = span;
            } else {
                axes.push((len, stride));
            }
        }
        Some(Self { axes, run, span })
    }

    pub fn is_contiguous(&self) -> bool {
        self.axes.is_empty()
    }

    /// The tensor's bytes in row-major order, from those of its span. They repeat without end.
    pub fn gather(&self, span: Storage) -> impl Read + Send + use<> {
        let index = vec![0; self.axes.len()];
        Gather { strides: self.clone(), span, index, start: 0, taken: 0 }
    }
}

struct Gather {
    strides: Strides,
    span: Storage,
    /// The current run's coordinates, the fastest first.
    index: Vec<usize>,
    /// Where that run starts, and how much of it has been read.
    start: usize,
    taken: usize,
}

impl Gather {
    fn next_run(&mut self) {
        self.taken = 0;
        for (index, &(len, stride)) in self.index.iter_mut().zip(&self.strides.axes) {
            if *index + 1 < len {
                (*index, self.start) = (*index + 1, self.start + stride);
                return;
            }
            (*index, self.start) = (0, self.start - *index * stride);
        }
    }
}

impl Read for Gather {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            let len = (self.strides.run - self.taken).min(buffer.len() - filled);
            buffer[filled..][..len].copy_from_slice(&self.span[self.start + self.taken..][..len]);
            (filled, self.taken) = (filled + len, self.taken + len);
            if self.taken == self.strides.run {
                self.next_run();
            }
        }
        Ok(filled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_element_comes_from_where_its_strides_say(
            axes in prop::collection::vec((1..5usize, 0..9usize), 0..5),
            piece in 1..40usize,
        ) {
            let places = axes.iter().fold(vec![0], |places, &(len, stride)| {
                places.iter().flat_map(|place| (0..len).map(move |at| place + at * stride)).collect()
            });
            let want: Vec<_> = places.iter().flat_map(|&place| (place as u16).to_le_bytes()).collect();

            let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            let strides = Strides::new(&shape, &strides, 2).unwrap();
            prop_assert_eq!(strides.span, 2 * (places.iter().max().unwrap() + 1));
            let span: Vec<_> = (0..strides.span as u16 / 2).flat_map(u16::to_le_bytes).collect();
            prop_assert_eq!(strides.is_contiguous(), span == want);
            let (mut gather, mut found) = (strides.gather(span.into()), vec![0; want.len()]);
            found.chunks_mut(piece).for_each(|piece| gather.read_exact(piece).unwrap());
            prop_assert_eq!(found, want);
        }
    }
}
