//! `report`.

use super::output::{begin, finish, outputs};
use crate::args::{CoverageFlag, ReportFiles};
use clap::Args;
use std::path::PathBuf;
use warpdiff_engine::{self as engine, Merge, Merged};
use warpdiff_report::Terminal;
use warpdiff_results::Exit;

#[derive(Args)]
pub struct ReportArgs {
    /// JSON reports, or folders that hold some
    #[arg(value_name = "FILE_OR_DIR", required = true)]
    paths: Vec<PathBuf>,
    /// Fail unless this backend or label has compared something [repeatable]
    #[arg(long = "expect", value_name = "NAME")]
    expected: Vec<String>,
    /// Require every test of the project in every expected column; without --expect, in all
    #[arg(long)]
    complete: bool,
    /// Only warn if the runners tested different commits, sources, goldens or macros
    #[arg(long)]
    allow_mixed: bool,
    #[command(flatten)]
    files: ReportFiles,
    #[command(flatten)]
    coverage: CoverageFlag,
    /// Cut no log
    #[arg(short, long)]
    verbose: bool,
}

impl ReportArgs {
    pub fn execute(self) -> Exit {
        let Self { paths, expected, complete, allow_mixed, mut files, coverage, verbose } = self;
        coverage.add_to(&mut files);
        let (mut outputs, problems) = outputs(&files);
        for output in &mut outputs {
            output.is_input = engine::is_input(&paths, output.path);
        }
        // Merging is cheap, so it goes on, and meets any failure to write again at the end.
        let _ = begin("report", &outputs, Vec::new());

        let (json, all) = (files.json.clone(), outputs.iter().map(|output| output.path.to_owned()));
        let plan = Merge { paths, expected, complete, allow_mixed, json, outputs: all.collect() };
        let Merged { mut report, kept } = engine::merge(&plan);
        report.problems.extend(problems);
        if files.lcov.is_some() && report.coverage.is_none() {
            let why = "no report has coverage, so there is no file of it\nhelp: give each runner --coverage";
            report.warnings.push(why.into());
        }
        outputs.retain(|output| !kept.iter().any(|kept| kept == output.path));
        let terminal = Terminal::new(verbose);
        terminal.matrix(&report);
        finish(report, &outputs, &terminal)
    }
}
