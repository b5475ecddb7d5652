//! `--expect`: which columns a name stands for, and whether they compared anything.

use super::columns::{Column, list, runner};
use std::collections::BTreeSet;
use warpdiff_hal::Kind;
use warpdiff_results::{Status, TestResult};
use warpdiff_worker::{ArchitectureName, BackendName, BackendSelector, Platform};

/// The commands that hold a backend to expected values, the most telling first.
const COMPARING: [&str; 4] = ["run", "fuzz", "exec", "diff"];
/// The commands that stand for a runner only among their own kind. They give figures, or look
/// into one case, and so can't take the place of a run that is missing.
const MEASURING: [&str; 4] = ["bench", "sweep", "explain", "replay"];

/// What `name` stands for: `sim` is each side's simulator, unless it is some runner's label.
pub fn spelled_out(name: &str, all: &[Column]) -> Vec<String> {
    let is_label = all.iter().any(|column| column.label == Some(name));
    match name.parse::<BackendName>() {
        Ok(parsed) if parsed.selector == BackendSelector::Simulators && !is_label => {
            parsed.spelled_out().iter().map(BackendName::to_string).collect()
        }
        _ => vec![name.to_owned()],
    }
}

/// The columns that answer for `name`, all of one command; or why there are none.
pub fn columns<'c>(name: &str, all: &'c [Column<'c>]) -> Result<Vec<&'c Column<'c>>, String> {
    let filled = || all.iter().filter(|column| !column.tests.is_empty());
    let own = Vec::from_iter(filled().filter(|column| is_named(name, column)));
    if own.is_empty() {
        let shown = |column: &Column| {
            let emulated = column.results().any(|result| result.emulated);
            runner(column.backend, column.label) + if emulated { " (emulated)" } else { "" }
        };
        let found = list(BTreeSet::from_iter(filled().map(shown))).unwrap_or("none".into());
        let help = match filled().any(|column| column.label == Some(name)) {
            true => {
                "\nhelp: a label can't stand for another backend: run on that one, or use another label"
            }
            false => "",
        };
        return Err(format!(
            "{name} was expected, and no report has a result from it; they have {found}{help}"
        ));
    }
    let alone =
        MEASURING.into_iter().filter(|&command| filled().all(|column| column.command == command));
    // Only `check` has columns that are named after architectures.
    let check =
        own.iter().any(|column| column.backend == name && name.parse::<ArchitectureName>().is_ok());
    let commands =
        Vec::from_iter(COMPARING.into_iter().chain(alone).chain(check.then_some("check")));
    let of = |command: &&str| {
        Vec::from_iter(own.iter().copied().filter(|column| column.command == *command))
    };
    let answering = commands
        .iter()
        .map(of)
        .find(|columns| columns.iter().any(|column| has_compared(column, all)));
    let failed = || own.iter().any(|column| column.results().any(TestResult::is_red));
    match answering {
        Some(columns) => Ok(columns),
        // That is reported as it is.
        None if failed() => Ok(Vec::new()),
        None if own
            .iter()
            .all(|column| column.results().all(|result| result.status == Status::Skip)) =>
        {
            Err(format!("{name} was expected, and skipped every test"))
        }
        None => {
            let why = |column: &&Column| match column.command {
                command if !commands.contains(&command) => format!("it has results of `{command}`"),
                "fuzz" | "replay"
                    if column.results().any(|result| result.status == Status::Pass) =>
                {
                    "it was its own reference".to_owned()
                }
                _ => "no test got as far as its outputs".to_owned(),
            };
            let why = list(BTreeSet::from_iter(own.iter().map(why))).unwrap_or_default();
            Err(format!(
                "{name} was expected, and compared nothing: {why}\nhelp: merge a report of `warpdiff run`"
            ))
        }
    }
}

/// Whether some result of a column failed, or held outputs to expected ones.
fn has_compared(column: &Column, all: &[Column]) -> bool {
    let compared = |result: &TestResult| match result.status {
        Status::Fail | Status::Error => true,
        Status::Skip => false,
        _ if column.command == "check" => true,
        Status::Pass if column.command == "diff" => result.diff.elements != Some(0),
        Status::Pass => result.cases > 0 || column.command == "sweep",
        Status::ExpectedFailure => {
            result.kind == Some(Kind::Mismatch)
                || result.failed_cases < result.cases
                || result.buffers.iter().any(|buffer| buffer.comparison.elements > 0)
        }
    };
    // A reference has none of its own, and counts for as much as what was held to it.
    let serves = |result: &TestResult| {
        let peers =
            all.iter().filter(|peer| (peer.command, peer.label) == (column.command, column.label));
        let mut others = peers.filter_map(|peer| peer.tests.get(&*result.test)).flatten();
        others.any(|other| other.reference.is_some() && compared(other))
            && !(column.command == "fuzz" && column.is_tested)
    };
    let has_live_reference = matches!(column.command, "fuzz" | "replay");
    column.results().filter(|result| compared(result)).any(|result| {
        !has_live_reference || result.is_red() || result.reference.is_some() || serves(result)
    })
}

/// Whether a name is a column's backend or its label.
///
/// `cuda` stands for `cuda:1` and `cuda@host` too, but not for a variant, nor for a host that only
/// emulates it. A label that is a backend's name must be on a backend of that kind.
fn is_named(name: &str, column: &Column) -> bool {
    let is_label = column.label == Some(name);
    let is_real = !column.results().any(|result| result.emulated);
    let Ok(wanted) = name.parse::<BackendName>() else { return is_label || name == column.backend };
    if wanted.selector == BackendSelector::Simulators {
        return is_label;
    }
    // `diff` has no backend, and a later release may have one that this does not know.
    let Ok(found) = column.backend.parse::<BackendName>() else { return is_label && is_real };
    let BackendSelector::Platform(platform) = &found.selector else { return false };
    let names_host = wanted.host.is_some() && wanted.host == found.host;
    let (is_kind, is_device) = match (&wanted.selector, platform) {
        (BackendSelector::Auto, _) => return is_label,
        (BackendSelector::Gpu, Platform::Cuda(_) | Platform::Hip(_)) => (is_real, true),
        (BackendSelector::Platform(Platform::Cuda(asked)), Platform::Cuda(ordinal))
        | (BackendSelector::Platform(Platform::Hip(asked)), Platform::Hip(ordinal)) => {
            (is_real || names_host, asked.is_none() || asked == ordinal)
        }
        (BackendSelector::Platform(asked), _) if asked == platform => (true, true),
        // `cpu` is a fair label for either width, or for a machine's simulators.
        (_, Platform::Cpu(_) | Platform::Sim(_)) => (name == "cpu", false),
        _ => (false, false),
    };
    let is_backend = is_device
        && wanted.variant == found.variant
        && (wanted.host.is_none() || names_host)
        && (found.all || !wanted.all);
    is_kind && (is_backend || is_label)
}
