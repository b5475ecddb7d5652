//! Programs from the vendors' compilers, on the emulated runtime.

mod order;
mod support;

use support::{Built, build};
use warpdiff_hal::{Architecture, Kind};

const CASES: &str = "tests/api/cases.cu";

/// Runs each case whose line is `wanted`, and checks it against its comment.
fn check_cases(program: &Built, wanted: fn(&str) -> bool) {
    let mut wrong = Vec::new();
    for (line, text) in (1..).zip(include_str!("cases.cu").lines()).filter(|(_, text)| wanted(text))
    {
        let Some((name, rest)) =
            text.strip_prefix("    CASE(").and_then(|rest| rest.split_once(')'))
        else {
            continue;
        };
        let ran = program.run(&[name]);
        let is_right =
            match rest.split_once("// finds ").and_then(|(_, what)| what.split_once(": ")) {
                None => ran.is_clean(),
                Some((kind, words)) => ran.faults.first().is_some_and(|fault| {
                    let is_there =
                        fault.places.iter().any(|at| at.line == line && at.file.ends_with(CASES));
                    fault.kind.name() == kind && fault.to_string().contains(words) && is_there
                }),
            };
        if !is_right {
            let faults =
                Vec::from_iter(ran.faults.iter().map(|fault| format!("{}: {fault}", fault.kind)));
            wrong.push(format!("{name}: {:?} {}{}", ran.ending, ran.output, faults.join("\n")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    assert_eq!(program.run(&["printf"]).printed(), "before\nkernel 3 here\nafter\n");
    for (name, kind) in [("unused_end", Kind::UninitializedRead), ("refusal_read", Kind::Resource)]
    {
        assert_eq!(Vec::from_iter(program.run(&[name]).warnings.iter().map(|it| it.kind)), [kind]);
    }
}

#[test]
fn nvccs_program_runs_and_each_of_its_faults_is_found() {
    let Some(program) = build(CASES, "sm_90", None, &["-Xfatbin=-compress-all"]) else { return };
    check_cases(&program, |_| true);
    assert_eq!(
        program.run(&["properties"]).printed(),
        "NVIDIA H100 (emulated): 9.0, 49152 shared\n"
    );
}

#[test]
fn clangs_program_runs_and_each_of_its_faults_is_found() {
    let Some(mut program) = build(CASES, "gfx942", Some("clang"), &[]) else { return };
    check_cases(&program, |_| true);
    assert_eq!(
        program.run(&["properties"]).printed(),
        "AMD Instinct MI300X (emulated): 9.4, 65536 shared\ngfx942:sramecc+:xnack-\n"
    );

    program.architecture = Architecture::named("gfx1100").unwrap();
    let refusal = program.run(&["arguments"]).faults.remove(0);
    assert_eq!(refusal.kind, Kind::Unsupported);
    assert!(refusal.summary.ends_with("no code for gfx1100: it holds code object for gfx942"));
}

#[test]
fn hipccs_program_runs_on_cdna_2() {
    let Some(program) = build(CASES, "gfx90a", Some("hipcc"), &[]) else { return };
    check_cases(&program, |text| !text.contains("// finds") || text.contains("CASE(assert)"));
}

#[test]
fn modules_that_are_compiled_at_run_time_each_have_their_own_variables() {
    for arch in ["sm_90", "gfx942"] {
        let Some(program) = build("tests/api/modules.cu", arch, None, &[]) else { continue };
        assert_eq!(program.run(&[]).printed(), "122 121 103\n");
    }
}

#[test]
fn the_cuda_runtime_answers_as_an_h200_did() {
    let Some(program) = build("conformance/answers.cu", "sm_90", None, &[]) else { return };
    let file = tempfile::NamedTempFile::new().unwrap();
    for part in ["right", "wrong", "address", "assert", "trap", "misaligned"] {
        let ran = program.run(&[part, file.path().to_str().unwrap()]);
        assert_eq!(ran.ending, warpdiff_runtime::child::Ending::Exited(0), "{ran:#?}");
    }
    let got = std::fs::read_to_string(file.path()).unwrap();

    let want = std::fs::read_to_string("conformance/answers.txt").unwrap();
    let differences =
        Vec::from_iter(want.lines().zip(got.lines()).filter(|(want, got)| want != got));
    assert!(differences.is_empty() && want.len() == got.len(), "{differences:#?}");
}
