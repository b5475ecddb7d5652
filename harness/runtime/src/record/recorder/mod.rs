//! Filling a record, within its bounds.

mod arrivals;
mod launches;

pub use launches::{Announcer, Ended, LaunchStart};

use super::{Allocation, Launch, Record, View};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use warpdiff_numerics::Digest;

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

    /// The record so far.
    pub fn finish(mut self) -> Record {
        for address in Vec::from_iter(self.live.keys().copied()) {
            self.freed(address);
        }
        self.record.sort_allocations(&self.order);
        self.record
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

/// The unwritten parts of `len` bytes at `start`, from there.
fn unwritten(memory: &mut dyn Memory, start: u64, len: u64) -> Vec<Range<u64>> {
    let parts = memory.unwritten(start..start + len).into_iter();
    parts.map(|part| part.start - start..part.end - start).collect()
}
