//! The `dryrun` command. Each verb has a file in `commands`; the logic is in the libraries.

mod cli;
mod commands;
mod context;
mod error;
mod prompt;
mod render;
mod screen;

use std::process::ExitCode;

use clap::Parser;
use dryrun_clients::Client;

fn main() -> ExitCode {
    if cfg!(target_feature = "crt-static") {
        dryrun_view::use_only_built_in_name_services();
    }
    if let Some(code) = dryrun_rehearsal::serve_if_asked() {
        return code.into();
    }
    // The hook runs before every tool call, and need not pay for the argument parser.
    let words: Vec<_> = std::env::args_os().skip(1).take(4).collect();
    let is_hook_of = |client: &Client| words == ["hook", "--agent", client.name()];
    if let Some(client) = Client::ALL
        .into_iter()
        .find(is_hook_of)
        .or((words == ["hook"]).then_some(Client::default()))
    {
        return commands::hook::run(commands::hook::Arguments { agent: client, lines: false });
    }
    cli::Cli::parse().run().unwrap_or_else(error::Error::report)
}
