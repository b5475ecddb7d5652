//! Running a test's cases on a backend, and comparing their outputs with the expected ones.

use crate::Context;
use crate::vacuity::Vacuity;
use crate::verdict::{CaseResult, Verdict};
use indexmap::IndexMap;
use warpdiff_numerics::{Digest, Tensor, TensorView, Tolerance, compare, compare_and_survey};
use warpdiff_suite::golden::{Provenance, Samples};
use warpdiff_suite::{Recipe, Test};
use warpdiff_worker::{Backend, CaseRequest, Findings, Outcome, Prepared, Stopped, oracle};

/// A test, compiled for a backend.
pub struct CompiledTest<'a> {
    pub backend: &'a Backend,
    pub prepared: Prepared<'a>,
}

impl<'a> CompiledTest<'a> {
    pub fn new(backend: &'a Backend, test: &Test) -> Result<Self, Stopped> {
        Ok(Self { backend, prepared: backend.prepare(test, false)? })
    }

    pub fn outcome(&self, request: CaseRequest) -> Result<Outcome, Stopped> {
        let mut only = Outcome::default();
        self.prepared.run(&[request], |_, outcome| only = outcome)?;
        Ok(only)
    }

    /// What a golden records of the backend and the build that gave its outputs.
    pub fn provenance(&self) -> Provenance {
        let Self { backend, prepared } = self;
        let device = backend.device();
        Provenance {
            backend: backend.name(),
            emulated: device.emulated,
            device: device.name.clone(),
            arch: device.arch.clone(),
            driver: device.driver.clone(),
            compiler: prepared.compiler().to_owned(),
            flags: prepared.build.flags.clone(),
            defines: prepared.build.defines.clone(),
            source: prepared.source_digest,
        }
    }
}

/// Something that runs a batch of one test's cases on one backend.
pub trait RunCases {
    fn backend(&self) -> &Backend;
    /// The outcomes of the cases, or of as many of the first as could be run.
    fn outcomes(&self, requests: &[CaseRequest]) -> Result<Vec<Outcome>, Stopped>;
}

impl RunCases for CompiledTest<'_> {
    fn backend(&self) -> &Backend {
        self.backend
    }

    fn outcomes(&self, requests: &[CaseRequest]) -> Result<Vec<Outcome>, Stopped> {
        self.prepared.run_batched(requests)
    }
}

/// A reference backend, in words.
pub fn describe(backend: &Backend, test: &Test) -> String {
    if backend.target().is_oracle() {
        return oracle::TITLE.into();
    }
    describe_build(backend, &backend.compiler_for(test))
}

/// The same, for what this compiler built.
pub fn describe_build(backend: &Backend, compiler: &str) -> String {
    let device = backend.device();
    let place = if device.emulated { "(emulated)".into() } else { format!("on {}", device.name) };
    format!("from {} {place}, {compiler}", backend.name())
}

/// What a case should give.
#[derive(Clone)]
pub struct Expected {
    pub inputs: IndexMap<String, Digest>,
    pub outputs: IndexMap<String, Tensor>,
    /// Those of the outputs that are only samples.
    pub samples: Samples,
}

impl Expected {
    /// Takes the outputs out of an outcome, unless it had a fault, which makes them untrustworthy.
    pub fn take(outcome: &mut Outcome) -> Option<Self> {
        let inputs = outcome.inputs.take().filter(|_| outcome.faults.is_empty())?;
        let outputs = outcome.outputs.drain(..).map(|(name, tensor)| Some((name, tensor?)));
        Some(Self { inputs, outputs: outputs.collect::<Option<_>>()?, samples: Samples::new() })
    }
}

/// Runs one test's cases, and compares their outputs under the spec's tolerances.
pub struct Comparator<'a> {
    pub context: &'a Context,
    pub test: &'a Test,
    /// Whether the tolerances are set aside.
    pub bitwise: bool,
    /// Whether differences within tolerance are surveyed too, for a report to show.
    pub surveys: bool,
    /// Whether the expected values may come from approximate instructions.
    pub doubts_reference: bool,
    pub vacuity: Vacuity,
}

impl<'a> Comparator<'a> {
    pub fn new(context: &'a Context, test: &'a Test, bitwise: bool) -> Self {
        Self {
            context,
            test,
            bitwise,
            surveys: true,
            doubts_reference: false,
            vacuity: Vacuity::default(),
        }
    }

    /// See [`CaseResult::recipe`].
    pub fn recipe_of(&self, result: &CaseResult, case: &Recipe) -> Option<Recipe> {
        let is_doubtful = self.doubts_reference || !result.approximations.is_empty();
        (is_doubtful || result.kind().is_some()).then(|| case.clone())
    }

