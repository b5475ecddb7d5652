//! From the outcomes of a test's cases to its result.

use crate::fragility::Suspects;
use crate::vacuity::Vacuity;
use std::time::Instant;
use warpdiff_hal::{Buffer, Fault, Kind, Module};
use warpdiff_numerics::{Comparison, Incomparable, Tolerance};
use warpdiff_results::{BufferResult, Sampled, Status, TestResult};
use warpdiff_suite::{Entry, Expect, Params, Recipe, Target, Test};
use warpdiff_worker::{Backend, Prepared};

const UNNAMED_COMPILE_ERROR: &str = "the kernel does not compile, and an [[expect]] without a `kind` \
    excuses that\nhelp: give it kind = \"compile\" if that is meant, and else the kind that is";

/// How one case went.
#[derive(Clone, Debug, Default)]
pub struct CaseResult {
    pub params: Params,
    pub faults: Vec<Fault>,
    pub buffers: Vec<BufferResult>,
    pub printed: String,
    pub approximations: Vec<String>,
    /// How much was compared of its outputs whose expected values are a sample.
    pub sampled: Option<Sampled>,
    pub warnings: Vec<String>,
    /// Bytes in all its buffers. Of several failures, the smallest is shown.
    pub size: usize,
    /// The case, if it failed and can be saved, or may be run again to see if its pass is fragile.
    pub recipe: Option<Recipe>,
}

/// The bytes in a case's buffers.
pub fn size(buffers: &[Buffer]) -> usize {
    buffers.iter().map(Buffer::bytes).fold(0, usize::saturating_add)
}

impl CaseResult {
    pub fn new(params: &Params, buffers: &[Buffer], faults: Vec<Fault>, printed: String) -> Self {
        Self { params: params.clone(), faults, printed, size: size(buffers), ..Self::default() }
    }

    /// Adds the comparison of one output.
    pub fn compared(
        &mut self,
        buffer: &Buffer,
        tolerance: &Tolerance,
        comparison: Result<Comparison, Incomparable>,
    ) {
        match comparison {
            Ok(comparison) => self.buffers.push(BufferResult {
                name: buffer.name.clone(),
                dtype: buffer.dtype,
                tolerance: tolerance.describe(buffer.dtype),
                sampled_from: None,
                comparison,
            }),
            Err(why) => self.faults.push(Fault::new(
                Kind::Spec,
                format!("`{}` can't be compared: {why}", buffer.name),
            )),
        }
    }

    /// What is wrong, if anything. A fault comes before the mismatch that it would cause.
    pub fn kind(&self) -> Option<Kind> {
        let mismatch = self.buffers.iter().any(|buffer| !buffer.comparison.passed());
        self.faults.first().map(|fault| fault.kind).or(mismatch.then_some(Kind::Mismatch))
    }

    /// The greatest error in any of its outputs.
    pub fn max_ulp(&self) -> f64 {
        self.buffers.iter().map(|buffer| buffer.comparison.max_ulp).fold(0.0, f64::max)
    }
}

/// Whether a kind means that the test could not be carried out, rather than that the kernel failed it.
pub fn is_error(kind: Kind) -> bool {
    matches!(kind, Kind::Spec | Kind::Golden | Kind::Unsupported | Kind::Unavailable)
}

/// Whether a kind means that the kernel was never built, launched or run to its end by the backend.
pub fn prevents_running(kind: Kind) -> bool {
    matches!(kind, Kind::Compile | Kind::Resource | Kind::Unsupported)
}

/// Whether a result says nothing of what the kernel computes: it is a skip, or an expected failure
/// in which no case got to run.
pub fn ran_nothing(result: &TestResult) -> bool {
    let all_refused =
        result.kind.is_some_and(prevents_running) && result.failed_cases == result.cases;
    let never_ran = result.cases == 0 || all_refused;
    result.status == Status::Skip || result.status == Status::ExpectedFailure && never_ran
}

/// Whether a fault lies with the spec, the golden or the machine. No `[[expect]]` excuses those.
fn is_not_the_kernels(fault: &Fault) -> bool {
    fault.in_host_function || matches!(fault.kind, Kind::Spec | Kind::Golden | Kind::Unavailable)
}

/// Whether a failure is the one that the spec expects.
fn is_expected(case: &CaseResult, expectation: Option<&Expect>) -> bool {
    let covers = |(kind, expect): (Kind, &Expect)| {
        expect.kind.map_or(!is_error(kind), |known| known == kind)
    };
    case.kind().zip(expectation).is_some_and(covers) && !case.faults.iter().any(is_not_the_kernels)
}

