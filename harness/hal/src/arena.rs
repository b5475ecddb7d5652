//! All of a case's global memory in one block: the buffers, with a guard band around each.
//!
//! One block takes one copy each way on a GPU, and an emulator works on it in place.

use crate::{Buffer, Fault, Kind};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;
use warpdiff_numerics::memory::{self, Pages};
use warpdiff_numerics::{Dtype, TensorView};

/// The alignment of `cudaMalloc` and `hipMalloc`.
pub const ALIGNMENT: usize = 256;
/// The least guard band on either side of a buffer: a block of 1,024 threads that each overrun by a word.
pub const GUARD: usize = 4096;
/// The widest guard band.
const WIDEST_GUARD: usize = 1 << 20;
/// The fewest regions that are given to a thread. Only the arena of a batch has so many.
const TASK: usize = 64;

/// What memory holds before a kernel writes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Poison {
    /// A NaN in each float type, which spreads through arithmetic.
    #[default]
    Nan,
    /// A large finite value, which survives the `max` and the comparisons that drop a NaN.
    Finite,
}

impl Poison {
    /// The bits of one poisoned element. The two poisons differ in every byte.
    pub fn bits(self, dtype: Dtype) -> u64 {
        let (nan, finite) = match dtype {
            Dtype::F64 => (0xfffa_d5de_ad5e_eda5, 0x4ea5_5a3c_c396_695a),
            Dtype::F32 => (0xffd5_eda5, 0x5ea5_695a),
            Dtype::F16 => (0xfea5, 0x765a),
            Dtype::Bf16 => (0xffe5, 0x5e5a),
            Dtype::F8E4M3 | Dtype::F8E5M2 => (0xff, 0x75),
            Dtype::F8E4M3Fnuz | Dtype::F8E5M2Fnuz => (0x80, 0x75),
            // Neither true nor false, yet one is odd and one is even.
            Dtype::Bool => (0xa5, 0x5a),
            // One negative and one positive, so that neither `min` nor `max` hides both.
            _ => (0xa5d5_eda5_a5d5_eda5, 0x5aa5_695a_5aa5_695a),
        };
        let bits = if self == Self::Nan { nan } else { finite };
        bits & (u64::MAX >> (64 - 8 * dtype.size()))
    }

    /// Eight bytes of poisoned elements.
    pub fn word(self, dtype: Dtype) -> [u8; 8] {
        let element = self.bits(dtype).to_le_bytes();
        std::array::from_fn(|at| element[at % dtype.size()])
    }

    fn fill(self, dtype: Dtype, bytes: &mut [u8]) {
        memory::fill(bytes, self.word(dtype));
    }
}

/// Where one buffer lies in the arena.
#[derive(Clone, Debug)]
pub struct Region {
    /// The buffer.
    pub buffer: Buffer,
    /// Its bytes. The start is aligned as an allocation would be.
    pub bytes: Range<usize>,
    /// Its bytes and both guard bands. The regions' spans tile the arena.
    pub span: Range<usize>,
    /// Whether it starts with data rather than poison.
    pub initialized: bool,
    /// If it is a view with gaps, the only bytes that a kernel may touch. A simulator checks that.
    pub parts: Option<Parts>,
}

/// Runs of a buffer's bytes, in ascending order and with a gap between each two.
pub type Parts = Arc<[Range<usize>]>;

/// Where each buffer lies in an arena.
pub fn lay_out(buffers: &[Buffer]) -> Result<Vec<Region>, Fault> {
    lay_out_with(buffers, GUARD)
}

fn lay_out_with(buffers: &[Buffer], least_guard: usize) -> Result<Vec<Region>, Fault> {
    let mut end = 0;
    let mut regions = Vec::with_capacity(buffers.len());
    for buffer in buffers {
        let size =
            buffer.shape.iter().try_fold(buffer.dtype.size(), |size, &axis| size.checked_mul(axis));
        let size = size.filter(|&size| size < 1 << 48).ok_or_else(|| too_large(&buffer.name))?;
        // A guard band holds a whole row too, since kernels often overrun by one.
        let row = buffer
            .shape
            .last()
            .filter(|_| buffer.shape.len() > 1)
            .map_or(0, |&axis| axis.saturating_mul(buffer.dtype.size()));
        let guard = row.clamp(least_guard, WIDEST_GUARD).next_multiple_of(ALIGNMENT);
        let bytes = end + guard..end + guard + size;
        let span = end..(bytes.end + guard).next_multiple_of(ALIGNMENT);
        end = span.end;
        regions.push(Region {
            buffer: buffer.clone(),
            bytes,
            span,
            initialized: false,
            parts: None,
        });
    }
    Ok(regions)
}

