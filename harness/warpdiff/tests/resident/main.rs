//! The kernels that keep cases on a GPU, held to the host's code bit for bit: on a real GPU, and
//! through the `hip` backend over the simulator.

mod cases;
#[path = "../stand_in/mod.rs"]
mod stand_in;

use cases::Effort;
use std::io::Write;
use std::process::Command;
use warpdiff_hal::{Cache, Device, Module, Side, Toolchain, Unavailable, Unit};
use warpdiff_resident::Resident;
use warpdiff_vendors::{cuda, hip};

fn compile(toolchain: &dyn Toolchain, side: Side) -> Module {
    let (scratch, (build, sources)) = (tempfile::tempdir().unwrap(), warpdiff_resident::unit(side));
    let cache = Cache::new(scratch.path().join("cache"));
    let unit = Unit { build: &build, sources: &sources, scratch: scratch.path(), cache: &cache };
    toolchain.compile(&unit).unwrap_or_else(|fault| panic!("{fault}"))
}

fn open(device: &dyn Device, toolchain: &dyn Toolchain) -> Resident {
    Resident::open(device, &compile(toolchain, device.info().side))
        .unwrap_or_else(|fault| panic!("{fault}"))
}

fn skip(why: &Unavailable) {
    assert!(std::env::var("WARPDIFF_REQUIRE_TOOLCHAINS").as_deref() != Ok("1"), "{why}");
    // The test harness captures `eprintln!`, but not the stream itself.
    let (mut stream, thread) = (std::io::stderr(), std::thread::current());
    writeln!(stream, "skipped {}: its compiler is absent", thread.name().unwrap()).unwrap();
}

#[test]
fn the_kernels_compile_for_old_and_new_nvidia_gpus() {
    for arch in ["sm_75", "sm_120"] {
        let Ok(toolchain) = cuda::toolchain(arch).inspect_err(skip) else { return };
        let threads: Vec<_> = compile(&*toolchain, Side::Cuda)
            .kernels
            .iter()
            .map(|kernel| kernel.max_threads)
            .collect();
        assert_eq!(threads, [256, 256, 256, 256, 512, 256].map(Some));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_gives_the_hosts_bits() {
    let device = cuda::device(0).or_else(|_| hip::device(0)).unwrap();
    let arch = &device.info().arch;
    let toolchain =
        if arch.starts_with("sm_") { cuda::toolchain(arch) } else { hip::toolchain(arch) };
    let shapes: &[&[usize]] = &[
        &[],
        &[0],
        &[33],
        &[70, 3],
        &[2, 3, 67],
        &[5, 4099],
        &[65_536],
        &[65_537],
        &[3, 1, 44_001],
        &[9001, 31],
        &[2, 1, 2, 1, 2, 1, 2, 35],
    ];
    cases::hold(&mut open(&*device, &*toolchain.unwrap()), &Effort { shapes, rounds: 0..10 });
}

/// The runtime is chosen by a variable, so the test runs itself again with that set.
fn through_the_stand_in(arch: &str, effort: &Effort) {
    const GPUS: &str = "HIP_STANDIN_GPUS";
    let (program, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let name = thread.name().unwrap();
    match hip::toolchain(arch) {
        Err(why) => skip(&why),
        Ok(toolchain) if std::env::var_os(GPUS).is_some() => {
            cases::hold(&mut open(&*hip::device(0).unwrap(), &*toolchain), effort);
        }
        Ok(_) => {
            let mut again = Command::new(program);
            again.args(["--exact", name]).env(GPUS, arch);
            let ran = stand_in::use_stand_in(&mut again).output().unwrap();
            let said = String::from_utf8_lossy(&ran.stdout);
            assert!(
                ran.status.success() && said.contains("1 passed"),
                "{said}{}",
                String::from_utf8_lossy(&ran.stderr)
            );
        }
    }
}

#[test]
fn a_simulated_gpu_of_64_lanes_gives_the_hosts_bits() {
    let shapes: &[&[usize]] = &[&[], &[0], &[33], &[70, 3], &[2, 3, 67], &[2, 1100], &[5, 41]];
    through_the_stand_in("gfx942", &Effort { shapes, rounds: 0..2 });
}

#[test]
fn a_simulated_gpu_of_32_lanes_gives_the_hosts_bits() {
    let shapes: &[&[usize]] = &[&[1], &[37, 2], &[3, 70], &[1057], &[2, 33, 2]];
    through_the_stand_in("gfx1100", &Effort { shapes, rounds: 2..3 });
}
