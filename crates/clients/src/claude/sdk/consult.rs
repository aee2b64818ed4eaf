//! Asking the program about a call before it is recorded: its own hooks first, and then, where the
//! client would have asked for permission, its permission callback.
//!
//! A package runs those for each [`Question`], and sends the event again with the answers.

use std::collections::HashMap;

use dryrun_engine::{Call, Engine, HookOutcome, Mode, Route, Verdict, notice};
use serde::Serialize;
use serde_json::{Value, json};

use super::agent::Agent;
use super::own_hooks::{decision_of, outcome_of};
use crate::claude::batch::WRITING_TOOLS;
use crate::claude::settings;

pub(super) const BEFORE: &str = "PreToolUse";
const PERMISSION: &str = "PermissionRequest";

/// What a program has answered so far, by the key of each question.
pub type Answers = HashMap<String, Vec<Value>>;

/// An event to put to the program's own hooks.
#[derive(Debug, Serialize)]
pub struct Question {
    key: String,
    /// What it has in the place of the fields of the event at hand.
    fields: Value,
}

pub(super) struct Consultation<'a> {
    pub engine: &'a Engine,
    pub agent: &'a Agent,
    pub answers: &'a Answers,
    pub has_own_hooks: bool,
    pub obeys_permissions: bool,
    pub rehearses: bool,
}

impl Consultation<'_> {
    /// What the program makes of `call`, or what to ask it first.
    pub fn outcome(&self, call: &Call) -> Result<HookOutcome, Question> {
        let hooks = if self.has_own_hooks { self.ask(BEFORE, call)? } else { &[] };
        let outcome = outcome_of(hooks);
        let is_rewritten = matches!(&outcome, HookOutcome::Rewrite(input) if *input != *call.input);
        let call = match &outcome {
            HookOutcome::Deny(_) => return Ok(outcome),
            HookOutcome::Rewrite(input) => call.with_input(input.clone()),
            HookOutcome::Unchanged => call.clone(),
        };
        if !self.obeys_permissions || !self.would_be_held(&call) {
            return Ok(outcome);
        }
        match decision_of(hooks) {
            Some("allow") => return Ok(outcome),
            None if self.is_permitted(&call, is_rewritten) => return Ok(outcome),
            _ => {}
        }
        let is_asked = call.details["permission_mode"] != "dontAsk";
        let permission = if is_asked { self.ask(PERMISSION, &call)? } else { &[] };
        Ok(match (outcome_of(permission), decision_of(permission)) {
            (HookOutcome::Unchanged, Some("allow")) => outcome,
            (HookOutcome::Unchanged, _) => HookOutcome::Deny(notice::NOT_PERMITTED.into()),
            (changed, _) => changed,
        })
    }

    fn ask(&self, event: &str, call: &Call) -> Result<&[Value], Question> {
        let key = format!("{event} {}", call.id.as_deref().unwrap_or_default());
        self.answers.get(&key).map(Vec::as_slice).ok_or_else(|| {
            let fields = json!({
                "hook_event_name": event,
                "tool_name": call.tool,
                "tool_input": call.input,
                "tool_use_id": call.id,
            });
            Question { key, fields }
        })
    }

    /// The client asks for a call that runs by itself. One that a rule denies needs no asking.
    fn would_be_held(&self, call: &Call) -> bool {
        let described = self.engine.with_server(call);
        let Ok(judged) = self.engine.judge(described.as_ref().unwrap_or(call)) else {
            return false;
        };
        let is_held = if self.rehearses {
            let root = self.engine.session(call).root;
            match judged.route() {
                Route::File(paths) => !paths.iter().all(|it| it.starts_with(root)),
                route => route == Route::Hold,
            }
        } else {
            judged.judgement.verdict != Verdict::Read
        };
        is_held && self.engine.mode_for(call) == Mode::DryRun && judged.refusal().is_none()
    }

    /// Whether the client would run `call` unasked. The plugin, if it is loaded, has its word on
    /// the input that the model gave.
    fn is_permitted(&self, call: &Call, is_rewritten: bool) -> bool {
        let mode = call.details["permission_mode"].as_str();
        // A person's review takes the place of the model that would judge the call.
        if mode == Some("auto") {
            return true;
        }
        let id = call.id.as_deref().filter(|_| !is_rewritten);
        if let Some(needs_asking) = id.and_then(|id| self.agent.needs_asking(id)) {
            return !needs_asking;
        }
        let session = self.engine.session(call);
        let is_edit_inside = || {
            let path = call.text("file_path").or(call.text("notebook_path"));
            let path = path.and_then(|it| call.absolute("", it).ok());
            WRITING_TOOLS.contains(&&*call.tool)
                && path.is_some_and(|it| it.starts_with(session.root))
        };
        mode == Some("bypassPermissions")
            || (mode == Some("acceptEdits") && is_edit_inside())
            || settings::is_allowed(call, &session)
    }
}
