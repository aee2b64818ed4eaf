//! `dryrun refresh`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use dryrun_plan::refresh::Summary;
use dryrun_plan::review::ReviewFile;
use dryrun_plan::text::Visible;
use dryrun_plan::{Plan, Project};
use dryrun_rehearsal::{CaughtUp, Live, catch_up};

use super::run::explain;
use crate::context::{AmongSeveral, Context, name_of};
use crate::error::{DONE_IN_PART, Result, hint, warn};
use crate::render::{self, BAD, BOLD};

#[derive(clap::Args)]
pub struct Arguments {
    /// A plan's id, file or exported folder [default: the newest open plan]
    plan: Option<PathBuf>,

    /// Print what was done as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, Arguments { plan, json }: Arguments) -> Result<ExitCode> {
    let (project, id, path) = choose(context, plan)?;
    let is_live = project.is_rehearsing(&id);
    let old = Plan::load(&project.plan_path(&id)).ok();
    let done = catch_up(&context.environment, &project, &id, &path).map_err(explain)?;
    if let Some(Err(why)) = old.map(|old| dryrun_flow::note_refresh(&project, &old)) {
        warn(&format!("the flow that made this plan cannot go on with it: {why}"));
    }
    if json {
        render::json(&done)?;
    } else {
        conclude(&mut render::stdout(), &done)?;
        let path = if done.id == id { path } else { project.plan_path(&done.id) };
        advise(&done, &project, &path, is_live);
    }
    Ok(if done.summary.conflicts.is_empty() { ExitCode::SUCCESS } else { DONE_IN_PART.into() })
}

/// The plan's project, id and file. A rehearsal that has changed nothing has a view, and no file.
fn choose(context: &Context, name: Option<PathBuf>) -> Result<(Project, String, PathBuf)> {
    let project = context.project_of_plans()?;
    let (running, has_open) = (Live::all(&project), project.plans()?.iter().any(|it| it.is_open));
    let is_meant = |id: &String| match &name {
        Some(name) => name.as_os_str() == &**id,
        None => running.len() == 1 && !has_open && context.environment.plan_file.is_none(),
    };
    if let Some(id) = running.iter().find(|id| is_meant(id)) {
        let path = project.plan_path(id);
        return Ok((project, id.clone(), path));
    }
    let chosen = context.load(name.as_deref(), AmongSeveral::Refuse)?;
    chosen.ensure_finished()?;
    Ok((chosen.project, chosen.plan.header.id, chosen.path))
}

/// Has each running rehearsal of `project` take in an apply or an undo.
pub fn running_rehearsals(project: &Project) {
    for id in Live::all(project) {
        match Live::catch_up(project, &id) {
            Ok(done) if done.is_changed => _ = conclude(&mut render::stderr(), &done),
            Ok(_) => {}
            Err(why) => warn(&format!("the rehearsal of plan {id} will catch up later: {why}")),
        }
    }
}

pub fn conclude(out: &mut impl Write, done: &CaughtUp) -> io::Result<()> {
    let Summary { rejected, fallen, needless, merged, remade, conflicts } = &done.summary;
    for (heading, names) in [
        ("Taken out, as rejected", rejected),
        ("Taken out with what they build on", fallen),
        ("Taken out, as they would change nothing", needless),
        ("Merged with your changes", merged),
        ("Commits made again", remade),
    ] {
        render::run::paths(
            out,
            heading,
            &Vec::from_iter(names.iter().map(|it| Visible::line(it))),
        )?;
    }
    for conflict in conflicts {
        writeln!(
            out,
            "{BAD}Conflict:{BAD:#} {}: {}",
            Visible::line(&conflict.subject),
            Visible::line(&conflict.why)
        )?;
    }
    if let Some(backup) = &done.backup {
        writeln!(out, "The plan as it was is in {}.", Visible::line(&backup.to_string_lossy()))?;
    }
    let id = Visible::line(&done.id);
    match &done.counts {
        Some(counts) if done.is_changed => {
            writeln!(out, "{BOLD}Plan {id} now has: {counts}{BOLD:#}")?
        }
        Some(_) => writeln!(out, "{BOLD}Plan {id} needs no change.{BOLD:#}")?,
        None => writeln!(out, "{BOLD}Nothing is left in the plan.{BOLD:#}")?,
    }
    out.flush()
}

fn advise(done: &CaughtUp, project: &Project, path: &Path, is_live: bool) {
    let name = name_of(project, &done.id, &path.canonicalize().unwrap_or(path.into()));
    if done.summary.conflicts.iter().any(|it| it.is_marked) {
        hint(&if is_live {
            "an agent is asked at its next turn to resolve the markers".into()
        } else {
            format!(
                "`dryrun run --continue={name} -- AGENT` has an agent, or an editor, resolve the markers"
            )
        });
    }
    if !done.summary.conflicts.is_empty() {
        hint(&format!(
            "to go on without a conflict, reject it in `dryrun review {name}`, and refresh again"
        ));
    } else if done.is_changed && done.counts.is_some() {
        let verb = if ReviewFile::beside(path).path().exists() { "review" } else { "show" };
        hint(&format!("`dryrun {verb} {name}` has the result, with new numbers"));
    }
}
