//! Gemini CLI: the user's `settings.json`, and the project's, which outranks it.

use std::path::Path;

use agent_dryrun::Client;

use super::{Document, Entry, Setting, Unreadable, Unusable};
use crate::launch::{Endpoint, Launch, Program};
use crate::variables::{Syntax, Variables};

pub(super) fn settings(root: &Path, variables: &Variables) -> Result<Vec<Setting>, Unreadable> {
    let user = variables.user_folder(Client::Gemini).map(|it| it.join("settings.json"));
    let user = Document::json(user)?;
    let project = Document::json(Some(root.join(".gemini/settings.json")))?;
    let launch = |entry: Entry| launch(entry, root, variables);
    Ok([user, project].map(|it| it.settings(&it.value["mcpServers"], launch)).concat())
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
