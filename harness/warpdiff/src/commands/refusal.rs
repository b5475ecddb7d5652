//! A command line that can't be parsed. Its reports are still written, so that no old one stays.

use super::Cli;
use super::output::{Output, publish};
use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};
use warpdiff_engine as engine;
use warpdiff_report::{self as report, Format, Occupant};
use warpdiff_results::{Exit, Problem, Report};

const FLAGS: [(&str, Format); 5] = [
    ("--json", Format::Json),
    ("--junit", Format::Junit),
    ("--markdown", Format::Markdown),
    ("--html", Format::Html),
    ("--coverage", Format::Lcov),
];

/// Prints what clap has to say, which may be the help that was asked for.
pub fn refuse(error: &clap::Error) -> Exit {
    if error.use_stderr() {
        write_reports(error);
    }
    // A closed pipe changes nothing about how this ends.
    let _ = error.print();
    if error.use_stderr() { Exit::Error } else { Exit::Passed }
}

fn write_reports(error: &clap::Error) {
    let words = Vec::from_iter(std::env::args_os().skip(1));
    let (mut outputs, others) = sort(&words);
    let known = Cli::command();
    let command =
        words.first().and_then(|word| known.find_subcommand(word)).map(clap::Command::get_name);
    // A misspelt command may have been `report`, whose inputs are reports too.
    let inputs = if command.is_none_or(|name| name == "report") { others } else { Vec::new() };
    // The words can't be trusted to mean what they seem to, so nothing but a report is replaced.
    outputs.retain(|Output { path, .. }| {
        matches!(Occupant::of(path), Occupant::Nothing | Occupant::Report)
            && !engine::is_input(&inputs, path)
    });
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let meant = match error.get(ContextKind::SuggestedSubcommand) {
        Some(ContextValue::Strings(names)) => names.last().map(String::as_str),
        _ => None,
    };
    let mut report =
        Report::stopped_by(command.or(meant).unwrap_or_default(), Problem::usage(cause.trim_end()));
    publish(&mut report, &outputs);
    report.problems[1..].iter().for_each(|problem| report::print_error(&problem.message));
}

/// The files that report flags name, and every other word.
fn sort(words: &[OsString]) -> (Vec<Output<'_>>, Vec<PathBuf>) {
    let (mut outputs, mut others) = (Vec::new(), Vec::new());
    let mut words = words.iter().map(|word| word.as_bytes()).peekable();
    let path = |bytes| Path::new(OsStr::from_bytes(bytes));
    while let Some(word) = words.next_if(|word| *word != b"--") {
        let flag = FLAGS
            .iter()
            .find_map(|(flag, format)| Some((*format, word.strip_prefix(flag.as_bytes())?)));
        match flag {
            Some((format, [])) => {
                let value = words.next_if(|next| !next.starts_with(b"-") || *next == b"-");
                outputs.extend(value.map(|value| Output::new(format, path(value))));
            }
            Some((format, [b'=', value @ ..])) => outputs.push(Output::new(format, path(value))),
            _ => others.push(path(word).to_owned()),
        }
    }
    others.extend(words.map(|word| path(word).to_owned()));
    outputs.retain(|output| !output.path.as_os_str().is_empty());
    (outputs, others)
}
