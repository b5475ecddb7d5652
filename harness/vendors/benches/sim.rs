//! How fast each emulator runs the suite's tiled GEMM and its GEMM on the matrix units, on one core.
//!
//! `cargo bench -p warpdiff-vendors --bench sim`, from a checkout; a backend whose compiler is absent is left
//! out.

use std::error::Error;
use std::path::Path;
use warpdiff_cxx::sources;
use warpdiff_hal::arena::{Arena, Poison};
use warpdiff_hal::{
    Architecture, Buffer, Build, Cache, Device, Module, PackedArg, PackedLaunch, Role, RunOptions,
    Side, Toolchain, Unit,
};
use warpdiff_numerics::{Dtype, Tolerance};
use warpdiff_vendors::sim;

/// Each side of each matrix.
const SIZE: u32 = 256;
const RUNS: usize = 15;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// A kernel of the suite. A block computes a 32 × 32 tile of C.
struct Gemm {
    name: &'static str,
    /// The type of A and B.
    factors: Dtype,
    /// The block, for this many lanes in a warp.
    block: fn(u32) -> [u32; 3],
    /// The arguments after A, B and C: m, n, k and any beta.
    scalars: &'static [u32],
}

const GEMMS: [Gemm; 2] = [
    Gemm {
        name: "gemm",
        factors: Dtype::F32,
        block: |_| [8, 8, 1],
        scalars: &[SIZE, SIZE, SIZE, 0],
    },
    Gemm {
        name: "gemm_mma",
        factors: Dtype::F16,
        block: |lanes| [4 * lanes, 1, 1],
        scalars: &[SIZE; 3],
    },
];

fn main() -> Outcome<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    println!("Milliseconds, and millions of lane-instructions a second");
    for gemm in &GEMMS {
        println!("\n{:12}{:>20}{:>20}", gemm.name, "sanitizers off", "on");
        for arch in Architecture::simulators() {
            let name = format!("sim:{arch}");
            match sim::toolchain(arch) {
                Ok(toolchain) => {
                    measure(gemm, &name, arch.lanes, &*toolchain, &*sim::device(arch)?)?
                }
                Err(_) => println!("{name:12}has no compiler here"),
            }
        }
        let toolchain = warpdiff_cpu::toolchain(Side::Cuda)?;
        measure(gemm, "cpu", 32, &*toolchain, &*warpdiff_cpu::device(Side::Cuda)?)?;
    }
    Ok(())
}

/// Prints the best of some runs with the sanitizers off, and on.
fn measure(
    gemm: &Gemm,
    name: &str,
    lanes: u32,
    toolchain: &dyn Toolchain,
    device: &dyn Device,
) -> Outcome<()> {
    let mut program = device.load(&compile(gemm.name, toolchain)?)?;
    let matrices = [
        matrix("a", Role::In, gemm.factors),
        matrix("b", Role::In, gemm.factors),
        matrix("c", Role::Inout, Dtype::F32),
    ];
    let mut arena = Arena::new(&matrices)?;
    let launches = [launch(gemm, lanes, &arena)];
    let ones = matrices.each_ref().map(|matrix| filled(matrix.dtype, 1));

    print!("{name:12}");
    for sanitize in [false, true] {
        let (options, mut best) = (RunOptions { sanitize, ..RunOptions::default() }, f64::INFINITY);
        for _ in 0..RUNS {
            arena.reset(&ones.each_ref().map(|bytes| Some(&bytes[..])), Poison::Nan);
            let start = processor_seconds();
            let findings = program.run(&mut arena, &launches, &options)?;
            best = best.min(processor_seconds() - start);
            assert!(findings.is_empty(), "{findings:?}");
            assert!(arena.buffer(2) == filled(Dtype::F32, SIZE), "{name} gave a wrong product");
        }
        let rate = program.lane_instructions().map(|count| count as f64 / best / 1e6);
        print!("{:12.1}{:>8}", best * 1e3, rate.map_or(String::new(), |rate| format!("{rate:.0}")));
    }
    println!();
    Ok(())
}

fn matrix(name: &str, role: Role, dtype: Dtype) -> Buffer {
    Buffer {
        name: name.to_owned(),
        role,
        dtype,
        shape: vec![SIZE as usize; 2],
        tolerance: Tolerance::default(),
        symbol: None,
    }
}

/// The bytes of a matrix whose elements all have this value.
fn filled(dtype: Dtype, value: u32) -> Vec<u8> {
    dtype.encode(value.into()).to_le_bytes()[..dtype.size()].repeat((SIZE * SIZE) as usize)
}

fn launch(gemm: &Gemm, lanes: u32, arena: &Arena) -> PackedLaunch {
    let pointers = arena.regions().iter().map(|region| PackedArg {
        bytes: (region.bytes.start as u64).to_le_bytes().into(),
        pointers: vec![0],
    });
    let scalar =
        |value: &u32| PackedArg { bytes: value.to_le_bytes().into(), pointers: Vec::new() };
    let args = pointers.chain(gemm.scalars.iter().map(scalar)).collect();
    let (grid, block) = ([SIZE / 32, SIZE / 32, 1], (gemm.block)(lanes));
    PackedLaunch { kernel: 0, grid, block, shared: 0, args }
}

fn compile(kernel: &str, toolchain: &dyn Toolchain) -> Outcome<Module> {
    // cargo starts a benchmark in its package's folder.
    let kernels = Path::new("../../kernels").canonicalize()?;
    let build = Build {
        source: kernels.join(format!("{kernel}.cu")),
        include: vec![kernels.join("include")],
        defines: Default::default(),
        flags: Vec::new(),
        compiler: None,
        compat: true,
        kernels: vec![kernel.into()],
        ..Build::default()
    };
    let (sources, scratch) =
        (sources::gather(&build.source, &build.include, &build.defines)?, tempfile::tempdir()?);
    let cache = Cache::new(scratch.path().join("cache"));
    let unit = Unit { build: &build, sources: &sources, scratch: scratch.path(), cache: &cache };
    Ok(toolchain.compile(&unit)?)
}

/// Unlike the wall clock, it does not count what else the machine is doing.
fn processor_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
