//! The `hip` backend, with the real hiprtc, through the stand-in for its runtime.

use crate::project::{Project, Ran, SPEC, TWICE, repository};
use crate::stand_in::use_stand_in;
use serde_json::json;
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

const ROCM_6: (&str, &str) = ("HIP_STANDIN_ROCM", "6");
const ROCM_7: (&str, &str) = ("HIP_STANDIN_ROCM", "7");

/// A project on a machine whose only GPUs are the stand-in's.
struct Machine {
    project: Project,
    settings: Vec<(&'static str, &'static str)>,
}

/// One call of the runtime.
struct Call {
    gpu: u32,
    name: String,
    status: String,
}

/// The calls of each process that loaded the runtime.
struct Journal(Vec<Vec<Call>>);

impl Machine {
    /// Unless hiprtc is absent.
    fn new(settings: &[(&'static str, &'static str)]) -> Option<Self> {
        let project = Project::new();
        project.warpdiff(&["doctor", "--backend", "sim:gfx942"]).unless_unavailable()?;
        Some(Self { project, settings: settings.to_vec() })
    }

    /// With tests of these names that double their input, recorded on `cpu`.
    fn recorded(settings: &[(&'static str, &'static str)], names: &[&str]) -> Option<Self> {
        Some(Self { project: Project::recorded("cpu", names), ..Self::new(settings)? })
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command(args);
        use_stand_in(&mut command)
            .env("HIP_STANDIN_JOURNAL", self.project.path("journal"))
            .envs(self.settings.iter().copied());
        command
    }

    /// Runs a command, in which nothing may leak and the runtime may give only these errors.
    #[track_caller]
    fn finish(&self, command: &mut Command, errors: &[&str]) -> (Ran, Journal) {
        _ = fs::remove_dir_all(self.project.path("journal"));
        fs::create_dir(self.project.path("journal")).unwrap();
        let ran = self.project.finish(command);
        let journal = Journal::read(&self.project);
        for Call { name, status, .. } in journal.0.iter().flatten() {
            let is_allowed = status == "hipSuccess" || errors.contains(&status.as_str());
            assert!(is_allowed, "{name} gave {status}:\n{}", ran.text);
        }
        journal.assert_no_leak();
        (ran, journal)
    }

    #[track_caller]
    fn warpdiff(&self, args: &[&str], errors: &[&str]) -> (Ran, Journal) {
        self.finish(&mut self.command(args), errors)
    }
}

impl Journal {
    fn read(project: &Project) -> Self {
        let call = |line: &str| {
            let [gpu, name, status] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            Call { gpu: gpu.parse().unwrap(), name: name.into(), status: status.into() }
        };
        let calls = |bytes| String::from_utf8(bytes).unwrap().lines().map(call).collect();
        Self(project.files("journal").into_values().map(calls).collect())
    }

    fn count(&self, name: &str) -> usize {
        self.0.iter().flatten().filter(|call| call.name == name).count()
    }

    fn launched_on(&self) -> Vec<u32> {
        let launches = self.0.iter().flatten().filter(|call| call.name == "hipModuleLaunchKernel");
        Vec::from_iter(launches.map(|call| call.gpu).collect::<BTreeSet<_>>())
    }

    /// A worker is killed with its memory, its last module and warpdiff's own kernels in hand, and
    /// must hold no more.
    fn assert_no_leak(&self) {
        for (take, release, most) in [
            ("hipMalloc", "hipFree", 1),
            ("hipModuleLoadData", "hipModuleUnload", 2),
            ("hipEventCreate", "hipEventDestroy", 0),
        ] {
            for calls in &self.0 {
                let count = |name| {
                    calls.iter().filter(|it| it.name == name && it.status == "hipSuccess").count()
                };
                let (taken, released) = (count(take), count(release));
                assert!(taken <= released + most, "{taken} of {take}, and {released} of {release}");
            }
        }
    }
}

