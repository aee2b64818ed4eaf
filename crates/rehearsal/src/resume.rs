//! Finding the plan of a conversation that an agent resumes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fs, io};

use dryrun_engine::Environment;
use dryrun_plan::Project;

use crate::session::Session;
use crate::{Agent, Error, recover, views};

/// Any word this long of letters, digits and dashes, with a digit in it, is taken for an id.
const MIN_ID_CHARS: usize = 20;

/// What an agent's command line goes on from.
#[derive(Debug, PartialEq, Eq)]
pub enum Resumed {
    /// It starts a conversation.
    Nothing,
    /// It resumes one that was rehearsed into this open plan.
    Plan(String),
    /// It resumes one that was not, or whose plan has been applied, changed or dropped.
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
    let latest = fs::read_to_string(latest_file(project, agent)).unwrap_or_default();
    for id in views(project)?.into_iter().filter(|id| conversation.is_some() || *id == latest) {
        match Session::reopen(project, &id) {
            Ok(it)
                if conversation.is_none_or(|wanted| it.record.conversations.contains(wanted)) =>
            {
                return Ok(Resumed::Plan(id));
            }
            Err(running @ Error::Running(_)) if conversation.is_none() => return Err(running),
            _ => {}
        }
    }
    Ok(Resumed::WithoutPlan)
}

/// Notes that the agent's latest conversation is in the plan `id`.
pub(crate) fn note_latest(project: &Project, agent: Agent, id: &str) -> io::Result<()> {
    fs::write(latest_file(project, agent), id)
}

fn latest_file(project: &Project, agent: Agent) -> PathBuf {
    project.store.join(format!("latest-{}", agent.0.name()))
}
