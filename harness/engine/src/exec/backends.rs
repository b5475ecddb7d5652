//! Where a program runs, and what it is compared with.

use super::{Exec, program};
use crate::{Context, resolve};
use warpdiff_cxx::sources::header_names;
use warpdiff_hal::Side;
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
    let (mut opened, more) = match &plan.reference {
        Some(name) => open(std::slice::from_ref(name), &without_cpu),
        None if plan.dump.is_some() || !is_for_cuda(context, plan, &others) => Default::default(),
        None => match others.iter().position(|backend| backend.target().side == Side::Cuda) {
            Some(at) => (vec![others.remove(at)], Vec::new()),
            None => open(&[Platform::Cuda(None).into()], &|_| {
                without_cpu(Platform::candidates(Side::Cuda))
            }),
        },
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

/// Whether there are sources, and they are not written for HIP alone.
fn is_for_cuda(context: &Context, plan: &Exec, backends: &[Backend]) -> bool {
    let sources =
        backends.first().and_then(|first| program::sources((context, plan), first).ok()?);
    sources.is_some_and(|(_, sources)| {
        let includes = |files: &mut dyn Iterator<Item = &warpdiff_hal::SourceFile>, start: &str| {
            files.flat_map(|file| header_names(&file.text)).any(|name| name.starts_with(start))
        };
        let all = || sources.iter().flat_map(|sources| &sources.files);
        let is_hip_file =
            plan.sources.iter().any(|file| file.extension().is_some_and(|it| it == "hip"));
        // A file that chooses between the two has both.
        let chooses = |file| {
            includes(&mut [file].into_iter(), "hip/") && includes(&mut [file].into_iter(), "cuda")
        };
        all().any(chooses) || !(is_hip_file || includes(&mut all(), "hip/"))
    })
}
