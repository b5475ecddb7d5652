//! Builds that run a large case in one worker share its inputs, and nothing else.

use crate::project::{Project, Ran, SPEC};

/// Does the `fault` with that number on the side with that many `lanes`.
const KERNEL: &str = r#"__global__ void kernel(const float* x, float* y, int n, int* sum, int* room, int fault, int lanes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, chosen = lanes == warpSize ? fault : 0;
    if (i < n && !(chosen == 1 && i == 5)) y[i] = 2 * x[i];
    if (i == 0 && chosen != 2) *room = 1;
    if (i == 0) *sum += *room;
    if (i != n - 1) return;
    if (chosen == 3) y[i] = nextafterf(y[i], 9);
    if (chosen == 4) y[n] = 0;
    if (chosen == 5) ((float*)x)[i] = 9;
    if (chosen == 6) y[1ll << 40] = 0;
    if (chosen == 7) printf("the last is %d", i), y[i] = 0;
    if (chosen == 8) y[i] += x[n] == 7;
}
"#;

fn spec(fault: u32, lanes: u32) -> String {
    let more = "sum = { role = 'inout', dtype = 'i32', shape = [1], data = { int = [1, 9] } }\n\
                room = { role = 'scratch', dtype = 'i32', shape = [1] }\n\
                ballast = { role = 'scratch', dtype = 'u8', shape = [4200000] }\n[[launch]]";
    let args = format!("\"i32(n)\", 'sum', 'room', 'i32({fault})', 'i32({lanes})']");
    SPEC.replace("NAME", "k")
        .replace("min = 1, max = 300", "values = [300]")
        .replace("[[launch]]", more)
        .replace("\"i32(n)\"]", &args)
}

fn project() -> Project {
    let project = Project::new();
    project.write("kernels/k.cu", KERNEL);
    project
}

fn fuzz(project: &Project, flags: &[&str]) -> Ran {
    let args = ["fuzz", "-r", "cpu", "-b", "cpu:wave64", "--cases", "3", "--shrink-time", "0"];
    let mut command = project.command(&[&args, flags].concat());
    project.finish(command.env("WARPDIFF_LOG", "debug"))
}

/// The kind of a test's failure on the reference and on the other backend.
fn kinds<'a>(ran: &'a Ran, test: &str) -> [&'a str; 2] {
    ["cpu", "cpu:wave64"].map(|on| ran.result_on(test, on)["kind"].as_str().unwrap_or("none"))
}

#[test]
fn the_inputs_are_made_once_and_each_build_starts_from_them() {
    let project = project();
    let host = "[host]\nsource = 'host.cpp'\nsetup = { function = 'count', args = ['x'] }\n";
    let count = format!(
        "#include <cstdio>\nvoid count(double*) {{ auto f = fopen({:?}, \"a\"); fputc('.', f); fclose(f); }}",
        project.path("calls")
    );
    project.spec("k", &(spec(0, 0) + host)).write("kernels/host.cpp", &count);
    let ran = fuzz(&project, &[]);
    assert_eq!(ran.exits(0).result("k")["cases"], 3);
    assert_eq!(ran.result("k")["warnings"].as_array().map_or(0, Vec::len), 0, "{}", ran.text);
    assert_eq!(project.read("calls"), "...");

    // Buffers that differ between the sides can't be shared.
    project.edit("kernels/k.kernel.toml", "[4200000]", "['140000 * warp_size']").write("calls", "");
    fuzz(&project, &[]).exits(0);
    assert_eq!(project.read("calls"), "......");
}

