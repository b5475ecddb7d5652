//! From the names that were asked for to open backends.

use rayon::prelude::*;
use std::sync::Arc;
use warpdiff_backends::{Backend, BackendName, Choice, Launcher, Platform, Unavailable};
use warpdiff_report::{Problem, ProblemKind};
use warpdiff_suite::Side;

/// Opens each backend once. Those that can't be had are problems, and the others can still run.
pub fn backends(launcher: &Arc<Launcher>, names: &[BackendName]) -> (Vec<Backend>, Vec<Problem>) {
    let auto = [BackendName::default()];
    let names = if names.is_empty() { &auto } else { names };
    let wanted: Vec<_> = names
        .iter()
        .flat_map(|name| {
            preferences(&name.choice).into_iter().map(move |platforms| (name, platforms))
        })
        .collect();
    let opened: Vec<_> = wanted
        .par_iter()
        .map(|(name, platforms)| first_available(launcher, platforms, name.variant.as_deref()))
        .collect();

    let (mut backends, mut problems) = (Vec::<Backend>::new(), Vec::new());
    for ((name, _), opened) in wanted.iter().zip(opened) {
        match opened {
            Ok(backend) if backends.iter().any(|known| known.target() == backend.target()) => {}
            Ok(backend) => backends.push(backend),
            Err(_) if launcher.interrupted() => {}
            Err(message) => problems.push(Problem {
                kind: ProblemKind::Unavailable,
                backend: Some(name.to_string()),
                message,
            }),
        }
    }
    (backends, problems)
}

/// For each backend that a choice stands for, the platforms that would do, the best first.
fn preferences(choice: &Choice) -> Vec<Vec<Platform>> {
    match choice {
        Choice::Auto => [Side::Cuda, Side::Hip].map(Platform::candidates).into(),
        Choice::Gpu => vec![Platform::GPUS.into()],
        Choice::Platform(platform) => vec![vec![platform.clone()]],
    }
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
            // A green from an emulator would hide that the runner's GPU has stopped working.
            Err(Unavailable { message, hardware_present: true }) => {
                return Err(format!("{platform} is there, but can't be used: {message}"));
            }
            Err(why) => reasons.push(format!("{platform}: {why}")),
        }
    }
    Err(reasons.join("\n"))
}
