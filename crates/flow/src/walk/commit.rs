//! The `commit` step: the plan goes through the one apply, and then to git.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use dryrun_plan::Plan;
use dryrun_plan::apply::{
    self, Apply, CallError, Options, Past, Refusal, Report, Script, Shell, ToolCall, Tools,
    stale_already,
};
use dryrun_plan::journal::Skip;
use dryrun_plan::refresh::may_mend;
use dryrun_plan::review::Review;
use dryrun_plan::text::count;
use serde_json::Value;
use signal_hook::consts::SIGTERM;

use super::ask::{ensure_approved, needs_review};
use super::{Halt, Outside, Ports, Walk, abridged};
use crate::journal::{Applied, Ending, Event, Ran, Skipped, Visit};

impl Walk<'_, '_> {
    pub fn commit(&self, visit: &Visit, message: Option<&str>, plan: &Plan) -> Result<(), Halt> {
        // An undo may have come between the apply and a resume.
        let done = Past::of_plan(self.ports.tree(), self.ports.project(), plan, None)?.done();
        let stands = |applied: &Applied| applied.done.iter().all(|id| done.contains(id));
        if !self.log.resume_point().applied.as_ref().is_some_and(stands) {
            let (options, outside) = self.ports.prepare_commit(visit, plan, message.is_some())?;
            // The decisions can have been changed since the `ask`, or reset.
            let review = options.review.clone();
            let review =
                review.or_else(|| self.log.resume_point().is_reviewed.then(Review::default));
            if let Some(review) = review.filter(|_| needs_review(plan)) {
                ensure_approved(self.ports, plan, review)?;
            }
            let may_start =
                || self.ensure_time_left().and_then(|()| Ok(self.log.ensure_stored()?));
            let on_ran = |ran| self.log.add(Event::Ran(ran));
            let (applied, halt) = apply(self.ports, plan, options, &*outside, &may_start, &on_ran)?;
            if halt.as_ref().is_none_or(|halt| halt.how != Ending::Unscripted) {
                self.log.add(Event::Applied(applied.clone()));
            }
            halt.map_or_else(|| ensure_complete(applied), Err)?;
        }
        let Some(message) = message.filter(|_| !self.log.resume_point().is_committed) else {
            return Ok(());
        };
        let commit = self.ports.git_commit(plan, message)?;
        commit.notes.into_iter().for_each(|note| self.log.add(Event::Note(note)));
        commit.is_made.then(|| self.log.add(Event::Committed(message.into())));
        Ok(())
    }
}

/// Carries out what is left of `plan`. Each held command and call first asks if it `may_start`.
/// Also returns why one of them was not run to its end, if that is what stopped the apply.
pub(crate) fn apply(
    ports: &dyn Ports,
    plan: &Plan,
    options: Options,
    outside: &dyn Outside,
    may_start: &dyn Fn() -> Result<(), Halt>,
    on_ran: &dyn Fn(Ran),
) -> Result<(Applied, Option<Halt>), Halt> {
    let (tree, project) = (ports.tree(), ports.project());
    let held = Held { outside, may_start, on_ran, halt: RefCell::default() };
    let apply_ports = apply::Ports { tree, shell: &held, tools: &held, ..apply::Ports::default() };
    let prepared = Apply::prepare(apply_ports, project, plan, Options { resume: true, ..options });
    // Once the plan is sealed, a refresh makes another of it, which this run could not go on with.
    if let (Ok(apply), None) = (&prepared, plan.sealed)
        && let skipped = mendable(apply_ports, &project.root, plan, apply)
        && let Some(first) = skipped.first()
    {
        let why = format!("nothing was applied: {}", first.why);
        return Ok((Applied { skipped, ..Applied::default() }, Some(Halt::failed(why))));
    }
    let mut applied = match prepared.and_then(|apply| apply.run(&mut |_| {})) {
        Ok(report) => what_is_missing(report),
        Err(Refusal::NothingToApply | Refusal::NothingAccepted) => Applied::default(),
        Err(refusal @ Refusal::TooManyTargets { .. }) => {
            return Err(Halt::failed(format!(
                "{refusal}; `apply.max_actions` in dryrun.toml sets it"
            )));
        }
        Err(refusal) => return Err(refusal.into()),
    };
    applied.done.extend(Past::of_plan(tree, project, plan, None)?.done());
    Ok((applied, held.halt.take()))
}

