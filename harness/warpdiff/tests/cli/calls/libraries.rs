//! The examples in which a library is one of the sides.

use crate::project::{Project, Ran, repository, skip};
use crate::sim::simulators;
use std::path::Path;

fn in_example(folder: &str, args: &[&str]) -> Ran {
    let project = Project::new();
    let example = repository().join("examples").join(folder);
    for (file, bytes) in project.files(example.to_str().unwrap()) {
        let copy = project.path("").join(file.strip_prefix(&example).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::write(copy, bytes).unwrap();
    }
    let mut command = project.command(args);
    project.finish(command.env("POCL_CACHE_DIR", project.path("pocl")))
}

/// Whether Debian's package with this file is installed. The test is skipped if not.
fn has(file: &str, package: &str) -> bool {
    Path::new(file).exists() || {
        skip(&format!("{package} is absent"));
        false
    }
}

#[test]
fn the_kernel_and_opencl_agree_with_what_cublas_gave() {
    if has("/etc/OpenCL/vendors/pocl.icd", "pocl-opencl-icd")
        && has("/usr/include/CL/cl.h", "ocl-icd-opencl-dev")
    {
        let ran = in_example("calls", &["run", "--backend", "cpu", "--backend", "cpu+opencl"]);
        assert_eq!(ran.exits(0).result_on("sgemm", "cpu+opencl")["status"], "pass");
    }
}

#[test]
fn rocrand_as_shipped_gives_the_published_sequence() {
    if !simulators().is_empty() && has("/usr/include/rocrand/rocrand.h", "librocrand-dev") {
        let fuzz = ["fuzz", "--reference", "oracle", "--backend", "sim:gfx90a", "--cases", "1"];
        in_example("rocrand", &fuzz).exits(0).gives("philox", "pass");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_vendors_blas_agrees_with_the_kernel() {
    let fuzz = ["fuzz", "--reference", "gpu+blas", "--backend", "gpu", "--cases", "200"];
    in_example("calls", &fuzz).exits(0).gives("sgemm", "pass");
    let timed = in_example("calls", &["bench", "--backend", "gpu+blas", "--samples", "5"]);
    assert_eq!(timed.exits(0).says("host time: ").result("sgemm")["timing"]["by_host"], true);
}
