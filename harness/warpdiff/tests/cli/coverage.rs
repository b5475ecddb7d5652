//! `--coverage`, on sources whose comments say where each line runs.

use crate::project::{Project, SPEC, skip};
use std::collections::BTreeMap;
use std::process::Command;

fn project() -> Project {
    let project = Project::new();
    project
        .write("kernels/branches.cu", include_str!("../fixtures/coverage/branches.cu"))
        .write("kernels/helpers.cuh", include_str!("../fixtures/coverage/helpers.cuh"))
        .write("kernels/main.cpp", include_str!("../fixtures/coverage/main.cpp"))
        .spec("branches", include_str!("../fixtures/coverage/branches.toml"));
    project
}

/// For each test's name and file, the count of each line.
fn records(lcov: &str) -> BTreeMap<(&str, &str), BTreeMap<usize, u64>> {
    let records = lcov.split_terminator("end_of_record\n").map(|record| {
        let values = |key| record.lines().filter_map(move |line| line.strip_prefix(key));
        let counts = values("DA:").map(|value| value.split_once(',').unwrap());
        let counts = counts.map(|(line, count)| (line.parse().unwrap(), count.parse().unwrap()));
        ((values("TN:").next().unwrap(), values("SF:").next().unwrap()), counts.collect())
    });
    records.collect()
}

/// The file has these tests, with exactly the lines that have a comment, and as that says.
#[track_caller]
fn agrees_with_the_comments(project: &Project, tests: &[&str], files: usize) {
    let lcov = project.read("lcov.info");
    let records = records(&lcov);
    assert_eq!(records.len(), tests.len() * files, "{lcov}");
    for ((test, file), counts) in records {
        assert!(tests.contains(&test), "{lcov}");
        let runs = |line: &str| {
            let has =
                |word: &str| ["// ", "/* "].iter().any(|it| line.contains(&format!(" {it}{word}")));
            let said = ["both", "cuda", "hip", "never"].into_iter().find(|word| has(word))?;
            Some(said == "both" || test.starts_with(said))
        };
        let text = std::fs::read_to_string(file).unwrap();
        let wanted = (1..).zip(text.lines()).filter_map(|(at, line)| Some((at, runs(line)?)));
        let found = counts.into_iter().map(|(at, count)| (at, count > 0));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(wanted), "{file} on {test}");
    }
}

#[test]
fn the_cpu_backends_record_each_side_and_runners_reports_add_up() {
    let project = project();
    project.warpdiff(&["record", "--backend", "cpu"]).exits(0);
    for (backend, report) in [("cpu", "runners/a.json"), ("cpu:wave64", "runners/b.json")] {
        let ran = project.warpdiff(&["run", "--backend", backend, "--coverage", "lcov.info"]);
        ran.exits(0).says("14 of 41 lines of device code never ran");
        project.write(report, &project.read("report.json"));
    }
    let merged = project.warpdiff(&["report", "runners", "--coverage", "lcov.info"]);
    merged.exits(0).says("12 of 41 lines of device code never ran");
    agrees_with_the_comments(&project, &["cuda_cpu", "hip_cpu_wave64"], 2);

    let mut genhtml = Command::new("genhtml");
    genhtml.args(["--branch-coverage", "lcov.info", "-o", "html"]).current_dir(project.path(""));
    let Ok(read) = genhtml.output() else { return skip("genhtml is absent") };
    assert!(read.status.success() && read.stderr.is_empty(), "{read:?}");
    assert!(String::from_utf8_lossy(&read.stdout).contains("(29 of 41 lines)"), "{read:?}");
}

#[test]
fn the_simulators_show_branches_that_the_optimiser_has_removed() {
    let project = project();
    let backends = ["--reference", "sim:sm_90", "--backend", "sim:gfx942"];
    let flags = ["--cases", "150", "--seed", "1", "--jobs", "4", "--coverage", "lcov.info"];
    let ran = project.warpdiff(&[&["fuzz"][..], &backends, &flags].concat());
    let Some(ran) = ran.unless_unavailable() else { return };
    ran.exits(0);
    agrees_with_the_comments(&project, &["cuda_sim_sm_90", "hip_sim_gfx942"], 2);
    assert!(project.read("lcov.info").contains("\nDA:17,150\n"));
}

#[test]
fn a_program_of_two_files_is_covered_on_the_device_alone() {
    let project = project();
    let exec = ["exec", "kernels/main.cpp", "kernels/branches.cu", "--coverage", "lcov.info"];
    let backends = ["--reference", "sim:gfx942", "--backend", "sim:gfx942"];
    let ran = project.warpdiff(&[&exec[..], &backends, &["--flag=-Werror"]].concat());
    let Some(ran) = ran.unless_unavailable() else { return };
    ran.exits(0);
    agrees_with_the_comments(&project, &["hip_sim_gfx942"], 3);
}

#[test]
fn a_failing_case_counts_up_to_its_fault_and_a_skipped_test_is_not_run() {
    let project = Project::new();
    let skipped =
        format!("{SPEC}[[expect]]\nbackend = \"cpu\"\noutcome = \"skip\"\nreason = \"no\"\n");
    project.spec("skipped", &skipped).kernel("skipped", "y[i] = 1;");
    project.spec("wild", SPEC).kernel("wild", "y[i + (1L << 34)] = 1;\ny[0] = 2;");
    let fuzz = ["fuzz", "--backend", "cpu", "--cases", "3", "--shrink-time", "0"];
    let ran = project.warpdiff(&[&fuzz[..], &["--coverage", "lcov.info"]].concat());
    ran.exits(1).gives("wild", "fail/out-of-bounds");
    let lcov = project.read("lcov.info");
    let counts = records(&lcov).into_values().map(|counts| Vec::from_iter(counts.into_values()));
    assert_eq!(Vec::from_iter(counts), [vec![0, 0], vec![3, 3, 0]]);
}

#[test]
fn no_earlier_file_outlives_a_run_that_recorded_nothing() {
    let project = project();
    for rest in [&["--backend", "hip:99"][..], &["--filter", "absent"], &["--no-such-flag"]] {
        project.write("lcov.info", "TN:cuda_cpu\nSF:/k.cu\nDA:1,1\nend_of_record\n");
        project.warpdiff(&[&["run", "--coverage", "lcov.info"], rest].concat());
        assert!(!project.path("lcov.info").exists(), "{rest:?}");
    }
    project
        .warpdiff(&["run", "--coverage", "kernels/main.cpp"])
        .exits(2)
        .says("no report replaces it");
}
