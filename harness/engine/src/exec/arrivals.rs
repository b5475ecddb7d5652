//! Comparing all the data that reached the host in two runs.

use super::align::{self, Pairing, Piece};
use super::observed::{Observed, Runs};
use super::values::{self, Agreement, Data, Rules};
use std::collections::{HashSet, VecDeque};
use warpdiff_hal::Place;
use warpdiff_runtime::record::{Arrival, Route};

/// How many data are gone through even though their digests agree.
const MEASURED: usize = 64;

/// The most bytes that are put together. Data that repeats can come to far more than a record holds.
const GATHERED: u64 = 1 << 30;

/// What became of all the data.
#[derive(Debug, Default)]
pub struct Compared {
    /// In the order in which it reached the host on the side under test.
    pub data: Vec<Datum>,
    /// Data of which the two runs have different amounts.
    pub unequal: Vec<Unequal>,
    /// Bytes that were known only by digests, which agree.
    pub digested: u64,
    /// Bytes that could not be compared, since a record had no room for them.
    pub lost: u64,
    /// See [`Pairing::passed_over`].
    pub passed_over: u64,
}

/// Data that both runs have.
#[derive(Debug)]
pub struct Datum {
    /// In each run, an arrival that it came in: the one with its first difference, if it has any.
    pub arrivals: [usize; 2],
    pub agreement: Agreement,
}

/// Data that one run has more of.
#[derive(Debug)]
pub struct Unequal {
    /// In each run that has any, the last arrival that it came in.
    pub arrivals: [Option<usize>; 2],
    /// How many bytes each has.
    pub bytes: [u64; 2],
    /// Whether all that both have agrees.
    pub starts_alike: bool,
}

impl Compared {
    /// The data that is over tolerance.
    pub fn differences(&self) -> impl Iterator<Item = &Datum> {
        self.data.iter().filter(|datum| datum.agreement.error > 0.0)
    }

    fn is_clean(&self) -> bool {
        self.differences().next().is_none() && self.unequal.is_empty() && self.lost == 0
    }
}

/// Where the data can be paired in several ways, it agrees if it does in any of them.
pub fn compare(runs: &Runs, rules: &Rules) -> Compared {
    let lost = runs.both.iter().map(|run| run.record.unlisted_bytes).fold(0, u64::saturating_add);
    let mut all = Compared { lost, ..Compared::default() };
    for group in align::groups(runs, [0, 1].map(|side| judged(runs, side, rules))) {
        let ways = align::pairings(runs, &group);
        let mut tried = ways.iter().map(|way| compare_as(runs, rules, way));
        let Some(first) = tried.next() else { continue };
        let found = match first.is_clean() {
            true => first,
            false => tried.find(Compared::is_clean).unwrap_or(first),
        };
        all.data.extend(found.data);
        all.unequal.extend(found.unequal);
        all.digested += found.digested;
        all.lost = all.lost.saturating_add(found.lost);
        all.passed_over += found.passed_over;
    }
    all.data.sort_by_key(|datum| datum.arrivals[1]);
    all
}

/// Whether `--ignore NAME` means this arrival.
pub fn is_named(run: &Observed, arrival: &Arrival, name: &str) -> bool {
    let is_at = |place: &Place| {
        let (file, line) = name.rsplit_once(':').unwrap_or_default();
        line.parse() == Ok(place.line) && place.file.ends_with(file.trim_start_matches("./"))
    };
    let allocation = &run.record.allocations[arrival.allocation];
    arrival.place.iter().chain(&allocation.place).any(is_at)
        || allocation.symbol.iter().any(|symbol| warpdiff_image::readable(symbol) == name)
}

