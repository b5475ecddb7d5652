//! Filling a record, within its bounds.

use super::{
    Allocation, Arrival, Buffer, Contents, Kernel, Launch, Pointer, Record, Route, Space, View,
};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use warpdiff_hal::Place;
use warpdiff_numerics::Digest;

/// The most launches that are listed, apart from those that went wrong.
const LAUNCHES: usize = 50_000;
/// The most that are listed beyond those because they went wrong.
const FAULTY_LAUNCHES: usize = 16;
/// The most views of an allocation.
const VIEWS: usize = 64;
/// What an entry of a list is charged, beyond its digests.
const ENTRY: u64 = 256;
/// Room for the data that reaches the host, and then for the list of it.
const ARRIVED: [u64; 2] = [1 << 30, 256 << 20];
/// Room for what launches find and leave, and then for the list of it.
const TRACED: [u64; 2] = [256 << 20, 64 << 20];
/// The most bytes that are read in order to trace launches.
const READ: u64 = 4 << 30;
/// Room for modules.
const IMAGES: u64 = 64 << 20;

/// The memory that a program's kernels work on.
pub trait Memory {
    /// The bytes of a whole allocation, once every launch that has started has ended. `None` if
    /// they can't be had, as after a GPU fault.
    fn read(&mut self, address: u64, size: u64) -> Option<Vec<u8>>;

    /// The parts of a range that nothing has written, in order, if that is known.
    fn unwritten(&mut self, _range: Range<u64>) -> Vec<Range<u64>> {
        Vec::new()
    }
}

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

/// Takes down what a runtime does, in the order in which the work runs.
pub struct Recorder {
    record: Record,
    traces: bool,
    announce: Box<Announcer>,
    live: BTreeMap<u64, Live>,
    /// How many allocations have been made.
    made: u64,
    /// That count as it was for each allocation in the record.
    order: Vec<u64>,
    /// By lowered name, and the length of the image.
    kernels: HashMap<(String, usize), usize>,
    images: HashMap<Digest, usize>,
    /// The launch that is running, and the addresses of its `buffers`.
    running: Option<(Launch, Vec<u64>)>,
    arrived: [u64; 2],
    traced: [u64; 2],
    reading: u64,
    image_room: u64,
}

#[derive(Debug)]
struct Live {
    allocation: Allocation,
    number: u64,
    /// Where the record lists it, once something there needs it.
    index: Option<usize>,
    /// The latest last.
    views: Vec<View>,
    /// Whether a launch has changed it since the host could last see it.
    is_changed: bool,
}

impl Recorder {
    /// A recorder that `traces` reads all that a launch can reach, before it and after. One that
    /// does not reads only pinned and managed memory, and so seldom makes a real GPU wait.
    pub fn new(traces: bool) -> Self {
        Self {
            record: Record::default(),
            traces,
            announce: Box::new(|_| ()),
            live: BTreeMap::new(),
            made: 0,
            order: Vec::new(),
            kernels: HashMap::new(),
            images: HashMap::new(),
            running: None,
            arrived: ARRIVED,
            traced: TRACED,
            reading: READ,
            image_room: IMAGES,
        }
    }

    /// Has it tell of each launch, so that one which never ends can be named.
    pub fn announcing(self, announce: Box<Announcer>) -> Self {
        Self { announce, ..self }
    }

    /// Notes new memory, or a module's variable.
    pub fn allocated(&mut self, allocation: Allocation) {
        let (number, views) = (self.made, Vec::new());
        self.made += 1;
        let live = Live { allocation, number, index: None, views, is_changed: false };
        self.live.insert(live.allocation.address, live);
    }

    /// Notes that the allocation at `address` has gone.
    pub fn freed(&mut self, address: u64) {
        let untouched = self.live.remove(&address).filter(|live| live.is_changed);
        self.record.untouched.extend(untouched.and_then(|live| live.index));
    }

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

    /// To be called when a copy has moved `bytes`, or one row of a larger copy has. Any copy may be
    /// told.
    pub fn copied(
        &mut self,
        (to, from): (u64, u64),
        bytes: &[u8],
        place: Option<Place>,
        memory: &mut dyn Memory,
    ) {
        let (source, target) = (self.holder(from), self.holder(to));
        // The host has pinned memory already, and a copy of it is as good as a look at it.
        if source.is_some_and(|live| live.allocation.space == Space::Pinned) {
            if target.is_none_or(|live| live.allocation.space != Space::Device) {
                self.touched(from, place, memory);
            }
            return;
        }
        let Some(source) = source else { return };
        let base = source.allocation.address;
        match target.map(|live| live.allocation.space) {
            Some(Space::Device) => self.copied_on_device((to, from), bytes.len() as u64),
            _ if bytes.is_empty() => {}
            _ => self.arrive(base, from - base, bytes, (place, Route::Copy), memory),
        }
    }

