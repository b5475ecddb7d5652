//! Comparing some bytes of one run with as many of the other's.

use super::elements::{Element, Elements};
use super::observed::{Observed, Runs};
use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use warpdiff_numerics::{Dtype, Scale, TensorView, Tolerance, compare};
use warpdiff_results::BufferResult;
use warpdiff_runtime::record::{Contents, FRESH, View};

/// Where Linux puts a process's heap, libraries and stack.
const HOST_ADDRESSES: Range<u64> = 1 << 46..1 << 48;

/// How a program's data is judged.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// For floating-point numbers. All else must have the same bits.
    pub tolerance: Tolerance,
    /// What data is taken for when nothing says what it is.
    pub dtype: Option<Dtype>,
    /// The data that is left out: `FILE:LINE` of its allocation or its copy, or its variable's name.
    pub ignored: Vec<String>,
}

/// Bytes from one run.
#[derive(Default)]
pub struct Data {
    pub bytes: Vec<u8>,
    pub elements: Elements,
    unwritten: Vec<Range<usize>>,
    allocations: Vec<usize>,
}

/// What comparing found.
#[derive(Clone, Debug, Default)]
pub struct Agreement {
    /// One for each type in the data, whose name is the type's.
    pub parts: Vec<BufferResult>,
    /// The bytes that the reference wrote, and that were compared.
    pub compared: u64,
    /// How many of those the other never wrote.
    pub unwritten: u64,
    /// Whether data of no known type differs.
    pub has_unknown_difference: bool,
    /// 0 if it is within tolerance. Otherwise the greatest error beside the greatest value, up to 1.
    pub error: f64,
}

impl Data {
    /// Adds `part` of what an allocation held from `offset` on, if the record kept that.
    pub fn extend(
        &mut self,
        run: &Observed,
        (allocation, offset, views): (usize, u64, &[View]),
        contents: &Contents,
        part: Range<u64>,
    ) -> Option<()> {
        let at =
            |byte: u64| self.bytes.len() + (byte.clamp(part.start, part.end) - part.start) as usize;
        let first = contents.unwritten.partition_point(|range| range.end <= part.start);
        let unwritten =
            contents.unwritten[first..].iter().take_while(|range| range.start < part.end);
        self.unwritten
            .extend(Vec::from_iter(unwritten.map(|range| at(range.start)..at(range.end))));
        self.bytes.extend(run.record.store.part(contents, part.clone())?);
        self.elements.extend(run, allocation, views, offset + part.start..offset + part.end);
        self.allocations.push(allocation);
        Some(())
    }

    /// Whether none of it was ever written.
    pub fn is_unwritten(&self) -> bool {
        self.unwritten.iter().map(Range::len).sum::<usize>() == self.bytes.len()
    }
}

/// Compares two that have as many bytes.
pub fn agreement(runs: &Runs, rules: &Rules, [mut want, mut got]: [Data; 2]) -> Agreement {
    let mut found = Agreement { compared: want.bytes.len() as u64, ..Agreement::default() };
    // The host can't depend on what the reference never wrote.
    for range in &want.unwritten {
        found.compared -= range.len() as u64;
        want.bytes[range.clone()].fill(0);
        got.bytes[range.clone()].fill(0);
    }
    let elements = want.elements.merge(&got.elements);
    for (_, bytes) in elements.spans(None).filter(|(element, _)| *element == Element::Padding) {
        got.bytes[bytes.clone()].copy_from_slice(&want.bytes[bytes]);
    }
    found.unwritten = left_unwritten(runs, &elements, &want, &mut got);
    if want.bytes != got.bytes {
        match_pointers(runs, &elements, &want, &mut got);
    }

    let mut sorted = BTreeMap::<Element, [Vec<u8>; 2]>::new();
    for (element, bytes) in elements.spans(rules.dtype) {
        let [wanted, found] = sorted.entry(element).or_default();
        wanted.extend_from_slice(&want.bytes[bytes.clone()]);
        found.extend_from_slice(&got.bytes[bytes]);
    }
    sorted.remove(&Element::Padding);
    for (element, bytes) in sorted {
        found.add(rules, element, &bytes);
    }
    if found.unwritten > 0 {
        found.error = 1.0;
    }
    found
}

