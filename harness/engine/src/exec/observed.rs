//! What was seen of a program on one backend, and what two such runs have in common.

use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ffi::OsStr;
use warpdiff_hal::Place;
use warpdiff_numerics::Digest;
use warpdiff_runtime::record::{Allocation, Launch, Record};
use warpdiff_runtime::types::Types;

/// One run of a program.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    /// Where it ran.
    pub backend: String,
    /// Whether that is a simulator. A real GPU can't tell which bytes were never written.
    pub emulated: bool,
    /// Of the sources, unless the program was built already.
    pub sources: Option<Digest>,
    pub record: Record,
    pub types: Types,
}

impl Observed {
    /// An allocation, to follow "from" or "in".
    pub fn describe(&self, allocation: usize) -> String {
        match &self.record.allocations[allocation] {
            Allocation { symbol: Some(symbol), .. } => {
                format!("`{}`", warpdiff_image::readable(symbol))
            }
            Allocation { place: Some(place), .. } => match self.among_its_line(allocation) {
                (_, 1) => format!("the memory allocated at {place}"),
                (at, count) => format!("allocation {} of {count} at {place}", at + 1),
            },
            Allocation { size, .. } => format!("allocation {} ({size} bytes)", allocation + 1),
        }
    }

    /// The same in short, as `--ignore` takes it: its variable, or `main.cu:20`. Where one line makes
    /// several allocations, as in a helper, it is the line of this one's first copy.
    pub fn name(&self, allocation: usize) -> Option<String> {
        let Allocation { symbol, place, .. } = &self.record.allocations[allocation];
        let mut arrivals = self.record.arrivals.iter().filter(|it| it.allocation == allocation);
        let copy = arrivals.find_map(|arrival| arrival.place.as_ref());
        let place = copy.filter(|_| self.among_its_line(allocation).1 > 1).or(place.as_ref());
        let line = |at: &Place| Some(format!("{}:{}", at.file.file_name()?.display(), at.line));
        symbol.as_deref().map(warpdiff_image::readable).or_else(|| line(place?))
    }

    /// How many of the record's allocations an allocation's line made before it, and in all.
    fn among_its_line(&self, allocation: usize) -> (usize, usize) {
        let all = &self.record.allocations;
        let count = |some: &[Allocation]| {
            some.iter().filter(|it| it.place == all[allocation].place).count()
        };
        (count(&all[..allocation]), count(all))
    }

    /// The C++ name of a launch's kernel.
    pub fn kernel_name(&self, launch: &Launch) -> String {
        warpdiff_image::readable(&self.record.kernels[launch.kernel].lowered)
    }
}

/// A line, or a variable's name, that means the same in both runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site<'a> {
    Line(&'a OsStr, u32),
    Symbol(&'a str),
}

/// The reference's run, and the one under test.
pub struct Runs<'a> {
    pub both: [&'a Observed; 2],
    /// For each allocation of each, its site and how many came from there before it.
    identities: [Vec<(Option<Site<'a>>, usize)>; 2],
}

impl<'a> Runs<'a> {
    pub fn new(want: &'a Observed, got: &'a Observed) -> Self {
        let mut runs = Self { both: [want, got], identities: Default::default() };
        runs.identities = runs.both.map(|run| {
            let mut counts = HashMap::new();
            let identity = |allocation: &'a Allocation| {
                let symbol = allocation.symbol.as_deref().map(Site::Symbol);
                let site = symbol.or_else(|| runs.site(allocation.place.as_ref()));
                (site, *counts.entry(site).and_modify(|count| *count += 1).or_insert(0))
            };
            run.record.allocations.iter().map(identity).collect()
        });
        runs
    }

    /// A line, unless the two were built from different sources. The same sources may lie in
    /// different folders on two machines.
    pub fn site(&self, place: Option<&'a Place>) -> Option<Site<'a>> {
        let Place { file, line } = place?;
        match self.both.map(|run| run.sources) {
            [None, None] => Some(Site::Line(file.as_os_str(), *line)),
            [want, got] => {
                file.file_name().filter(|_| want == got).map(|name| Site::Line(name, *line))
            }
        }
    }

    /// Whether an allocation of each was made by the same step of the program, as far as is known.
    pub fn are_twins(&self, [want, got]: [usize; 2]) -> bool {
        self.identities[0][want] == self.identities[1][got]
    }

    /// What an allocation's twin has too, if its site is known.
    pub fn identity(&self, side: usize, allocation: usize) -> Option<(Site<'a>, usize)> {
        let (site, count) = self.identities[side][allocation];
        Some((site?, count))
    }
}