/// One side's arrivals, less those that the user ignores, and those that the host only waited for
/// where the other run shows that it never looks at them.
fn judged(runs: &Runs, side: usize, rules: &Rules) -> Vec<usize> {
    let (run, other) = (runs.both[side], &runs.both[1 - side].record);
    let mut untouched = HashSet::<_>::from_iter(&other.untouched);
    other.arrivals.iter().for_each(|arrival| _ = untouched.remove(&arrival.allocation));
    let untouched: HashSet<_> =
        untouched.iter().filter_map(|&&at| runs.identity(1 - side, at)).collect();
    let is_judged = |arrival: &Arrival| {
        let is_scratch =
            runs.identity(side, arrival.allocation).is_some_and(|it| untouched.contains(&it));
        let is_ignored = rules.ignored.iter().any(|name| is_named(run, arrival, name));
        !(is_ignored || is_scratch && arrival.route == Route::Wait)
    };
    (0..run.record.arrivals.len()).filter(|&at| is_judged(&run.record.arrivals[at])).collect()
}

fn compare_as(runs: &Runs, rules: &Rules, way: &Pairing) -> Compared {
    let mut found = Compared { passed_over: way.passed_over, ..Compared::default() };
    way.pairs.iter().for_each(|pair| add(&mut found, runs, rules, pair));
    for both in &way.unequal {
        let bytes = both.each_ref().map(|pieces| align::len(pieces));
        let (shared, longer) = (bytes[0].min(bytes[1]), usize::from(bytes[1] > bytes[0]));
        let mut rests = both.clone().map(VecDeque::from);
        let starts = rests.each_mut().map(|rest| align::take_front(rest, shared));
        // Padding that nothing wrote is no data.
        let rest = gather(runs.both[longer], rests[longer].make_contiguous());
        if rest.is_some_and(|rest| rest.is_unwritten()) {
            add(&mut found, runs, rules, &starts);
            continue;
        }
        let mut start = Compared::default();
        add(&mut start, runs, rules, &starts);
        let arrivals = both.each_ref().map(|pieces| pieces.iter().map(|piece| piece.arrival).max());
        found.unequal.push(Unequal { arrivals, bytes, starts_alike: start.is_clean() });
    }
    found
}

fn add(found: &mut Compared, runs: &Runs, rules: &Rules, pair: &[Vec<Piece>; 2]) {
    let size = align::len(&pair[0]);
    if size == 0 {
        return;
    }
    let digests = |side: usize| {
        let arrivals = &runs.both[side].record.arrivals;
        pair[side].iter().map(|piece| (&arrivals[piece.arrival].contents, &piece.bytes))
    };
    let are_equal = digests(0).eq(digests(1));
    // A loop may deliver far more than is kept, and the figures of its first rounds are enough.
    let is_routine = are_equal
        && found.data.len() >= MEASURED
        && digests(0).all(|(of, _)| of.unwritten.is_empty());
    let gathered = || Some([gather(runs.both[0], &pair[0])?, gather(runs.both[1], &pair[1])?]);
    match (!is_routine).then(gathered).flatten() {
        None if are_equal => found.digested += size,
        None => found.lost += size,
        Some(data) => {
            let agreement = values::agreement(runs, rules, data);
            let first = match &agreement.parts[..] {
                [only] => only.comparison.first.as_ref().map(|at| at.index[0] * only.dtype.size()),
                _ => None,
            };
            let arrivals = pair.each_ref().map(|pieces| {
                let end = first.map_or(size, |byte| byte as u64 + 1);
                let front = align::take_front(&mut pieces.clone().into(), end);
                front.last().map_or(0, |piece| piece.arrival)
            });
            found.data.push(Datum { arrivals, agreement });
        }
    }
}

fn gather(run: &Observed, pieces: &[Piece]) -> Option<Data> {
    let mut data = (align::len(pieces) <= GATHERED).then(Data::default)?;
    for piece in pieces {
        let Arrival { allocation, offset, contents, views, .. } =
            &run.record.arrivals[piece.arrival];
        data.extend(run, (*allocation, *offset, views), contents, piece.bytes.clone())?;
    }
    Some(data)
}
