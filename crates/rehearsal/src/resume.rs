//! Finding the plan of a conversation that an agent resumes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fs, io};

use dryrun_engine::Environment;
use dryrun_plan::apply::Past;
use dryrun_plan::tree::Disk;
use dryrun_plan::{Plan, Project, Successor};

use crate::session::Session;
use crate::{Agent, Error, catch_up, recover};

/// Any word this long of letters, digits and dashes, with a digit in it, is taken for an id.
const MIN_ID_CHARS: usize = 20;

/// What an agent's command line goes on from.
#[derive(Debug, PartialEq, Eq)]
pub enum Resumed {
    /// It starts a conversation.
    Nothing,
    /// It resumes one that was rehearsed into this open plan.
    Plan(String),
    /// It resumes one that was not, or of whose plan nothing is left.
    WithoutPlan,
}

/// Goes by the conversation's id if `command` has that, and else takes the agent's latest rehearsal.
pub fn resumed_plan(
    environment: &Environment,
    project: &Project,
    agent: Agent,
    command: &[OsString],
) -> Result<Resumed, Error> {
    let words = command.iter().skip(1).filter_map(|it| it.to_str()).take_while(|it| *it != "--");
    let mut words = words.flat_map(|it| it.splitn(if it.starts_with('-') { 2 } else { 1 }, '='));
    if !words.any(|it| agent.0.host().resuming_words().contains(&it)) {
        return Ok(Resumed::Nothing);
    }
    recover(environment, project)?;
    let is_id = |word: &&str| {
        word.len() >= MIN_ID_CHARS
            && word.contains(|c: char| c.is_ascii_digit())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let conversation = words.next().filter(is_id);
    let latest = match conversation {
        Some(conversation) => project.news().plans_of(conversation).pop(),
        None => fs::read_to_string(latest_file(project, agent)).ok(),
    };
    let open = latest.map(|id| open_plan_after(environment, project, id)).transpose()?.flatten();
    Ok(open.map_or(Resumed::WithoutPlan, Resumed::Plan))
}

/// The plan `id` if that is open, or else the one that has what an apply has left of it.
fn open_plan_after(
    environment: &Environment,
    project: &Project,
    mut id: String,
) -> Result<Option<String>, Error> {
    while let Some(next) = Successor::of(&Disk, &project.plan_path(&id)) {
        id = next.plan;
    }
    if project.is_rehearsing(&id) {
        return Err(Error::Running(id));
    }
    let path = project.plan_path(&id);
    let Ok(plan) = Plan::load(&path) else {
        // Its file may be elsewhere.
        return Ok(Session::reopen(project, &id).is_ok().then_some(id));
    };
    if plan.sealed.is_none() {
        return Ok(Some(id));
    }
    // One that was undone is not wanted any more.
    if Past::of_plan(&Disk, project, &plan, Some(&path))?.done().is_empty() {
        return Ok(None);
    }
    let left = catch_up(environment, project, &id, &path)?;
    Ok(left.counts.map(|_| left.id))
}

/// Notes that the agent's latest conversation is in the plan `id`.
pub(crate) fn note_latest(project: &Project, agent: Agent, id: &str) -> io::Result<()> {
    fs::write(latest_file(project, agent), id)
}

fn latest_file(project: &Project, agent: Agent) -> PathBuf {
    project.store.join(format!("latest-{}", agent.0.name()))
}