/// Orders failures, the one to show first. An expected failure must not hide another, nor a
/// mismatch the fault behind it. Of expected failures, one in which the kernel ran is shown.
fn rank(case: &CaseResult, expectation: Option<&Expect>) -> Option<[bool; 4]> {
    let (kind, expected) = (case.kind()?, is_expected(case, expectation));
    Some([expected, expected && prevents_running(kind), !is_error(kind), kind == Kind::Mismatch])
}

/// Adds up the cases of one test on one backend, until [`Self::finish`] gives the result.
pub struct Verdict {
    pub result: TestResult,
    pub suspects: Suspects,
    start: Instant,
    /// The smallest failure of each kind, in the order that the kinds were met.
    failures: Vec<CaseResult>,
    /// The case that was furthest out, of those that passed.
    furthest: Option<CaseResult>,
    elements: u64,
}

impl Verdict {
    /// `test` is `None` where its spec could not be read.
    pub fn new(name: &str, test: Option<&Test>, backend: &Backend) -> Self {
        let device = backend.device();
        let result = TestResult {
            test: name.to_owned(),
            backend: backend.name(),
            emulated: device.emulated,
            arch: device.arch.clone(),
            device: device.name.clone(),
            compiler: test.map_or_else(
                || backend.compiler().name().to_owned(),
                |test| backend.compiler_for(test),
            ),
            ..TestResult::default()
        };
        Self::of(result)
    }

    /// Starts from a result that has its names filled in.
    pub fn of(result: TestResult) -> Self {
        let (suspects, start) = (Suspects::default(), Instant::now());
        Self { result, suspects, start, failures: Vec::new(), furthest: None, elements: 0 }
    }

    /// Warns of settings in the test's spec that may never apply, and of guesses nobody has checked.
    pub fn check_spec(&mut self, entry: &Entry, target: &Target) {
        let unknown = entry.test.iter().flat_map(|test| test.unknown_architectures(target));
        self.result.warnings.extend(unknown.map(|warning| warning.to_string()));
        self.result.warnings.extend(entry.test.iter().filter_map(Test::unchecked_guesses));
    }

    /// Notes what the compiler had to say.
    pub fn built(&mut self, prepared: &Prepared) {
        self.compiled(prepared.module());
    }

    /// The same, for a module that is not to be run.
    pub fn compiled(&mut self, module: &Module) {
        self.result.renames = module.renames.clone();
        self.result.warnings.extend(module.warnings.iter().cloned());
        if let Some(compiler) = &module.compiler {
            self.result.compiler.clone_from(compiler);
        }
    }

    /// Counts a case.
    pub fn add(&mut self, case: CaseResult) {
        self.result.cases += 1;
        let listed = self.result.approximations.len();
        for name in &case.approximations {
            if let Err(at) = self.result.approximations.binary_search(name) {
                self.result.approximations.insert(at, name.clone());
            }
        }
        if let Some(sampled) = case.sampled {
            self.result.sampled = Some(self.result.sampled.unwrap_or_default().plus(sampled));
        }
        for warning in &case.warnings {
            if !self.result.warnings.contains(warning) {
                self.result.warnings.push(warning.clone());
            }
        }
        self.elements += case.buffers.iter().map(|buffer| buffer.comparison.elements).sum::<u64>();
        if case.faults.is_empty() {
            self.result.max_ulp = self.result.max_ulp.max(case.max_ulp());
        }
        if case.kind().is_some() {
            self.result.failed_cases += 1;
            return self.keep_failure(case);
        }
        self.suspects.add(&case, self.result.approximations.len() > listed);
        if self.furthest.as_ref().is_none_or(|known| known.max_ulp() < case.max_ulp()) {
            self.furthest = Some(case);
        }
    }

    /// Notes a fault that belongs to no case.
    pub fn stopped(&mut self, fault: Fault) {
        self.keep_failure(CaseResult { faults: vec![fault], ..CaseResult::default() });
    }

    /// Notes a failure without counting a case.
    pub fn keep_failure(&mut self, case: CaseResult) {
        let class = |case: &CaseResult| (case.kind(), case.faults.iter().any(is_not_the_kernels));
        match self.failures.iter_mut().find(|known| class(known) == class(&case)) {
            Some(known) if case.size < known.size => *known = case,
            Some(_) => {}
            None => self.failures.push(case),
        }
    }

