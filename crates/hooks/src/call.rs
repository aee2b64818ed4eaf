//! A tool call, whatever client it came from.

use std::path::{Component, PathBuf};
use std::sync::Arc;

use dryrun_plan::McpTool;
use serde_json::Value;

use crate::client::Client;
use crate::intent::Impossible;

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
    /// The agent's working folder. By default, this process's.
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
    /// Whether the tool is the program's own, so that its name says nothing.
    pub(crate) is_own: bool,
    /// Whether `folder` is taken as written, since it is not on disk.
    pub(crate) is_off_disk: bool,
}

impl Call {
    /// A call without an id, made in this process's working folder.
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
            is_own: false,
            is_off_disk: false,
        }
    }

    /// A call to a tool of your own, which is held unless it `only_reads`. It is not taken for a
    /// client's tool of the same name.
    pub fn to_own_tool(tool: impl Into<String>, input: Value, only_reads: bool) -> Self {
        Self { is_own: true, read_only_hint: only_reads.then_some(true), ..Self::new(tool, input) }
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

    /// Sets a working folder, absolute and without links, in the tree of [`Builder::project_in`].
    ///
    /// [`Builder::project_in`]: crate::Builder::project_in
    pub fn in_folder_of_tree(self, folder: impl Into<PathBuf>) -> Self {
        Self { is_off_disk: true, ..self.in_folder(folder) }
    }

    /// The working folder, absolute and without links.
    pub(crate) fn resolved_folder(&self) -> PathBuf {
        match self.folder.as_deref().unwrap_or(".".as_ref()) {
            folder if self.is_off_disk => folder.into(),
            folder => crate::environment::resolve_folder(folder),
        }
    }

    /// The MCP tool that this calls, if it calls one.
    pub(crate) fn mcp_tool(&self) -> Option<McpTool> {
        self.mcp.clone().or_else(|| {
            let (server, tool) = self.tool.strip_prefix("mcp__")?.split_once("__")?;
            Some(McpTool {
                via: self.client.name().into(),
                server: server.into(),
                tool: tool.into(),
            })
        })
    }

    /// The absolute path of the file `name`, from `folder` in the working folder. Clients take `..`
    /// out of it before they look at any link.
    pub(crate) fn absolute(&self, folder: &str, name: &str) -> Result<PathBuf, Impossible> {
        let mut path = PathBuf::new();
        for part in self.resolved_folder().join(folder).join(name).components() {
            match part {
                Component::ParentDir => _ = path.pop(),
                part => path.push(part),
            }
        }
        let fits = path.as_os_str().len() < 4096 && path.iter().all(|name| name.len() <= 255);
        match fits && !name.is_empty() && !name.contains('\0') {
            true => Ok(path),
            false => Err(Impossible::Refused("the path is not one that a file can have".into())),
        }
    }

    /// A text field of the input.
    pub(crate) fn text(&self, field: &str) -> Option<&str> {
        self.input.get(field)?.as_str()
    }
}
