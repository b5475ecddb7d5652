//! The `warpdiff` program: arguments in, exit status out.
//!
//! `args` has the flags that commands share. Each file in `commands` turns one command's flags into
//! a call to `engine`, and hands the results to `report`. No verdict is decided here. The same
//! program is also the worker, and the Python package's server, through hidden commands.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod allocator;
mod args;
#[allow(unsafe_code)]
mod bus_error;
mod commands;
mod log;
mod serve;

use clap::Parser;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: allocator::HugePages = allocator::HugePages;

fn main() -> ExitCode {
    if let Err(why) = log::start() {
        warpdiff_report::print_warning(&format!("{} is ignored: {why}", log::VARIABLE));
    }
    let exit = match commands::Cli::try_parse() {
        Ok(cli) => commands::execute(cli.command),
        Err(error) => commands::refuse(&error),
    };
    ExitCode::from(exit as u8)
}
