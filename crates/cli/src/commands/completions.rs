//! `dryrun completions`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will read it
    shell: Shell,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    // The generator offers hidden commands too.
    let whole = Cli::command();
    let mut command = Command::new("dryrun")
        .version(env!("CARGO_PKG_VERSION"))
        .disable_help_subcommand(true)
        .args(whole.get_arguments())
        .subcommands(whole.get_subcommands().filter(|it| !it.is_hide_set()));
    // It also panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "dryrun", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