/// Or its silence in the other tests would mean nothing.
#[test]
fn the_stand_in_refuses_a_misused_copy_address_event_or_handle() {
    let Some(Machine { project, .. }) = Machine::new(&[]) else { return };
    project.write("misuse.cpp", include_str!("../stand_in/misuse.cpp"));
    let mut command = Command::new("sh");
    command.args(["-c", "${CXX:-c++} misuse.cpp -ldl && ./a.out"]).current_dir(project.path(""));
    let said = String::from_utf8(use_stand_in(&mut command).output().unwrap().stdout).unwrap();
    let expected = [
        "2 0 0 0 1120",
        "1 1 1 1 1 1 1 1 copies",
        "0 1 101 0 1 0 1 1 frees",
        "0 400 0 0 0 0 400 400 400 events",
        "400 400 handles",
    ];
    assert_eq!(Vec::from_iter(said.lines()), expected);
}

#[test]
fn shipped_kernels_agree_with_the_goldens_from_an_nvidia_gpu() {
    // Between them: several launches, dynamic shared memory, a `__constant__`, atomics and halves.
    let tests = ["histogram", "silu.f16", "softmax", "stencil", "sum"];
    for (settings, arch) in [(ROCM_6, "gfx942"), (ROCM_7, "gfx1100")] {
        let Some(machine) = Machine::new(&[settings, ("HIP_STANDIN_GPUS", arch)]) else { return };
        let mut command = machine.command(&["run", "--backend", "hip", "--exact"]);
        command.args(tests.map(|test| format!("--filter={test}"))).current_dir(repository());
        let (ran, _) = machine.finish(&mut command, &[]);
        for test in tests {
            let result = ran.exits(0).gives(test, "pass").result(test);
            assert_eq!((&result["backend"], &result["arch"]), (&json!("hip"), &json!(arch)));
            assert!(result["reference"].as_str().unwrap().starts_with("recorded on NVIDIA"));
        }
    }
}

