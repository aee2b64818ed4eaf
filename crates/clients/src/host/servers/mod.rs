//! A client's MCP servers.

mod document;
mod identity;
mod launch;
pub(crate) mod references;

use std::collections::BTreeMap;
use std::path::PathBuf;

use dryrun_engine::{Call, Session};
use dryrun_plan::McpTool;
use dryrun_plan::apply::CallError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Host;
pub(crate) use document::{Document, Entry, fill_in};
pub(crate) use identity::identity;
pub use launch::{Endpoint, Launch, Program};

/// One server of one client. It may hold tokens.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    /// What the client calls it.
    pub name: String,
    /// Where it is set.
    pub file: PathBuf,
    /// How it is reached. A setting that cannot be used does no harm until a call needs it.
    pub launch: Result<Launch, Unusable>,
    /// What tells it from another server of its name. That has no secret.
    pub identity: String,
    /// The setting as it is written.
    pub entry: Value,
}

/// Why a setting leads to no server. None of these quotes a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Unusable {
    /// It refers to this variable.
    #[error("it needs the variable {0}, which is not set")]
    Unset(String),
    /// This field is wrong.
    #[error("its `{0}` has the wrong type")]
    Malformed(String),
    /// It names no server.
    #[error("it has neither a command nor a URL")]
    Empty,
    /// The client does not use it.
    #[error("it is switched off")]
    Disabled,
    /// Only the client can reach it.
    #[error("its transport is `{0}`, and dryrun speaks only stdio and streamable HTTP")]
    Transport(String),
}

/// A settings file cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read {}: {why}", file.display())]
pub struct Unreadable {
    /// The file.
    pub file: PathBuf,
    /// The reason.
    pub why: String,
}

/// The tool that a call is for, and what is known of its server.
#[derive(Clone, Serialize, Deserialize)]
pub struct Located {
    /// The tool.
    pub tool: McpTool,
    /// Its server.
    pub server: Server,
}

/// What is known of a server that a client is calling.
#[derive(Clone, Serialize, Deserialize)]
pub enum Server {
    /// It has this setting.
    Set(Box<Setting>),
    /// The client has it from elsewhere, and can be asked about it.
    InClient,
    /// Its setting cannot be had. The client may have told the tool's `readOnlyHint`.
    Unseen(Option<bool>),
}

/// What a server has said of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    /// What tells it from another server of its name, if only the client could say.
    pub identity: Option<String>,
    /// Its tools, each with its `readOnlyHint`.
    pub tools: BTreeMap<String, Option<bool>>,
}

/// An open line to a server.
pub trait Connection {
    /// What the server has said of itself.
    fn listing(&self) -> &Listing;

    /// Makes one call, and returns the text of its result.
    fn call(&mut self, tool: &str, input: &Value) -> Result<String, CallError>;
}

/// The servers that `client` has. Of two with one name, the one that wins.
pub fn settings_of(client: &dyn Host, session: &Session) -> Result<Vec<Setting>, Unreadable> {
    let by_name = client.servers(session)?.into_iter().map(|it| (it.name.clone(), it));
    Ok(BTreeMap::from_iter(by_name).into_values().collect())
}

/// What follows `name` in `spelled`, if that starts with it as `client` may spell it.
pub fn strip_name<'s>(client: &dyn Host, spelled: &'s str, name: &str) -> Option<&'s str> {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || client.kept_in_names().contains(c);
    name.chars().try_fold(spelled, |rest, c| {
        rest.strip_prefix(c).or_else(|| rest.strip_prefix('_').filter(|_| !is_kept(c)))
    })
}

/// Those of `settings` that `held` may be for, each with the tool's name. A server's name may have
/// `__` in it, so a hook cannot know where that ends.
pub fn fitting(
    client: &dyn Host,
    settings: Vec<Setting>,
    held: &McpTool,
) -> Vec<(Setting, String)> {
    let both = format!("{}__{}", held.server, held.tool);
    let with_tool = |setting: Setting| {
        let tool = strip_name(client, &both, &setting.name)?.strip_prefix("__")?.into();
        Some((setting, tool))
    };
    settings.into_iter().filter_map(with_tool).collect()
}

/// The server of a call that names it, among those in `client`'s settings.
pub(crate) fn locate_by_name(client: &dyn Host, call: &Call, session: &Session) -> Option<Located> {
    let tool = call.mcp_tool()?;
    let mut found = fitting(client, settings_of(client, session).unwrap_or_default(), &tool);
    let server = match found.pop() {
        Some((setting, _)) if found.is_empty() => Server::Set(setting.into()),
        _ => Server::Unseen(None),
    };
    Some(Located { tool, server })
}

/// A tool's `readOnlyHint`, from its annotations. One that may destroy does not only read.
pub fn read_only_hint(read_only: Option<bool>, destructive: Option<bool>) -> Option<bool> {
    read_only.or((destructive == Some(true)).then_some(false))
}