/// The stale actions that a refresh could merge.
fn mendable(ports: apply::Ports, root: &Path, plan: &Plan, apply: &Apply) -> Vec<Skipped> {
    let mut stale = stale_already(ports, root, plan, &BTreeSet::new());
    let skipped = apply.skipped().filter(|it| matches!(it.1, Skip::Stale(_))).map(|it| it.0);
    let wanted = apply.pending().chain(skipped).filter(|it| may_mend(it));
    let skip = |id| Some(Skipped { action: id, why: Skip::Stale(stale.remove(&id)?) });
    wanted.map(|it| it.id).filter_map(skip).collect()
}

fn what_is_missing(report: Report) -> Applied {
    // What falls with a rejected change is the reviewer's choice, and is not missed.
    let is_obstacle = |why: &Skip| !matches!(why, Skip::BuildsOn(_) | Skip::NotSelected);
    let blocked = report.skipped.iter().filter(|(_, why)| is_obstacle(why));
    let blocked: HashSet<_> = blocked.map(|(action, _)| action.id).collect();
    let skipped = report.skipped.into_iter().filter(|(_, why)| match why {
        Skip::BuildsOn(cause) => blocked.contains(cause),
        why => is_obstacle(why),
    });
    Applied {
        done: Vec::new(),
        skipped: skipped.map(|(action, why)| Skipped { action: action.id, why }).collect(),
        failure: report.failure.map(|failure| match failure.action {
            Some(action) => format!("action {} failed: {}", action.id, failure.why),
            None => failure.why,
        }),
    }
}

fn ensure_complete(Applied { skipped, failure, .. }: Applied) -> Result<(), Halt> {
    let cause = skipped.iter().min_by_key(|it| matches!(it.why, Skip::BuildsOn(_)));
    match (failure, cause) {
        (Some(why), _) => Err(Halt::failed(why)),
        (None, Some(Skipped { action, why: why @ Skip::MayHaveRun })) => {
            Err(Halt::failed(format!(
                "action {action} is skipped: {why}; `dryrun apply` has --rerun and --without for it"
            )))
        }
        (None, Some(Skipped { why, .. })) => {
            Err(Halt::failed(format!("{} skipped: {why}", count(skipped.len(), "action"))))
        }
        (None, None) => Ok(()),
    }
}

/// The apply's ports for held commands and tool calls, which reports each of them.
struct Held<'a> {
    outside: &'a dyn Outside,
    may_start: &'a dyn Fn() -> Result<(), Halt>,
    on_ran: &'a dyn Fn(Ran),
    /// Why one was not run to its end. The apply itself knows only that it failed.
    halt: RefCell<Option<Halt>>,
}

impl Held<'_> {
    fn attempt<T>(&self, work: impl FnOnce() -> Result<T, Halt>) -> Result<T, String> {
        (self.may_start)().and_then(|()| work()).map_err(|halt| {
            let why = halt.why.clone().unwrap_or_else(|| halt.how.name().into());
            self.halt.replace(Some(halt));
            why
        })
    }
}

impl Shell for Held<'_> {
    fn run(&self, Script { text, shell, folder, .. }: Script) -> io::Result<ExitStatus> {
        let Ok(exit) = self.attempt(|| self.outside.run(text, shell, folder)) else {
            // With a status, and not an error, the apply records what it changed until then.
            return Ok(ExitStatus::from_raw(SIGTERM));
        };
        let (command, output) = (text.into(), abridged(exit.output));
        (self.on_ran)(Ran::Command { command, exit: exit.code, output });
        Ok(ExitStatus::from_raw(i32::from(exit.code) << 8))
    }

    fn git(&self, folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        self.outside.git(folder, arguments, input)
    }
}

impl Tools for Held<'_> {
    fn prepare(&self, call: ToolCall) -> Result<(), String> {
        self.outside.prepare(call.on_server()?, call.input)
    }

    fn call(&self, call: ToolCall) -> Result<Value, CallError> {
        let (tool, input) = (call.on_server().map_err(CallError::Failed)?, call.input);
        let result = self.attempt(|| self.outside.call(tool, input)).map_err(CallError::Failed)?;
        (self.on_ran)(Ran::Tool { tool: Ran::name_of(tool), ok: result.is_ok() });
        // The server's words must not reach the journal by way of the apply's failure.
        result.map(Value::String).map_err(|error| match error {
            CallError::Failed(_) => CallError::Failed(format!("`{}` says so", tool.server)),
            CallError::InDoubt(_) => CallError::InDoubt("no result came".into()),
        })
    }
}
