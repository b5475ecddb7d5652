//! From an instruction's operands to a flat address for each lane.

use super::Transfer;
use crate::Kind;
use crate::isa::Stop;
use crate::isa::control::check;
use crate::isa::lanes::{Lanes, ZERO, set_bits};
use crate::isa::text::{Operand, Text};
use crate::memory::{PRIVATE, SHARED, aperture};
use crate::run::group::Group;
use crate::run::report::Use;
use crate::run::wave::{Scalar, Wave};
use multiversion::multiversion;
use std::ops::Range;

/// The sum of a vector and a scalar, in some space.
pub struct Address {
    space: Space,
    /// No register, one or two.
    vector: Range<usize>,
    scalar: Scalar,
}

#[derive(Clone, Copy)]
enum Space {
    Flat,
    /// 32-bit offsets from the start of an aperture.
    Local(u64),
    /// Described by the four registers from this one.
    Buffer(usize),
}

/// What turns a lane's base and an instruction's offset into an address.
pub struct Frame {
    origin: u64,
    /// The bits of the sum that count.
    mask: u64,
    /// The size of a buffer. Past it, loads give 0 and stores do nothing, and programs rely on that.
    limit: Option<u64>,
}

impl Address {
    pub fn local(register: usize) -> Self {
        Self {
            space: Space::Local(SHARED),
            vector: register..register + 1,
            scalar: Scalar::Constant(0),
        }
    }

    pub fn decode(space: &str, operands: &[Operand], text: &mut Text) -> Option<Self> {
        let (space, vector, scalar) = match (space, operands) {
            ("flat", [vector]) => (Space::Flat, vector, Scalar::Constant(0)),
            ("global", [vector, base]) => (Space::Flat, vector, base.scalar(true)?),
            ("scratch", [vector, base]) => (Space::Local(PRIVATE), vector, base.scalar(false)?),
            ("buffer", [vector, resource, offset]) if resource.count == 4 => {
                text.flag("offen");
                (Space::Buffer(resource.destination()?), vector, offset.scalar(false)?)
            }
            _ => return None,
        };
        Some(Self {
            space,
            vector: vector.vector().map_or(0..0, |at| at..at + vector.count),
            scalar,
        })
    }

    /// Leaves each lane's base in `transfer`, where a load can't overwrite it.
    pub fn resolve(
        &self,
        wave: &Wave,
        group: &mut Group,
        transfer: &mut Transfer,
    ) -> Result<Frame, Stop> {
        if wave.tainted && wave.exec() != 0 {
            check(wave, group, self.scalar, Use::Address);
            if let Some((lane, origin)) = wave.first_undefined(self.vector.clone(), wave.exec()) {
                group.undefined(wave, lane, origin, Use::Address);
            }
        }
        let (mut scalar, narrow) = (wave.scalar(self.scalar), u64::from(u32::MAX));
        let frame = match self.space {
            Space::Flat => Frame { origin: 0, mask: u64::MAX, limit: None },
            Space::Local(origin) => Frame { origin, mask: narrow, limit: None },
            Space::Buffer(at) => {
                let [low, high, size, flags] =
                    std::array::from_fn(|word| u64::from(wave.scalars[at + word]));
                let start = ((high & 0xffff) << 32 | low) + std::mem::take(&mut scalar);
                match (high >> 16, flags >> 23 & 1) {
                    // CDNA ignores the stride of a buffer that is not indexed.
                    (stride @ ..0x8000, 0) if stride == 0 || wave.lanes == 64 => {
                        Frame { origin: start, mask: narrow, limit: Some(size) }
                    }
                    // gfx90a's scratch, where scalar offsets count the bytes of a whole wave.
                    (0x8000, 1) => {
                        scalar = start / wave.lanes as u64;
                        Frame { origin: PRIVATE, mask: narrow, limit: None }
                    }
                    _ => {
                        let why =
                            "a buffer resource that is strided or swizzled is not implemented";
                        return Err(group.fail(wave, Kind::Unsupported, why));
                    }
                }
            }
        };
        sum(&mut transfer.bases, &wave.vectors[self.vector.clone()], scalar);
        Ok(frame)
    }
}

impl Frame {
    /// Whether any of these lanes reaches memory that other workgroups can.
    pub fn is_global(&self, transfer: &Transfer, lanes: u64) -> bool {
        let address = |lane: usize| self.origin.wrapping_add(transfer.bases[lane] & self.mask);
        set_bits(lanes).any(|lane| aperture(address(lane)) == 0)
    }

    /// Sets the addresses for an access of `size` bytes, and gives those of the lanes that make it.
    #[inline]
    pub fn locate(&self, transfer: &mut Transfer, offset: i64, size: usize, lanes: u64) -> u64 {
        place(&mut transfer.addresses, &transfer.bases, offset, self);
        let Some(limit) = self.limit else { return lanes };
        let within = |&lane: &usize| transfer.addresses[lane] - self.origin + size as u64 <= limit;
        set_bits(lanes).filter(within).map(|lane| 1 << lane).sum()
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn sum(bases: &mut [u64; 64], vector: &[Lanes], scalar: u64) {
    let [low, high] = [0, 1].map(|word| vector.get(word).unwrap_or(&ZERO));
    for lane in 0..64 {
        bases[lane] = scalar.wrapping_add(u64::from(high[lane]) << 32 | u64::from(low[lane]));
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn place(addresses: &mut [u64; 64], bases: &[u64; 64], offset: i64, frame: &Frame) {
    for (address, base) in addresses.iter_mut().zip(bases) {
        *address = frame.origin.wrapping_add(base.wrapping_add_signed(offset) & frame.mask);
    }
}
