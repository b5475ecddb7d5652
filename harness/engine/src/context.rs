//! What every command works with.

use crate::TestSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use warpdiff_results::{Problem, shell_line};
use warpdiff_suite::golden::Store;
use warpdiff_suite::{Entry, Project, Recipe, Test};
use warpdiff_worker::{CaseRequest, Launcher};

/// The flags that commands share.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which tests to take.
    pub selection: TestSet,
    /// Where the goldens are, if not where the project says.
    pub golden: Option<PathBuf>,
    /// Macros for every build.
    pub defines: Vec<(String, String)>,
    /// This runner's column in a merged report.
    pub label: Option<String>,
    /// Whether what a backend can't run is a skip, rather than an error.
    pub allow_skips: bool,
    /// How many tests run at once; by default, one for each core.
    pub jobs: Option<usize>,
    /// Where saved cases and outputs go.
    pub out: Option<PathBuf>,
    /// How many more times each case runs, to catch results that move.
    pub repeat: u32,
    /// Whether the emulators' sanitizers are off.
    pub no_sanitize: bool,
    /// How long one failure may be shrunk for.
    pub shrink_time: Duration,
    /// Whether to find out which lines of device code the cases reach.
    pub coverage: bool,
}

/// A project, and the means to run it.
pub struct Context {
    pub(crate) options: Options,
    pub(crate) project: Project,
    pub(crate) store: Store,
    pub(crate) launcher: Arc<Launcher>,
}

/// A path as a command's argument, where it must not look like a flag.
pub fn path_argument(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.starts_with('-') { format!("./{text}") } else { text.into_owned() }
}

impl Context {
    /// Finds the project that the current folder is in.
    pub fn new(options: Options, launcher: Launcher) -> Result<Self, Problem> {
        let folder = std::env::current_dir()
            .map_err(|error| Problem::usage(format!("can't tell the current folder: {error}")))?;
        let project = Project::find(&folder).map_err(Problem::usage)?;
        let store = Store {
            root: options
                .golden
                .as_ref()
                .map_or_else(|| project.golden.clone(), |golden| folder.join(golden)),
        };
        let launcher = Arc::new(launcher.with_hosts(&project));
        Ok(Self { options, project, store, launcher })
    }

    /// The tests that the options select, with `-D` applied.
    pub(crate) fn entries(&self) -> Result<Vec<Entry>, Problem> {
        Ok(self.with_defines(self.options.selection.select(&self.project)?))
    }

    /// The same tests, with `-D` applied.
    pub(crate) fn with_defines(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        for test in entries.iter_mut().filter_map(|entry| entry.test.as_mut().ok()) {
            for (name, value) in &self.options.defines {
                test.define(name, value);
            }
        }
        entries
    }

    /// The launcher for these tests. If all are Triton's, no vendor's compiler need be installed.
    pub(crate) fn launcher_for(&self, entries: &[Entry]) -> Arc<Launcher> {
        self.launcher_with(
            entries.iter().all(|entry| entry.test.as_ref().is_ok_and(Test::is_triton)),
        )
    }

    /// The same for one test.
    pub(crate) fn launcher_of(&self, test: &Test) -> Arc<Launcher> {
        self.launcher_with(test.is_triton())
    }

    fn launcher_with(&self, only_triton: bool) -> Arc<Launcher> {
        match only_triton {
            true => Arc::new(Launcher::clone(&self.launcher).with_optional_compilers()),
            false => self.launcher.clone(),
        }
    }

    /// How many threads may be at work.
    pub(crate) fn jobs(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.options.jobs.unwrap_or_else(cores)
    }

    /// Asks for a case's outputs, with the checks that the options give.
    pub(crate) fn request(&self, recipe: &Recipe) -> CaseRequest {
        let Options { repeat, no_sanitize, .. } = self.options;
        CaseRequest { repeat, sanitize: !no_sanitize, ..CaseRequest::new(recipe.clone()) }
    }

    /// The flags that decide how a case is built and checked.
    pub(crate) fn build_flags(&self) -> Vec<String> {
        let Options { defines, repeat, no_sanitize, .. } = &self.options;
        let defines = defines.iter().map(|(name, value)| ["-D".into(), format!("{name}={value}")]);
        let repeat = (*repeat > 0).then(|| ["--repeat".into(), repeat.to_string()]);
        defines.chain(repeat).flatten().chain(no_sanitize.then(|| "--no-sanitize".into())).collect()
    }

    /// `--golden DIR`, if that was given.
    pub(crate) fn golden_flag(&self) -> Vec<String> {
        let golden = self.options.golden.iter();
        golden.flat_map(|golden| ["--golden".to_owned(), path_argument(golden)]).collect()
    }

    /// The shell command that gives `command` one test, with the options that bear on its result.
    pub(crate) fn command_line(&self, command: &str, test: &str, flags: &[&str]) -> String {
        let text = path_argument;
        let mut words = vec!["warpdiff".to_owned(), command.to_owned()];
        words.extend(self.options.selection.paths.iter().map(|path| text(path)));
        words
            .extend(["--filter", test, "--exact"].iter().chain(flags).map(|&word| word.to_owned()));
        words.extend(self.golden_flag());
        words.extend(self.build_flags());
        shell_line(words)
    }
}
