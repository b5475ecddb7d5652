//! A value in each of 64 lanes, and masks of lanes.

use multiversion::multiversion;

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
    if mask == u64::MAX { *to = *from } else { blend_some(to, from, mask) }
}

#[multiversion(targets("x86_64+avx2"))]
fn blend_some(to: &mut Lanes, from: &Lanes, mask: u64) {
    for half in [0, 32] {
        let mask = (mask >> half) as u32;
        for lane in 0..32 {
            let chosen = (mask >> lane & 1).wrapping_neg();
            to[half + lane] = to[half + lane] & !chosen | from[half + lane] & chosen;
        }
    }
}

/// Gives each lane its bit of the mask.
#[multiversion(targets("x86_64+avx2"))]
pub fn expand(to: &mut Lanes, mask: u64) {
    for half in [0, 32] {
        for lane in 0..32 {
            to[half + lane] = (mask >> half) as u32 >> lane & 1;
        }
    }
}

/// The mask of the lanes that are not zero.
#[multiversion(targets("x86_64+avx2"))]
pub fn compress(from: &Lanes) -> u64 {
    let mut mask = 0;
    for half in [0, 32] {
        let mut bits = 0;
        for lane in 0..32 {
            bits |= u32::from(from[half + lane] != 0) << lane;
        }
        mask |= u64::from(bits) << half;
    }
    mask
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
