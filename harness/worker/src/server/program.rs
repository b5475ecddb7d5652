//! Building a whole program, and running it as a child whose calls are served here.

use super::compile::cached;
use crate::Platform;
use crate::protocol::{self, ProgramOutcome, ProgramRun, Reply, Stage};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use warpdiff_cxx::inputs::{Compiled, Inputs};
use warpdiff_cxx::machine;
use warpdiff_hal::{
    Architecture, Build, Cache, Fault, Kind, Marks, Module, RunOptions, Side, Sources,
};
use warpdiff_runtime::child::{self, Ending, Gpu, Program, Ran};
use warpdiff_runtime::record::{LaunchStart, Record, Recorder};
use warpdiff_runtime::types::Types;
use warpdiff_runtime::{Departed, Outcome, Runtime, Shim, Watcher, context};
use warpdiff_vendors::whole::{Compiler, Output, Request, Target};

/// The program's file, as a module's image.
pub fn build(
    (platform, arch): (&Platform, &str),
    build: &Build,
    sources: &[Sources],
    cache: &Cache,
) -> Result<Module, Fault> {
    let (side, simulated) = (side(platform), platform.is_simulator());
    let compiler = Compiler::find(Target { side, arch, simulated }, build.compiler.as_deref())?;
    let runtime = match simulated {
        true => Shim::build(cache)?.libraries(side, compiler.runtime_major()),
        false => Vec::new(),
    };
    cached(cache, &("program", compiler.fingerprint(), &runtime, build, sources), |scratch| {
        let output = Output::Program;
        let request = Request { build, sources, output, runtime: &runtime, scratch, cache };
        let mut module = compiler.build(&request)?;
        let (reads, mut all) = (&std::mem::take(&mut module.reads), Inputs::default());
        for sources in sources {
            let compiled =
                Compiled { sources, defines: &build.defines, flags: &build.flags, reads };
            let Inputs { paths, incomplete } = Inputs::find(&compiled);
            all.paths.extend(paths);
            all.incomplete |= incomplete;
        }
        Ok((module, all))
    })
}

/// Runs it to its end. `replies` hears when it starts, and of each simulated launch.
pub fn run(
    platform: &Platform,
    run: ProgramRun,
    replies: &File,
    cache: &Cache,
) -> Result<ProgramOutcome, Fault> {
    let shim = Shim::build(cache)?;
    let unwritable = |error| machine::fault("write the program to a file", error);
    let folder = tempfile::tempdir().map_err(unwritable)?;
    let mut argv = run.command.clone();
    if let Some((built, name)) = run.built.as_ref().zip(argv.first_mut()) {
        *name = folder.path().join(&name).into();
        let file = File::options().write(true).create_new(true).mode(0o700).open(name);
        file.and_then(|mut file| file.write_all(&built.image)).map_err(unwritable)?;
    }
    let mut env = vec![
        ("WARPDIFF_BACKEND".into(), platform.to_string().into()),
        ("WARPDIFF_SIDE".into(), side(platform).name().into()),
    ];
    env.extend(visible_gpu(platform).map(|(name, value)| (name.into(), value.into())));
    let (stdin, timeout) = (run.stdin.to_vec(), run.timeout);
    let program = Program { argv, folder: PathBuf::from("."), env, stdin, timeout };
    // A failed write shows again with the answer.
    _ = protocol::send(&mut &*replies, &Reply::Entering(Stage::Kernel));
    match platform {
        Platform::Sim(architecture) => simulate(*architecture, (&shim, &program), &run, replies),
        _ => watch(side(platform), (&shim, &program), &run),
    }
}

