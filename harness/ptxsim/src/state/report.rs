//! Putting what went wrong in a block into words.

use super::addresses::{PARAMETERS, space_of};
use super::stack::LOCAL_LIMIT;
use super::undefined::{Cause, Origin};
use super::{Block, Stop, Use, Warp};
use crate::registers::{Row, lanes_of};
use warpdiff_hal::Kind;
use warpdiff_image::ptx::Space;
use warpdiff_simt::{Exception, Incident, Location, Op};

fn first_lane(mask: u32) -> usize {
    lanes_of(mask).next().unwrap_or(0)
}

impl Block<'_> {
    /// What the first of these lanes does wrong at the warp's instruction.
    pub fn incident(&self, warp: &Warp, mask: u32, kind: Kind, what: &str) -> Incident {
        let lane = first_lane(mask);
        let message = match kind {
            Kind::Unsupported => what.to_owned(),
            _ => format!("{} {what}", self.common.who(warp.thread(lane))),
        };
        Incident::new(kind, message).at("reached", warp.trace(warp.site, lane))
    }

    /// Ends the launch with an [`Self::incident`].
    #[cold]
    pub fn fail(&self, warp: &Warp, mask: u32, kind: Kind, what: &str) -> Stop {
        Stop::Failed(Box::new(self.incident(warp, mask, kind, what)))
    }

    /// A generic address, as a lane sees it.
    pub fn describe(&self, warp: &Warp, lane: usize, address: u64) -> Location {
        let offset = i64::from(address as i32);
        match space_of(address) {
            Space::Shared => self.common.describe_shared(offset),
            Space::Local if offset >= (PARAMETERS / 2).into() => {
                let (byte, size) = (offset - i64::from(PARAMETERS), self.parameters.len());
                let text = format!("byte {byte} of {size} in the kernel's parameters");
                Location { text, buffer: None }
            }
            Space::Local => Location::local(offset, warp.stacks[lane].bytes.len()),
            _ => self.memory.describe(address),
        }
    }

    /// Reports an access out of bounds. One that a GPU could not let pass ends the launch.
    #[cold]
    pub fn out_of_bounds(
        &mut self,
        warp: &Warp,
        lane: usize,
        op: Op,
        address: u64,
    ) -> Result<(), Stop> {
        let is_near = match space_of(address) {
            Space::Shared => (address as u32) < 1 << 18,
            Space::Local => (address as i32).unsigned_abs() < LOCAL_LIMIT as u32,
            _ => self.memory.is_near(address),
        };
        let (at, trace) = (self.describe(warp, lane, address), warp.trace(warp.site, lane));
        let incident =
            |block: &warpdiff_simt::Block| block.out_of_bounds(warp.thread(lane), op, at, trace);
        if !is_near {
            return Err(Stop::Failed(Box::new(incident(&self.common))));
        }
        if op != Op::Read || self.sanitizes() {
            self.common.note(Kind::OutOfBounds, warp.site, incident);
        }
        Ok(())
    }

    /// Ends the launch, as a GPU does.
    #[cold]
    pub fn misaligned(&self, warp: &Warp, lane: usize, size: usize, address: u64) -> Stop {
        let Location { text, buffer } = self.describe(warp, lane, address);
        let what = format!(
            "makes a misaligned access of {size} bytes at {text}: the address is {} past a \
             multiple of {size}",
            address % size as u64
        );
        let incident = self.incident(warp, 1 << lane, Kind::UndefinedBehavior, &what);
        Stop::Failed(Box::new(Incident {
            buffer,
            exception: Some(Exception::Misaligned),
            ..incident
        }))
    }

    /// Reports any undefined bits in these lanes of the rows.
    #[inline(always)]
    pub fn require_defined(&mut self, warp: &Warp, rows: &[Row], mask: u32, effect: Use) {
        if warp.undefined.is_tracking()
            && let Some((lane, origin)) = warp.undefined.first(rows, mask)
        {
            self.undefined(warp, lane, origin, effect);
        }
    }

    /// Reports that an undefined value has had an effect.
    #[cold]
    pub fn undefined(&mut self, warp: &Warp, lane: usize, origin: Origin, effect: Use) {
        let (thread, trace) = (warp.thread(lane), warp.trace(warp.site, lane));
        let incident = match origin.cause {
            Cause::Unwritten(address) | Cause::Padding(address) => {
                let location = self.describe(warp, lane, address);
                let origin = warpdiff_simt::Origin { site: origin.site, location, outside: false };
                self.common.undefined(thread, origin, effect, trace)
            }
            Cause::AbsentLane => {
                let message = format!(
                    "a shuffle reads from a lane that has ended or is not in its mask, and {} uses \
                     the result",
                    self.common.who(thread)
                );
                let incident = Incident::new(Kind::UndefinedBehavior, message);
                incident.at("shuffled", vec![origin.site]).at("used", trace)
            }
        };
        self.common.note(incident.kind, origin.site, |_| incident);
    }

    /// Adds bytes to a thread's local memory, and gives their address.
    pub fn grow_stack(
        &self,
        warp: &mut Warp,
        lane: usize,
        size: u64,
        align: u64,
    ) -> Result<u32, Stop> {
        warp.stacks[lane].allocate(size, align, self.poison()).ok_or_else(|| {
            let what = format!(
                "needs more than the {} KiB of local memory that it may have",
                LOCAL_LIMIT >> 10
            );
            self.fail(warp, 1 << lane, Kind::Resource, &what)
        })
    }
}
