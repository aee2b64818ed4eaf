//! Where each client keeps its settings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use agent_dryrun::Client;

use crate::Error;

/// Whose settings are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// This checkout's, which are not committed.
    Project,
    /// The user's, for every project.
    User,
}

/// A project, the `dryrun` program, and the clients' own folders.
#[derive(Clone, Debug)]
pub struct Places {
    pub(crate) root: PathBuf,
    /// Where the agent is started.
    pub(crate) start: PathBuf,
    pub(crate) program: String,
    user_folders: [Option<PathBuf>; Client::ALL.len()],
    gemini_system: PathBuf,
}

const IS_MAC: bool = cfg!(target_os = "macos");
const CLAUDE_MANAGED: &str = match IS_MAC {
    true => "/Library/Application Support/ClaudeCode/managed-settings.json",
    false => "/etc/claude-code/managed-settings.json",
};
const GEMINI_SYSTEM: &str = match IS_MAC {
    true => "/Library/Application Support/GeminiCli/settings.json",
    false => "/etc/gemini-cli/settings.json",
};

impl Places {
    /// For the project at `root`. `program` is absolute, and `variable` looks in the environment.
    pub fn new(root: &Path, program: &str, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        Self {
            root: root.into(),
            start: root.into(),
            program: program.into(),
            user_folders: Client::ALL.map(|client| client.user_folder(&variable)),
            gemini_system: path("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(GEMINI_SYSTEM.into()),
        }
    }

    /// For an agent that is started in `folder`, and not at the root.
    pub fn started_in(self, folder: &Path) -> Self {
        Self { start: folder.into(), ..self }
    }

    pub(crate) fn folder(&self, client: Client, scope: Scope) -> Result<PathBuf, Error> {
        match scope {
            Scope::Project => Ok(self.root.join(format!(".{}", client.name()))),
            Scope::User => self.user_folders[client as usize].clone().ok_or(Error::NoHome),
        }
    }

    /// The file that takes the hook.
    pub(crate) fn settings(&self, client: Client, scope: Scope) -> Result<PathBuf, Error> {
        Ok(self.folder(client, scope)?.join(match (client, scope) {
            (Client::Claude, Scope::Project) => "settings.local.json",
            (Client::Codex, _) => "hooks.json",
            _ => "settings.json",
        }))
    }

    /// The folder of the plugin, for the client that has one.
    pub(crate) fn plugin(&self, client: Client, scope: Scope) -> Option<PathBuf> {
        let folder = self.folder(client, scope).ok().filter(|_| client == Client::Claude)?;
        Some(folder.join("skills/dryrun"))
    }

    /// The settings that an administrator makes.
    pub(crate) fn managed(&self, client: Client) -> Option<PathBuf> {
        match client {
            Client::Claude => Some(CLAUDE_MANAGED.into()),
            Client::Codex => None,
            Client::Gemini => Some(self.gemini_system.clone()),
        }
    }

    /// Every settings file that the client reads here. A later one outranks an earlier.
    pub(crate) fn layers(&self, client: Client) -> Vec<PathBuf> {
        let mut layers = Vec::from_iter(self.settings(client, Scope::User));
        layers.extend((client == Client::Claude).then(|| self.root.join(".claude/settings.json")));
        layers.extend(self.settings(client, Scope::Project));
        layers.extend(self.managed(client));
        // The project may be the home folder.
        layers.dedup();
        layers
    }
}
