//! The JSON that a client sends to a command hook, and the answers that it obeys.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use dryrun_plan::McpTool;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::call::Call;
use crate::client::Client;
use crate::decision::Decision;
use crate::environment::Mode;
use crate::gemini::Mirror;
use crate::hooks::DryRunHooks;
use crate::{claude, notice};

/// The largest payload that is looked at. A larger one is held and not recorded.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// Reads a payload from standard input. Of one that is too large, it keeps enough to tell.
pub fn read_payload() -> io::Result<Vec<u8>> {
    let mut payload = Vec::with_capacity(8192);
    if io::stdin().take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(&mut payload)? > MAX_PAYLOAD_BYTES
    {
        // A client whose write fails may take the hook for broken, and run the call.
        let _ = io::copy(&mut io::stdin().take(16 * MAX_PAYLOAD_BYTES as u64), &mut io::sink());
    }
    Ok(payload)
}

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
    #[serde(default)]
    mcp_context: Value,
}

impl DryRunHooks {
    /// Answers one of `client`'s hook payloads. What cannot be understood is held.
    ///
    /// ```
    /// use agent_dryrun::{Client, DryRunHooks, wire::Answer};
    ///
    /// let hooks = DryRunHooks::builder().build();
    /// let read = r#"{"hook_event_name": "PreToolUse", "tool_name": "Bash",
    ///                "tool_input": {"command": "ls"}}"#;
    /// assert_eq!(hooks.answer(Client::Claude, read.as_bytes()), Answer::Silence);
    /// assert!(matches!(hooks.answer(Client::Gemini, read.as_bytes()), Answer::Block(_)));
    /// ```
    pub fn answer(&self, client: Client, payload: &[u8]) -> Answer {
        if self.mode() == Mode::Execute {
            return Answer::Silence;
        }
        let request = match Request::parse(client, payload) {
            Ok(request) => request,
            Err(answer) => return answer,
        };
        let plans = self.environment().gemini_plans.as_deref().filter(|_| client == Client::Gemini);
        match (&request.event, plans.and_then(Mirror::beside)) {
            (Event::Before(call), Some(mirror)) if self.mode_for(call) == Mode::DryRun => mirror
                .decide(self, &mirror.unredirected(call.clone()))
                .unwrap_or_else(|it| request.answer(it)),
            (Event::Before(call), _) => request.answer(self.decide(call)),
            (Event::Start(call) | Event::After { call, .. } | Event::Result { call, .. }, _)
                if self.mode_for(call) == Mode::Execute =>
            {
                Answer::Silence
            }
            (Event::Start(_), _) => request.tell(Some(notice::SESSION_START.into())),
            (Event::After { call, .. }, Some(mirror)) if mirror.served(call) => {
                request.tell(Some(notice::MIRRORED.into()))
            }
            // Gemini takes a note only after the call.
            (Event::After { call, .. }, _) if client == Client::Gemini => {
                request.tell(self.note_after(call))
            }
            (Event::Result { call, error }, _) => {
                claude::better_result(self, call, error).map_or(Answer::Silence, Answer::Json)
            }
            (Event::After { .. } | Event::Other, _) => Answer::Silence,
        }
    }
}

/// One payload, understood.
#[derive(Clone, Debug)]
pub struct Request {
    /// What it is about.
    pub event: Event,
    name: String,
    client: Client,
}

/// What a client tells a hook.
#[derive(Clone, Debug)]
pub enum Event {
    /// A session or a subagent starts. The call has no tool, and only says where.
    Start(Call),
    /// This call is about to run.
    Before(Call),
    /// This call has run.
    After {
        /// The call.
        call: Call,
        /// What it printed, or its error.
        output: String,
    },
    /// Our own plugin asks whether this call, which is over, should get a better result.
    Result {
        /// The call.
        call: Call,
        /// The client's complaint, if it had one.
        error: String,
    },
    /// Anything else.
    Other,
}

impl Request {
    /// The client's name for the event.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Reads a payload, or gives the answer that holds it.
    pub fn parse(client: Client, payload: &[u8]) -> Result<Self, Answer> {
        let request = parse(payload).and_then(|payload| {
            Ok(Self {
                name: payload.hook_event_name.clone(),
                client,
                event: payload.into_event(client)?,
            })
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
            (Decision::Run { .. }, _) if self.client == Client::Gemini => Answer::Silence,
            (Decision::Hold { message, .. } | Decision::TurnDown { message }, _)
                if self.client == Client::Gemini =>
            {
                Answer::Json(json!({ "decision": "deny", "reason": message }))
            }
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
    fn into_event(self, client: Client) -> Result<Event, String> {
        Ok(match self.hook_event_name.as_str() {
            name if client.events_before_a_call().contains(&name) => {
                Event::Before(self.into_call(client)?)
            }
            "SessionStart" | "SubagentStart" => {
                let (folder, conversation) = (self.cwd, self.session_id.unwrap_or_default());
                Event::Start(Call { folder, conversation, ..Call::new("", Value::Null) })
            }
            "PostToolUse" | "PostToolUseFailure" | "AfterTool" => {
                let response = &self.tool_response;
                let output = [
                    response,
                    &response["stdout"],
                    &response["stderr"],
                    &response["llmContent"],
                    &self.error,
                ];
                let output = output.into_iter().filter_map(Value::as_str).collect();
                self.into_call(client).map_or(Event::Other, |call| Event::After { call, output })
            }
            "ToolResult" => {
                let error = self.error.as_str().unwrap_or_default().to_owned();
                Event::Result { call: self.into_call(client)?, error }
            }
            "PermissionRequest" | "PermissionDenied" => Event::Other,
            // It may be another client's word for "about to run".
            other if self.tool_name.is_some() || self.tool_input.is_some() => {
                return Err(format!("the hook event `{other}` is not one of {client}'s"));
            }
            _ => Event::Other,
        })
    }

    fn into_call(self, client: Client) -> Result<Call, String> {
        let missing = |field| format!("the hook's payload has no `{field}`");
        let tool =
            self.tool_name.filter(|name| !name.is_empty()).ok_or_else(|| missing("tool_name"))?;
        let call = Call::new(tool, self.tool_input.ok_or_else(|| missing("tool_input"))?);
        let mcp =
            self.mcp_context["server_name"].as_str().zip(self.mcp_context["tool_name"].as_str());
        let below = call.text("dir_path").filter(|_| call.tool == "run_shell_command");
        Ok(Call {
            id: self.tool_use_id.filter(|id| !id.is_empty()),
            folder: below
                .map(|below| self.cwd.clone().unwrap_or_default().join(below))
                .or(self.cwd),
            agent: self.agent_id,
            conversation: self.session_id.unwrap_or_default(),
            mcp: mcp.map(|(server, tool)| McpTool {
                via: client.name().into(),
                server: server.into(),
                tool: tool.into(),
            }),
            client,
            ..call
        })
    }
}
