//! `dryrun doctor`.

use std::io::{self, Write};
use std::process::ExitCode;

use dryrun_clients::Client;
use dryrun_clients::host::{Finding, Level};
use dryrun_plan::text::Visible;
use dryrun_setup::doctor::{examine, examine_project};

use super::install::places;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::render::{self, BAD, BOLD, GOOD, NOTE};

#[derive(clap::Args)]
pub struct Arguments {
    /// The client to check [default: each that has the hook]
    #[arg(value_parser = crate::cli::clients(), ignore_case = true)]
    agent: Option<Client>,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let (project, places) = places(context)?;
    let clients = Client::ALL.into_iter().filter(|it| arguments.agent.is_none_or(|one| one == *it));
    let mut sections: Vec<_> = clients.map(|it| (it.to_string(), examine(&places, it))).collect();
    let has_no_hook = sections.iter().all(|(_, findings)| findings.is_empty());
    let title = format!("Project {}", project.root.display());
    sections.insert(0, (title, examine_project(&context.environment, &project)));

    // The exit code is the result, so a closed pipe must not turn it into success.
    let _ = print(&sections);
    match sections.iter().flat_map(|(_, findings)| findings).map(|it| it.level).max() {
        _ if has_no_hook => {
            let agent = arguments.agent.map_or("AGENT", Client::name);
            Err(Error::message("a write would get through: no hook is installed")
                .hint(format!("`dryrun install {agent}` adds it")))
        }
        Some(Level::Leak) => Err(Error::message("a write would get through")),
        Some(Level::Broken) => Err(Error::message("the hook cannot record writes")
            .hint("if dryrun has moved, run `dryrun install` again")),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn print(sections: &[(String, Vec<Finding>)]) -> io::Result<()> {
    let mut out = render::stdout();
    for (title, findings) in sections {
        let absence = if findings.is_empty() { ": no hook, so its writes are real" } else { "" };
        writeln!(out, "{BOLD}{}{BOLD:#}{absence}", Visible::line(title))?;
        for Finding { level, text } in findings {
            let (style, word) = match level {
                Level::Good => (GOOD, "ok"),
                Level::Warning => (NOTE, "note"),
                Level::Broken | Level::Leak => (BAD, "FAIL"),
            };
            writeln!(out, "  {style}{word:4}{style:#}  {}", Visible::line(text))?;
        }
    }
    out.flush()
}
