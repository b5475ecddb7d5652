//! What a device allows a kernel, and the launches that it refuses.

use super::Code;
use super::launches::Shape;
use super::modules::Function;
use crate::{Api, Library, Runtime};
use warpdiff_hal::{Architecture, Fault, Kernel, Side, Usage};

/// The registers that are assumed for a kernel that has no machine code to count them in.
pub(super) const ASSUMED_REGISTERS: u32 = 32;

/// The KiB of a multiprocessor's cache that NVIDIA's GPUs can make shared memory, and the bytes in
/// which a block gets that. Both are as in `cuda_occupancy.h`.
const CARVEOUTS: [u64; 9] = [8, 16, 32, 64, 100, 132, 164, 196, 228];
const CARVEOUT_STEP: u64 = 128;

/// What a kernel takes of a multiprocessor.
pub(super) fn usage(kernel: &Kernel, architecture: Architecture) -> Usage {
    let assumed =
        || Usage { registers: ASSUMED_REGISTERS, lanes: architecture.lanes, ..Usage::default() };
    kernel.usage.clone().unwrap_or_else(assumed)
}

impl Runtime {
    /// The most threads for which a block of a kernel has registers, within its launch bounds.
    pub(super) fn most_threads(&self, kernel: &Kernel) -> u64 {
        let (architecture, limit) =
            (self.context.architecture(), self.context.info().limits.threads);
        let usage = usage(kernel, architecture);
        let mut sizes = (1..=limit).rev().step_by(architecture.lanes as usize);
        let fitting = sizes.find(|&threads| architecture.resident_blocks(&usage, threads, 0) > 0);
        fitting.unwrap_or(0).min(kernel.max_threads.unwrap_or(limit))
    }

    /// The most dynamic shared memory that a launch may have. Only CUDA has a kernel opt in to more.
    pub(super) fn most_dynamic(&self, function: &Function) -> u64 {
        let architecture = self.context.architecture();
        let unasked =
            architecture.static_shared_limit.saturating_sub(function.kernel.static_shared);
        function
            .attributes
            .most_dynamic
            .get()
            .filter(|_| self.side() == Side::Cuda)
            .unwrap_or(unasked)
    }

    /// How many blocks of a kernel fit on a multiprocessor.
    pub(super) fn resident_blocks(&self, function: &Function, threads: u64, dynamic: u64) -> u64 {
        let (architecture, kernel) = (self.context.architecture(), &function.kernel);
        if threads > self.context.info().limits.threads || dynamic > self.most_dynamic(function) {
            return 0;
        }
        let shared = kernel.static_shared + dynamic;
        let blocks = architecture.resident_blocks(&usage(kernel, architecture), threads, shared);
        let percent = function.attributes.carveout.get().filter(|&percent| percent <= 100);
        let Some(percent) = percent.filter(|_| self.side() == Side::Cuda) else { return blocks };
        let capacity = architecture.capacity();
        let each = (shared + capacity.reserved).next_multiple_of(CARVEOUT_STEP).max(1);
        let wanted = each.max(capacity.shared * percent / 100);
        let carveout = CARVEOUTS.into_iter().map(|kib| kib << 10).find(|&size| size >= wanted);
        blocks.min(carveout.unwrap_or(capacity.shared) / each)
    }

    /// Why a launch would be refused, with the error for that. HIP's errors are as its source has
    /// them in `ihipLaunchKernel_validate`.
    pub(super) fn refusal(
        &self,
        library: Library,
        function: &Function,
        shape: &Shape,
    ) -> Result<Option<(Code, String)>, Fault> {
        let (limits, kernel) = (&self.context.info().limits, &function.kernel);
        let (grid, block) = (shape.grid.map(u64::from), shape.block.map(u64::from));
        let [blocks, threads] =
            [grid, block].map(|sizes| sizes.into_iter().fold(1, u64::saturating_mul));
        let by_side = |cuda, hip| if self.side() == Side::Cuda { cuda } else { hip };
        let exceeds = |sizes: [u64; 3], most: [u64; 3]| (0..3).any(|axis| sizes[axis] > most[axis]);
        let extent = std::array::from_fn(|axis| grid[axis] * block[axis]);
        let shared = self.most_dynamic(function);
        let bad_shape = match library {
            Library { api: Api::HipRuntime, major: ..7 } if !exceeds(grid, limits.grid) => {
                Code::InvalidValue
            }
            _ => Code::InvalidConfiguration,
        };
        let resident = self.resident_blocks(function, threads, shape.shared)
            * u64::from(self.board()?.multiprocessors);

        Ok(Some(if blocks == 0 || threads == 0 {
            (
                bad_shape,
                format!("it has a grid of {grid:?} and blocks of {block:?}, and no size may be 0"),
            )
        } else if threads > limits.threads {
            (bad_shape, format!("a block has {threads} threads, and may have {}", limits.threads))
        } else if exceeds(block, limits.block) {
            (bad_shape, format!("its blocks are {block:?}, and may be {:?}", limits.block))
        } else if exceeds(grid, limits.grid) {
            (bad_shape, format!("its grid is {grid:?}, and may be {:?}", limits.grid))
        } else if let Some(most) = limits.extent.filter(|&most| exceeds(extent, [most; 3])) {
            (bad_shape, format!("it has {extent:?} threads, and may have {most} in each dimension"))
        } else if shape.shared > shared {
            let more = if self.side() == Side::Cuda {
                ", unless cudaFuncSetAttribute allows more"
            } else {
                ""
            };
            let asked = shape.shared;
            (
                Code::InvalidValue,
                format!(
                    "it asks for {asked} bytes of dynamic shared memory, and may have {shared}{more}"
                ),
            )
        } else if let Some(bound) = kernel.max_threads.filter(|&bound| threads > bound) {
            let code = by_side(Code::InvalidValue, Code::LaunchFailure);
            (code, format!("a block has {threads} threads, and its launch bounds allow {bound}"))
        } else if let most = self.most_threads(kernel)
            && threads > most
        {
            (
                Code::OutOfResources,
                format!("a block has {threads} threads, and there are registers for {most}"),
            )
        } else if shape.is_cooperative && blocks > resident {
            let why =
                format!("it is cooperative with {blocks} blocks, and {resident} can be resident");
            (Code::CooperativeLaunchTooLarge, why)
        } else {
            return Ok(None);
        }))
    }
}
