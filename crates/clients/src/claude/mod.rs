//! Claude Code: its tools, its plugin, its SDKs, and exactly what its file tools write.

mod batch;
mod edit;
mod file_tools;
#[cfg(feature = "host")]
mod host;
mod javascript_json;
mod line_match;
mod notebook;
mod plugin;
pub mod sdk;
mod settings;
mod text_file;
mod tools;
mod version;

use std::path::PathBuf;

use dryrun_engine::{Call, Decision, Engine, Environment, Event, Variables};
use serde_json::json;

use crate::wire::{AFTER_HOOKS, Answer, Payload, Request};
use crate::{Events, Protocol};
pub use plugin::write_plugin;

/// The event of a skill's inline shell, which skips that of every tool.
const SKILL_SHELL: &str = "PreSkillShellCommand";

/// Claude Code, as it is when its hook gets every event.
pub const CLAUDE: Claude = Claude { are_skills_safe: true };

/// Claude Code, where a skill's inline shell would run unseen.
pub const WITHOUT_SKILL_HOOK: Claude = Claude { are_skills_safe: false };

/// Claude Code.
#[derive(Debug, PartialEq)]
pub struct Claude {
    /// Whether a skill's inline shell is hooked, or switched off.
    are_skills_safe: bool,
}

impl Protocol for Claude {
    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn user_folder(&self, variables: &Variables) -> Option<PathBuf> {
        variables
            .path("CLAUDE_CONFIG_DIR")
            .or_else(|| Some(variables.path("HOME")?.join(".claude")))
    }

    fn events(&self) -> Events {
        Events {
            start: &["SessionStart", "SubagentStart"],
            turn_start: "UserPromptSubmit",
            turn_end: "Stop",
            before: &["PreToolUse", SKILL_SHELL],
            after: &["PostToolUse", "PostToolUseFailure"],
        }
    }

    fn key_for_user(&self) -> Option<&'static str> {
        Some("systemMessage")
    }

    fn has_sent(&self, _: &Payload, _: &Variables) -> bool {
        false
    }

    fn parse(&self, mut payload: Payload, environment: &Environment) -> Result<Event, String> {
        if plugin::QUESTIONS.contains(&&*payload.hook_event_name) {
            payload.hook_event_name = self.events().after[0].into();
        } else if payload.hook_event_name == AFTER_HOOKS {
            payload.hook_event_name = self.events().before[0].into();
        }
        payload.into_event(&CLAUDE, |call| {
            let is_too_old = version::is_too_old_for(&call, &environment.variables);
            if is_too_old { Call { tools: &WITHOUT_SKILL_HOOK, ..call } } else { call }
        })
    }

    /// A payload's folder follows the agent's `cd`. This one stays.
    fn start_folder(&self, _: &Event, environment: &Environment) -> Option<PathBuf> {
        environment.variables.path("CLAUDE_PROJECT_DIR")
    }

    fn encode(&self, request: &Request, decision: Decision) -> Answer {
        match (request.name.as_str(), decision.message()) {
            (SKILL_SHELL, Some(message)) if !decision.runs() => Answer::Block(message.into()),
            (SKILL_SHELL, _) => Answer::Silence,
            (AFTER_HOOKS, note) if decision.runs() => Answer::Json(json!({ "note": note })),
            (AFTER_HOOKS, message) => Answer::Json(json!({ "deny": message })),
            _ => request.specific_output(&decision),
        }
    }

    fn deferral(&self, call: &Call, variables: &Variables) -> Option<Answer> {
        plugin::deferral(call, variables).map(Answer::Json)
    }

    fn answer_held(&self, engine: &Engine, request: &Request) -> Option<Answer> {
        // Only the plugin gets an answer after a call. The note on a read has gone with the call.
        let Event::After { call, output } = &request.event else { return None };
        let answer = plugin::answer(engine, &request.name, call, output);
        Some(answer.map_or(Answer::Silence, Answer::Json))
    }
}
