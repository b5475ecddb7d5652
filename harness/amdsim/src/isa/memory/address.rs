//! From an instruction's operands to a flat address for each lane.

use super::Transfer;
use super::buffer::Resource;
use crate::apertures::{PRIVATE, SHARED, aperture};
use crate::isa::assembly::{Assembly, Operand};
use crate::isa::control::check;
use crate::lanes::{Lanes, ZERO, set_bits};
use crate::state::Stop;
use crate::state::Workgroup;
use crate::state::wave::{M0, Scalar, Wave};
use multiversion::multiversion;
use std::ops::Range;
use warpdiff_hal::{Family, Kind};
use warpdiff_simt::Use;

const NARROW: u64 = u32::MAX as u64;
/// The last three words of the resource that a kernel on gfx90a is given for its scratch.
const SCRATCH_RESOURCE: [u32; 3] = [1 << 31, u32::MAX, 1 << 23];

/// An address operand: the sum of a vector, a scalar and a constant, in some address space.
pub struct Address {
    space: AddressSpace,
    /// No register, one or two.
    vector: Range<usize>,
    scalar: Scalar,
    pub offset: i64,
    /// Whether a word for each lane before it stands for the vector, as in an `addtid` instruction.
    by_lane: bool,
}

#[derive(Clone, Copy)]
enum AddressSpace {
    Flat,
    /// 32-bit offsets from the start of an aperture.
    Local(u64),
    /// Described by the four registers from `resource`. The vector is an index, an offset or both.
    Buffer {
        resource: usize,
        has_index: bool,
        has_offset: bool,
        family: Family,
    },
}

/// What turns a lane's base into an address.
pub enum Addressing {
    /// `mask` wraps the base to 32 or 64 bits.
    Linear {
        origin: u64,
        mask: u64,
    },
    Buffer(Resource),
}

impl Address {
    pub fn local(register: usize, offset: i64) -> Self {
        let (space, vector) = (AddressSpace::Local(SHARED), register..register + 1);
        Self { space, vector, scalar: Scalar::Constant(0), offset, by_lane: false }
    }

    /// That of an `addtid` instruction: from a `base` in global memory, or else from `M0` in LDS.
    pub fn by_lane(base: Option<Scalar>, offset: i64) -> Self {
        let in_lds = (AddressSpace::Local(SHARED), Scalar::Register { index: M0, wide: false });
        let (space, scalar) = base.map_or(in_lds, |base| (AddressSpace::Flat, base));
        Self { space, vector: 0..0, scalar, offset, by_lane: true }
    }

