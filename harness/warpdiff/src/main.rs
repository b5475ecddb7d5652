//! The `warpdiff` program: arguments in, exit status out.

mod args;
mod commands;

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(commands::execute(args::Cli::parse().command) as u8)
}
