//! Putting what went wrong in a workgroup into words.

use super::coordinates;
use super::group::Group;
use super::races::{Access, Stamp};
use super::wave::{Origin, Wave};
use crate::isa::Stop;
use crate::memory::{PRIVATE, SHARED, UNSERVED, aperture};
use crate::{Fault, Kind, Site};
use std::collections::BTreeMap;

/// An access this far from every buffer is taken to miss the GPU's pages, which ends the launch.
const WILD: u64 = 2 << 20;

/// What a workgroup has to tell.
#[derive(Default)]
pub struct Log {
    /// By kind and instruction.
    pub findings: BTreeMap<(Kind, u32), Fault>,
    pub printed: Vec<u8>,
    pub lane_instructions: u64,
}

/// What an undefined value may not be used for.
#[derive(Clone, Copy)]
pub enum Use {
    Store,
    Address,
    Branch,
}

impl Wave {
    fn site(&self, role: &'static str) -> Site {
        Site {
            role,
            stack: [self.at].into_iter().chain(self.calls.iter().rev().copied()).collect(),
        }
    }
}

impl Group<'_> {
    fn thread(&self, thread: usize) -> String {
        let [x, y, z] = coordinates(thread as u64, self.context.launch.block);
        format!("thread ({x}, {y}, {z})")
    }

    fn who(&self, wave: &Wave, lane: usize) -> String {
        let [x, y, z] = self.index;
        format!("{} of block ({x}, {y}, {z})", self.thread(wave.index * wave.lanes + lane))
    }

    /// A place in memory, and its buffer.
    fn place(&self, address: u64) -> (String, Option<String>) {
        let (offset, dispatch) = (address as i32, &self.context.dispatch);
        let nearest = self.context.memory.nearest(address).filter(|&(_, distance)| distance < WILD);
        let place = match (aperture(address), nearest) {
            (SHARED, _) => format!("byte {offset} of {} in shared memory", dispatch.shared),
            (PRIVATE, _) => format!("byte {offset} of {} in local memory", dispatch.private),
            (_, None) => format!("address {address:#x}"),
            (_, Some((buffer, _))) => {
                let size = buffer.element.max(1);
                let index = (address.wrapping_sub(buffer.address) as i64).div_euclid(size as i64);
                let unit = if size == 1 { "byte" } else { "element" };
                format!("{unit} {index} of {} in `{}`", buffer.bytes.len() / size, buffer.name)
            }
        };
        (place, nearest.map(|(buffer, _)| buffer.name.to_owned()))
    }

    fn note(&mut self, kind: Kind, at: u32, fault: impl FnOnce(&Self) -> Fault) {
        if !self.log.findings.contains_key(&(kind, at)) {
            let fault = fault(self);
            self.log.findings.insert((kind, at), fault);
        }
    }

    /// Ends the launch at the wave's instruction.
    #[cold]
    pub fn fail(&self, wave: &Wave, kind: Kind, what: &str) -> Stop {
        let lane = wave.exec().trailing_zeros() as usize % 64;
        let message = match kind {
            Kind::Unsupported => what.to_owned(),
            _ => format!("{} {what}", self.who(wave, lane)),
        };
        Stop::Fault(Box::new(Fault {
            sites: vec![wave.site("reached")],
            ..Fault::new(kind, message)
        }))
    }

    /// Reports an access to a byte that is not there. A wild one ends the launch.
    #[cold]
    pub fn out_of_bounds(
        &mut self,
        wave: &Wave,
        lane: usize,
        access: Access,
        address: u64,
    ) -> Result<(), Stop> {
        if aperture(address) == UNSERVED {
            let why = "the runtime's heap, queues and grid-wide barrier are not implemented";
            return Err(self.fail(wave, Kind::Unsupported, why));
        }
        let fault = |group: &Self| {
            let ((place, buffer), role) = (group.place(address), access.participle());
            let message = format!("{place} is {role} by {}, out of bounds", group.who(wave, lane));
            Fault { kind: Kind::OutOfBounds, message, sites: vec![wave.site(role)], buffer }
        };
        let near =
            self.context.memory.nearest(address).is_some_and(|(_, distance)| distance < WILD);
        // The last few bytes below an aperture are not in it: a flat access there faults.
        if !near && !matches!(aperture(address), SHARED | PRIVATE) {
            return Err(Stop::Fault(Box::new(fault(self))));
        }
        if access != Access::Read || self.context.options.sanitize {
            self.note(Kind::OutOfBounds, wave.at, fault);
        }
        Ok(())
    }

    /// Reports that an undefined value has had an effect.
    #[cold]
    pub fn undefined(&mut self, wave: &Wave, lane: usize, origin: Origin, effect: Use) {
        let kind = if origin.outside { Kind::OutOfBounds } else { Kind::UninitializedRead };
        self.note(kind, origin.at, |group| {
            let (place, buffer) = group.place(origin.address);
            let wrong = if origin.outside { "out of bounds" } else { "before it is given a value" };
            let effect = match effect {
                Use::Store => "stores a result that depends on it",
                Use::Address => "uses it in an address",
                Use::Branch => "branches on it",
            };
            let message =
                format!("{place} is read {wrong}, and {} {effect}", group.who(wave, lane));
            let sites = vec![Site { role: "read", stack: vec![origin.at] }, wave.site("used")];
            Fault { kind, message, sites, buffer }
        });
    }

    /// Reports that this access races with an earlier one.
    #[cold]
    pub fn race(
        &mut self,
        wave: &Wave,
        lane: usize,
        access: Access,
        address: u64,
        (earlier, stamp): (Access, Stamp),
    ) {
        self.note(Kind::Race, wave.at, |group| {
            let (role, earlier) = (access.participle(), earlier.participle());
            let message = format!(
                "{} is {role} by {}, and {earlier} by {} in another wave, with no barrier between",
                group.place(address).0,
                group.who(wave, lane),
                group.thread(stamp.thread.into()),
            );
            let sites = vec![wave.site(role), Site { role: earlier, stack: vec![stamp.at] }];
            Fault { sites, ..Fault::new(Kind::Race, message) }
        });
    }
}

/// Leaves out the reads that found nothing written only because they won a race.
pub(super) fn root_causes(mut findings: Vec<Fault>) -> Vec<Fault> {
    let races = findings.iter().filter(|fault| fault.kind == Kind::Race);
    let racing: Vec<_> = races.flat_map(|race| &race.sites).map(|site| site.stack[0]).collect();
    findings.retain(|fault| {
        fault.kind != Kind::UninitializedRead || !racing.contains(&fault.sites[0].stack[0])
    });
    findings
}
