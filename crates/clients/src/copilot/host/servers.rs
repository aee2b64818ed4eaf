//! Copilot CLI's MCP servers: those of the user's `mcp-config.json`, of the project's
//! `.github/mcp.json` and `.mcp.json`, and of the command line, each outranking the one before.

use std::fs;
use std::path::{Path, PathBuf};

use dryrun_engine::{Call, Session, Variables};
use dryrun_plan::McpTool;
use serde_json::Value;

use crate::copilot::Copilot;
use crate::host::servers::references::Syntax;
use crate::host::servers::{
    Document, Endpoint, Entry, Launch, Located, Program, Server, Setting, Unreadable, Unusable,
    read_only_hint, settings_of, strip_name,
};
use crate::{Protocol, arguments};

/// The server that comes with it.
const BUILT_IN: &str = "github-mcp-server";

pub(super) fn settings(session: &Session) -> Result<Vec<Setting>, Unreadable> {
    let (root, variables, words) =
        (session.root, &session.environment.variables, session.arguments.words());
    let user = Copilot.user_folder(variables).map(|it| it.join("mcp-config.json"));
    let files = [user, Some(root.join(".github/mcp.json")), Some(root.join(".mcp.json"))];
    let given = arguments::values_of(&words, &["--additional-mcp-config"]).into_iter();
    let given = given.map(|value| Document::given(value.trim_start_matches('@'), root));
    let mut settings = Vec::new();
    for file in files.into_iter().map(Document::json).chain(given) {
        let file = file?;
        settings.extend(
            file.settings(&file.value["mcpServers"], variables, |it| launch(it, root, variables)),
        );
    }
    Ok(settings)
}

/// A tool's name is `SERVER-TOOL`, and either part may have a dash of its own.
pub(super) fn locate(call: &Call, session: &Session) -> Option<Located> {
    let tool_on = |server: &str| {
        let tool = strip_name(&Copilot, &call.tool, server)?.strip_prefix('-')?;
        Some(McpTool::new("copilot", server, tool))
    };
    let settings = settings_of(&Copilot, session).unwrap_or_default().into_iter();
    let set = settings.filter_map(|it| {
        Some(Located { tool: tool_on(&it.name)?, server: Server::Set(it.into()) })
    });
    set.max_by_key(|it| it.tool.server.len()).or_else(|| {
        // One from a plugin is only in the lists that the client keeps. Of several, all must agree.
        let folder = cache_folder(&session.environment.variables)?.join("mcp-tools");
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        let lists = files.filter_map(|it| serde_json::from_slice::<Value>(&fs::read(it.path()).ok()?).ok());
        let listed = lists.filter_map(|list| {
            let tool = tool_on(list["serverName"].as_str()?)?;
            let marks = &list["tools"].as_array()?.iter().find(|it| it["name"] == tool.tool)?["annotations"];
            Some((tool, read_only_hint(marks["readOnlyHint"].as_bool(), marks["destructiveHint"].as_bool())))
        });
        let agreed = listed.reduce(|a, b| if a.1 == b.1 { a } else { (a.0, Some(false)) });
        let (tool, hint) = agreed.or_else(|| Some((tool_on(BUILT_IN)?, None)))?;
        Some(Located { tool, server: Server::Unseen(hint) })
    })
}

pub(super) fn cache_folder(variables: &Variables) -> Option<PathBuf> {
    let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let caches =
        variables.path("XDG_CACHE_HOME").or(variables.path("HOME").map(|it| it.join(in_home)));
    Some(caches?.join("copilot"))
}

fn launch(entry: Entry, root: &Path, variables: &Variables) -> Result<Launch, Unusable> {
    let keys = ["command", "args", "env", "cwd", "url", "headers"];
    let entry = Entry(&entry.expanded(&keys, variables, Syntax::BracesOrBare)?);
    Ok(match (entry.text("type")?, entry.text("url")?) {
        (Some(transport), _) if transport == "sse" => return Err(Unusable::Transport(transport)),
        (_, Some(url)) => Launch::Http(Endpoint { url, headers: entry.table("headers")? }),
        (_, None) => Launch::Stdio(Program {
            variables: entry.table("env")?,
            ..Program::new(
                entry.words()?,
                entry.text("cwd")?.map_or(root.into(), |it| root.join(it)),
            )
        }),
    })
}
