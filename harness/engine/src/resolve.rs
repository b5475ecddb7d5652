//! From the names that were asked for to open backends.

use rayon::prelude::*;
use std::sync::Arc;
use warpdiff_hal::Unavailable;
use warpdiff_results::{Problem, ProblemKind};
use warpdiff_worker::{Backend, BackendName, Launcher, Platform};

/// From the platforms that would do for a backend, the best first, to those that are tried.
pub type Choice = dyn Fn(Vec<Platform>) -> Vec<Platform> + Sync;

/// Opens each backend once. Those that can't be had are problems, and the others can still run.
pub fn backends(launcher: &Arc<Launcher>, names: &[BackendName]) -> (Vec<Backend>, Vec<Problem>) {
    backends_among(launcher, names, &|platforms| platforms)
}

/// The same, where `choose` has the last word on the platforms that a name may stand for.
pub fn backends_among(
    launcher: &Arc<Launcher>,
    names: &[BackendName],
    choose: &Choice,
) -> (Vec<Backend>, Vec<Problem>) {
    let auto = [BackendName::default()];
    let names = if names.is_empty() { &auto } else { names };
    let names = Vec::from_iter(names.iter().flat_map(BackendName::spelled_out));
    let opened: Vec<_> = names.par_iter().flat_map(|name| open(launcher, name, choose)).collect();

    let (mut backends, mut problems) = (Vec::<Backend>::new(), Vec::new());
    for opened in opened {
        match opened {
            Ok(backend) if backends.iter().any(|known| known.is(&backend)) => {}
            Ok(backend) => backends.push(backend),
            Err(_) if launcher.interrupted() => {}
            Err(problem) => problems.push(problem),
        }
    }
    (backends, problems)
}

/// Refuses a reference that is not one backend.
pub fn require_one(reference: &BackendName) -> Result<(), Problem> {
    if !reference.selector.is_several() {
        return Ok(());
    }
    Err(Problem::usage(format!(
        "the reference is one backend, and `{reference}` is one of each side\nhelp: pass \
         --reference gpu, sim:sm_90 or cpu"
    )))
}

/// Opens a reference. There is none if the user has interrupted.
pub fn reference(launcher: &Arc<Launcher>, name: &BackendName) -> Result<Option<Backend>, Problem> {
    require_one(name)?;
    let (mut opened, problems) = backends(launcher, std::slice::from_ref(name));
    problems.into_iter().try_for_each(Err)?;
    Ok(opened.pop())
}

/// Each backend that a name stands for.
fn open(
    launcher: &Arc<Launcher>,
    name: &BackendName,
    choose: &Choice,
) -> Vec<Result<Backend, Problem>> {
    let problem = |kind, message| Problem { kind, backend: Some(name.to_string()), message };
    let unavailable = |message| problem(ProblemKind::Unavailable, message);
    let launcher = match &name.host {
        None => launcher.clone(),
        Some(host) => match launcher.on(host) {
            Some(launcher) => launcher,
            None => return vec![Err(problem(ProblemKind::Usage, unknown_host(launcher, host)))],
        },
    };
    if let Err(why) = launcher.connect() {
        return vec![Err(unavailable(why.message))];
    }
    let open = |platforms: Vec<Platform>| {
        let backend = first_available(&launcher, &choose(platforms), name.variant.as_deref())?;
        if name.all { backend.on_every_gpu().map_err(|why| why.message) } else { Ok(backend) }
    };
    name.selector
        .preferences()
        .into_par_iter()
        .map(open)
        .map(|got| got.map_err(unavailable))
        .collect()
}

fn unknown_host(launcher: &Launcher, host: &str) -> String {
    let known = Vec::from_iter(launcher.hosts()).join(", ");
    let or_known = if known.is_empty() { known } else { format!(", or use one of: {known}") };
    format!(
        "warpdiff.toml has no host `{host}`\nhelp: under [hosts], add \
         `{host} = [\"ssh\", \"{host}\", \"warpdiff\"]`{or_known}"
    )
}

fn first_available(
    launcher: &Arc<Launcher>,
    platforms: &[Platform],
    variant: Option<&str>,
) -> Result<Backend, String> {
    let mut reasons = Vec::new();
    for platform in platforms {
        match Backend::open(launcher, platform, variant) {
            Ok(backend) => return Ok(backend),
            Err(why) if platforms.len() == 1 => return Err(why.message),
            // Don't fall back to an emulator: its pass would hide that the GPU has stopped working.
            Err(Unavailable { message, hardware_present: true }) => {
                return Err(format!("{platform} is there, but can't be used: {message}"));
            }
            Err(why) => reasons.push(format!("{platform}: {why}")),
        }
    }
    Err(reasons.join("\n"))
}
