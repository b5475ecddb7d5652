//! Where a program runs, and what it is compared with.

use super::{Exec, program};
use crate::{Context, resolve};
use warpdiff_cxx::sources::header_names;
use warpdiff_hal::{Side, SourceFile};
use warpdiff_results::Problem;
use warpdiff_worker::{Backend, BackendName, BackendSelector, Platform};

/// The backends of a command.
#[derive(Default)]
pub struct Backends {
    pub reference: Option<Backend>,
    pub others: Vec<Backend>,
    /// Those that could not be opened.
    pub problems: Vec<Problem>,
}

pub fn open(context: &Context, plan: &Exec) -> Result<Backends, Problem> {
    plan.reference.iter().try_for_each(resolve::require_one)?;
    for name in plan.backends.iter().chain(&plan.reference) {
        if let BackendSelector::Platform(Platform::Cpu(_) | Platform::Oracle) = name.selector {
            return Err(Problem::usage(format!(
                "{name} can't run a whole program\nhelp: use a GPU, or a simulator such as sim:sm_90 \
                 or sim:gfx942"
            )));
        }
    }
    if plan.sources.is_empty() && plan.backends.is_empty() {
        return Err(Problem::usage(
            "a program that is built already needs --backend\nhelp: name the GPU that it was built \
             for, as in --backend sim:gfx942 or --backend cuda",
        ));
    }
    let open = |names: &[BackendName], choose: &resolve::Choice| {
        resolve::backends_among(&context.launcher, names, choose)
    };
    let (mut others, mut problems) = open(&plan.backends, &without_cpu);
    let may_choose = plan.dump.is_none() && !plan.sources.is_empty();
    let cuda = others.iter().position(|backend| backend.target().side == Side::Cuda);
    let (mut opened, more) = match (&plan.reference, cuda) {
        (Some(name), _) => open(std::slice::from_ref(name), &without_cpu),
        (None, Some(at)) if may_choose => (vec![others.remove(at)], Vec::new()),
        // Where the CUDA side was asked for and is not to be had, that is a problem already.
        (None, None)
            if may_choose && problems.is_empty() && is_for_cuda(context, plan, &others) =>
        {
            let best = |_| without_cpu(Platform::candidates(Side::Cuda));
            let (opened, mut problems) = open(&[Platform::Cuda(None).into()], &best);
            for problem in &mut problems {
                problem.message += "\nhelp: to run it with nothing to compare it with, give \
                                    --reference the same backend as --backend";
            }
            (opened, problems)
        }
        (None, _) => Default::default(),
    };
    if !more.is_empty() {
        others.clear();
    }
    problems.extend(more);
    problems.dedup();
    let reference = opened.pop();
    others.retain(|backend| reference.as_ref().is_none_or(|reference| !backend.is(reference)));
    Ok(Backends { reference, others, problems })
}

fn without_cpu(platforms: Vec<Platform>) -> Vec<Platform> {
    let replace = |platform| match platform {
        Platform::Cpu(side) => Platform::simulator_of(side),
        other => other,
    };
    let mut platforms = Vec::from_iter(platforms.into_iter().map(replace));
    platforms.dedup();
    platforms
}

/// Whether the sources are not written for HIP alone.
fn is_for_cuda(context: &Context, plan: &Exec, backends: &[Backend]) -> bool {
    let found = backends.first().and_then(|first| program::sources((context, plan), first).ok()?);
    let Some((_, sources)) = found else { return false };
    let files = || sources.iter().flat_map(|sources| &sources.files);
    let includes = |text, start| header_names(text).any(|name| name.starts_with(start));
    let is_hip = |file: &SourceFile| file.path.extension().is_some_and(|it| it == "hip");
    // A file that chooses between the two includes both.
    files().any(|file| includes(&file.text, "hip/") && includes(&file.text, "cuda"))
        || !files().any(|file| is_hip(file) || includes(&file.text, "hip/"))
}
