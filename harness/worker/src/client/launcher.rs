//! Where workers come from: this machine, or one of the project's `[hosts]`.

use super::process::{ChildKind, Process};
use super::remote::Remote;
use super::worker::{Lost, Worker};
use indexmap::IndexMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use warpdiff_hal::Cache;
use warpdiff_hal::Unavailable;
use warpdiff_suite::Project;

/// Starts workers, and holds what they share.
#[derive(Clone)]
pub struct Launcher {
    program: PathBuf,
    cache: PathBuf,
    hosts: IndexMap<String, Arc<Remote>>,
    /// Where this one's workers run, if not here.
    remote: Option<Arc<Remote>>,
    /// The workers' `TMPDIR`, so that a killed one leaves no litter.
    scratch: Arc<tempfile::TempDir>,
    interrupted: Arc<AtomicBool>,
    pub(super) are_compilers_optional: bool,
}

impl Launcher {
    /// Workers will be `program worker`. Once `interrupted` is set, every wait for one ends.
    pub fn new(program: PathBuf, interrupted: Arc<AtomicBool>) -> io::Result<Self> {
        let scratch = Arc::new(tempfile::Builder::new().prefix("warpdiff-").tempdir()?);
        let writable = |root: &PathBuf| {
            std::fs::create_dir_all(root).and_then(|()| tempfile::tempfile_in(root)).is_ok()
        };
        let cache =
            Cache::default_root().and_then(|root| std::path::absolute(root).ok()).filter(writable);
        let cache = cache.unwrap_or_else(|| scratch.path().join("cache"));
        Ok(Self {
            program,
            cache,
            hosts: IndexMap::new(),
            remote: None,
            scratch,
            interrupted,
            are_compilers_optional: false,
        })
    }

    /// Has the workers keep the compile cache in this folder.
    pub fn with_cache(self, cache: PathBuf) -> Self {
        Self { cache, ..self }
    }

    /// Lets a backend open without its vendor's compilers, which Triton's kernels do not need.
    pub fn with_optional_compilers(self) -> Self {
        Self { are_compilers_optional: true, ..self }
    }

    /// Takes in the project's hosts. None is reached until it is asked for.
    pub fn with_hosts(mut self, project: &Project) -> Self {
        for (name, host) in &project.hosts {
            let remote = Remote::new(name, host, &project.root, self.interrupted.clone());
            self.hosts.insert(name.clone(), Arc::new(remote));
        }
        self
    }

    /// The names of the project's hosts.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.hosts.keys().map(String::as_str)
    }

    /// A launcher for the host of that name, if the project has one.
    pub fn on(&self, host: &str) -> Option<Arc<Self>> {
        let remote = Some(self.hosts.get(host)?.clone());
        Some(Arc::new(Self { remote, ..self.clone() }))
    }

    /// Reaches the host, if this is a host's launcher. An error says why it can't be.
    pub fn connect(&self) -> Result<(), Unavailable> {
        let connected = self.remote.iter().try_for_each(|remote| remote.link().map(drop));
        connected.map_err(|message| Unavailable { message, hardware_present: false })
    }

    /// The host on which the workers run, if not this machine.
    pub fn host(&self) -> Option<&str> {
        self.remote.as_deref().map(Remote::name)
    }

    /// Whether the project says that the host's GPU is not a real one.
    pub(super) fn emulated(&self) -> bool {
        self.remote.as_deref().is_some_and(Remote::emulated)
    }

    /// What the user should know of the hosts that were reached.
    pub fn warnings(&self) -> Vec<String> {
        self.hosts.values().filter_map(|remote| remote.warning()).collect()
    }

    /// The compile cache's folder, unless none can be written and it lasts only for this run.
    pub fn lasting_cache(&self) -> Option<&Path> {
        (!self.cache.starts_with(self.scratch.path())).then_some(&self.cache)
    }

    /// Whether the user has asked to stop.
    pub fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    pub(super) fn spawn(&self) -> Result<Worker, Lost> {
        let interrupted = self.interrupted.clone();
        let worker = match &self.remote {
            Some(remote) => {
                let link = remote.link().map_err(|why| {
                    if self.interrupted() { Lost::Interrupted } else { Lost::CutOff(why) }
                })?;
                Worker::remote(link.open(), interrupted)
            }
            None => self.start().and_then(|started| Worker::local(started, interrupted)),
        };
        worker.map_err(|error| {
            Lost::silently(format!("could not start ({}: {error})", self.program.display()))
        })
    }

    /// Starts a worker's process on this machine.
    pub(super) fn start(&self) -> io::Result<(Process, ChildStdin, ChildStdout)> {
        let mut command = Command::new(&self.program);
        command.arg("worker").env("WARPDIFF_CACHE", &self.cache).env("TMPDIR", self.scratch.path());
        warpdiff_vendors::cuda::redirect(&mut command, self.scratch.path());
        Process::spawn(&mut command, ChildKind::Worker)
    }
}
