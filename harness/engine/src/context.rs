//! What every command works with.

use crate::Selection;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use warpdiff_backends::Launcher;
use warpdiff_report::{Problem, ProblemKind, shell_line};
use warpdiff_suite::golden::Store;
use warpdiff_suite::{Entry, Project};

/// The flags that commands share.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which tests to take.
    pub selection: Selection,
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
}

/// A project, and the means to run it.
pub struct Context {
    pub(crate) options: Options,
    pub(crate) project: Project,
    pub(crate) store: Store,
    pub(crate) launcher: Arc<Launcher>,
}

pub(crate) fn usage(why: impl ToString) -> Problem {
    Problem { kind: ProblemKind::Usage, backend: None, message: why.to_string() }
}

impl Context {
    /// Finds the project that the current folder is in.
    pub fn new(options: Options, launcher: Launcher) -> Result<Self, Problem> {
        let folder = std::env::current_dir()
            .map_err(|error| usage(format!("can't tell the current folder: {error}")))?;
        let project = Project::find(&folder).map_err(usage)?;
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
        let mut entries = self.options.selection.select(&self.project)?;
        for test in entries.iter_mut().filter_map(|entry| entry.test.as_mut().ok()) {
            for (name, value) in &self.options.defines {
                test.define(name, value);
            }
        }
        Ok(entries)
    }

    /// The shell command that gives `command` one test, with the options that bear on its result.
    pub(crate) fn command_line(&self, command: &str, test: &str, flags: &[&str]) -> String {
        let text = |path: &Path| {
            let text = path.to_string_lossy();
            if text.starts_with('-') { format!("./{text}") } else { text.into_owned() }
        };
        let mut words = vec!["warpdiff".to_owned(), command.to_owned()];
        words.extend(self.options.selection.paths.iter().map(|path| text(path)));
        words
            .extend(["--filter", test, "--exact"].iter().chain(flags).map(|&word| word.to_owned()));
        words.extend(
            self.options.golden.iter().flat_map(|golden| ["--golden".to_owned(), text(golden)]),
        );
        words.extend(
            self.options
                .defines
                .iter()
                .flat_map(|(name, value)| ["-D".to_owned(), format!("{name}={value}")]),
        );
        shell_line(words)
    }
}
