//! Telling the block what has gone wrong in a wave.

use super::wave::{TaintOrigin, Wave};
use super::{Stop, Workgroup};
use crate::apertures::{PRIVATE, SHARED, UNSERVED, aperture};
use warpdiff_hal::Kind;
use warpdiff_simt::{Block, Incident, Location, Op, Origin, Use};

impl Wave {
    /// The instruction under way, and then the calls that led to it.
    pub fn stack(&self) -> Vec<u32> {
        [self.at].into_iter().chain(self.calls.iter().rev().copied()).collect()
    }

    fn first_active_thread(&self) -> usize {
        self.thread(self.exec().trailing_zeros() as usize % self.lanes)
    }
}

impl super::DispatchContext<'_> {
    fn describe(&self, address: u64) -> Location {
        let offset = (address as i32).into();
        match aperture(address) {
            SHARED => Location::shared(offset, self.lds_size),
            PRIVATE => Location::local(offset, self.scratch_size),
            _ => self.memory.describe(address),
        }
    }
}

impl Workgroup<'_> {
    /// Ends the launch at the wave's instruction.
    #[cold]
    pub fn fail(&self, wave: &Wave, kind: Kind, what: &str) -> Stop {
        let message = match kind {
            Kind::Unsupported => what.to_owned(),
            _ => format!("{} {what}", self.block.who(wave.first_active_thread())),
        };
        Stop::Failed(Box::new(Incident::new(kind, message).at("reached", wave.stack())))
    }

    /// Reports an access out of bounds. One that is far from every buffer ends the launch.
    #[cold]
    pub fn out_of_bounds(
        &mut self,
        wave: &Wave,
        lane: usize,
        op: Op,
        address: u64,
    ) -> Result<(), Stop> {
        if aperture(address) == UNSERVED {
            let why = "the runtime's heap and queues are not implemented, nor is the grid-wide \
                       barrier outside a cooperative launch";
            return Err(self.fail(wave, Kind::Unsupported, why));
        }
        let context = self.context;
        let incident = |block: &Block| {
            block.out_of_bounds(wave.thread(lane), op, context.describe(address), wave.stack())
        };
        // A flat access just below the start of LDS or scratch is outside that aperture, and so
        // faults like any other unmapped address.
        if !context.memory.is_near(address) && !matches!(aperture(address), SHARED | PRIVATE) {
            return Err(Stop::Failed(Box::new(incident(&self.block))));
        }
        if op != Op::Read || context.launch.options.sanitize {
            self.block.note(Kind::OutOfBounds, wave.at, incident);
        }
        Ok(())
    }

    /// Reports a buffer access that is dropped because it lies before the buffer's start.
    #[cold]
    pub fn negative_offset(&mut self, wave: &Wave, lane: usize, address: u64) {
        let context = self.context;
        if !context.launch.options.sanitize {
            return;
        }
        self.block.note(Kind::OutOfBounds, wave.at, |block| {
            let (Location { text, buffer }, who) =
                (context.describe(address), block.who(wave.thread(lane)));
            let message = format!("{text} is reached by {who} through a negative offset");
            let help = Some("Triton's buffer instructions then load 0, or store nothing");
            let incident = Incident { buffer, help, ..Incident::new(Kind::OutOfBounds, message) };
            incident.at("reached", wave.stack())
        });
    }

    /// Reports that an undefined value has had an effect.
    #[cold]
    pub fn undefined(&mut self, wave: &Wave, lane: usize, origin: TaintOrigin, effect: Use) {
        let TaintOrigin { at, address, outside } = origin;
        let kind = if outside { Kind::OutOfBounds } else { Kind::UninitializedRead };
        self.block.note(kind, at, |block| {
            let origin = Origin { site: at, location: self.context.describe(address), outside };
            block.undefined(wave.thread(lane), origin, effect, wave.stack())
        });
    }

    /// Reports that this instruction uses a register which the one at `load` may not have filled.
    #[cold]
    pub fn not_waited_for(&mut self, wave: &Wave, load: u32) {
        self.block.note(Kind::UndefinedBehavior, load, |block| {
            let who = block.who(wave.first_active_thread());
            let message =
                format!("{who} uses a register before an s_waitcnt has waited for its load");
            let help =
                Some("the compiler does not wait for a load in inline assembly: add s_waitcnt");
            let incident = Incident { help, ..Incident::new(Kind::UndefinedBehavior, message) };
            incident.at("loaded", vec![load]).at("used", wave.stack())
        });
    }
}
