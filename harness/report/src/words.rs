//! Numbers and names as people read them, the same in every format.

use crate::page::{BAD, BOLD, DIM, GOOD, Line, NOTICE};
use warpdiff_results::{Problem, ProblemKind, Status, TestResult};
pub(crate) use warpdiff_suite::describe_params as params;

/// `8,388,608`.
pub(crate) fn grouped(n: u64) -> String {
    let digits = n.to_string();
    let mut text = String::new();
    for (i, digit) in digits.chars().enumerate() {
        if i > 0 && (digits.len() - i).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 case`, `16 cases`.
pub(crate) fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(n), if n == 1 { "" } else { "s" })
}

/// `12.5%`. Only all is 100%, and only none is 0%.
pub(crate) fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole as f64 {
        _ if part >= whole => "100%".to_owned(),
        _ if part == 0 => "0%".to_owned(),
        ..0.1 => "under 0.1%".to_owned(),
        99.9.. => "over 99.9%".to_owned(),
        share => format!("{share:.1}%"),
    }
}

/// The size of an error. One that is not whole is never shown as whole, so that 4.001 can't
/// seem to be within a bound of 4, nor 0.001 to be exact.
pub(crate) fn ulp(error: f64) -> String {
    if !(0.0..1e15).contains(&error) {
        format!("{error:.2e}")
    } else if error.fract() == 0.0 || error >= 1e4 {
        grouped(error.ceil() as u64)
    } else if error < 0.01 {
        format!("{error:.1e}")
    } else {
        let rounded = format!("{error:.2}");
        match rounded.ends_with(".00") && error > error.round() {
            true => format!("{:.2}", error.round() + 0.01),
            false => rounded,
        }
    }
}

/// A result's greatest error, if it has one to tell: a zero beside a crash or a stray NaN would
/// read as agreement.
pub(crate) fn max_ulp(result: &TestResult) -> Option<String> {
    let compared = !result.buffers.is_empty() || result.diff.elements.is_some();
    let measured = result.max_ulp != 0.0 || (result.status == Status::Pass && compared);
    measured.then(|| ulp(result.max_ulp))
}

/// How much was compared of the outputs whose expected values are a sample. Empty if there are none.
pub(crate) fn sampled(result: &TestResult) -> String {
    let Some(sampled) = result.sampled else { return String::new() };
    let (elements, cases) = (count(sampled.elements, "element"), count(sampled.cases, "case"));
    if !sampled.is_partial() {
        return format!("in {cases}, equal digests prove all {elements}");
    }
    let (compared, share) =
        (grouped(sampled.compared), percent(sampled.compared, sampled.elements));
    format!("in {cases}, only {compared} of {elements} were compared ({share})")
}

/// `12 ms`, `1.20 s`, `3 min 05 s`.
pub(crate) fn duration(seconds: f64) -> String {
    match (seconds * 1e3).round() as u64 {
        ms @ ..1_000 => format!("{ms} ms"),
        ..60_000 => format!("{seconds:.2} s"),
        ms => format!("{} min {:02} s", ms / 60_000, ms / 1_000 % 60),
    }
}

/// `PASS`, `FAIL`…
pub(crate) fn status(status: Status) -> Line {
    let (style, word) = match status {
        Status::Pass => (GOOD, "PASS"),
        Status::Fail => (BAD, "FAIL"),
        Status::Error => (BAD, "ERROR"),
        Status::Skip => (NOTICE, "SKIP"),
        Status::ExpectedFailure => (NOTICE, "XFAIL"),
    };
    Line::default().styled(style, word)
}

/// `cuda`; with a label, `cuda [nightly]`; among other commands' results, `fuzz cuda`.
pub(crate) fn runner(result: &TestResult) -> String {
    let label = result.label.as_ref().map(|label| format!("[{label}]"));
    let parts = [result.command.as_ref(), Some(&result.backend), label.as_ref()];
    let parts = parts.into_iter().flatten().map(String::as_str).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(" ")
}

/// What follows the name of a backend that is not a real GPU.
pub(crate) fn emulated(emulated: bool) -> &'static str {
    if emulated { " (emulated)" } else { "" }
}

/// `softmax on sim:gfx942 (emulated)`.
pub(crate) fn title(result: &TestResult) -> Line {
    let line = Line::default().styled(BOLD, &result.test);
    if result.backend.is_empty() {
        return line.styled(DIM, emulated(result.emulated));
    }
    line.text(" on ").text(runner(result)).styled(DIM, emulated(result.emulated))
}

/// `NVIDIA H100 (sm_90)`, or as much of that as is known.
pub(crate) fn device(result: &TestResult) -> String {
    match (result.device.as_str(), result.arch.as_str()) {
        ("", arch) => arch.to_owned(),
        (device, arch) if device.contains(arch) => device.to_owned(),
        (device, arch) => format!("{device} ({arch})"),
    }
}

/// A problem in a few words.
pub(crate) fn problem(problem: &Problem) -> String {
    match (problem.kind, &problem.backend) {
        (ProblemKind::Usage, _) => "bad usage".to_owned(),
        (ProblemKind::Unavailable, Some(backend)) => format!("{backend} is not available"),
        (ProblemKind::Unavailable, None) => "a backend is not available".to_owned(),
        (ProblemKind::NothingCompared, Some(backend)) => {
            format!("nothing was compared on {backend}")
        }
        (ProblemKind::NothingCompared, None) => "nothing was compared".to_owned(),
        (ProblemKind::Interrupted, _) => "interrupted".to_owned(),
        (ProblemKind::Incomplete, _) => "results are missing".to_owned(),
        (ProblemKind::Mixed, _) => "the runners tested different things".to_owned(),
    }
}

/// The texts that are not empty, each once, in order, as a list.
pub(crate) fn distinct(texts: impl IntoIterator<Item = String>) -> String {
    let texts: indexmap::IndexSet<_> = texts.into_iter().filter(|text| !text.is_empty()).collect();
    Vec::from_iter(texts).join(", ")
}
