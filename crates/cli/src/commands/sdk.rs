//! `dryrun sdk`: the core of the Python and Node packages. JSON goes in, and JSON comes out.
//!
//! Each package ships the binary that it speaks to, so none of this is a stable interface.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use dryrun_clients::Client;
use dryrun_clients::claude::WITHOUT_SKILL_HOOK;
use dryrun_clients::claude::sdk::{InView, Session};
use dryrun_clients::wire::{MAX_PAYLOAD_BYTES, read_payload};
use dryrun_engine::{Call, Engine, HookOutcome, Report, Verdict};
use dryrun_mcp::Catalog;
use dryrun_plan::Plan;
use dryrun_rehearsal::{Agent, Listener, Options, rehearse_and_report};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::run::explain;
use crate::context::Context;
use crate::error::{Error, Result, note};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Say whether a call is held
    IsWrite,
    /// Say what a call would do
    Preview,
    /// Set a session up in an empty folder
    Open { session: PathBuf },
    /// Answer a hook event, with the previews from SEEN on
    Hook { session: PathBuf, seen: u64 },
    /// Answer the session's plugin
    Plugin { session: PathBuf },
    /// Start Claude Code in a view
    Rehearse {
        session: PathBuf,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

#[derive(Deserialize)]
struct ToolCall {
    tool_name: String,
    tool_input: Value,
}

pub fn run(context: &Context, verb: Verb) -> Result<ExitCode> {
    let engine = || Engine::new(Default::default());
    let call = || {
        let ToolCall { tool_name, tool_input } = serde_json::from_slice(&input()?)?;
        Ok::<_, Error>(Call::new(&WITHOUT_SKILL_HOOK, tool_name, tool_input))
    };
    match verb {
        Verb::IsWrite => {
            print(!engine().judge(&call()?).is_ok_and(|it| it.judgement.verdict == Verdict::Read))
        }
        Verb::Preview => print(engine().preview(&call()?)),
        Verb::Open { session } => {
            let request = serde_json::from_slice(&input()?)?;
            print(Session::open(&session, &std::env::current_exe()?, request)?)
        }
        Verb::Hook { session, seen } => print(Session::at(&session)?.answer(
            &input()?,
            seen,
            Some(Arc::new(Catalog::Listing)),
        )?),
        Verb::Plugin { session } => {
            Session::at(&session)?.answer_plugin(&input()?)?.map_or(Ok(ExitCode::SUCCESS), print)
        }
        Verb::Rehearse { session, command } => rehearse(context, Session::at(&session)?, command),
    }
}

/// Standard input and output are the client's own line to the SDK.
fn rehearse(context: &Context, session: Session, command: Vec<OsString>) -> Result<ExitCode> {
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

    fn outcome_of(&self, id: &str) -> Option<HookOutcome> {
        let agent = self.agent.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome =
            agent.as_ref().ok_or(io::ErrorKind::NotFound.into()).and_then(|it| it.outcome_of(id));
        outcome.unwrap_or_else(|why| {
            Some(HookOutcome::Deny(format!("[DRY-RUN] Not run, and not recorded: {why}")))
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

fn input() -> Result<Vec<u8>> {
    let input = read_payload()?;
    match input.len() {
        0..=MAX_PAYLOAD_BYTES => Ok(input),
        _ => Err(Error::message("the payload is over the limit of 64 MiB")),
    }
}

fn print(answer: impl Serialize) -> Result<ExitCode> {
    dryrun_plan::write_line(&mut io::stdout().lock(), &answer)?;
    Ok(ExitCode::SUCCESS)
}
