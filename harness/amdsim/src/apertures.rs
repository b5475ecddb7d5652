//! The flat address space. The top 16 bits of an address are 0 for global memory, or one of these.

/// The workgroup's LDS.
pub const SHARED: u64 = 1 << 48;
/// The lane's scratch.
pub const PRIVATE: u64 = 2 << 48;
/// The workgroup's mailbox for `printf`.
pub const HOSTCALL: u64 = 3 << 48;
/// Where the hidden arguments point for runtime services that are not implemented, such as `malloc`.
pub const UNSERVED: u64 = 4 << 48;

/// The kernel's arguments and its dispatch packet. As on a GPU they are in global memory, apart
/// from every allocation: kernels that are written in assembly cut their address to 48 bits.
pub const SYSTEM: u64 = 0x6000 << 32;

/// The start of the aperture that an address is in.
pub const fn aperture(address: u64) -> u64 {
    address >> 48 << 48
}
