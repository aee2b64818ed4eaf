//! `dryrun log`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use dryrun_plan::apply::journals;
use dryrun_plan::journal::{Ending, Event, Journal, RunId};
use dryrun_plan::text::{Visible, size};
use dryrun_plan::tree::Disk;
use dryrun_plan::{Action, ActionId, ActionLine, write_line};
use serde::Serialize;

use crate::context::Context;
use crate::error::{Error, Result, note};
use crate::render::{self, BOLD, NOTE};

#[derive(clap::Args)]
pub struct Arguments {
    /// Just the run with this number
    run: Option<RunId>,

    /// One JSON line for each action, with the plan's own fields
    #[arg(long)]
    json: bool,
}

/// The last word on one action in a run.
struct Outcome<'a> {
    action: &'a Action,
    status: &'static str,
    why: Option<String>,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let project = context.project()?;
    let mut out = render::stdout();
    let mut shown = 0;
    for journal in journals(&Disk, &project)? {
        let journal = journal?;
        if arguments.run.is_some_and(|run| run != journal.header.run) {
            continue;
        }
        if arguments.json {
            write_json(&mut out, &journal)?;
        } else {
            write!(out, "{}", if shown > 0 { "\n" } else { "" })?;
            write_text(&mut out, &journal)?;
        }
        shown += 1;
    }
    out.flush()?;
    match (shown, arguments.run) {
        (0, Some(run)) => {
            return Err(Error::message(format!("there is no run {run}"))
                .hint("`dryrun log` lists them all"));
        }
        (0, None) => note(&format!("Nothing has been applied in {}.", project.root.display())),
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn write_text(out: &mut impl Write, journal: &Journal) -> io::Result<()> {
    let (header, standing) = (&journal.header, journal.standing());
    let what = match header.undoes {
        Some(run) => format!("undo of run {run}"),
        None => format!("apply of plan {}", Visible::line(&header.plan)),
    };
    let state = match standing.ending {
        Some(Ending::Finished) => "finished",
        Some(Ending::Failed) => "stopped at a failure",
        Some(Ending::Interrupted) => "cut off",
        None => "cut off, or still at work",
    };
    writeln!(out, "{BOLD}Run {}: {what}{BOLD:#}, {}, {state}", header.run, header.started)?;
    match journal.folder.holdings(&Disk)?.iter().map(|(_, bytes)| bytes).sum() {
        _ if standing.is_cleared => writeln!(out, "Its holding area was cleared.")?,
        0 => {}
        bytes => writeln!(
            out,
            "Holds {} in {}",
            size(bytes),
            Visible::line(&journal.folder.holding().to_string_lossy())
        )?,
    }
    for Outcome { action, status, why } in outcomes(journal) {
        write!(out, "{}", render::action::line(action))?;
        match (status, why) {
            ("done", _) => writeln!(out)?,
            (_, None) => writeln!(out, "  {NOTE}[{status}]{NOTE:#}")?,
            (_, Some(why)) => writeln!(out, "  {NOTE}[{status}: {}]{NOTE:#}", Visible::line(&why))?,
        }
    }
    Ok(())
}

fn write_json(out: &mut impl Write, journal: &Journal) -> io::Result<()> {
    #[derive(Serialize)]
    struct Line<'a> {
        run: RunId,
        #[serde(skip_serializing_if = "Option::is_none")]
        undoes: Option<RunId>,
        plan: &'a str,
        status: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        why: Option<String>,
        #[serde(flatten)]
        fields: ActionLine,
    }
    let (run, undoes, plan) = (journal.header.run, journal.header.undoes, &journal.header.plan);
    outcomes(journal).try_for_each(|Outcome { action, status, why }| {
        write_line(out, &Line { run, undoes, plan, status, why, fields: ActionLine::new(action) })
    })
}

/// In the plan's order, whatever order independent actions were taken in.
fn outcomes(journal: &Journal) -> impl Iterator<Item = Outcome<'_>> {
    let mut outcomes = BTreeMap::<ActionId, Outcome>::new();
    for event in &journal.events {
        let (action, status, why) = match event {
            Event::Begin(action) => (action, "begun", None),
            Event::Done(action) => (action, "done", None),
            Event::Unsure(action) => (action, "begun, and changed since", None),
            Event::Found(action) => (action, "already so", None),
            Event::Skipped { action, why } => (action, "skipped", Some(why.to_string())),
            Event::Failed { action, why } => (action, "failed", Some(why.clone())),
            Event::Dropped(id)
                if outcomes.get(id).is_some_and(|outcome| outcome.status == "begun") =>
            {
                outcomes.remove(id);
                continue;
            }
            _ => continue,
        };
        outcomes.insert(action.id, Outcome { action, status, why });
    }
    outcomes.into_values()
}