impl Agreement {
    fn add(&mut self, rules: &Rules, element: Element, [want, got]: &[Vec<u8>; 2]) {
        let (dtype, name) = match element {
            Element::Number(dtype) => (dtype, dtype.name()),
            _ => (Dtype::U8, "bytes"),
        };
        let exact = Tolerance { bitwise: true, ..Tolerance::default() };
        let tolerance = if dtype.is_float() { &rules.tolerance } else { &exact };
        let shape = &[want.len() / dtype.size()];
        let [want, got] = [want, got].map(|bytes| TensorView { dtype, shape, bytes });
        let under =
            |tolerance| compare(want, got, tolerance).expect("they have one dtype and shape");
        let comparison = under(tolerance);
        if !comparison.passed() {
            let is_finite = comparison.nan_mismatches + comparison.infinity_mismatches == 0;
            let scaled = Tolerance { scale: Some(Scale::Buffer), ..Tolerance::default() };
            let error = match dtype.is_float() && is_finite {
                true => under(&scaled).max_ulp * dtype.ulp_at(1.0),
                false => 1.0,
            };
            self.error = self.error.max(error.clamp(f64::MIN_POSITIVE, 1.0));
            self.has_unknown_difference |= element == Element::Unknown;
        }
        let (name, tolerance) = (name.to_owned(), tolerance.describe(dtype));
        self.parts.push(BufferResult { name, dtype, tolerance, sampled_from: None, comparison });
    }
}

/// Counts the bytes that only the reference wrote. Any that neither wrote are made equal.
fn left_unwritten(runs: &Runs, elements: &Elements, want: &Data, got: &mut Data) -> u64 {
    if got.unwritten.is_empty() {
        return 0;
    }
    let mut is_owed = vec![true; want.bytes.len()];
    let padding = elements.spans(None).filter(|(element, _)| *element == Element::Padding);
    for range in padding.map(|(_, bytes)| bytes).chain(want.unwritten.iter().cloned()) {
        is_owed[range].fill(false);
    }
    let mut count = 0;
    for at in got.unwritten.iter().cloned().flatten().filter(|&at| is_owed[at]) {
        match !runs.both[0].emulated && want.bytes[at] == FRESH {
            true => got.bytes[at] = FRESH,
            false => count += 1,
        }
    }
    count
}

/// Makes two words equal if they point to the same place in twin allocations, or if each is an
/// address of the host's that no launch put there.
fn match_pointers(runs: &Runs, elements: &Elements, want: &Data, got: &mut Data) {
    let targets = runs.both.map(|run| {
        let mut targets = BTreeMap::<u64, Vec<usize>>::new();
        for (index, allocation) in run.record.allocations.iter().enumerate() {
            targets.entry(allocation.address).or_default().push(index);
        }
        targets
    });
    let target = |side: usize, word: u64| {
        let (base, allocations) = targets[side].range(..=word).next_back()?;
        let holds = |&index: &usize| word - base <= runs.both[side].record.allocations[index].size;
        Some((word - base, Vec::from_iter(allocations.iter().copied().filter(holds))))
    };
    let allocations = [&want.allocations, &got.allocations];
    let sent =
        LazyCell::new(|| [0, 1].map(|side| host_addresses(runs.both[side], allocations[side])));
    let is_number = |element| matches!(element, Element::Number(of) if of != Dtype::U64);
    for (element, bytes) in elements.spans(None).filter(|&(element, _)| !is_number(element)) {
        for at in (bytes.start.next_multiple_of(8)..bytes.end.saturating_sub(7)).step_by(8) {
            let word = |bytes: &[u8]| {
                bytes[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
            };
            let [wanted, found] = [word(&want.bytes), word(&got.bytes)];
            if wanted == found {
                continue;
            }
            let is_same = match target(0, wanted).zip(target(1, found)) {
                Some(((offset, wanted), (same, found))) if !wanted.is_empty() => {
                    let has_twin = |&want| found.iter().any(|&got| runs.are_twins([want, got]));
                    offset == same && wanted.iter().any(has_twin)
                }
                // Of a run that was not traced, it is only known that the word could be one.
                _ => match &*sent {
                    [None, None] if element != Element::Opaque => false,
                    sent => sent.iter().zip([wanted, found]).all(|(sent, word)| {
                        HOST_ADDRESSES.contains(&word)
                            && sent.as_ref().is_none_or(|sent| sent.contains(&word))
                    }),
                },
            };
            if is_same {
                got.bytes[at..at + 8].copy_from_slice(&wanted.to_le_bytes());
            }
        }
    }
}

/// The host's addresses in these allocations when a launch first reached each, if that was traced.
fn host_addresses(run: &Observed, allocations: &[usize]) -> Option<HashSet<u64>> {
    run.record.traced().next()?;
    let mut unseen = HashSet::<_>::from_iter(allocations);
    let buffers = run.record.launches.iter().flat_map(|launch| launch.buffers.iter().flatten());
    let firsts = buffers.filter(|buffer| unseen.remove(&buffer.allocation));
    let mut addresses = HashSet::new();
    for bytes in firsts.filter_map(|buffer| run.record.store.bytes(&buffer.before)) {
        let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        addresses.extend(words.filter(|word| HOST_ADDRESSES.contains(word)));
    }
    Some(addresses)
}
