//! The `warpdiff` program: arguments in, exit status out.

mod allocator;
mod args;
mod commands;

use clap::Parser;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: allocator::HugePages = allocator::HugePages;

fn main() -> ExitCode {
    ExitCode::from(commands::execute(args::Cli::parse().command) as u8)
}
