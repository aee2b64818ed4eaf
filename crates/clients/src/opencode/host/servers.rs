//! OpenCode's MCP servers: those of the user's settings, of the file that a variable names, of the
//! project's and of a variable, each laid over the one before key by key.

use std::path::Path;

use dryrun_engine::{Session, Variables};
use serde_json::Value;

use super::launch::SETTINGS;
use crate::Protocol;
use crate::host::servers::references::Syntax;
use crate::host::servers::{
    Document, Endpoint, Entry, Launch, Program, Setting, Unreadable, Unusable, fill_in,
};
use crate::opencode::OpenCode;

const NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

pub(super) fn settings(session: &Session) -> Result<Vec<Setting>, Unreadable> {
    let (root, variables) = (session.root, &session.environment.variables);
    let inside = |folder: &Path| NAMES.map(|name| folder.join(name));
    let user = OpenCode.user_folder(variables);
    let files = (user.iter().flat_map(|it| [it.join("config.json")].into_iter().chain(inside(it))))
        .chain(variables.path("OPENCODE_CONFIG"))
        .chain([root, &root.join(".opencode")].map(inside).into_iter().flatten());
    let given = Document::inline(SETTINGS, variables.text(SETTINGS).unwrap_or_default());

    let (mut settings, mut earlier) = (Vec::new(), Value::Null);
    for file in files.map(|it| Document::json(Some(it))).chain([given]) {
        let file = file?;
        // So written, a reference is one that every client has.
        let text = file.value["mcp"].to_string().replace("{env:", "${");
        let mut servers: Value = serde_json::from_str(&text).unwrap_or_default();
        for (name, entry) in servers.as_object_mut().into_iter().flatten() {
            fill_in(entry, &earlier[name]);
            earlier[name] = entry.clone();
        }
        settings.extend(file.settings(&servers, variables, |it| launch(it, root, variables)));
    }
    Ok(settings)
}

fn launch(entry: Entry, root: &Path, variables: &Variables) -> Result<Launch, Unusable> {
    if entry.get("enabled")? == Some(false) {
        return Err(Unusable::Disabled);
    }
    let keys = ["command", "environment", "url", "headers"];
    let entry = Entry(&entry.expanded(&keys, variables, Syntax::Braces)?);
    Ok(match entry.text("url")? {
        Some(url) => Launch::Http(Endpoint { url, headers: entry.table("headers")? }),
        None => Launch::Stdio(Program {
            variables: entry.table("environment")?,
            ..Program::new(entry.get("command")?.ok_or(Unusable::Empty)?, root.into())
        }),
    })
}
