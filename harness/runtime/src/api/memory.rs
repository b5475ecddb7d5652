//! Allocating and freeing device, managed, pinned and stream-ordered memory.

use super::allocations::{Allocation, Owner};
use super::work::{Action, Work};
use super::{Code, Error, Reply, Space, put_wanted, put_word, require, unsupported};
use crate::context::Buffer;
use crate::{Api, Call, Host, PAGE, Runtime};
use warpdiff_hal::{Fault, Kind, Side};

/// The handle of every pool. Pools only decide when a driver gives memory back to the system.
pub(super) const POOL: u64 = 0x5100_0000_0000;

/// The most bytes that a program may have at once: a third of this machine's memory, since device
/// memory takes twice its size here.
fn room() -> u64 {
    // SAFETY: it only reads a setting.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    pages as u64 / 3 * PAGE
}

impl Runtime {
    /// Makes an allocation, and gives its address.
    pub(super) fn allocate(
        &mut self,
        call: &Call,
        (space, size, flags): (Space, u64, u64),
        host: &mut dyn Host,
    ) -> Result<u64, Error> {
        if size == 0 {
            return Ok(0);
        }
        let name = self.allocations.next_name();
        let owner = Owner::Program(call.name, call.caller.clone());
        let allocation = Allocation { range: 0..size, space, name, flags, owner, freed: None };
        self.provide(call, allocation, None, host)
    }

    /// Finds memory for an allocation that has its size, and no address yet.
    pub(super) fn provide(
        &mut self,
        call: &Call,
        allocation: Allocation,
        symbol: Option<&str>,
        host: &mut dyn Host,
    ) -> Result<u64, Error> {
        let (size, space, name) = (allocation.size(), allocation.space, &allocation.name);
        let wanted = self.allocations.used.saturating_add(size);
        require(wanted <= self.board()?.memory, Code::OutOfMemory)?;
        if wanted > room() {
            let how = format!("for {wanted} bytes in all: this machine has room for {}", room());
            return Err(unsupported(call, how));
        }
        let tracked = space == Space::Device;
        let buffer = Buffer { name, size: size as usize, element: 1, read_only: false, tracked };
        let address = if tracked {
            self.context.allocate(buffer)?
        } else {
            let no_room = || unsupported(call, format!("for {size} bytes: the host has no room"));
            // The spare page keeps an overrun out of the next allocation.
            let (address, words) = host.map(size + PAGE).ok_or_else(no_room)?;
            self.context.share(address, buffer, Some(words))?;
            self.host_memory_added(address..address + size, false, host);
            address
        };
        self.note_allocation(Allocation { range: address..address + size, ..allocation }, symbol);
        Ok(address)
    }

    /// Takes an allocation away now. With no `call`, nothing is remembered of it.
    pub(crate) fn release(
        &mut self,
        address: u64,
        call: Option<&Call>,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        let Some(allocation) = self.allocations.holding(address) else { return Ok(()) };
        let (range, space) = (allocation.range.clone(), allocation.space);
        if space != Space::Device {
            self.host_memory_removed(address, host);
        }
        self.allocations.mark_freed(address, call);
        self.recorder.iter_mut().for_each(|recorder| recorder.freed(address));
        self.context.free(address)?;
        if matches!(space, Space::Pinned | Space::Managed) {
            host.unmap(address, range.end - address + PAGE);
        }
        Ok(())
    }

    /// `cudaMalloc`, and the others that take a pointer's address, a size and perhaps flags.
    pub(super) fn malloc(&mut self, call: &Call, space: Space, host: &mut dyn Host) -> Reply {
        let [out, size, flags] = call.args();
        let may_be_empty = call.library.api != Api::CudaDriver || space == Space::Pinned;
        require(out != 0 && (size > 0 || may_be_empty), Code::InvalidValue)?;
        // Managed memory is attached globally or to the host.
        require(space != Space::Managed || (1..=2).contains(&flags), Code::InvalidValue)?;
        let address = self.allocate(call, (space, size, flags), host)?;
        put_word(host, out, address)
    }

    /// Allocates rows, and gives their address and their pitch.
    fn allocate_rows(
        &mut self,
        call: &Call,
        width: u64,
        rows: u64,
        host: &mut dyn Host,
    ) -> Result<[u64; 2], Error> {
        let step = if self.side() == Side::Cuda { 512 } else { 256 };
        let pitch = width.checked_next_multiple_of(step).ok_or(Code::OutOfMemory)?;
        let address = self.allocate(call, (Space::Device, pitch.saturating_mul(rows), 0), host)?;
        Ok([address, if address == 0 { 0 } else { pitch }])
    }