    /// The same for a copy from device memory to device memory, whose bytes are not needed.
    pub fn copied_on_device(&mut self, (to, from): (u64, u64), len: u64) {
        let Some((source, base)) = self.holder(from).zip(self.base_of(to)) else { return };
        let start = from - source.allocation.address;
        let offsets = source.views.iter().map(|view| view.offset);
        let first = offsets.filter(|&offset| offset <= start).max().unwrap_or(start);
        let views = source.views.iter().filter(|view| (first..start + len).contains(&view.offset));
        let moved =
            |view: &View| View { offset: to - base + view.offset.saturating_sub(start), ..*view };
        for view in Vec::from_iter(views.map(moved)) {
            self.view(base, view);
        }
    }

    /// To be called when the host has waited for the device, in any call. What launches have changed
    /// in pinned and managed memory has then reached it.
    pub fn waited(&mut self, place: Option<Place>, memory: &mut dyn Memory) {
        for address in self.changed() {
            self.waited_for(address, place.clone(), memory);
        }
    }

    /// The same, for one allocation alone.
    pub fn waited_for(&mut self, address: u64, place: Option<Place>, memory: &mut dyn Memory) {
        self.reached_host(address, (place, Route::Wait), memory);
    }

    /// The allocations whose changes have not reached the host, in the order they were made.
    pub fn changed(&self) -> Vec<u64> {
        let changed = self.live.values().filter(|live| live.is_changed);
        let changed = changed.map(|live| (live.number, live.allocation.address));
        BTreeMap::from_iter(changed).into_values().collect()
    }

    /// In place of [`Self::waited`], for a runtime that sees the host's own accesses: to be called
    /// before the first of them to an allocation that a launch has written.
    pub fn touched(&mut self, address: u64, place: Option<Place>, memory: &mut dyn Memory) {
        self.reached_host(address, (place, Route::Touch), memory);
    }

    /// The record so far.
    pub fn finish(mut self) -> Record {
        for address in Vec::from_iter(self.live.keys().copied()) {
            self.freed(address);
        }
        self.record.sort_allocations(&self.order);
        self.record
    }

    fn reached_host(
        &mut self,
        address: u64,
        (place, route): (Option<Place>, Route),
        memory: &mut dyn Memory,
    ) {
        let Some(live) = self.base_of(address).and_then(|base| self.live.get_mut(&base)) else {
            return;
        };
        let Allocation { address, size, .. } = live.allocation;
        if std::mem::take(&mut live.is_changed) {
            match memory.read(address, size) {
                Some(bytes) => self.arrive(address, 0, &bytes, (place, route), memory),
                None => self.record.unlisted_bytes += size,
            }
        }
    }

    fn arrive(
        &mut self,
        base: u64,
        offset: u64,
        bytes: &[u8],
        (place, route): (Option<Place>, Route),
        memory: &mut dyn Memory,
    ) {
        if self.arrived[1] == 0 {
            self.record.unlisted_bytes += bytes.len() as u64;
            return;
        }
        let unwritten = unwritten(memory, base + offset, bytes.len() as u64);
        let contents = self.record.store.add(bytes, unwritten, &mut self.arrived[0]);
        let views = self.live[&base].views.clone();
        let weight = ENTRY + contents.weight() + size_of_val(&views[..]) as u64;
        self.arrived[1] = self.arrived[1].saturating_sub(weight);
        let (allocation, launches_before) = (self.index(base), self.record.launch_count);
        let arrival =
            Arrival { allocation, offset, contents, place, route, launches_before, views };
        self.record.arrivals.push(arrival);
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

    fn view(&mut self, base: u64, view: View) {
        let Some(Live { views, .. }) = self.live.get_mut(&base) else { return };
        views.retain(|known| *known != view);
        if views.len() == VIEWS {
            // The first says what the start of the allocation holds.
            views.remove(1);
        }
        views.push(view);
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

    /// Where the record lists the live allocation at `base`.
    fn index(&mut self, base: u64) -> usize {
        let Self { record, live, order, .. } = self;
        let live = live.get_mut(&base).expect("the caller has just found it");
        *live.index.get_or_insert_with(|| {
            record.allocations.push(live.allocation.clone());
            order.push(live.number);
            order.len() - 1
        })
    }

    fn holder(&self, address: u64) -> Option<&Live> {
        let (base, live) = self.live.range(..=address).next_back()?;
        (address - base < live.allocation.size).then_some(live)
    }

    fn base_of(&self, address: u64) -> Option<u64> {
        self.holder(address).map(|live| live.allocation.address)
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word))
}

/// The unwritten parts of `len` bytes at `start`, from there.
fn unwritten(memory: &mut dyn Memory, start: u64, len: u64) -> Vec<Range<u64>> {
    let parts = memory.unwritten(start..start + len).into_iter();
    parts.map(|part| part.start - start..part.end - start).collect()
}
