//! What `explain` and `calibrate` ask of each other: whether a gap is harmless, and the command that
//! finds a tolerance for it.

use super::cause::{Arithmetic, Cause, Findings};
use super::{live, one_test};
use crate::Context;
use crate::experiment::{Experiments, RunConfig};
use warpdiff_results::shell_line;
use warpdiff_suite::golden::Provenance;
use warpdiff_worker::{BackendName, BackendSelector};

/// The causes of the gap between two backends that a tolerance must not hide.
pub fn harmful_causes(mut experiments: Experiments, sides: &[RunConfig; 2]) -> Vec<&'static str> {
    let mut findings = Findings::default();
    experiments.noise = one_test::noise(&experiments, sides.iter(), &mut findings);
    match experiments.gap(&sides[0], &sides[1]) {
        Ok(gap) if gap.is_none() => {}
        Ok(_) => {
            let arithmetics = sides.each_ref().map(|side| Arithmetic::of(&experiments, side));
            live::explain(&experiments, sides, &arithmetics, &mut findings);
        }
        Err(fault) => findings.cause(Cause::Unknown, fault.to_string()),
    }
    findings.harmful().map(Cause::name).collect()
}

/// The backend here that computes as a golden's did: the same emulator, or its GPU's simulator.
pub fn recorder(experiments: &Experiments, recorded: &Provenance) -> Option<String> {
    let name: BackendName = recorded.backend.parse().ok()?;
    let simulated = || format!("sim:{}", recorded.arch).parse::<BackendName>().ok();
    let emulator = if recorded.emulated { name.clone() } else { simulated()? };
    let BackendSelector::Platform(platform) = &emulator.selector else { return None };
    Some(experiments.open(platform, name.variant.as_deref()).ok()?.name())
}

/// The `calibrate` command for a test on a backend. For a saved case, that is the project's test.
pub fn calibrate_line(
    context: &Context,
    test: &str,
    (reference, backend): (Option<&str>, &str),
    is_saved: bool,
) -> String {
    let mut flags = Vec::from_iter(reference.into_iter().flat_map(|name| ["--reference", name]));
    flags.extend(["--backend", backend]);
    if !is_saved {
        return context.command_line("calibrate", test, &flags);
    }
    let words = ["warpdiff", "calibrate", "--filter", test, "--exact"].into_iter().chain(flags);
    shell_line(words.map(String::from).chain(context.build_flags()))
}
