//! `diff`. NumPy and PyTorch wrote the fixtures, by the script that is beside them.

use crate::project::*;
use serde_json::Value;
use std::fs;
use std::os::unix::fs::{FileExt as _, symlink};
use std::os::unix::process::CommandExt as _;
use warpdiff_numerics::{Dtype, Tensor, files};

pub fn fixture(name: &str) -> String {
    repository().join("harness/warpdiff/tests/fixtures/tensors").join(name).display().to_string()
}

pub fn array(dtype: Dtype, values: &[f64]) -> Tensor {
    Tensor::from_f64(dtype, vec![values.len()], values)
}

/// Writes a `.safetensors` file.
pub fn save(project: &Project, name: &str, tensors: &[(&str, Tensor)]) {
    let views: Vec<_> = tensors.iter().map(|(name, tensor)| (*name, tensor.view())).collect();
    project.write(name, "");
    fs::write(project.path(name), files::write_safetensors(&views).unwrap()).unwrap();
}

fn one(value: f64) -> Tensor {
    array(Dtype::F32, &[value])
}

#[test]
fn every_figure_is_numpys_on_files_that_numpy_and_pytorch_wrote() {
    let ran = Project::new().warpdiff(&["diff", &fixture("want"), &fixture("got"), "--ulp", "2"]);
    let numpy: Value = serde_json::from_slice(&fs::read(fixture("figures.json")).unwrap()).unwrap();
    assert_eq!(ran.exits(1).results().len(), numpy.as_object().unwrap().len());
    for (name, figures) in numpy.as_object().unwrap() {
        ran.gives(name, if figures["mismatches"] == 0 { "pass" } else { "fail/mismatch" });
        let result = ran.result(name);
        for (key, figure) in figures.as_object().unwrap() {
            assert_eq!(result["buffers"][0][key], *figure, "{key} of {name}");
        }
        for key in ["elements", "mismatches", "max_ulp"] {
            assert_eq!(result[key], figures[key], "{key} of {name}");
        }
    }
}

#[test]
fn the_first_tensor_to_diverge_is_named_in_natural_order() {
    let project = Project::new();
    for (step, got) in [("1", 1.0), ("2", 1.0 + 1e-7), ("9", 1.5), ("10", 2.0)] {
        save(&project, &format!("a/step{step}.safetensors"), &[("y", one(1.0))]);
        save(&project, &format!("b/step{step}.safetensors"), &[("y", one(got))]);
    }
    symlink(".", project.path("a/loop")).unwrap();
    let ran = project.warpdiff(&["diff", "a", "b"]);
    ran.exits(1).says("first with other bits: step2/y\nfirst to diverge: step9/y\n");
    ran.says("want  1.0  0 01111111 00000000000000000000000\n");
    ran.says("got   1.5  0 01111111 10000000000000000000000  4,194,304 ULP\n");
    assert_eq!(ran.results().len(), 4);
    assert_eq!([&ran.json["first_differing"], &ran.json["first_failing"]], ["step2/y", "step9/y"]);
}

#[test]
fn the_flags_set_the_tolerance() {
    let project = Project::new();
    save(&project, "a", &[("y", array(Dtype::F32, &[1024.0, 1.0, 1e-40]))]);
    save(&project, "b", &[("y", array(Dtype::F32, &[1024.0, 1.0001, 0.0]))]);
    for (flags, exit) in [
        ("--ulp 1000", 1),
        ("--ulp 1000 --may-flush", 0),
        ("--ulp 1 --scale row", 0),
        ("--ulp 1 --scale 64", 1),
        ("--atol 2e-4", 0),
        ("--rtol 2e-4", 1),
        ("--bitwise", 1),
        ("--ulp nan", 2),
        ("--ulp -1", 2),
        ("--filter z", 2),
    ] {
        let args: Vec<_> = ["diff", "a", "b"].into_iter().chain(flags.split(' ')).collect();
        project.warpdiff(&args).exits(exit);
    }
}