#[test]
fn what_hip_records_names_its_runtime_and_holds_elsewhere() {
    let Some(machine) = Machine::new(&[ROCM_6]) else { return };
    let project = machine.project.spec("k", SPEC).kernel("k", TWICE);
    machine.warpdiff(&["record", "--backend", "hip"], &[]).0.exits(0);
    let index = project.read("golden/k/index.json");
    for words in ["Stand-in gfx942 through ", "HIP 6.3.42134", "hiprtc "] {
        assert!(index.contains(words), "no {words} in {index}");
    }
    project.warpdiff(&["run", "--backend", "cpu", "--bitwise"]).exits(0);

    project.kernel("k", r#"if (i == 0) printf("n is %d\n", n); if (i < n) y[i] = x[i];"#);
    let (ran, _) = machine.warpdiff(&["run", "--backend", "hip"], &[]);
    assert_eq!(ran.exits(1).gives("k", "fail/mismatch").result("k")["output"], "n is 1\n");
}

#[test]
fn fuzz_runs_cases_together_and_still_finds_the_one_that_is_wrong() {
    let Some(machine) = Machine::new(&[]) else { return };
    let fuzz = |errors: &[&str]| {
        machine
            .warpdiff(&["fuzz", "-r", "cpu", "-b", "hip", "--cases", "400", "--seed", "5"], errors)
    };
    let project = machine.project.spec("k", SPEC).kernel("k", TWICE);
    let (ran, journal) = fuzz(&[]);
    assert_eq!(ran.exits(0).result_on("k", "hip")["cases"], 400);
    let [waits, launches] =
        ["hipDeviceSynchronize", "hipModuleLaunchKernel"].map(|name| journal.count(name));
    assert!(launches >= 400 && waits < launches, "{waits} waits for {launches} launches");

    for (flaw, kind) in [("y[i] = 0", "mismatch"), ("*(volatile float*)8 = 0", "out-of-bounds")] {
        project.kernel("k", &format!("{TWICE} if (warpSize == 64 && i == 290 && i < n) {flaw};"));
        let (ran, _) = fuzz(&["hipErrorIllegalAddress"]);
        let result = ran.exits(1).result_on("k", "hip");
        assert_eq!((&result["kind"], &result["params"]["n"]), (&json!(kind), &json!(291)));
    }
}

#[test]
fn bench_reads_each_time_from_a_pair_of_events() {
    let Some(machine) = Machine::new(&[]) else { return };
    machine.project.spec("k", SPEC).kernel("k", TWICE);
    let (ran, journal) = machine.warpdiff(&["bench", "--samples", "20"], &[]);
    let timing = &ran.exits(0).result_on("k", "hip")["timing"];
    assert!(timing["samples"] == 20 && timing["low"].as_f64().unwrap() > 0.0, "{timing}");
    let readings = journal.count("hipEventElapsedTime");
    assert!(readings >= 20 && journal.count("hipEventRecord") == 2 * readings);
}

#[test]
fn symbols_are_filled_and_every_run_starts_from_the_modules_own_values() {
    // The runtime discloses a variable that is not `static`, and one that the spec names.
    let tests = [("disclosed", ""), ("hidden", "static")];
    let Some(machine) = Machine::recorded(&[], &tests.map(|(name, _)| name)) else { return };
    for (name, linkage) in tests {
        let source = format!(
            "{linkage} __constant__ float gain[4];
            {linkage} __device__ int visits[300] = {{0, 0, 7}};
            __global__ void kernel(const float* x, float* y, int n) {{
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) y[i] = gain[1] * x[i] * (++visits[i] - 7 * (i == 2));
            }}"
        );
        let gain = r#"gain = { role = "scratch", dtype = "f32", shape = [2], data = { fill = 2.0 }, symbol = "gain" }"#;
        machine.project.write(&format!("kernels/{name}.cu"), &source);
        machine.project.spec(name, &SPEC.replace("[[launch]]", &format!("{gain}\n[[launch]]")));
    }
    let run = |test, errors: &[&str]| {
        let (ran, journal) = machine.warpdiff(&["run", "-b", "hip", "--filter", test], errors);
        ran.exits(0).gives(test, "pass");
        (journal.count("hipModuleLoadData"), journal.count("hipModuleLaunchKernel"))
    };
    assert_eq!(run("disclosed", &[]).0, 1);
    let (loads, launches) = run("hidden", &["hipErrorNotFound"]);
    assert_eq!(loads, launches);
}

#[test]
fn a_fault_a_trap_and_a_hang_each_cost_one_test_whether_rocm_aborts_or_not() {
    let tests = ["a", "b_fault", "c", "d_trap", "e_hang", "f"];
    let Some(mut machine) = Machine::recorded(&[], &tests) else { return };
    let project = &machine.project;
    project.kernel("b_fault", "*(volatile float*)(8ull * n) = x[0];");
    project.kernel("d_trap", "if (x[0] > 0) __trap();");
    project.kernel("e_hang", "while (*(const volatile float*)x > 0) {}");
    project.edit("kernels/e_hang.kernel.toml", "cases = 4", "timeout = 1");

    let sticky = ["hipErrorIllegalAddress", "hipErrorLaunchFailure"];
    for (rocm, errors, words) in [
        (ROCM_6, &[][..], ["Memory access fault by GPU", "hardware exception"]),
        (ROCM_7, &sticky[..], sticky),
    ] {
        machine.settings = vec![rocm];
        let (ran, _) = machine.warpdiff(&["run", "--backend", "hip", "--jobs", "1"], errors);
        let verdicts = ["pass", "fail/out-of-bounds", "pass", "fail/crash", "fail/timeout", "pass"];
        for (test, verdict) in tests.into_iter().zip(verdicts) {
            ran.exits(1).gives(test, verdict);
        }
        ran.says(words[0]).says(words[1]).says("can say more about a bad access");
    }
}

