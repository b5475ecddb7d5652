//! Taking down each launch, with what it found in memory and what it left.

use super::{ENTRY, Live, Memory, Recorder, unwritten};
use crate::record::{Buffer, Contents, Kernel, Launch, Pointer, Space, View};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeSet;
use warpdiff_hal::Place;
use warpdiff_numerics::Digest;

/// The most launches that are listed, apart from those that went wrong.
const LAUNCHES: usize = 50_000;
/// The most that are listed beyond those because they went wrong.
const FAULTY_LAUNCHES: usize = 16;

/// A launch that is about to run.
#[derive(Clone, Debug)]
pub struct LaunchStart<'a> {
    /// The kernel's name in the image.
    pub lowered: &'a str,
    /// PTX, a cubin, a code object, or a fatbin or bundle of them. Empty if it is not known.
    pub image: &'a [u8],
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads in each dimension.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u64,
    /// The bytes of each parameter.
    pub args: &'a [Vec<u8>],
    /// The host's line that launched it.
    pub place: Option<Place>,
}

/// How a launch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ended {
    /// Nothing is known against it.
    Well,
    /// It faulted, or a sanitizer found something in it.
    Faulty,
    /// The runtime would not run it.
    Refused,
}

/// Hears of a launch as it starts, and then with `None` as it ends.
pub type Announcer = dyn FnMut(Option<&LaunchStart>) + Send;

impl Recorder {
    /// To be called just before a launch runs or is refused.
    pub fn before_launch(&mut self, start: LaunchStart, memory: &mut dyn Memory) {
        (self.announce)(Some(&start));
        let kernel = self.kernel(start.lowered, start.image);
        let (mut pointers, mut reached) = (Vec::new(), Vec::new());
        for (parameter, bytes) in start.args.iter().enumerate() {
            for (at, word) in words(bytes).enumerate() {
                let Some(base) = self.base_of(word) else { continue };
                let (allocation, offset) = (self.index(base), word - base);
                pointers.push(Pointer { parameter, at: 8 * at, allocation, offset });
                reached.push(base);
                self.view(base, View { offset, kernel, parameter, at: 8 * at });
            }
        }
        let LaunchStart { grid, block, shared, place, .. } = start;
        let (addresses, buffers) = self.read_reached(reached, memory);
        let launch = Launch {
            number: self.record.launch_count,
            kernel,
            grid,
            block,
            shared,
            args: start.args.iter().cloned().map(ByteBuf::from).collect(),
            pointers,
            place,
            ended: Ended::Well,
            buffers: Some(buffers),
        };
        self.running = Some((launch, addresses));
    }

    /// To be called when that launch has run or been refused. On a real GPU it need only be queued.
    pub fn after_launch(&mut self, ended: Ended, memory: &mut dyn Memory) {
        (self.announce)(None);
        let Some((mut launch, addresses)) = self.running.take() else { return };
        let mut is_whole = self.traces;
        for (buffer, address) in launch.buffers.iter_mut().flatten().zip(addresses) {
            let after = self.snapshot(address, memory).map(|(contents, _)| contents);
            // What a launch found is still of use when a fault has put what it left out of reach.
            is_whole &= after.is_some() || ended != Ended::Well;
            buffer.after = after.filter(|after| *after != buffer.before);
            if let Some(live) = self.live.get_mut(&address) {
                live.is_changed |= buffer.after.is_some() && live.allocation.space != Space::Device;
            }
        }
        launch.buffers.take_if(|_| !is_whole);
        self.record.launch_count += u64::from(ended != Ended::Refused);
        let most = LAUNCHES + if ended == Ended::Well { 0 } else { FAULTY_LAUNCHES };
        if self.record.launches.len() < most {
            self.record.launches.push(Launch { ended, ..launch });
        }
        self.traces &= self.reading > 0 && self.traced[1] > 0;
        self.traces &= self.record.launches.len() < LAUNCHES;
    }

    /// Reads what a launch can reach: from its arguments and the modules' variables, and through any
    /// pointers that those hold. Untraced, it reads only what the host can see too.
    fn read_reached(
        &mut self,
        mut reached: Vec<u64>,
        memory: &mut dyn Memory,
    ) -> (Vec<u64>, Vec<Buffer>) {
        // A pointer to pinned or managed memory may lie in device memory that is not read.
        let is_root = |live: &&Live| match self.traces {
            true => live.allocation.symbol.is_some(),
            false => live.allocation.space == Space::Managed,
        };
        reached.extend(self.live.values().filter(is_root).map(|live| live.allocation.address));
        let (mut seen, mut next) = (BTreeSet::new(), 0);
        let (mut addresses, mut buffers) = (Vec::new(), Vec::new());
        while let Some(&address) = reached.get(next) {
            next += 1;
            let is_wanted = self.traces || self.live[&address].allocation.space != Space::Device;
            if !is_wanted || !seen.insert(address) {
                continue;
            }
            let Some((before, bytes)) = self.snapshot(address, memory) else {
                self.traces = false;
                continue;
            };
            let lowest = self.live.keys().next().copied().unwrap_or_default();
            let highest = self.live.values().next_back().map(|live| &live.allocation);
            let all = lowest..highest.map_or(0, |last| last.address + last.size);
            let pointers = words(&bytes).filter(|word| all.contains(word));
            reached.extend(BTreeSet::from_iter(pointers.filter_map(|word| self.base_of(word))));
            addresses.push(address);
            buffers.push(Buffer { allocation: self.index(address), before, after: None });
        }
        (addresses, buffers)
    }

    fn snapshot(&mut self, address: u64, memory: &mut dyn Memory) -> Option<(Contents, Vec<u8>)> {
        let size = self.live.get(&address)?.allocation.size;
        let bytes = memory.read(address, size)?;
        let room = if self.traces { &mut self.traced[0] } else { &mut 0 };
        let contents = self.record.store.add(&bytes, unwritten(memory, address, size), room);
        self.reading = self.reading.saturating_sub(size);
        self.traced[1] = self.traced[1].saturating_sub(ENTRY + contents.weight());
        Some((contents, bytes))
    }

    fn kernel(&mut self, lowered: &str, image: &[u8]) -> usize {
        let Self { record, kernels, images, image_room, .. } = self;
        *kernels.entry((lowered.to_owned(), image.len())).or_insert_with(|| {
            let digest = Digest::of(image);
            if !images.contains_key(&digest) && (1..=*image_room).contains(&(image.len() as u64)) {
                *image_room -= image.len() as u64;
                images.insert(digest, record.images.len());
                record.images.push(ByteBuf::from(image));
            }
            let image = images.get(&digest).copied();
            record.kernels.push(Kernel { lowered: lowered.to_owned(), image });
            record.kernels.len() - 1
        })
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word))
}
