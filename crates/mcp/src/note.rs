//! How a proxy started its server, for a client whose settings dryrun cannot read.
//!
//! A command line can hold a token, so this is a private file in the state folder and no part of
//! the plan. Of the environment it keeps only hashes: enough to refuse to start the server with
//! other values, which could aim the call at another account or database.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use dryrun_clients::host::servers::Program;
use dryrun_engine::Variables;
use dryrun_plan::tree::write_atomically;
use dryrun_plan::{Hash, Project};
use serde::{Deserialize, Serialize};

use crate::wrapped;

/// Variables that describe a login or a terminal rather than a server. `*` ends a prefix.
const AMBIENT: &str = "_ __CF* AGENT_DRY_RUN* AGENT_MCP_* CLAUDE_AGENT_MCP_* COLOR* COLUMNS \
    COMMAND_MODE DBUS_* DISPLAY EDITOR ELECTRON_* GPG_TTY HOME HOSTNAME ITERM_* LANG LANGUAGE LC_* \
    LINES LOGNAME LS_COLORS OLDPWD PAGER PATH PWD SHELL SHLVL SSH_* TERM TERM_* TMPDIR TMUX* USER \
    VSCODE_* WAYLAND_DISPLAY WINDOWID XDG_* XPC_*";

#[derive(Serialize, Deserialize)]
pub(crate) struct Note {
    words: Vec<String>,
    pub folder: PathBuf,
    variables: BTreeMap<String, Hash>,
}

impl Note {
    pub fn new(words: Vec<String>, folder: PathBuf, variables: &Variables) -> Self {
        let named = variables.iter().filter_map(|(name, value)| Some((name.to_str()?, value)));
        let telling = named.filter(|(name, _)| !is_ambient(name));
        let variables = telling.map(|(name, value)| (name.into(), hash(value))).collect();
        Self { words, folder, variables }
    }

    /// The server's name where the user gives none. It starts with [`wrapped::name_of`], and
    /// differs between two servers that have only their command line in common.
    pub fn default_name(&self) -> String {
        let mut rest = self.folder.as_os_str().as_encoded_bytes().to_vec();
        self.variables.iter().for_each(|(name, it)| rest.extend(format!("\0{name}={it}").bytes()));
        format!("{}-{}", wrapped::name_of(&self.words), Hash::of(&rest).short(6))
    }

    pub fn save(&self, project: &Project, name: &str) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder(project))?;
        write_atomically(&Self::path(project, name), &serde_json::to_vec(self)?, 0o600)
    }

    pub fn load(project: &Project, name: &str) -> io::Result<Option<Self>> {
        match fs::read(Self::path(project, name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
        }
    }

    pub fn path(project: &Project, name: &str) -> PathBuf {
        folder(project).join(Hash::of(name.as_bytes()).short(32)).with_extension("json")
    }

    /// The variables of the proxy that `variables` lacks, or has another value for.
    pub fn unmet_by(&self, variables: &Variables) -> Vec<&str> {
        let is_unmet =
            |(name, then): &(&String, &Hash)| variables.get(name).map(hash) != Some(**then);
        self.variables.iter().filter(is_unmet).map(|(name, _)| name.as_str()).collect()
    }

    /// Whether the proxy had every variable that `program` sets.
    pub fn agrees_with(&self, program: &Program) -> bool {
        program.variables.iter().all(|(name, value)| {
            is_ambient(name) || self.variables.get(name) == Some(&hash(value.as_ref()))
        })
    }

    pub fn into_program(self) -> Program {
        Program::new(self.words, self.folder)
    }
}

fn folder(project: &Project) -> PathBuf {
    project.store.join("servers")
}

fn hash(value: &OsStr) -> Hash {
    Hash::of(value.as_encoded_bytes())
}

fn is_ambient(name: &str) -> bool {
    AMBIENT.split(' ').any(|it| it.strip_suffix('*').map_or(name == it, |it| name.starts_with(it)))
}
