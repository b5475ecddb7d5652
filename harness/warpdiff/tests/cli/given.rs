//! `record --from`: goldens from arrays that another program saved.

use crate::diff::{array, fixture, save};
use crate::project::*;
use std::fs;
use warpdiff_numerics::{Dtype, Tensor};

const FROM: [&str; 3] = ["record", "--from", "case.safetensors"];

fn twice() -> Project {
    let project = Project::new();
    project.spec("k", SPEC).kernel("k", TWICE);
    project
}

fn floats(values: &[f64]) -> Tensor {
    array(Dtype::F32, values)
}

#[test]
fn a_golden_from_numpy_keeps_its_inputs_and_catches_a_wrong_kernel() {
    let project = twice();
    fs::create_dir(project.path("cases")).unwrap();
    fs::copy(fixture("twice.npz"), project.path("cases/a.npz")).unwrap();
    save(&project, "cases/b.safetensors", &[("x", floats(&[-7.0])), ("y", floats(&[-14.0]))]);
    project.warpdiff(&["record", "--from", "cases"]).exits(0).says("recorded 2 cases");
    let golden = project.files("golden");
    project.warpdiff(&["record", "--from", "cases"]).exits(0).says("unchanged");
    project.warpdiff(&["record", "--backend", "cpu", "--force"]).exits(0).says("came from files");
    assert_eq!(project.files("golden"), golden);

    fs::remove_dir_all(project.path("cases")).unwrap();
    assert_eq!(project.run("cpu").exits(0).result("k")["cases"], 2);
    // The spec's own data, from 1 to 2, would never show this.
    project.kernel("k", "if (i < n) y[i] = 2 * fabsf(x[i]);");
    let ran = project.run("cpu");
    ran.exits(1).gives("k", "fail/mismatch").says("want  -14.0").says("recorded from files");
    fs::remove_dir_all(project.path("golden")).unwrap();
    let case = ran.result("k")["case"].as_str().unwrap();
    project.warpdiff(&["replay", case]).exits(1).says("want  -14.0");
}

#[test]
fn parameters_come_from_scalars_and_shapes_and_an_inout_has_two_arrays() {
    let project = twice();
    project
        .edit("kernels/k.kernel.toml", "[buffers]", "a = { values = [0.1, 3.0] }\n[buffers]")
        .edit("kernels/k.kernel.toml", "[\"n\"]", "[\"2 * n\"]")
        .edit("kernels/k.kernel.toml", "role = \"out\"", "role = \"inout\", data = { fill = 0 }")
        .edit("kernels/k.kernel.toml", "\"i32(n)\"", "\"i32(2 * n)\", \"f32(a)\"")
        .kernel("k", "if (i < n) y[i] += a * x[i];")
        .edit("kernels/k.cu", "int n", "int n, float a");
    let mut arrays = vec![
        ("x", array(Dtype::I64, &[10.0, 20.0])),
        ("y_in", floats(&[5.0, 6.0])),
        ("y_out", array(Dtype::F64, &[6.0, 8.0])),
    ];
    save(&project, FROM[2], &arrays);
    project.warpdiff(&FROM).exits(2).says("the parameter `a`").says("save it as a scalar");
    arrays.push(("a", floats(&[0.1])));
    save(&project, FROM[2], &arrays);
    project.warpdiff(&FROM).exits(0);
    assert!(project.read("golden/k/index.json").contains(r#"{"n": 1, "a": 0.1}"#));
    project.run("cpu").exits(0);
}

#[test]
fn arrays_that_do_not_fit_the_spec_are_refused_and_nothing_is_written() {
    let project = twice();
    let good = || floats(&[1.0]);
    for (x, name, y, cause) in [
        (good(), "out", good(), "there is no array `y`"),
        (good(), "y", floats(&[1.0, 2.0]), "`y` has the shape [2], and its buffer [1]"),
        (array(Dtype::F64, &[0.1]), "y", good(), "`x` is f64, and its buffer f32"),
        (good(), "y", array(Dtype::F16, &[2.0]), "at least as precise"),
        (floats(&[1.0; 301]), "y", floats(&[2.0; 301]), "n=301 is outside the range"),
    ] {
        save(&project, FROM[2], &[("x", x), (name, y)]);
        project.warpdiff(&FROM).exits(2).says(cause);
    }
    project.warpdiff(&["record", "--from", &fixture("pickle.pt")]).exits(2).says("no array `y`");
    project.spec("other", SPEC).warpdiff(&FROM).exits(2).says("--from records one test");
    assert!(!project.path("golden").exists());
}

#[test]
fn kept_inputs_are_replaced_only_by_force_and_their_damage_is_named() {
    let project = twice();
    save(&project, FROM[2], &[("x", floats(&[1.0])), ("y", floats(&[2.0]))]);
    project.warpdiff(&FROM).exits(0);
    save(&project, FROM[2], &[("x", floats(&[2.0])), ("y", floats(&[4.0]))]);
    project.warpdiff(&FROM).exits(2).says("--force");
    project.warpdiff(&[&FROM[..], &["--force"]].concat()).exits(0);
    assert_eq!(project.files("golden").len(), 3);

    let index: serde_json::Value = project.read("golden/k/index.json").parse().unwrap();
    let inputs = index["cases"][0]["input_file"].as_str().unwrap();
    save(&project, &format!("golden/k/{inputs}"), &[("x", floats(&[3.0]))]);
    project.run("cpu").exits(2).gives("k", "error/golden").says("altered");
    project.edit("golden/k/index.json", inputs, "../../case.safetensors");
    project.run("cpu").exits(2).says("outside its folder");
}
