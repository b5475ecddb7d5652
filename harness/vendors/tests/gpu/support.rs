//! Finding the toolchains, and compiling a text with one.

use std::io::Write;
use std::path::Path;
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, Cache, Fault, Module, Toolchain, Unit};
use warpdiff_vendors::{cuda, hip};

/// The toolchain for `arch`. Without one, the test says that it is skipped, or fails if
/// `WARPDIFF_REQUIRE_TOOLCHAINS` is 1.
pub fn toolchain(arch: &str) -> Option<Box<dyn Toolchain>> {
    let found = if arch.starts_with("sm_") { cuda::toolchain(arch) } else { hip::toolchain(arch) };
    found.inspect_err(|why| skip(&why.message)).ok()
}

pub fn skip(why: &str) {
    assert!(std::env::var("WARPDIFF_REQUIRE_TOOLCHAINS").as_deref() != Ok("1"), "{why}");
    let (thread, why) = (std::thread::current(), why.lines().next().unwrap_or_default());
    // The test harness captures `eprintln!`, but not the stream itself.
    let mut stream = std::io::stderr();
    writeln!(stream, "skipped {}: {why}", thread.name().unwrap_or("a test")).unwrap();
}

/// NVRTC and hiprtc, as far as they are installed.
pub fn both() -> impl Iterator<Item = Box<dyn Toolchain>> {
    ["sm_90", "gfx942"].into_iter().filter_map(toolchain)
}

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

/// A build of these kernels, for [`compile_text`].
pub fn build(kernels: &[&str]) -> Build {
    Build {
        source: "main.cu".into(),
        include: Vec::new(),
        defines: Default::default(),
        flags: Vec::new(),
        compiler: None,
        compat: true,
        kernels: strings(kernels),
        ..Build::default()
    }
}

pub fn compile(toolchain: &dyn Toolchain, build: &Build) -> Result<Module, Fault> {
    let scratch = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    let sources = sources::gather(&build.source, &build.include, &build.defines)?;
    let cache = Cache::new(scratch.path().join("cache"));
    toolchain.compile(&Unit { build, sources: &sources, scratch: scratch.path(), cache: &cache })
}

/// Compiles `build`, whose paths are relative to a folder of these files.
pub fn compile_files(
    toolchain: &dyn Toolchain,
    build: &Build,
    files: &[(&str, &str)],
) -> Result<Module, Fault> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let within = |path: &Path| folder.path().join(path);
    let include = build.include.iter().map(|folder| within(folder)).collect();
    compile(toolchain, &Build { source: within(&build.source), include, ..build.clone() })
}

pub fn compile_text(toolchain: &dyn Toolchain, build: &Build, text: &str) -> Result<Module, Fault> {
    compile_files(toolchain, build, &[("main.cu", text)])
}

/// Like `unwrap`, but a compiler's log stays readable.
#[track_caller]
pub fn ok<T>(result: Result<T, Fault>) -> T {
    match result {
        Ok(value) => value,
        Err(fault) => panic!("{fault}"),
    }
}
