//! `dryrun sdk`: the core of the Python and Node packages.
//!
//! Each package ships the binary that it speaks to, so none of this is a stable interface.

mod calls;
mod line;
mod plans;
mod rehearse;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use dryrun_clients::claude::WITHOUT_SKILL_HOOK;
use dryrun_clients::claude::sdk::{self, Delivery, Session};
use dryrun_clients::wire::{Answer, answer_lines};
use dryrun_engine::{Call, Engine, Environment, Options, Verdict};
use dryrun_mcp::Catalog;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::context::Context;
use crate::error::Result;
use line::Fault;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Answer each line of JSON with one, until the input ends
    Serve,
    /// Answer a session's plugin
    Plugin { session: PathBuf },
    /// Start Claude Code in a view
    Rehearse {
        session: PathBuf,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

/// A package's line: the program's working folder, and what it wants.
type Line = (PathBuf, Request);

/// Each has all that its answer needs, so a new process can go on where another has died.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    IsWrite(String, Value),
    Preview(String, Value),
    IsDryRun(calls::Hooks),
    Decide(calls::Hooks, calls::ToolCall),
    Look(calls::Hooks, PathBuf),
    Open(PathBuf, sdk::Request),
    Hook(PathBuf, Box<Delivery>),
    Plans(PathBuf),
    Load(plans::Place),
    Show(plans::Place, agent_dryrun::Form),
    Discard(plans::Place),
    Apply(plans::Place, plans::Run),
    Undo(plans::Place, plans::Run),
}

pub fn run(context: &Context, verb: Verb) -> Result<ExitCode> {
    match verb {
        Verb::Serve => {
            while let Some(request) = line::read()? {
                line::answer(request.and_then(|it| answer(&context.environment, it)))?;
            }
        }
        Verb::Plugin { session } => {
            let answer = |line: &[u8]| {
                Session::at(&session)
                    .ok()?
                    .answer_plugin(serde_json::from_slice(line).ok()?)
                    .ok()?
            };
            answer_lines(|line| answer(line).map_or(Answer::Silence, Answer::Json))?;
        }
        Verb::Rehearse { session, command } => {
            return rehearse::run(context, Session::at(&session)?, command);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn answer(environment: &Environment, (folder, request): Line) -> std::result::Result<Value, Fault> {
    std::env::set_current_dir(folder)?;
    let engine =
        || Engine::new(Options { environment: Some(environment.clone()), ..Options::default() });
    let call = |tool, input| Call::new(&WITHOUT_SKILL_HOOK, tool, input);
    Ok(match request {
        Request::IsWrite(tool, input) => {
            let verdict = engine().judge(&call(tool, input)).map(|it| it.judgement.verdict);
            json!(verdict != Ok(Verdict::Read))
        }
        Request::Preview(tool, input) => json!(engine().preview(&call(tool, input))),
        Request::IsDryRun(hooks) => json!(hooks.is_dry_run(environment)),
        Request::Decide(hooks, call) => hooks.decide(environment, call),
        Request::Look(hooks, path) => hooks.look(environment, &path),
        Request::Open(folder, request) => {
            json!(Session::open(&folder, &std::env::current_exe()?, request)?)
        }
        Request::Hook(folder, event) => {
            let session = Session::at(&folder)?;
            // A rehearsal starts servers only inside its view.
            let catalog = if session.rehearses() { Catalog::Kept } else { Catalog::Listing };
            json!(session.answer(*event, Some(Arc::new(catalog)))?)
        }
        Request::Plans(project) => json!(agent_dryrun::Plan::paths_in(project)?),
        Request::Load(place) => plans::describe(&place.load(environment)?)?,
        Request::Show(place, form) => plans::show(&place.load(environment)?, form)?,
        Request::Discard(place) => json!(place.load(environment)?.discard()?),
        Request::Apply(place, run) => json!(run.apply(&place.load(environment)?, environment)?),
        Request::Undo(place, run) => json!(run.undo(&place.load(environment)?)?),
    })
}
