//! Where a hook is installed.

use std::io;
use std::path::{Path, PathBuf};

use dryrun_engine::Environment;

use crate::{Client, Protocol};

/// Whose settings are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// This checkout's, which are not committed.
    Project,
    /// The user's, for every project.
    User,
}

/// A project, the `dryrun` program, and the environment that clients are started in.
#[derive(Clone, Debug)]
pub struct Places {
    /// The project's root.
    pub root: PathBuf,
    /// Where the agent is started.
    pub start: PathBuf,
    /// The absolute path of `dryrun`.
    pub program: String,
    /// The environment.
    pub environment: Environment,
}

impl Places {
    /// For an agent that is started at the project's `root`.
    pub fn new(root: &Path, program: &str, environment: Environment) -> Self {
        Self { root: root.into(), start: root.into(), program: program.into(), environment }
    }

    /// The shell command that is `client`'s hook.
    pub fn hook_command(&self, client: Client) -> String {
        let agent = if client == Client::default() { &[][..] } else { &["--agent", client.name()] };
        shell_words::join([&*self.program, "hook"].iter().chain(agent))
    }

    /// The user's own folder for `client`.
    pub fn user_folder(&self, client: &dyn Protocol) -> Result<PathBuf, SetupError> {
        client.user_folder(&self.environment.variables).ok_or(SetupError::NoHome)
    }

    /// That, or `in_project` from the root.
    pub(crate) fn folder(
        &self,
        client: &dyn Protocol,
        scope: Scope,
        in_project: &str,
    ) -> Result<PathBuf, SetupError> {
        match scope {
            Scope::Project => Ok(self.root.join(in_project)),
            Scope::User => self.user_folder(client),
        }
    }

    /// The files that an installation for the user and one for the project put the hook in.
    pub(crate) fn installed_files(&self, client: &dyn super::Host) -> Vec<PathBuf> {
        let installations = [Scope::User, Scope::Project].map(|it| client.installation(self, it));
        installations.into_iter().flatten().map(|it| it.file).collect()
    }
}

/// Why the hook could not be put in or taken out.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A settings file is not what its client expects. Nothing has changed.
    #[error("{} cannot be used: {why}", path.display())]
    Broken {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// A commit would hand this machine's hook to everyone else. Nothing has changed.
    #[error("git tracks {}, so the hook would block everyone who shares it", .0.display())]
    Tracked(PathBuf),
    /// The user's settings cannot be found.
    #[error("there are no user settings: HOME is not set")]
    NoHome,
    /// A file could not be read or written, or git failed.
    #[error("cannot {verb} {}", path.display())]
    Io {
        /// What was tried.
        verb: &'static str,
        /// On what.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
}

impl SetupError {
    /// Makes the error for an attempt to `verb` the file at `path`.
    pub fn cannot(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        move |source| Self::Io { verb, path, source }
    }
}
