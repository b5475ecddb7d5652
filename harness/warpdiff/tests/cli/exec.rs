//! `exec`, on the programs in `sources/modes.cu`.

use crate::project::{Project, Ran};
use std::sync::LazyLock;

const MODES: &str = include_str!("sources/modes.cu");
const H100: &str = "sim:sm_90";
const MI300: &str = "sim:gfx942";

/// The program stays where it is, so that every test finds it in the compile cache.
fn exec(project: &Project, flags: &[&str], args: &[&str]) -> Ran {
    let source = std::path::absolute("tests/cli/sources/modes.cu").unwrap();
    project.warpdiff(&[&["exec", source.to_str().unwrap()], flags, &["--"], args].concat())
}

fn compare(project: &Project, flags: &[&str], args: &[&str]) -> Ran {
    exec(project, &[&["--reference", H100, "--backend", MI300], flags].concat(), args)
}

/// `None` where the compilers are absent.
fn project() -> Option<Project> {
    static CAN_BUILD: LazyLock<bool> = LazyLock::new(|| {
        compare(&Project::new(), &[], &["nothing"]).unless_unavailable().is_some()
    });
    CAN_BUILD.then(Project::new)
}

fn line_of(text: &str) -> usize {
    MODES.lines().position(|line| line.contains(text)).unwrap() + 1
}

#[track_caller]
fn blames(ran: &Ran, verdict: &str, kernel: &str) {
    let message = ran.exits(1).gives("modes", verdict).result("modes")["message"].as_str().unwrap();
    assert!(message.contains(&format!("`{kernel}`")), "{message}");
}

#[test]
fn what_differs_by_design_passes_and_a_fault_beside_it_names_its_kernel() {
    let Some(project) = project() else { return };
    for (mode, verdict, kernel) in [
        ("pieces", "fail/mismatch", "count"),
        ("rows", "fail/unwritten", "rows"),
        ("managed", "fail/mismatch", "count"),
        ("structs", "fail/mismatch", "move"),
        ("overrun", "fail/out-of-bounds", "count"),
    ] {
        compare(&project, &[], &[mode]).exits(0);
        // The wrong integers are 1 out.
        blames(&compare(&project, &["--ulp", "100"], &[mode, "wrong"]), verdict, kernel);
    }
}

#[test]
fn the_first_launch_that_went_wrong_is_a_case_for_replay_and_explain() {
    let Some(project) = project() else { return };
    let ran = compare(&project, &[], &["chain", "wrong"]);
    blames(&ran, "fail/mismatch", "total");
    let result = ran.result("modes");
    assert_eq!(result["place"]["line"], line_of("total<<<"));
    assert_eq!(result["launches"], 3);
    let case = result["case"].as_str().unwrap();
    project.warpdiff(&["replay", case]).exits(1).gives("modes", "fail/mismatch");
    project.warpdiff(&["replay", case, "--current", "--backend", "sim:gfx1100"]).exits(0);
    project.warpdiff(&["explain", case]).says("wave");
}

#[test]
fn data_of_no_known_type_must_have_the_same_bits_until_it_is_named() {
    let Some(project) = project() else { return };
    blames(
        compare(&project, &["--ulp", "9"], &["opaque"]).says("--dtype"),
        "fail/mismatch",
        "opaque",
    );
    compare(&project, &["--dtype", "f32"], &["opaque"]).exits(0);
}

#[test]
fn what_could_not_be_compared_is_neither_green_nor_a_failure() {
    let Some(project) = project() else { return };
    compare(&project, &[], &["clock"]).exits(0);
    compare(&project, &[], &["pid"]).exits(2).gives("modes", "error").says("between two runs");
    let copy = format!("modes.cu:{}", line_of("rand() / 2") + 1);
    compare(&project, &["--ignore", &copy], &["pid"]).exits(2).says("no data reached the host");
    compare(&project, &[], &["nothing"]).exits(2).says("launched no kernel");
    compare(&project, &["--allow-no-launch"], &["nothing"]).exits(0).gives("modes", "skip");
}

