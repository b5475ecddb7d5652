//! A kernel's attributes, and its occupancy.

use super::limits::{ASSUMED_REGISTERS, usage};
use super::modules::Function;
use super::{Code, Error, Reply, put_int, require, unsupported};
use crate::{Call, Host, Runtime};
use warpdiff_hal::{Kind, Side, sm_number};
use warpdiff_image::ptx;

/// The numbers of the two attributes that can be set, in all three interfaces.
const MOST_DYNAMIC: u64 = 8;
const CARVEOUT: u64 = 9;

/// The offset and the size of each attribute in `cudaFuncAttributes`, and then in `hipFuncAttributes`.
const FIELDS: [[(usize, usize); 10]; 2] = [
    [(24, 4), (0, 8), (8, 8), (16, 8), (28, 4), (32, 4), (36, 4), (40, 4), (44, 4), (48, 4)],
    [(28, 4), (48, 8), (8, 8), (16, 8), (32, 4), (40, 4), (0, 4), (4, 4), (24, 4), (36, 4)],
];
/// The sizes of those structs.
const SIZES: [usize; 2] = [144, 56];

impl Runtime {
    /// A kernel whose registers decide the answer to a call.
    fn measured(&mut self, call: &Call, key: u64, host: &mut dyn Host) -> Result<Function, Error> {
        let function = self.function(call, key, host)?;
        if function.kernel.usage.is_none() {
            let (name, kernel) = (call.name, &function.kernel.name);
            let why = format!(
                "`{name}` assumes {ASSUMED_REGISTERS} registers: `{kernel}` has no machine code to count them in"
            );
            self.warn(call.fault(Kind::Unsupported, why));
        }
        Ok(function)
    }

    /// A kernel's attributes, in the order of `CUfunction_attribute`.
    fn attributes(&self, function: &Function) -> [u64; 10] {
        let (kernel, is_cuda) = (&function.kernel, self.side() == Side::Cuda);
        let usage = usage(kernel, self.context.architecture());
        let [major, minor] = self.capability();
        let ptx = self.context.image(function.module).filter(|_| is_cuda);
        // CUB chooses its kernels by the architecture that the PTX was built for.
        let target = ptx.and_then(ptx::target).and_then(|target| sm_number(&target));
        let module = ptx.and_then(|ptx| ptx::Module::parse(ptx).ok());
        let constants = module.iter().flat_map(|module| module.symbols(&[ptx::Space::Const]));
        [
            self.most_threads(kernel),
            kernel.static_shared,
            constants.map(|constant| constant.size as u64).sum(),
            usage.local_bytes,
            usage.registers.into(),
            target.map_or(10 * major + minor, u64::from),
            10 * major + minor,
            0,
            self.most_dynamic(function),
            function.attributes.carveout.get().unwrap_or(if is_cuda { u64::MAX } else { 0 }),
        ]
    }

    pub(super) fn function_attributes(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, key] = call.args();
        let (function, side) =
            (self.measured(call, key, host)?, usize::from(self.side() == Side::Hip));
        let mut bytes = vec![0; SIZES[side]];
        for ((at, size), value) in FIELDS[side].into_iter().zip(self.attributes(&function)) {
            bytes[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Ok(host.write(out, &bytes)?)
    }

    pub(super) fn function_attribute(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, attribute, key] = call.args();
        let function = self.function(call, key, host)?;
        let unknown = || unsupported(call, format_args!("for attribute {attribute}"));
        put_int(host, out, *self.attributes(&function).get(attribute as usize).ok_or_else(unknown)?)
    }

    pub(super) fn set_function_attribute(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [key, attribute, value] = call.args();
        let function = self.function(call, key, host)?;
        match attribute {
            MOST_DYNAMIC => {
                let all = function.kernel.static_shared + value;
                require(all <= self.context.info().limits.shared, Code::InvalidValue)?;
                function.attributes.most_dynamic.set(Some(value));
            }
            CARVEOUT => {
                require((-1..=100).contains(&(value as i32)), Code::InvalidValue)?;
                function.attributes.carveout.set(Some(value));
            }
            _ => return Err(unsupported(call, format_args!("for attribute {attribute}"))),
        }

        Ok(())
    }

    /// `cudaOccupancyMaxActiveBlocksPerMultiprocessor`. Its flags are about caches.
    pub(super) fn occupancy(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, key, threads, dynamic] = call.args();
        let function = self.measured(call, key, host)?;
        require(threads as i32 > 0, Code::InvalidValue)?;
        put_int(host, out, self.resident_blocks(&function, threads, dynamic))
    }

    /// The largest block that keeps the most threads resident, and how many of them fill the device.
    pub(super) fn best_block(
        &mut self,
        call: &Call,
        [dynamic, limit]: [u64; 2],
        host: &mut dyn Host,
    ) -> Reply {
        let [grid_out, block_out, key] = call.args();
        let function = self.measured(call, key, host)?;
        let most =
            self.most_threads(&function.kernel).min(if limit == 0 { u64::MAX } else { limit });
        let lanes = u64::from(self.context.architecture().lanes);
        let sizes = (1..=most.div_ceil(lanes)).map(|warps| most.min(warps * lanes));
        let options =
            sizes.map(|threads| (self.resident_blocks(&function, threads, dynamic), threads));
        let best = options
            .filter(|&(blocks, _)| blocks > 0)
            .max_by_key(|(blocks, threads)| blocks * threads);
        let (blocks, threads) = best.unwrap_or_default();
        put_int(host, grid_out, blocks * u64::from(self.board()?.multiprocessors))?;
        put_int(host, block_out, threads)
    }
}
