//! Settings in JSON that take hooks under `hooks` and variables under `env`.

use std::fmt;
use std::path::Path;

use serde_json::{Map, Value};

/// One set of settings. Displays as JSON.
#[derive(Clone, Debug, Default)]
pub(crate) struct HookSettings(pub Map<String, Value>);

impl HookSettings {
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

    /// Adds groups of hooks, each after those that its event has.
    #[cfg(feature = "host")]
    pub fn add_hooks(&mut self, groups: impl IntoIterator<Item = (&'static str, Value)>) {
        for (event, group) in groups {
            let others = self.table("hooks")[event].as_array().cloned().unwrap_or_default();
            self.table("hooks")[event] = others.into_iter().chain([group]).collect();
        }
    }

    /// The object under `name`, which is made if need be.
    #[cfg(feature = "host")]
    pub fn table(&mut self, name: &str) -> &mut Value {
        let table = self.0.entry(name).or_insert(Value::Null);
        if !table.is_object() {
            *table = Map::new().into();
        }
        table
    }

    /// The value that these settings give a variable in the client's environment.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = self.0.get("env")?.get(name)?;
        Some(value.as_str().map_or_else(|| value.to_string(), Into::into))
    }
}

impl fmt::Display for HookSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::from(self.0.clone()).fmt(f)
    }
}
