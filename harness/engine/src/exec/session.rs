//! Running a program on each backend in turn, and again where a difference must be looked into.
//!
//! No two runs overlap, since each may write the same files.

use super::case::{self, Ran};
use super::culprit::{self, Certainty, Culprit};
use super::judgement::{self, Judgement};
use super::observed::Runs;
use super::outcome::{self, Held, Run};
use super::program::Program;
use super::{Exec, arrivals, dump};
use crate::Context;
use crate::verdict::Verdict;
use std::cell::OnceCell;
use std::time::Duration;
use warpdiff_results::{Problem, Progress, Report, TestResult, shell_line};
use warpdiff_worker::{Backend, Stopped};

/// A backend, its build of the program, and how long that took.
pub type Built<'a> = (&'a Backend, Result<Program<'a>, Stopped>, Duration);

pub struct Session<'a> {
    context: &'a Context,
    plan: &'a Exec,
    /// Whether the first backend is the others' reference.
    has_reference: bool,
}

/// A reference on which the program did not fail.
struct Reference<'a> {
    program: Program<'a>,
    run: Run,
    title: String,
    second_run: OnceCell<Option<Run>>,
}

impl Reference<'_> {
    fn second_run(&self) -> Option<&Run> {
        self.second_run.get_or_init(|| self.program.run_again().ok()).as_ref()
    }
}

impl<'a> Session<'a> {
    pub fn new(context: &'a Context, plan: &'a Exec, has_reference: bool) -> Self {
        Self { context, plan, has_reference }
    }

    pub fn run(
        &self,
        built: Vec<Built>,
        progress: &dyn Progress,
        report: &mut Report,
    ) -> Result<(), Problem> {
        let mut reference = Err(None);
        let (plan, tested) = (self.plan, built.len().saturating_sub(self.has_reference.into()));
        let mut unused = plan.rules.ignored.clone();
        for (at, (backend, program, building)) in built.into_iter().enumerate() {
            let is_reference = self.has_reference && at == 0;
            let mut verdict = self.verdict(backend, program.as_ref().ok());
            let folder = plan.dump.as_ref().filter(|_| !is_reference).map(|folder| match tested {
                1 => folder.clone(),
                _ => folder.join(crate::replay::folder_name(backend)),
            });
            folder.iter().for_each(|folder| dump::remove(folder, &plan.name()));
            let ran = program.and_then(|program| Ok((program.run()?, program)));
            let mut result = match &ran {
                Err(Stopped::Interrupted) => return Ok(()),
                Err(Stopped::Fault(fault)) => {
                    verdict.stopped(fault.clone());
                    outcome::finish(verdict)
                }
                Ok((run, program)) => {
                    let arrivals = &run.observed.record.arrivals;
                    unused.retain(|name| {
                        !arrivals.iter().any(|it| arrivals::is_named(&run.observed, it, name))
                    });
                    let write = |folder| dump::write(folder, &plan.name(), run).err();
                    report.problems.extend(folder.as_deref().and_then(write));
                    self.judge(verdict, (program, run), &reference)
                }
            };
            result.seconds += building.as_secs_f64();
            if is_reference {
                let title = crate::comparator::describe_build(backend, &result.compiler);
                let sound = ran.ok().filter(|(run, _)| !run.has_failed());
                let sound = sound.map(|(run, program)| Reference {
                    program,
                    run,
                    title,
                    second_run: OnceCell::new(),
                });
                reference = sound.ok_or(Some(result.backend.clone()));
            } else {
                progress.finished(&result);
            }
            report.results.push(result);
        }
        if self.has_reference && !report.results.is_empty() {
            crate::schedule::reference_last(&mut report.results);
            report.results.last().inspect(|result| progress.finished(result));
        }
        report.warnings.extend(
            unused
                .iter()
                .map(|name| format!("--ignore {name} names no data that reached the host")),
        );
        Ok(())
    }

    fn verdict(&self, backend: &Backend, program: Option<&Program>) -> Verdict {
        let mut verdict = Verdict::new(&self.plan.name(), None, backend);
        verdict.result.compiler = if self.plan.sources.is_empty() {
            warpdiff_image::prebuilt::COMPILER.into()
        } else {
            String::new()
        };
        program.and_then(Program::module).inspect(|module| verdict.compiled(module));
        verdict.result.label = self.context.options.label.clone();
        let command = self.plan.command.iter().map(|word| word.to_string_lossy().into_owned());
        let command = (command.len() > 0).then(|| "--".to_owned()).into_iter().chain(command);
        let flags =
            self.context.build_flags().into_iter().chain(["--backend".to_owned(), backend.name()]);
        verdict.result.rerun =
            Some(shell_line(self.plan.rerun.iter().cloned().chain(flags).chain(command)));
        verdict
    }

