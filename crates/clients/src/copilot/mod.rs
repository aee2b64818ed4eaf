//! GitHub Copilot CLI. Its hooks get Claude Code's names for events and tools, and its own arguments.

#[cfg(feature = "host")]
mod host;
mod rules;
mod tools;

use std::path::PathBuf;

use dryrun_engine::{Call, Decision, Engine, Environment, Event, Variables};
use serde_json::{Value, json};

use crate::wire::{Answer, Payload, Request};
use crate::{Events, Notes, Protocol};

/// Is set for its hooks, and not for its commands.
const PROJECT: &str = "COPILOT_PROJECT_DIR";

#[derive(Debug)]
pub(crate) struct Copilot;

impl Protocol for Copilot {
    fn title(&self) -> &'static str {
        "Copilot CLI"
    }

    fn user_folder(&self, variables: &Variables) -> Option<PathBuf> {
        variables.path("COPILOT_HOME").or_else(|| Some(variables.path("HOME")?.join(".copilot")))
    }

    fn events(&self) -> Events {
        Events {
            start: &["SessionStart"],
            turn_start: "UserPromptSubmit",
            turn_end: "Stop",
            before: &["PreToolUse"],
            after: &["PostToolUse", "PostToolUseFailure"],
        }
    }

    fn deferral(&self, _: &Call, _: &Variables) -> Option<Answer> {
        None
    }

    fn key_for_user(&self) -> Option<&'static str> {
        None
    }

    /// It runs the hooks in a project's settings for Claude Code. Any client that it has started
    /// may inherit its variables, and those name a transcript.
    fn has_sent(&self, payload: &Payload, variables: &Variables) -> bool {
        [PROJECT, "COPILOT_CLI"].iter().any(|name| variables.get(name).is_some())
            && payload.rest.contains_key("timestamp")
            && !payload.rest.contains_key("transcript_path")
    }

    fn parse(&self, mut payload: Payload, environment: &Environment) -> Result<Event, String> {
        let result = payload.rest.remove("tool_result").unwrap_or_default();
        payload.tool_response = result["text_result_for_llm"].clone();
        payload.into_event(&Self, |call| Call {
            // It gives no id, but a call has one time in all of its hooks.
            id: call.details["timestamp"].as_str().map(Into::into),
            conversation: conversation_of(&call, environment),
            ..call
        })
    }

    /// Its calls name the session's folder, wherever a shell has gone.
    fn start_folder(&self, event: &Event, _: &Environment) -> Option<PathBuf> {
        event.call()?.folder.clone()
    }

    fn encode(&self, request: &Request, decision: Decision) -> Answer {
        match decision.message() {
            Some(note) if decision.runs() => Answer::Json(json!({ "additionalContext": note })),
            _ => request.specific_output(&decision),
        }
    }

    /// The note on a read has gone with the call.
    fn answer_held(&self, _: &Engine, request: &Request) -> Option<Answer> {
        matches!(request.event, Event::After { .. }).then_some(Answer::Silence)
    }
}

/// The session at the top. A subagent has one of its own, and names only its parent's.
fn conversation_of(call: &Call, environment: &Environment) -> String {
    let Value::String(parent) = &call.details["parent_agent_id"] else {
        return call.conversation.clone();
    };
    let notes = Notes::new(environment);
    let top = notes.get(&["copilot", "top", parent]).unwrap_or_else(|| parent.clone());
    if tools::starts_a_subagent(call) {
        notes.put(&["copilot", "top", &call.conversation], &top);
    }
    top
}
