//! The lines of device code that a program reaches. See [`crate::coverage`].

use super::Exec;
use super::program::{Program, sources};
use crate::Context;
use crate::coverage::{self, Counts, Measured};
use warpdiff_hal::{Fault, Kind, Module};
use warpdiff_results::{Report, TestResult};
use warpdiff_worker::{Backend, Stopped};

/// Builds the program again with probes, and runs that on each simulator in turn.
pub fn measure(job: (&Context, &Exec), backends: &[Backend], stdin: &[u8], report: &mut Report) {
    let results = report.results.clone();
    let measured = backends.iter().filter(|it| coverage::records_lines(it)).filter_map(|backend| {
        let result = results.iter().find(|result| result.backend == backend.name())?;
        let mut counts = Counts::default();
        let ended = run(job, (backend, result), stdin, &mut counts);
        Some(Measured { test: &result.test, backend, counts, ended })
    });
    coverage::conclude(job.0, report, backends, measured.collect());
}

fn run(
    job: (&Context, &Exec),
    (backend, result): (&Backend, &TestResult),
    stdin: &[u8],
    counts: &mut Counts,
) -> Result<(), Stopped> {
    let Some((mut build, mut units)) = sources(job, backend)? else {
        let why = "the program is built already, and coverage needs its source";
        return Err(Fault::new(Kind::Unsupported, why).into());
    };
    *counts = Counts::probing(&mut build, &mut units);
    if result.kind == Some(Kind::Timeout) {
        return Err(coverage::unfinished());
    } else if result.launches.unwrap_or(0) == 0 {
        return Ok(());
    }
    let module = backend.build_program(build, units).map_err(coverage::only_with_probes)?;
    let module = Module { probes: counts.places(), ..module };
    let mut request = Program::request(job, backend, Some(module), stdin);
    request.timeout *= coverage::SLOWDOWN;
    (request.sanitize, request.traces) = (request.sanitize && result.is_red(), false);
    let outcome = backend.run_program(request).map_err(coverage::only_with_probes)?;
    counts.add_case(&outcome.reached);
    match outcome.faults.into_iter().chain(outcome.ending).next().filter(|_| !result.is_red()) {
        Some(fault) => Err(coverage::only_with_probes(fault.into())),
        None => Ok(()),
    }
}
