//! Which data of one run is to be compared with which of the other's.
//!
//! The two may copy in other pieces or in another order, with another pitch, or from other
//! allocations. So the pieces of each allocation are put together again, and are then paired by
//! their lines and their sizes. No value has a say in that.

use super::observed::{Runs, Site};
use indexmap::IndexMap;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::Hash;
use std::ops::Range;
use warpdiff_runtime::record::{Record, Route};

/// Some of an arrival's bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub arrival: usize,
    pub bytes: Range<u64>,
}

/// One way to pair the data.
#[derive(Debug, Default, PartialEq)]
pub struct Pairing {
    /// The reference's data and the other's, as many bytes of each.
    pub pairs: Vec<[Vec<Piece>; 2]>,
    /// Data of which the two have different amounts. One may have none.
    pub unequal: Vec<[Vec<Piece>; 2]>,
    /// Bytes that are left out, since the host may never have looked at them.
    pub passed_over: u64,
}

/// What reached the host of one allocation, in the order of its addresses, with no byte twice.
type Pass = Vec<Piece>;

/// All that reached the host from one allocation.
#[derive(Clone)]
struct Stream {
    allocation: usize,
    passes: Vec<Pass>,
}

pub fn len(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.bytes.end - piece.bytes.start).sum()
}

/// Divides each run's arrivals. A line that copies as much in both runs must deliver the same data,
/// wherever that comes from, so it is a group by itself. The rest are one more.
pub fn groups(runs: &Runs, arrivals: [Vec<usize>; 2]) -> Vec<[Vec<usize>; 2]> {
    let mut lines = IndexMap::<Option<Site>, ([Vec<usize>; 2], [u64; 2])>::new();
    for (side, arrivals) in arrivals.into_iter().enumerate() {
        for index in arrivals {
            let arrival = &runs.both[side].record.arrivals[index];
            let site = runs.site(arrival.place.as_ref()).filter(|_| arrival.route == Route::Copy);
            let (group, bytes) = lines.entry(site).or_default();
            group[side].push(index);
            bytes[side] += arrival.contents.len;
        }
    }
    let (mut groups, mut rest) = (Vec::new(), [Vec::new(), Vec::new()]);
    for (site, (group, [want, got])) in lines {
        match site.is_some() && want == got {
            true => groups.push(group),
            false => rest.iter_mut().zip(group).for_each(|(rest, more)| rest.extend(more)),
        }
    }
    rest.iter_mut().for_each(|rest| rest.sort_unstable());
    groups.push(rest);
    groups
}

/// Each way in which all of a group's data can be paired, the likeliest first. If there is none,
/// the way that pairs the most.
pub fn pairings(runs: &Runs, group: &[Vec<usize>; 2]) -> Vec<Pairing> {
    let records = runs.both.map(|run| &run.record);
    let all = [0, 1].map(|side| streams(records[side], &group[side]));
    let mut ways = ways(runs, &all);
    if ways.iter().all(|way| !way.unequal.is_empty()) {
        let news = [0, 1].map(|side| without_repeats(records[side], &all[side]));
        let (settled, passed_over) = without_waits(records, &news);
        ways = self::ways(runs, &news);
        if ways.iter().all(|way| !way.unequal.is_empty()) {
            ways = self::ways(runs, &settled);
            ways.iter_mut().for_each(|way| way.passed_over = passed_over);
        }
    }
    match ways.iter().any(|way| way.unequal.is_empty()) {
        true => ways.retain(|way| way.unequal.is_empty()),
        false => ways.truncate(1),
    }
    ways.dedup();
    ways
}

