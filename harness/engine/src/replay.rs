//! `replay`: run a saved case again.

use crate::comparator::{self, Comparator, CompiledTest, Expected};
use crate::context::path_argument;
use crate::fragility::Approximate;
use crate::saved::{CaseReference, LoadedCase, explain_line, load_case};
use crate::verdict::Verdict;
use crate::{Context, resolve, run, schedule};
use std::path::{Path, PathBuf};
use std::time::Instant;
use warpdiff_hal::{Direction, Fault, Kind};
use warpdiff_numerics::{Tensor, files};
use warpdiff_results::{Problem, ProblemKind, Progress, Report, Status, TestResult, shell_line};
use warpdiff_suite::Target;
use warpdiff_worker::{Backend, BackendName, CaseRequest, Outcome, Stopped};

/// What `replay` is asked to do. What it leaves out is as the case was saved.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// The file.
    pub case: PathBuf,
    /// Where to run it.
    pub backends: Vec<BackendName>,
    /// What to compare it with.
    pub reference: Option<CaseReference>,
    /// Whether to use the project's spec and sources, rather than the saved ones.
    pub current: bool,
}

/// Runs the case on each backend and on its reference. With `--out`, writes every tensor there.
pub fn replay(context: &Context, plan: &Replay, progress: &dyn Progress) -> Report {
    let start = Instant::now();
    let mut report = Report { command: "replay".into(), ..Report::default() };
    if let Err(problem) = replay_into(context, plan, progress, &mut report) {
        report.problems.push(problem);
    }
    report.seconds = start.elapsed().as_secs_f64();
    report
}

fn replay_into(
    context: &Context,
    plan: &Replay,
    progress: &dyn Progress,
    report: &mut Report,
) -> Result<(), Problem> {
    let mut case = load_case(&plan.case)?;
    case.recall_outputs(context);
    if plan.current {
        let mut test = case.current(context)?;
        case.defines().for_each(|(name, value)| test.define(name, value));
        case.test = test;
    } else if case.is_outdated(context) {
        let note = "this ran the saved spec and sources, and the project's have changed since\n\
                    help: --current runs the project's";
        report.warnings.push(note.into());
    }
    context.options.defines.iter().for_each(|(name, value)| case.test.define(name, value));

    let names = if plan.backends.is_empty() { &[case.backend.clone()][..] } else { &plan.backends };
    let mut backends;
    (backends, report.problems) = resolve::backends(&context.launcher_of(&case.test), names);
    let mut reference = open_reference(context, plan.reference.as_ref(), &case, report)?;
    let is_alone = |reference: &Backend| matches!(&backends[..], [only] if only.is(reference));
    let is_own_reference = reference.as_ref().is_some_and(is_alone);
    if is_own_reference && case.is_mismatch() && case.expected.is_some() {
        // No backend differs from itself, so the saved outputs must decide.
        reference = None;
    }
    let has_live_reference = reference.is_some();
    if let Some(reference) = reference {
        backends.retain(|backend| !backend.is(&reference));
        backends.insert(0, reference);
    }

    let (recorded, mut expected) = case.expected.take().filter(|_| !has_live_reference).unzip();
    let mut source = recorded.as_ref().map(run::describe);
    let replayer = Replayer {
        comparator: Comparator::new(context, &case.test, case.bitwise),
        plan,
        case: &case,
    };
    if let Some(Expected { outputs, samples, .. }) = &expected {
        let is_sample = |(name, _): &(&String, _)| samples.contains_key(*name);
        replayer.dump("outputs/golden", outputs.iter().filter(|output| !is_sample(output)))?;
        replayer.dump("outputs/golden-sample", outputs.iter().filter(is_sample))?;
    }
    progress.begin(backends.len());
    for (at, backend) in backends.iter().enumerate() {
        progress.started(&case.test.name, &backend.name());
        let is_reference = has_live_reference && at == 0;
        let live = report.results.first().filter(|_| has_live_reference);
        let live = live.map(|result| (&backends[0], &result.approximations[..]));
        let Some((mut result, outputs)) =
            replayer.run(backend, is_reference, expected.as_ref(), live)?
        else {
            break;
        };
        result.reference = source.clone();
        if is_reference {
            (expected, source) = (outputs, Some(comparator::describe(backend, &case.test)));
        }
        progress.finished(&result);
        report.results.push(result);
    }
    if has_live_reference {
        schedule::reference_last(&mut report.results);
    }
    let compared = &backends[usize::from(has_live_reference && backends.len() > 1)..];
    schedule::conclude(context, report, backends.len(), compared);
    if is_own_reference && has_live_reference {
        let name = backends[0].name();
        if case.is_mismatch() {
            let why = format!(
                "nothing was compared: {name} is its own reference, and this case was saved \
                 without outputs\nhelp: name another backend, with --backend or --reference"
            );
            let passed = report.results.iter().any(|result| result.status == Status::Pass);
            report.problems.extend(passed.then(|| Problem::new(ProblemKind::NothingCompared, why)));
        } else {
            report.warnings.push(schedule::own_reference(&name));
        }
    }
    Ok(())
}

