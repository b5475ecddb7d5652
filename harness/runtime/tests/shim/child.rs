//! A whole program.

use crate::support::{BUILT, SHIM, Toy, assert_at};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;
use warpdiff_hal::{Fault, Kind, Side};
use warpdiff_runtime::child::{self, Ending, Gpu, Program, Ran};
use warpdiff_runtime::{Call, Handler, Host, linkage};

fn program(argv: &[&str]) -> Program {
    let argv = argv.iter().map(Into::into).collect();
    let timeout = Duration::from_secs(120);
    Program { argv, folder: BUILT.clone(), env: Vec::new(), stdin: Vec::new(), timeout }
}

fn run_on(side: Side, program: &Program) -> Result<Ran<Toy>, Fault> {
    child::run(&SHIM, program, Gpu::Emulated(side), &mut || Ok(Toy::default()))
}

fn run(mode: &[&str]) -> Ran<Toy> {
    run_on(Side::Cuda, &program(&[&["./program"], mode].concat())).unwrap()
}

#[track_caller]
fn prints(mode: &str, output: &str) -> Toy {
    let mut ran = run(&[mode]);
    assert_eq!((ran.ending, &ran.fault, &*ran.output), (Ending::Exited(0), &None, output));
    ran.handlers.pop().unwrap_or_default()
}

#[test]
fn arguments_arrive_as_declared_though_the_rpath_leads_to_the_vendors_library() {
    let toy = prints("arguments", "printed\na constant\n");
    let [int, launch, fill, _] = &toy.calls[..] else { panic!("{toy:?}") };
    assert_eq!((&int.words[..], int.library.major), (&[0xffff_ffff][..], 13));
    assert_eq!(launch.words, [1, 3 << 32 | 2, 4, 6 << 32 | 5, 7, 8, 9, 10]);
    assert!(launch.per_thread_stream() && !fill.per_thread_stream());
    assert_eq!(fill.words, [1, 2, 3, 4, 5, 6, 7, 8, 9]);
}

#[test]
fn a_large_copy_is_whole_and_a_bad_pointer_is_only_an_error() {
    prints("copies", "0 0 1 1 1");
}

#[test]
fn each_thread_has_a_number_and_gets_its_own_answers() {
    let calls = prints("threads", "").calls;
    let threads = BTreeSet::from_iter(calls.iter().map(|call| call.thread.0));
    assert_eq!((calls.len(), threads), (400, [0, 1, 2, 3].into()));
}

#[test]
fn a_program_whose_main_thread_ends_first_ends_with_its_last() {
    assert_eq!(prints("last thread", "").calls.len(), 101);
}

#[test]
fn a_programs_own_handler_gets_its_crash_and_none_of_the_runtimes_faults() {
    prints("own handler", "10 20 21 5\n");
}

#[test]
fn a_callback_runs_while_the_program_waits_for_it_and_may_call_the_runtime() {
    prints("callback", "42");
}

#[test]
fn each_access_to_a_protected_page_is_told_once_and_then_goes_ahead() {
    let touches =
        [(0, 1, false, false), (1, 1, true, false), (2, 1, true, true), (4090, 10, true, false)];
    assert_eq!(prints("pages", "10 20 21 5").touches, touches);
}

#[test]
fn exit_handlers_and_destructors_are_served() {
    let ran = run(&["destructors"]);
    assert_eq!((ran.ending, ran.handlers[0].first_words()), (Ending::Exited(7), vec![90, 91, 92]));
    assert!(ran.handlers[0].has_exited);
}

#[test]
fn a_call_that_is_not_implemented_stops_the_program_at_its_line() {
    let ran = run(&["unsupported"]);
    let fault = ran.fault.unwrap();
    assert_eq!(
        (ran.ending, fault.kind, &*ran.output),
        (Ending::Stopped, Kind::Unsupported, "before\n")
    );
    assert!(fault.summary.contains("`cudaGraphCreate`"), "{fault}");
    assert_at(&fault, "unsupported");
}

#[test]
fn a_crash_has_its_line() {
    let ran = run(&["crash"]);
    assert_eq!(ran.ending, Ending::Signalled(libc::SIGSEGV));
    assert_at(&ran.fault.unwrap(), "crash");
}

#[test]
fn no_process_outlives_the_program_or_its_time() {
    let hang = Program { timeout: Duration::from_secs(2), ..program(&["./program", "hang"]) };
    let hung = run_on(Side::Cuda, &hang).unwrap();
    for (ran, ending) in [(run(&["daemon"]), Ending::Exited(0)), (hung, Ending::TimedOut)] {
        let daemon = ran.output.strip_prefix("daemon ").unwrap().trim();
        assert_eq!((ran.ending, ran.fault), (ending, None));
        assert!(!Path::new("/proc").join(daemon).exists());
    }
}

