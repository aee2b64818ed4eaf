//! Starting an SDK's Claude Code in a view.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use dryrun_clients::Client;
use dryrun_clients::claude::sdk::{Heard, InView, Session};
use dryrun_engine::{HookOutcome, Report};
use dryrun_plan::Plan;
use dryrun_rehearsal::{Agent, Listener, Options, rehearse_and_report};

use crate::commands::run::explain;
use crate::context::Context;
use crate::error::{Error, Result, note};

/// Standard input and output are the client's own line to the SDK.
pub fn run(context: &Context, session: Session, command: Vec<OsString>) -> Result<ExitCode> {
    let environment = session.environment();
    let project = environment.state()?.project_from(&context.folder);
    let (folder, agent) = (context.folder.clone(), Some(Agent(Client::Claude)));
    // Queries that name one plan file go on from each other.
    let named =
        environment.plan_file.as_ref().and_then(|it| Plan::load(&project.root.join(it)).ok());
    let continues = named.filter(|plan| plan.sealed.is_none()).map(|plan| plan.header.id);
    let options = Options { command, folder, agent, continues, ..Options::default() };
    let relay = Arc::new(Relay { session, agent: Mutex::default() });
    let outcome = rehearse_and_report(&environment, &project, &options, Some(relay.clone()))
        .map_err(explain)?;
    if outcome.plan.is_some() {
        relay.session.link_plan(&outcome.path)?;
    }
    match outcome.stopped {
        Some(why) => Err(Error::message(format!("the agent was stopped: {why}"))),
        None => Ok(outcome.code.into()),
    }
}

/// Passes on what a rehearsal does to the SDK's session.
struct Relay {
    session: Session,
    agent: Mutex<Option<InView>>,
}

impl Listener for Relay {
    /// If this fails, the session holds every call.
    fn start(&self, conversation: &str) {
        let agent = self.session.enter_view(conversation).ok();
        *self.agent.lock().unwrap_or_else(PoisonError::into_inner) = agent;
    }

    fn outcome_of(&self, id: &str) -> Option<Heard> {
        let agent = self.agent.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome =
            agent.as_ref().ok_or(io::ErrorKind::NotFound.into()).and_then(|it| it.outcome_of(id));
        outcome.unwrap_or_else(|why| {
            Some(HookOutcome::Deny(format!("[DRY-RUN] Not run, and not recorded: {why}")).into())
        })
    }

    fn report(&self, report: Report, plan: &Path) {
        let agent = self.agent.lock().unwrap_or_else(PoisonError::into_inner);
        let linked = self.session.link_plan(plan);
        if let Err(why) = agent.iter().try_for_each(|agent| agent.report(&report)).and(linked) {
            note(&format!("This preview could not be passed on ({why}): {}", report.preview));
        }
    }
}
