//! `warpdiff init`.

use super::{context, with_document};
use crate::args::define;
use clap::Args;
use std::path::PathBuf;
use warpdiff_engine::{self as engine, Init, Options};
use warpdiff_report::{self as report, Terminal};
use warpdiff_results::Exit;

#[derive(Args)]
pub struct InitArgs {
    /// A CUDA or HIP source file [default: write an example]
    #[arg(value_name = "FILE")]
    source: Option<PathBuf>,
    /// Write a spec for this kernel or launcher alone [repeatable]
    #[arg(short, long = "kernel", value_name = "NAME", requires = "source")]
    kernels: Vec<String>,
    /// Write a [[launch]] of each kernel, even where the file has a launcher to call
    #[arg(long, requires = "source")]
    launches: bool,
    /// A folder of the file's headers [repeatable]
    #[arg(short = 'I', long, value_name = "DIR", requires = "source")]
    include: Vec<PathBuf>,
    /// A macro that the file is built with [repeatable]
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]", value_parser = define, requires = "source")]
    defines: Vec<(String, String)>,
    /// Write the kernels and the files as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl InitArgs {
    pub fn execute(self) -> Exit {
        let Self { source, kernels, launches, include, defines, json } = self;
        let request = Init { source, kernels, launches, include };
        let mut made = None;
        let mut exit = with_document("init", json.as_deref(), || {
            let context = context(Options { defines, ..Options::default() })?;
            let scaffold = engine::init(&context, &request)?;
            report::print_scaffold(&scaffold);
            made = Some((context, scaffold.clone()));
            Ok((scaffold, Exit::Passed))
        });
        let Some((mut context, scaffold)) = made else { return exit };
        if request.source.is_none() {
            let terminal = Terminal::new(false);
            let report = engine::record_example(&mut context, &terminal);
            terminal.summary(&report);
            exit = exit.max(report.exit());
        }
        if exit == Exit::Passed {
            report::print_next_steps(&scaffold);
        }
        exit
    }
}
