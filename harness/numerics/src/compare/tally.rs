//! Summing up the judgements of many elements.

use super::bounds::{Bounds, flag};
use super::scan::BLOCK;
use super::shortcut::Steps;
use super::survey::Surveyor;
use super::{Comparison, Element, Histogram};
use multiversion::multiversion;

/// For an error of 0, and of up to 2^0, 2^1 … 2^64.
const BUCKETS: usize = 66;
/// Partial sums that are kept apart. The compiler may not reorder one sum to vectorise it.
const LANES: usize = 32;

/// An element, and how bad it is.
#[derive(Clone, Copy, Default)]
struct Ranked {
    /// Greater is worse; 0 is no element.
    rank: u64,
    index: usize,
}

impl Ranked {
    /// Keeps the worse of this element and a later one.
    fn challenge(&mut self, later: Self) {
        if later.rank > self.rank {
            *self = later;
        }
    }

    /// The same, but looks for the later element only if it is worse.
    #[inline(always)]
    fn challenge_with(&mut self, rank: u64, index: impl FnOnce() -> usize) {
        if rank > self.rank {
            *self = Self { rank, index: index() };
        }
    }

    fn index(self) -> Option<usize> {
        (self.rank != 0).then_some(self.index)
    }
}

/// The rank of an element that is over the bound.
#[inline(always)]
pub(super) fn rank_of(error: f64, flags: u8) -> u64 {
    // The top bit, which no error's size has, and under it NAN above INFINITY.
    let special = u64::from(flags & (flag::NAN | flag::INFINITY));
    if special == 0 { error.abs().to_bits() + 1 } else { (1 << 63) | special }
}

/// Where in a block the first element is that is at least so many steps out.
fn place_of(steps: &Steps, least: u32) -> usize {
    steps.each.iter().take_while(|&&steps| steps < least).count()
}

/// The elements that have some flag.
#[derive(Clone, Copy, Default)]
struct Offenders {
    count: u64,
    first: Option<usize>,
    worst: Ranked,
}

impl Offenders {
    #[inline(always)]
    fn add(&mut self, flag: u8, start: usize, errors: &[f64], flags: &[u8]) {
        let found = count(flags, |flags| flags & flag != 0);
        if found == 0 {
            return;
        }
        self.count += found;
        self.first = self.first.or_else(|| Some(start + flags.iter().position(|f| f & flag != 0)?));
        let ranks = errors
            .iter()
            .zip(flags)
            .map(|(&error, &flags)| if flags & flag == 0 { 0 } else { rank_of(error, flags) });
        let rank = ranks.clone().fold(0, u64::max);
        self.worst.challenge_with(rank, || start + ranks.take_while(|&other| other < rank).count());
    }

    #[inline(always)]
    fn add_steps(&mut self, limit: u64, start: usize, steps: &Steps) {
        let found = steps.count_over(limit);
        if found == 0 {
            return;
        }
        self.count += found;
        self.first.get_or_insert_with(|| start + place_of(steps, limit as u32 + 1));
        let rank = rank_of(steps.greatest.into(), 0);
        self.worst.challenge_with(rank, || start + place_of(steps, steps.greatest));
    }

    fn append(&mut self, later: Self) {
        self.count += later.count;
        self.first = self.first.or(later.first);
        self.worst.challenge(later.worst);
    }
}

/// What has been found in a stretch of elements.
pub(super) struct Tally {
    pub surveyor: Option<Box<Surveyor>>,
    elements: u64,
    identical: u64,
    nan: u64,
    infinity: u64,
    sum: f64,
    histogram: [u64; BUCKETS],
    /// Ranked by the bits of the error's size.
    greatest: Ranked,
    over: Offenders,
    far: Offenders,
}

impl Tally {
    /// With the tensors' shape, it surveys them too.
    pub fn new(survey: Option<&[usize]>) -> Self {
        Self {
            surveyor: survey.map(|shape| Box::new(Surveyor::new(shape))),
            elements: 0,
            identical: 0,
            nan: 0,
            infinity: 0,
            sum: 0.0,
            histogram: [0; BUCKETS],
            greatest: Ranked::default(),
            over: Offenders::default(),
            far: Offenders::default(),
        }
    }

    /// Adds the judgements of a block that begins at the flat index `start`.
    pub fn add(&mut self, start: usize, errors: &[f64], flags: &[u8]) {
        add_block(self, start, errors, flags);
        self.surveyor.iter_mut().for_each(|surveyor| surveyor.add(start, errors, flags));
    }

    /// How many elements so far have other bits.
    pub fn differing(&self) -> u64 {
        self.elements - self.identical
    }

    /// The flat indices of all the elements that the result may show.
    pub fn suspects(&self) -> impl Iterator<Item = usize> {
        let offenders = [self.over, self.far].map(|found| [found.first, found.worst.index()]);
        let surveyed = self.surveyor.iter().flat_map(|surveyor| surveyor.suspects());
        offenders.into_iter().flatten().chain([self.greatest.index()]).flatten().chain(surveyed)
    }

    /// Adds elements with the same bits, of which `special` are NaN or infinite.
    pub fn add_identical(&mut self, elements: u64, special: u64) {
        self.elements += elements;
        self.identical += elements;
        self.histogram[0] += elements - special;
    }