    pub fn decode(
        space: &str,
        operands: &[Operand],
        offset: i64,
        text: &mut Assembly,
        family: Family,
    ) -> Option<Self> {
        let (space, vector, scalar) = match (space, operands) {
            ("flat", [vector]) => (AddressSpace::Flat, vector, Scalar::Constant(0)),
            ("global", [vector, base]) => (AddressSpace::Flat, vector, base.scalar(true)?),
            ("scratch", [vector, base]) => {
                (AddressSpace::Local(PRIVATE), vector, base.scalar(false)?)
            }
            ("buffer", [vector, resource, soffset]) if resource.count == 4 => {
                let (has_index, has_offset) = (text.flag("idxen"), text.flag("offen"));
                let count = vector.vector().map_or(0, |_| vector.count);
                if count != usize::from(has_index) + usize::from(has_offset) {
                    return None;
                }
                let resource = resource.destination()?;
                let space = AddressSpace::Buffer { resource, has_index, has_offset, family };
                (space, vector, soffset.scalar(false)?)
            }
            _ => return None,
        };
        let vector = vector.vector().map_or(0..0, |at| at..at + vector.count);
        Some(Self { space, vector, scalar, offset, by_lane: false })
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self.space, AddressSpace::Buffer { .. })
    }

    /// Copies each lane's base address to `transfer`, since a load may overwrite its own address
    /// registers before its last piece.
    pub fn resolve(
        &self,
        wave: &Wave,
        group: &mut Workgroup,
        transfer: &mut Transfer,
    ) -> Result<Addressing, Stop> {
        if wave.tainted && wave.exec() != 0 {
            check(wave, group, self.scalar, Use::Address);
            if let Some((lane, origin)) = wave.first_undefined(self.vector.clone(), wave.exec()) {
                group.undefined(wave, lane, origin, Use::Address);
            }
        }
        let (vector, scalar) = (&wave.vectors[self.vector.clone()], wave.scalar(self.scalar));
        let (origin, mask, scalar) = match self.space {
            AddressSpace::Flat => (0, u64::MAX, scalar),
            AddressSpace::Local(origin) if self.by_lane => (origin, NARROW, scalar & 0xffff),
            AddressSpace::Local(origin) => (origin, NARROW, scalar),
            AddressSpace::Buffer { resource, has_index, has_offset, family } => {
                let words = read_resource(wave, group, resource);
                if has_index || words[1..] != SCRATCH_RESOURCE {
                    let resource =
                        Resource::new(words, scalar, has_index, family).map_err(|what| {
                            group.fail(
                                wave,
                                Kind::Unsupported,
                                &format!("{what} is not implemented"),
                            )
                        })?;
                    let indices = vector.first().filter(|_| has_index);
                    let offsets = vector.last().filter(|_| has_offset);
                    self.place_in(&resource, indices, offsets, &mut transfer.bases);
                    if let Some((lane, address)) = resource.stray(&transfer.bases, wave.exec()) {
                        group.negative_offset(wave, lane, address);
                    }
                    return Ok(Addressing::Buffer(resource));
                }
                // In scratch, scalar offsets count the bytes of a whole wave.
                (PRIVATE, NARROW, (u64::from(words[0]) + scalar) / wave.lanes as u64)
            }
        };
        sum(&mut transfer.bases, vector, scalar.wrapping_add_signed(self.offset));
        if self.by_lane {
            let bases = transfer.bases.iter_mut().zip(0..);
            bases.for_each(|(base, lane)| *base = base.wrapping_add(4 * lane));
        }
        Ok(Addressing::Linear { origin, mask })
    }

    /// Gives each lane's place in a buffer. Only the sum of its two offsets wraps, so the later
    /// words of an access at -1 are out of range too.
    fn place_in(
        &self,
        resource: &Resource,
        indices: Option<&Lanes>,
        offsets: Option<&Lanes>,
        places: &mut [u64; 64],
    ) {
        let (indices, offsets) = (indices.unwrap_or(&ZERO), offsets.unwrap_or(&ZERO));
        for (lane, place) in places.iter_mut().enumerate() {
            let index =
                if resource.is_indexed_by_lane { lane as u64 } else { indices[lane].into() };
            *place = index << 32 | u64::from(offsets[lane].wrapping_add(self.offset as u32));
        }
    }
}

/// The four words of a buffer resource, all of which must be defined.
pub fn read_resource(wave: &Wave, group: &mut Workgroup, first: usize) -> [u32; 4] {
    for index in [first, first + 2] {
        check(wave, group, Scalar::Register { index, wide: true }, Use::Address);
    }
    std::array::from_fn(|word| wave.scalars[first + word])
}

impl Addressing {
    /// Whether any of these lanes reaches memory that other workgroups can.
    pub fn is_global(&self, transfer: &Transfer, lanes: u64) -> bool {
        let &Self::Linear { origin, mask } = self else { return lanes != 0 };
        set_bits(lanes).any(|lane| aperture(origin.wrapping_add(transfer.bases[lane] & mask)) == 0)
    }

    /// Sets the addresses for an access of `size` bytes that is `further` on from the bases, and
    /// gives those of the lanes that make it.
    #[inline]
    pub fn locate(&self, transfer: &mut Transfer, further: u64, size: usize, lanes: u64) -> u64 {
        let Transfer { addresses, bases, .. } = transfer;
        match self {
            &Self::Linear { origin, mask } => {
                place(addresses, bases, further, origin, mask);
                lanes
            }
            Self::Buffer(resource) => resource.locate(addresses, bases, (further, size), lanes),
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn sum(bases: &mut [u64; 64], vector: &[Lanes], scalar: u64) {
    let (low, high) = (vector.first().unwrap_or(&ZERO), vector.get(1).unwrap_or(&ZERO));
    for lane in 0..64 {
        bases[lane] = scalar.wrapping_add(u64::from(high[lane]) << 32 | u64::from(low[lane]));
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn place(addresses: &mut [u64; 64], bases: &[u64; 64], further: u64, origin: u64, mask: u64) {
    for (address, base) in addresses.iter_mut().zip(bases) {
        *address = origin.wrapping_add(base.wrapping_add(further) & mask);
    }
}
