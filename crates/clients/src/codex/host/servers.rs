//! Codex's MCP servers: the user's `config.toml` and, laid over it key by key, that of a trusted project.

use std::path::Path;

use dryrun_engine::{Session, Variables};
use serde_json::Value;

use crate::Protocol;
use crate::codex::Codex;
use crate::host::servers::references::required;
use crate::host::servers::{
    Document, Endpoint, Entry, Launch, Program, Setting, Unreadable, Unusable, fill_in,
};

/// Codex keeps every other variable from a server, unless `env_vars` names it.
const INHERITED: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

pub(super) fn settings(session: &Session) -> Result<Vec<Setting>, Unreadable> {
    let (root, variables) = (session.root, &session.environment.variables);
    let user = Document::toml(Codex.user_folder(variables).map(|it| it.join("config.toml")))?;
    let is_trusted = user.value["projects"][&*root.to_string_lossy()]["trust_level"] == "trusted";
    let mut project = Document::toml(is_trusted.then(|| root.join(".codex/config.toml")))?;
    let overrides = project.value.get_mut("mcp_servers").and_then(Value::as_object_mut);
    for (name, entry) in overrides.into_iter().flatten() {
        fill_in(entry, &user.value["mcp_servers"][name]);
    }
    let launch = |entry: Entry| launch(entry, root, variables);
    Ok([user, project].map(|it| it.settings(&it.value["mcp_servers"], variables, launch)).concat())
}

fn launch(entry: Entry, root: &Path, variables: &Variables) -> Result<Launch, Unusable> {
    if entry.get("enabled")? == Some(false) {
        return Err(Unusable::Disabled);
    }
    let Some(url) = entry.text("url")? else {
        let passed: Vec<Value> = entry.get("env_vars")?.unwrap_or_default();
        let passed = passed.iter().filter_map(|it| it.as_str().or(it["name"].as_str()));
        return Ok(Launch::Stdio(Program {
            words: entry.words()?,
            folder: entry.text("cwd")?.map_or(root.into(), |folder| root.join(folder)),
            variables: entry.table("env")?,
            inherits_only: Some(passed.chain(INHERITED).map(Into::into).collect()),
        }));
    };
    let mut headers = entry.table("http_headers")?;
    for (header, name) in entry.table("env_http_headers")? {
        headers.extend(variables.text(&name).map(|value| (header, value.into())));
    }
    if let Some(name) = entry.text("bearer_token_env_var")? {
        headers.insert("Authorization".into(), format!("Bearer {}", required(variables, &name)?));
    }
    Ok(Launch::Http(Endpoint { url, headers }))
}
