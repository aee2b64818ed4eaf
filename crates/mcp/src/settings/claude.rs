//! Claude Code: the user's `.claude.json`, the project's `.mcp.json`, and the project's own part
//! of `.claude.json`, each outranking the one before.

use std::path::Path;

use serde_json::Value;

use super::{Document, Entry, Setting, Unreadable, Unusable};
use crate::launch::{Endpoint, Launch, Program};
use crate::variables::{Syntax, Variables};

pub(super) fn settings(root: &Path, variables: &Variables) -> Result<Vec<Setting>, Unreadable> {
    let folder = variables.path("CLAUDE_CONFIG_DIR").or_else(|| variables.path("HOME"));
    let user = Document::json(folder.map(|folder| folder.join(".claude.json")))?;
    let project = Document::json(Some(root.join(".mcp.json")))?;
    let choices = Document::json(Some(root.join(".claude/settings.local.json")))?;
    let local = &user.value["projects"][&*root.to_string_lossy()];

    let launch = |entry: Entry| launch(entry, root, variables);
    let mut shared = project.settings(&project.value["mcpServers"], launch);
    let rejected = [local, &choices.value].map(|it| it["disabledMcpjsonServers"].as_array());
    let rejected: Vec<&Value> = rejected.into_iter().flatten().flatten().collect();
    shared.retain(|setting| !rejected.iter().any(|name| **name == setting.name));
    let [everywhere, here] =
        [&user.value, local].map(|it| user.settings(&it["mcpServers"], launch));
    Ok([everywhere, shared, here].concat())
}

fn launch(entry: Entry, root: &Path, variables: &Variables) -> Result<Launch, Unusable> {
    let keys = ["command", "args", "env", "url", "headers"];
    let entry = Entry(&entry.expanded(&keys, variables, Syntax::Braces)?);
    match entry.text("type")?.as_deref() {
        None | Some("stdio") => {
            let mut program = Program::new(entry.words()?, root.into());
            program.variables = entry.table("env")?;
            Ok(Launch::Stdio(program))
        }
        Some("http" | "streamable-http") => Ok(Launch::Http(Endpoint {
            url: entry.text("url")?.ok_or(Unusable::Empty)?,
            headers: entry.table("headers")?,
        })),
        Some(other) => Err(Unusable::Transport(other.into())),
    }
}
