//! What the first release wrote still opens. Nothing in `fixtures/format-1` may ever change.

use crate::project::{Project, Ran, repository};

fn in_fixture(args: &[&str]) -> Ran {
    let (project, folder) = (Project::new(), "harness/warpdiff/tests/fixtures/format-1");
    project.finish(project.command(args).current_dir(repository().join(folder)))
}

/// The golden has digests of the inputs, so this also holds each distribution to its bytes.
#[test]
fn a_format_1_golden_passes() {
    let ran = in_fixture(&["run", "--backend", "cpu", "--bitwise"]);
    assert_eq!(ran.exits(0).result("every_input")["cases"], 4);
}

#[test]
fn a_format_1_report_is_read_whole() {
    fn holds(new: &serde_json::Value, old: &serde_json::Value) -> bool {
        use serde_json::Value::{Array, Object};
        match old {
            Object(fields) => fields.iter().all(|(name, old)| holds(&new[name], old)),
            Array(items) => items.iter().enumerate().all(|(at, old)| holds(&new[at], old)),
            _ => new == old,
        }
    }
    let old: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/format-1/report.json")).unwrap();
    let ran = in_fixture(&["report", "report.json"]);
    for old in old["results"].as_array().unwrap() {
        assert!(ran.exits(1).results().iter().any(|new| holds(new, old)), "{old}\n{}", ran.json);
    }
}
