//! `doctor --qualify`: on `hip` through the stand-in for its runtime, and on the simulators.

mod probes;

use crate::project::{Project, Ran};
use crate::stand_in::use_stand_in;
use serde_json::{Value, json};

/// Qualifies the stand-in's GPU, unless hiprtc is absent.
fn on_stand_in(project: &Project, settings: &[(&str, &str)], filters: &[&str]) -> Option<Ran> {
    let mut command = project.command(&["doctor", "--qualify"]);
    command.args(filters.iter().map(|filter| format!("--filter={filter}")));
    project.finish(use_stand_in(&mut command).envs(settings.iter().copied())).unless_unavailable()
}

fn with_defect(defect: &str, filters: &[&str]) -> Option<Ran> {
    // ROCm 6 aborts on a fault, and the clean run is as ROCm 7.
    on_stand_in(
        &Project::new(),
        &[("HIP_STANDIN_DEFECT", defect), ("HIP_STANDIN_ROCM", "6")],
        filters,
    )
}

fn checks<'a>(ran: &'a Ran, key: &str, value: &str) -> Vec<&'a Value> {
    ran.json["checks"].as_array().unwrap().iter().filter(|check| check[key] == value).collect()
}

fn named<'a>(ran: &'a Ran, verdict: &str) -> Vec<&'a str> {
    checks(ran, "verdict", verdict).iter().map(|check| check["name"].as_str().unwrap()).collect()
}

/// Every check of every stage ran and passed.
#[track_caller]
fn assert_clean(ran: &Ran) {
    let passed = checks(ran.exits(0), "verdict", "pass");
    assert_eq!(passed.len(), ran.json["checks"].as_array().unwrap().len(), "{}", ran.text);
    for (stage, least) in [("launch", 14), ("arithmetic", 26), ("instruction", 300), ("fault", 3)] {
        assert!(checks(ran, "stage", stage).len() >= least, "{}", ran.text);
    }
}

/// One operand of every case.
fn words(column: &Value) -> Vec<u32> {
    column.as_str().unwrap().split(' ').map(|hex| u32::from_str_radix(hex, 16).unwrap()).collect()
}

#[test]
fn a_sound_gpu_passes_and_its_file_has_the_versions_and_nothing_private() {
    let project = Project::new();
    let Some(ran) = on_stand_in(&project, &[], &[]) else { return };
    assert_clean(ran.says("equal to sim:gfx942").says("not a real GPU's result"));
    assert!(ran.text.lines().count() < 10, "{}", ran.text);

    let (file, device) = (&ran.json, &ran.json["device"]);
    assert_eq!((&file["format"], &file["passed"]), (&json!(1), &json!(true)));
    assert_eq!(file["version"], env!("CARGO_PKG_VERSION"));
    let facts =
        ["backend", "name", "arch", "nature", "driver"].map(|key| device[key].as_str().unwrap());
    assert_eq!(
        facts[..4],
        ["hip", "Stand-in gfx942 through <path>", "gfx942", "substitute-driver"]
    );
    assert!(
        facts[4].starts_with("HIP 7.")
            && device["compiler"].as_str().unwrap().starts_with("hiprtc ")
    );

    // Only C++'s divisions have a slash. An approximate instruction's words are there though they are equal.
    let text = project.read("report.json");
    assert!(!text.replace(" / ", "").contains('/') && text.len() < 5 << 20, "{} bytes", text.len());
    let root = checks(&ran, "name", "v_sqrt_f32 d_f32, a_f32")[0];
    let given = words(&file["inputs"][root["inputs"].as_str().unwrap()]["a_f32"]);
    let mut pairs = given.into_iter().zip(words(&root["got"]["d_f32"]));
    assert!(pairs.any(|pair| pair == (0.5f32.to_bits(), 0x3f35_04f3)));
}

#[test]
fn one_wrong_bit_is_named_with_its_instruction_operands_and_both_results() {
    let Some(ran) = with_defect("flip:v_mul_hi_u32:0", &["mul_hi", "v_exp_f32"]) else { return };
    let name = "v_mul_hi_u32 d_i32, a_i32, b_i32";
    ran.exits(1).says(&format!("FAIL instruction: {name}\n  768 of 768 cases differ"));
    assert_eq!((named(&ran, "fail"), &ran.json["passed"]), (vec![name], &json!(false)));

    let check = checks(&ran, "name", name)[0];
    let inputs = &ran.json["inputs"][check["inputs"].as_str().unwrap()];
    let products = words(&inputs["a_i32"]).into_iter().zip(words(&inputs["b_i32"]));
    let right = Vec::from_iter(products.map(|(a, b)| ((u64::from(a) * u64::from(b)) >> 32) as u32));
    assert_eq!(words(&check["want"]["d_i32"]), right);
    assert_eq!(words(&check["got"]["d_i32"]), Vec::from_iter(right.iter().map(|word| word ^ 1)));
    let first = &check["differences"][1];
    let shown = [&first["operands"]["a_i32"], &first["want"]["d_i32"], &first["got"]["d_i32"]];
    assert_eq!(shown, ["00000001", "00000000", "00000001"]);
}

