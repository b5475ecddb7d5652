//! `run`: compare backends with the goldens.

use crate::verdict::{Judgement, Verdict};
use crate::{Context, schedule, select};
use warpdiff_backends::{Backend, BackendName, CaseRequest, Fault, Outcome, Stopped};
use warpdiff_numerics::{Tolerance, compare};
use warpdiff_report::{Progress, Report};
use warpdiff_suite::golden::{Case, GoldenError, Provenance};
use warpdiff_suite::{Kind, Test};

/// Runs each golden's cases on each backend. With `bitwise`, the tolerances are set aside.
pub fn run(
    context: &Context,
    backends: &[BackendName],
    bitwise: bool,
    progress: &dyn Progress,
) -> Report {
    let work = |test: &Test, backend: &Backend, verdict: &mut Verdict| {
        if bitwise {
            verdict.result.rerun.iter_mut().for_each(|line| *line += " --bitwise");
        }
        Run { context, test, backend, bitwise }.test(verdict)
    };
    let mut report = schedule::each_test(context, "run", backends, progress, &work);
    report.warnings.extend(orphans(context));
    report
}

struct Run<'a> {
    context: &'a Context,
    test: &'a Test,
    backend: &'a Backend,
    bitwise: bool,
}

impl Run<'_> {
    fn test(&self, verdict: &mut Verdict) -> Result<(), Stopped> {
        let index = self
            .context
            .store
            .index(&self.test.name)
            .map_err(|error| self.golden_fault(&error, None))?;
        let golden_fault = |error| self.golden_fault(&error, Some(&index.recorded));
        index.check_against(self.test).map_err(golden_fault)?;
        verdict.result.reference = Some(describe(&index.recorded));

        let prepared = self.backend.prepare(self.test, false)?;
        verdict.built(&prepared);
        let request = |case: &Case| CaseRequest {
            known: case
                .outputs
                .iter()
                .map(|(name, output)| (name.clone(), output.digest))
                .collect(),
            ..CaseRequest::new(case.recipe.clone())
        };
        prepared.run(
            &index.cases.iter().map(request).collect::<Vec<_>>(),
            |at, outcome| match self.judge(&index.cases[at], outcome) {
                Ok(judgement) => verdict.add(judgement),
                Err(error) => verdict.stopped(golden_fault(error)),
            },
        )?;
        Ok(verdict.require_elements()?)
    }

    /// The file is read even when the digests agree, so that its damage shows on every runner.
    fn judge(&self, case: &Case, outcome: Outcome) -> Result<Judgement, GoldenError> {
        let golden = self.context.store.outputs(&self.test.name, case)?;
        outcome.inputs.iter().try_for_each(|inputs| case.check_inputs(inputs))?;
        // The worker met the same error first, if there is one, and it is among the faults.
        let buffers = self.test.buffers(self.backend.target(), &case.recipe).unwrap_or_default();
        let mut judgement =
            Judgement::new(&case.recipe.params, &buffers, outcome.faults, outcome.printed);
        for buffer in &buffers {
            let Some(got) = outcome.outputs.get(&buffer.name) else { continue };
            let want = golden
                .get(&buffer.name)
                .ok_or_else(|| GoldenError::Stale(format!("it has no output `{}`", buffer.name)))?;
            // The same bytes, which in another FP8 flavour are other values.
            let got = got.as_ref().map_or(
                warpdiff_numerics::TensorView { dtype: buffer.dtype, ..want.view() },
                |got| got.view(),
            );
            let tolerance = Tolerance { bitwise: self.bitwise, ..buffer.tolerance.clone() };
            judgement.compared(buffer, &tolerance, compare(want.view(), got, &tolerance));
        }
        Ok(judgement)
    }

    /// The error, with the way to mend it.
    fn golden_fault(&self, error: &GoldenError, recorded: Option<&Provenance>) -> Fault {
        let backend = recorded.map_or("gpu", |recorded| &recorded.backend);
        let record = |force: &[&str]| {
            self.context.command_line(
                "record",
                &self.test.name,
                &[&["--backend", backend], force].concat(),
            )
        };
        let help = match error {
            GoldenError::Missing(_) => format!(
                "record it, on a GPU that you trust or else with --backend cpu: {}",
                record(&[])
            ),
            GoldenError::Stale(_) => {
                format!("if the spec's change is meant, record it again: {}", record(&["--force"]))
            }
            GoldenError::Damaged { .. } => format!(
                "restore it from version control, or record it again: {}",
                record(&["--force"])
            ),
            GoldenError::NewerFormat { .. } => "upgrade warpdiff".into(),
            GoldenError::Io { .. } => "check the file's permissions".into(),
        };
        Fault::new(Kind::Golden, format!("{error}\nhelp: {help}"))
    }
}

/// Where a golden came from, in words.
pub fn describe(recorded: &Provenance) -> String {
    let emulated = if recorded.emulated {
        format!(" ({}, emulated)", recorded.backend)
    } else {
        String::new()
    };
    format!("recorded on {}{emulated}, {}", recorded.device, recorded.compiler)
}

/// A warning that names the goldens that no spec owns.
fn orphans(context: &Context) -> Option<String> {
    let (project, paths) = (&context.project, &context.options.selection.paths);
    // One spec from outside the project says nothing of whose the other goldens are.
    let kernels = project.kernels.canonicalize();
    let inside = |path: &std::path::Path| {
        path.canonicalize()
            .is_ok_and(|path| kernels.as_ref().is_ok_and(|kernels| path.starts_with(kernels)))
    };
    if !paths.iter().all(|path| path.is_dir() || inside(path)) {
        return None;
    }
    let mut owners = project.discover(paths).ok()?;
    if !paths.is_empty() {
        owners.extend(project.discover(&[]).unwrap_or_default());
    }
    let mut orphans = context.store.tests();
    orphans.retain(|golden| !owners.iter().any(|entry| select::owns(entry, golden)));
    (!orphans.is_empty()).then(|| {
        format!("no spec owns these goldens in {}, so nothing tests them: {}\nhelp: delete them, or rename them after their specs", context.store.root.display(), orphans.join(", "))
    })
}
