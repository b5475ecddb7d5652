//! Running the same cases again with one thing changed: a compiler flag, the rounding mode, the
//! wave width or the order of blocks. `explain` and `calibrate` are built on this.

mod gap;
mod rounding;
mod width;

pub use gap::{Gap, Margin, largest, pairs};
pub use rounding::rounded;
pub use width::Widths;

use crate::Context;
use indexmap::IndexMap;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use warpdiff_cxx::arithmetic::{FloatMode, FloatOverrides, math_functions};
use warpdiff_cxx::sources;
use warpdiff_hal::{Fault, Kind, Place};
use warpdiff_numerics::Tensor;
use warpdiff_results::Experiment;
use warpdiff_suite::golden::Samples;
use warpdiff_suite::{Recipe, Target, Test};
use warpdiff_worker::{Backend, CaseRequest, Outcome, Platform, Stopped, Trial};

/// The most bytes of buffers in the cases of an experiment, unless one case has more.
const CASE_BYTES: usize = 16 << 20;
/// The most bytes of outputs that are kept for another look.
const KEPT_BYTES: usize = 256 << 20;
/// How many more times the cases run to show nondeterminism.
const RERUNS: u64 = 5;

/// Each output of one case.
pub type CaseOutputs = IndexMap<String, Tensor>;
/// Each output of each case.
pub type Outputs = Vec<CaseOutputs>;

type Kept = HashMap<(String, FloatOverrides, Trial), Result<Rc<Outputs>, Fault>>;

/// One way to run the cases: a backend, changes to the build, and changes to the run.
#[derive(Clone)]
pub struct RunConfig<'a> {
    pub backend: &'a Backend,
    pub overrides: FloatOverrides,
    pub trial: Trial,
}

impl<'a> RunConfig<'a> {
    /// As the spec has it.
    pub fn of(backend: &'a Backend) -> Self {
        Self { backend, overrides: FloatOverrides::default(), trial: Trial::default() }
    }

    pub fn overriding(&self, change: impl FnOnce(&mut FloatOverrides)) -> Self {
        let mut config = self.clone();
        change(&mut config.overrides);
        config
    }

    pub fn with_trial(&self, change: impl FnOnce(&mut Trial)) -> Self {
        let mut config = self.clone();
        change(&mut config.trial);
        config
    }

    /// On inputs whose sums are exact in any order: in f32, those of 65,536 products of two.
    pub fn summable(&self) -> Self {
        self.with_trial(|trial| trial.input_bits = Some(4))
    }

    pub fn name(&self) -> String {
        self.backend.name()
    }
}

/// A test and some of its cases, with the log of what has been tried on them.
pub struct Experiments<'a> {
    context: &'a Context,
    pub test: &'a Test,
    pub recipes: Vec<Recipe>,
    /// For each case, if the reference has only samples of some outputs: the elements to which every
    /// experiment's are cut down.
    pub samples: Vec<Samples>,
    /// How much the outputs change between identical runs. Smaller differences are ignored.
    pub noise: Margin,
    kept: RefCell<Kept>,
    kept_bytes: Cell<usize>,
    log: RefCell<Vec<Experiment>>,
}

/// The bytes of a case's buffers.
pub fn case_bytes(test: &Test, target: &Target, recipe: &Recipe) -> usize {
    crate::verdict::size(&test.buffers(target, recipe).unwrap_or_default())
}

/// The outputs whose bytes a worker sent.
pub fn received(outputs: IndexMap<String, Option<Tensor>>) -> CaseOutputs {
    outputs.into_iter().filter_map(|(name, tensor)| Some((name, tensor?))).collect()
}

/// Cuts each tensor that has a sample down to the same elements.
pub fn cut<'t>(tensors: impl IntoIterator<Item = (&'t String, &'t mut Tensor)>, samples: &Samples) {
    for (name, tensor) in tensors {
        if let Some(kept) = samples.get(name).and_then(|sample| sample.cut(tensor.view())) {
            *tensor = kept;
        }
    }
}

