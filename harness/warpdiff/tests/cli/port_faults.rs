//! The twelve faults in `examples/port-faults`: each is found, named and shrunk, and its fix passes.

use crate::project::{Project, Ran, repository, skip};
use serde_json::{Value, json};

const CPU: &str = "cpu";
const WAVE64: &str = "cpu:wave64";
const SIM: &str = "sim:gfx942";

/// Each example, the backends that it fails on, its kind, and its least case as its source implies.
fn faults() -> [(&'static str, &'static [&'static str], &'static str, Value); 12] {
    [
        ("bf16_truncation", &[WAVE64, SIM], "mismatch", json!({ "n": 256 })),
        ("broadcast_lane", &[WAVE64, SIM], "mismatch", json!({ "n": 33 })),
        ("fast_math_nan", &[WAVE64, SIM], "mismatch", json!({ "n": 1 })),
        ("fused_rn", &[SIM], "mismatch", json!({ "n": 64 })),
        ("half_wave_reduce", &[WAVE64, SIM], "mismatch", json!({ "rows": 1, "cols": 33 })),
        ("narrow_ballot", &[WAVE64, SIM], "mismatch", json!({ "n": 33 })),
        ("oversized_tile", &[WAVE64, SIM], "resource", json!({ "n": 16385 })),
        ("reused_slot", &[CPU, WAVE64, SIM], "race", json!({ "blocks": 1 })),
        ("shift_by_width", &[CPU, WAVE64], "undefined-behavior", json!({ "n": 1, "bits": 32 })),
        ("skipped_rows", &[WAVE64, SIM], "unwritten", json!({ "rows": 3, "cols": 1 })),
        ("stale_shared", &[WAVE64, SIM], "uninitialized-read", json!({ "n": 1 })),
        ("vector_overread", &[CPU, WAVE64, SIM], "out-of-bounds", json!({ "n": 1 })),
    ]
}

fn fuzz(backend: &str, flags: &[&str]) -> Ran {
    let examples = repository().join("examples/port-faults");
    let fuzz = ["fuzz", examples.to_str().unwrap(), "--reference", CPU, "--backend", backend];
    let limits = ["--cases", "24", "--seed", "1", "--shrink-time", "600"];
    Project::new().warpdiff(&[&fuzz[..], &limits, flags].concat())
}

fn each_fault_is_found_and_each_fix_passes(backend: &str) {
    let (broken, fixed) = (fuzz(backend, &[]), fuzz(backend, &["-D", "FIXED"]));
    assert_eq!((broken.exits(1).results().len(), fixed.results().len()), (24, 24));
    for (test, shows_on, kind, least) in faults() {
        for backend in [CPU, backend] {
            let result = broken.result_on(test, backend);
            let found = json!([result["status"], result["kind"], result["params"]]);
            let wanted = match shows_on.contains(&backend) {
                true => json!(["fail", kind, least]),
                false => json!(["pass", null, {}]),
            };
            assert_eq!(found, wanted, "{test} on {backend}:\n{}", broken.text);
            // A row that long needs another algorithm.
            let has_fix = test != "oversized_tile" || backend == CPU;
            let status = &fixed.result_on(test, backend)["status"];
            assert_eq!(status == "pass", has_fix, "{test} on {backend}:\n{}", fixed.text);
        }
    }
}

#[test]
fn with_64_lanes_on_the_host() {
    each_fault_is_found_and_each_fix_passes(WAVE64);
}

#[test]
fn in_the_machine_code_for_gfx942() {
    let doctor = Project::new().warpdiff(&["doctor", "--backend", SIM]);
    if doctor.json["backends"][0]["available"] == true {
        return each_fault_is_found_and_each_fix_passes(SIM);
    }
    skip(&format!("{SIM} is not available"));
}
