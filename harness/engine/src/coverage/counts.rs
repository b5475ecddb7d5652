//! The probes of one build, and how many cases have reached each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use warpdiff_cxx::probes::{self, Probe};
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, Fault, Place, Sources, shown_path};
use warpdiff_results::{Coverage, CoveredFile};
use warpdiff_worker::Backend;

#[derive(Default)]
pub struct Counts {
    probes: Vec<Probe>,
    cases: Vec<AtomicU64>,
    /// The files as the user wrote them.
    texts: HashMap<PathBuf, String>,
}

impl Counts {
    /// Puts probes into C++ sources.
    pub fn probing(build: &mut Build, units: &mut [Sources]) -> Self {
        let files = units.iter().flat_map(|unit| &unit.files);
        let texts = files.map(|file| (file.path.clone(), file.text.clone())).collect();
        Self::new(probes::insert(build, units), texts)
    }

    /// For the probes that a toolchain has put in.
    pub fn at(places: &[Place]) -> Result<Self, Fault> {
        let read = |path: &PathBuf| {
            let mut snapshot = sources::gather(path, &[], &Default::default())?;
            Ok((path.clone(), snapshot.files.swap_remove(0).text))
        };
        let paths: HashSet<_> = places.iter().map(|place| &place.file).collect();
        let texts = paths.into_iter().map(read).collect::<Result<_, Fault>>()?;
        let probe = |place: &Place| Probe { place: place.clone(), doubtful_function: None };
        Ok(Self::new(places.iter().map(probe).collect(), texts))
    }

    fn new(probes: Vec<Probe>, texts: HashMap<PathBuf, String>) -> Self {
        Self { cases: probes.iter().map(|_| AtomicU64::new(0)).collect(), probes, texts }
    }

    /// See [`warpdiff_hal::Module::probes`].
    pub fn places(&self) -> Vec<Place> {
        self.probes.iter().map(|probe| probe.place.clone()).collect()
    }

    /// Counts a case that has reached these probes.
    pub fn add_case(&self, reached: &[usize]) {
        for cases in reached.iter().filter_map(|&index| self.cases.get(index)) {
            cases.fetch_add(1, Relaxed);
        }
    }

    pub fn coverage(mut self, backend: &Backend) -> Coverage {
        let cases = self.cases.into_iter().map(AtomicU64::into_inner);
        let counted = Vec::from_iter(self.probes.into_iter().zip(cases));
        let reached = counted.iter().filter(|(_, cases)| *cases > 0);
        let entered: HashSet<_> =
            reached.filter_map(|(probe, _)| probe.doubtful_function).collect();
        let mut files = BTreeMap::new();
        for (Probe { place, doubtful_function }, cases) in counted {
            if doubtful_function.is_none_or(|function| entered.contains(&function)) {
                let file = files.entry(shown_path(&place.file)).or_insert_with(|| CoveredFile {
                    text: self.texts.remove(&place.file).unwrap_or_default(),
                    lines: BTreeMap::new(),
                });
                let counts = BTreeMap::from_iter((cases > 0).then(|| (backend.name(), cases)));
                file.lines.entry(place.line).or_default().0.push(counts);
            }
        }
        Coverage { backends: [(backend.name(), backend.target().side)].into(), files }
    }
}
