//! The calls that name a `__device__`, `__constant__` or `__managed__` variable.

use super::allocations::{Allocation, Owner};
use super::copies::{Stated, direction};
use super::rows::Rows;
use super::{Code, Error, Reply, put_word};
use crate::{Call, Host, Runtime};
use warpdiff_hal::Kind;

impl Runtime {
    /// The variable that the host's code knows by this address.
    fn symbol(
        &mut self,
        call: &Call,
        address: u64,
        host: &mut dyn Host,
    ) -> Result<Option<Allocation>, Error> {
        // The host has a managed variable's own address.
        let is_variable = |found: &&Allocation| {
            matches!(found.owner, Owner::Module(_)) && found.range.start == address
        };
        let managed = self.allocations.live_at(address).filter(is_variable);
        if let Some(found) = managed.filter(|found| found.space == super::Space::Managed) {
            return Ok(Some(found.clone()));
        }
        let Some((handle, lowered)) = self.resolve(call, address, host)? else { return Ok(None) };
        Ok(self.variable(handle, &lowered))
    }

    /// `cudaGetSymbolAddress`, and `cudaGetSymbolSize`.
    pub(super) fn describe_symbol(
        &mut self,
        call: &Call,
        is_size: bool,
        host: &mut dyn Host,
    ) -> Reply {
        let [out, symbol] = call.args();
        let found = self.symbol(call, symbol, host)?.ok_or(Code::InvalidSymbol)?;
        put_word(host, out, if is_size { found.size() } else { found.range.start })
    }

    /// `cudaMemcpyToSymbol`, whose symbol is argument 0, and `cudaMemcpyFromSymbol`, where it is 1.
    pub(super) fn copy_symbol(&mut self, call: &Call, which: usize, host: &mut dyn Host) -> Reply {
        let [to, from, size, offset, kind] = call.args();
        let mut ends = [to, from];
        let Some(found) = self.symbol(call, ends[which], host)? else {
            return Err(self.refuse_transfer(
                call,
                Code::InvalidSymbol,
                "its symbol is no variable on the device",
            ));
        };
        if direction(kind).is_some_and(|stated| stated[which] == Stated::Host) {
            return Err(self.refuse_transfer(
                call,
                Code::InvalidDirection,
                "its direction has the symbol on the host",
            ));
        }
        ends[which] = found.range.start.wrapping_add(offset);
        // The next variable may follow at once.
        if size > 0 && offset.saturating_add(size) > found.size() {
            let (name, at) = (call.name, found.describe(ends[which]));
            let what = format!("`{name}` copies {size} bytes at {at}, out of bounds");
            return Err(self.reject(found.annotate(call.fault(Kind::OutOfBounds, what))));
        }
        self.copy(call, ends.map(|address| Rows::linear(address, size)), kind, host)
    }
}