    /// `reference` is an error where there is none to compare with; it then names one that failed.
    fn judge(
        &self,
        mut verdict: Verdict,
        (program, run): (&Program, &Run),
        reference: &Result<Reference, Option<String>>,
    ) -> TestResult {
        verdict.result.launches = Some(run.observed.record.launch_count);
        if let Some(first) = run.faults.first() {
            // A real GPU tells of a fault some launches later, unless each is waited for.
            let is_worth_tracing = !program.traces() && !crate::verdict::is_error(first.kind);
            let traced = is_worth_tracing.then(|| program.run_again().ok()).flatten();
            let run =
                traced.as_ref().filter(|again| again.faulty_launch().is_some()).unwrap_or(run);
            let mut result = run.result(verdict, Held::Alone);
            if let Some(launch) = run.faulty_launch() {
                self.save(
                    None,
                    Ran { backend: program.backend, run: &run.observed, launch },
                    &mut result,
                );
            }
            return result;
        }
        match reference {
            Ok(reference) => {
                verdict.result.reference = Some(reference.title.clone());
                self.compare(verdict, (program, run), reference)
            }
            Err(failed) => run.result(verdict, failed.clone().map_or(Held::Alone, Held::ToFailure)),
        }
    }

    fn compare(
        &self,
        verdict: Verdict,
        (program, run): (&Program, &Run),
        reference: &Reference,
    ) -> TestResult {
        let (rules, want) = (&self.plan.rules, &reference.run.observed);
        let runs = Runs::new(want, &run.observed);
        let mut compared = arrivals::compare(&runs, rules);
        let mut noisy = Vec::new();
        let is_unequal = !compared.unequal.is_empty() && run.ending.is_none();
        if compared.differences().next().is_some() || is_unequal {
            let second = reference.second_run().filter(|second| second.faults.is_empty());
            let noise =
                second.map(|second| arrivals::compare(&Runs::new(want, &second.observed), rules));
            noisy.extend(
                noise
                    .iter()
                    .flat_map(|noise| judgement::set_aside_noise(want, &mut compared, noise)),
            );
        }
        if compared.differences().next().is_none() {
            return run.result(verdict, Held::To(Judgement::new(&runs, &compared, None, &noisy)));
        }

        // A real GPU's launches are traced only now.
        let traced = (!program.traces()).then(|| program.run_again().ok()).flatten();
        let traced_want = (!reference.program.traces()).then(|| reference.second_run()).flatten();
        let traces = Runs::new(
            &traced_want.unwrap_or(&reference.run).observed,
            &traced.as_ref().unwrap_or(run).observed,
        );
        let again =
            (traced.is_some() || traced_want.is_some()).then(|| arrivals::compare(&traces, rules));
        let first = again.as_ref().unwrap_or(&compared).differences().next();
        let culprit = first.and_then(|first| {
            culprit::behind(&traces, rules, first.arrivals, first.agreement.error)
        });
        let mut judgement =
            Judgement::new(&runs, &compared, culprit.map(|found| (traces.both[1], found)), &noisy);
        if first.is_none() {
            let note = "the data agreed when each launch was waited for, so a wait may be missing";
            judgement.wrong = judgement.wrong.map(|fault| fault.note(note));
        }
        let mut result = run.result(verdict, Held::To(judgement));
        if let Some(Culprit { want: Some(wanted), got, certainty: Certainty::SameInputs }) = culprit
        {
            let want =
                Ran { backend: reference.program.backend, run: traces.both[0], launch: wanted };
            self.save(
                Some(want),
                Ran { backend: program.backend, run: traces.both[1], launch: got },
                &mut result,
            );
        }
        result
    }

    fn save(&self, want: Option<Ran>, got: Ran, result: &mut TestResult) {
        if result.kind.is_some_and(crate::verdict::is_error) {
            return;
        }
        if let Err(why) = case::save((self.context, self.plan), want, got, result) {
            result.warnings.push(format!("the launch was not saved as a case: {why}"));
        }
    }
}
