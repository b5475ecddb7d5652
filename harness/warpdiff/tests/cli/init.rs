//! `init`, and the walk-through that starts with it.

use crate::project::{Project, program, repository};
use std::process::{Command, Stdio};

fn empty_folder() -> Project {
    let project = Project::new();
    std::fs::remove_file(project.path("warpdiff.toml")).unwrap();
    project
}

#[test]
fn the_example_runs_at_once_and_shows_the_fault_that_it_invites() {
    let project = empty_folder();
    project.warpdiff(&["init"]).exits(0).says("warpdiff run");
    project.warpdiff(&["run"]).exits(0);
    let files = project.files("kernels");
    project.warpdiff(&["init"]).exits(0);
    assert_eq!(project.files("kernels"), files);

    project.edit("kernels/dot.cu", "= warpSize / 2", "= 16");
    project.run("cpu:wave64").gives("dot", "fail/mismatch");
    project.warpdiff(&["init"]).exits(2).says("dot.cu is in the example's way");
    assert!(project.read("kernels/dot.cu").contains("= 16"));
}

#[test]
fn the_specs_for_common_idioms_need_no_edit() {
    let project = empty_folder();
    project.write("src/my kernels.cu", include_str!("sources/idioms.cu"));
    let ran = project.warpdiff(&["init", "src/my kernels.cu"]);
    assert_eq!(ran.exits(0).json["kernels"].as_array().unwrap().len(), 6);
    for (kernel, lines) in [
        ("saxpy", &[r#"y = { role = "inout", dtype = "f32", shape = ["n"]"#, "1,024-term"][..]),
        (
            "row_max",
            &[r#"shape = ["rows", "cols"]"#, r#"role = "out", dtype = "f32", shape = ["rows"]"#],
        ),
        ("matmul", &[r#"shape = ["m", "k"]"#, r#"shape = ["k", "n"]"#, "block = [16, 16]"]),
        ("total", &["deterministic = false", "shape = [], data = { fill = 0 }"]),
        ("filter", &[r#"kernel = "dsp::filter<double>""#, r#"symbol = "dsp::taps""#]),
        ("copy", &[r#"args = [["data", "i32(size)"], "out"]"#, r#"shape = ["size", 4]"#]),
    ] {
        let spec = project.read(&format!("kernels/{kernel}.kernel.toml"));
        assert!(lines.iter().all(|line| spec.contains(line)), "{spec}");
    }
    project.warpdiff(&["record", "--backend", "cpu"]).exits(0);
}

fn with_launchers() -> Project {
    let project = empty_folder();
    project.write("k.cu", include_str!("sources/launchers.cu"));
    project
}

#[test]
fn a_launcher_is_called_and_its_own_fault_shows() {
    let project = with_launchers();
    project.warpdiff(&["init", "k.cu", "--kernel", "take_first"]).exits(0);
    let path = "kernels/take_first.kernel.toml";
    assert!(!project.read(path).contains("grid"));
    let fuzz = ["fuzz", "--reference", "cpu", "--backend", "cpu:wave64", "--cases", "8"];
    project.warpdiff(&fuzz).gives("take_first", "fail/unwritten");
}

#[test]
fn a_spec_follows_what_the_host_code_does() {
    let project = with_launchers();
    project.write("headers/empty.h", "").warpdiff(&["init", "k.cu", "-I", "headers"]).exits(0);
    assert!(project.read("kernels/norm.kernel.toml").contains(r#"include = ["../headers"]"#));
    for (test, lines) in [
        (
            "first_column",
            &[r#"["batch * rows", "cols"]"#, "block_size = { values", r#""stream"]"#][..],
        ),
        ("twice", &[r#""twice_on_host<double>""#, r#""host(values)""#, r#"role = "inout""#]),
        (
            "norm",
            &[r#"sum = { role = "out""#, r#"squares = { role = "out""#, "deterministic = false"],
        ),
        // Its launcher takes PyTorch's tensors, so it is launched, with nothing left to guess there.
        (
            "shift",
            &[
                r#"kernel = "shift<8>""#,
                "grid = [\"(rows + 8 - 1) / 8\"]\nblock = [32, 8]\nshared = \"8 * cols * 4\"\n",
                r#"offset = "0.5""#,
                r#"y = { role = "out""#,
            ],
        ),
    ] {
        let spec = project.read(&format!("kernels/{test}.kernel.toml"));
        assert!(lines.iter().all(|line| spec.contains(line)), "{spec}");
    }
    assert!(!project.path("kernels/square.kernel.toml").exists());
}

#[test]
fn run_warns_of_guesses_until_their_marks_are_removed() {
    let project = with_launchers();
    project.warpdiff(&["init", "k.cu", "--kernel", "square", "--launches"]).exits(0);
    project.warpdiff(&["record", "--backend", "cpu"]).exits(0);
    project.run("cpu").exits(0).says("the spec has guesses of `init`'s, on lines 7, ");
    let spec = project.read("kernels/square.kernel.toml");
    assert!(spec.contains("grid = [\"n\"]\n"), "{spec}");
    let lines = spec.lines().map(|line| line.split("# guess:").next().unwrap().to_owned() + "\n");
    project.spec("square", &String::from_iter(lines));
    assert!(!project.run("cpu").exits(0).text.contains("guess"));
}

#[test]
fn a_spec_is_never_overwritten_and_a_wrong_request_writes_nothing() {
    let project = empty_folder();
    project.write("k.cu", include_str!("sources/idioms.cu")).write("host.cu", "int main() {}");
    project.warpdiff(&["init", "absent.cu"]).exits(2).says("can't open absent.cu");
    project.warpdiff(&["init", "host.cu"]).exits(2).says("defines no __global__ function");
    project.warpdiff(&["init", "k.cu", "--kernel", "axpy"]).exits(2).says("it has `saxpy`");
    assert!(!project.path("kernels").exists() && !project.path("warpdiff.toml").exists());

    project.write("kernels/saxpy.kernel.toml", "mine");
    project.warpdiff(&["init", "k.cu", "--kernel", "saxpy"]).exits(0).says("kept");
    assert_eq!(project.read("kernels/saxpy.kernel.toml"), "mine");
    assert!(!project.path("kernels/matmul.kernel.toml").exists());
}

/// The page's first C++ block is the file. In its console blocks, each `$` line is run, and each
/// line that follows must be in the output, word for word up to any `…`.
#[test]
fn the_porting_walk_through_does_what_it_says() {
    let page = std::fs::read_to_string(repository().join("docs/porting.md")).unwrap();
    let blocks = |language: &str| {
        let blocks = page.split("```").skip(1).step_by(2);
        blocks.filter_map(|block| block.strip_prefix(language)).collect::<Vec<_>>()
    };
    let project = empty_folder();
    if project.warpdiff(&["doctor", "--backend", "sim:gfx942"]).unless_unavailable().is_none() {
        return;
    }
    project.write("rms_norm.cu", blocks("cpp\n")[0]);
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let template = project.command(&[]);
    let steps = blocks("console").concat();
    for step in steps.split("\n$ ").skip(1) {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("warpdiff() {{ \"$0\" \"$@\"; }}; {line}")]).arg(program());
        shell.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let ran = project.finish(shell.env_remove("GITHUB_ACTIONS").current_dir(project.path("")));
        let Some(ran) = ran.unless_unavailable() else { return };
        ran.exits(shown.contains("FAIL").into());
        for piece in shown.split(['\n', '…']) {
            assert!(words(&ran.text).contains(&words(piece)), "no {piece:?} in:\n{}", ran.text);
        }
    }
    assert!(project.path("matrix.html").is_file());
}

#[test]
fn one_of_thousands_of_kernels_gets_its_spec() {
    let project = empty_folder();
    let one = |n| {
        format!(
            "__device__ float f{n}(float a) {{ return a + 1; }}
             __global__ void k{n}(float* y) {{ y[0] = f{n}(y[0]); }}
             void launch{n}(float* y) {{ k{n}<<<1, 96>>>(y); }}\n"
        )
    };
    project.write("many.cu", &(0..3000).map(one).collect::<String>());
    let ran = project.warpdiff(&["init", "many.cu", "--kernel", "k2999"]);
    assert_eq!(ran.exits(0).json["kernels"].as_array().unwrap().len(), 3000);
    assert!(project.read("kernels/k2999.kernel.toml").contains("k2999<<<1, 96>>>"));
}

#[test]
fn a_signal_stops_it_while_it_reads_and_nothing_is_written() {
    let project = empty_folder();
    assert!(Command::new("mkfifo").arg(project.path("slow.cu")).status().unwrap().success());
    let mut child = project.command(&["init", "slow.cu"]).stderr(Stdio::null()).spawn().unwrap();
    // This returns once `init` has opened the other end, from which it then waits to read.
    let _writer = std::fs::File::options().write(true).open(project.path("slow.cu")).unwrap();
    // SAFETY: no pointers, and the child has not been reaped.
    unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGINT) };
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert!(!project.path("kernels").exists());
}
