//! The terminal: a line for each result as it comes in, a progress bar, and the summary.

pub(crate) mod render;
pub(crate) mod table;
pub(crate) mod tensors;

use crate::failure::{self, Detail};
use crate::limit::Limit;
use crate::page::Page;
use crate::text::{Folder, escape};
use indicatif::{ProgressBar, ProgressStyle};
use render::View;
use std::fmt::Display;
use std::io::IsTerminal as _;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use warpdiff_results::{Progress, Report, TestResult};

/// Prints a command's progress and its outcome.
#[derive(Debug)]
pub struct Terminal {
    view: View,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// Present while results are awaited, if stderr is a terminal. Dropping it clears it.
    bar: Option<ProgressBar>,
    /// Tests and their backends, the longest-running first.
    running: Vec<(String, String)>,
    /// How many results are to come in all.
    total: usize,
}

impl Terminal {
    /// With `verbose`, passes are shown in detail too, and no log is cut.
    pub fn new(verbose: bool) -> Self {
        Self { view: View { verbose, folder: Folder::current() }, state: Mutex::default() }
    }

    /// Prints each failure in full, the warnings, the problems (on stderr), the backends and the totals.
    pub fn summary(&self, report: &Report) {
        *self.state() = State::default();
        let report = report.checked();
        self.view.findings(&report).print();
        crate::check::port(&report, &self.view.folder).print();
        self.view.problems(&report).eprint();
        render::totals(&report).print();
    }

    /// Prints a row for each test, with a column for each backend.
    pub fn matrix(&self, report: &Report) {
        table::page(&report.checked()).print();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn show_running(&self) {
        if let Some(bar) = &self.bar {
            let names = self.running.iter().map(|(test, backend)| format!("{test} on {backend}"));
            bar.set_message(escape(&names.collect::<Vec<_>>().join(", ")));
        }
    }
}

impl Progress for Terminal {
    fn begin(&self, total: usize) {
        let mut state = self.state();
        *state = State { total, ..State::default() };
        if total > 0 && std::io::stderr().is_terminal() {
            let style = ProgressStyle::with_template("[{bar:24}] {pos}/{len} {elapsed} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = ProgressBar::new(total as u64).with_style(style.progress_chars("=> "));
            bar.enable_steady_tick(Duration::from_millis(250));
            state.bar = Some(bar);
        }
    }

    fn started(&self, test: &str, backend: &str) {
        let mut state = self.state();
        state.running.push((test.to_owned(), backend.to_owned()));
        state.show_running();
    }

    fn finished(&self, result: &TestResult) {
        let mut state = self.state();
        let is_summed_up = result.diff.series.is_some() && self.view.sums_up(state.total);
        let page = if is_summed_up { Page::default() } else { self.view.result(&result.checked()) };
        state.running.retain(|(test, backend)| (test, backend) != (&result.test, &result.backend));
        state.show_running();
        let Some(bar) = &state.bar else { return page.print() };
        bar.inc(1);
        bar.suspend(|| page.print());
        if Some(bar.position()) >= bar.length() {
            state.bar = None;
        }
    }
}

/// One result in full, as the summary tells a failure, for another program to show.
pub fn result_text(result: &TestResult) -> String {
    let detail = Detail { folder: &Folder::current(), message: Limit::LONG, output: Limit::SHORT };
    failure::full(&result.checked(), detail).logged().trim_end().to_owned()
}

/// Prints `error: …` on stderr.
pub fn print_error(error: &dyn Display) {
    render::error(&Folder::current().relative(&error.to_string())).eprint();
}

/// Prints `warning: …` on stderr.
pub fn print_warning(warning: &dyn Display) {
    render::warning(&Folder::current().relative(&warning.to_string())).eprint();
}
