//! `dryrun mcp`.

use std::io;
use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;
use dryrun_mcp::Proxy;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::context::Context;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// What plans and tool lists call the server [default: its program and a hash]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,

    /// The server's command line
    #[arg(last = true, required = true)]
    server: Vec<String>,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let mut proxy = Proxy::new(arguments.server, context.folder.clone());
    proxy.name = arguments.name;
    proxy.is_in_rehearsal = dryrun_rehearsal::is_inside();
    // A client that ends the proxy means to end the server.
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, proxy.stop.clone())?;
    }
    proxy.run(io::stdin(), io::stdout().lock())?;
    Ok(ExitCode::SUCCESS)
}
