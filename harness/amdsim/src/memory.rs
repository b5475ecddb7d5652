//! Global memory: the caller's buffers, each at an address of the caller's choosing.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

/// Where a flat address means the workgroup's LDS. Buffers must lie below it.
pub(crate) const SHARED: u64 = 1 << 48;
/// Where it means the lane's scratch.
pub(crate) const PRIVATE: u64 = 2 << 48;
/// The launch's arguments and its dispatch packet.
pub(crate) const SYSTEM: u64 = 3 << 48;
/// The workgroup's mailbox for `printf`.
pub(crate) const HOSTCALL: u64 = 4 << 48;
/// What the hidden arguments point to for the runtime's services that are not provided.
pub(crate) const UNSERVED: u64 = 5 << 48;

/// Which of the ranges above an address is in, or 0 for global memory.
pub(crate) const fn aperture(address: u64) -> u64 {
    address >> 48 << 48
}

/// An allocation that kernels may use.
pub struct Buffer<'a> {
    /// What to call it in a fault.
    pub name: &'a str,
    /// Where kernels see it: under 2^48, and overlapping no other.
    pub address: u64,
    /// Its contents.
    pub bytes: &'a mut [u8],
    /// The size of an element, for a fault to count in.
    pub element: usize,
    /// Whether it holds data. If not, a kernel must write a byte before it uses it.
    pub written: bool,
}

/// The buffers of one or more launches. It remembers which bytes have been written.
#[derive(Default)]
pub struct Memory<'a> {
    /// By address.
    buffers: Vec<Mapped<'a>>,
}

pub(crate) struct Mapped<'a> {
    pub name: &'a str,
    pub address: u64,
    pub element: usize,
    pub bytes: Bytes<'a>,
    /// The bits that nothing has written.
    pub undefined: Option<Box<[AtomicU8]>>,
}

impl<'a> Memory<'a> {
    /// Adds a buffer.
    pub fn map(&mut self, buffer: Buffer<'a>) {
        let Buffer { name, address, bytes, element, written } = buffer;
        let undefined = (!written).then(|| bytes.iter().map(|_| AtomicU8::new(0xff)).collect());
        let mapped = Mapped { name, address, element, bytes: Bytes::of(bytes), undefined };
        self.buffers.insert(self.buffers.partition_point(|it| it.address < address), mapped);
    }

    /// The buffer that has this address, or else the nearest one, and how far off that is.
    pub(crate) fn nearest(&self, address: u64) -> Option<(&Mapped<'a>, u64)> {
        let after = self.buffers.partition_point(|it| it.address <= address);
        let below = self.buffers[..after].last().map(|buffer| {
            (buffer, (address - buffer.address + 1).saturating_sub(buffer.bytes.len() as u64))
        });
        let above = self.buffers.get(after).map(|buffer| (buffer, buffer.address - address));
        below.into_iter().chain(above).min_by_key(|&(_, distance)| distance)
    }
}

/// Memory that workgroups on several threads may use at once, as a racy kernel's do.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a>(pub &'a [AtomicU8]);

impl<'a> Bytes<'a> {
    pub fn of(bytes: &'a mut [u8]) -> Self {
        // SAFETY: `AtomicU8` has the layout of `u8`, and the borrow is exclusive.
        Self(unsafe { &*(std::ptr::from_mut(bytes) as *const [AtomicU8]) })
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    /// A little-endian number of up to 8 bytes.
    #[inline(always)]
    pub fn get(self, at: usize, size: usize) -> u64 {
        let bytes = self.0[at..at + size].iter().rev();
        bytes.fold(0, |value, byte| value << 8 | u64::from(byte.load(Relaxed)))
    }

    #[inline(always)]
    pub fn set(self, at: usize, size: usize, value: u64) {
        for (byte, value) in self.0[at..at + size].iter().zip(value.to_le_bytes()) {
            byte.store(value, Relaxed);
        }
    }

    #[inline(always)]
    pub fn words<const N: usize>(self, at: usize) -> [u32; N] {
        match self.aligned::<N>(at) {
            Some(words) => std::array::from_fn(|word| u32::from_le(words[word].load(Relaxed))),
            None => std::array::from_fn(|word| self.get(at + 4 * word, 4) as u32),
        }
    }

    #[inline(always)]
    pub fn set_words<const N: usize>(self, at: usize, values: [u32; N]) {
        match self.aligned::<N>(at) {
            Some(words) => (0..N).for_each(|word| words[word].store(values[word].to_le(), Relaxed)),
            None => (0..N).for_each(|word| self.set(at + 4 * word, 4, values[word].into())),
        }
    }

    #[inline(always)]
    fn aligned<const N: usize>(self, at: usize) -> Option<&'a [AtomicU32; N]> {
        let words = self.0[at..][..4 * N].as_ptr().cast::<[AtomicU32; N]>();
        // SAFETY: the words are aligned and in bounds, and every access to them is atomic.
        words.is_aligned().then(|| unsafe { &*words })
    }
}
