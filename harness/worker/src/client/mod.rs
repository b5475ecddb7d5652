//! Backends as the commands use them: pools of workers behind a few blocking calls.

mod batch;
mod compiler;
mod direct;
mod greeting;
mod launcher;
mod pool;
mod process;
mod program;
mod remote;
mod resident;
mod stderr;
mod together;
mod triton;
mod worker;

pub use compiler::Compiler;
pub use launcher::Launcher;
pub(crate) use process::describe_signal;
pub use remote::relay;
pub use stderr::LOG_PREFIX;
pub use together::{Together, Venue};

use crate::protocol::{CaseRequest, Job, Outcome, Reply, Request, Stage};
use crate::{BackendName, BackendSelector, Platform, oracle};
use indexmap::IndexSet;
use pool::{Pool, PooledWorker};
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use warpdiff_cxx::arithmetic::FloatOverrides;
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, DeviceInfo, Fault, Kind, Module, Unavailable};
use warpdiff_numerics::Digest;
use warpdiff_suite::{Target, Test};
use warpdiff_vendors::{BAD_ACCESS_HELP, hip};
use worker::{Lost, Worker};

/// How long a worker may take over anything but the user's own code, whose limit is the spec's.
const PATIENCE: Duration = Duration::from_secs(600);
/// How long a driver or a compiler's library may take to start.
const OPENING: Duration = Duration::from_secs(120);
/// How long the libraries that called functions need may take to load.
const LOADING: Duration = Duration::from_secs(30);

/// Why a test got no further.
#[derive(Debug)]
pub enum Stopped {
    /// Something is wrong with it.
    Fault(Fault),
    /// The user asked to stop.
    Interrupted,
}

impl<T: Into<Fault>> From<T> for Stopped {
    fn from(fault: T) -> Self {
        Self::Fault(fault.into())
    }
}

impl Lost {
    /// The fault for having lost a worker while `subject` ran in it.
    fn blame(self, subject: impl std::fmt::Display) -> Stopped {
        let fault = match self {
            Self::Died { how, last_words, .. } => {
                let summary = format!("{subject} {how}\n{last_words}").trim_end().to_owned();
                match hip::tells_of_a_bad_access(&last_words) {
                    true => Fault::new(Kind::OutOfBounds, summary).help(BAD_ACCESS_HELP),
                    false => Fault::new(Kind::Crash, summary),
                }
            }
            Self::TimedOut(limit) => Fault::new(
                Kind::Timeout,
                format!("{subject} did not finish in {} s", limit.as_secs_f64()),
            ),
            Self::CutOff(why) => Fault::new(Kind::Unavailable, why),
            Self::Interrupted => return Stopped::Interrupted,
        };
        Stopped::Fault(fault.fatal())
    }

    /// A vendor's library that crashed or hung is installed, so `auto` must not fall back to an emulator.
    fn unavailable(self, subject: &str) -> Unavailable {
        let message = match self.blame(subject) {
            Stopped::Fault(fault) => fault.to_string(),
            Stopped::Interrupted => "interrupted".into(),
        };
        Unavailable { message, hardware_present: true }
    }
}

/// A toolchain and a device, ready for use from any number of threads.
pub struct Backend {
    launcher: Arc<Launcher>,
    platform: Platform,
    target: Target,
    device: DeviceInfo,
    compiler: Compiler,
    runners: Pool,
    /// The GPU of each runner, if several share the work.
    gpus: Option<Vec<Platform>>,
    resident: resident::ResidentKernels,
}

impl Backend {
    /// Opens the device, and then the toolchain for its architecture.
    pub fn open(
        launcher: &Arc<Launcher>,
        platform: &Platform,
        variant: Option<&str>,
    ) -> Result<Self, Unavailable> {
        let (runner, mut device) =
            open_device(launcher, platform).map_err(|lost| lost.unavailable("the driver"))??;
        let compiler = Compiler::open(launcher, platform, &device.arch)
            .map_err(|why| Unavailable { hardware_present: !device.emulated, ..why })?;
        let target = Target {
            side: device.side,
            arch: device.arch.clone(),
            warp_size: device.warp_size,
            backend: platform.full_name(),
            variant: variant.map(str::to_owned),
        };
        // A GPU has one worker: a second context is slow to make, and a test that hung the GPU
        // would make another time out.
        let runners =
            if device.emulated { Pool::growing(runner) } else { Pool::fixed(vec![runner]) };
        device.emulated |= launcher.emulated();
        Ok(Self {
            launcher: launcher.clone(),
            platform: platform.clone(),
            target,
            device,
            compiler,
            runners,
            gpus: None,
            resident: Default::default(),
        })
    }

