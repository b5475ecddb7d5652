//! Compiling a file of `sources`, and launching its kernels.

use std::io::Write;
use std::path::{Path, PathBuf};
use warpdiff_cpu as cpu;
use warpdiff_cxx::sources;
use warpdiff_hal::arena::Arena;
use warpdiff_hal::{
    Buffer, Build, Cache, Fault, Module, PackedArg, PackedLaunch, Program, Role, RunOptions, Side,
    Unit,
};
use warpdiff_numerics::{Dtype, Tolerance};

/// The length of both buffers.
pub const N: usize = 1001;

/// A file whose kernels are each `NAME(const float* x, float* y, int n)`.
pub struct Kernels {
    pub text: String,
    pub names: Vec<String>,
    pub warnings: Vec<String>,
    program: Box<dyn Program>,
}

/// What a launch did.
pub struct LaunchOutput {
    pub y: Vec<f32>,
    /// The findings, and then the fault that ended it, if one did.
    pub faults: Vec<Fault>,
}

/// The kernel that this line of a source declares.
pub fn declared(line: &str) -> Option<&str> {
    Some(line.strip_prefix("KERNEL(")?.split_once(')')?.0)
}

/// Without the compiler, the test says that it is skipped, or fails if
/// `WARPDIFF_REQUIRE_TOOLCHAINS` is 1.
pub fn build(
    source: PathBuf,
    kernels: Vec<String>,
    compiler: &str,
    side: Side,
) -> Option<Result<Module, Fault>> {
    let toolchain = cpu::toolchain_with(side, compiler).inspect_err(|why| {
        assert!(std::env::var("WARPDIFF_REQUIRE_TOOLCHAINS").as_deref() != Ok("1"), "{why}");
        // The test harness captures `eprintln!`, but not the stream itself.
        let mut stream = std::io::stderr();
        writeln!(stream, "skipped {} with {compiler}: {why}", source.display()).unwrap();
    });
    let toolchain = toolchain.ok()?;
    let build = Build {
        source,
        include: Vec::new(),
        defines: Default::default(),
        flags: Vec::new(),
        compiler: None,
        compat: true,
        kernels,
        ..Build::default()
    };
    let sources = sources::gather(&build.source, &build.include, &build.defines).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let cache = Cache::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    let unit = Unit { build: &build, sources: &sources, scratch: scratch.path(), cache: &cache };
    Some(toolchain.compile(&unit))
}

impl Kernels {
    /// `None` without the compiler.
    pub fn compile(file: &str, compiler: &str, side: Side) -> Option<Self> {
        let source = Path::new("tests/cpu/sources").join(file).canonicalize().unwrap();
        let text = std::fs::read_to_string(&source).unwrap();
        let names: Vec<_> = text.lines().filter_map(declared).map(str::to_owned).collect();
        let module =
            build(source, names.clone(), compiler, side)?.unwrap_or_else(|fault| panic!("{fault}"));
        assert!(module.warnings.iter().all(|it| it.contains("stand-in")), "{:?}", module.warnings);
        let program = cpu::device(side).unwrap().load(&module).unwrap();
        Some(Self { text, names, warnings: module.warnings, program })
    }

    /// Launches blocks of 128 threads and 512 bytes of dynamic shared memory, with `x[i] = i`.
    pub fn run(&mut self, name: &str, blocks: u32, options: &RunOptions) -> LaunchOutput {
        let buffer = |name: &str, role| Buffer {
            name: name.to_owned(),
            role,
            dtype: Dtype::F32,
            shape: vec![N],
            tolerance: Tolerance::default(),
            symbol: None,
        };
        let mut arena = Arena::new(&[buffer("x", Role::In), buffer("y", Role::Out)]).unwrap();
        let x: Vec<_> = (0..N).flat_map(|i| (i as f32).to_le_bytes()).collect();
        arena.reset(&[Some(&x), None], options.poison);
        let pointer = |index: usize| PackedArg {
            bytes: arena.regions()[index].bytes.start.to_le_bytes().to_vec(),
            pointers: vec![0],
        };
        let n = PackedArg { bytes: (N as i32).to_le_bytes().to_vec(), pointers: Vec::new() };
        let launch = PackedLaunch {
            kernel: self.names.iter().position(|known| known == name).unwrap(),
            grid: [blocks, 1, 1],
            block: [128, 1, 1],
            shared: 512,
            args: vec![pointer(0), pointer(1), n],
        };
        let faults = self.program.run(&mut arena, &[launch], options).unwrap_or_else(|fault| {
            self.program.findings_before_failure().into_iter().chain([fault]).collect()
        });
        let y = arena.buffer(1).as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        LaunchOutput { y: y.collect(), faults }
    }
}
