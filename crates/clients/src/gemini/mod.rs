//! Gemini CLI.

#[cfg(feature = "host")]
mod host;
mod mirror;
mod rules;
mod tools;

use std::path::PathBuf;

use dryrun_engine::{Call, Decision, Engine, Environment, Event, Tools, Variables};
use dryrun_plan::McpTool;
use serde_json::json;

use crate::wire::{Answer, Payload, Request};
use crate::{Events, Protocol};
use mirror::Mirror;

#[derive(Debug)]
pub(crate) struct Gemini;

impl Protocol for Gemini {
    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn user_folder(&self, variables: &Variables) -> Option<PathBuf> {
        Some(variables.path("GEMINI_CLI_HOME").or_else(|| variables.path("HOME"))?.join(".gemini"))
    }

    fn events(&self) -> Events {
        Events {
            start: &["SessionStart"],
            turn_start: "BeforeAgent",
            turn_end: "AfterAgent",
            before: &["BeforeTool"],
            after: &["AfterTool"],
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

    fn parse(&self, mut payload: Payload, _: &Environment) -> Result<Event, String> {
        payload.tool_response = payload.tool_response["llmContent"].clone();
        payload.into_event(&Self, |call| {
            let context = &call.details["mcp_context"];
            let names = context["server_name"].as_str().zip(context["tool_name"].as_str());
            let mcp = names.map(|(server, tool)| McpTool::new(self.name(), server, tool));
            let below = call.text("dir_path").filter(|_| call.tool == "run_shell_command");
            let below = below.map(|below| call.folder.clone().unwrap_or_default().join(below));
            Call { mcp, folder: below.or(call.folder), ..call }
        })
    }

    fn start_folder(&self, _: &Event, environment: &Environment) -> Option<PathBuf> {
        ["GEMINI_PROJECT_DIR", "CLAUDE_PROJECT_DIR"]
            .iter()
            .find_map(|it| environment.variables.path(it))
    }

    /// It takes a note on a call only once that has run.
    fn encode(&self, request: &Request, decision: Decision) -> Answer {
        match (request.is_before(), decision.runs()) {
            (true, true) => Answer::Silence,
            (true, false) => {
                Answer::Json(json!({ "decision": "deny", "reason": decision.message() }))
            }
            (false, _) => request.specific_output(&decision),
        }
    }

    fn answer_held(&self, engine: &Engine, request: &Request) -> Option<Answer> {
        let plans = engine.environment().variables.path("GEMINI_PLANS_DIR")?;
        Mirror::beside(&plans)?.answer(engine, request)
    }
}
