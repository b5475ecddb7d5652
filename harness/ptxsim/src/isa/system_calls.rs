//! The functions that the driver supplies: `printf` and `assert`.

use crate::decode::{Decoded, Decoder, Unsupported};
use crate::op::{Call, Passed};
use crate::registers::lanes_of;
use crate::state::{Block, Payload, Stop, Transfer, Warp};
use warpdiff_hal::Kind;
use warpdiff_image::ptx::Space;
use warpdiff_simt::{Exception, Incident, Op, printf};

/// The most bytes of a string that are read.
const LONGEST: usize = 1 << 16;

pub fn decode(d: &mut Decoder, name: &str, call: Call) -> Decoded {
    match (name, &call.arguments[..], &call.results[..]) {
        ("vprintf", &[format, arguments], &[result]) => d.effect(move |warp, block, mask| {
            let mut counts = [0; 32];
            for lane in lanes_of(mask) {
                let mut thread = Thread { warp, block, lane, next: 0, count: 0, failure: None };
                let format = thread.argument(format).and_then(|address| thread.string_at(address));
                thread.next = thread.argument(arguments).unwrap_or(0);
                let text = printf::format(&format.unwrap_or_default(), &mut thread);
                counts[lane] = thread.count;
                thread.failure.map_or(Ok(()), Err)?;
                block.common.print(&text);
            }
            give(warp, block, result, counts, mask)
        }),
        ("__assertfail", &[condition, ..], []) => d.effect(move |warp, block, mask| {
            let lane = mask.trailing_zeros() as usize;
            let mut thread = Thread { warp, block, lane, next: 0, count: 0, failure: None };
            let condition =
                thread.argument(condition).and_then(|address| thread.string_at(address));
            let condition = String::from_utf8_lossy(&condition.unwrap_or_default()).into_owned();
            let what = format!("fails the assertion `{condition}`");
            let incident = block.incident(warp, mask, Kind::Crash, &what);
            Err(Stop::Failed(Box::new(Incident {
                exception: Some(Exception::Assertion),
                ..incident
            })))
        }),
        _ => return Err(Unsupported),
    }
    Ok(())
}

/// Returns a word from a call.
fn give(
    warp: &mut Warp,
    block: &mut Block,
    result: Passed,
    words: [u32; 32],
    mask: u32,
) -> Result<(), Stop> {
    if !result.in_memory {
        warp.set(result.slot, &words.map(u64::from), mask);
        return Ok(());
    }
    let (addresses, transfer) =
        (warp.registers.read_wide(result.slot), Transfer::plain(Some(Space::Param), 4));
    let target = block.locate(warp, (transfer, Op::Write), &addresses, mask)?;
    block.write(warp, &target, mask, &Payload { words: [words; 4], undefined: None });
    Ok(())
}

/// One thread's view of memory. What it prints is no result, so only the addresses are checked.
struct Thread<'a, 'b> {
    warp: &'a Warp,
    block: &'a mut Block<'b>,
    lane: usize,
    /// The address of the next of `printf`'s arguments, and how many came before it.
    next: u64,
    count: u32,
    failure: Option<Stop>,
}

impl Thread<'_, '_> {
    fn read(&mut self, space: Option<Space>, address: u64, size: usize) -> Option<u64> {
        let (own, mut payload) = (1 << self.lane, Payload::filled(0));
        let target = self.block.locate(
            self.warp,
            (Transfer::plain(space, size), Op::Read),
            &[address; 32],
            own,
        );
        let target = target.map_err(|failure| self.failure = Some(failure)).ok()?;
        self.block.read(self.warp, &target, own, &mut payload);
        Some(u64::from(payload.words[1][self.lane]) << 32 | u64::from(payload.words[0][self.lane]))
    }

    /// A pointer that was passed to the call.
    fn argument(&mut self, passed: Passed) -> Option<u64> {
        let value = self.warp.registers.read_wide(passed.slot)[self.lane];
        if passed.in_memory { self.read(Some(Space::Param), value, 8) } else { Some(value) }
    }

    fn string_at(&mut self, address: u64) -> Option<Vec<u8>> {
        if address == 0 {
            return Some(b"(null)".to_vec());
        }
        let bytes =
            (0..LONGEST as u64).map(|at| Some(self.read(None, address.wrapping_add(at), 1)? as u8));
        bytes.take_while(|&byte| byte != Some(0)).collect()
    }
}

impl printf::Arguments for Thread<'_, '_> {
    fn number(&mut self, size: usize) -> Option<u64> {
        let address =
            self.next.checked_next_multiple_of(size as u64).filter(|&address| address != 0)?;
        (self.next, self.count) = (address.wrapping_add(size as u64), self.count + 1);
        self.read(None, address, size)
    }

    fn string(&mut self) -> Option<Vec<u8>> {
        let address = self.number(8)?;
        self.string_at(address)
    }
}
