//! A tool call, whatever client it came from.

use std::path::{Component, PathBuf};
use std::sync::Arc;

use dryrun_plan::McpTool;
use serde_json::Value;

use crate::{Impossible, Intent, OwnTools, Tools};

/// One tool call: a name and a JSON input, and where it was made.
#[derive(Clone, Debug)]
pub struct Call {
    /// Whose tool it is.
    pub tools: &'static dyn Tools,
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    pub input: Arc<Value>,
    /// The client's id for the call. A call that is delivered twice is recorded once.
    pub id: Option<String>,
    /// The agent's working folder. By default, this process's.
    pub folder: Option<PathBuf>,
    /// The conversation, which its subagents share. Each has its own automatic plan.
    pub conversation: String,
    /// The subagent that makes the call.
    pub agent: Option<String>,
    /// Which MCP tool this is, where its name does not say.
    pub mcp: Option<McpTool>,
    /// That tool's `readOnlyHint`, if its server gives one.
    pub read_only_hint: Option<bool>,
    /// What else the client has said of the call. Only that client's own code reads it.
    pub details: Value,
    /// Whether a program asks about it, which can make a held call to any tool by itself.
    pub is_from_program: bool,
    /// Whether the tool is that program's own. Only its id then makes a call a retry.
    pub is_to_program: bool,
    /// The program's own words for what it would do.
    pub summary: Option<String>,
    /// Whether the program has a function that takes it back.
    pub is_reversible: bool,
    /// Whether `folder` is in [`Options::tree`](crate::Options::tree), and so is taken as written.
    pub is_off_disk: bool,
}

impl Call {
    /// A call without an id, made in this process's working folder.
    pub fn new(tools: &'static dyn Tools, tool: impl Into<String>, input: Value) -> Self {
        Self {
            tools,
            tool: tool.into(),
            input: Arc::new(input),
            id: None,
            folder: None,
            conversation: String::new(),
            agent: None,
            mcp: None,
            read_only_hint: None,
            details: Value::Null,
            is_from_program: false,
            is_to_program: false,
            summary: None,
            is_reversible: false,
            is_off_disk: false,
        }
    }

    /// A call to no tool, which only says where an agent is.
    pub fn at(folder: Option<PathBuf>) -> Self {
        Self { folder, ..Self::new(&OwnTools, "", Value::Null) }
    }

    /// The same call with another input.
    pub fn with_input(&self, input: Value) -> Self {
        Self { input: input.into(), ..self.clone() }
    }

    /// The same call to a shell, with another command.
    pub fn with_command(&self, command: String) -> Self {
        let mut input = (*self.input).clone();
        input["command"] = command.into();
        self.with_input(input)
    }

    /// Sets the agent's working folder.
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// What the call is after.
    pub fn intent(&self) -> Intent<'_> {
        match self.mcp_tool() {
            Some(tool) => Intent::Mcp(tool),
            None => self.tools.intent(self),
        }
    }

    /// The working folder, absolute and without links.
    pub fn resolved_folder(&self) -> PathBuf {
        match self.folder.as_deref().unwrap_or(".".as_ref()) {
            folder if self.is_off_disk => folder.into(),
            folder => crate::environment::resolve_folder(folder),
        }
    }

    /// The MCP tool that this calls, if it calls one.
    pub fn mcp_tool(&self) -> Option<McpTool> {
        self.mcp.clone().or_else(|| {
            let (server, tool) = self.tool.strip_prefix("mcp__")?.split_once("__")?;
            let via = self.tools.name();
            (via != OwnTools.name()).then(|| McpTool::new(via, server, tool))
        })
    }

    /// The absolute path of the file `name`, from `folder` in the working folder. Clients take `..`
    /// out of it before they look at any link.
    pub fn absolute(&self, folder: &str, name: &str) -> Result<PathBuf, Impossible> {
        let mut path = PathBuf::new();
        for part in self.resolved_folder().join(folder).join(name).components() {
            match part {
                Component::ParentDir => _ = path.pop(),
                part => path.push(part),
            }
        }
        let fits = path.as_os_str().len() < 4096 && path.iter().all(|name| name.len() <= 255);
        if !fits || name.is_empty() || name.contains('\0') {
            return Err(Impossible::Refused("the path is not one that a file can have".into()));
        }
        Ok(path)
    }

    /// A text field of the input.
    pub fn text(&self, field: &str) -> Option<&str> {
        self.input.get(field)?.as_str()
    }
}
