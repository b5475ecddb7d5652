//! The worker process: the only place where compilers, kernels and host functions run.

mod batch;
mod bulk;
mod call;
mod case;
mod checks;
mod compile;
mod coverage;
mod direct;
mod host;
mod program;
mod resident;
mod stdio;
mod together;
mod trace;
mod trial;
mod triton;

use crate::Platform;
use crate::protocol::{self, GREETING, Reply, Request};
use batch::Batcher;
use case::LoadedJob;
use direct::Direct;
use resident::alone;
use std::io::{self, BufReader, Write};
use std::sync::mpsc;
use std::time::Duration;
use triton::{TritonRunner, WithTriton};
use warpdiff_hal::{Cache, Device, Fault, Kind, Toolchain};
use warpdiff_numerics::memory::Pages;
use warpdiff_resident::Resident;

/// How long a worker with nothing to do keeps the last case's memory for the next.
const IDLE: Duration = Duration::from_secs(3);

/// Serves requests on stdin until it closes, and then ends the process.
pub fn serve() -> io::Result<()> {
    let stdio::Streams { requests, mut replies, mut printed } = stdio::take_over()?;
    replies.write_all(GREETING.as_bytes())?;

    // Read on another thread, so that losing the parent ends even a worker whose kernel hangs.
    let (sender, receiver) = mpsc::channel::<Request>();
    std::thread::spawn(move || {
        let mut requests = BufReader::new(requests);
        while protocol::receive(&mut requests).is_ok_and(|request| sender.send(request).is_ok()) {}
        stdio::exit_with_children();
    });

    let cache =
        Cache::new(Cache::default_root().unwrap_or_else(|| std::env::temp_dir().join("cache")));
    let mut toolchain: Option<Box<dyn Toolchain>> = None;
    // What the toolchain or the device was opened for.
    let (mut opened_platform, mut opened_arch) = (Platform::Oracle, String::new());
    let mut device: Option<Box<dyn Device>> = None;
    let mut loaded: Option<LoadedJob> = None;
    let mut direct: Option<Direct> = None;
    let mut rivals: Vec<LoadedJob> = Vec::new();
    let mut resident: Option<Resident> = None;
    let mut triton = TritonRunner::default();
    let mut spare_arenas = Vec::new();
    let out_of_order =
        || Fault::new(Kind::Crash, "the worker was asked for things out of order").fatal();
    while let Some(request) = next_request(&receiver) {
        let reply = match request {
            Request::OpenToolchain { platform, arch, is_optional } => {
                (opened_platform, opened_arch) = (platform.clone(), arch.clone());
                let opened = WithTriton::open(platform, arch, is_optional);
                Reply::Toolchain(opened.map(|opened| toolchain.insert(Box::new(opened)).name()))
            }
            Request::Compile { build, sources } if !build.calls.is_empty() => {
                let (platform, arch, cache) = (&opened_platform, &*opened_arch, &cache);
                Reply::Module(toolchain.as_deref().ok_or_else(out_of_order).and_then(|toolchain| {
                    call::build::Tools { platform, arch, toolchain, cache }.module(&build, &sources)
                }))
            }
            Request::Compile { build, sources } => Reply::Module(
                toolchain
                    .as_deref()
                    .ok_or_else(out_of_order)
                    .and_then(|toolchain| compile::module(toolchain, &build, &sources, &cache)),
            ),
            Request::CompileHost { host, sources } => {
                Reply::HostLibrary(compile::host_library(&host, &sources, &cache).map(Into::into))
            }
            Request::BuildProgram { platform, arch, build, sources } => {
                Reply::Module(program::build((&platform, &arch), &build, &sources, &cache))
            }
            Request::RunProgram(platform, run) => {
                Reply::Program(program::run(&platform, run, &replies, &cache).map(Box::new))
            }
            Request::OpenDevice(platform) => {
                opened_platform = platform.clone();
                Reply::Device(platform.device().map(|opened| device.insert(opened).info().clone()))
            }
            Request::ListSiblings(platform) => Reply::Siblings(platform.siblings()),
            Request::Load(job) => {
                (loaded, direct, rivals) = (None, None, Vec::new());
                let result = device
                    .as_deref()
                    .ok_or_else(out_of_order)
                    .and_then(|device| LoadedJob::new(&opened_platform, device, job, &cache));
                Reply::Loaded(result.map(|job| loaded = Some(job)))
            }
            Request::LoadDirect(module) => {
                (loaded, direct, rivals) = (None, None, Vec::new());
                let device = device.as_deref().ok_or_else(out_of_order);
                let result = device.and_then(|device| Direct::load(device, module));
                Reply::Loaded(result.map(|module| direct = Some(module)))
            }
            Request::RunDirect(run) => {
                let ready = direct.as_mut().zip(device.as_deref()).ok_or_else(out_of_order);
                Reply::Direct(
                    ready.and_then(|(direct, device)| direct.run(device, &run, &mut printed)),
                )
            }
            Request::RunTriton(run) => Reply::Triton(match device.as_deref() {
                Some(device) => triton.run(device, &run, &mut printed),
                None => out_of_order().into(),
            }),
            Request::IsSubstituted(platform) => Reply::IsSubstituted(platform.is_substituted()),
            Request::OpenResident(module) => {
                let device = device.as_deref().ok_or_else(out_of_order);
                let opened = device.and_then(|device| Resident::open(device, &module));
                Reply::Loaded(opened.map(|opened| resident = Some(opened)))
            }
            Request::LoadRivals(jobs) => {
                let load = |(platform, job): (Platform, _)| {
                    let own = platform.is_emulator().then(|| platform.device()).transpose()?;
                    let device = own.as_deref().or(device.as_deref()).ok_or_else(out_of_order)?;
                    LoadedJob::new(&platform, device, job, &cache)
                };
                Reply::Loaded(
                    jobs.into_iter().map(load).collect::<Result<_, _>>().map(|all| rivals = all),
                )
            }
            Request::RunTogether(cases, asked) => Reply::BatchEnded(
                resident.as_mut().zip(loaded.as_mut()).and_then(|(resident, loaded)| {
                    let mut builds = Vec::from_iter([loaded].into_iter().chain(&mut rivals));
                    let mut has_printed = || !printed.take().is_empty();
                    let mut answer =
                        |batch| drop(bulk::send(&mut replies, &Reply::Compared(batch)));
                    resident::together::run(
                        resident,
                        &mut builds,
                        (&cases, asked),
                        &mut has_printed,
                        &mut answer,
                    )
                }),
            ),
            Request::RunTogetherOnHost(cases, asked) => {
                let mut builds = Vec::from_iter(loaded.iter_mut().chain(&mut rivals));
                // A failed write shows again just below.
                let mut send = |reply| drop(protocol::send(&mut replies, &reply));
                Reply::BatchEnded(together::run(
                    &mut builds,
                    (&cases, asked),
                    &mut printed,
                    &mut send,
                ))
            }
            Request::RunBatched(cases) => Reply::BatchEnded(loaded.as_mut().and_then(|loaded| {
                let batcher = Batcher { job: &loaded.job, device: &loaded.device };
                let mut has_printed = || !printed.take().is_empty();
                // A failed write shows again just below.
                let mut answer = |batch| drop(bulk::send(&mut replies, &Reply::Batch(batch)));
                let (program, spare) = (&mut *loaded.program, &mut spare_arenas);
                batcher.run(program, &cases, spare, &mut has_printed, &mut answer)
            })),
            Request::Run(cases) => {
                for case in cases {
                    // A failed write shows again just below.
                    let mut enter =
                        |stage| drop(protocol::send(&mut replies, &Reply::Entering(stage)));
                    let outcome = match &mut loaded {
                        Some(loaded) => {
                            alone::run(resident.as_mut(), loaded, &case, &mut enter, &mut printed)
                        }
                        None => out_of_order().into(),
                    };
                    let fatal = outcome.is_fatal();
                    bulk::send(&mut replies, &Reply::Case(outcome))?;
                    if fatal {
                        break;
                    }
                }
                continue;
            }
        };
        protocol::send(&mut replies, &reply)?;
    }
    Ok(())
}

fn next_request(requests: &mpsc::Receiver<Request>) -> Option<Request> {
    requests.recv_timeout(IDLE).ok().or_else(|| {
        Pages::release_spare();
        requests.recv().ok()
    })
}
