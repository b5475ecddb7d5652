//! `--coverage`: which lines of device code the cases reached.
//!
//! Once every verdict is in, each test is built again with a [probe](warpdiff_cxx::probes) before
//! each statement, and its cases are run on that. So nothing here can change a verdict: whatever goes
//! wrong is a warning, and leaves its lines as not run.

mod counts;

pub use counts::Counts;

use crate::{Context, schedule};
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, Fault, Kind, Marks, Module};
use warpdiff_results::{Coverage, Problem, ProblemKind, Report, TestResult};
use warpdiff_suite::{Entry, Recipe, Test};
use warpdiff_worker::{Backend, CaseRequest, Platform, Prepared, Stopped};

/// How many times a test's `timeout` its build with probes is given.
pub const SLOWDOWN: u32 = 5;
/// The cases that a worker is sent at once.
const BATCH: usize = 64;

/// A test's cases, in the order in which they were run.
pub type Cases<'a> = Box<dyn Iterator<Item = Recipe> + 'a>;

/// One test's coverage on one backend, and what kept it from being whole.
pub struct Measured<'a> {
    pub test: &'a str,
    pub backend: &'a Backend,
    pub counts: Counts,
    pub ended: Result<(), Stopped>,
}

/// Gives a report the coverage of its results, if that was asked for.
pub fn measure(
    context: &Context,
    report: &mut Report,
    (entries, backends): (&[Entry], &[Backend]),
    cases: &(dyn Fn(&Test) -> Cases + Sync),
) {
    if !context.options.coverage {
        return;
    }
    let results = report.results.clone();
    let tasks = Vec::from_iter(results.iter().filter_map(|result| {
        let test = entries.iter().find(|entry| entry.name == result.test)?.test.as_ref().ok()?;
        let backend = backends.iter().find(|backend| backend.name() == result.backend)?;
        records_lines(backend).then_some(Task { context, test, backend, result })
    }));
    let threads = context.jobs().div_ceil(tasks.len().max(1));
    let measured = schedule::in_parallel(context, &tasks, |task| {
        let mut counts = Counts::default();
        let ended = task.measure(&mut counts, cases, threads);
        Measured { test: &task.result.test, backend: task.backend, counts, ended }
    });
    conclude(context, report, backends, measured);
}

/// Whether it is an emulator.
pub fn records_lines(backend: &Backend) -> bool {
    matches!(backend.platform(), Platform::Cpu(_) | Platform::Sim(_))
}

/// Adds up what was measured, and warns of what was not.
pub fn conclude(context: &Context, report: &mut Report, backends: &[Backend], all: Vec<Measured>) {
    let is_interrupted = |problem: &Problem| problem.kind == ProblemKind::Interrupted;
    if context.launcher.interrupted() {
        let problem =
            Problem::new(ProblemKind::Interrupted, "interrupted while taking the coverage");
        report.problems.extend((!report.problems.iter().any(is_interrupted)).then_some(problem));
        return;
    }
    let mut coverage = Coverage::default();
    for Measured { test, backend, counts, ended } in all {
        report.warnings.extend(coverage.add(counts.coverage(backend)));
        if let Err(Stopped::Fault(fault)) = ended {
            let backend = backend.name();
            report
                .warnings
                .push(format!("the coverage lacks what {test} ran on {backend}: {fault}"));
        }
    }
    for gpu in backends.iter().filter(|it| !records_lines(it) && !it.target().is_oracle()) {
        report.warnings.push(format!(
            "{} is a real GPU, which records no coverage\nhelp: add its emulator, with --backend {}",
            gpu.name(),
            Platform::simulator_of(gpu.target().side)
        ));
    }
    match coverage.files.is_empty() {
        true => report.warnings.push("no coverage was recorded, so there is no file of it".into()),
        false => report.coverage = Some(coverage),
    }
}

/// The fault of a build with probes, whose build without them had none.
pub fn only_with_probes(stopped: Stopped) -> Stopped {
    match stopped {
        Stopped::Fault(fault) => fault.within("with a probe before each statement").into(),
        interrupted => interrupted,
    }
}