/// Allocation by allocation; in the order in which they first reached the host; and all as one, in
/// each order that the host might have put it together in.
fn ways(runs: &Runs, streams: &[Vec<Stream>; 2]) -> Vec<Pairing> {
    let by_age = streams.clone().map(|mut streams| {
        streams.sort_by_key(|stream| stream.allocation);
        streams
    });
    let joined = |streams: &[Stream]| Vec::from_iter(streams.iter().flat_map(|s| s.passes.clone()));
    let in_turn = streams.each_ref().map(|streams| {
        let mut passes = joined(streams);
        passes.sort_by_key(|pass| pass.iter().map(|piece| piece.arrival).min());
        passes
    });
    let as_they_came = in_turn.clone().map(|passes| {
        let mut pieces = passes.concat();
        pieces.sort_by_key(|piece| piece.arrival);
        vec![pieces]
    });
    let mut ways = vec![by_allocation(Some(runs), &by_age), by_allocation(None, streams)];
    for passes in [in_turn, by_age.each_ref().map(|streams| joined(streams)), as_they_came] {
        let mut way = Pairing::default();
        way.add(&passes[0], &passes[1]);
        ways.push(way);
    }
    ways
}

/// Pairs twins that delivered as much, if `runs` is given; then any that did, in order; and then
/// what is left.
fn by_allocation(runs: Option<&Runs>, streams: &[Vec<Stream>; 2]) -> Pairing {
    let mut left = streams.each_ref().map(|streams| Vec::from_iter(streams.iter()));
    let size = |stream: &Stream| stream.passes.iter().map(|pass| len(pass)).sum::<u64>();
    let identity = |side, stream: &Stream| runs?.identity(side, stream.allocation);
    let mut pairing = Pairing::default();
    pairing.take(&mut left, |side, stream| Some((identity(side, stream)?, size(stream))));
    pairing.take(&mut left, |_, stream| Some(size(stream)));
    pairing.take(&mut left, identity);
    pairing.take(&mut left, |_, _| Some(()));
    left[0].iter().for_each(|stream| pairing.add(&stream.passes, &[]));
    left[1].iter().for_each(|stream| pairing.add(&[], &stream.passes));
    pairing
}

impl Pairing {
    /// Pairs the streams that have equal keys, in order, and leaves the others.
    fn take<K: Eq + Hash>(
        &mut self,
        left: &mut [Vec<&Stream>; 2],
        key: impl Fn(usize, &Stream) -> Option<K>,
    ) {
        let mut waiting = HashMap::<K, VecDeque<usize>>::new();
        for (at, stream) in left[1].iter().enumerate() {
            key(1, stream)
                .into_iter()
                .for_each(|key| waiting.entry(key).or_default().push_back(at));
        }
        let mut others = Vec::from_iter(left[1].drain(..).map(Some));
        left[0].retain(|want| {
            let at = key(0, want).and_then(|key| waiting.get_mut(&key)?.pop_front());
            let got = at.and_then(|at| others[at].take());
            got.inspect(|got| self.add(&want.passes, &got.passes)).is_none()
        });
        left[1].extend(others.into_iter().flatten());
    }

    fn add(&mut self, want: &[Pass], got: &[Pass]) {
        let mut rest = VecDeque::from(got.concat());
        if len(&want.concat()) != len(rest.make_contiguous()) {
            return self.unequal.push([want.concat(), rest.into()]);
        }
        for pass in want.iter().filter(|pass| !pass.is_empty()) {
            self.pairs.push([pass.clone(), take_front(&mut rest, len(pass))]);
        }
    }
}

/// Takes the first `count` bytes of some pieces, or all if they have fewer.
pub fn take_front(pieces: &mut VecDeque<Piece>, mut count: u64) -> Vec<Piece> {
    let mut front = Vec::new();
    while let Some(Piece { arrival, bytes }) = pieces.pop_front_if(|_| count > 0) {
        let cut = bytes.end.min(bytes.start + count);
        count -= cut - bytes.start;
        front.push(Piece { arrival, bytes: bytes.start..cut });
        if cut < bytes.end {
            pieces.push_front(Piece { arrival, bytes: cut..bytes.end });
        }
    }
    front
}

