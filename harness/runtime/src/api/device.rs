//! The one device, its settings, and the driver's context on it.

use super::allocations::Owner;
use super::launches::Configurations;
use super::{Code, Error, Reply, put_int, put_word, require, unsupported};
use crate::{Api, Call, Host, Runtime, Thread};
use std::collections::HashMap;
use warpdiff_hal::{Fault, Kind, Side};

/// The handle of the driver's context. Every context that a program makes is this one.
pub(super) const CONTEXT: u64 = 0x5100_0000_1000;

/// What the program has set.
#[derive(Default)]
pub(crate) struct Settings {
    pub(super) configurations: HashMap<Thread, Configurations>,
    limits: HashMap<u64, u64>,
    pub(super) flags: u64,
    pub(super) cache: u64,
    pub(super) pool_attributes: HashMap<u64, u64>,
}

/// Fails unless this is the ordinal of the one device.
pub(super) fn check_ordinal(device: u64) -> Reply {
    require(device == 0, Code::InvalidDevice)
}

/// The version of the runtime or the driver: the first release with the library's major number.
pub(super) fn version(call: &Call) -> u64 {
    let major = u64::from(call.library.major);
    match call.library.api {
        Api::CudaRuntime => 1000 * major,
        Api::CudaDriver => 13_000,
        // 5.2 and 6.2 are the first releases of those that warpdiff can build for.
        Api::HipRuntime if major < 7 => 10_000_000 * major + 200_000,
        Api::HipRuntime => 10_000_000 * major,
    }
}

/// Gives a C string in a buffer whose size and device are the next two arguments.
pub(super) fn put_text(call: &Call, text: &str, host: &mut dyn Host) -> Reply {
    let [out, size, device] = call.args();
    check_ordinal(device)?;
    let room = (size as usize).checked_sub(1).ok_or(Code::InvalidValue)?;
    Ok(host.write(out, &[&text.as_bytes()[..text.len().min(room)], &[0]].concat())?)
}

impl Runtime {
    /// `cudaDeviceReset`.
    pub(crate) fn reset_device(
        &mut self,
        call: Option<&Call>,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        self.wait_for_device(host)?;
        let placed = self.allocations.live().find(|found| matches!(found.owner, Owner::Test));
        if let Some((call, placed)) = call.zip(placed) {
            let why = format!(
                "`{}` frees `{}`, which the host code did not allocate",
                call.name, placed.name
            );
            self.report(call.fault(Kind::UndefinedBehavior, why));
        }
        let own = self.allocations.live().filter(|found| matches!(found.owner, Owner::Program(..)));
        for address in Vec::from_iter(own.map(|found| found.range.start)) {
            self.release(address, call, host)?;
        }
        for handle in Vec::from_iter(self.modules.by_handle.keys().copied()) {
            self.unload(handle, host)?;
        }
        self.settings = Settings::default();
        Ok(())
    }

    /// CUDA's always say that the host's memory can be mapped.
    pub(super) fn device_flags(&self) -> u64 {
        const MAPS_HOST: u64 = 8;
        self.settings.flags | if self.side() == Side::Cuda { MAPS_HOST } else { 0 }
    }

    /// The first value of a `cudaLimit`, as an H200 gave it. HIP has the first three.
    fn first_limit(&self, limit: u64) -> Result<u64, Error> {
        Ok(match limit {
            0 => 1024,
            1 => 8_650_752,
            2 => 8 << 20,
            _ if limit == 3 || self.side() == Side::Hip => {
                return Err(Code::UnsupportedLimit.into());
            }
            4 => 2048,
            5 => 64,
            6 => u64::from(self.board()?.l2) * 3 / 16,
            _ => return Err(Code::InvalidValue.into()),
        })
    }

    /// A limit changes nothing: the simulators have fixed ones, and fail a kernel that exceeds them.
    pub(super) fn set_limit(&mut self, call: &Call) -> Reply {
        let [limit, value] = call.args();
        self.first_limit(limit)?;
        self.settings.limits.insert(limit, value);
        Ok(())
    }

    pub(super) fn limit(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, limit] = call.args();
        let first = self.first_limit(limit)?;
        put_word(host, out, self.settings.limits.get(&limit).copied().unwrap_or(first))
    }

    pub(super) fn compute_capability(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let ([major_out, minor_out, device], [major, minor]) = (call.args(), self.capability());
        check_ordinal(device)?;
        put_int(host, major_out, major)?;
        put_int(host, minor_out, minor)
    }

    /// A pool keeps the attributes that it is given, and has no statistics.
    pub(super) fn pool_attribute(&mut self, call: &Call, sets: bool, host: &mut dyn Host) -> Reply {
        /// The only one of 64 bits that can be set. Those before it are switches, which start on.
        const RELEASE_THRESHOLD: u64 = 4;
        let [_, attribute, address] = call.args();
        if !(1..=RELEASE_THRESHOLD).contains(&attribute) {
            return Err(unsupported(call, format_args!("for attribute {attribute}")));
        }
        let (size, first) = if attribute == RELEASE_THRESHOLD { (8, 0) } else { (4, 1) };
        let value = self.settings.pool_attributes.entry(attribute).or_insert(first);
        let mut bytes = value.to_le_bytes();
        if sets {
            host.read(address, &mut bytes[..size])?
        } else {
            host.write(address, &bytes[..size])?
        }
        *value = u64::from_le_bytes(bytes);
        Ok(())
    }
}