#[test]
fn a_fork_may_do_anything_but_use_the_gpu() {
    assert_eq!(prints("fork", "").first_words(), [0, 2]);
    let fault = run(&["fork", "and call"]).fault.unwrap();
    assert!(
        fault.kind == Kind::Unsupported && fault.summary.contains("a child of `fork`"),
        "{fault}"
    );
}

#[test]
fn each_program_that_a_script_starts_has_a_handler_of_its_own() {
    let script =
        "read mode; ./program $mode; LD_LIBRARY_PATH=.:$LD_LIBRARY_PATH ./program destructors";
    let ran =
        run_on(Side::Cuda, &Program { stdin: b"fork\n".into(), ..program(&["sh", "-c", script]) });
    let words = Vec::from_iter(ran.unwrap().handlers.iter().map(Toy::first_words));
    assert_eq!(words, [&[0, 2][..], &[90, 91, 92]]);
}

#[test]
fn long_output_keeps_its_start_and_its_end() {
    let output = run(&["flood"]).output;
    assert!(output.starts_with("line 0\n") && output.ends_with("line 99999\n"));
    assert!(output.len() < 70_000 && output.contains("[1023354 bytes are left out]"));
}

#[test]
fn dlopen_gives_the_shim_under_any_name_and_only_for_the_backends_side() {
    let open = |side, what| run_on(side, &program(&["./program", "dlopen", what])).unwrap();
    for (side, what, major) in [
        (Side::Cuda, "./libcudart.so.13 cudaSetDevice", 13),
        (Side::Cuda, "/no/such/libcudart-9335f6a2.so.12.4.127 cudaSetDevice", 12),
        (Side::Hip, "libamdhip64.so.5 hipSetDevice", 5),
        (Side::Hip, "libamdhip64.so hipSetDevice", 6),
    ] {
        let ran = open(side, what);
        assert_eq!(
            (ran.ending, ran.handlers[0].calls[0].library.major),
            (Ending::Exited(3), major)
        );
    }
    for (what, words) in [
        (
            "libamdhip64.so.7 hipSetDevice",
            "is built for libamdhip64.so.7, and this backend runs CUDA",
        ),
        ("libcuda.so.1 cuGetProcAddress_v2", "-cudart shared"),
    ] {
        let fault = open(Side::Cuda, what).fault.unwrap();
        assert!(fault.kind == Kind::Unsupported && fault.to_string().contains(words), "{fault}");
    }
}

#[test]
fn a_static_runtime_and_an_old_one_are_told_how_to_rebuild() {
    let fault = run_on(Side::Cuda, &program(&["./libcudart.so.13"])).unwrap_err();
    assert!(
        fault.kind == Kind::Unsupported && fault.to_string().contains("-cudart shared"),
        "{fault}"
    );

    let mut bytes = std::fs::read(BUILT.join("program")).unwrap();
    let soname = bytes.windows(15).position(|text| text == b"libcudart.so.13").unwrap();
    bytes[soname + 14] = b'1';
    assert_eq!(
        linkage::check_file("old".as_ref(), &bytes).unwrap_err().to_string(),
        "old needs libcudart.so.11\nhelp: rebuild it for libcudart.so.12 or libcudart.so.13"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_program_is_passed_to_the_loader_or_refused(damage in any::<[(Index, u8); 32]>()) {
        let mut bytes = std::fs::read(BUILT.join("program")).unwrap();
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        let refusal = linkage::check_file("damaged".as_ref(), &bytes).err();
        prop_assert!(refusal.is_none_or(|fault| fault.kind == Kind::Unsupported));
    }
}

#[test]
fn a_program_that_is_not_there_is_named() {
    let fault = run_on(Side::Cuda, &program(&["./absent"])).unwrap_err();
    assert!(fault.summary.starts_with("can't run ./absent: No such file"), "{fault}");
}

#[test]
fn the_time_starts_the_same_in_every_run() {
    prints("time", "1700000000");
}

#[test]
fn on_a_real_gpu_the_vendors_library_answers_and_its_calls_of_itself_are_not_seen() {
    struct Forwarder(Vec<u64>);
    impl Handler for Forwarder {
        fn call(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
            assert_eq!(call.library.major, 13);
            self.0.extend(host.forward());
            Ok(self.0[self.0.len() - 1])
        }
    }
    let program = program(&["./program", "arguments"]);
    let ran =
        child::run(&SHIM, &program, Gpu::Real(Side::Cuda), &mut || Ok(Forwarder(vec![]))).unwrap();
    assert_eq!(ran.output, "the vendor's words\n");
    assert_eq!((ran.handlers[0].0.len(), &ran.handlers[0].0[..2]), (4, &[999, 1910][..]));
}
