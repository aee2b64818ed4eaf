//! The JSON that Claude Code sends to a command hook, and the answers that it obeys.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::call::Call;
use crate::decision::Decision;
use crate::environment::Mode;
use crate::hooks::DryRunHooks;
use crate::notice;

/// The largest payload that is looked at. A larger one is held and not recorded.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// What a command hook answers.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Answer {
    /// Print nothing and exit 0.
    Silence,
    /// Print this and exit 0.
    Json(Value),
    /// Print this to stderr and exit 2. Every client then holds the call, whatever the event.
    Block(String),
}

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Payload {
    hook_event_name: String,
    tool_name: Option<String>,
    tool_input: Option<Value>,
    tool_use_id: Option<String>,
    session_id: Option<String>,
    agent_id: Option<String>,
    cwd: Option<PathBuf>,
}

impl DryRunHooks {
    /// Answers one of Claude Code's hook payloads. What cannot be understood is held.
    ///
    /// ```
    /// use agent_dryrun::{DryRunHooks, claude::Answer};
    ///
    /// let hooks = DryRunHooks::builder().build();
    /// let read = r#"{"hook_event_name": "PreToolUse", "tool_name": "Bash",
    ///                "tool_input": {"command": "ls"}}"#;
    /// assert_eq!(hooks.answer_claude(read.as_bytes()), Answer::Silence);
    /// assert!(matches!(hooks.answer_claude(b"{"), Answer::Block(_)));
    /// ```
    pub fn answer_claude(&self, payload: &[u8]) -> Answer {
        if self.mode() == Mode::Execute {
            return Answer::Silence;
        }
        let answer = parse(payload).and_then(|payload| self.answer_event(payload));
        answer.unwrap_or_else(|why| Answer::failed(&why))
    }

    fn answer_event(&self, payload: Payload) -> Result<Answer, String> {
        let event = payload.hook_event_name.clone();
        let output = |mut fields: Value| {
            fields["hookEventName"] = event.as_str().into();
            Answer::Json(json!({ "hookSpecificOutput": fields }))
        };
        Ok(match event.as_str() {
            "PreToolUse" => match self.decide(&payload.into_call()?) {
                Decision::Run { note: None } => Answer::Silence,
                Decision::Run { note: Some(note) } => output(json!({ "additionalContext": note })),
                Decision::Hold { message, .. } | Decision::TurnDown { message } => output(
                    json!({ "permissionDecision": "deny", "permissionDecisionReason": message }),
                ),
            },
            "PreSkillShellCommand" => match self.decide(&payload.into_call()?) {
                Decision::Run { .. } => Answer::Silence,
                Decision::Hold { message, .. } | Decision::TurnDown { message } => {
                    Answer::Block(message)
                }
            },
            "SessionStart" | "SubagentStart" => {
                output(json!({ "additionalContext": notice::SESSION_START }))
            }
            "PostToolUse" | "PostToolUseFailure" | "PermissionRequest" | "PermissionDenied" => {
                Answer::Silence
            }
            // It may be another client's word for "about to run".
            _ if payload.tool_name.is_some() || payload.tool_input.is_some() => {
                return Err(format!("the hook event `{event}` is not one of Claude Code's"));
            }
            _ => Answer::Silence,
        })
    }
}

impl Answer {
    /// Holds a call that could not even be looked at.
    pub fn failed(why: &str) -> Self {
        tracing::error!(why, "held a payload that could not be used");
        Self::Block(notice::failed(&why))
    }
}

fn parse(payload: &[u8]) -> Result<Payload, String> {
    match payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload).trim_ascii() {
        _ if payload.len() > MAX_PAYLOAD_BYTES => {
            Err("the hook's payload is over the limit of 64 MiB".into())
        }
        [] => Err("the hook's payload is empty".into()),
        json @ [b'{', ..] => serde_json::from_slice(json)
            .map_err(|why| format!("the hook's payload is not valid: {why}")),
        _ => Err("the hook's payload is not a JSON object".into()),
    }
}

impl Payload {
    fn into_call(self) -> Result<Call, String> {
        let missing = |field| format!("the hook's payload has no `{field}`");
        let tool =
            self.tool_name.filter(|name| !name.is_empty()).ok_or_else(|| missing("tool_name"))?;
        Ok(Call {
            id: self.tool_use_id.filter(|id| !id.is_empty()),
            folder: self.cwd,
            agent: self.agent_id,
            conversation: self.session_id.unwrap_or_default(),
            ..Call::new(tool, self.tool_input.ok_or_else(|| missing("tool_input"))?)
        })
    }
}
