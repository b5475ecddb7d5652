//! Running both sides in simulators, and following outputs that differ back to where they part.

use super::elements::{self, Pick};
use crate::experiment::{Experiments, Gap, Margin, Outputs, RunConfig};
use std::cell::RefCell;
use std::rc::Rc;
use warpdiff_hal::{Fault, Kind, Side};
use warpdiff_suite::Params;
use warpdiff_trace::{Divergence, Element, Graph, compare};
use warpdiff_worker::{Backend, BackendName, BackendSelector, Platform};

/// A place where two builds part, behind one element of one case.
#[derive(Clone)]
pub struct Parting {
    pub divergence: Divergence,
    /// `y[3, 17]`.
    pub element: String,
    /// See [`Pick::distance`].
    pub distance: f64,
    pub params: Params,
}

/// What was found behind the elements that were followed.
#[derive(Default)]
pub struct Traced {
    pub partings: Vec<Parting>,
    /// Whether the worst elements were among them, and each was followed to its end.
    pub is_complete: bool,
}

/// A simulator for each of two backends.
pub struct Tracer<'a> {
    pub experiments: &'a Experiments<'a>,
    /// The same cases, whose outputs are not cut down to a golden's samples.
    whole: Experiments<'a>,
    /// `None` for a backend that is a simulator.
    stand_ins: [Option<Backend>; 2],
    /// What each pair of outputs has led to.
    known: RefCell<Vec<([RunConfig<'a>; 2], Rc<Traced>)>>,
}

/// The simulator that is most like a backend.
fn simulator_like(backend: &Backend) -> Option<Platform> {
    let (target, arch) = (backend.target(), &backend.device().arch);
    let usual = match (target.side, target.warp_size) {
        (Side::Hip, 32) => "sim:gfx1100".to_owned(),
        (side, _) => Platform::simulator_of(side).to_string(),
    };
    let own = format!("sim:{}", arch.split(':').next().unwrap_or_default());
    [own, usual].into_iter().find_map(|name| match name.parse::<BackendName>().ok()?.selector {
        BackendSelector::Platform(platform @ Platform::Sim(_)) => Some(platform),
        _ => None,
    })
}

impl<'a> Tracer<'a> {
    /// Fails if a side has no simulator on this machine.
    pub fn open(experiments: &'a Experiments<'a>, sides: &[RunConfig; 2]) -> Result<Self, Fault> {
        let open = |backend: &Backend| {
            let none =
                || Fault::new(Kind::Unsupported, format!("{} has no simulator", backend.name()));
            let platform = simulator_like(backend).ok_or_else(none)?;
            let is_one =
                backend.device().emulated && backend.name().starts_with(&platform.to_string());
            (!is_one)
                .then(|| experiments.open(&platform, backend.target().variant.as_deref()))
                .transpose()
        };
        let stand_ins = [open(sides[0].backend)?, open(sides[1].backend)?];
        let mut whole = experiments.fresh();
        whole.samples.clear();
        Ok(Self { experiments, whole, stand_ins, known: RefCell::default() })
    }

    /// The name of the simulator that runs a side.
    pub fn name(&self, nth: usize, side: &RunConfig) -> String {
        self.stand_ins[nth].as_ref().map_or(side.name(), Backend::name)
    }

    /// Where two configurations of the two backends part. It is empty if that can't be found out.
    pub fn trace(&self, sides: &[RunConfig<'a>; 2]) -> Rc<Traced> {
        let is_same = |known: &[RunConfig; 2]| {
            (0..2).all(|nth| self.experiments.same(&known[nth], &sides[nth]))
        };
        if let Some((_, traced)) = self.known.borrow().iter().find(|(known, _)| is_same(known)) {
            return traced.clone();
        }
        let traced = Rc::new(self.follow(sides).unwrap_or_else(|fault| {
            self.experiments.note("following the values in the simulators", Err(fault));
            Traced::default()
        }));
        self.known.borrow_mut().push((sides.clone(), traced.clone()));
        traced
    }

    fn follow(&self, sides: &[RunConfig; 2]) -> Result<Traced, Fault> {
        let simulated = [0, 1].map(|nth| RunConfig {
            backend: self.stand_ins[nth].as_ref().unwrap_or(sides[nth].backend),
            ..sides[nth].clone()
        });
        let is_sampled = self.experiments.samples.iter().any(|samples| !samples.is_empty());
        let experiments = if is_sampled { &self.whole } else { self.experiments };
        let run =
            |[a, b]: &[RunConfig; 2]| Ok::<_, Fault>([experiments.run(a)?, experiments.run(b)?]);
        let (real, imitated) = (run(sides)?, run(&simulated)?);
        let mut traced = Traced { is_complete: true, ..Traced::default() };
        for (case, picks) in elements::pick(&real[0], &real[1]) {
            // A simulator speaks for a GPU only in the elements where it has that GPU's bits.
            let is_imitated = |pick: &Pick| {
                (0..2).all(|nth| pick.value(&real[nth][case]) == pick.value(&imitated[nth][case]))
            };
            traced.is_complete &= picks.iter().all(is_imitated);
            let picks = Vec::from_iter(picks.into_iter().filter(is_imitated));
            if picks.is_empty() {
                self.note_unlike(sides, &simulated, [&real, &imitated]);
                continue;
            }
            let elements = Vec::from_iter(picks.iter().map(|pick| pick.element.clone()));
            let follow = |nth: usize| graph(experiments, &simulated[nth], case, &elements);
            let graphs = [follow(0)?, follow(1)?];
            // The spec's `normalize` may have moved the elements.
            let is_in_place = (0..2).all(|nth| {
                graphs[nth]
                    .outputs()
                    .zip(&picks)
                    .all(|(got, pick)| Some(got) == pick.value(&real[nth][case]))
            });
            let found = compare(graphs.each_ref());
            traced.is_complete &= found.is_complete && is_in_place && !found.divergences.is_empty();
            traced.partings.extend(found.divergences.into_iter().map(|divergence| Parting {
                element: picks[divergence.output].label.clone(),
                distance: picks[divergence.output].distance,
                params: experiments.recipes[case].params.clone(),
                divergence,
            }));
        }
        Ok(traced)
    }

    fn note_unlike(
        &self,
        sides: &[RunConfig; 2],
        simulated: &[RunConfig; 2],
        [real, imitated]: [&[Rc<Outputs>; 2]; 2],
    ) {
        for nth in (0..2).filter(|&nth| self.stand_ins[nth].is_some()) {
            let what = format!(
                "{} against {}, to follow its values",
                sides[nth].name(),
                simulated[nth].name()
            );
            self.experiments
                .note(what, Ok(Gap::between(&real[nth], &imitated[nth], &Margin::default())));
        }
    }
}

fn graph(
    experiments: &Experiments,
    config: &RunConfig,
    case: usize,
    elements: &[Element],
) -> Result<Graph, Fault> {
    let outcomes =
        experiments.only(case).outcomes(config, |request| request.follow = elements.into())?;
    Ok(outcomes.into_iter().find_map(|outcome| outcome.graph).unwrap_or_default())
}
