//! What goes into the engine, and what comes out.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Call, Decision, Preview};

/// What a client tells a hook.
#[derive(Clone, Debug)]
pub enum Event {
    /// A session or a subagent starts. The call has no tool, and only says where.
    Start(Call),
    /// The user has sent a prompt. The call only says where.
    TurnStart(Call),
    /// The agent has given its answer. Likewise.
    TurnEnd(Call),
    /// A call is about to run.
    Before {
        /// The call.
        call: Call,
        /// What the program's own hooks have made of it.
        others: HookOutcome,
    },
    /// A call has run.
    After {
        /// The call.
        call: Call,
        /// What it printed, or its error.
        output: String,
    },
    /// Anything else.
    Other,
}

/// What a program's own hooks have made of a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum HookOutcome {
    /// It goes on as it is.
    Unchanged,
    /// It does not run, for this reason.
    Deny(String),
    /// It goes on with this input.
    Rewrite(Value),
}

/// The answer to an event. For one that is about no pending call, it runs, perhaps with a note.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply {
    /// What becomes of the call.
    pub decision: Decision,
    /// Whether the call is held, and repeats the last one, so that it adds nothing to the plan.
    pub is_retry: bool,
}

/// The callback's arguments for one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// The tool.
    pub tool_name: String,
    /// Its arguments.
    pub tool_input: Value,
    /// What it would do.
    pub preview: Preview,
}

impl Event {
    /// `call` is about to run, and no other hook has a say.
    pub fn before(call: Call) -> Self {
        Self::Before { call, others: HookOutcome::Unchanged }
    }

    /// The call that it is about.
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Start(call) | Self::TurnStart(call) | Self::TurnEnd(call) => Some(call),
            Self::Before { call, .. } | Self::After { call, .. } => Some(call),
            Self::Other => None,
        }
    }
}

impl From<Decision> for Reply {
    fn from(decision: Decision) -> Self {
        Self { decision, is_retry: false }
    }
}

impl Report {
    /// A copy of a callback's arguments.
    pub fn new(tool_name: &str, tool_input: &Value, preview: &Preview) -> Self {
        Self {
            tool_name: tool_name.into(),
            tool_input: tool_input.clone(),
            preview: preview.clone(),
        }
    }
}
