//! What the runtime and the command processor set up for a kernel: its argument segment, its
//! dispatch packet and its first registers. See "Initial Kernel Execution State" in LLVM's AMDGPUUsage.

use super::Dispatch;
use crate::apertures::{HOSTCALL, PRIVATE, SHARED, SYSTEM, UNSERVED};
use crate::executable::Executable;
use crate::state::mode;
use crate::state::wave::{EXEC, TTMP, Wave};
use warpdiff_hal::{Family, Kind};
use warpdiff_simt::{Incident, Launch, coordinates};

/// The most scratch that HIP gives a thread.
const MOST_SCRATCH: u32 = 128 << 10;
/// The stack of a kernel that recurses or calls through pointers: HIP's default limit.
const DYNAMIC_STACK: u32 = 1024;

/// Where the parts of the system memory start.
const PACKET: usize = 0;
const QUEUE: usize = 64;
const ARGUMENTS: usize = 512;
/// Room after the last argument, since the compiler may widen a scalar load to this many bytes.
const SLACK: usize = 64;

/// What a launch gives each of its workgroups.
pub(super) struct InitialState {
    threads: usize,
    /// Bytes of LDS.
    pub lds_size: usize,
    /// Bytes of scratch for each lane.
    pub scratch_size: usize,
    entry: u32,
    mode: u32,
    /// `COMPUTE_PGM_RSRC2`.
    resources: u32,
    /// Whether the workgroup's ids are in the trap handler's registers, as from RDNA 4.
    has_fixed_ids: bool,
    user_registers: Vec<u32>,
    /// Each thread's `v0`: its x, y and z, in 10 bits each.
    thread_ids: Vec<u32>,
}

impl InitialState {
    /// Checks the launch, and gives its system memory too.
    pub fn new(
        executable: &Executable,
        dispatch: &Dispatch,
        grid_barrier: Option<u64>,
    ) -> Result<(Self, Vec<u8>), Incident> {
        let (metadata, descriptor) = (&dispatch.kernel.metadata, &dispatch.kernel.descriptor);
        let (float_mode, resources, properties) = (descriptor[12], descriptor[13], descriptor[14]);
        let Launch { grid, block, .. } = dispatch.launch;
        let threads = dispatch.launch.threads() as u64;
        let shared = u64::from(descriptor[0]) + u64::from(dispatch.launch.shared);
        let private = descriptor[1].saturating_add((properties >> 11 & 1) * DYNAMIC_STACK);
        let refuse = |why: String| Err(Incident::new(Kind::Resource, why));
        for (what, asked, most) in [
            ("threads in a block", threads, metadata.max_threads.min(1024)),
            ("bytes of shared memory", shared, executable.arch.shared_limit),
            ("bytes of local memory a thread", private.into(), MOST_SCRATCH.into()),
        ] {
            if asked > most {
                return refuse(format!("it needs {asked} {what}, and the limit is {most}"));
            }
        }
        if (0..3).any(|axis| grid[axis].checked_mul(block[axis]).unwrap_or(0) == 0) {
            return refuse("its grid is empty, or has 2^32 threads in one dimension".into());
        }
        let has_fixed_ids = matches!(executable.arch.family, Family::Rdna(4..));
        if has_fixed_ids && grid[1].max(grid[2]) > 1 << 16 {
            let why = format!("{} numbers the blocks along y and z in 16 bits", executable.arch);
            return refuse(format!("its grid is {grid:?}, and {why}"));
        }
        if !metadata
            .parameters()
            .map(|parameter| parameter.size)
            .eq(dispatch.arguments.iter().map(Vec::len))
        {
            return refuse("the arguments do not fit its parameters".into());
        }
        if metadata.wave_size != executable.arch.lanes {
            let (own, others) = (metadata.wave_size, executable.arch.lanes);
            let why = format!("waves of {own} lanes, in a module with waves of {others}");
            return Err(Incident::new(Kind::Unsupported, format!("{why}, are not implemented")));
        }

        let system = system_memory(dispatch, shared as u32, private, grid_barrier)?;
        let mut user_registers = user_registers(properties, private);
        let (preloaded, from) = (properties >> 16 & 0x7f, (properties >> 23) as usize);
        let words = system[ARGUMENTS..].as_chunks().0.iter().skip(from);
        user_registers.extend(words.take(preloaded as usize).map(|&word| u32::from_le_bytes(word)));
        user_registers.resize(resources as usize >> 1 & 31, 0);
        // A kernel with preloaded arguments starts with 256 bytes that load them itself, for old
        // firmware. Firmware that does the preloading skips those bytes.
        let entry = dispatch.kernel.address.wrapping_add(if preloaded > 0 { 256 } else { 0 });
        let Some(entry) = executable.code.summary.word_at(entry) else {
            return refuse("its entry point is outside the code".into());
        };
        let thread_id = |thread| {
            let [x, y, z] = coordinates(thread, block);
            (x | y << 10 | z << 20) & !(!0 << (10 * ((resources >> 11 & 3).min(2) + 1)))
        };
        let initial = Self {
            threads: threads as usize,
            lds_size: shared as usize,
            scratch_size: private as usize,
            entry,
            mode: mode::initial(float_mode),
            resources,
            has_fixed_ids,
            user_registers,
            thread_ids: (0..threads).map(thread_id).collect(),
        };
        Ok((initial, system))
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
        // Each system register, after the bit of `resources` that enables it. The last is the wave's
        // offset in scratch, which is 0 because each wave here has scratch of its own.
        let system = [(7, workgroup[0]), (8, workgroup[1]), (9, workgroup[2]), (10, info), (0, 0)];
        let is_enabled = |bit: u32| self.resources >> bit & 1 == 1;
        let mut system = &system[..];
        if self.has_fixed_ids {
            // The compiler relies on a 0 for an id that it has not asked for.
            let [y, z] = [1, 2].map(|axis| workgroup[axis] * u32::from(is_enabled(system[axis].0)));
            let ids = [z << 16 | y, (wave.index as u32) << 25, workgroup[0]];
            wave.scalars[TTMP + 7..][..3].copy_from_slice(&ids);
            system = &system[3..4];
        }
        let enabled = system.iter().copied().filter(|&(bit, _)| is_enabled(bit));
        let values = self.user_registers.iter().copied().chain(enabled.map(|(_, value)| value));
        wave.scalars.iter_mut().zip(values).for_each(|(register, value)| *register = value);
    }
}

