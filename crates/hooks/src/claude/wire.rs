//! The JSON that Claude Code sends to a command hook, and the answers that it obeys.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::call::Call;
use crate::decision::Decision;
use crate::environment::Mode;
use crate::hooks::DryRunHooks;
use crate::notice;

/// The largest payload that is looked at. A larger one is held and not recorded.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// What a command hook answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    #[serde(default)]
    tool_response: Value,
    #[serde(default)]
    error: Value,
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
        let request = match Request::parse(payload) {
            Ok(request) => request,
            Err(answer) => return answer,
        };
        match &request.event {
            Event::Start => request.tell(Some(notice::SESSION_START.into())),
            Event::Before(call) => request.answer(self.decide(call)),
            Event::After { .. } | Event::Other => Answer::Silence,
        }
    }
}

/// One payload, understood.
#[derive(Clone, Debug)]
pub struct Request {
    /// What it is about.
    pub event: Event,
    name: String,
}

/// What Claude Code tells a hook.
#[derive(Clone, Debug)]
pub enum Event {
    /// A session or a subagent starts.
    Start,
    /// This call is about to run.
    Before(Call),
    /// This call has run.
    After {
        /// The call.
        call: Call,
        /// What it printed, or its error.
        output: String,
    },
    /// Anything else.
    Other,
}

impl Request {
    /// Reads a payload, or gives the answer that holds it.
    pub fn parse(payload: &[u8]) -> Result<Self, Answer> {
        let request = parse(payload).and_then(|payload| {
            Ok(Self { name: payload.hook_event_name.clone(), event: payload.into_event()? })
        });
        request.map_err(|why| Answer::failed(&why))
    }

    /// Whether this is a skill's inline shell, of which no [`Event::After`] follows.
    pub fn is_from_a_skill(&self) -> bool {
        self.name == "PreSkillShellCommand"
    }

    /// Gives a decision on an [`Event::Before`].
    pub fn answer(&self, decision: Decision) -> Answer {
        match (decision, self.is_from_a_skill()) {
            (Decision::Run { .. }, true) => Answer::Silence,
            (Decision::Run { note }, false) => self.tell(note),
            (Decision::Hold { message, .. } | Decision::TurnDown { message }, true) => {
                Answer::Block(message)
            }
            (Decision::Hold { message, .. } | Decision::TurnDown { message }, false) => self
                .output(
                    json!({ "permissionDecision": "deny", "permissionDecisionReason": message }),
                ),
        }
    }

    /// Tells the agent something, if there is anything.
    pub fn tell(&self, note: Option<String>) -> Answer {
        note.map_or(Answer::Silence, |note| self.output(json!({ "additionalContext": note })))
    }

    fn output(&self, mut fields: Value) -> Answer {
        fields["hookEventName"] = self.name.as_str().into();
        Answer::Json(json!({ "hookSpecificOutput": fields }))
    }
}

impl Answer {
    /// Prints the answer, and returns the exit code that goes with it.
    pub fn give(self) -> u8 {
        let why = match self {
            Self::Silence => return 0,
            Self::Block(why) => why,
            Self::Json(json) => match io::stdout().write_all(format!("{json}\n").as_bytes()) {
                Ok(()) => return 0,
                Err(error) => {
                    format!("[DRY-RUN] Not run: dryrun could not give its answer: {error}")
                }
            },
        };
        let _ = writeln!(io::stderr(), "{why}");
        // With any other failing code, the client runs the call.
        2
    }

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
    fn into_event(self) -> Result<Event, String> {
        Ok(match self.hook_event_name.as_str() {
            "PreToolUse" | "PreSkillShellCommand" => Event::Before(self.into_call()?),
            "SessionStart" | "SubagentStart" => Event::Start,
            "PostToolUse" | "PostToolUseFailure" => {
                let output =
                    [&self.tool_response["stdout"], &self.tool_response["stderr"], &self.error];
                let output = output.into_iter().filter_map(Value::as_str).collect();
                self.into_call().map_or(Event::Other, |call| Event::After { call, output })
            }
            "PermissionRequest" | "PermissionDenied" => Event::Other,
            // It may be another client's word for "about to run".
            other if self.tool_name.is_some() || self.tool_input.is_some() => {
                return Err(format!("the hook event `{other}` is not one of Claude Code's"));
            }
            _ => Event::Other,
        })
    }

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
