//! How an SDK starts its agent.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use serde::Deserialize;

use crate::claude::Settings;
use crate::{Call, Client, DryRunHooks, Environment, Mode};

/// With this variable set, as under `--bare`, Claude Code calls no hooks and says nothing of it.
const BARE_VARIABLE: &str = "CLAUDE_CODE_SIMPLE";

/// What an SDK's options say of how the agent is started.
#[derive(Debug, Default, Deserialize)]
pub struct Start {
    /// Its working folder, if that is not this process's.
    pub folder: Option<PathBuf>,
    /// The variables that are set for it.
    pub variables: HashMap<String, String>,
    /// The extra flags, without their dashes.
    pub flags: HashMap<String, Option<String>>,
    /// The value of `--settings`.
    pub settings: Option<String>,
    /// Whether the program has `PreToolUse` hooks of its own.
    pub has_own_hooks: bool,
    /// To rehearse, what goes before the SDK's own arguments: the client, unless they name it.
    pub rehearse: Option<Vec<String>>,
}

impl Start {
    /// `ours` with the agent's variables. Its settings can only have more calls held.
    pub(super) fn environment(&self, ours: Environment) -> Environment {
        let set = self.layers().into_iter().map(|settings| {
            Environment::from_variables(|name| settings.variable(name).map(Into::into)).stricter()
        });
        set.fold(ours.with_variables(&self.variables), Environment::under)
    }

    pub(super) fn settings(&self) -> io::Result<Settings> {
        let given = self.flag("settings").or(self.settings.as_deref());
        let folder = self.folder.clone().unwrap_or_default();
        Settings::read(given.filter(|it| !it.is_empty()), &folder).map_err(io::Error::other)
    }

    /// The value of this extra flag, which is empty if it has none.
    pub(super) fn flag(&self, name: &str) -> Option<&str> {
        self.flags.iter().find_map(|(flag, value)| {
            let (flag, joined) = flag.split_once('=').unwrap_or((flag, ""));
            (flag == name).then(|| value.as_deref().unwrap_or(joined))
        })
    }

    pub(super) fn is_dry_run(&self, hooks: &DryRunHooks) -> bool {
        let nowhere = Call::new("", serde_json::Value::Null);
        hooks.mode_for(&Call { folder: self.folder.clone(), ..nowhere }) == Mode::DryRun
    }

    /// Fails if the client would not call the hooks, so that every write would happen.
    pub(super) fn ensure_hooks_are_called(&self) -> io::Result<()> {
        self.settings()?;
        let in_settings = self.layers().iter().rev().find_map(|it| it.variable(BARE_VARIABLE));
        let place = if in_settings.is_some() { "its settings" } else { "the environment" };
        let value = in_settings.or_else(|| self.variable(BARE_VARIABLE));
        let culprit = match value.unwrap_or_default().trim().to_lowercase().as_str() {
            _ if self.flag("bare").is_some() => "`--bare`".into(),
            "" | "0" | "false" | "no" | "off" => return Ok(()),
            _ => format!("{BARE_VARIABLE} in {place}"),
        };
        Err(io::Error::other(format!("Claude Code has its hooks off, because of {culprit}")))
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned().or_else(|| std::env::var(name).ok())
    }

    /// The settings that the client may read. A later one outranks an earlier.
    fn layers(&self) -> Vec<Settings> {
        let user = Client::Claude.user_folder(|name| self.variable(name).map(Into::into));
        let project = self.folder.clone().unwrap_or_default().join(".claude");
        let files = (user.iter().map(|user| (user, "settings.json")))
            .chain([(&project, "settings.json"), (&project, "settings.local.json")]);
        // The client, too, passes over a file that it cannot read.
        let read = files.filter_map(|(folder, name)| Settings::read(Some(name), folder).ok());
        read.chain(self.settings()).collect()
    }
}
