//! The compile cache never serves a module that the sources would not give.

use crate::project::{Project, on_every_device};
use std::process::Stdio;

on_every_device!(a_changed_header_define_or_flag_is_compiled_again);

fn a_changed_header_define_or_flag_is_compiled_again(backend: &str) {
    let project = Project::recorded(backend, &["k"]);
    project.write(
        "warpdiff.toml",
        "[defaults]\ninclude = [\"near\", \"far\"]\n[variant.bent]\nflags = [\"-DBEND\"]\n",
    );
    project.write("near/unused.h", "").write("far/outer.h", "#include <gain.h>\n");
    project.write("far/gain.h", "#ifdef BEND\n#define GAIN 3\n#else\n#define GAIN 2\n#endif\n");
    project.kernel("k", "if (i < n) y[i] = GAIN * x[i];").edit(
        "kernels/k.cu",
        "__global__",
        "#include \"outer.h\"\n__global__",
    );
    project.run(backend).exits(0);
    project.warpdiff(&["run", "--backend", backend, "-D", "BEND"]).gives("k", "fail/mismatch");
    project.run(&format!("{backend}+bent")).gives("k", "fail/mismatch");
    project.edit("far/gain.h", "GAIN 2", "GAIN 4").run(backend).gives("k", "fail/mismatch");
    // A new header that hides the old one.
    project.write("near/gain.h", "#define GAIN 2\n").run(backend).exits(0);
}

#[test]
fn runs_share_a_cold_cache_and_mend_a_damaged_one() {
    let project = Project::recorded("cpu", &["k"]);
    let run = || {
        let mut command = project.command(&["run", "--backend", "cpu"]);
        command.env("WARPDIFF_CACHE", project.path("cache")).stdout(Stdio::null());
        command
    };
    let runs: Vec<_> = (0..3).map(|_| run().spawn().unwrap()).collect();
    assert!(runs.into_iter().all(|mut run| run.wait().unwrap().success()));

    let entries = project.files("cache");
    assert!(!entries.is_empty());
    for (path, bytes) in entries {
        std::fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
    }
    project.finish(&mut run()).exits(0);
}
