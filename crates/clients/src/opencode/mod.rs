//! OpenCode. It has no command hooks, so a plugin of ours runs one, and writes its payloads.

#[cfg(feature = "host")]
mod host;
mod rules;
mod tools;

use std::path::PathBuf;

use dryrun_engine::{Call, Decision, Engine, Environment, Event, Tools, Variables};
use dryrun_plan::McpTool;
use serde_json::json;

use crate::wire::{Answer, Payload, Request};
use crate::{Events, Protocol};

#[derive(Debug)]
pub(crate) struct OpenCode;

impl Protocol for OpenCode {
    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn user_folder(&self, variables: &Variables) -> Option<PathBuf> {
        standard_folder(variables, "XDG_CONFIG_HOME", ".config")
    }

    fn events(&self) -> Events {
        Events {
            start: &["start"],
            turn_start: "chat.message",
            turn_end: "session.idle",
            before: &["tool.execute.before"],
            after: &["tool.execute.after"],
        }
    }

    fn deferral(&self, _: &Call, _: &Variables) -> Option<Answer> {
        None
    }

    fn key_for_user(&self) -> Option<&'static str> {
        Some("toast")
    }

    fn has_sent(&self, _: &Payload, _: &Variables) -> bool {
        false
    }

    fn parse(&self, payload: Payload, _: &Environment) -> Result<Event, String> {
        payload.into_event(&Self, |call| {
            let below = call.text("workdir").filter(|_| call.tool == "bash");
            let below = below.map(|below| call.folder.clone().unwrap_or_default().join(below));
            Call { mcp: mcp_tool(&call), folder: below.or(call.folder), ..call }
        })
    }

    fn start_folder(&self, _: &Event, environment: &Environment) -> Option<PathBuf> {
        environment.variables.path("OPENCODE_PROJECT_DIR")
    }

    fn encode(&self, _: &Request, decision: Decision) -> Answer {
        let key = if decision.runs() { "note" } else { "deny" };
        decision.message().map_or(Answer::Silence, |it| Answer::Json(json!({ key: it })))
    }

    fn answer_held(&self, _: &Engine, _: &Request) -> Option<Answer> {
        None
    }
}

/// Its folder in one of the XDG base folders, which it uses on macOS too.
fn standard_folder(variables: &Variables, name: &str, in_home: &str) -> Option<PathBuf> {
    let base = variables.path(name).or_else(|| Some(variables.path("HOME")?.join(in_home)));
    Some(base?.join("opencode"))
}

/// A tool's name is `SERVER_TOOL`. The plugin lists the servers, since either part may have a `_`.
fn mcp_tool(call: &Call) -> Option<McpTool> {
    let names = call.details["servers"].as_array()?.iter().filter_map(|it| it.as_str());
    let on_server = |server: &str| {
        let spelled = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let tool = call.tool.strip_prefix(&spelled)?.strip_prefix('_')?;
        Some(McpTool::new(OpenCode.name(), server, tool))
    };
    let is_built_in = !matches!(OpenCode.intent(call), dryrun_engine::Intent::Unknown);
    names.filter_map(on_server).max_by_key(|it| it.server.len()).filter(|_| !is_built_in)
}
