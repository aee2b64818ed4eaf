//! How an SDK starts its agent.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use dryrun_engine::{Call, Engine, Environment, Mode, Variables};
use serde::Deserialize;

use crate::claude::settings;
use crate::hook_settings::HookSettings;

/// With this variable set, as under `--bare`, Claude Code calls no hooks and says nothing of it.
const BARE_VARIABLE: &str = "CLAUDE_CODE_SIMPLE";

/// What an SDK's options say of how the agent is started.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Start {
    /// Its working folder, if that is not this process's.
    pub folder: Option<PathBuf>,
    /// The variables that are set for it.
    pub variables: HashMap<String, String>,
    /// Whether those are all that it has.
    pub has_only_variables: bool,
    /// The extra flags, without their dashes.
    pub flags: HashMap<String, Option<String>>,
    /// The value of `--settings`.
    pub settings: Option<String>,
    /// Whether the program has `PreToolUse` hooks of its own.
    pub has_own_hooks: bool,
    /// Whether a held call needs the permission that it would need to run.
    pub obeys_permissions: bool,
    /// The file tools whose calls the program's own hooks must hear of before they are recorded.
    pub hooked_tools: Vec<String>,
    /// To rehearse, what goes before the SDK's own arguments: the client, unless they name it.
    pub rehearse: Option<Vec<String>>,
}

impl Start {
    /// `ours` with the agent's variables. Its settings can only have more calls held.
    pub fn environment(&self, ours: Environment) -> Environment {
        let set = self.layers().into_iter().map(|settings| {
            Environment::from_variables(|name| settings.variable(name).map(Into::into)).stricter()
        });
        set.fold(ours.with_variables(&self.variables, self.has_only_variables), Environment::under)
    }

    fn settings(&self) -> io::Result<HookSettings> {
        let given = self.flag("settings").or(self.settings.as_deref());
        let folder = self.folder.clone().unwrap_or_default();
        HookSettings::read(given.filter(|it| !it.is_empty()), &folder).map_err(io::Error::other)
    }

    /// The value of this extra flag, which is empty if it has none.
    fn flag(&self, name: &str) -> Option<&str> {
        self.flags.iter().find_map(|(flag, value)| {
            let (flag, joined) = flag.split_once('=').unwrap_or((flag, ""));
            (flag == name).then(|| value.as_deref().unwrap_or(joined))
        })
    }

    /// Whether `engine` holds writes in the agent's project.
    pub fn is_dry_run(&self, engine: &Engine) -> bool {
        engine.mode_for(&Call::at(self.folder.clone())) == Mode::DryRun
    }

    /// Fails if the client would not call the hooks, so that every write would happen.
    pub fn ensure_hooks_are_called(&self) -> io::Result<()> {
        self.settings()?;
        let in_settings = self.layers().iter().rev().find_map(|it| it.variable(BARE_VARIABLE));
        let place = if in_settings.is_some() { "its settings" } else { "the environment" };
        let value =
            in_settings.or_else(|| self.all_variables().text(BARE_VARIABLE).map(Into::into));
        let culprit = match value.unwrap_or_default().trim().to_lowercase().as_str() {
            _ if self.flag("bare").is_some() => "`--bare`".into(),
            "" | "0" | "false" | "no" | "off" => return Ok(()),
            _ => format!("{BARE_VARIABLE} in {place}"),
        };
        Err(io::Error::other(format!("Claude Code has its hooks off, because of {culprit}")))
    }

    /// The value of `--settings` with the inline shell of skills switched off.
    pub fn settings_without_skill_shell(&self) -> io::Result<String> {
        if self.flag("settings").is_some() {
            return Err(io::Error::other("pass `settings` as an option, and not in `extra_args`"));
        }
        let mut settings = self.settings()?;
        settings.0.insert("disableSkillShellExecution".into(), true.into());
        Ok(settings.to_string())
    }

    fn all_variables(&self) -> Variables {
        Variables::from_process().under(Variables::from_iter(&self.variables))
    }

    /// The settings that the client may read. A later one outranks an earlier.
    fn layers(&self) -> Vec<HookSettings> {
        let files =
            settings::files(&self.folder.clone().unwrap_or_default(), &self.all_variables());
        files.iter().filter_map(|file| settings::load(file)).chain(self.settings()).collect()
    }
}