fn user_registers(properties: u32, private: u32) -> Vec<u32> {
    let pointer = |offset: usize| [offset as u32, (SYSTEM >> 32) as u32];
    // The buffer resource for scratch. It is swizzled, and adds the lane's number to the index.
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

fn system_memory(
    dispatch: &Dispatch,
    shared: u32,
    private: u32,
    grid_barrier: Option<u64>,
) -> Result<Vec<u8>, Incident> {
    let Launch { grid, block, .. } = dispatch.launch;
    let arguments = &dispatch.kernel.metadata.arguments;
    let end = arguments
        .iter()
        .map(|argument| argument.offset.saturating_add(argument.size))
        .max()
        .unwrap_or(0);
    if end > 1 << 20 {
        return Err(Incident::new(Kind::Resource, format!("its arguments take {end} bytes")));
    }
    let mut memory = vec![0; (ARGUMENTS + end + SLACK).next_multiple_of(4)];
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
            ("dynamic_lds_size", _) => dispatch.launch.shared.into(),
            ("shared_base", _) => SHARED >> 32,
            ("private_base", _) => PRIVATE >> 32,
            ("queue_ptr", _) => SYSTEM + QUEUE as u64,
            ("hostcall_buffer", _) => HOSTCALL,
            ("multigrid_sync_arg", _) => grid_barrier.unwrap_or(UNSERVED),
            _ if argument.size == 8 => UNSERVED,
            _ => {
                let why = format!("the argument `{}` is not implemented", argument.kind);
                return Err(Incident::new(Kind::Unsupported, why));
            }
        };
        put(ARGUMENTS + argument.offset, argument.size, value);
    }
    for (parameter, bytes) in dispatch.kernel.metadata.parameters().zip(dispatch.arguments) {
        memory[ARGUMENTS + parameter.offset..][..bytes.len()].copy_from_slice(bytes);
    }
    Ok(memory)
}