#[test]
fn a_missing_tensor_or_another_shape_or_dtype_fails() {
    let project = Project::new();
    let names = ["same", "shape", "dtype", "lost"];
    save(&project, "a", &names.map(|name| (name, one(1.0))));
    let (scalar, whole) = (Tensor { shape: vec![], ..one(1.0) }, array(Dtype::I32, &[1.0]));
    save(
        &project,
        "b",
        &[("same", one(1.0)), ("shape", scalar), ("dtype", whole), ("new", one(1.0))],
    );
    let ran = project.warpdiff(&["diff", "a", "b"]);
    for (name, message) in [
        ("shape", "expected the shape [1], got []"),
        ("dtype", "expected the dtype f32, got i32"),
        ("lost", "it is missing from b"),
        ("new", "it is missing from a"),
    ] {
        assert_eq!(ran.gives(name, "fail/mismatch").result(name)["message"], message);
    }
    ran.exits(1).gives("same", "pass");
}

#[test]
fn two_npy_files_are_compared_whatever_their_names() {
    let project = Project::new();
    for (name, bits) in [("cuda.npy", 0x00), ("hip.npy", 0x81)] {
        let tensor = Tensor::from_bits(Dtype::F8E4M3, vec![1], [bits].into_iter());
        fs::write(project.path(name), files::write_npy(tensor.view())).unwrap();
    }
    let args = ["diff", "cuda.npy", "hip.npy", "--ulp", "200", "--dtype", "f8e4m3"];
    project.warpdiff(&args[..5]).exits(1).says("name the flavour with --dtype");
    assert_eq!(project.warpdiff(&args).exits(0).result("cuda")["max_ulp"], 1);
}

#[test]
fn what_cannot_be_read_is_an_error_that_names_the_cause() {
    let project = Project::new();
    let stored = fs::read(fixture("twice.npz")).unwrap();
    fs::write(project.path("cut.npz"), &stored[..stored.len() / 2]).unwrap();
    let data = stored.windows(2).position(|pair| pair == b" \n").unwrap() + 2;
    let flipped = [&stored[..data], &[!stored[data]], &stored[data + 1..]].concat();
    fs::write(project.path("flipped.npz"), flipped).unwrap();
    project.write("empty/notes.txt", "").write("text.npy", "1.0, 2.0");
    project.write("code.pt", "cposix\nsystem\n(Vtrue\ntR.");
    for (path, cause) in [
        ("code.pt", "code.pt: it is a pickle that would run code: `posix.system`"),
        (&*fixture("objects.npz"), "pickled Python objects"),
        ("cut.npz", "truncated or damaged"),
        ("flipped.npz", "checksum"),
        ("text.npy", "not a .npy, .npz, .safetensors or .pt file"),
        ("absent.npy", "absent.npy: No such file"),
        ("empty", "there is no tensor in empty"),
    ] {
        project.warpdiff(&["diff", path, path]).exits(2).says(cause);
    }
    let objects = fixture("objects.npz");
    project.warpdiff(&["diff", &objects, &objects]).gives("x", "pass").gives("objects", "error");
}

#[test]
fn the_limits_refuse_and_can_be_raised() {
    let (project, file) = (Project::new(), fixture("got/numpy.npz"));
    for variable in ["WARPDIFF_MAX_HEADER_BYTES", "WARPDIFF_MAX_DECOMPRESSED_BYTES"] {
        let with =
            |limit| project.finish(project.command(&["diff", &file, &file]).env(variable, limit));
        with("100").exits(2).says("over the limit of 100").says(variable);
        with("1 GB").exits(2).says("must be a whole number");
        with("1000").exits(0);
    }
}

#[test]
fn a_name_in_an_archive_is_never_a_path() {
    let project = Project::new();
    let mut archive = fs::read(fixture("want/numpy.npz")).unwrap();
    while let Some(at) = archive.windows(10).position(|name| name == b"scalar.npy") {
        archive[at..at + 6].copy_from_slice(b"../out");
    }
    project.write("in/keep", "");
    fs::write(project.path("in/a.npz"), archive).unwrap();
    let before = project.files("").len();
    project.warpdiff(&["diff", "in", "in"]).exits(0).gives("a/../out", "pass");
    assert_eq!(project.files("").len(), before + 1, "only the report is new");
}