fn simulate(
    architecture: Architecture,
    (shim, program): (&Shim, &Program),
    run: &ProgramRun,
    replies: &File,
) -> Result<ProgramOutcome, Fault> {
    let probes = run.built.as_ref().map_or(0, |built| built.probes.len());
    let marks = (probes > 0).then(|| Marks::new(probes));
    let mut start = || {
        let context = context::simulated(architecture);
        let mut runtime = Runtime::new(context?);
        let ProgramRun { sanitize, schedule, .. } = *run;
        let marks = marks.clone();
        runtime.configure(&RunOptions { sanitize, schedule, marks, ..RunOptions::default() });
        let mut replies = replies.try_clone().map_err(|error| machine::fault("answer", error))?;
        let announce = move |launch: Option<&LaunchStart>| {
            let launch = launch.map(|it| (warpdiff_image::readable(it.lowered), it.place.clone()));
            _ = protocol::send(&mut replies, &Reply::Launching(launch));
        };
        runtime.record(Recorder::new(run.traces).announcing(Box::new(announce)));
        Ok(runtime)
    };
    let ran = child::run(shim, program, Gpu::Emulated(architecture.side()), &mut start)?;
    // `_exit` leaves work in the queue, which could still fail a program that seems to have passed.
    let seems_well = ran.ending == Ending::Exited(0) && ran.fault.is_none();
    let outcome = outcome(program, ran, |mut runtime| {
        let found = if seems_well { runtime.finish(&mut Departed) } else { runtime.take_outcome() };
        (runtime.take_record().unwrap_or_default(), found)
    });
    Ok(ProgramOutcome { reached: marks.iter().flat_map(Marks::reached).collect(), ..outcome })
}

fn watch(
    side: Side,
    (shim, program): (&Shim, &Program),
    run: &ProgramRun,
) -> Result<ProgramOutcome, Fault> {
    let ran = child::run(shim, program, Gpu::Real(side), &mut || Ok(Watcher::new(run.traces)))?;
    Ok(outcome(program, ran, Watcher::finish))
}

/// `finish` gives one process's record, and what its handler found.
fn outcome<H>(
    program: &Program,
    ran: Ran<H>,
    finish: impl Fn(H) -> (Record, Outcome),
) -> ProgramOutcome {
    let Ran { ending, output, fault, handlers, files } = ran;
    let mut outcome = ProgramOutcome { output, ..ProgramOutcome::default() };
    for (handler, file) in handlers.into_iter().zip(files) {
        let (record, found) = finish(handler);
        outcome.faults.extend(found.findings.into_iter().chain(found.failure));
        outcome.warnings.extend(found.warnings.iter().map(Fault::to_string));
        outcome.approximations.extend(found.approximations);
        outcome.types.append(Types::of(&record, &fs::read(file).unwrap_or_default()));
        outcome.record.append(record);
    }
    let died = |how| Some(Fault::new(Kind::Crash, format!("the program {how}")));
    outcome.ending = match ending {
        Ending::Exited(0) => None,
        _ if fault.is_some() => None,
        Ending::Exited(status) => died(format!("ended with the status {status}")),
        Ending::Signalled(signal) => {
            died(format!("died of {}", crate::client::describe_signal(signal)))
        }
        Ending::TimedOut => Some(protocol::out_of_time(program.timeout)),
        Ending::Stopped => died("was stopped".into()),
    };
    outcome.faults.extend(fault.filter(|fault| !outcome.faults.contains(fault)));
    outcome
}

fn side(platform: &Platform) -> Side {
    match platform {
        Platform::Cuda(_) | Platform::Oracle => Side::Cuda,
        Platform::Hip(_) | Platform::NarrowCpu => Side::Hip,
        Platform::Cpu(side) => *side,
        Platform::Sim(architecture) => architecture.side(),
    }
}

/// The variable that makes the backend's GPU the program's only one, where a number chooses it.
fn visible_gpu(platform: &Platform) -> Option<(&'static str, String)> {
    let (name, ordinal) = match *platform {
        Platform::Cuda(ordinal) => ("CUDA_VISIBLE_DEVICES", ordinal?),
        Platform::Hip(ordinal) => ("HIP_VISIBLE_DEVICES", ordinal?),
        _ => return None,
    };
    let visible = std::env::var(name).unwrap_or_default();
    let listed = visible.split(',').filter(|gpu| !gpu.is_empty()).nth(ordinal as usize);
    Some((name, listed.map_or_else(|| ordinal.to_string(), str::to_owned)))
}
