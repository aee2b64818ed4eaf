//! `dryrun try`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use dryrun_plan::text::count;
use dryrun_rehearsal::{Options, Shown, Trial, try_plan};

use super::run::{explain, hint_at_network};
use crate::context::{AmongSeveral, Context};
use crate::error::{Result, note, warn};

/// How many skipped actions are named.
const NAMED: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// A plan's id, file or exported folder [default: the newest open plan]
    plan: Option<PathBuf>,

    /// Give the command the network, with which it can change the outside for real
    #[arg(long)]
    network: bool,

    #[command(flatten)]
    view: super::view::Choice,

    /// A command, with its arguments [default: your shell]
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(
    context: &Context,
    Arguments { plan, network, view, mut command }: Arguments,
) -> Result<ExitCode> {
    let chosen = context.load(plan.as_deref(), AmongSeveral::TakeNewest)?;
    chosen.ensure_finished()?;
    if command.is_empty() {
        command.push(std::env::var_os("SHELL").unwrap_or("sh".into()));
    }
    let options = Options { command, folder: context.folder.clone(), network, ..view.options() };
    let announce = |shown| {
        chosen.live.as_ref().inspect(|live| live.release());
        announce(&chosen.plan.header.id, &shown)
    };
    let Trial { code, unreached } = try_plan(
        &context.environment,
        &chosen.project,
        (&chosen.path, chosen.plan.last_id()),
        &options,
        announce,
    )
    .map_err(explain)?;
    hint_at_network(code, &unreached);
    Ok(code.into())
}

fn announce(id: &str, Shown { greeting, applied, is_reviewed, held, skipped }: &Shown) {
    if let Some(greeting) = greeting {
        eprintln!("{greeting}");
    }
    let actions = count(*applied, if *is_reviewed { "accepted action" } else { "action" });
    note(&format!("Trying plan {id} with {actions}. What is written here is thrown away."));
    if *held > 0 {
        warn(&format!("the view lacks what {} would do", count(*held, "held call")));
    }
    for action in skipped.iter().take(NAMED) {
        warn(&format!("left out, as apply would: {action}"));
    }
    if skipped.len() > NAMED {
        warn(&format!("left out, likewise: {} more", skipped.len() - NAMED));
    }
}
