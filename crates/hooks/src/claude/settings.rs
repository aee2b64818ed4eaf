//! The value of Claude Code's `--settings`. Gemini's system settings have the same shape.

use std::fmt;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::client::Client;

/// Settings that outrank the user's and the project's files. Displays as JSON.
#[derive(Clone, Debug, Default)]
pub struct Settings(Map<String, Value>);

impl Settings {
    /// What the user gave, if anything: JSON, or the path of a file from `folder`.
    pub fn read(given: Option<&str>, folder: &Path) -> Result<Self, String> {
        let text = match given.map(str::trim) {
            None => return Ok(Self::default()),
            Some(json) if json.starts_with('{') => json.into(),
            Some(path) => std::fs::read_to_string(folder.join(path))
                .map_err(|why| format!("cannot read the settings file {path}: {why}"))?,
        };
        let settings = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        settings.map(Self).map_err(|why| format!("the settings are not a JSON object: {why}"))
    }

    /// Adds a command hook that holds the call if it fails, and that a project cannot switch off.
    pub fn add_hook(&mut self, client: Client, command: &str, also_after_calls: bool) {
        for (event, group) in client.hook_settings(command, also_after_calls) {
            let others = self.table("hooks")[event].as_array().cloned().unwrap_or_default();
            self.table("hooks")[event] = others.into_iter().chain([group]).collect();
        }
        match client {
            Client::Gemini => self.table("hooksConfig")["enabled"] = true.into(),
            _ => _ = self.0.insert("disableAllHooks".into(), false.into()),
        }
    }

    /// Sets a variable in the client's environment.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.table("env")[name] = value.into();
    }

    /// The value that these settings give a variable in the client's environment.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let value = self.0.get("env")?.get(name)?;
        Some(value.as_str().map_or_else(|| value.to_string(), Into::into))
    }

    /// Switches off the inline shell of skills.
    pub fn disable_skill_shell(&mut self) {
        self.0.insert("disableSkillShellExecution".into(), true.into());
    }

    fn table(&mut self, name: &str) -> &mut Value {
        let table = self.0.entry(name).or_insert(Value::Null);
        if !table.is_object() {
            *table = json!({});
        }
        table
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::from(self.0.clone()).fmt(f)
    }
}
