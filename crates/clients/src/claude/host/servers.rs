//! Claude Code's MCP servers: those of the user's `.claude.json`, of each `.mcp.json` down to the
//! project's, of the project's own part of `.claude.json` and of the command line, each outranking
//! the one before.

use std::path::Path;

use dryrun_engine::{Call, Session, Variables};
use serde_json::Value;

use super::in_clone;
use crate::arguments;
use crate::claude::{CLAUDE, settings};
use crate::host::servers::references::Syntax;
use crate::host::servers::{
    Document, Endpoint, Entry, Launch, Located, Program, Server, Setting, Unreadable, Unusable,
    fitting, locate_by_name,
};

pub(super) fn settings(session: &Session) -> Result<Vec<Setting>, Unreadable> {
    let (root, variables) = (session.root, &variables(session));
    let user = of_user(variables)?;
    let choices = Document::json(Some(root.join(".claude/settings.local.json")))?;
    let local = &user.value["projects"][&*root.to_string_lossy()];

    let mut shared = shared(session)?;
    let rejected = [local, &choices.value].map(|it| it["disabledMcpjsonServers"].as_array());
    let rejected: Vec<&Value> = rejected.into_iter().flatten().flatten().collect();
    shared.retain(|setting| !rejected.iter().any(|name| **name == setting.name));
    let [everywhere, here] = [&user.value, local].map(|it| read(&user, it, root, variables));
    Ok([everywhere, shared, here, given(session)].concat())
}

/// The user's `.claude.json`.
pub(super) fn of_user(variables: &Variables) -> Result<Document, Unreadable> {
    let folder = variables.path("CLAUDE_CONFIG_DIR").or_else(|| variables.path("HOME"));
    Document::json(folder.map(|folder| folder.join(".claude.json")))
}

/// The servers of every `.mcp.json` at or above the project's root, the nearest last.
pub(super) fn shared(session: &Session) -> Result<Vec<Setting>, Unreadable> {
    let (mut settings, variables) = (Vec::new(), variables(session));
    for folder in session.root.ancestors() {
        let file = Document::json(Some(folder.join(".mcp.json")))?;
        settings.splice(..0, read(&file, &file.value, session.root, &variables));
    }
    Ok(settings)
}

/// The client says what sort of place it has a server from.
pub(super) fn locate(call: &Call, session: &Session) -> Option<Located> {
    let tool = call.mcp_tool()?;
    let name = &call.details["mcp_server"]["name"];
    let is_moved = in_clone::has_moved(&session.environment.variables, name);
    let server = match call.details["mcp_server"]["source"].as_str() {
        None | Some("user" | "project" | "local") => return locate_by_name(&CLAUDE, call, session),
        Some("sdk") => Server::Unseen(None),
        Some("dynamic") => match fitting(&CLAUDE, given(session), &tool).pop() {
            Some((setting, _)) => Server::Set(setting.into()),
            None if is_moved => return locate_by_name(&CLAUDE, call, session),
            None => Server::Unseen(None),
        },
        Some(_) => Server::InClient,
    };
    Some(Located { tool, server })
}

fn given(session: &Session) -> Vec<Setting> {
    let (words, variables) = (session.arguments.words(), variables(session));
    let values = arguments::values_of(&words, &["--mcp-config"]).into_iter();
    let files = values.flat_map(|value| Document::given(value, session.root));
    files.flat_map(|file| read(&file, &file.value, session.root, &variables)).collect()
}

/// The session's variables, with those that the client's settings give.
fn variables(session: &Session) -> Variables {
    let files = settings::files(session.root, &session.environment.variables);
    let tables =
        files.iter().filter_map(|it| settings::load(it)?.0.get("env")?.as_object().cloned());
    let set = tables.flatten().filter_map(|(name, value)| Some((name, value.as_str()?.to_owned())));
    session.environment.variables.clone().under(set.collect())
}

fn read(file: &Document, part: &Value, root: &Path, variables: &Variables) -> Vec<Setting> {
    file.settings(&part["mcpServers"], variables, |entry| launch(entry, root, variables))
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
