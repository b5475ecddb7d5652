//! `diff` on the dumps of training runs. bench/noise.py tries it on networks that really train.

use crate::diff::{array, fixture, save};
use crate::project::*;
use serde_json::{Value, json};
use warpdiff_numerics::{Dtype, Tensor};

const STEPS: usize = 8;
const LAYERS: usize = 6;
const SIDE: usize = 32;

/// Evenly spread over -1 to 1.
fn random(key: [usize; 4]) -> f64 {
    let mixed = key.iter().fold(1u64, |state, &part| {
        let state = (state ^ part as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (state ^ state >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    });
    (mixed >> 11) as f64 / 2f64.powi(52) - 1.0
}

/// Writes a run in bf16, whose errors of up to 0.8% depend on `seed`. `fault` takes the step, the
/// layer, an element's index and its value.
fn run(
    project: &Project,
    name: &str,
    seed: usize,
    fault: impl Fn(usize, usize, usize, f64) -> f64,
) {
    let names = Vec::from_iter((0..LAYERS).map(|layer| format!("layers.{layer}")));
    for step in 0..STEPS {
        let tensors = names.iter().enumerate().map(|(layer, name)| {
            let values = Vec::from_iter((0..SIDE * SIDE).map(|at| {
                let value = random([0, step, layer, at]) + 0.008 * random([seed, step, layer, at]);
                fault(step, layer, at, value)
            }));
            (&**name, Tensor::from_f64(Dtype::Bf16, vec![SIDE, SIDE], &values))
        });
        let loss = array(Dtype::F32, &[2.0 + 1e-4 * random([seed, step, 0, 0])]);
        let rest = [("loss", loss), ("zeros", array(Dtype::F32, &[0.0; 4]))];
        save(
            project,
            &format!("{name}/step{step}.safetensors"),
            &Vec::from_iter(tensors.chain(rest)),
        );
    }
}

fn runs() -> Project {
    let project = Project::new();
    for (seed, name) in ["want", "noise", "got"].into_iter().enumerate() {
        run(&project, name, seed + 1, |_, _, _, value| value);
    }
    project
}

fn break_layer(project: &Project, fault: impl Fn(usize, f64) -> f64) {
    run(
        project,
        "got",
        3,
        |step, layer, at, x| if step >= 5 && layer == 3 { fault(at, x) } else { x },
    );
}

fn with_noise(project: &Project, more: &[&str]) -> Ran {
    project.warpdiff(&[&["diff", "want", "got", "--noise", "noise"], more].concat())
}

#[test]
fn a_harmless_run_passes_and_each_kind_of_fault_is_named() {
    let project = runs();
    assert_eq!(with_noise(&project, &[]).exits(0).json.get("first_suspect"), Some(&Value::Null));
    type Fault = fn(usize, f64) -> f64;
    let faults: [(Fault, &str, &str); 7] = [
        (|_, x| x * 1.01, "gain", "too large"),
        (|_, x| x - 0.004, "shift", "it is shifted down"),
        (|at, x| x + 0.05 * random([9, 9, 9, at]), "spread", "it has errors of"),
        (|at, x| if at / SIDE == 7 { x * 0.9 } else { x }, "row-", "row 7 "),
        (|at, x| if at % SIDE == 5 { x + 0.05 } else { x }, "column-", "column 5 "),
        (|at, x| if at == 100 { x + 0.5 } else { x }, "element", "element [3, 4]"),
        (|at, x| if at == 100 { f64::NAN } else { x }, "non-finite", "a NaN"),
    ];
    for (fault, figure, words) in faults {
        break_layer(&project, fault);
        let ran = with_noise(&project, &[]);
        ran.exits(1).says(words).says("first suspect: step5/layers.3\n").says("3 failed");
        assert_eq!(ran.json["first_suspect"], "step5/layers.3");
        let found = &ran.result("step5/layers.3")["noise"]["figure"];
        assert!(found.as_str().unwrap().starts_with(figure), "{found} for {figure}");
    }
}

#[test]
fn a_noise_run_that_can_vouch_for_nothing_is_an_error() {
    let project = runs();
    let with = |noise| project.warpdiff(&["diff", "want", "got", "--noise", noise]);
    with("want").says("it shows no noise");
    project.warpdiff(&["diff", "want", "want", "--noise", "want"]).exits(2);
    with("got").exits(2).says("nothing could fail");
    with_noise(&project, &["--noise", "got"]).exits(2);
    with("absent").exits(2);
    run(&project, "other", 2, |step, layer, at, _| random([7, step, layer, at]));
    with("other").exits(2).says("the noise is so large");
    run(&project, "other", 2, |step, layer, _, x| if (step, layer) == (7, 1) { -x } else { x });
    with("other").exits(2).gives("step7/layers.1", "error").gives("step7/layers.2", "pass");
    run(&project, "other", 2, |step, _, at, x| if (step, at) == (2, 0) { f64::NAN } else { x });
    with("other").exits(2).says("by a NaN or an infinity");
    save(&project, "noise/step4.safetensors", &[("loss", array(Dtype::F32, &[2.0; 2]))]);
    let ran = with_noise(&project, &[]);
    ran.exits(2).gives("step4/layers.0", "error").says("in noise, it is missing");
    assert!(ran.result("step4/loss")["message"].as_str().unwrap().contains("the shape [1]"));
}

#[test]
fn what_the_noise_leaves_alone_must_agree() {
    let project = Project::new();
    let write = |name, y: f64, token: f64, zero: f64| {
        let tensors = [
            ("y", array(Dtype::F32, &[y, 0.3])),
            ("tokens", array(Dtype::I64, &[token; 3])),
            ("zeros", array(Dtype::F32, &[0.0, zero])),
        ];
        save(&project, name, &tensors);
    };
    write("want", 0.7, 5000.0, 0.0);
    write("noise", 0.700_000_1, 5000.0, 0.0);
    for (y, token, zero, suspect) in [
        (0.699_999_8, 5000.0, 0.0, json!(null)),
        (0.701, 5000.0, 0.0, json!("y")),
        (0.7, 5001.0, 0.0, json!("tokens")),
        (0.7, 5000.0, 1e-30, json!("zeros")),
    ] {
        write("got", y, token, zero);
        let ran = with_noise(&project, &[]);
        assert_eq!(ran.exits(i32::from(!suspect.is_null())).json["first_suspect"], suspect);
    }
}

#[test]
fn without_noise_a_jump_gets_a_warning() {
    let project = runs();
    let diff = || project.warpdiff(&["diff", "want", "got", "--atol", "1"]);
    assert_eq!(diff().exits(0).json["warnings"], json!([]));
    break_layer(&project, |_, x| x * 1.05);
    let ran = diff();
    ran.exits(0).says("the relative L2 error jumps at step5/layers.3,");
    assert_eq!(ran.results().iter().filter(|result| result["jumps"] == true).count(), 1);
    assert!(ran.json.get("first_suspect").is_none());
}

#[test]
fn many_tensors_get_a_map_in_the_terminal_and_on_the_page_even_when_merged() {
    let project = runs();
    break_layer(&project, |_, x| x * 1.05);
    let ran = with_noise(&project, &["--html", "page.html"]);
    ran.says("layers.3  . . . . . @ x x ").says("zeros     = = = = = = = =\n");
    assert!(ran.text.lines().count() < 70, "{}", ran.text);
    with_noise(&project, &["--verbose"]).says("PASS  step7/loss");

    project.write("first.json", &ran.json.to_string());
    let merged = project.warpdiff(&["report", "first.json", "--html", "merged.html"]);
    assert_eq!(merged.exits(1).json["first_suspect"], "step5/layers.3");
    for page in ["page.html", "merged.html"].map(|name| project.read(name)) {
        assert_eq!(page.matches("<a href=\"#result-").count(), STEPS * (LAYERS + 2));
        assert_eq!(page.matches(" focus\" title=\"FAIL step5").count(), 1);
        assert!(!page.contains("<table class=\"matrix\">"));
    }
}

#[test]
fn a_pattern_gives_tensors_a_tolerance_of_their_own() {
    let project = runs();
    break_layer(&project, |_, x| x * 1.05);
    for (flags, exit) in [
        ("--tolerance layers.3:atol=0.1", 0),
        ("--tolerance step?/*.3:ulp=64,scale=row", 0),
        ("--tolerance *:atol=0.1 --tolerance loss:bitwise", 1),
        ("--tolerance loss:bitwise --tolerance *:atol=0.1", 0),
        ("--tolerance step5/layers.3:atol=0.1", 1),
        ("--atol 0.1", 0),
        ("--tolerance layers:atol=0.1", 2),
        ("--tolerance layers.3", 2),
        ("--tolerance *:ulp=-1", 2),
        ("--tolerance *:ulp=1,bitwise", 2),
    ] {
        with_noise(&project, &Vec::from_iter(flags.split(' '))).exits(exit);
    }
}

#[test]
fn tensors_are_in_the_order_of_their_steps_and_then_of_their_files() {
    let project = Project::new();
    project.write("a/forward/keep.json", "").write("a/grads/keep.json", "");
    for name in ["forward/step10", "forward/step9", "grads/step9"] {
        std::fs::copy(fixture("want/numpy.npz"), project.path(&format!("a/{name}.npz"))).unwrap();
    }
    let ran = project.warpdiff(&["diff", "a", "a"]);
    let names =
        ran.results().iter().map(|it| it["test"].as_str().unwrap().rsplit_once('/').unwrap());
    let (mut files, keys): (Vec<_>, Vec<_>) = names.unzip();
    files.dedup();
    assert_eq!(files, ["forward/step9", "grads/step9", "forward/step10"]);
    assert_eq!(keys[..4], ["scalar", "empty", "float64", "float32"], "as NumPy was given them");
}

#[test]
fn floats_of_two_dtypes_are_compared_by_value() {
    let project = Project::new();
    save(&project, "a", &[("y", array(Dtype::F32, &[3.0, 4.01]))]);
    save(&project, "b", &[("y", array(Dtype::Bf16, &[3.0, 4.0]))]);
    project.warpdiff(&["diff", "a", "b"]).exits(0).says("f32 and bf16 were compared by value");
    project.warpdiff(&["diff", "a", "b", "--atol", "1e-3"]).exits(1);
    project.warpdiff(&["diff", "b", "b", "--bitwise"]).exits(0);
    project.warpdiff(&["diff", "a", "b", "--bitwise"]).exits(1).says("the dtype f32, got bf16");

    save(&project, "a", &[("y", array(Dtype::F32, &[5.0, 0.0]))]);
    let ran = project.warpdiff(&["diff", "b", "a"]);
    let figures =
        ["relative_l2", "cosine", "slope"].map(|key| ran.exits(1).result("y")[key].as_f64());
    for (figure, expected) in figures.into_iter().zip([20f64.sqrt() / 5.0, 0.6, 0.6]) {
        assert!((figure.unwrap() - expected).abs() < 1e-15, "{figures:?}");
    }
}
