//! `dryrun gc`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use dryrun_clients::Notes;
use dryrun_engine::{Environment, Policy, PolicyError};
use dryrun_plan::Timestamp;
use dryrun_plan::apply::{Cleared, Ports, clear_holdings};
use dryrun_plan::journal::Header;
use dryrun_plan::text::{count, size};

use crate::context::Context;
use crate::error::{DONE_IN_PART, Result, note};

const COPIES_KEPT_FOR: Duration = Duration::from_hours(24 * 30);

#[derive(clap::Args)]
pub struct Arguments {
    /// Also clear this project's holdings that have not expired, and its clones. Its applies can then not be undone
    #[arg(long)]
    all: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let (now, this_project) = (Timestamp::now(), context.project()?);
    let (mut total, mut problems) = (Cleared::default(), Vec::new());
    for store in context.state()?.stores()? {
        let cleared = clear_holdings(Ports::default(), &store, |run, ended| {
            if arguments.all && store == this_project.store {
                return true;
            }
            // A policy that cannot be read may ask for longer than was promised.
            let days = holding_days(run, &context.environment)
                .inspect_err(|error| problems.push(error.to_string()));
            days.is_ok_and(|days| now.since(ended) >= Duration::from_hours(24 * u64::from(days)))
        });
        match cleared {
            Ok(Cleared { runs, bytes }) => {
                total = Cleared { runs: total.runs + runs, bytes: total.bytes + bytes }
            }
            Err(error) => problems.push(format!("{}: {error}", store.display())),
        }
    }
    problems.extend(Notes::new(&context.environment).clear_old().err().map(|it| it.to_string()));
    problems.extend(context.state()?.clear_copies(COPIES_KEPT_FOR).err().map(|it| it.to_string()));
    let (clones, mut removed) = (context.clones()?, 0);
    for clone in clones.list() {
        let is_old =
            clone.used().elapsed().is_ok_and(|it| it > COPIES_KEPT_FOR) || !clone.root.exists();
        if is_old || (arguments.all && clone.root == this_project.root) {
            match clones.remove(&clone) {
                Ok(true) => removed += 1,
                Ok(false) => {
                    note(&format!("Left alone: the clone of {} is in use.", clone.root.display()))
                }
                Err(error) => problems.push(error.to_string()),
            }
        }
    }
    problems.dedup();
    for problem in &problems {
        note(&format!("Left alone: {problem}"));
    }
    if removed > 0 {
        writeln!(io::stdout(), "Removed {}.", count(removed, "clone"))?;
    }
    match total.runs {
        0 if removed > 0 => {}
        0 => writeln!(io::stdout(), "Nothing to clear.")?,
        runs => writeln!(
            io::stdout(),
            "Cleared the holdings of {}: {}.",
            count(runs, "run"),
            size(total.bytes)
        )?,
    }
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(DONE_IN_PART) })
}

/// Only the project's own file can shorten what apply promised. That it is gone shortens nothing.
fn holding_days(run: &Header, environment: &Environment) -> std::result::Result<u32, PolicyError> {
    let own = Policy::load(&run.project, &Environment::default())?.holding_days();
    let any = Policy::load(&run.project, environment)?.holding_days();
    Ok(own.unwrap_or(run.holding_days.max(any.unwrap_or_default())))
}
