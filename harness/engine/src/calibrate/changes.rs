//! Trying each harmless change on one backend.

use super::counterpart::{self, Judgement};
use crate::experiment::{self, Experiments, Gap, Margin, Outputs, RunConfig, Widths};
use indexmap::IndexMap;
use std::rc::Rc;
use warpdiff_hal::{Fault, Kind};
use warpdiff_results::Finding;
use warpdiff_worker::Backend;

/// How far each library function's result is moved: two good libraries are about this far apart.
const LIBRARY_ULP: i8 = 2;
const WIDTH: &str = "the order of another wave width";
const OTHER_BUILD: &str = "the other backend's build";

/// A harmless change, and the outputs without and with it.
pub struct HarmlessChange {
    pub name: &'static str,
    pub outputs: [Rc<Outputs>; 2],
}

pub struct Calibration<'a> {
    experiments: &'a Experiments<'a>,
    config: RunConfig<'a>,
    pub changes: Vec<HarmlessChange>,
    /// The changes that could not be tried, and why.
    failed: IndexMap<&'static str, Fault>,
    pub notes: Vec<Finding>,
}

impl<'a> Calibration<'a> {
    pub fn new(experiments: &'a Experiments<'a>, backend: &'a Backend) -> Self {
        let config = RunConfig::of(backend);
        Self { experiments, config, changes: vec![], failed: IndexMap::new(), notes: vec![] }
    }

    /// Counts what is harmless of the gap to `other`. Says whether that covers another wave width.
    pub fn try_other(&mut self, other: &Backend, recorded: usize) -> Result<bool, Fault> {
        let (experiments, name) = (self.experiments, other.name());
        let sides = [RunConfig::of(other), self.config.clone()];
        let Judgement { outputs, harmful } = counterpart::judge(experiments, &sides, recorded)?;
        experiments.note(format!("{OTHER_BUILD}, {name}"), experiments.gap(&sides[0], &sides[1]));
        if !harmful.is_empty() {
            let (cases, command) = match outputs {
                Some(_) => (" on some fresh cases", "fuzz"),
                None => ("", "explain"),
            };
            self.warn(&format!(
                "{name} differs by more than rounding{cases} ({}), so that is left out. \
                 `warpdiff {command}` says more",
                harmful.join(", ")
            ));
        }
        let Some(outputs) = outputs else { return Ok(false) };
        self.changes.push(HarmlessChange { name: OTHER_BUILD, outputs });
        Ok(other.device().warp_size != self.config.backend.device().warp_size)
    }

    /// Tries what can be changed in one build, and the width unless that `is_width_tried`.
    pub fn try_own(&mut self, plain: &Rc<Outputs>, is_width_tried: bool) {
        let (experiments, config) = (self.experiments, self.config.clone());
        let noise = experiments.spread(&config);
        for again in experiments.reruns(&config) {
            self.measure("a rerun", &config, &again);
        }
        let fuses = experiments.mode(&config).contracts;
        self.attempt(
            "contraction",
            &config,
            &config.overriding(|floats| floats.contraction = Some(!fuses)),
        );
        if !experiments.functions(&config).is_empty() {
            for nudge in [LIBRARY_ULP, -LIBRARY_ULP] {
                let nudged =
                    experiments.shared_library(&config).overriding(|floats| floats.nudge = nudge);
                self.attempt("another math library", &config, &nudged);
            }
        }
        let widths = Widths::open(experiments, &config, &config);
        match &widths {
            _ if is_width_tried => {}
            Ok(widths) => self.try_width(widths, noise),
            Err(fault) => self.fail_width(fault.clone()),
        }
        let bracket = widths.ok().filter(|_| experiments.has_oracle()).and_then(|widths| {
            let mut hosts = [&widths.cuda, &widths.wide].into_iter();
            let host = hosts.find(|host| host.target().side == config.backend.target().side)?;
            experiments.rounding_bracket(&RunConfig::of(host)).ok()
        });
        self.try_oracle(plain, bracket);
    }

    fn attempt(&mut self, name: &'static str, a: &RunConfig, b: &RunConfig) {
        self.experiments.note(name, self.experiments.gap(a, b));
        self.measure(name, a, b);
    }

    fn measure(&mut self, name: &'static str, a: &RunConfig, b: &RunConfig) {
        match (self.experiments.run(a), self.experiments.run(b)) {
            (Ok(a), Ok(b)) => self.changes.push(HarmlessChange { name, outputs: [a, b] }),
            (Err(fault), _) | (_, Err(fault)) => _ = self.failed.insert(name, fault),
        }
    }

    fn fail_width(&mut self, fault: Fault) {
        self.experiments.note(WIDTH, Err(fault.clone()));
        self.failed.insert(WIDTH, fault);
    }

    /// Names the changes that could not be tried, if there are any.
    pub fn failure(&self) -> Option<Fault> {
        let is_lost = self.failed.values().any(|fault| fault.kind == Kind::Unavailable);
        let kind = if is_lost { Kind::Unavailable } else { Kind::Unsupported };
        let names = Vec::from_iter(self.failed.keys().copied()).join(", ");
        (!self.failed.is_empty())
            .then(|| Fault::new(kind, format!("these experiments failed: {names}")))
    }

    /// Tries another order of summation, by changing the wave width. That counts as harmless only
    /// if the two widths differ by no more than rounding.
    fn try_width(&mut self, widths: &Widths, noise: Margin) {
        let mut judge = self.experiments.fresh();
        judge.noise = noise.times(8.0);
        let [narrow, wide] = [&widths.narrow, &widths.wide].map(RunConfig::of);
        match judge.only_rounding(&narrow, &wide) {
            Ok(true) => self.attempt(WIDTH, &narrow, &wide),
            Ok(false) => self.warn(
                "32 lanes and 64 differ by more than rounding, so that is left out. \
                 `warpdiff explain` says more",
            ),
            Err(fault) => self.fail_width(fault),
        }
    }

    /// Counts the kernel's distance from its oracle as harmless, if rounding can explain it.
    fn try_oracle(&mut self, plain: &Rc<Outputs>, bracket: Option<Margin>) {
        let truth = match self.experiments.truth(&self.config) {
            Some(Ok(truth)) => Rc::new(experiment::rounded(&truth, plain)),
            Some(Err(fault)) => {
                self.warn(&format!("the oracle failed: {fault}"));
                self.failed.insert("the oracle", fault);
                return;
            }
            None => return,
        };
        self.experiments.note("the oracle", Ok(Gap::between(&truth, plain, &Margin::default())));
        let moved = self
            .changes
            .iter()
            .map(|change| Margin::between(&change.outputs[0], &change.outputs[1]));
        let rounding = bracket.unwrap_or_else(|| Margin::last_digits(plain));
        let margin = moved.fold(rounding, |all, one| all.or(&one.finite()));
        let margin = margin.or(&Margin::for_floats(plain, |_| 1.0)).times(4.0);
        let beyond = Gap::between(&truth, plain, &margin);
        if beyond.is_none_in_value() {
            self.changes
                .push(HarmlessChange { name: "the oracle", outputs: [truth, plain.clone()] });
        } else {
            self.warn(
                "the kernel is further from its oracle than rounding can explain, so that is left \
                 out. One of the two is wrong, or the kernel approximates on purpose",
            );
        }
    }

    fn warn(&mut self, text: &str) {
        self.notes.push(Finding {
            subject: "note".into(),
            text: text.into(),
            ..Finding::default()
        });
    }
}
