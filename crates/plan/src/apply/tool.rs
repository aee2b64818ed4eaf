//! Making the call of a `tool` action at most once, and taking it back.

use std::io;

use serde_json::{Value, json};

use super::Failure;
use super::executor::Executor;
use crate::action::{Action, ActionId, McpTool};
use crate::journal::Event;

/// The call of a `tool` action.
#[derive(Clone, Copy, Debug)]
pub struct ToolCall<'a> {
    /// Its action.
    pub action: ActionId,
    /// The name by which the agent called the tool.
    pub name: &'a str,
    /// Its arguments.
    pub input: &'a Value,
    /// Where it is, if it is an MCP server's.
    pub mcp: Option<&'a McpTool>,
}

impl<'a> ToolCall<'a> {
    /// Why only its program can make a call to a tool that is no MCP server's.
    pub const ONLY_ITS_PROGRAM: &'static str = "it is a tool of the program that made the plan";

    /// The MCP tool, or why no server can take the call.
    pub fn on_server(&self) -> Result<&'a McpTool, String> {
        self.mcp.ok_or_else(|| Self::ONLY_ITS_PROGRAM.into())
    }
}

/// The tools that a run calls.
pub trait Tools {
    /// Gets ready for a call, or says why it cannot be made. Every call of a run is prepared
    /// before its first action, and whether or not the run then goes ahead.
    fn prepare(&self, call: ToolCall) -> Result<(), String>;

    /// Makes a prepared call once, and returns its result.
    fn call(&self, call: ToolCall) -> Result<Value, CallError>;

    /// Whether [`Self::undo`] takes back a call to the tool `name`.
    fn can_undo(&self, _name: &str) -> bool {
        false
    }

    /// Takes back the call that gave `result`.
    fn undo(&self, _: ToolCall, _result: &Value) -> Result<Value, CallError> {
        Err(CallError::Failed(ToolCall::ONLY_ITS_PROGRAM.into()))
    }
}

/// A tool call did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The server says so, or never got the call.
    #[error("the call failed: {0}")]
    Failed(String),
    /// No result came, so it may have taken effect.
    #[error("the call may or may not have been made: {0}")]
    InDoubt(String),
}

/// Tools of which none can be called.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoTools;

impl NoTools {
    const WHY: &str = "this apply has no MCP client";
}

impl Tools for NoTools {
    fn prepare(&self, call: ToolCall) -> Result<(), String> {
        call.on_server().and(Err(Self::WHY.into()))
    }

    fn call(&self, _: ToolCall) -> Result<Value, CallError> {
        Err(CallError::Failed(Self::WHY.into()))
    }
}

impl Executor<'_> {
    /// A server may repeat a token that it was given, so none of its words go into the journal.
    pub fn call_tool(&mut self, at: usize, call: ToolCall) -> Result<(), Failure> {
        let (tools, action) = (self.ports.tools, self.schedule.actions[at].clone());
        let tree = self.ports.tree;
        self.locks.let_others_in(self.journal.folder.id)?;
        self.journal.events.push(Event::Begin(action.clone()));
        if let Err(error) = self.journal.commit(tree) {
            self.journal.events.push(Event::Failed { action, why: error.to_string() });
            return Err(error.into());
        }

        let result = if self.checker.is_undo {
            // An undo's step has the id of the action that it takes back in the place of a call's.
            let made = ToolCall { action: action.call, input: &call.input["input"], ..call };
            tools.undo(made, &call.input["result"])
        } else {
            tools.call(call)
        };
        match result {
            Ok(result) => {
                let is_reversible = !self.checker.is_undo && tools.can_undo(call.name);
                let held = is_reversible.then(|| self.hold_call(&action, call.input, &result));
                if let Some(Ok(())) = held {
                    self.journal.events.push(Event::Reversible(action.clone()));
                }
                self.answers.push((action, result));
                self.conclude(at, Event::Done);
                self.journal.commit(tree)?;
                Ok(held.unwrap_or(Ok(()))?)
            }
            Err(error) => {
                // A call in doubt gets no end, so that only `--rerun` makes it again.
                if let CallError::Failed(_) = error {
                    let why = "the call failed".into();
                    self.journal.events.push(Event::Failed { action: action.clone(), why });
                }
                Err(Failure { action: Some(action), why: error.to_string() })
            }
        }
    }

    /// Keeps what the undo of a call needs in the holding area.
    fn hold_call(&self, action: &Action, input: &Value, result: &Value) -> io::Result<()> {
        let (tree, folder) = (self.ports.tree, &self.journal.folder);
        let text = json!({ "input": input, "result": result }).to_string();
        tree.write_tail(&folder.held_call(action.id), 0, text.as_bytes())?;
        tree.sync(&[folder.held_call(action.id), folder.holding()])
    }
}
