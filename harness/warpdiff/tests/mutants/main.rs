//! Breaks each shipped kernel in a small way, and expects its golden to catch that. A tolerance
//! that has grown loose fails here.

use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpdiff_suite::Project;

/// One entry of `mutations.toml`.
struct Mutation {
    spec: String,
    fault: String,
    from: String,
    to: String,
}

impl Mutation {
    fn all() -> Vec<Self> {
        let specs: toml::Table = include_str!("mutations.toml").parse().unwrap();
        let mut mutations = Vec::new();
        for (spec, faults) in &specs {
            for (fault, edit) in faults.as_table().unwrap() {
                mutations.push(Self {
                    spec: spec.clone(),
                    fault: fault.clone(),
                    from: edit["from"].as_str().unwrap().to_owned(),
                    to: edit["to"].as_str().unwrap().to_owned(),
                });
            }
        }
        mutations
    }

    fn source(&self) -> String {
        fs::read_to_string(repository().join(format!("kernels/{}.cu", self.spec))).unwrap()
    }

    /// Adds the broken kernel and its goldens to `project`, in folders of their own, and returns
    /// the names that its tests have there.
    fn plant(&self, project: &Path, shipped: &[String]) -> Vec<String> {
        let folder = format!("{}-{}", self.spec, self.fault);
        let kernels = project.join("kernels").join(&folder);
        copy_files(&repository().join("kernels"), &kernels, |name| stem(name) == self.spec);
        let broken = self.source().replace(&self.from, &self.to);
        fs::write(kernels.join(format!("{}.cu", self.spec)), broken).unwrap();

        let mut names = Vec::new();
        for test in shipped.iter().filter(|test| stem(test) == self.spec) {
            let name = format!("{folder}/{test}");
            let golden = repository().join("golden").join(test);
            copy_files(&golden, &project.join("golden").join(&name), |_| true);
            names.push(name);
        }
        names
    }
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The spec that a file or a test belongs to: `silu` for `silu.host.cpp` and for `silu.f16`.
fn stem(name: &str) -> &str {
    name.split_once('.').map_or(name, |(stem, _)| stem)
}

fn shipped_tests() -> Vec<String> {
    let entries = Project::find(&repository()).unwrap().discover(&[]).unwrap();
    entries.into_iter().map(|entry| entry.name).collect()
}

fn copy_files(from: &Path, to: &Path, wanted: impl Fn(&str) -> bool) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap_or_else(|error| panic!("{}: {error}", from.display())) {
        let name = entry.unwrap().file_name();
        if wanted(&name.to_string_lossy()) {
            fs::copy(from.join(&name), to.join(&name)).unwrap();
        }
    }
}

#[test]
fn every_shipped_test_has_a_mutant() {
    let shipped: BTreeSet<_> = shipped_tests().iter().map(|test| stem(test).to_owned()).collect();
    let mutated: BTreeSet<_> = Mutation::all().into_iter().map(|mutation| mutation.spec).collect();
    assert_eq!(mutated, shipped);
}

#[test]
fn every_mutation_changes_exactly_one_place() {
    for mutation in Mutation::all() {
        let places = mutation.source().matches(&mutation.from).count();
        assert_eq!(places, 1, "{}.{}", mutation.spec, mutation.fault);
    }
}

#[test]
fn the_goldens_catch_every_mutant() {
    let project = tempfile::tempdir().unwrap();
    let root = project.path();
    copy_files(&repository(), root, |name| name == "warpdiff.toml");
    copy_files(&repository().join("kernels/include"), &root.join("kernels/include"), |_| true);
    let shipped = shipped_tests();
    let planted: BTreeSet<_> =
        Mutation::all().iter().flat_map(|mutation| mutation.plant(root, &shipped)).collect();

    let output = Command::new(env!("CARGO_BIN_EXE_warpdiff"))
        .args(["run", "--backend", "cpu", "--shrink-time", "0", "--json", "report.json"])
        .current_dir(root)
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let report = fs::read(root.join("report.json")).unwrap_or_else(|_| panic!("no report:\n{log}"));
    let report: Value = serde_json::from_slice(&report).unwrap();

    // Only a wrong result counts: a mutant that fails to compile says nothing of the tolerance.
    let caught: BTreeSet<_> = (report["results"].as_array().unwrap().iter())
        .filter(|result| result["status"] == "fail")
        .filter(|result| result["kind"] == "mismatch" || result["kind"] == "unwritten")
        .map(|result| result["test"].as_str().unwrap().to_owned())
        .collect();
    let survivors: Vec<_> = planted.difference(&caught).collect();
    assert!(survivors.is_empty(), "{log}\nthese mutants were not caught: {survivors:#?}");
    assert_eq!(output.status.code(), Some(1), "{log}");
}
