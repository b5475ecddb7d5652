//! `explain` names the line at which two builds part.

use crate::explain::{has_causes, in_example};
use crate::project::{Project, Ran, repository};
use serde_json::Value;
use std::process::Command;

const SIMULATORS: [&str; 4] = ["--reference", "sim:sm_90", "--backend", "sim:gfx942"];

/// Each example's cause, and the line of the side that is to blame.
const EXAMPLES: [(&str, &str, u64); 5] = [
    ("bf16_out", "precision", 9),
    ("tf32_inputs", "precision", 4),
    ("splitk", "summation-order", 11),
    ("rsq", "different-code", 7),
    ("long_fma", "fma-contraction", 27),
];

#[track_caller]
fn finding<'a>(ran: &'a Ran, test: &str, cause: &str, line: u64) -> &'a Value {
    let mut findings = ran.result(test)["findings"].as_array().unwrap().iter();
    let found = findings.find(|it| it["subject"] == cause && it["place"]["line"] == line);
    found.unwrap_or_else(|| panic!("no {cause} at line {line} of {test}:\n{}", ran.text))
}

fn single(number: &Value) -> f32 {
    f32::from_bits(u32::from_str_radix(&number["bits"].as_str().unwrap()[2..], 16).unwrap())
}

/// Explains some of the specs in the folder `lines`.
fn command(project: &Project, tests: &[&str], more: &[&str]) -> Command {
    let folder = repository().join("harness/warpdiff/tests/cli/lines");
    let mut args = [&["explain", folder.to_str().unwrap()], more].concat();
    args.extend(tests.iter().flat_map(|test| ["--filter", test]));
    project.command(&args)
}

/// The same with no `cpu` backends, so that the values alone must tell.
fn explain(tests: &[&str], backend: &str) -> Option<Ran> {
    let project = Project::new();
    let mut command = command(&project, tests, &["-r", "sim:sm_90", "-b", backend]);
    project.finish(command.env("WARPDIFF_CXX", "false")).unless_unavailable()
}

#[test]
fn each_example_is_given_its_line_against_a_simulator_and_against_a_gpus_golden() {
    for args in [&SIMULATORS[..], &SIMULATORS[2..]] {
        let Some(ran) = in_example("drift-lines", args).unless_unavailable() else { return };
        for (test, cause, line) in EXAMPLES {
            has_causes(&ran, &[(test, cause)]);
            let origin = &finding(&ran, test, cause, line)["origin"];
            assert!(
                origin["confirmed_by"].is_string() && origin["inputs_agree"] == true,
                "{}",
                ran.text
            );
        }
        ran.says("v = v * a[i] + b[i];").says("v_rsq_f32").says("as TF32 and xf32 do");

        let sides = &finding(&ran, "long_fma", "fma-contraction", 27)["origin"]["sides"];
        let [a, b, c] = [0, 1, 2].map(|at| single(&sides[0]["instructions"][0]["operands"][at]));
        let results = [0, 1].map(|side| single(&sides[side]["result"]));
        assert_eq!(results, [a.mul_add(b, c), a * b + c]);
        assert_ne!(results[0], results[1]);
    }
}

#[test]
fn a_matrix_units_rounding_flushing_and_short_factors_are_named_as_its_own() {
    let Some(ran) = explain(&["mma_mfma", "xf32_loop"], "sim:gfx942") else { return };
    has_causes(&ran, &[("mma_mfma", "matrix-rounding"), ("xf32_loop", "precision")]);
    finding(&ran, "mma_mfma", "matrix-rounding", 11);
    finding(&ran, "xf32_loop", "precision", 10);
    ran.says("mma.sync.aligned.m16n8k16").says("keeps a value in xf32");

    let Some(ran) = explain(&["mfma_flush"], "sim:gfx90a") else { return };
    finding(ran.says("the matrix unit of sim:gfx90a flushes"), "mfma_flush", "flush-to-zero", 11);
}

#[test]
fn one_harmful_element_is_found_behind_harmless_drift_in_another_launch() {
    let Some(ran) = explain(&["two_launches"], "sim:gfx942") else { return };
    has_causes(&ran, &[("two_launches", "precision summation-order")]);
    assert_eq!(finding(&ran, "two_launches", "precision", 21)["origin"]["element"], "y[398]");
    finding(&ran, "two_launches", "summation-order", 8);
    assert!(!ran.text.contains("calibrate"), "{}", ran.text);
}

#[test]
fn a_clamp_is_not_hidden_by_a_reordered_sum_in_the_same_element() {
    let Some(ran) = explain(&["clamped"], "sim:gfx942") else { return };
    has_causes(&ran, &[("clamped", "different-code summation-order")]);
    finding(&ran, "clamped", "different-code", 8);
}

#[test]
fn a_called_functions_constant_is_named_and_its_line_stays_text_in_the_page() {
    let project = Project::new();
    let args = [&SIMULATORS[..], &["--html", "page.html"]].concat();
    let ran = project.finish(&mut command(&project, &["called"], &args));
    let Some(ran) = ran.unless_unavailable() else { return };
    has_causes(&ran, &[("called", "different-code")]);
    let sides = &finding(&ran, "called", "different-code", 3)["origin"]["sides"];
    assert_eq!([0, 1].map(|side| single(&sides[side]["result"])), [1e-5, 1e-6]);
    let page = project.read("page.html");
    assert!(page.contains("&lt;script&gt;&amp;") && !page.contains("<script>"), "{page}");
    assert!(page.contains("v_add_f32") && page.contains("0x3727c5ac"), "{page}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_is_followed_in_its_simulator_and_the_change_is_tried_on_the_gpu() {
    let (project, kernels) = (Project::new(), repository().join("examples/drift-lines/kernels"));
    let read = |name: &str| std::fs::read_to_string(kernels.join(name)).unwrap();
    let variant = "[variant.apart.cuda]\nflags = [\"--fmad=false\"]\n\
                   [variant.apart.hip]\nflags = [\"-ffp-contract=fast\"]\n";
    project.spec("long_fma", &(read("long_fma.kernel.toml") + variant));
    project.write("kernels/long_fma.cu", &read("long_fma.cu"));
    let ran = project.warpdiff(&["explain", "--reference", "gpu", "--backend", "gpu+apart"]);
    let origin = &finding(&ran, "long_fma", "fma-contraction", 27)["origin"];
    assert!(origin["confirmed_by"].is_string(), "{}", ran.text);
}