    /// Runs cases on the reference backend. Gives the faults of each, and its outputs for the other
    /// backends to match.
    pub fn run_reference(
        &self,
        compiled: &impl RunCases,
        cases: &[Recipe],
    ) -> Result<(Vec<CaseResult>, Vec<Option<Expected>>), Stopped> {
        let requests: Vec<_> = cases.iter().map(|case| self.context.request(case)).collect();
        let outcomes = compiled.outcomes(&requests)?.into_iter().zip(cases);
        let judged = outcomes.map(|(mut outcome, case)| {
            let expected = Expected::take(&mut outcome);
            (self.judge(compiled.backend(), case, outcome, None), expected)
        });
        Ok(judged.unzip())
    }

    /// Runs cases, and compares each with its entry in `expected`, if it has one. The worker does
    /// not send an output whose digest is the expected one.
    pub fn run_against(
        &self,
        compiled: &impl RunCases,
        cases: &[Recipe],
        expected: &[Option<Expected>],
    ) -> Result<Vec<CaseResult>, Stopped> {
        let wanted = |at: usize| Some(&expected.get(at)?.as_ref()?.outputs);
        let request = |(at, case)| {
            let outputs = wanted(at).into_iter().flatten();
            let known = outputs.map(|(name, want)| (name.clone(), Digest::of(&want.bytes)));
            CaseRequest { known: known.collect(), ..self.context.request(case) }
        };
        let requests: Vec<_> = cases.iter().enumerate().map(request).collect();
        let outcomes = compiled.outcomes(&requests)?.into_iter().enumerate();
        let judge = |(at, outcome)| self.judge(compiled.backend(), &cases[at], outcome, wanted(at));
        Ok(outcomes.map(judge).collect())
    }

    /// A case's faults, and the comparison of each output that it has with the one in `wanted`.
    pub fn judge(
        &self,
        backend: &Backend,
        case: &Recipe,
        outcome: Outcome,
        wanted: Option<&IndexMap<String, Tensor>>,
    ) -> CaseResult {
        // An error here needs no handling: the worker hit it too, and reported it as a fault.
        let buffers = self.test.buffers(backend.target(), case).unwrap_or_default();
        let mut case_result =
            CaseResult::new(&case.params, &buffers, outcome.faults, outcome.printed);
        case_result.approximations = outcome.approximations;
        case_result.warnings = outcome.warnings;
        for buffer in &buffers {
            let want = wanted.and_then(|wanted| wanted.get(&buffer.name));
            let Some((want, got)) = want.zip(outcome.outputs.get(&buffer.name)) else { continue };
            // An output that the worker did not send has the expected bytes. They are compared all
            // the same, since this backend's FP8 flavour may read them as other values.
            let same = TensorView { dtype: buffer.dtype, ..want.view() };
            let got = got.as_ref().map_or(same, Tensor::view);
            let tolerance = Tolerance { bitwise: self.bitwise, ..buffer.tolerance.clone() };
            let input = outcome.inputs.as_ref().and_then(|inputs| inputs.get(&buffer.name));
            self.vacuity.observe(&buffer.name, input, want.view(), &tolerance);
            let compare = if self.surveys { compare_and_survey } else { compare };
            case_result.compared(buffer, &tolerance, compare(want.view(), got, &tolerance));
        }
        case_result.recipe = self.recipe_of(&case_result, case);
        case_result
    }

    /// The result of a case on each of some builds that one worker has compared with the first.
    pub fn judge_findings(
        &self,
        builds: &[&CompiledTest],
        case: &Recipe,
        findings: Findings,
    ) -> Vec<CaseResult> {
        let comparisons = [Vec::new()].into_iter().chain(findings.comparisons);
        let judge = |(at, (build, comparisons)): (usize, (&&CompiledTest, _))| {
            let buffers = self.test.buffers(build.backend.target(), case).unwrap_or_default();
            let outputs = buffers.iter().filter(|buffer| buffer.role.is_output());
            if at == 0 && !findings.evidence.is_empty() {
                self.vacuity.add(outputs.clone().zip(&findings.evidence));
            }
            let mut case_result =
                CaseResult::new(&case.params, &buffers, Vec::new(), String::new());
            case_result.approximations =
                findings.approximations.get(at).cloned().unwrap_or_default();
            for (buffer, comparison) in outputs.zip(comparisons) {
                let tolerance = Tolerance { bitwise: self.bitwise, ..buffer.tolerance.clone() };
                case_result.compared(buffer, &tolerance, Ok(comparison));
            }
            case_result.recipe = self.recipe_of(&case_result, case);
            case_result
        };
        builds.iter().zip(comparisons).enumerate().map(judge).collect()
    }

    /// Gives a verdict's mismatch its survey, which a GPU does not make, by running that case again.
    pub fn survey(
        &self,
        reference: &CompiledTest,
        subject: &CompiledTest,
        verdict: &mut Verdict,
    ) -> Result<(), Stopped> {
        let Some(case) = verdict.unsurveyed_mismatch().cloned() else { return Ok(()) };
        let cases = [case];
        let (_, expected) = self.run_reference(reference, &cases)?;
        let again = self.run_against(subject, &cases, &expected)?;
        again.into_iter().for_each(|case_result| verdict.shrunk_to(case_result));
        Ok(())
    }
}
