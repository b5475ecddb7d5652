//! Memory that one block owns.

use super::{MemoryView, Window};

/// A block's shared memory, or a warp's local memory.
pub struct Segment {
    /// Its contents.
    pub bytes: Vec<u8>,
    /// A set bit for each bit that holds no defined value, if the sanitizers are on.
    pub undefined: Option<Vec<u8>>,
}

impl Segment {
    /// It must be [`reset`](Self::reset) before use.
    pub fn new(size: usize, sanitize: bool) -> Self {
        Self { bytes: vec![0; size], undefined: sanitize.then(|| vec![0; size]) }
    }

    /// Fills it with poison, and makes all of it undefined.
    pub fn reset(&mut self, poison: u32) {
        let (words, rest) = self.bytes.as_chunks_mut();
        words.fill(poison.to_le_bytes());
        rest.copy_from_slice(&poison.to_le_bytes()[..rest.len()]);
        self.undefined.iter_mut().for_each(|bits| bits.fill(0xff));
    }

    /// All of it, for lanes that see it at `start`.
    pub fn window(&mut self, start: u64) -> Window<'_> {
        Window {
            start,
            size: self.bytes.len(),
            stride: 0,
            bytes: MemoryView::exclusive(&mut self.bytes),
            undefined: self.undefined.as_deref_mut().map(MemoryView::exclusive),
            parts: None,
        }
    }
}