    /// Adds a block that its steps alone decide.
    #[inline(always)]
    pub fn add_steps(&mut self, start: usize, steps: &Steps, bounds: &Bounds) {
        if let Some(surveyor) = &mut self.surveyor {
            surveyor.add_steps(start, steps, bounds.limit.steps);
        }
        self.elements += steps.each.len() as u64;
        self.identical += u64::from(steps.identical);
        self.sum += f64::from(steps.signed_sum);
        let rank = f64::from(steps.greatest).to_bits();
        self.greatest.challenge_with(rank, || start + place_of(steps, steps.greatest));
        self.over.add_steps(bounds.limit.steps, start, steps);
        self.far.add_steps(bounds.limit.steps.max(bounds.outlier.steps), start, steps);

        let (mut left, mut upper_bound) = (steps.each.len() as u64, 0);
        for bucket in &mut self.histogram[..=usize::from(bucket_of(steps.greatest.into()))] {
            let over = steps.count_over(upper_bound);
            *bucket += left - over;
            (left, upper_bound) = (over, (2 * upper_bound).max(1));
        }
    }

    /// Adds the tally of the next stretch.
    pub fn append(&mut self, later: Self) {
        if let Some((surveyor, later)) = self.surveyor.as_mut().zip(later.surveyor) {
            surveyor.append(*later);
        }
        self.elements += later.elements;
        self.identical += later.identical;
        self.nan += later.nan;
        self.infinity += later.infinity;
        self.sum += later.sum;
        for (count, more) in self.histogram.iter_mut().zip(later.histogram) {
            *count += more;
        }
        self.greatest.challenge(later.greatest);
        self.over.append(later.over);
        self.far.append(later.far);
    }

    /// The result, where `share` of the elements may be outliers.
    pub fn finish(
        self,
        shape: &[usize],
        share: f64,
        element: impl Fn(usize) -> Element,
    ) -> Comparison {
        // A quotient, since 29 / 100 is 0.29 where 0.29 * 100 is less than 29.
        let outliers = (self.over.count - self.far.count) as f64 / self.elements as f64;
        let failed = if outliers <= share { self.far } else { self.over };
        let surveyor = self.surveyor.filter(|_| self.identical < self.elements);
        let measured: u64 = self.histogram.iter().sum();
        let used = self.histogram.iter().rposition(|&count| count != 0).map_or(0, |last| last + 1);
        Comparison {
            elements: self.elements,
            mismatches: failed.count,
            identical: self.identical,
            max_ulp: f64::from_bits(self.greatest.rank),
            mean_signed_ulp: self.sum / measured.max(1) as f64,
            nan_mismatches: self.nan,
            infinity_mismatches: self.infinity,
            histogram: Histogram(self.histogram[..used].to_vec()),
            worst: failed.worst.index().or(self.greatest.index()).map(&element),
            first: failed.first.map(&element),
            survey: surveyor.map(|surveyor| Box::new(surveyor.finish(shape, &element))),
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_block(tally: &mut Tally, start: usize, errors: &[f64], flags: &[u8]) {
    let flagged = |flag: u8| count(flags, |flags| flags & flag != 0);
    tally.elements += flags.len() as u64;
    tally.identical += flagged(flag::IDENTICAL);
    tally.nan += flagged(flag::NAN);
    tally.infinity += flagged(flag::INFINITY);
    tally.over.add(flag::OVER, start, errors, flags);
    tally.far.add(flag::FAR, start, errors, flags);
    tally.sum += sum(errors);

    let mut buckets = [0; BLOCK];
    let mut rank = 0;
    for (bucket, error) in buckets.iter_mut().zip(errors) {
        rank = rank.max(error.abs().to_bits());
        *bucket = bucket_of(error.abs());
    }
    let before = errors.iter().take_while(|error| error.abs().to_bits() < rank);
    tally.greatest.challenge_with(rank, || start + before.count());
    // A pass for each bucket compares 64 bytes at a time; one pass would count them singly.
    for bucket in 0..=bucket_of(f64::from_bits(rank)) {
        tally.histogram[usize::from(bucket)] += count(&buckets[..errors.len()], |b| b == bucket);
    }
    tally.histogram[0] -= flagged(flag::UNMEASURED);
}

#[inline(always)]
pub(super) fn bucket_of(error: f64) -> u8 {
    const MANTISSA: u32 = f64::MANTISSA_DIGITS - 1;
    let past_one = error.to_bits().saturating_sub(1f64.to_bits());
    let log2_rounded_up = (past_one + ((1 << MANTISSA) - 1)) >> MANTISSA;
    (log2_rounded_up + u64::from(error != 0.0)) as u8
}

/// Counts in 16 bits, which hold a block and are many to a register.
#[inline(always)]
fn count(bytes: &[u8], matches: impl Fn(u8) -> bool) -> u64 {
    bytes.iter().fold(0u16, |count, &byte| count.wrapping_add(matches(byte).into())).into()
}

#[inline(always)]
fn sum(errors: &[f64]) -> f64 {
    let mut lanes = [0.0; LANES];
    let (groups, rest) = errors.as_chunks::<LANES>();
    for group in groups {
        for (lane, error) in lanes.iter_mut().zip(group) {
            *lane += error;
        }
    }
    lanes.iter().chain(rest).sum()
}
