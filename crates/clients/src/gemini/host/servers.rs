//! Gemini CLI's MCP servers: the user's `settings.json`, and the project's, which outranks it.

use std::path::Path;

use dryrun_engine::{Session, Variables};

use crate::Protocol;
use crate::gemini::Gemini;
use crate::host::servers::references::Syntax;
use crate::host::servers::{
    Document, Endpoint, Entry, Launch, Program, Setting, Unreadable, Unusable,
};

pub(super) fn settings(session: &Session) -> Result<Vec<Setting>, Unreadable> {
    let (root, variables) = (session.root, &session.environment.variables);
    let user = Document::json(Gemini.user_folder(variables).map(|it| it.join("settings.json")))?;
    let project = Document::json(Some(root.join(".gemini/settings.json")))?;
    let launch = |entry: Entry| launch(entry, root, variables);
    Ok([user, project].map(|it| it.settings(&it.value["mcpServers"], variables, launch)).concat())
}

fn launch(entry: Entry, root: &Path, variables: &Variables) -> Result<Launch, Unusable> {
    let keys = ["command", "args", "env", "cwd", "url", "httpUrl", "headers"];
    let entry = Entry(&entry.expanded(&keys, variables, Syntax::BracesOrBare)?);
    let url = match (entry.text("httpUrl")?, entry.text("type")?) {
        (None, Some(transport)) if transport == "sse" => {
            return Err(Unusable::Transport(transport));
        }
        (url, _) => url.or(entry.text("url")?),
    };
    Ok(match url {
        Some(url) => Launch::Http(Endpoint { url, headers: entry.table("headers")? }),
        None => Launch::Stdio(Program {
            words: entry.words()?,
            folder: entry.text("cwd")?.map_or(root.into(), |folder| root.join(folder)),
            variables: entry.table("env")?,
            inherits_only: None,
        }),
    })
}