    /// Has the vendor's other GPUs share the work. They must all be one model, so that a result
    /// does not depend on which was free.
    pub fn on_every_gpu(mut self) -> Result<Self, Unavailable> {
        let lost = |lost: Lost| lost.unavailable("the driver");
        let list = |_, pooled: &mut Option<PooledWorker>| {
            let mut worker = pooled.take().ok_or_else(Lost::confused)?.worker;
            match worker.ask(&Request::ListSiblings(self.platform.clone()), OPENING)? {
                Reply::Siblings(gpus) if !gpus.is_empty() => Ok((worker, gpus)),
                _ => Err(Lost::confused()),
            }
        };
        let (first, gpus) = self.runners.lend(None, list).map_err(lost)?;
        let open = |gpu: &Platform| {
            let (worker, device) = open_device(&self.launcher, gpu).map_err(lost)??;
            if self.is_model(&device) {
                return Ok(worker);
            }
            let message = format!(
                "{} is {} and {gpu} is {}, and only GPUs of one model share work\nhelp: give each \
                 its own --backend, or hide some with CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES",
                gpus[0], self.device.name, device.name
            );
            Err(Unavailable { message, hardware_present: true })
        };
        let others: Vec<_> = gpus[1..].par_iter().map(open).collect::<Result<_, _>>()?;
        self.runners = Pool::fixed([first].into_iter().chain(others).collect());
        self.gpus = Some(gpus);
        Ok(self)
    }

    fn is_model(&self, device: &DeviceInfo) -> bool {
        (&device.name, &device.arch) == (&self.device.name, &self.device.arch)
    }

    /// A new worker for one of its devices.
    fn reopen(&self, device: usize) -> Result<Result<PooledWorker, Fault>, Lost> {
        let platform = self.gpus.as_ref().map_or(&self.platform, |gpus| &gpus[device]);
        match open_device(&self.launcher, platform)? {
            Ok((worker, device)) if self.is_model(&device) => {
                Ok(Ok(PooledWorker { worker, job: None }))
            }
            // A scheduler may have given the new connection another node.
            Ok((_, device)) => {
                let (old, new) = (&self.device.name, device.name);
                Err(Lost::CutOff(format!("the device was {old}, and is now {new}")))
            }
            Err(why) => Ok(Err(Fault::new(
                Kind::Crash,
                format!("the device is no longer available: {why}"),
            ))),
        }
    }

    /// Whether the two would do the same work in the same place.
    pub fn is(&self, other: &Self) -> bool {
        (&self.target, &self.gpus, self.launcher.host())
            == (&other.target, &other.gpus, other.launcher.host())
    }

    /// How many devices share its work.
    pub fn devices(&self) -> usize {
        self.gpus.as_ref().map_or(1, Vec::len)
    }

    /// What starts its workers, on whichever host it is.
    pub fn launcher(&self) -> &Arc<Launcher> {
        &self.launcher
    }

    /// The name that selects this backend and no other.
    pub fn name(&self) -> String {
        BackendName {
            selector: BackendSelector::Platform(self.platform.clone()),
            variant: self.target.variant.clone(),
            all: self.gpus.is_some(),
            host: self.launcher.host().map(str::to_owned),
        }
        .to_string()
    }

    /// Its toolchain and device.
    pub fn platform(&self) -> &Platform {
        &self.platform
    }

    /// What a spec needs to know of it.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Its device.
    pub fn device(&self) -> &DeviceInfo {
        &self.device
    }

    /// Its toolchain.
    pub fn compiler(&self) -> &Compiler {
        &self.compiler
    }

    /// The compiler that a test gets here.
    pub fn compiler_for(&self, test: &Test) -> String {
        let build = test.build(&self.target).ok().filter(|_| !self.platform.runs_natively());
        let compiler = self.compiler();
        build.as_ref().map_or(compiler.name(), |build| compiler.name_for(build)).to_owned()
    }