/// The backend that gives the expected values, or `None` for the saved outputs. Those stand in
/// for a saved reference that this machine lacks, but not for one that was asked for.
pub fn open_reference(
    context: &Context,
    asked: Option<&CaseReference>,
    case: &LoadedCase,
    report: &mut Report,
) -> Result<Option<Backend>, Problem> {
    match asked.unwrap_or(&case.reference) {
        CaseReference::Golden if case.expected.is_some() => Ok(None),
        CaseReference::Golden => Err(Problem::usage(
            "this case was saved without outputs, and no golden here has it\n\
             help: run this in its project, or pass --golden DIR or --reference BACKEND",
        )),
        CaseReference::Backend(name) => {
            resolve::require_one(name)?;
            let (mut opened, problems) =
                resolve::backends(&context.launcher_of(&case.test), std::slice::from_ref(name));
            if asked.is_some() || case.expected.is_none() {
                report.problems.extend(problems);
                report.problems.dedup();
            }
            Ok(opened.pop())
        }
    }
}

/// A backend's name as a folder's. Artifact stores and Windows refuse a colon there.
pub(crate) fn folder_name(backend: &Backend) -> String {
    backend.name().replace([':', '/'], "-")
}

/// A reference that has just run, and the approximate instructions that it ran.
type LiveReference<'a> = Option<(&'a Backend, &'a [String])>;

struct Replayer<'a> {
    comparator: Comparator<'a>,
    plan: &'a Replay,
    case: &'a LoadedCase,
}