#[test]
fn the_exit_status_counts_and_the_output_stays_text() {
    let Some(project) = project() else { return };
    project.write("three", "3");
    let flags = ["--stdin", "three", "--junit", "junit.xml", "--html", "page.html"];
    let ran = compare(&project, &flags, &["stdin"]);
    ran.exits(1).gives("modes", "fail/crash").says("status 3").says(r"<b>]]>\x1b[2J");
    assert!(!project.read("page.html").contains("<b>]]>"));
    let junit = project.read("junit.xml");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    assert!(junit.descendants().any(|node| node.text().is_some_and(|text| text.contains("<b>]]"))));
}

#[test]
fn a_program_or_a_kernel_that_never_ends_times_out() {
    let Some(project) = project() else { return };
    let hang = |mode| exec(&project, &["--backend", H100, "--timeout", "1"], &[mode]);
    hang("sleep").exits(1).gives("modes", "fail/timeout");
    hang("spin").exits(1).gives("modes", "fail/timeout");
}

#[test]
fn two_dumps_are_compared_as_two_runs_are() {
    let Some(project) = project() else { return };
    let dump = |backend, folder, args: &[&str]| {
        exec(&project, &["--backend", backend, "--dump", folder], args).exits(0);
    };
    dump(H100, "want", &["chain"]);
    dump(MI300, "right", &["chain"]);
    dump(MI300, "wrong", &["chain", "wrong"]);
    project.warpdiff(&["diff", "want", "right"]).exits(0);
    blames(&project.warpdiff(&["diff", "want", "wrong"]), "fail/mismatch", "total");

    // The tensors are what is compared.
    let (tensors, run) = (project.path("right/modes.safetensors"), project.path("right/modes.run"));
    let mut bytes = std::fs::read(&tensors).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(tensors, bytes).unwrap();
    project.warpdiff(&["diff", "want", "right"]).exits(1);
    std::fs::write(&run, &std::fs::read(&run).unwrap()[..100]).unwrap();
    project.warpdiff(&["diff", "want", "right"]).exits(2).says("truncated or damaged");
}

#[test]
fn a_command_that_makes_no_sense_is_refused() {
    let project = Project::new();
    project.write("a.cu", "").write("script", "#!/bin/sh");
    for (args, words) in [
        (&[][..], "there is no program"),
        (&["missing.cu"], "can't read missing.cu"),
        (&["script"], "goes after `--`"),
        (&["--", "true"], "needs --backend"),
        (&["a.cu", "--backend", "cpu"], "can't run a whole program"),
        (&["a.cu", "--name", "../a"], "can't be a test's name"),
        (&["a.cu", "--timeout", "0"], "more than 0 seconds"),
        (&["-D", "X", "--backend", "sim", "--", "true"], "SOURCE"),
    ] {
        project.warpdiff(&[&["exec"], args].concat()).exits(2).says(words);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_real_gpu_agrees_with_the_simulators_and_shows_their_faults() {
    let project = Project::new();
    for mode in ["chain", "pieces", "rows", "managed", "structs", "clock"] {
        exec(&project, &["--reference", H100, "--backend", "gpu"], &[mode]).exits(0);
    }
    let on_gpu = exec(&project, &["--backend", "gpu", "--dump", "gpu"], &["chain", "wrong"]);
    let is_amd = on_gpu.exits(0).result("modes")["backend"] == "hip";
    let sides = if is_amd { [H100, "gpu"] } else { ["gpu", MI300] };
    let ran = exec(&project, &["--reference", sides[0], "--backend", sides[1]], &["rows", "wrong"]);
    let Some(ran) = ran.unless_unavailable() else { return };
    // An RDNA GPU has NVIDIA's 32 lanes, and so no fault.
    if !ran.result("modes")["arch"].as_str().unwrap().starts_with("gfx1") {
        ran.exits(1).says("`rows` is the first launch that went wrong");
    }
}
