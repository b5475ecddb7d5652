//! What the runtime can tell of a pointer.

use super::allocations::Allocation;
use super::{Code, Reply, Space, put_int, put_wanted, put_word, require, unsupported};
use crate::{Api, Call, Host, Runtime};

impl Runtime {
    /// `cudaPointerGetAttributes` and `hipPointerGetAttributes`.
    pub(super) fn pointer_attributes(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, address] = call.args();
        let found = self.allocations.live_at(address);
        let (space, flags) = (found.map(|found| found.space), found.map_or(0, |found| found.flags));
        let (is_hip, major) = (call.library.api == Api::HipRuntime, call.library.major);
        let kind = match space {
            // HIP 5 has two types, for the host and the device, and no word for other memory.
            _ if is_hip && major < 6 => {
                u64::from(space.ok_or(Code::InvalidValue)? == Space::Device)
            }
            None => 0,
            Some(Space::Pinned | Space::Registered) => 1,
            Some(Space::Device) => 2,
            Some(Space::Managed) => 3,
        };
        let device = if space.is_some() { 0 } else { -2i32 as u32 };
        let on_device = if space.is_some() { address } else { 0 };
        let is_on_host = space.map_or(!is_hip, |space| space != Space::Device);
        let mut words =
            vec![kind | u64::from(device) << 32, on_device, if is_on_host { address } else { 0 }];
        words.extend(is_hip.then_some(u64::from(space == Some(Space::Managed)) | flags << 32));
        Ok(host.write(out, &Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes)))?)
    }

    /// `cuPointerGetAttribute` and `hipPointerGetAttribute`, whose attributes have the same numbers.
    pub(super) fn pointer_attribute(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, attribute, address] = call.args();
        let found = self.allocations.live_at(address).ok_or(Code::InvalidValue)?;
        let is_on_device = matches!(found.space, Space::Device | Space::Managed);
        let first_type = u64::from(call.library.api != Api::HipRuntime || call.library.major >= 6);
        match attribute {
            2 => put_int(host, out, first_type + u64::from(is_on_device)),
            3 => put_word(host, out, address),
            4 if found.space == Space::Device => Err(Code::InvalidValue.into()),
            4 => put_word(host, out, address),
            8 => put_int(host, out, (found.space == Space::Managed).into()),
            9 => put_int(host, out, 0),
            11 => put_word(host, out, found.range.start),
            12 => put_word(host, out, found.size()),
            _ => Err(unsupported(call, format_args!("for attribute {attribute}"))),
        }
    }

    pub(super) fn address_range(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [start, size, address] = call.args();
        let found = self.allocations.live_at(address).ok_or(Code::NotFound)?;
        put_wanted(host, [(start, found.range.start), (size, found.size())])
    }

    fn host_memory(&self, address: u64) -> Result<&Allocation, Code> {
        let found = self.allocations.live_at(address);
        found.filter(|found| found.space != Space::Device).ok_or(Code::InvalidValue)
    }

    /// Kernels see the host's memory at the host's addresses.
    pub(super) fn device_pointer(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, address, flags] = call.args();
        require(flags == 0, Code::InvalidValue)?;
        self.host_memory(address)?;
        put_word(host, out, address)
    }

    pub(super) fn host_flags(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        /// CUDA maps all pinned memory, and says so.
        const MAPPED: u64 = 2;
        let [out, address] = call.args();
        let always = if call.library.api == Api::HipRuntime { 0 } else { MAPPED };
        put_int(host, out, self.host_memory(address)?.flags | always)
    }
}