    /// Whether anything is wrong so far.
    pub fn failed(&self) -> bool {
        !self.failures.is_empty()
    }

    /// Fails closed where every output of every case was empty.
    pub fn require_elements(&self) -> Result<(), Fault> {
        let why = "nothing was compared: every output is empty in every case";
        let fault = || Fault::new(Kind::Spec, why).help("check the outputs' shapes");
        if self.elements > 0 || self.failed() { Ok(()) } else { Err(fault()) }
    }

    /// Fails closed where nothing was compared, or the test could not have failed. Warns where
    /// that is so of some of its outputs.
    pub fn require_proof(&mut self, vacuity: &Vacuity) -> Result<(), Fault> {
        self.require_elements()?;
        if !self.failed() {
            self.result.warnings.extend(vacuity.check()?);
        }
        Ok(())
    }

    /// The case that the result will show, if the kernel fails it and the spec does not expect that.
    pub fn unexpected_failure(&self, expectation: Option<&Expect>) -> Option<(Recipe, Kind)> {
        let shown = self.failures.iter().min_by_key(|case| rank(case, expectation))?;
        let kind = shown.kind().filter(|&kind| !is_error(kind) && !is_expected(shown, expectation));
        shown.recipe.clone().zip(kind)
    }

    /// The case of the mismatch that is kept, if nothing has yet looked at where its errors lie.
    pub fn unsurveyed_mismatch(&self) -> Option<&Recipe> {
        let lacks_survey = |buffer: &BufferResult| {
            !buffer.comparison.passed() && buffer.comparison.survey.is_none()
        };
        self.failures.iter().find(|case| case.buffers.iter().any(lacks_survey))?.recipe.as_ref()
    }

    /// Shows a simpler case in place of the failure of its kind.
    pub fn shrunk_to(&mut self, case: CaseResult) {
        if case.faults.is_empty() {
            self.result.max_ulp = self.result.max_ulp.max(case.max_ulp());
        }
        if let Some(known) = self.failures.iter_mut().find(|known| known.kind() == case.kind()) {
            *known = case;
        }
    }

    /// The result, given what the spec expects on this backend.
    pub fn finish(mut self, expectation: Option<&Expect>, allow_skips: bool) -> TestResult {
        self.result.seconds = self.start.elapsed().as_secs_f64();
        if let Some(expect) = expectation.filter(|expect| expect.skip) {
            return TestResult {
                status: Status::Skip,
                message: Some(expect.reason.clone()),
                ..self.result
            };
        }
        let shown = self.failures.into_iter().min_by_key(|case| rank(case, expectation));
        let shown = shown.or(self.furthest).unwrap_or_default();

        let mut result = self.result;
        let mut lines: Vec<_> = shown.faults.iter().map(|fault| fault.to_string()).collect();
        result.kind = shown.kind();
        result.status = match (result.kind, expectation) {
            (None, None) => Status::Pass,
            (None, Some(expect)) => {
                lines.push(format!(
                    "passed, but the spec expects a failure here: {}\nhelp: remove that [[expect]]",
                    expect.reason
                ));
                Status::Fail
            }
            (Some(kind), Some(expect)) if is_expected(&shown, expectation) => {
                lines.insert(0, expect.reason.clone());
                if kind == Kind::Compile && expect.kind.is_none() {
                    result.warnings.push(UNNAMED_COMPILE_ERROR.into());
                }
                Status::ExpectedFailure
            }
            (Some(Kind::Unsupported), _) if allow_skips => Status::Skip,
            (Some(Kind::Unsupported), _) => {
                lines.push("help: declare the skip in the spec, with [[expect]] and outcome = \"skip\", or pass --allow-skips".into());
                Status::Error
            }
            (Some(kind), _) if is_error(kind) => Status::Error,
            (Some(_), _) => Status::Fail,
        };
        lines.extend(result.message.take());
        result.message = (!lines.is_empty()).then(|| lines.join("\n"));
        result.place =
            shown.faults.first().and_then(|fault| fault.places.first().cloned()).or(result.place);
        result.message_has_place = shown.faults.first().is_some_and(Fault::shows_place);
        result.buffers = shown.buffers;
        if result.kind.is_some() {
            result.params = shown.params;
            result.output = (!shown.printed.is_empty()).then_some(shown.printed);
        }
        result
    }
}