    /// Compiles a test. A spec whose only host function is an oracle needs no C++ compiler
    /// unless `oracle` is set.
    pub fn prepare(&self, test: &Test, oracle: bool) -> Result<Prepared<'_>, Stopped> {
        self.prepare_with(test, oracle, &FloatOverrides::default())
    }

    /// Compiles a test with changes to its arithmetic.
    pub fn prepare_with(
        &self,
        test: &Test,
        oracle: bool,
        overrides: &FloatOverrides,
    ) -> Result<Prepared<'_>, Stopped> {
        self.prepare_built(test, oracle, self.build(test, overrides)?)
    }

    /// Readies a test whose kernels have been compiled, from sources of this digest.
    pub fn prepare_built(
        &self,
        test: &Test,
        oracle: bool,
        (build, source_digest, module): (Build, Digest, Module),
    ) -> Result<Prepared<'_>, Stopped> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);

        let oracle = oracle || self.target.is_oracle();
        let host = test
            .host
            .as_ref()
            .filter(|host| oracle || host.setup.is_some() || host.normalize.is_some());
        let host_library = match host.map(|host| self.compiler.compile_host(host)).transpose() {
            Err(Stopped::Fault(fault)) => {
                return Err(Fault { in_host_function: true, ..fault }.into());
            }
            library => library?,
        };
        let mut test = test.clone();
        if self.launcher.host().is_some() {
            test.carry_files()?;
        }
        let job = Arc::new(Job { test, target: self.target.clone(), module, host_library });
        Ok(Prepared {
            backend: self,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            job,
            build,
            source_digest,
        })
    }

    /// What a test is compiled from, the digest of its sources, and its kernels.
    fn build(
        &self,
        test: &Test,
        overrides: &FloatOverrides,
    ) -> Result<(Build, Digest, Module), Stopped> {
        if self.target.is_oracle() {
            let build = oracle::build(test)?;
            let sources = sources::gather(&build.source, &build.include, &build.defines)?;
            return Ok((build, sources.digest(), Module::default()));
        }
        let mut build = test.build(&self.target)?;
        let mut sources = sources::gather(&build.source, &build.include, &build.defines)?;
        let source_digest = sources.digest();
        let settled =
            |overrides: &FloatOverrides| overrides.settled(self.target.side, &build.flags);
        if settled(overrides) != settled(&FloatOverrides::default()) {
            // Triton has options of its own, and passes over the flags of C++ compilers.
            let only_flags =
                FloatOverrides { flags: overrides.flags.clone(), ..Default::default() };
            if build.is_prebuilt() && !(build.is_triton() && *overrides == only_flags) {
                return Err(build.needs_source("this experiment needs").into());
            } else if build.compiler.as_deref() == Some(Build::HOST_COMPILER) {
                let why = "this experiment needs a compiler of GPU code";
                return Err(Fault::new(Kind::Unsupported, why).into());
            }
        }
        overrides.apply(self.target.side, &mut build, &mut sources);
        let module = self.compiler.compile(&build, sources)?;
        Ok((build, source_digest, module))
    }
}

fn open_device(
    launcher: &Launcher,
    platform: &Platform,
) -> Result<Result<(Worker, DeviceInfo), Unavailable>, Lost> {
    let mut worker = launcher.spawn()?;
    let Reply::Device(device) = worker.ask(&Request::OpenDevice(platform.clone()), OPENING)? else {
        return Err(Lost::confused());
    };
    Ok(device.map(|device| (worker, device)))
}

/// A test that is compiled for a backend.
pub struct Prepared<'a> {
    backend: &'a Backend,
    id: u64,
    job: Arc<Job>,
    /// What was compiled.
    pub build: Build,
    /// Of the source and its headers.
    pub source_digest: Digest,
}

