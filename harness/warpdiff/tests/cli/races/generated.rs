//! Every emulator gives random handoffs the verdict that `programs.rs` works out.

use super::programs::{BLOCKS, Program};
use super::{against_the_oracle, verdict_of};
use crate::project::Project;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};
use std::collections::BTreeSet;

const SPEC: &str = r#"source = "interpreter.cu"
[buffers]
data = { role = "scratch", dtype = "i32", shape = [2], data = { fill = 0 } }
flags = { role = "scratch", dtype = "i32", shape = [8], data = { fill = 0 } }
sums = { role = "scratch", dtype = "i32", shape = ["BLOCKS * 128"] }
ended = { role = "inout", dtype = "i32", shape = [], data = { fill = 0 } }
[host]
source = "count.cpp"
oracle = { function = "count", args = ["ended"] }
[[launch]]
kernel = "interpret"
grid = [BLOCKS]
block = [128]
args = [STEPS, "data", "flags", "sums", "ended"]
"#;

/// `PROPTEST_RNG_SEED` gives other programs, and `PROPTEST_CASES` more.
pub fn gives_each_verdict(backend: &str, without_acquire: &'static str) {
    let config = Config { rng_seed: RngSeed::Fixed(1), cases: 40, ..Config::default() };
    let mut runner = TestRunner::new(contextualize_config(config));
    let count = runner.config().cases;
    let mut below = |limit: usize| (0..limit).new_tree(&mut runner).unwrap().current();
    let programs: Vec<_> = (0..count).map(|_| Program::drawn(&mut below)).collect();

    let project = Project::new();
    project.write("kernels/interpreter.cu", include_str!("interpreter.cu"));
    project.write("kernels/count.cpp", &format!("void count(int* ended) {{ *ended = {BLOCKS}; }}"));
    for (number, program) in programs.iter().enumerate() {
        let steps: Vec<_> = program.words().map(|word| format!("u32({word})")).collect();
        let spec = SPEC.replace("BLOCKS", &BLOCKS.to_string());
        project.spec(&format!("p{number}"), &spec.replace("STEPS", &format!("{steps:?}")));
    }
    let Some(ran) = against_the_oracle(&project, backend, &[]) else { return };
    let (mut complaints, mut seen) = (String::new(), BTreeSet::new());
    for (number, program) in programs.iter().enumerate() {
        let (found, words) = verdict_of(ran.result_on(&format!("p{number}"), backend));
        let wanted = program.verdicts(backend, without_acquire);
        if !wanted.contains(&found) {
            complaints += &format!("{program}\n  wanted {wanted:?}, found {found} {words}\n");
        }
        seen.insert(found);
    }
    assert!(complaints.is_empty(), "on {backend}:\n{complaints}");
    assert_eq!(seen, BTreeSet::from(["pass", "race", without_acquire]));
}
