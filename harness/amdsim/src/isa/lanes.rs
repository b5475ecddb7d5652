//! A value in each of 64 lanes, and masks of lanes.

use std::ops::{Deref, DerefMut};

/// A vector register.
pub type Lanes = [u32; 64];

pub const ZERO: Lanes = [0; 64];

/// The lanes of a mask, in ascending order.
#[inline(always)]
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Copies the lanes of the mask.
#[inline(always)]
pub fn blend(to: &mut Lanes, from: &Lanes, mask: u64) {
    for ((to, from), mask) in
        to.as_chunks_mut::<32>().0.iter_mut().zip(from.as_chunks::<32>().0).zip(halves(mask))
    {
        match mask {
            0 => {}
            u32::MAX => *to = *from,
            _ => (0..32).for_each(|lane| {
                let chosen = u32::from(mask & BITS[lane] != 0).wrapping_neg();
                to[lane] = to[lane] & !chosen | from[lane] & chosen;
            }),
        }
    }
}

/// Gives each lane its bit of the mask.
#[inline(always)]
pub fn expand(to: &mut Lanes, mask: u64) {
    for (to, mask) in to.as_chunks_mut::<32>().0.iter_mut().zip(halves(mask)) {
        (0..32).for_each(|lane| to[lane] = u32::from(mask & BITS[lane] != 0));
    }
}

/// The mask of the lanes that are not zero.
#[inline(always)]
pub fn compress(from: &Lanes) -> u64 {
    let half = |first: usize| {
        (0..32).fold(0, |mask, lane| {
            mask | BITS[lane] & u32::from(from[first + lane] != 0).wrapping_neg()
        })
    };
    u64::from(half(32)) << 32 | u64::from(half(0))
}

#[inline(always)]
fn halves(mask: u64) -> [u32; 2] {
    [mask as u32, (mask >> 32) as u32]
}

/// A table in place of shifts, which not every host has for vectors.
const BITS: [u32; 32] = {
    let (mut bits, mut lane) = ([0; 32], 0);
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// A wave's vector registers. Each starts a cache line, or the host's vector loads would span two.
pub struct Registers(Vec<Aligned>);

#[derive(Clone)]
#[repr(C, align(64))]
struct Aligned(Lanes);

impl Registers {
    pub fn new(count: usize) -> Self {
        Self(vec![Aligned(ZERO); count])
    }
}

impl Deref for Registers {
    type Target = [Lanes];

    #[inline(always)]
    fn deref(&self) -> &[Lanes] {
        // SAFETY: an `Aligned` is a `Lanes` with no padding.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) }
    }
}

impl DerefMut for Registers {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lanes] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len()) }
    }
}

/// For each lane, the lane that it reads. One above 63 gives 0.
pub type Routes = [u8; 64];

/// The route of a lane that reads none.
pub const NOWHERE: u8 = 0xff;

pub fn routed(from: &Lanes, routes: &Routes) -> Lanes {
    routes.map(|lane| from.get(usize::from(lane)).copied().unwrap_or(0))
}

/// The routes, less those from lanes that are not in the mask.
pub fn only_from(routes: &Routes, mask: u64) -> Routes {
    routes.map(|lane| if lane < 64 && mask >> lane & 1 == 1 { lane } else { NOWHERE })
}

/// A run of bits in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    pub const WORD: Self = Self { shift: 0, bits: 32 };

    pub const fn half(high: bool) -> Self {
        Self { shift: if high { 16 } else { 0 }, bits: 16 }
    }

    #[inline(always)]
    pub fn extract(self, word: u32, signed: bool) -> u32 {
        let (top, down) = (word << (32 - self.bits - self.shift), 32 - self.bits);
        if signed { (top as i32 >> down) as u32 } else { top >> down }
    }

    /// `word`, with the low bits of `value` in this field.
    #[inline(always)]
    pub fn insert(self, word: u32, value: u32) -> u32 {
        let mask = u32::MAX >> (32 - self.bits) << self.shift;
        word & !mask | value << self.shift & mask
    }
}
