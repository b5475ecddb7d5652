//! What the runtime and the command processor set up for a kernel: its argument segment, its
//! dispatch packet and its first registers. See "Initial Kernel Execution State" in LLVM's AMDGPUUsage.

use super::wave::{EXEC, Wave};
use super::{Launch, coordinates};
use crate::memory::{HOSTCALL, PRIVATE, SHARED, SYSTEM, UNSERVED};
use crate::{Fault, Kind, Module};

const MOST_LDS: u64 = 64 << 10;
/// The most scratch that HIP gives a thread.
const MOST_SCRATCH: u32 = 128 << 10;
/// The stack of a kernel that recurses or calls through pointers: HIP's default limit.
const DYNAMIC_STACK: u32 = 1024;

/// Where the parts of the system memory start.
const PACKET: usize = 0;
const QUEUE: usize = 64;
const ARGUMENTS: usize = 512;
/// The widest scalar load, which may run past the last argument.
const SLACK: usize = 64;

/// What a launch gives each of its workgroups.
pub(crate) struct Dispatch {
    pub threads: usize,
    /// Bytes of LDS.
    pub shared: usize,
    /// Bytes of scratch for each lane.
    pub private: usize,
    entry: u32,
    mode: u32,
    /// `COMPUTE_PGM_RSRC2`.
    resources: u32,
    user_registers: Vec<u32>,
    /// Each wave's `v0`.
    thread_ids: Vec<u32>,
}

impl Dispatch {
    /// Checks the launch, and gives its system memory too.
    pub fn new(module: &Module, launch: &Launch) -> Result<(Self, Vec<u8>), Fault> {
        let (metadata, descriptor) = (&launch.kernel.metadata, &launch.kernel.descriptor);
        let (float_mode, resources, properties) = (descriptor[12], descriptor[13], descriptor[14]);
        let threads =
            launch.block.iter().fold(1, |all, &size| u64::saturating_mul(all, size.into()));
        let shared = u64::from(descriptor[0]) + u64::from(launch.shared);
        let private = descriptor[1].saturating_add((properties >> 11 & 1) * DYNAMIC_STACK);
        let refuse = |why: String| Err(Fault::new(Kind::BadLaunch, why));
        for (what, asked, most) in [
            ("threads in a block", threads, metadata.max_threads.min(1024)),
            ("bytes of shared memory", shared, MOST_LDS),
            ("bytes of local memory a thread", private.into(), MOST_SCRATCH.into()),
        ] {
            if asked > most {
                return refuse(format!("it needs {asked} {what}, and the limit is {most}"));
            }
        }
        if (0..3).any(|axis| launch.grid[axis].checked_mul(launch.block[axis]).unwrap_or(0) == 0) {
            return refuse("its grid is empty, or has 2^32 threads in one dimension".into());
        }
        if !metadata.parameters().map(|it| it.size).eq(launch.arguments.iter().map(Vec::len)) {
            return refuse("the arguments do not fit its parameters".into());
        }
        if metadata.wave_size as usize != module.arch.lanes() {
            let why = format!("waves of {} lanes on {}", metadata.wave_size, module.arch);
            return Err(Fault::new(Kind::Unsupported, format!("{why} are not implemented")));
        }

        let system = system_memory(launch, shared as u32, private)?;
        let mut user_registers = user_registers(properties, private);
        let (preloaded, from) = (properties >> 16 & 0x7f, (properties >> 23) as usize);
        let words = system[ARGUMENTS..].as_chunks().0.iter().skip(from);
        user_registers.extend(words.take(preloaded as usize).map(|&word| u32::from_le_bytes(word)));
        user_registers.resize(resources as usize >> 1 & 31, 0);
        // Firmware that preloads arguments skips the code that stands in for it.
        let entry = launch.kernel.entry.wrapping_add(if preloaded > 0 { 256 } else { 0 });
        let Some(entry) = module.code.word_at(entry) else {
            return refuse("its entry point is outside the code".into());
        };
        let thread_id = |thread| {
            let [x, y, z] = coordinates(thread, launch.block);
            (x | y << 10 | z << 20) & !(!0 << (10 * ((resources >> 11 & 3).min(2) + 1)))
        };
        let dispatch = Self {
            threads: threads as usize,
            shared: shared as usize,
            private: private as usize,
            entry,
            mode: float_mode >> 12 & 0xff
                | (float_mode >> 21 & 1) << 8
                | (float_mode >> 23 & 1) << 9,
            resources,
            user_registers,
            thread_ids: (0..threads).map(thread_id).collect(),
        };
        Ok((dispatch, system))
    }