#[test]
fn an_approximate_instruction_may_be_off_by_its_documented_error_and_no_more() {
    // The same filters as above, so that the module is compiled once.
    let flipped = |bit| with_defect(&format!("flip:v_exp_f32:{bit}"), &["mul_hi", "v_exp_f32"]);
    let (Some(one), Some(two)) = (flipped(0), flipped(1)) else { return };
    let failing =
        |ran| checks(ran, "name", "v_exp_f32 d_f32, a_f32")[0]["failing"].as_u64().unwrap();
    // An infinity with its last bit set is a NaN, which no error allows.
    let check = checks(&one, "name", "v_exp_f32 d_f32, a_f32")[0];
    let want = words(&check["want"]["d_f32"]);
    let count =
        |is: fn(f32) -> bool| want.iter().filter(|&&word| is(f32::from_bits(word))).count() as u64;
    assert_eq!(failing(&one), count(f32::is_infinite));
    assert_eq!(failing(&two), count(|value| !value.is_nan()));
}

#[test]
fn a_matrix_sum_that_the_simulator_is_unsure_of_may_differ_in_its_last_bit() {
    let mnemonic = "v_mfma_f64_16x16x4_f64";
    let Some(ran) = with_defect(&format!("flip:{mnemonic}:0"), &[mnemonic]) else { return };
    let check = checks(&ran, "stage", "instruction")[0];
    // As above, only an infinity becomes something else. The first element is in the last 16 digits.
    let is_infinite = |case: &&str| ["7ff0000000000000", "fff0000000000000"].contains(&&case[48..]);
    let infinities =
        check["want"]["d_f64x4"].as_str().unwrap().split(' ').filter(is_infinite).count();
    assert_eq!((&check["unequal"], &check["failing"]), (&json!(384), &json!(infinities)));
}

#[test]
fn a_launch_that_goes_wrong_is_named_and_the_other_checks_go_on() {
    for (defect, check, why) in [
        ("lost-arguments", "arguments of each size arrive", "the kernel died of SIGABRT"),
        ("short-shared", "a block may use all the shared memory", "1 of 1 words are wrong"),
    ] {
        let Some(ran) = with_defect(defect, &["arguments", "shared memory"]) else { return };
        assert_eq!(named(ran.exits(1).says(why), "fail"), [check]);
        assert_eq!(named(&ran, "pass").len(), 3);
        // A runtime's last words can name the host.
        assert!(!ran.json.to_string().contains("Agent handle"));
    }
}

#[test]
fn a_fault_that_is_not_reported_is_named() {
    let Some(ran) = with_defect("silent-access", &["fault"]) else { return };
    assert_eq!(named(ran.exits(1), "fail"), ["an illegal address is reported"]);
    ran.says("run 2 of 3: no fault was reported");
}

#[test]
fn a_gpu_with_no_simulator_has_its_words_recorded_and_never_agrees() {
    let gpu = [("HIP_STANDIN_GPUS", "gfx1101")];
    let Some(ran) = on_stand_in(&Project::new(), &gpu, &["v_floor_f32 d", "floorf"]) else {
        return;
    };
    ran.exits(0).says("gfx1101 has no simulator, so no instruction was compared");
    assert_eq!(named(&ran, "pass"), ["d_f32 = floorf(a_f32)"]);
    let check = checks(&ran, "verdict", "recorded")[0];
    let given = words(&ran.json["inputs"][check["inputs"].as_str().unwrap()]["a_f32"]);
    for (a, d) in given.into_iter().map(f32::from_bits).zip(words(&check["got"]["d_f32"])) {
        assert!(a.is_nan() || a.floor().to_bits() == d, "{a}: {d:x}");
    }
    on_stand_in(&Project::new(), &gpu, &["v_floor_f32 d"])
        .unwrap()
        .exits(2)
        .says("nothing was compared");
}

#[test]
fn nvidias_checks_pass_on_its_simulator_which_is_labelled() {
    let ran = Project::new().warpdiff(&["doctor", "--qualify", "--backend", "sim:sm_90"]);
    let Some(ran) = ran.unless_unavailable() else { return };
    assert_clean(ran.says("says nothing of any GPU"));
    assert_eq!(ran.json["device"]["nature"], "emulator");
}

#[test]
fn with_no_gpu_or_no_check_it_fails_and_an_old_pass_is_replaced() {
    let project = Project::new();
    project.write("warpdiff-qualify.json", r#"{"format": 1, "version": "0.1.0", "passed": true}"#);
    let mut command = std::process::Command::new(crate::project::program());
    command.args(["doctor", "--qualify"]).current_dir(project.path(""));
    command.env("CUDA_VISIBLE_DEVICES", "").env("HIP_VISIBLE_DEVICES", "");
    project.finish(&mut command).exits(3).says("no NVIDIA GPU").says("no AMD GPU");
    let file: Value = serde_json::from_str(&project.read("warpdiff-qualify.json")).unwrap();
    assert_eq!((&file["passed"], &file["stopped"]), (&json!(false), &json!("unavailable")));

    for backend in ["cpu", "sim", "cuda,hip", "cuda:all", "hip+clang"] {
        project.warpdiff(&["doctor", "--qualify", "--backend", backend]).exits(2).says("one GPU");
    }
    project.warpdiff(&["doctor", "--filter", "fault"]).exits(2).says("--qualify");
    let Some(ran) = on_stand_in(&project, &[], &["no such check"]) else { return };
    assert_eq!(ran.exits(2).says("no check matches --filter").json["passed"], false);
}