fn too_large(why: &dyn std::fmt::Display) -> Fault {
    Fault::new(Kind::Resource, format!("this case's buffers do not fit in memory: {why}"))
}

/// Keeps memory page-locked until it is dropped.
pub type PageLock = Box<dyn Send + Sync>;

struct Memory {
    /// `Some(None)` if it was refused. It comes first, so it is dropped while the pages exist.
    lock: Option<Option<PageLock>>,
    pages: Pages,
    is_reused: bool,
}

/// A case's global memory.
pub struct Arena {
    memory: Memory,
    /// How much of `memory` is in use.
    size: usize,
    regions: Vec<Region>,
}

impl Arena {
    /// Lays out the buffers. Their contents come from [`Arena::reset`].
    pub fn new(buffers: &[Buffer]) -> Result<Self, Fault> {
        Self::reusing(None, buffers)
    }

    /// The same, in the memory of `old` if that is enough. Fresh pages cost more than a small case.
    pub fn reusing(old: Option<Self>, buffers: &[Buffer]) -> Result<Self, Fault> {
        Self::holding(old, lay_out(buffers)?)
    }

    /// The same for another program's tensors, each with its [`Region::parts`]. Their shapes say
    /// little of how far a kernel may stray, so each gets the widest guard bands.
    pub fn of_views(
        old: Option<Self>,
        buffers: &[Buffer],
        parts: impl IntoIterator<Item = Option<Parts>>,
    ) -> Result<Self, Fault> {
        let mut regions = lay_out_with(buffers, WIDEST_GUARD)?;
        regions.iter_mut().zip(parts).for_each(|(region, parts)| region.parts = parts);
        Self::holding(old, regions)
    }

    fn holding(old: Option<Self>, regions: Vec<Region>) -> Result<Self, Fault> {
        let end = regions.last().map_or(0, |region| region.span.end);
        let (size, is_reused) = (end.max(ALIGNMENT), old.is_some());
        let memory = match old.map(|old| old.memory).filter(|memory| memory.pages.len() >= size) {
            Some(memory) => Memory { is_reused, ..memory },
            None => {
                let room = if is_reused { size + size / 4 } else { size };
                let pages = Pages::new(room).map_err(|error| too_large(&error))?;
                Memory { lock: None, pages, is_reused: false }
            }
        };
        Ok(Self { memory, size, regions })
    }

    /// Page-locks the memory by calling `lock`, once. Locking is slow, so only reused memory gets it.
    pub fn lock_pages(&mut self, lock: impl FnOnce(&mut [u8]) -> Option<PageLock>) {
        let Memory { lock: held, pages, is_reused } = &mut self.memory;
        if *is_reused {
            held.get_or_insert_with(|| lock(pages));
        }
    }

    /// Copies in each buffer's data, and poisons the guard bands and the buffers that have none.
    pub fn reset(&mut self, data: &[Option<&[u8]>], poison: Poison) {
        self.reset_keeping(data, poison, &[]);
    }

    /// The same, but for the buffers that are `intact`: known to hold their data still.
    pub fn reset_keeping(&mut self, data: &[Option<&[u8]>], poison: Poison, intact: &[bool]) {
        let mut rest = &mut self.memory.pages[..];
        let spans = self.regions.iter_mut().zip(data).filter_map(|(region, data)| {
            region.initialized = data.is_some();
            Some((&*region, *data, rest.split_off_mut(..region.span.len())?))
        });
        spans.collect::<Vec<_>>().into_par_iter().enumerate().with_min_len(TASK).for_each(
            |(index, (region, data, span))| {
                let dtype = region.buffer.dtype;
                let (before, span) = span.split_at_mut(region.bytes.start - region.span.start);
                let (buffer, after) = span.split_at_mut(region.bytes.len());
                poison.fill(dtype, before);
                poison.fill(dtype, after);
                match data {
                    Some(_) if intact.get(index) == Some(&true) => {}
                    Some(data) => memory::copy(buffer, data),
                    None => poison.fill(dtype, buffer),
                }
            },
        );
    }

    /// The buffers, in the spec's order, which is also the order of their addresses.
    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// The whole block, which starts on a page.
    pub fn bytes(&self) -> &[u8] {
        &self.memory.pages[..self.size]
    }

    /// The whole block.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.memory.pages[..self.size]
    }

    /// One buffer.
    pub fn view(&self, index: usize) -> TensorView<'_> {
        let buffer = &self.regions[index].buffer;
        TensorView { dtype: buffer.dtype, shape: &buffer.shape, bytes: self.buffer(index) }
    }

    /// One buffer's bytes.
    pub fn buffer(&self, index: usize) -> &[u8] {
        &self.memory.pages[self.regions[index].bytes.clone()]
    }
}
