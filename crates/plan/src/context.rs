//! What a held command depends on, and may do, beyond the paths that it names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::target::Target;
use crate::variables::AgentVariables;

/// The circumstances in which a command was held.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Context {
    /// The shell that the agent wrote it for.
    #[serde(skip_serializing_if = "ShellKind::is_bash")]
    pub shell: ShellKind,
    /// The files that it is known to rewrite without naming each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rewrites: Vec<Rewrite>,
    /// When it was held, in nanoseconds since 1970, if it discards work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_at: Option<i64>,
    /// The commit that was checked out then, if it can drop or replace that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    /// The processes that it names by number, each with when it started, if there was one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub processes: BTreeMap<String, Option<String>>,
    /// The variables that the agent had.
    #[serde(skip_serializing_if = "AgentVariables::is_empty")]
    pub variables: AgentVariables,
}

/// The shells that a command can be for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ShellKind {
    /// The one on `PATH`.
    #[default]
    Bash,
    /// Likewise.
    Zsh,
}

impl ShellKind {
    /// The kind of a user's shell. A command for any other than zsh is taken to be for bash.
    pub fn of(shell: Option<&std::path::Path>) -> Self {
        if shell.is_some_and(|it| it.ends_with("zsh")) { Self::Zsh } else { Self::Bash }
    }
}

/// Files that a command may give other content.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rewrite {
    /// A file, or a folder with all in it.
    pub target: Target,
    /// How their paths end. With none, it is any file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub endings: Vec<String>,
    /// Whether uncommitted changes to tracked files are lost by that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub discards_tracked: bool,
    /// The same for untracked files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub discards_untracked: bool,
}

impl Context {
    /// Whether there is nothing to say.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl ShellKind {
    /// Its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::Zsh => "zsh",
        }
    }

    /// Whether it is the default.
    pub fn is_bash(&self) -> bool {
        *self == Self::Bash
    }
}

impl Rewrite {
    /// Whether `file` is among them.
    pub fn covers(&self, file: &Target) -> bool {
        let path = format!("/{}", file.escaped());
        let is_inside = file.as_path().starts_with(self.target.as_path())
            || (self.target.is_root() && !file.is_outside());
        is_inside && (self.endings.is_empty() || self.endings.iter().any(|it| path.ends_with(it)))
    }

    /// Whether any work is lost by it.
    pub fn discards(&self) -> bool {
        self.discards_tracked || self.discards_untracked
    }
}

/// What tells the process with this number from any other that has had it, if there is one.
pub(crate) fn process_start(number: &str) -> Option<String> {
    let number: u32 = number.parse().ok()?;
    if cfg!(target_os = "linux") {
        /// The start time is the 22nd field, and the name, which may hold spaces, is the second.
        const FIELDS_AFTER_NAME: usize = 19;
        let status = std::fs::read(format!("/proc/{number}/stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let ticks = status.rsplit_once(") ")?.1.split(' ').nth(FIELDS_AFTER_NAME)?;
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        return Some(format!("{ticks} in boot {}", boot.trim()));
    }
    let mut ps = std::process::Command::new("ps");
    ps.args(["-o", "lstart=", "-p", &number.to_string()]).envs([("TZ", "UTC"), ("LC_ALL", "C")]);
    let started = String::from_utf8(ps.output().ok()?.stdout).ok()?;
    Some(started.trim().to_owned()).filter(|it| !it.is_empty())
}
