//! Building a program with a vendor's compiler, and running it on a simulator.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use warpdiff_hal::{Architecture, Build, Cache, Fault};
use warpdiff_runtime::child::{self, Ending, Gpu, Program};
use warpdiff_runtime::{Runtime, Shim, context};
use warpdiff_vendors::whole::{Compiler, Output, Request, Target};

const PROGRAM: &str = "under test";

fn cache() -> Cache {
    Cache::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
}

static SHIM: LazyLock<Shim> = LazyLock::new(|| Shim::build(&cache()).unwrap());

/// A program, and the GPU that it is run on.
pub struct Built {
    folder: tempfile::TempDir,
    pub architecture: Architecture,
}

/// What a run gave.
#[derive(Debug)]
pub struct Ran {
    pub ending: Ending,
    pub output: String,
    /// The findings, and then whatever ended a kernel or the program.
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

/// Builds a file of this package, unless the compiler or the simulator is absent.
pub fn build(source: &str, arch: &str, compiler: Option<&str>, flags: &[&str]) -> Option<Built> {
    let architecture = Architecture::named(arch).unwrap();
    let target = Target { side: architecture.side(), arch, simulated: true };
    let found = Compiler::find(target, compiler).map_err(|fault| fault.to_string());
    let simulator = context::simulated(architecture).map_err(|absent| absent.message);
    let compiler = match simulator.and(found) {
        Ok(compiler) => compiler,
        Err(why) => {
            assert!(std::env::var("WARPDIFF_REQUIRE_TOOLCHAINS").as_deref() != Ok("1"), "{why}");
            eprintln!("skipped: {why}");
            return None;
        }
    };
    let (source, flags) =
        (fs::canonicalize(source).unwrap(), flags.iter().map(|&flag| flag.into()));
    let build = Build { source, flags: flags.collect(), compat: true, ..Build::default() };
    let folder = tempfile::tempdir().unwrap();
    let request = Request {
        build: &build,
        sources: &[warpdiff_cxx::sources::gather(&build.source, &[], &build.defines).unwrap()],
        output: Output::Program,
        runtime: &SHIM.libraries(target.side, compiler.runtime_major()),
        scratch: folder.path(),
        cache: &cache(),
    };
    let module = compiler.build(&request).unwrap_or_else(|fault| panic!("{fault}"));
    // Not written here, where another test's fork could hold it open while it is to run.
    let mut install = Command::new("install");
    install.arg("/dev/stdin").arg(folder.path().join(PROGRAM)).stdin(Stdio::piped());
    let mut install = install.spawn().unwrap();
    install.stdin.take().unwrap().write_all(&module.image).unwrap();
    assert!(install.wait().unwrap().success());
    Some(Built { folder, architecture })
}

impl Built {
    pub fn run(&self, arguments: &[&str]) -> Ran {
        let argv = [self.folder.path().join(PROGRAM).into()]
            .into_iter()
            .chain(arguments.iter().map(Into::into));
        let (env, stdin, timeout) = (Vec::new(), Vec::new(), Duration::from_secs(600));
        let program = Program { argv: argv.collect(), folder: ".".into(), env, stdin, timeout };
        let mut runtime = || Ok(Runtime::new(context::simulated(self.architecture).unwrap()));
        let gpu = Gpu::Emulated(self.architecture.side());
        let mut ran = child::run(&SHIM, &program, gpu, &mut runtime).unwrap();
        let outcome = ran.handlers.pop().map(|mut only| only.take_outcome()).unwrap_or_default();
        let faults = outcome.findings.into_iter().chain(outcome.failure).chain(ran.fault).collect();
        Ran { ending: ran.ending, output: ran.output, faults, warnings: outcome.warnings }
    }
}

impl Ran {
    pub fn is_clean(&self) -> bool {
        self.ending == Ending::Exited(0) && self.faults.is_empty()
    }

    /// What it printed, if nothing went wrong.
    #[track_caller]
    pub fn printed(&self) -> &str {
        assert!(self.is_clean(), "{self:#?}");
        &self.output
    }
}