impl Replayer<'_> {
    /// The result on one backend, and its outputs if they are sound. `None` if interrupted.
    fn run(
        &self,
        backend: &Backend,
        is_reference: bool,
        expected: Option<&Expected>,
        live: LiveReference,
    ) -> Result<Option<(TestResult, Option<Expected>)>, Problem> {
        let Comparator { context, test, .. } = self.comparator;
        let mut verdict = Verdict::new(&test.name, Some(test), backend);
        let expect = test.expectation(backend.target());
        let is_skipped = expect.is_some_and(|expect| expect.skip);
        let mut sound = None;
        match (!is_skipped).then(|| self.outcome(backend, expected, &mut verdict)) {
            None => {}
            Some(Err(Stopped::Interrupted)) => return Ok(None),
            Some(Err(Stopped::Fault(fault))) => verdict.stopped(fault),
            Some(Ok((compiled, mut outcome))) => {
                self.dump("inputs", outcome.input_data.iter())?;
                let folder = format!("outputs/{}", folder_name(backend));
                let outputs = outcome.outputs.iter();
                self.dump(
                    &folder,
                    outputs.filter_map(|(name, tensor)| Some((name, tensor.as_ref()?))),
                )?;
                sound = is_reference.then(|| Expected::take(&mut outcome)).flatten();
                let (comparator, recipe) = (&self.comparator, &self.case.recipe);
                verdict.add(match expected {
                    Some(Expected { outputs, samples, .. }) => {
                        comparator.judge_sampled(backend, recipe, outcome, (outputs, samples))
                    }
                    None => comparator.judge(backend, recipe, outcome, None),
                });
                let passed = expected.filter(|_| !verdict.failed());
                match passed.map(|expected| self.fragility(&compiled, &verdict, expected, live)) {
                    None => {}
                    Some(Ok(warning)) => verdict.result.warnings.extend(warning),
                    Some(Err(Stopped::Fault(fault))) => verdict.stopped(fault),
                    Some(Err(Stopped::Interrupted)) => return Ok(None),
                }
            }
        }
        // One case that passes does not show that a known failure has gone.
        let expect = expect.filter(|_| is_skipped || verdict.failed());
        let mut result = verdict.finish(expect, context.options.allow_skips);
        if result.status == Status::Pass && !is_reference && expected.is_none() {
            result.status = Status::Skip;
            result.message = Some("nothing was compared: the reference gave no outputs".into());
        }
        self.annotate(&mut result);
        Ok(Some((result, sound)))
    }

    /// A warning, if a pass rests on approximations of its own or of its reference's.
    fn fragility(
        &self,
        compiled: &CompiledTest,
        verdict: &Verdict,
        expected: &Expected,
        live: LiveReference,
    ) -> Result<Option<String>, Stopped> {
        let comparator = &self.comparator;
        let subject = Approximate::of(compiled, verdict);
        let warning = subject.as_subject(comparator, |_| Ok(Some(expected.clone())))?;
        let (None, Some((reference, instructions @ [_, ..]))) = (&warning, live) else {
            return Ok(warning);
        };
        let reference = CompiledTest::new(reference, comparator.test)?;
        let trials = vec![(self.case.recipe.clone(), &Direction::ALL[..])];
        Approximate { compiled: &reference, instructions, trials }
            .as_reference(comparator, compiled)
    }

    fn outcome<'b>(
        &self,
        backend: &'b Backend,
        expected: Option<&Expected>,
        verdict: &mut Verdict,
    ) -> Result<(CompiledTest<'b>, Outcome), Stopped> {
        let Comparator { context, test, .. } = self.comparator;
        let compiled = CompiledTest::new(backend, test)?;
        verdict.built(&compiled.prepared);
        let ((sanitize, repeat), asked) = (self.case.checks(), context.request(&self.case.recipe));
        let request = CaseRequest {
            sanitize: sanitize && asked.sanitize,
            repeat: repeat.max(asked.repeat),
            input_data: context.options.out.is_some(),
            ..asked
        };
        let outcome = compiled.outcome(request)?;
        let fits = |expected: &Expected| {
            outcome.inputs.as_ref() == Some(&expected.inputs)
                && outcome.outputs.keys().all(|name| expected.outputs.contains_key(name))
        };
        if outcome.faults.is_empty() && !expected.is_none_or(fits) {
            let why = "the saved outputs belong to other inputs or buffers than the spec now \
                       gives";
            let help = "name a backend to compare with, as in --reference cpu";
            return Err(Fault::new(Kind::Golden, why).help(help).into());
        }
        Ok((compiled, outcome))
    }

    fn annotate(&self, result: &mut TestResult) {
        let (context, file) = (self.comparator.context, path_argument(&self.plan.case));
        self.case.restore_paths(result);
        result.label = context.options.label.clone();
        result.params = self.case.recipe.params.clone();
        result.repro.inputs = self.case.test.describe_inputs(&self.case.recipe);
        let mut words = ["warpdiff", "replay", &file].map(String::from).to_vec();
        if result.backend != Target::ORACLE {
            words.extend(["--backend".to_owned(), result.backend.clone()]);
        }
        words.extend(
            self.plan
                .reference
                .iter()
                .flat_map(|reference| ["--reference".into(), reference.to_string()]),
        );
        words.extend(self.plan.current.then(|| "--current".into()));
        let golden = context.golden_flag();
        words.extend(golden.iter().cloned());
        result.rerun = Some(shell_line(words.into_iter().chain(context.build_flags())));
        result.repro.why = result.kind.and_then(|kind| explain_line(kind, &file, &golden));
        result.repro.case = Some(file);
    }

    /// Writes `NAME.npy` for each tensor into a folder under `--out`, if that was given.
    fn dump<'t>(
        &self,
        folder: &str,
        mut tensors: impl Iterator<Item = (&'t String, &'t Tensor)>,
    ) -> Result<(), Problem> {
        let Some(out) = &self.comparator.context.options.out else { return Ok(()) };
        tensors.try_for_each(|(name, tensor)| {
            let path = out.join(folder).join(format!("{name}.npy"));
            std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))
                .and_then(|()| std::fs::write(&path, files::write_npy(tensor.view())))
                .map_err(|error| Problem::usage(format!("can't write {}: {error}", path.display())))
        })
    }
}
