//! From a held call to its server, and to its tool there.

use std::path::PathBuf;

use dryrun_clients::Client;
use dryrun_clients::host::servers::{
    Launch, Listing, Setting, Unreadable, Unusable, fitting, settings_of, strip_name,
};
use dryrun_engine::Session;
use dryrun_plan::{McpTool, Project};

use crate::note::Note;
use crate::wrapped::{self, Wrapped};
use crate::{IN_CLIENT, VIA_PROXY};

/// Where a held call goes.
#[derive(Clone)]
pub(super) struct Found {
    /// The server's name.
    pub server: String,
    /// `None` if only the client has it.
    pub setting: Option<Setting>,
    /// The client whose spelling `tool` is. A proxy has the server's own.
    pub client: Option<Client>,
    tool: String,
}

/// Why a held call leads to no one tool.
#[derive(Debug, thiserror::Error)]
pub(super) enum Lost {
    #[error("it was held by `{0}`, whose settings dryrun cannot read")]
    UnknownClient(String),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("{0}'s settings have no server `{1}`")]
    NoServer(Client, String),
    #[error("no client's settings have the proxy `{0}`, and it left no note in this state folder")]
    NoProxy(String),
    #[error("its server `{0}` was in no settings that dryrun can read when the call was held")]
    Unseen(String),
    #[error(
        "the server {0} is not the one that it was held for: its setting or a variable in that differs"
    )]
    Another(String),
    #[error("it could mean any of {0}")]
    Ambiguous(String),
    #[error("the server `{server}` in {} cannot be used: {why}", file.display())]
    Unusable { server: String, file: PathBuf, why: Unusable },
    #[error("its server had other values for {0}; set them as its client did")]
    OtherVariables(String),
    #[error("the server `{server}` has no tool `{tool}`")]
    NoTool { server: String, tool: String },
}

pub(super) fn find(held: &McpTool, project: &Project, session: &Session) -> Result<Found, Lost> {
    if held.via == VIA_PROXY {
        return behind_proxy(held, project, session);
    }
    let client: Client = held.via.parse().map_err(|_| Lost::UnknownClient(held.via.clone()))?;
    match held.identity.as_deref() {
        Some(McpTool::UNSEEN) => return Err(Lost::Unseen(held.server.clone())),
        Some(identity) if identity.starts_with(IN_CLIENT) => {
            let (server, tool) = (held.server.clone(), held.tool.clone());
            return Ok(Found { server, setting: None, client: Some(client), tool });
        }
        _ => {}
    }
    let settings = fitting(client.host(), settings_of(client.host(), session)?, held);
    let (mut setting, tool) =
        only(settings, |it| describe(&it.0))?.ok_or(Lost::NoServer(client, held.server.clone()))?;
    // A client starts its servers where it was started itself.
    if let (Ok(Launch::Stdio(program)), Some(below)) = (&mut setting.launch, &held.folder)
        && let Ok(rest) = program.folder.strip_prefix(session.root)
        && !setting.entry["cwd"].as_str().is_some_and(|it| it.starts_with(['/', '$']))
    {
        program.folder = session.root.join(below).join(rest);
    }
    let found = Found::new(setting.clone(), tool, Some(client))?;
    if held.identity.as_ref().is_some_and(|identity| *identity != setting.identity) {
        return Err(Lost::Another(describe(&setting)));
    }
    Ok(found)
}

/// The settings come first, because they have the server's variables and the note does not.
fn behind_proxy(held: &McpTool, project: &Project, session: &Session) -> Result<Found, Lost> {
    let variables = &session.environment.variables;
    let file = Note::path(project, &held.server);
    let note = Note::load(project, &held.server)
        .map_err(|error| Unreadable { file: file.clone(), why: error.to_string() })?;
    let (mut settings, mut unreadable) = (Vec::new(), None);
    for client in Client::ALL {
        match settings_of(client.host(), session) {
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
    let mut setting = match (only(settings, describe)?, note) {
        (Some(setting), _) => setting,
        (None, Some(note)) if note.unmet_by(variables).is_empty() => {
            let launch = Ok(Launch::Stdio(note.into_program()));
            let (identity, entry) = Default::default();
            Setting { name: held.server.clone(), file, launch, identity, entry }
        }
        (None, _) if let Some(error) = unreadable => return Err(error.into()),
        (None, Some(note)) => {
            return Err(Lost::OtherVariables(note.unmet_by(variables).join(", ")));
        }
        (None, None) => return Err(Lost::NoProxy(held.server.clone())),
    };
    // The client may have been started below the project's root.
    if let (Ok(Launch::Stdio(program)), Some(folder)) = (&mut setting.launch, folder) {
        *program = wrapped::unwrap(program.clone());
        program.folder = folder;
    }
    Found::new(setting, held.tool.clone(), None)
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
    fn new(setting: Setting, tool: String, client: Option<Client>) -> Result<Self, Lost> {
        let server = setting.name.clone();
        match setting.launch {
            // The client may speak it.
            Ok(_) | Err(Unusable::Transport(_)) => {
                Ok(Self { server, setting: Some(setting), client, tool })
            }
            Err(why) => Err(Lost::Unusable { server, file: setting.file, why }),
        }
    }

    pub fn is_same_server(&self, other: &Self) -> bool {
        let launch = |it: &Self| it.setting.as_ref().and_then(|it| it.launch.clone().ok());
        launch(self) == launch(other) && (launch(self).is_some() || self.server == other.server)
    }

    /// The tool that `held` is for, on the server that has given `listing`.
    pub fn tool_in(&self, listing: &Listing, held: &McpTool) -> Result<String, Lost> {
        let identity = listing.identity.as_ref().map(|it| format!("{IN_CLIENT}{it}"));
        if self.setting.is_none() && identity != held.identity {
            return Err(Lost::Another(format!("`{}`", self.server)));
        }
        let is_meant = |name: &&String| match self.client {
            Some(client) => strip_name(client.host(), &self.tool, name) == Some(""),
            None => **name == self.tool,
        };
        let meant = only(listing.tools.keys().filter(is_meant).collect(), |it| format!("`{it}`"))?;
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
