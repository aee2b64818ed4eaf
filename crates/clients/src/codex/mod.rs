//! Codex.

#[cfg(feature = "host")]
mod host;
mod rules;
mod tools;

use std::path::PathBuf;

use dryrun_engine::{Call, Decision, Engine, Environment, Event, Variables};

use crate::wire::{Answer, Payload, Request};
use crate::{Events, Notes, Protocol};

#[derive(Debug)]
pub(crate) struct Codex;

impl Protocol for Codex {
    fn title(&self) -> &'static str {
        "Codex"
    }

    fn user_folder(&self, variables: &Variables) -> Option<PathBuf> {
        variables.path("CODEX_HOME").or_else(|| Some(variables.path("HOME")?.join(".codex")))
    }

    fn events(&self) -> Events {
        Events {
            start: &["SessionStart"],
            turn_start: "UserPromptSubmit",
            turn_end: "Stop",
            before: &["PreToolUse"],
            after: &["PostToolUse"],
        }
    }

    fn deferral(&self, _: &Call, _: &Variables) -> Option<Answer> {
        None
    }

    fn key_for_user(&self) -> Option<&'static str> {
        Some("systemMessage")
    }

    fn has_sent(&self, _: &Payload, _: &Variables) -> bool {
        false
    }

    fn parse(&self, payload: Payload, _: &Environment) -> Result<Event, String> {
        payload.into_event(&Self, |call| call)
    }

    /// A call's `workdir` comes as its `cwd`, so only the start of a session tells where that is.
    fn start_folder(&self, event: &Event, environment: &Environment) -> Option<PathBuf> {
        let call = event.call().filter(|call| !call.conversation.is_empty())?;
        let (notes, key) = (Notes::new(environment), ["codex", "folder", &call.conversation]);
        if let Event::Start(_) = event {
            notes.put(&key, &call.resolved_folder());
        }
        notes.get(&key)
    }

    fn encode(&self, request: &Request, decision: Decision) -> Answer {
        request.specific_output(&decision)
    }

    /// The note on a read has gone with the call.
    fn answer_held(&self, _: &Engine, request: &Request) -> Option<Answer> {
        matches!(request.event, Event::After { .. }).then_some(Answer::Silence)
    }
}
