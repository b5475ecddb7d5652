//! The GPU that stands for each simulated architecture. Its figures are nominal, and were not read
//! from that board.

/// What differs between the GPUs of one architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Board {
    /// As it is sold.
    pub name: &'static str,
    /// As the runtime counts them. For RDNA that is pairs of compute units.
    pub multiprocessors: u32,
    /// Bytes of global memory.
    pub memory: u64,
    /// Bytes of L2 cache. For a GPU of several dies, those of one.
    pub l2: u32,
    /// The highest clock of the multiprocessors, in MHz.
    pub clock: u32,
    /// That of the memory.
    pub memory_clock: u32,
    /// The width of the memory's bus, in bits.
    pub bus: u32,
}

const fn board(name: &'static str, figures: [u32; 6]) -> Board {
    let [multiprocessors, gib, l2_mib, clock, memory_clock, bus] = figures;
    let (memory, l2) = ((gib as u64) << 30, l2_mib << 20);
    Board { name, multiprocessors, memory, l2, clock, memory_clock, bus }
}

// Multiprocessors, GiB of memory, MiB of L2, the two clocks, and the bus.
pub(crate) const A100: Board = board("NVIDIA A100", [108, 80, 40, 1410, 1593, 5120]);
pub(crate) const H100: Board = board("NVIDIA H100", [132, 80, 50, 1980, 2619, 5120]);
pub(crate) const MI210: Board = board("AMD Instinct MI210", [104, 64, 8, 1700, 1600, 4096]);
pub(crate) const MI300X: Board = board("AMD Instinct MI300X", [304, 192, 4, 2100, 1300, 8192]);
pub(crate) const MI355X: Board = board("AMD Instinct MI355X", [256, 288, 4, 2400, 2000, 8192]);
pub(crate) const RX_7900_XTX: Board = board("AMD Radeon RX 7900 XTX", [48, 24, 6, 2500, 1250, 384]);
pub(crate) const RX_9070_XT: Board = board("AMD Radeon RX 9070 XT", [32, 16, 8, 2970, 1258, 256]);