/// The first two would pass on `cpu:wave64` with what the reference has left in memory.
#[test]
fn each_fault_is_found_and_laid_on_its_own_side() {
    let project = project();
    let faults = [
        (1, "unwritten"),
        (2, "uninitialized-read"),
        (4, "out-of-bounds"),
        (5, "input-modified"),
        (6, "crash"),
    ];
    for (fault, kind) in faults {
        project.spec(&format!("{kind}-32"), &spec(fault, 32));
        project.spec(&format!("{kind}-64"), &spec(fault, 64));
    }
    let ran = fuzz(&project, &["--no-sanitize"]);
    for (_, kind) in faults {
        assert_eq!(kinds(&ran, &format!("{kind}-32")), [kind, "none"], "{}", ran.text);
        assert_eq!(kinds(&ran, &format!("{kind}-64")), ["none", kind], "{}", ran.text);
    }
    assert!(!ran.text.contains("not when each ran alone"), "{}", ran.text);
}

#[test]
fn the_sanitizers_watch_each_build() {
    let project = project();
    project.spec("narrow", &spec(8, 32)).spec("wide", &spec(8, 64));
    let ran = fuzz(&project, &[]);
    assert_eq!(kinds(ran.says("k.cu:12"), "narrow"), ["out-of-bounds", "none"]);
    assert_eq!(kinds(&ran, "wide"), ["none", "out-of-bounds"]);
}

#[test]
fn outputs_are_judged_as_they_are_apart() {
    let project = project();
    let strict = "[hip.buffers.y]\ntolerance = { ulp = 0 }\n";
    let allowed = "[[allow]]\nkind = 'input-modified'\nat = 'x'\nreason = 'it is consumed'\n";
    let vacuous =
        spec(0, 0).replace("ulp = 2", "atol = 10").replace("role = 'inout'", "role = 'scratch'");
    project.spec("close", &spec(3, 64)).spec("strict", &(spec(3, 64) + strict));
    project.spec("consumes", &(spec(5, 32) + allowed)).spec("vacuous", &vacuous);
    let ran = fuzz(&project, &["--no-sanitize"]);
    ran.gives("close", "pass").gives("strict", "fail/mismatch").says("worst at [299]");
    ran.gives("consumes", "pass").gives("vacuous", "error/spec").says("could not fail");
    assert_eq!(ran.result("close")["max_ulp"], 1.0);
    let counts = ran.text.lines().filter_map(|line| line.split_once(" cases were shared"));
    let shared =
        counts.map(|(before, _)| before.rsplit(' ').nth(2).unwrap().parse::<u32>().unwrap());
    assert_eq!(shared.sum::<u32>(), 4 * 3, "{}", ran.text);

    fuzz(&project, &["--filter", "close", "--bitwise"]).gives("close", "fail/mismatch");
    let ran = fuzz(project.spec("prints", &spec(7, 64)), &["--filter", "prints"]);
    ran.gives("prints", "fail/mismatch").says("the last is 299");
}

#[test]
fn a_simulator_and_an_oracle_serve_large_cases_too() {
    let project = Project::new();
    let ballast = "room = { role = 'scratch', dtype = 'u8', shape = [4200000] }\n[[launch]]";
    let host =
        "[host]\nsource = 'host.cpp'\noracle = { function = 'truth', args = ['x', 'y', 'i32(n)'] }";
    let truth = "void truth(const double* x, double* y, int n) { while (n--) y[n] = __builtin_exp2(x[n]); }";
    project
        .spec("k", &(SPEC.replace("[[launch]]", ballast) + host))
        .write("kernels/host.cpp", truth);
    project.kernel("k", "if (i < n) y[i] = exp2f(x[i]);");
    project.warpdiff(&["fuzz", "-r", "oracle", "-b", "cpu", "--cases", "2"]).exits(0);

    let mut command = project.command(&["fuzz", "-r", "cpu", "-b", "sim:gfx942", "--cases", "2"]);
    let ran = project.finish(command.env("WARPDIFF_LOG", "debug"));
    let Some(ran) = ran.unless_unavailable() else { return };
    ran.exits(0).says("2 of 2 cases were shared on the host");
    assert!(ran.result_on("k", "sim:gfx942")["approximations"].to_string().contains("v_exp_f32"));
    assert!(!ran.result_on("k", "cpu").to_string().contains("v_exp_f32"));
}
