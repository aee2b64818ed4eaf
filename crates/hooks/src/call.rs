//! A tool call, whatever client it came from.

use std::path::PathBuf;
use std::sync::Arc;

use dryrun_clients::Client;
use dryrun_clients::program::PROGRAM;
use dryrun_engine::OwnTools;
use dryrun_plan::McpTool;
use serde_json::Value;

/// One tool call: a name and a JSON input, and where it was made.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    pub input: Arc<Value>,
    /// The client's id for the call. A call that is delivered twice is recorded once.
    pub id: Option<String>,
    /// The agent's working folder. By default, the builder's `project` for a tool of your own, and
    /// else this process's.
    pub folder: Option<PathBuf>,
    /// The conversation, which its subagents share. Each has its own automatic plan.
    pub conversation: String,
    /// The subagent that makes the call.
    pub agent: Option<String>,
    /// Whose tools these are.
    pub client: Client,
    /// Which MCP tool this is, where its name does not say.
    pub mcp: Option<McpTool>,
    /// That tool's `readOnlyHint`, if its server gives one.
    pub read_only_hint: Option<bool>,
    pub(crate) owner: Owner,
}

/// Whose tool a call is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Owner {
    Client,
    /// The program's, among which Write, Edit and Bash are known.
    Program,
    /// The program's, whatever its name.
    ProgramAlone,
}

impl Call {
    /// A call to a tool of Claude Code's, without an id, made in this process's working folder.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self {
            tool: tool.into(),
            input: Arc::new(input),
            id: None,
            folder: None,
            conversation: String::new(),
            agent: None,
            client: Client::Claude,
            mcp: None,
            read_only_hint: None,
            owner: Owner::Client,
        }
    }

    /// A call in your own agent loop. Write, Edit and Bash are known by name, and any other tool is
    /// held unless the hooks have it among their `reads`.
    pub fn tool(tool: impl Into<String>, input: Value) -> Self {
        Self { owner: Owner::Program, ..Self::new(tool, input) }
    }

    /// A call to a tool of your own, which is held unless it `only_reads`. It is not taken for a
    /// client's tool of the same name.
    pub fn to_own_tool(tool: impl Into<String>, input: Value, only_reads: bool) -> Self {
        Self {
            owner: Owner::ProgramAlone,
            read_only_hint: only_reads.then_some(true),
            ..Self::new(tool, input)
        }
    }

    /// Sets the client's id.
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// The same call with another input.
    pub fn with_input(&self, input: Value) -> Self {
        Self { input: input.into(), ..self.clone() }
    }

    /// Sets the agent's working folder.
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    pub(crate) fn for_engine(&self) -> dryrun_engine::Call {
        let Self { tool, input, id, folder, conversation, agent, mcp, read_only_hint, .. } =
            self.clone();
        dryrun_engine::Call {
            tools: match self.owner {
                Owner::Client => self.client.protocol(),
                Owner::Program => &PROGRAM,
                Owner::ProgramAlone => &OwnTools,
            },
            tool,
            input,
            id,
            folder,
            conversation,
            agent,
            mcp,
            read_only_hint,
            details: Value::Null,
            is_from_program: true,
            is_to_program: self.owner != Owner::Client,
            summary: None,
            is_reversible: false,
            is_off_disk: false,
        }
    }
}