impl Prepared<'_> {
    /// What the compiler made.
    pub fn module(&self) -> &Module {
        &self.job.module
    }

    /// The compiler that made it, and its version.
    pub fn compiler(&self) -> &str {
        self.job.module.compiler.as_deref().unwrap_or(self.backend.compiler().name())
    }

    /// Runs the cases in order, giving `each` the index and outcome of one at a time. A case
    /// that costs its worker, by a crash, a GPU fault or a hang, is the last.
    pub fn run(
        &self,
        cases: &[CaseRequest],
        mut each: impl FnMut(usize, Outcome),
    ) -> Result<(), Stopped> {
        let (mut done, mut stage) = (0, None);
        let is_wanted = !self.backend.platform.is_emulator()
            && cases.iter().any(|case| self.job.is_large(case));
        let kernels = is_wanted.then(|| self.backend.resident_module()).flatten();
        let result = self.backend.runners.lend(Some(self.id), |device, pooled| {
            let worker = match self.load_with(kernels.as_ref(), device, pooled)? {
                Ok(worker) => worker,
                Err(fault) => return Ok(Err(fault)),
            };
            worker.send(&Request::Run(cases.to_vec()))?;
            stage = Some(Stage::Harness);
            while done < cases.len() {
                match worker.receive(self.patience(stage.unwrap_or(Stage::Harness)))? {
                    Reply::Entering(next) => stage = Some(next),
                    Reply::Case(outcome) => {
                        let fatal = outcome.is_fatal();
                        each(done, outcome);
                        (done, stage) = (done + 1, Some(Stage::Harness));
                        if fatal {
                            *pooled = None;
                            break;
                        }
                    }
                    _ => return Err(Lost::confused()),
                }
            }
            Ok(Ok(()))
        });
        match (result, stage) {
            (Ok(loaded), _) => Ok(loaded?),
            (Err(lost), None) | (Err(lost @ Lost::CutOff(_)), _) => {
                Err(lost.blame("loading the module"))
            }
            (Err(lost), Some(stage)) => match lost.blame(self.subject(stage)) {
                Stopped::Fault(mut fault) => {
                    if fault.kind == Kind::Timeout {
                        fault = fault.help("if it is only slow, raise `timeout` in the spec");
                    }
                    // A crash in `normalize` may come from what the kernel wrote.
                    fault.in_host_function = matches!(stage, Stage::Setup | Stage::Oracle);
                    each(done, fault.into());
                    Ok(())
                }
                interrupted => Err(interrupted),
            },
        }
    }

    /// Whose code a worker is in.
    fn subject(&self, stage: Stage) -> String {
        let names = self.job.module.calls.iter().map(|call| format!("`{}`", call.function));
        match Vec::from_iter(IndexSet::<_>::from_iter(names)) {
            names if stage == Stage::Kernel && !names.is_empty() => names.join(" or "),
            _ => stage.to_string(),
        }
    }

    /// How long a worker may stay in a stage.
    fn patience(&self, stage: Stage) -> Duration {
        if stage == Stage::Harness { PATIENCE } else { self.job.test.timeout }
    }

    /// Puts into `pooled` a worker that has this job loaded.
    fn load<'s>(
        &self,
        device: usize,
        pooled: &'s mut Option<PooledWorker>,
    ) -> Result<Result<&'s mut Worker, Fault>, Lost> {
        let platform = &self.backend.platform;
        // A kernel on `cpu` can corrupt its worker, so another test gets a new one. Any emulator's
        // rival may have been such a kernel. Called functions share a worker with no other test.
        let tainted = |pooled: &PooledWorker| {
            let had_rivals = platform.is_emulator() && !pooled.worker.rivals.is_empty();
            let has_calls = pooled.worker.has_calls || self.job.has_calls();
            (platform.runs_natively() || had_rivals || has_calls)
                && pooled.job.is_some_and(|job| job != self.id)
        };
        let mut taken = match pooled.take().filter(|pooled| !tainted(pooled)) {
            Some(taken) => taken,
            None => match self.backend.reopen(device)? {
                Ok(taken) => taken,
                Err(fault) => return Ok(Err(fault)),
            },
        };
        if taken.job != Some(self.id) {
            taken.worker.rivals.clear();
            taken.worker.has_calls = self.job.has_calls();
            // Loading called functions runs the user's initialisers.
            let patience =
                if self.job.has_calls() { self.job.test.timeout + LOADING } else { PATIENCE };
            let Reply::Loaded(loaded) =
                taken.worker.ask(&Request::Load(self.job.clone()), patience)?
            else {
                return Err(Lost::confused());
            };
            if let Err(fault) = loaded {
                return Ok(Err(fault));
            }
            taken.job = Some(self.id);
        }
        Ok(Ok(&mut pooled.insert(taken).worker))
    }
}
