//! amdsim as a simulator.

use super::Simulator;
use warpdiff_amdsim::{Dispatch, Executable};
use warpdiff_hal::{Fault, Nudge, Place};
use warpdiff_simt::{Completion, Launch, Memory, place_sites};

impl Simulator for Executable {
    fn map(&self, memory: &mut Memory) -> Result<(), Fault> {
        self.map(memory)
    }

    fn variable(&self, lowered: &str) -> Option<u64> {
        Some(self.address() + self.object().variable(lowered)?.bytes.start as u64)
    }

    fn launch(
        &self,
        lowered: &str,
        launch: &Launch,
        arguments: &[Vec<u8>],
        memory: &Memory,
    ) -> Option<Completion> {
        let kernel = self.object().kernel(lowered)?;
        let completion = self.run(&Dispatch { kernel, launch: *launch, arguments }, memory);
        if memory.trace.is_some() {
            place_sites(memory, &self.line_table());
        }
        Some(completion)
    }

    fn places(&self, site: u32) -> Vec<Place> {
        self.places(site)
    }

    fn approximations(&self) -> Vec<String> {
        self.approximations()
    }

    fn nudge(&self, nudge: Option<Nudge>) {
        self.nudge(nudge);
    }
}
