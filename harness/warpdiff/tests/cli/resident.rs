//! A case that stays on the GPU gets the verdict and the figures that the host's path gives it.

use crate::project::{Project, Ran, SPEC};
use crate::stand_in::use_stand_in;
use serde_json::{Value, json};

/// Makes each of these functions a test through the stand-in for HIP, and one on a real GPU.
macro_rules! on_both {
    ($($test:ident),*) => {
        mod stand_in {
            $(#[test] fn $test() { super::Machine::stand_in().into_iter().for_each(super::$test) })*
        }
        mod gpu {
            $(#[test] #[ignore = "needs a GPU"] fn $test() { super::$test(super::Machine::new(false)) })*
        }
    };
}

on_both!(
    builds_that_run_together_get_the_hosts_report,
    a_fault_in_one_of_two_builds_costs_one_test,
    a_large_case_gets_the_hosts_golden_and_report,
    builds_share_what_setup_makes_of_a_large_case
);

struct Machine {
    project: Project,
    is_stand_in: bool,
}

impl Machine {
    fn new(is_stand_in: bool) -> Self {
        let project = Project::new();
        project.write("warpdiff.toml", "[variant.other]\ndefines = { OTHER = 1 }\n");
        Self { project, is_stand_in }
    }

    /// Unless hiprtc is absent.
    fn stand_in() -> Option<Self> {
        let machine = Self::new(true);
        machine
            .project
            .warpdiff(&["doctor", "--backend", "sim:gfx942"])
            .unless_unavailable()
            .map(|_| machine)
    }

    /// A test whose build with `OTHER` does this after doubling its input.
    fn test(&self, name: &str, spec: &str, other: &str) {
        let body = format!("if (i < n) y[i] = 2 * x[i];\n#ifdef OTHER\n{other}\n#endif");
        self.project.spec(name, spec).kernel(name, &body);
    }

    fn warpdiff(&self, args: &[&str], variables: &[(&str, &str)]) -> Ran {
        let mut command = self.project.command(args);
        if self.is_stand_in {
            use_stand_in(&mut command);
        }
        self.project.finish(command.env("WARPDIFF_LOG", "debug").envs(variables.iter().copied()))
    }

    /// Runs a command both ways, and gives the way that keeps cases on the GPU.
    #[track_caller]
    fn same_both_ways(&self, args: &[&str]) -> Ran {
        let args = [args, &["--shrink-time", "0"]].concat();
        let on_host = self.warpdiff(&args, &[("WARPDIFF_HOST_ONLY", "1")]);
        assert!(!on_host.text.contains("stayed on the GPU"));
        let resident = self.warpdiff(&args, &[]);
        let timeless = |result: &Value| {
            let mut result = result.clone();
            result["seconds"] = Value::Null;
            result
        };
        assert_eq!(resident.results().len(), on_host.results().len());
        for (ours, hosts) in resident.results().iter().zip(on_host.results()) {
            assert_eq!(timeless(ours), timeless(hosts));
        }
        assert_eq!(resident.json["warnings"], json!([]));
        resident
    }
}

const FUZZ: [&str; 9] = ["fuzz", "-r", "gpu", "-b", "gpu+other", "--seed", "3", "--cases", "24"];

fn builds_that_run_together_get_the_hosts_report(machine: Machine) {
    let late = "if (i == 0 && n > 1 && n < 200)";
    let scaled = SPEC.replace("ulp = 2", "ulp = 1, scale = \"row\"");
    let allowed =
        format!("{SPEC}[[allow]]\nkind = \"out-of-bounds\"\nat = \"y\"\nreason = \"padding\"\n");
    let unsteady = format!("deterministic = false\n{SPEC}");
    let tests = [
        ("close", SPEC, "if (i < n) y[i] = nextafterf(y[i], i % 3 ? 0 : 9);".to_owned(), "pass"),
        ("far", &scaled, format!("{late} y[0] += 0.001f;"), "fail/mismatch"),
        ("overruns", SPEC, format!("{late} y[n + 7] = 0;"), "fail/out-of-bounds"),
        ("padded", &allowed, "if (i == 0) y[n] = 0;".to_owned(), "pass"),
        ("toggles", SPEC, format!("{late} ((float*)x)[-1] = -x[-1];"), "fail/out-of-bounds"),
        ("writes_input", SPEC, format!("{late} ((float*)x)[0] = -x[0];"), "fail/input-modified"),
        (
            "reads_poison",
            &unsteady,
            format!("{late} y[0] = fmaxf(y[0], x[n]);"),
            "fail/uninitialized-read",
        ),
        ("prints", SPEC, format!("{late} printf(\"n is %d\", n), y[0] = 0;"), "fail/mismatch"),
        (
            "counts",
            SPEC,
            "static __device__ int calls; if (i == 0 && calls++) y[0] = 0;".to_owned(),
            "pass",
        ),
        ("vacuous", &SPEC.replace("ulp = 2", "atol = 10"), String::new(), "error/spec"),
    ];
    tests.iter().for_each(|(name, spec, other, _)| machine.test(name, spec, other));
    let ran = machine.same_both_ways(&FUZZ);
    tests.iter().for_each(|(name, .., verdict)| _ = ran.gives(name, verdict));
    assert_eq!(ran.result("close")["max_ulp"], 1.0);

    let close = machine.warpdiff(&[&FUZZ[..], &["--filter", "close"]].concat(), &[]);
    let counts = close.text.lines().filter_map(|line| line.split_once(" cases stayed on the GPU"));
    let stayed =
        counts.map(|(before, _)| before.rsplit(' ').nth(2).unwrap().parse::<u32>().unwrap());
    assert_eq!(stayed.sum::<u32>(), 24, "{}", close.text);
    machine
        .same_both_ways(&[&FUZZ[..], &["--filter", "close", "--bitwise"]].concat())
        .gives("close", "fail/mismatch");
}

fn a_fault_in_one_of_two_builds_costs_one_test(machine: Machine) {
    machine.test("a_wild", SPEC, "if (n > 1 && n < 200) y[1ll << 40] = 0;");
    machine.test("b_sound", SPEC, "");
    let ran = machine.same_both_ways(&[&FUZZ[..], &["--jobs", "1"]].concat());
    ran.gives("a_wild", "fail/out-of-bounds").gives("b_sound", "pass");
    let passed =
        ran.results().iter().filter(|result| result["status"] == "pass" && result["cases"] == 24);
    assert_eq!(passed.count(), 3, "{}", ran.text);
}

fn a_large_case_gets_the_hosts_golden_and_report(machine: Machine) {
    let ballast = "ballast = { role = \"inout\", dtype = \"u64\", shape = [70000], data = { bits = true } }\n\
                   room = { role = \"scratch\", dtype = \"u64\", shape = [460000] }\n[[launch]]";
    let spec = SPEC
        .replace("[[launch]]", ballast)
        .replace("min = 1, max = 300", "values = [300]")
        .replace("cases = 4", "cases = 1");
    let spec = spec.replace("\"i32(n)\"]", "\"i32(n)\", \"ballast\"]");
    machine.test("k", &spec, "if (i == 7) y[OTHER == 1 ? i : n] = 0;");
    machine.project.edit(
        "kernels/k.cu",
        "int n) {",
        "int n, long long* ballast) {\nballast[0] = 1;",
    );
    machine.warpdiff(&["record", "--backend", "gpu"], &[("WARPDIFF_HOST_ONLY", "1")]).exits(0);
    let recorded = machine.project.files("golden");
    std::fs::remove_dir_all(machine.project.path("golden")).unwrap();
    machine.warpdiff(&["record", "--backend", "gpu"], &[]).exits(0);
    assert_eq!(machine.project.files("golden"), recorded);

    machine.same_both_ways(&["run", "--backend", "gpu"]).exits(0).says("a case stayed on the GPU");
    machine.same_both_ways(&["run", "--backend", "gpu+other"]).gives("k", "fail/mismatch");
    machine
        .same_both_ways(&["run", "--backend", "gpu", "-D", "OTHER=2"])
        .gives("k", "fail/out-of-bounds");
}

fn builds_share_what_setup_makes_of_a_large_case(machine: Machine) {
    let ballast = "room = { role = 'scratch', dtype = 'u8', shape = [4200000] }\n[[launch]]";
    let host = "[host]\nsource = 'host.cpp'\nsetup = { function = 'mark', args = ['x'] }\n";
    let spec = SPEC.replace("[[launch]]", ballast) + host;
    machine.project.write("kernels/host.cpp", "void mark(double* x) { x[0] = 7; }");
    machine.test("k", &spec, "if (i == 0 && x[0] == 7) y[0] = nextafterf(14, 0);");
    let ran = machine.warpdiff(&[&FUZZ[..7], &["--cases", "2"]].concat(), &[]);
    ran.exits(0).says("2 of 2 cases were shared on the host");
    assert_eq!(ran.result("k")["max_ulp"], 1.0);
}

#[test]
fn kernels_that_fail_their_trial_are_not_used() {
    let Some(machine) = Machine::stand_in() else { return };
    machine.test("k", SPEC, "if (i == 0) y[0] = 0;");
    // With this, the generator gives zero in place of a subnormal float.
    let ran = machine
        .warpdiff(&FUZZ, &[("HIPRTC_COMPILE_OPTIONS_APPEND", "-fgpu-flush-denormals-to-zero")]);
    ran.gives("k", "fail/mismatch").says("failed their trial").says("disagree on the first bytes");
}