    pub(super) fn malloc_pitch(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, pitch_out, width, height] = call.args();
        require(out != 0 && pitch_out != 0, Code::InvalidValue)?;
        let [address, pitch] = self.allocate_rows(call, width, height, host)?;
        put_word(host, out, address)?;
        put_word(host, pitch_out, pitch)
    }

    pub(super) fn malloc_3d(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, width, height, depth] = call.args();
        require(out != 0, Code::InvalidValue)?;
        let [address, pitch] =
            self.allocate_rows(call, width, height.saturating_mul(depth), host)?;
        Ok(host.write(out, [address, pitch, width, height].map(u64::to_le_bytes).as_flattened())?)
    }

    /// `cudaMallocAsync`, whose stream is its last argument, with or without a pool before it.
    pub(super) fn malloc_async(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, size] = call.args();
        require(out != 0, Code::InvalidValue)?;
        let stream = self.stream(call, call.words.last().copied().unwrap_or(0))?;
        let address = self.allocate(call, (Space::Device, size, 0), host)?;
        let work = Work::new(call, Action::Allocate(address..address + size));
        self.enqueue(stream, work, host)?;
        put_word(host, out, address)
    }

    /// The allocation that a call may free, if it is in one of `spaces`. Any other is a finding.
    fn freeable(&mut self, call: &Call, spaces: &[Space]) -> Result<Allocation, Error> {
        let ([address], name) = (call.args(), call.name);
        let allocation = self.allocations.holding(address).cloned();
        let why = match &allocation {
            None => format!("`{name}` is given {address:#x}, which the runtime did not allocate"),
            Some(found @ Allocation { name: own, .. }) => match found.owner {
                _ if found.freed.is_some() => format!("`{name}` frees `{own}` a second time"),
                _ if found.range.start != address => {
                    format!("`{name}` is given {}, which is not its start", found.describe(address))
                }
                Owner::Test | Owner::Module(_) => {
                    format!("`{name}` frees `{own}`, which the host code did not allocate")
                }
                _ if !spaces.contains(&found.space) => {
                    let space = format!("{:?}", found.space).to_lowercase();
                    format!("`{name}` can't free `{own}`, which is {space} memory")
                }
                _ => return Ok(found.clone()),
            },
        };
        let fault = call.fault(Kind::UndefinedBehavior, why);
        self.report(allocation.iter().fold(fault, |fault, found| found.annotate(fault)));
        Err(Code::InvalidValue.into())
    }

    /// `cudaFree` and `cudaFreeHost`. Each of HIP's frees the other's memory too.
    pub(super) fn free(&mut self, call: &Call, is_host: bool, host: &mut dyn Host) -> Reply {
        if call.args() == [0] {
            return Ok(());
        }
        let spaces = match self.side() {
            Side::Hip => &[Space::Device, Space::Managed, Space::Pinned][..],
            Side::Cuda if is_host => &[Space::Pinned],
            Side::Cuda => &[Space::Device, Space::Managed],
        };
        let Allocation { range, owner, .. } = self.freeable(call, spaces)?;
        // CUDA does not wait before it frees stream-ordered memory.
        if self.side() == Side::Cuda
            && matches!(owner, Owner::Program(by, _) if by.contains("Async"))
        {
            return Ok(self.run_unordered(Work::new(call, Action::Free(range)), host)?);
        }
        self.wait_for_device(host)?;
        Ok(self.release(range.start, Some(call), host)?)
    }

    pub(super) fn free_async(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [address, stream] = call.args();
        let stream = self.stream(call, stream)?;
        if address == 0 {
            return Ok(());
        }
        let range = self.freeable(call, &[Space::Device, Space::Managed])?.range;
        self.allocations.mark_freed(address, Some(call));
        let work = Work::new(call, Action::Free(range));
        Ok(self.enqueue(stream, work, host)?)
    }

    pub(super) fn register_host_memory(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [address, size, flags] = call.args();
        let end = address.checked_add(size).filter(|_| address != 0 && size != 0);
        let range = address..end.ok_or(Code::InvalidValue)?;
        let overlaps =
            |other: &&Allocation| other.range.start < range.end && address < other.range.end;
        if let Some(other) = self.allocations.live().find(overlaps) {
            let is_again = other.space == Space::Registered;
            return Err(if is_again { Code::AlreadyRegistered } else { Code::InvalidValue }.into());
        }
        let contents = host.bytes(address, size as usize).map_err(|_| Code::InvalidValue)?.into();
        let (name, space) = (self.allocations.next_name(), Space::Registered);
        let buffer = Buffer {
            name: &name,
            size: size as usize,
            element: 1,
            read_only: false,
            tracked: false,
        };
        self.context.share(address, buffer, None)?;
        self.context.write(address, &contents)?;
        self.host_memory_added(range.clone(), true, host);
        let owner = Owner::Program(call.name, call.caller.clone());
        self.note_allocation(Allocation { range, space, name, flags, owner, freed: None }, None);
        Ok(())
    }

    pub(super) fn unregister_host_memory(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [address] = call.args();
        require(address != 0, Code::InvalidValue)?;
        let found = self.allocations.live_at(address).ok_or(Code::NotRegistered)?;
        require(
            found.space == Space::Registered && found.range.start == address,
            Code::InvalidValue,
        )?;
        self.wait_for_device(host)?;
        Ok(self.release(address, Some(call), host)?)
    }

    pub(super) fn memory_info(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let ([free, all], total) = (call.args(), self.board()?.memory);
        put_wanted(host, [(free, total.saturating_sub(self.allocations.used)), (all, total)])
    }

    /// Advice and prefetching, which change nothing but speed. The range must be managed memory.
    pub(super) fn advise(&mut self, call: &Call) -> Reply {
        let [address, size] = call.args();
        let found = self.allocations.live_at(address).ok_or(Code::InvalidValue)?;
        let is_managed = found.space == Space::Managed || self.side() == Side::Hip;
        require(is_managed && (1..=found.range.end - address).contains(&size), Code::InvalidValue)
    }
}
