//! The answer to one of an SDK's hook events.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::agent::Report;
use super::own_hooks::{Said, escapes_the_view};
use crate::call::Call;
use crate::claude::{self, Finished};
use crate::decision::Decision;
use crate::environment::Mode;
use crate::hooks::DryRunHooks;
use crate::{Client, notice};

/// The events that an SDK passes on beside those before a call. It has no `SessionStart`.
pub(super) const TELLING_EVENTS: [&str; 4] =
    ["UserPromptSubmit", "SubagentStart", "PostToolBatch", "Stop"];

/// What an SDK's hook does next. It has no way to say "allow".
#[derive(Debug, Default, Serialize)]
pub struct Reply {
    /// Why the call does not run.
    pub deny: Option<String>,
    /// What to tell the agent beside that.
    pub note: Option<String>,
    /// The input that was judged, if one of the program's own hooks gave it.
    pub input: Option<Value>,
    /// What to hand to the callback first, in order.
    pub reports: Vec<Report>,
    /// What to pass as `seen` next time.
    pub seen: u64,
}

#[derive(Deserialize)]
pub(super) struct Payload {
    hook_event_name: String,
    #[serde(default)]
    pub session_id: String,
    pub cwd: PathBuf,
    agent_id: Option<String>,
    #[serde(flatten)]
    call: ToolCall,
    #[serde(default)]
    tool_calls: Vec<ToolCall>,
    /// What the program's own hooks have answered, in the order in which they did.
    #[serde(default)]
    own_answers: Vec<Value>,
    /// The plugin's: the client's complaint, if it had one.
    #[serde(default)]
    error: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolCall {
    tool_name: String,
    tool_input: Value,
    tool_use_id: Option<String>,
    tool_response: Value,
}

impl Payload {
    pub fn is_before_a_call(&self) -> bool {
        self.is_late() || Client::Claude.events_before_a_call().contains(&&*self.hook_event_name)
    }

    /// Whether it only passes on an answer that came after our hook had let the call run.
    fn is_late(&self) -> bool {
        self.hook_event_name == "LateAnswer"
    }

    /// Whether the plugin sends it before the first call, from inside the client's environment.
    pub fn is_plugin_start(&self) -> bool {
        self.hook_event_name == "PluginStart"
    }

    /// What the plugin should answer in the tool's place, if anything.
    pub fn better_result(&self, hooks: &DryRunHooks, conversation: &str) -> Option<Value> {
        let call = self.to_call(&self.call, conversation);
        let is_on = hooks.mode_for(&call) == Mode::DryRun;
        is_on.then(|| claude::better_result(hooks, &call, &self.error)).flatten()
    }

    fn to_call(&self, call: &ToolCall, conversation: &str) -> Call {
        Call {
            id: call.tool_use_id.clone().filter(|id| !id.is_empty()),
            folder: Some(self.cwd.clone()),
            // Queries share a plan, and one does not retry another's call.
            agent: self.agent_id.clone().or_else(|| Some(self.session_id.clone())),
            conversation: conversation.into(),
            ..Call::new(&call.tool_name, call.tool_input.clone())
        }
    }

    /// The reply in hold mode, without its reports.
    pub fn hold(&self, hooks: &DryRunHooks, conversation: &str) -> Reply {
        let call = self.to_call(&self.call, conversation);
        let note = match self.hook_event_name.as_str() {
            _ if hooks.mode_for(&call) == Mode::Execute => None,
            "UserPromptSubmit" | "SubagentStart" => Some(notice::SESSION_START.into()),
            "PostToolBatch" => {
                let finished = |it: &ToolCall| Finished {
                    call: self.to_call(it, conversation),
                    response: it.tool_response.as_str().unwrap_or_default().into(),
                };
                claude::catch_up(hooks, &Vec::from_iter(self.tool_calls.iter().map(finished)))
            }
            _ if !self.is_before_a_call() => None,
            _ => return self.decide(hooks, call),
        };
        Reply { note, ..Reply::default() }
    }

    /// The reply before a call in a rehearsal, which decides on the call itself.
    pub fn rehearse(&self, hooks: &DryRunHooks) -> Reply {
        match self.said() {
            Said::Rewrite(input) if self.is_late() => {
                let call = self.to_call(&self.call, "");
                Reply { deny: escapes_the_view(hooks, &call, input), ..Reply::default() }
            }
            Said::Rewrite(input) => Reply { input: Some(input), ..Reply::default() },
            Said::Deny(_) | Said::Nothing => Reply::default(),
        }
    }

    /// The call's id, if the program's own hooks have just been asked about it.
    pub fn heard_call(&self) -> Option<&str> {
        self.call.tool_use_id.as_deref().filter(|_| self.hook_event_name == "PreToolUse")
    }

    pub fn said(&self) -> Said {
        Said::in_all(&self.own_answers)
    }

    fn decide(&self, hooks: &DryRunHooks, call: Call) -> Reply {
        let input = match self.said() {
            Said::Deny(reason) => return Reply { deny: Some(reason), ..Reply::default() },
            Said::Rewrite(input) => Some(input),
            Said::Nothing if self.is_late() => return Reply::default(),
            Said::Nothing => None,
        };
        match hooks.decide(&Call { input: input.clone().map_or(call.input, Into::into), ..call }) {
            // A skill's inline shell has no place for a note.
            Decision::Run { note } => {
                let note = note.filter(|_| self.hook_event_name == "PreToolUse");
                Reply { note, input, ..Reply::default() }
            }
            Decision::Hold { message, .. } | Decision::TurnDown { message } => {
                Reply { deny: Some(message), ..Reply::default() }
            }
        }
    }
}