/// Keeps the first case, and as many of the others as fit an experiment.
pub fn keep_within_budget<T>(cases: &mut Vec<T>, bytes: impl Fn(&T) -> usize) {
    let mut total = None;
    cases.retain(|case| {
        let sum = total.unwrap_or(0) + bytes(case);
        (total.is_none() || sum <= CASE_BYTES).then(|| total = Some(sum)).is_some()
    });
}

impl<'a> Experiments<'a> {
    pub fn new(context: &'a Context, test: &'a Test, recipes: Vec<Recipe>) -> Self {
        Self {
            context,
            test,
            recipes,
            samples: Vec::new(),
            noise: Margin::default(),
            kept: RefCell::default(),
            kept_bytes: Cell::new(0),
            log: RefCell::default(),
        }
    }

    /// Experiments on the same cases, with a log of its own.
    pub fn fresh(&self) -> Self {
        let (recipes, samples) = (self.recipes.clone(), self.samples.clone());
        Self { samples, ..Self::new(self.context, self.test, recipes) }
    }

    /// Experiments on one of the cases.
    pub fn only(&self, case: usize) -> Self {
        self.among([case].into_iter())
    }

    /// Experiments on some of the cases.
    pub fn among(&self, cases: impl Iterator<Item = usize> + Clone) -> Self {
        let recipes = cases.clone().map(|case| self.recipes[case].clone()).collect();
        let samples = cases.filter_map(|case| self.samples.get(case).cloned()).collect();
        Self { samples, noise: self.noise.clone(), ..Self::new(self.context, self.test, recipes) }
    }

    /// A backend to stand in for another, if this machine has it.
    pub fn open(&self, platform: &Platform, variant: Option<&str>) -> Result<Backend, Fault> {
        Backend::open(&self.context.launcher_of(self.test), platform, variant)
            .map_err(|why| Fault::new(Kind::Unsupported, why.message))
    }

    /// The outputs of every case. They are cached, by the build that the configuration results in.
    pub fn run(&self, config: &RunConfig) -> Result<Rc<Outputs>, Fault> {
        let key = (config.name(), self.final_overrides(config)?, config.trial);
        if let Some(kept) = self.kept.borrow().get(&key) {
            return kept.clone();
        }
        let outputs = self.outcomes(config, |_| {}).map(|outcomes| {
            Rc::new(Vec::from_iter(outcomes.into_iter().map(|outcome| received(outcome.outputs))))
        });
        let tensors = outputs.iter().flat_map(|outputs| outputs.iter().flat_map(IndexMap::values));
        let bytes = tensors.map(|tensor| tensor.bytes.len()).sum::<usize>();
        if self.kept_bytes.replace(self.kept_bytes.get() + bytes) > KEPT_BYTES {
            self.kept.borrow_mut().clear();
            self.kept_bytes.set(bytes);
        }
        self.kept.borrow_mut().insert(key, outputs.clone());
        outputs
    }

    /// Whether a config is built from C++, and so can be built in other ways.
    pub fn has_source(&self, config: &RunConfig) -> bool {
        self.test.build(config.backend.target()).is_ok_and(|build| !build.is_prebuilt())
    }

    pub fn has_oracle(&self) -> bool {
        self.test.host.as_ref().is_some_and(|host| host.oracle.is_some())
    }

    /// What the spec's oracle gives, if it has one.
    pub fn truth(&self, config: &RunConfig) -> Option<Result<Outputs, Fault>> {
        self.has_oracle().then_some(())?;
        let outcomes = self.outcomes(config, |request| request.oracle = true);
        Some(outcomes.map(|outcomes| outcomes.into_iter().map(|outcome| outcome.truth).collect()))
    }

    /// The first case's kernels, in order, and where the spec launches them.
    pub fn launches(&self, config: &RunConfig) -> Result<Vec<(String, Place)>, Fault> {
        let outcomes =
            self.outcomes(&config.with_trial(|trial| trial.launches = Some(0)), |_| {})?;
        Ok(outcomes.into_iter().next().unwrap_or_default().launches)
    }

