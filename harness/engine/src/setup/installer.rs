//! Running micromamba, mamba or conda on a prefix that no other `setup` is changing.

use super::folder::RECORDS;
use super::unwritable;
use std::env;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead as _, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use warpdiff_results::{Problem, SetupProgress};

/// How many of a failed installer's last lines are shown.
const LAST_LINES: usize = 15;

pub(super) struct Installer<'a> {
    /// The installer, if the user has one. An install that is only to be marked needs none.
    program: Option<PathBuf>,
    /// The package cache and temporary files. They are in the prefix, so that a small home or
    /// `/tmp` does not fill, and so that packages are linked and not copied.
    downloads: PathBuf,
    lock: File,
    progress: &'a dyn SetupProgress,
}

impl<'a> Installer<'a> {
    /// Waits until the prefix is free, and holds it.
    pub fn start(prefix: &Path, progress: &'a dyn SetupProgress) -> Result<Self, Problem> {
        let downloads = prefix.join(".warpdiff-downloads");
        let start = || {
            fs::create_dir_all(prefix)?;
            let lock = prefix.join(".warpdiff-lock");
            let lock = File::options().read(true).append(true).create(true).open(lock)?;
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                progress.step(&format!("waiting for another setup in {}", prefix.display()));
            }
            lock.lock()?;
            // A run that was killed may have left a download half done.
            _ = fs::remove_dir_all(&downloads);
            fs::create_dir(&downloads)?;
            Ok(lock)
        };
        let lock = start().map_err(unwritable(prefix))?;
        Ok(Self { program: find(), downloads, lock, progress })
    }

    pub fn downloads(&self) -> &Path {
        &self.downloads
    }

    pub fn program(&self) -> Result<&Path, Problem> {
        self.program.as_deref().ok_or_else(|| {
            Problem::usage(
                "`warpdiff setup` needs micromamba, mamba or conda, and none is on PATH\n\
                 help: install one of them, then run this again. micromamba is a single file, and \
                 needs no root",
            )
        })
    }

    /// Installs packages in an environment, which is made if need be.
    pub fn install(&self, folder: &Path, packages: &[&str]) -> Result<(), Problem> {
        let program = self.program()?;
        // This makes it an environment. The installers' own `create` may clear the folder first.
        let history = folder.join(RECORDS).join("history");
        fs::create_dir_all(folder.join(RECORDS))
            .and_then(|()| File::options().append(true).create(true).open(history))
            .map_err(unwritable(folder))?;

        let mut command = Command::new(program);
        command.args(["install", "--yes", "--prefix"]).arg(folder);
        command.args(["--override-channels", "--channel", "conda-forge"]);
        command.args(packages);
        command.env("CONDA_PKGS_DIRS", self.downloads.join("packages"));
        // A symbolic link would point into the downloads, which do not stay.
        command.env("CONDA_ALWAYS_SOFTLINK", "false").env("MAMBA_ALWAYS_SOFTLINK", "false");
        let (program, folder) = (program.display(), folder.display());
        self.run(
            &mut command,
            &format!("{program} could not install from conda-forge into {folder}"),
        )
    }

    /// Runs a command to its end. If it fails, the problem has `failure` and its last words.
    pub fn run(&self, command: &mut Command, failure: &str) -> Result<(), Problem> {
        let mut lines = Vec::new();
        let ending = match self.watch(command, &mut lines) {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        let last = &lines[lines.len().saturating_sub(LAST_LINES)..];
        Err(Problem::usage(format!(
            "{failure} ({ending})\n{}help: check the network and the disk's free space, then run \
             this again. The parts that are complete are kept",
            String::from_iter(last.iter().map(|line| format!("  {line}\n")))
        )))
    }

    fn watch(&self, command: &mut Command, lines: &mut Vec<String>) -> io::Result<ExitStatus> {
        let (reader, writer) = io::pipe()?;
        // The lock is an empty file. As the child's input, it stays held if only we are killed.
        command.stdin(self.lock.try_clone()?).stdout(writer.try_clone()?).stderr(writer);
        let child = command.env("TMPDIR", &self.downloads).spawn();
        // The pipe ends only once the command's copies of it are closed.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = child?;
        for bytes in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
            let text = String::from_utf8_lossy(&bytes);
            // A progress bar redraws its line after each carriage return.
            if let Some(line) = text.split('\r').map(str::trim).rfind(|line| !line.is_empty()) {
                self.progress.output(line);
                lines.push(line.to_owned());
            }
        }
        child.wait()
    }
}

impl Drop for Installer<'_> {
    fn drop(&mut self) {
        // What stays is removed by the next run that has work to do.
        _ = fs::remove_dir_all(&self.downloads);
    }
}

/// The shell hooks of mamba and conda set these variables, and may put no program on `PATH`.
fn find() -> Option<PathBuf> {
    let named = |variable| env::var_os(variable).unwrap_or_default();
    let names = [
        named("MAMBA_EXE"),
        "micromamba".into(),
        "mamba".into(),
        named("CONDA_EXE"),
        "conda".into(),
    ];
    names.iter().find_map(warpdiff_vendors::on_path)
}
