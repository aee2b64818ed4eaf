//! From a held call to its server, and to its tool there.

use std::path::PathBuf;

use dryrun_plan::{McpTool, Project};

use crate::VIA_PROXY;
use crate::launch::Launch;
use crate::note::Note;
use crate::settings::{Client, Setting, Unreadable, Unusable};
use crate::variables::Variables;
use crate::wrapped::{self, Wrapped};

/// Where a held call goes.
pub(super) struct Found {
    /// The server's name in `file`.
    pub server: String,
    pub file: PathBuf,
    pub launch: Launch,
    tool: String,
    /// The client whose spelling `tool` is. A proxy has the server's own.
    speller: Option<Client>,
}

/// Why a held call leads to no one tool.
#[derive(Debug, thiserror::Error)]
pub(super) enum Lost {
    #[error("it was held by `{0}`, whose settings dryrun cannot read")]
    UnknownClient(String),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("{}'s settings have no server `{}`", .0.title(), .1)]
    NoServer(Client, String),
    #[error("no client's settings have the proxy `{0}`, and it left no note in this state folder")]
    NoProxy(String),
    #[error("it could mean any of {0}")]
    Ambiguous(String),
    #[error("the server `{server}` in {} cannot be used: {why}", file.display())]
    Unusable { server: String, file: PathBuf, why: Unusable },
    #[error("its server had other values for {0}; set them as its client did")]
    OtherVariables(String),
    #[error("the server `{server}` has no tool `{tool}`")]
    NoTool { server: String, tool: String },
}

pub(super) fn find(
    held: &McpTool,
    project: &Project,
    variables: &Variables,
) -> Result<Found, Lost> {
    if held.via == VIA_PROXY {
        return behind_proxy(held, project, variables);
    }
    let client = Client::ALL.into_iter().find(|client| client.via() == held.via);
    let client = client.ok_or_else(|| Lost::UnknownClient(held.via.clone()))?;
    // A server's name may have `__` in it, so the hook cannot know where it ends.
    let both = format!("{}__{}", held.server, held.tool);
    let tool_on = |setting: &Setting| client.strip_name(&both, &setting.name)?.strip_prefix("__");
    let mut settings = client.settings(&project.root, variables)?;
    settings.retain(|setting| tool_on(setting).is_some());
    let setting = only(settings, describe)?.ok_or(Lost::NoServer(client, held.server.clone()))?;
    let tool = tool_on(&setting).unwrap_or(&held.tool).into();
    Found::new(setting, tool, Some(client))
}

/// The settings come first, because they have the server's variables and the note does not.
fn behind_proxy(held: &McpTool, project: &Project, variables: &Variables) -> Result<Found, Lost> {
    let file = Note::path(project, &held.server);
    let note = Note::load(project, &held.server)
        .map_err(|error| Unreadable { file: file.clone(), why: error.to_string() })?;
    let (mut settings, mut unreadable) = (Vec::new(), None);
    for client in Client::ALL {
        match client.settings(&project.root, variables) {
            Ok(all) => settings.extend(all.into_iter().filter(|it| starts_proxy(it, &held.server))),
            Err(error) => unreadable = Some(error),
        }
    }
    // Only a name that the user gave vouches for a setting. The same command line with other
    // variables may be another database.
    let note_of_unnamed = note.as_ref().filter(|note| note.default_name() == held.server);
    if let Some(note) = note_of_unnamed {
        let agreeing = settings.into_iter().filter_map(|it| Some((agreement(&it, note)?, it)));
        settings = Vec::from_iter(agreeing.max_by_key(|it| it.0).map(|it| it.1));
    }
    settings.dedup_by(|a, b| a.launch == b.launch);

    let folder = note_of_unnamed.map(|note| note.folder.clone());
    let setting = match (only(settings, describe)?, note) {
        (Some(setting), _) => setting,
        (None, Some(note)) if note.unmet_by(variables).is_empty() => {
            let launch = Ok(Launch::Stdio(note.into_program()));
            Setting { name: held.server.clone(), file, launch }
        }
        (None, _) if let Some(error) = unreadable => return Err(error.into()),
        (None, Some(note)) => {
            return Err(Lost::OtherVariables(note.unmet_by(variables).join(", ")));
        }
        (None, None) => return Err(Lost::NoProxy(held.server.clone())),
    };
    let mut found = Found::new(setting, held.tool.clone(), None)?;
    // The client may have been started below the project's root.
    if let (Launch::Stdio(program), Some(folder)) = (&mut found.launch, folder) {
        program.folder = folder;
    }
    Ok(found)
}

/// How many variables `setting` sets, if the proxy that left `note` had them all.
fn agreement(setting: &Setting, note: &Note) -> Option<usize> {
    let Ok(Launch::Stdio(program)) = &setting.launch else { return None };
    note.agrees_with(program).then_some(program.variables.len())
}

/// Whether `setting` starts a proxy that calls its server `name`.
fn starts_proxy(setting: &Setting, name: &str) -> bool {
    let Ok(Launch::Stdio(program)) = &setting.launch else { return false };
    Wrapped::parse(&program.words).is_some_and(|proxy| match proxy.name {
        Some(given) => given == name,
        None => name.starts_with(&wrapped::name_of(proxy.server)),
    })
}

impl Found {
    fn new(setting: Setting, tool: String, speller: Option<Client>) -> Result<Self, Lost> {
        let Setting { name: server, file, launch } = setting;
        let launch = match launch {
            Ok(Launch::Stdio(program)) => Launch::Stdio(wrapped::unwrap(program)),
            Ok(http) => http,
            Err(why) => return Err(Lost::Unusable { server, file, why }),
        };
        Ok(Self { server, file, launch, tool, speller })
    }

    /// The one of the server's `tools` that the call is for.
    pub fn tool_among(&self, tools: &[String]) -> Result<String, Lost> {
        let is_meant = |name: &&String| match self.speller {
            Some(client) => client.strip_name(&self.tool, name) == Some(""),
            None => **name == self.tool,
        };
        let meant = only(tools.iter().filter(is_meant).collect(), |name| format!("`{name}`"))?;
        meant.cloned().ok_or(Lost::NoTool { server: self.server.clone(), tool: self.tool.clone() })
    }
}

fn only<T>(mut matches: Vec<T>, describe: impl Fn(&T) -> String) -> Result<Option<T>, Lost> {
    match matches.len() {
        0 | 1 => Ok(matches.pop()),
        _ => Err(Lost::Ambiguous(matches.iter().map(describe).collect::<Vec<_>>().join(", "))),
    }
}

fn describe(setting: &Setting) -> String {
    format!("`{}` in {}", setting.name, setting.file.display())
}
