//! The programs in `order.cu`, each held to the verdict that it states.

use crate::support::{Built, build};
use warpdiff_hal::Kind;

const FILE: &str = "tests/api/order.cu";

struct Mode {
    name: &'static str,
    /// `None` if it is right.
    kind: Option<&'static str>,
    words: Vec<&'static str>,
    lines: Vec<u32>,
}

fn modes() -> Vec<Mode> {
    let mut modes: Vec<Mode> = Vec::new();
    for (line, text) in (1..).zip(include_str!("order.cu").lines()) {
        let head = text.split_once(") {").and_then(|(head, _)| head.split_once('('));
        if let Some((verdict @ ("RIGHT" | "RACE" | "FAULT"), arguments)) = head {
            let mut words = arguments.split(", ").map(|word| word.trim_matches('"'));
            let name = words.next().unwrap();
            let kind = match verdict {
                "RIGHT" => None,
                "RACE" => Some("race"),
                _ => words.next(),
            };
            modes.push(Mode { name, kind, words: words.collect(), lines: Vec::new() });
        } else if text.ends_with("// here") {
            modes.last_mut().unwrap().lines.push(line);
        }
    }
    modes
}

fn check(program: &Built) {
    let (modes, mut wrong) = (modes(), Vec::new());
    assert!(modes.len() > 50);
    for Mode { name, kind, words, lines } in modes {
        let ran = program.run(&[name]);
        let is_as_stated = match (kind, ran.faults.first()) {
            (None, _) => ran.is_clean(),
            (Some(kind), Some(fault)) => {
                let has = |&line| {
                    fault.places.iter().any(|at| at.line == line && at.file.ends_with(FILE))
                };
                fault.kind.name() == kind
                    && words.iter().all(|word| fault.summary.contains(word))
                    && lines.iter().all(has)
            }
            (Some(_), None) => false,
        };
        let faults = Vec::from_iter(ran.faults.iter().map(ToString::to_string)).join("\n");
        if !is_as_stated {
            wrong.push(format!("{name}: {:?} {}{faults}", ran.ending, ran.output));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

fn warnings(program: &Built, mode: &str) -> Vec<Kind> {
    program.run(&[mode]).warnings.iter().map(|warning| warning.kind).collect()
}

#[test]
fn on_cuda_each_missing_wait_is_found_and_no_right_program_is_blamed() {
    let Some(program) = build(FILE, "sm_90", None, &[]) else { return };
    check(&program);
    assert_eq!(warnings(&program, "pageable_copy_then_non_blocking_stream"), [Kind::Race]);
    assert_eq!(program.run(&["freed_at_once"]).faults[0].kind, Kind::Race);
}

#[test]
fn on_hip_each_missing_wait_is_found_and_no_right_program_is_blamed() {
    // Its volatile stores look like any others, which leaves the least to go by.
    let Some(program) = build(FILE, "gfx1100", Some("clang"), &[]) else { return };
    check(&program);
    assert_eq!(warnings(&program, "pageable_copy_then_non_blocking_stream"), []);
    assert!(program.run(&["freed_at_once"]).is_clean());
}
