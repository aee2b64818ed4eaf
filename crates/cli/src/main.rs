//! The `dryrun` command. Each verb has a file in `commands`; the logic is in the libraries.

mod cli;
mod commands;
mod context;
mod error;
mod prompt;
mod render;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    if let Some(code) = dryrun_rehearsal::serve_if_asked() {
        return code.into();
    }
    // The hook runs before every tool call, and need not pay for the argument parser.
    if std::env::args_os().skip(1).eq(["hook"]) {
        return commands::hook::run();
    }
    cli::Cli::parse().run().unwrap_or_else(error::Error::report)
}