/// The fault for a run that would only hang again.
pub fn unfinished() -> Stopped {
    Fault::new(Kind::Timeout, "a case that does not finish is not counted").into()
}

/// A test that has its result on an emulator.
struct Task<'a> {
    context: &'a Context,
    test: &'a Test,
    backend: &'a Backend,
    result: &'a TestResult,
}

impl Task<'_> {
    /// A test that ran no case still gives `counts` its lines.
    fn measure(
        &self,
        counts: &mut Counts,
        cases: &(dyn Fn(&Test) -> Cases + Sync),
        threads: usize,
    ) -> Result<(), Stopped> {
        let Some(prepared) = self.prepare(counts)? else { return Ok(()) };
        let hangs = self.result.kind == Some(Kind::Timeout);
        let count = (self.result.cases - u64::from(hangs)) as usize;
        let shares = Vec::from_iter(0..threads.min(count.div_ceil(BATCH)));
        let ends = schedule::in_parallel(self.context, &shares, |&share| {
            self.run(
                &prepared,
                counts,
                cases(self.test).take(count).skip(share).step_by(shares.len()),
            )
        });
        ends.into_iter().collect::<Result<(), _>>()?;
        if hangs { Err(unfinished()) } else { Ok(()) }
    }

    /// The build with probes, unless there is nothing to run on it.
    fn prepare(&self, counts: &mut Counts) -> Result<Option<Prepared<'_>>, Stopped> {
        let mut build = self.test.build(self.backend.target())?;
        let mut units = [sources::gather(&build.source, &build.include, &build.defines)?];
        let digest = units[0].digest();
        if !build.is_prebuilt() {
            *counts = Counts::probing(&mut build, &mut units);
        }
        if self.result.cases == 0 || build.compiler.as_deref() == Some(Build::HOST_COMPILER) {
            return Ok(None);
        }
        let ([sources], compiler) = (units, self.backend.compiler());
        let module = if build.is_triton() {
            let probed = Build { marks: Some(Marks::ADDRESS), ..build.clone() };
            let module = compiler.compile(&probed, sources).map_err(only_with_probes)?;
            *counts = Counts::at(&module.probes)?;
            module
        } else if build.is_prebuilt() {
            return Err(build.needs_source("coverage needs").into());
        } else {
            let module = compiler.compile(&build, sources).map_err(only_with_probes)?;
            Module { probes: counts.places(), ..module }
        };
        if module.probes.is_empty() {
            return Err(Fault::new(
                Kind::Unsupported,
                "its own files have no statement of device code",
            )
            .into());
        }
        let mut patient = self.test.clone();
        patient.timeout = patient.timeout.saturating_mul(SLOWDOWN);
        self.backend.prepare_built(&patient, false, (build, digest, module)).map(Some)
    }

    fn run(
        &self,
        prepared: &Prepared,
        counts: &Counts,
        mut cases: impl Iterator<Item = Recipe>,
    ) -> Result<(), Stopped> {
        // A faulty case must stop where it did before, and a sanitizer may be what stopped it.
        let has_failures = self.result.failed_cases > 0;
        let sanitize = has_failures && !self.context.options.no_sanitize;
        let (mut batch, mut first_fault) = (Vec::new(), None);
        loop {
            let more = cases.by_ref().take(BATCH - batch.len());
            batch.extend(more.map(|case| CaseRequest { sanitize, ..CaseRequest::new(case) }));
            if batch.is_empty() {
                return first_fault
                    .map_or(Ok(()), |fault: Fault| Err(only_with_probes(fault.into())));
            }
            let mut done = 0;
            prepared.run(&batch, |_, outcome| {
                done += 1;
                counts.add_case(outcome.reached.as_deref().unwrap_or_default());
                let is_lost = outcome.reached.is_none() && outcome.is_fatal();
                if first_fault.is_none() && (is_lost || !has_failures) {
                    first_fault = outcome.faults.into_iter().next();
                }
            })?;
            batch.drain(..done);
        }
    }
}
