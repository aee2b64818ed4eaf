//! The hooks under an SDK that drives Claude Code.
//!
//! The Python and Node packages decide nothing. They pass each payload to `dryrun sdk`, which is a
//! [`Session`] on the command line, and hand the [`Report`]s that come back to the callback.

#[cfg(feature = "claude-agent-sdk")]
mod plugin_server;
mod reply;
mod reports;
#[cfg(feature = "claude-agent-sdk")]
mod rust;
mod session;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use serde::Deserialize;

pub use reply::Reply;
pub use reports::Report;
pub use session::{Opened, Request, Session};

use crate::claude::Settings;
use crate::{Call, DryRunHooks, Mode};

/// With this variable set, as under `--bare`, Claude Code calls no hooks and says nothing of it.
const BARE_VARIABLE: &str = "CLAUDE_CODE_SIMPLE";

/// What an SDK's options say of how the agent is started.
#[derive(Debug, Default, Deserialize)]
pub struct Start {
    /// Its working folder, if that is not this process's.
    pub folder: Option<PathBuf>,
    /// The variables that are set for it.
    pub variables: HashMap<String, String>,
    /// The names of the extra flags, without their dashes.
    pub flags: Vec<String>,
    /// The value of `--settings`.
    pub settings: Option<String>,
    /// To rehearse, what goes before the SDK's own arguments: the client, unless they name it.
    pub rehearse: Option<Vec<String>>,
}

impl Start {
    fn settings(&self) -> io::Result<Settings> {
        let folder = self.folder.clone().unwrap_or_default();
        Settings::read(self.settings.as_deref(), &folder).map_err(io::Error::other)
    }

    fn has_flag(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| flag.split('=').next() == Some(name))
    }

    fn is_dry_run(&self, hooks: &DryRunHooks) -> bool {
        let nowhere = Call::new("", serde_json::Value::Null);
        hooks.mode_for(&Call { folder: self.folder.clone(), ..nowhere }) == Mode::DryRun
    }

    /// Fails if the client would not call the hooks, so that every write would happen.
    fn ensure_hooks_are_called(&self) -> io::Result<()> {
        let value = (self.settings()?.variable(BARE_VARIABLE))
            .or_else(|| self.variables.get(BARE_VARIABLE).cloned())
            .or_else(|| std::env::var(BARE_VARIABLE).ok());
        let culprit = match value.unwrap_or_default().trim().to_lowercase().as_str() {
            _ if self.has_flag("bare") => "`--bare`",
            "" | "0" | "false" | "no" | "off" => return Ok(()),
            _ => BARE_VARIABLE,
        };
        Err(io::Error::other(format!("{culprit} switches Claude Code's hooks off")))
    }
}
