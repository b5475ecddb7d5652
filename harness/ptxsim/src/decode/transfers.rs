//! Ops that move words between rows and memory.

use super::{Address, Decoder};
use crate::registers::{Aligned, Lanes, Row, ballot, each_lane, lanes_of};
use crate::state::undefined::{Cause, Origin, Taint};
use crate::state::{Block, Payload, Stop, Target, Transfer, Use, Warp};
use multiversion::multiversion;
use warpdiff_image::ptx::Space;
use warpdiff_simt::{Op, Strength};

impl Address {
    /// Its value in each lane. Undefined bits in it are reported.
    #[inline(always)]
    pub fn evaluate(&self, warp: &Warp, block: &mut Block, mask: u32) -> [u64; 32] {
        block.require_defined(warp, &[self.base.low, self.base.high], mask, Use::Address);
        let bases = warp.registers.read_wide(self.base);
        each_lane(|lane| bases[lane].wrapping_add_signed(self.offset))
    }

    /// Where an access at this address goes.
    #[inline(always)]
    pub fn locate<'a>(
        &self,
        warp: &Warp,
        block: &mut Block<'a>,
        (transfer, op): (Transfer, Op),
        mask: u32,
    ) -> Result<Target<'a>, Stop> {
        let addresses = self.evaluate(warp, block, mask & transfer.lanes);
        // A variable's name stands for its own space, even in a generic access.
        let transfer = Transfer { space: transfer.space.or(self.space), ..transfer };
        block.locate(warp, (transfer, op), &addresses, mask)
    }
}

impl Decoder<'_> {
    /// Adds a load. Each word goes to a row, and fewer bytes than that are extended with zeros.
    pub fn load(&mut self, transfer: Transfer, address: Address, to: &[Row]) {
        debug_assert_eq!(to.len(), transfer.size.div_ceil(4));
        let rows = to.to_vec();
        self.effect_on([&[], to], move |warp, block, mask| {
            load(warp, block, transfer, &address, &rows, mask)
        });
    }

    /// Adds a store of the words in these rows.
    pub fn store(&mut self, transfer: Transfer, address: Address, from: &[Row]) {
        debug_assert_eq!(from.len(), transfer.size.div_ceil(4));
        let rows = from.to_vec();
        self.effect_on([from, &[]], move |warp, block, mask| {
            store(warp, block, transfer, &address, &rows, mask)
        });
    }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn load(
    warp: &mut Warp,
    block: &mut Block,
    transfer: Transfer,
    address: &Address,
    to: &[Row],
    mask: u32,
) -> Result<(), Stop> {
    let (mut payload, mask) = (Payload::filled(block.poison()), mask & transfer.lanes);
    if (transfer.space, transfer.strength) == (Some(Space::Shared), Strength::Plain)
        && warp.undefined.lanes(address.base.low) & mask == 0
        && block.common.recorder.is_none()
    {
        let bases = &warp.registers[address.base.low];
        let offsets = Aligned(each_lane(|lane| bases[lane].wrapping_add(address.offset as u32)));
        if block.read_shared(warp, transfer.size, &offsets.0, mask, &mut payload) {
            for (&row, words) in to.iter().zip(&payload.words) {
                warp.set_row(row, words, None, mask);
            }
            return Ok(());
        }
    }
    let target = address.locate(warp, block, (transfer, Op::Read), mask)?;
    block.observe(warp, &target, &[]);
    block.read(warp, &target, mask, &mut payload);
    if transfer.strength != Strength::Plain {
        payload.words[..to.len()].iter().for_each(|words| warp.poll(words, mask));
        warp.poll(&target.offsets(), mask);
    }
    receive(warp, &target, &payload, to, mask);
    Ok(())
}

/// Puts what was read into rows.
#[inline(always)]
pub fn receive(warp: &mut Warp, target: &Target, payload: &Payload, to: &[Row], mask: u32) {
    for (word, &row) in to.iter().enumerate() {
        let undefined = payload.undefined.as_ref().map(|undefined| &undefined[word]);
        let undefined = undefined.filter(|bits| ballot(bits) & mask != 0);
        let taint = undefined.map(|bits| taint(warp.site, target, word, bits));
        warp.set_row(row, &payload.words[word], taint.as_deref(), mask);
    }
}

#[cold]
fn taint(site: u32, target: &Target, word: usize, bits: &Lanes) -> Box<Taint> {
    let origins = each_lane(|lane| {
        let byte = 4 * word as u64 + u64::from(bits[lane].trailing_zeros() / 8);
        let address = target.addresses[lane].wrapping_add(byte);
        // Padding comes after a member, in a word that is copied whole.
        let is_padding = target.access.size >= 4 && bits[lane] & 0xff == 0;
        Origin {
            site,
            cause: if is_padding { Cause::Padding(address) } else { Cause::Unwritten(address) },
        }
    });
    Box::new(Taint { bits: *bits, origins })
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn store(
    warp: &mut Warp,
    block: &mut Block,
    transfer: Transfer,
    address: &Address,
    from: &[Row],
    mask: u32,
) -> Result<(), Stop> {
    let target = address.locate(warp, block, (transfer, Op::Write), mask)?;
    let payload = offer(warp, block, &target, from, mask & transfer.lanes);
    block.observe(warp, &target, &payload.words);
    block.write(warp, &target, mask, &payload);
    Ok(())
}

/// What is in the rows, to be stored. Undefined bits that would reach global memory are reported.
#[inline(always)]
pub fn offer(warp: &Warp, block: &mut Block, target: &Target, from: &[Row], mask: u32) -> Payload {
    let mut payload = Payload::filled(0);
    let kept = u32::MAX >> (32 - 8 * target.access.size.min(4));
    for (word, &row) in from.iter().enumerate() {
        payload.words[word] = each_lane(|lane| warp.registers[row][lane] & kept);
        let Some(taint) = warp.undefined.get(row, mask) else { continue };
        payload.undefined.get_or_insert_default()[word] = taint.bits.map(|bits| bits & kept);
    }
    let Some(undefined) = payload.undefined.as_deref() else { return payload };
    let store = (&target.addresses, target.global().into(), target.access.size);
    let copied = block.memory.copies_padding(store, [&payload.words, undefined], block.poison());
    for (&row, bits) in from.iter().zip(undefined) {
        let Some(taint) = warp.undefined.get(row, mask) else { continue };
        let is_padding = |lane: &usize| matches!(taint.origins[*lane].cause, Cause::Padding(_));
        let lanes = ballot(bits) & target.global() & !copied as u32;
        if let Some(lane) = lanes_of(lanes).find(|lane| !is_padding(lane)) {
            block.undefined(warp, lane, taint.origins[lane], Use::Store);
        }
    }
    payload
}
