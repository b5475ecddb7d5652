//! Keeping a device's copy of registered memory the same as the host's.
//!
//! Pinned and managed memory is mapped in both processes. Registered memory was the host's first, so
//! it is copied to the device before work that can use it, and what that changes is copied back.

use super::job::Job;
use super::watch::differences;
use crate::{Host, Runtime};
use warpdiff_hal::Fault;

/// Changes that are at most this far apart are copied back together.
const GAP: usize = 8;

/// What the device has been given, by address.
#[derive(Default)]
pub(super) struct Mirror {
    parts: Vec<(u64, Vec<u8>)>,
    /// Whether that is all the registered memory, so that a row of launches copies it once.
    is_whole: bool,
}

impl Runtime {
    pub(super) fn mirror_for(
        &mut self,
        job: &Job,
        mirror: &mut Mirror,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        if self.order.watch.registered().next().is_none() || self.context.runs_in_the_host() {
            return Ok(());
        }
        let claims = job.claims();
        if claims.is_none() && mirror.is_whole {
            return Ok(());
        }
        self.mirror_back(mirror, host)?;
        mirror.is_whole = claims.is_none();
        let claims = claims.unwrap_or_else(|| vec![(0..u64::MAX, true)]);
        for region in Vec::from_iter(self.order.watch.registered()) {
            for (claim, _) in &claims {
                let (start, end) = (claim.start.max(region.start), claim.end.min(region.end));
                // A launch must not fail because the program has freed some other registered memory.
                if start < end
                    && let Ok(bytes) = host.bytes(start, (end - start) as usize)
                {
                    let contents = bytes.into();
                    self.context.write(start, &contents)?;
                    mirror.parts.push((start, contents.bytes));
                }
            }
        }
        Ok(())
    }

    pub(super) fn mirror_back(
        &mut self,
        mirror: &mut Mirror,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        for (start, before) in std::mem::take(mirror).parts {
            let after = self.context.read(start, before.len())?.bytes;
            for changed in differences(&before, &after, GAP) {
                // These bytes could be read a moment ago, so only a host that has died refuses them.
                _ = host.write(start + changed.start as u64, &after[changed]);
            }
        }
        Ok(())
    }
}