#[test]
fn a_case_too_large_for_the_gpu_costs_no_worker() {
    let small_gpu = [("HIP_STANDIN_MIB", "16")];
    let Some(machine) = Machine::recorded(&small_gpu, &["a", "b_large", "c"]) else { return };
    let room = "room = { role = \"scratch\", dtype = \"u8\", shape = [17000000] }\n[[launch]]";
    machine.project.edit("kernels/b_large.kernel.toml", "[[launch]]", room);
    let flags = ["run", "--backend", "hip", "--jobs", "1", "--shrink-time", "0"];
    let (ran, journal) = machine.warpdiff(&flags, &["hipErrorOutOfMemory"]);
    ran.exits(1).gives("a", "pass").gives("b_large", "fail/resource").gives("c", "pass");
    assert_eq!(journal.0.len(), 1);
}

#[test]
fn gpu_and_auto_find_the_amd_gpu_and_doctor_describes_it() {
    let Some(machine) = Machine::recorded(&[ROCM_7], &["k"]) else { return };
    for backend in ["gpu", "auto"] {
        let (ran, journal) = machine.warpdiff(&["run", "--backend", backend], &[]);
        assert_eq!(ran.exits(0).result_on("k", "hip")["status"], "pass");
        assert_eq!(journal.launched_on(), [0]);
    }
    let (ran, _) = machine.warpdiff(&["doctor", "--backend", "hip"], &[]);
    ran.exits(0).says("(HIP 7.0.51831)").says("gfx942, 64 lanes, 64 KiB of shared memory");
}

#[test]
fn a_runtime_that_can_not_reach_its_gpu_is_no_reason_to_emulate() {
    let Some(machine) = Machine::recorded(&[("HIP_STANDIN_GPUS", "")], &["k"]) else { return };
    let mut command = machine.command(&["run"]);
    let (ran, _) =
        machine.finish(command.env_remove("CUDA_VISIBLE_DEVICES"), &["hipErrorNoDevice"]);
    ran.exits(3).says("hip is there, but can't be used").says("(hipErrorNoDevice)");
}

#[test]
fn an_ordinal_picks_its_gpu_and_unlike_gpus_do_not_share_work() {
    let unlike = [("HIP_STANDIN_GPUS", "gfx942,gfx90a")];
    let Some(machine) = Machine::recorded(&unlike, &["k"]) else { return };
    let run = |backend| machine.warpdiff(&["run", "--backend", backend], &[]);
    let (ran, journal) = run("hip:1");
    assert_eq!(ran.exits(0).result_on("k", "hip:1")["arch"], "gfx90a");
    assert_eq!(journal.launched_on(), [1]);
    run("hip:2").0.exits(3).says("there is no hip:2: the runtime sees 2");
    run("hip:all").0.exits(3).says("only GPUs of one model share work");
}

#[test]
fn two_gpus_share_the_work_and_each_outlives_a_fault() {
    let tests = ["a_fault", "b_fault", "c", "d"];
    let Some(machine) = Machine::recorded(&[ROCM_6], &tests) else { return };
    let flags = ["run", "--backend", "hip:all", "--jobs", "2"];
    let (ran, journal) = machine.warpdiff(&flags, &[]);
    assert_eq!((ran.exits(0).results().len(), journal.0.len()), (4, 2));
    assert_eq!(journal.launched_on(), [0, 1]);

    for test in &tests[..2] {
        machine.project.kernel(test, "*(volatile float*)(8ull * n) = x[0];");
    }
    let (ran, _) = machine.warpdiff(&flags, &[]);
    ran.exits(1).gives("a_fault", "fail/out-of-bounds").gives("b_fault", "fail/out-of-bounds");
    ran.gives("c", "pass").gives("d", "pass");
}