#[test]
fn files_larger_than_the_memory_allowed_are_compared_in_either_order() {
    const ROWS: u64 = 3000;
    const COLUMNS: u64 = 4001;
    const MEMORY: u64 = 80 << 20;
    let project = Project::new();
    let write = |name: &str, order: &str, ones: &[u64]| {
        let header =
            format!("{{'descr': '<f8', 'fortran_order': {order}, 'shape': ({ROWS}, {COLUMNS})}}");
        let start =
            [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{header:117}\n").as_bytes()].concat();
        let file = fs::File::create(project.path(name)).unwrap();
        file.write_all_at(&start, 0).unwrap();
        file.set_len(128 + 8 * ROWS * COLUMNS).unwrap();
        ones.iter().for_each(|at| file.write_all_at(&1f64.to_le_bytes(), 128 + 8 * at).unwrap());
    };
    write("a.npy", "False", &[5 * COLUMNS + 4000]);
    write("b.npy", "True", &[5 + 4000 * ROWS, 2999 + 7 * ROWS]);
    let mut command = project.command(&["diff", "a.npy", "b.npy"]);
    let limit = libc::rlimit { rlim_cur: MEMORY, rlim_max: MEMORY };
    // SAFETY: `setrlimit` is safe to call between fork and exec, and reads only the limit.
    unsafe {
        command.env("RAYON_NUM_THREADS", "2").pre_exec(move || {
            match libc::setrlimit(libc::RLIMIT_DATA, &limit) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        })
    };
    project
        .finish(&mut command)
        .exits(1)
        .says("1 of 12,003,000 elements over 4 ULP, worst at [2999, 7]");
}

#[test]
fn a_tensor_without_a_finite_value_gets_a_warning() {
    let project = Project::new();
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    for (want, got, exit, warning) in [
        ([nan, nan], [nan, nan], 0, Some("every value is NaN on both sides")),
        ([nan, -inf], [nan, -inf], 0, Some("no value is finite on both sides")),
        ([1.0, 2.0], [nan, nan], 1, Some("every value is NaN in the tensor under test")),
        ([nan, 0.0], [nan, 0.0], 0, None),
    ] {
        save(&project, "a", &[("y", array(Dtype::Bf16, &want))]);
        save(&project, "b", &[("y", array(Dtype::Bf16, &got))]);
        let ran = project.warpdiff(&["diff", "a", "b"]);
        ran.exits(exit).says(warning.unwrap_or_default());
        assert_eq!(ran.text.contains("warning"), warning.is_some(), "{}", ran.text);
    }
}

#[test]
fn the_cases_of_two_goldens_are_paired_by_their_recipes() {
    let project = Project::recorded("cpu", &["k"]);
    let record =
        |folder| _ = project.warpdiff(&["record", "-b", "cpu", "--golden", folder]).exits(0);
    project.kernel("k", "if (i < n) y[i] = nextafterf(2 * x[i], 9.0f);");
    record("near");
    project.warpdiff(&["diff", "golden", "near", "--ulp", "1"]).exits(0);
    let ran = project.warpdiff(&["diff", "golden/k", "near/k", "--ulp", "0"]);
    assert!(ran.exits(1).results().iter().all(|result| result["max_ulp"] == 1.0), "{}", ran.text);
    assert!(ran.results().iter().any(|result| result["params"]["n"] == 300));

    project.edit("kernels/k.kernel.toml", "[1.0, 2.0]", "[1.0, 2.001]");
    record("other");
    project.warpdiff(&["diff", "golden", "other", "--rtol", "1"]).exits(1).says("other inputs");

    let lost = project.files("near").into_keys().next().unwrap();
    fs::remove_file(lost).unwrap();
    project.warpdiff(&["diff", "near", "near"]).exits(2).says("it is missing");
}