    /// Sets the registers that a wave starts with.
    pub fn start(&self, wave: &mut Wave, workgroup: [u32; 3]) {
        let ids = &self.thread_ids[wave.index * wave.lanes..];
        let ids = &ids[..ids.len().min(wave.lanes)];
        wave.vectors[0][..ids.len()].copy_from_slice(ids);
        wave.set_scalar(EXEC, true, u64::MAX >> (64 - ids.len()));
        (wave.next, wave.mode) = (self.entry, self.mode);

        let waves = self.threads.div_ceil(wave.lanes) as u32;
        let info = u32::from(wave.index == 0) << 31 | waves;
        // The last is the wave's offset in scratch. Here each wave has scratch of its own.
        let system = [(7, workgroup[0]), (8, workgroup[1]), (9, workgroup[2]), (10, info), (0, 0)];
        let enabled = system.into_iter().filter(|(bit, _)| self.resources >> bit & 1 == 1);
        let values = self.user_registers.iter().copied().chain(enabled.map(|(_, value)| value));
        wave.scalars.iter_mut().zip(values).for_each(|(register, value)| *register = value);
    }
}

fn user_registers(properties: u32, private: u32) -> Vec<u32> {
    let pointer = |offset: usize| [offset as u32, (SYSTEM >> 32) as u32];
    // A buffer resource that is swizzled and adds the lane's number.
    let scratch = [0, 1 << 31, u32::MAX, 1 << 23];
    let all: [&[u32]; 7] = [
        &scratch,
        &pointer(PACKET),
        &pointer(QUEUE),
        &pointer(ARGUMENTS),
        &[0; 2],
        &[0; 2],
        &[private],
    ];
    let enabled = all.into_iter().enumerate().filter(|(bit, _)| properties >> bit & 1 == 1);
    enabled.flat_map(|(_, words)| words).copied().collect()
}

fn system_memory(launch: &Launch, shared: u32, private: u32) -> Result<Vec<u8>, Fault> {
    let Launch { grid, block, .. } = *launch;
    let arguments = &launch.kernel.metadata.arguments;
    let end = arguments.iter().map(|it| it.offset.saturating_add(it.size)).max().unwrap_or(0);
    if end > 1 << 20 {
        return Err(Fault::new(Kind::BadLaunch, format!("its arguments take {end} bytes")));
    }
    let mut memory = vec![0; ARGUMENTS + end + SLACK];
    let mut put = |at: usize, size: usize, value: u64| {
        memory[at..]
            .iter_mut()
            .zip(value.to_le_bytes())
            .take(size)
            .for_each(|(to, byte)| *to = byte);
    };
    let dimensions = (1..3).rfind(|&axis| grid[axis] * block[axis] > 1).map_or(1, |axis| axis + 1);

    // An `hsa_kernel_dispatch_packet_t`, and the apertures of an `amd_queue_t`.
    put(PACKET + 2, 2, dimensions as u64);
    for axis in 0..3 {
        put(PACKET + 4 + 2 * axis, 2, block[axis].into());
        put(PACKET + 12 + 4 * axis, 4, (grid[axis] * block[axis]).into());
    }
    put(PACKET + 24, 4, private.into());
    put(PACKET + 28, 4, shared.into());
    put(PACKET + 40, 8, SYSTEM + ARGUMENTS as u64);
    put(QUEUE + 64, 4, SHARED >> 32);
    put(QUEUE + 68, 4, PRIVATE >> 32);

    for argument in arguments {
        let Some(name) = argument.kind.strip_prefix("hidden_") else { continue };
        let axis = ["_x", "_y", "_z"].iter().position(|suffix| name.ends_with(suffix));
        let value = match axis.map_or((name, 0), |axis| (&name[..name.len() - 2], axis)) {
            ("block_count", axis) => grid[axis].into(),
            ("group_size", axis) => block[axis].into(),
            ("remainder" | "global_offset" | "none", _) => 0,
            ("grid_dims", _) => dimensions as u64,
            ("dynamic_lds_size", _) => launch.shared.into(),
            ("shared_base", _) => SHARED >> 32,
            ("private_base", _) => PRIVATE >> 32,
            ("queue_ptr", _) => SYSTEM + QUEUE as u64,
            ("hostcall_buffer", _) => HOSTCALL,
            _ if argument.size == 8 => UNSERVED,
            _ => {
                let why = format!("the argument `{}` is not implemented", argument.kind);
                return Err(Fault::new(Kind::Unsupported, why));
            }
        };
        put(ARGUMENTS + argument.offset, argument.size, value);
    }
    for (parameter, bytes) in launch.kernel.metadata.parameters().zip(launch.arguments) {
        memory[ARGUMENTS + parameter.offset..][..bytes.len()].copy_from_slice(bytes);
    }
    Ok(memory)
}