/// In the order in which they first reached the host. A new pass starts when a byte comes again,
/// unless it is the same and no launch has run meanwhile, as when pieces overlap.
fn streams(record: &Record, arrivals: &[usize]) -> Vec<Stream> {
    let mut open = IndexMap::<usize, Vec<BTreeMap<u64, Piece>>>::new();
    for &index in arrivals {
        let arrival = &record.arrivals[index];
        let (start, end) = (arrival.offset, arrival.offset + arrival.contents.len);
        let passes = open.entry(arrival.allocation).or_default();
        let earlier = passes.last().into_iter().flat_map(|pass| pass.range(..end).rev());
        let spans = earlier.map(|(&at, piece)| (at..at + len(std::slice::from_ref(piece)), piece));
        let mut overlaps = Vec::from_iter(spans.take_while(|(span, _)| span.end > start));
        overlaps.reverse();
        let is_repeat = |(span, piece): &(Range<u64>, &Piece)| {
            let (known, shared) =
                (&record.arrivals[piece.arrival], span.start.max(start)..span.end.min(end));
            let part = |of: &warpdiff_runtime::record::Arrival| {
                record.store.part(&of.contents, shared.start - of.offset..shared.end - of.offset)
            };
            known.launches_before == arrival.launches_before
                && part(known).is_some_and(|bytes| Some(bytes) == part(arrival))
        };
        let is_new_pass = passes.is_empty() || !overlaps.iter().all(is_repeat);
        let taken = overlaps.into_iter().map(|(span, _)| span).filter(|_| !is_new_pass);
        let taken = Vec::from_iter(taken.chain(std::iter::once(end..end)));
        passes.extend(is_new_pass.then(BTreeMap::new));
        let (last, mut from) = (passes.len() - 1, start);
        for span in taken {
            if from < span.start {
                let bytes = from - start..span.start - start;
                passes[last].insert(from, Piece { arrival: index, bytes });
            }
            from = span.end;
        }
    }
    let stream = |(allocation, passes): (usize, Vec<BTreeMap<u64, Piece>>)| Stream {
        allocation,
        passes: passes.into_iter().map(|pass| pass.into_values().collect()).collect(),
    };
    open.into_iter().map(stream).collect()
}

/// A loop that runs for a time, and not a count, delivers the same data any number of times.
fn without_repeats(record: &Record, streams: &[Stream]) -> Vec<Stream> {
    let data = |piece: &Piece| {
        let arrival = &record.arrivals[piece.arrival];
        (arrival.offset, &arrival.contents, piece.bytes.clone())
    };
    let mut streams = streams.to_vec();
    for stream in &mut streams {
        stream
            .passes
            .dedup_by(|later, earlier| later.iter().map(data).eq(earlier.iter().map(data)));
    }
    streams
}

/// Leaves out the states of pinned and managed memory that only one run waited for, but for the last.
/// Gives how many bytes that was.
fn without_waits(records: [&Record; 2], streams: &[Vec<Stream>; 2]) -> ([Vec<Stream>; 2], u64) {
    let first = |side: usize, pass: &Pass| Some(&records[side].arrivals[pass.first()?.arrival]);
    let moments = [0, 1].map(|side| {
        let passes = streams[side].iter().flat_map(|stream| &stream.passes);
        let firsts = passes.filter_map(|pass| first(side, pass));
        let moments = firsts.map(|arrival| (arrival.launches_before, arrival.contents.len));
        std::collections::HashSet::<_>::from_iter(moments)
    });
    let are_in_step = records[0].launch_count == records[1].launch_count;
    let (mut streams, mut passed_over) = (streams.clone(), 0);
    for (side, streams) in streams.iter_mut().enumerate() {
        for stream in streams {
            let last = stream.passes.pop();
            stream.passes.retain(|pass| {
                let waited = first(side, pass).filter(|arrival| arrival.route == Route::Wait);
                let is_kept = waited.is_none_or(|arrival| {
                    let moment = (arrival.launches_before, arrival.contents.len);
                    are_in_step && moments[1 - side].contains(&moment)
                });
                passed_over += if is_kept { 0 } else { len(pass) };
                is_kept
            });
            stream.passes.extend(last);
        }
    }
    (streams, passed_over)
}
