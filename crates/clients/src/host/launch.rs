//! A client that is ready to start with our hook, whichever client it is.

use std::any::Any;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use dryrun_engine::Environment;
use dryrun_plan::text::shorten;
use dryrun_view::{Inside, Site};
use serde::{Deserialize, Serialize};

use super::Host;
use crate::Protocol;

/// The argument that makes this program, in a view, the hook of the run.
pub const FORWARD: &str = "ask-the-run";

/// The same, for a hook that only the stand-in shell answers. Any other shell fails on it.
pub const THROUGH_STAND_IN: &str = "ask-the-run-through-its-shell";

/// The argument with which a shell tells the run that it is not confined.
pub const UNCONFINED: &str = "tell-the-run-unconfined";

/// How a client is to be started.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    /// The user's command line.
    pub command: &'a [OsString],
    /// The working folder.
    pub folder: &'a Path,
    /// The environment.
    pub environment: &'a Environment,
    /// Its hook.
    pub hook: Hook<'a>,
    /// Whether it may get a plugin that it can do without, which sees its other hooks' answers.
    pub may_load_plugin: bool,
}

/// The hook that a client is started with.
#[derive(Clone, Copy)]
pub enum Hook<'a> {
    /// That of the run whose view it is in, which also confines its shells.
    InView {
        /// The view.
        site: &'a Site,
        /// Where a client that can may post the events of its own tools. It is a secret.
        url: Option<&'a str>,
    },
    /// This shell command. With `--lines` added, it answers a plugin.
    Command(&'a str),
    /// Only what its settings have.
    Installed,
}

/// A command line with our settings in it, and the state that the client keeps for real.
#[derive(Default)]
pub struct Launched {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// What is set in its environment.
    pub variables: Vec<(&'static str, OsString)>,
    /// What the client really writes to from a view, and its commands only read.
    pub own_state: Vec<PathBuf>,
    /// What its commands really write to as well.
    pub shared_state: Vec<PathBuf>,
    /// Whether it gets a plugin that it can do without.
    pub has_plugin: bool,
    /// Temporary files that must last as long as the client runs.
    pub(crate) files: Vec<Box<dyn Any + Send + Sync>>,
}

/// How a client starts the shells of its commands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shells {
    /// Whether it cannot be told to use the stand-in, which is then mounted over every shell.
    pub are_covered: bool,
    /// A variable that it sets for a command's shell, and for no other.
    pub marker: Option<&'static str>,
}

/// A shell that is starting in a view.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shell {
    /// Its last argument.
    pub script: String,
    /// The value of its [marker](Shells::marker).
    pub marker: Option<String>,
}

/// A client was not started.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// It would not have called the hook.
    #[error("{why}")]
    HooksInactive {
        /// What was seen.
        why: String,
        /// Where to look.
        hint: &'static str,
    },
    /// It was to be tried in a view, and none can be had.
    #[error(transparent)]
    Unavailable(#[from] dryrun_view::Unavailable),
    /// Its command line or its settings cannot be used.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl LaunchError {
    /// `client` has not called its hook, and has printed `said`.
    pub fn hooks_inactive(client: &dyn Host, said: &str) -> Self {
        let why = match (client.title(), said.trim()) {
            (title, "") => format!("{title} does not call hooks here, so it was not started"),
            (title, said) => {
                format!("{title} did not get as far as its hooks: {}", shorten(said, 500))
            }
        };
        Self::HooksInactive { why, hint: client.hooks_off_hint() }
    }

    /// Its command line asks for what dryrun cannot go along with.
    pub(crate) fn refused(why: impl Into<String>) -> Self {
        io::Error::other(why.into()).into()
    }
}

impl Start<'_> {
    /// The shell command of the hook to add. In a view, that passes `argument` to this program.
    pub(crate) fn hook_command(&self, argument: &str) -> Option<String> {
        match self.hook {
            Hook::InView { site, .. } => Some(format!("{} {argument}", site.inside().program())),
            Hook::Command(command) => Some(command.into()),
            Hook::Installed => None,
        }
    }

    pub(crate) fn is_in_view(&self) -> bool {
        self.site().is_some()
    }

    /// That of the view which it is to be in.
    pub(crate) fn site(&self) -> Option<&Site> {
        if let Hook::InView { site, .. } = self.hook { Some(site) } else { None }
    }

    /// The first of `flags` that the command line has.
    pub(crate) fn flag_among<'f>(&self, flags: &[&'f str]) -> Option<&'f str> {
        let words = self.command.iter().skip(1).take_while(|word| *word != "--");
        let mut names = words.filter_map(|word| word.to_str()?.split('=').next());
        names.find_map(|name| flags.iter().copied().find(|flag| *flag == name))
    }

    /// The user's own folder for `client`, which is made if it is missing.
    pub(crate) fn state_folder(&self, client: &dyn Protocol) -> io::Result<PathBuf> {
        let folder = client.user_folder(&self.environment.variables);
        private_folder(&folder.ok_or_else(|| io::Error::other("HOME is not set"))?)
    }
}

impl Shells {
    /// Those that the stand-in is mounted over.
    pub fn covered(self) -> Vec<PathBuf> {
        if self.are_covered { all_shells() } else { Vec::new() }
    }
}

impl Launched {
    /// The process to start in `folder`, with no view.
    pub fn process(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).current_dir(folder).envs(self.variables.iter().cloned());
        command
    }
}

/// Makes `folder` if it is missing, and returns its path without links.
pub(crate) fn private_folder(folder: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    folder.canonicalize()
}

/// `PATH`, without the folder of the stand-in.
pub fn search_path() -> Vec<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    std::env::split_paths(&folders).filter(|it| !Inside::is_one(it)).collect()
}

/// The bash that the stand-in becomes.
pub fn real_bash() -> PathBuf {
    let mut candidates =
        search_path().into_iter().filter(|it| it.is_absolute()).map(|it| it.join("bash"));
    candidates.find(|bash| bash.is_file()).unwrap_or_else(|| "/bin/bash".into())
}

/// Every shell that a client might pick. A call can name a kind of shell, and the hook is not told.
pub fn all_shells() -> Vec<PathBuf> {
    const KINDS: [&str; 6] = ["sh", "bash", "zsh", "pwsh", "powershell", "cmd"];
    let usual = ["/bin", "/usr/bin", "/usr/local/bin"].map(PathBuf::from);
    let found =
        search_path().into_iter().chain(usual).flat_map(|folder| KINDS.map(|it| folder.join(it)));
    let lists = ["/etc/shells", "/etc/passwd"].map(|it| fs::read_to_string(it).unwrap_or_default());
    let listed = lists.iter().flat_map(|it| it.lines()).filter_map(|line| line.rsplit(':').next());
    let all =
        found.chain(listed.map(PathBuf::from)).chain(std::env::var_os("SHELL").map(PathBuf::from));
    let known =
        all.filter(|path| KINDS.iter().any(|kind| path.file_stem().is_some_and(|it| it == *kind)));
    let files: BTreeSet<_> =
        known.flat_map(|it| it.canonicalize()).filter(|it| it.is_file()).collect();
    files.into_iter().collect()
}