    /// Runs every case, with whatever more `ask` puts in its request. An interruption fails every
    /// experiment at once, and the caller then drops the result.
    pub fn outcomes(
        &self,
        config: &RunConfig,
        ask: impl Fn(&mut CaseRequest),
    ) -> Result<Vec<Outcome>, Fault> {
        let request = |recipe: &Recipe| CaseRequest {
            trial: Some(config.trial),
            ..CaseRequest::new(recipe.clone())
        };
        let (mut requests, mut outcomes) =
            (Vec::from_iter(self.recipes.iter().map(request)), vec![]);
        requests.iter_mut().for_each(ask);
        let oracle = requests.iter().any(|request| request.oracle);
        let ran = (config.backend.prepare_with(self.test, oracle, &config.overrides))
            .and_then(|prepared| prepared.run(&requests, |_, outcome| outcomes.push(outcome)));
        match ran {
            Ok(()) => {}
            Err(Stopped::Fault(fault)) => return Err(fault),
            Err(Stopped::Interrupted) => return Err(Fault::new(Kind::Crash, "interrupted")),
        }
        for (Outcome { outputs, truth, .. }, samples) in outcomes.iter_mut().zip(&self.samples) {
            let received = outputs.iter_mut().filter_map(|(name, got)| Some((name, got.as_mut()?)));
            cut(received.chain(truth), samples);
        }
        let fault = outcomes.iter().flat_map(|outcome| &outcome.faults).next().cloned();
        fault.map_or(Ok(outcomes), Err)
    }

    fn final_overrides(&self, config: &RunConfig) -> Result<FloatOverrides, Fault> {
        let target = config.backend.target();
        Ok(config.overrides.settled(target.side, &self.test.build(target)?.flags))
    }

    /// How a config does its arithmetic.
    pub fn mode(&self, config: &RunConfig) -> FloatMode {
        FloatMode::of(
            &self.final_overrides(config).ok().and_then(|floats| floats.flags).unwrap_or_default(),
        )
    }

    /// Whether two configs come to the same run.
    pub fn same(&self, a: &RunConfig, b: &RunConfig) -> bool {
        (a.name(), self.final_overrides(a), a.trial) == (b.name(), self.final_overrides(b), b.trial)
    }

    /// The library functions that the source names.
    pub fn functions(&self, config: &RunConfig) -> BTreeSet<String> {
        let Ok(build) = self.test.build(config.backend.target()) else { return BTreeSet::new() };
        sources::gather(&build.source, &build.include, &build.defines)
            .map(|sources| math_functions(&build, &sources))
            .unwrap_or_default()
    }

    /// The gap beyond the noise.
    pub fn gap(&self, a: &RunConfig, b: &RunConfig) -> Result<Gap, Fault> {
        Ok(Gap::between(&self.run(a)?, &self.run(b)?, &self.noise))
    }

    /// Logs an experiment, and gives its gap if it could be carried out.
    pub fn note(&self, change: impl Into<String>, gap: Result<Gap, Fault>) -> Option<Gap> {
        self.log.borrow_mut().push(match &gap {
            Ok(gap) => gap.experiment(change),
            Err(fault) => Experiment {
                change: change.into(),
                failed: Some(fault.to_string()),
                ..Experiment::default()
            },
        });
        gap.ok()
    }

    /// The same config in other orders of blocks and warps, or on a GPU simply again.
    pub fn reruns<'b>(&self, config: &RunConfig<'b>) -> Vec<RunConfig<'b>> {
        (1..=RERUNS).map(|schedule| config.with_trial(|trial| trial.schedule = schedule)).collect()
    }

    /// How far the outputs move between runs. It is logged.
    pub fn spread(&self, config: &RunConfig) -> Margin {
        let mut spread = Margin::default();
        let widest = self.reruns(config).iter().try_fold(Gap::default(), |widest, again| {
            let (first, again) = (self.run(config)?, self.run(again)?);
            spread = Margin::between(&first, &again).or(&spread);
            let gap = Gap::between(&first, &again, &Margin::default());
            Ok(if gap.differing >= widest.differing { gap } else { widest })
        });
        let how = if config.backend.device().emulated { ", blocks in other orders" } else { "" };
        self.note(format!("{} against itself, {RERUNS} reruns{how}", config.name()), widest);
        spread
    }

    /// The experiments so far.
    pub fn into_log(self) -> Vec<Experiment> {
        self.log.into_inner()
    }
}
