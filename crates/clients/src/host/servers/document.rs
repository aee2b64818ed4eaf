//! Reading servers from a settings file.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use dryrun_engine::Variables;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::references::{Syntax, expand};
use super::{Launch, Setting, Unreadable, Unusable, identity};

/// A settings file, whatever its format. One that does not exist is null.
#[derive(Default)]
pub(crate) struct Document {
    file: PathBuf,
    pub value: Value,
}

impl Document {
    pub fn json(file: Option<PathBuf>) -> Result<Self, Unreadable> {
        Self::read(file, parse_json)
    }

    /// The JSON in the variable `name`.
    pub fn inline(name: &str, text: &str) -> Result<Self, Unreadable> {
        let value = parse_json(text).map_err(|why| Unreadable { file: name.into(), why })?;
        Ok(Self { file: name.into(), value })
    }

    /// What a flag gives: JSON, or the path of a file from `folder`.
    pub fn given(value: &str, folder: &Path) -> Result<Self, Unreadable> {
        match serde_json::from_str(value) {
            Ok(value @ Value::Object(_)) => Ok(Self { file: "the command line".into(), value }),
            _ => Self::json(Some(folder.join(value))),
        }
    }

    pub fn toml(file: Option<PathBuf>) -> Result<Self, Unreadable> {
        Self::read(file, |text| {
            // The error's own display quotes the line, which may hold a token.
            toml::from_str(text).map_err(|error| {
                let before = text.bytes().take(error.span().map_or(0, |span| span.start));
                let line = 1 + before.filter(|byte| *byte == b'\n').count();
                format!("{} on line {line}", error.message())
            })
        })
    }

    fn read(
        file: Option<PathBuf>,
        parse: impl Fn(&str) -> Result<Value, String>,
    ) -> Result<Self, Unreadable> {
        let Some(file) = file else { return Ok(Self::default()) };
        let value = match std::fs::read_to_string(&file) {
            Ok(text) => parse(text.trim_start_matches('\u{feff}')),
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(Value::Null)
            }
            Err(error) => Err(error.to_string()),
        };
        match value {
            Ok(value) => Ok(Self { file, value }),
            Err(why) => Err(Unreadable { file, why }),
        }
    }

    /// A setting for each entry of `servers`, which is a table of this file.
    pub fn settings(
        &self,
        servers: &Value,
        variables: &Variables,
        launch: impl Fn(Entry) -> Result<Launch, Unusable>,
    ) -> Vec<Setting> {
        let setting = |(name, entry): (&String, &Value)| Setting {
            name: name.clone(),
            file: self.file.clone(),
            launch: launch(Entry(entry)),
            identity: identity(entry, variables),
            entry: entry.clone(),
        };
        servers.as_object().into_iter().flatten().map(setting).collect()
    }
}

/// One server's table.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a>(pub &'a Value);

impl Entry<'_> {
    pub fn get<T: DeserializeOwned>(self, key: &'static str) -> Result<Option<T>, Unusable> {
        serde::Deserialize::deserialize(&self.0[key]).map_err(|_| Unusable::Malformed(key.into()))
    }

    pub fn text(self, key: &'static str) -> Result<Option<String>, Unusable> {
        self.get(key)
    }

    pub fn table(self, key: &'static str) -> Result<BTreeMap<String, String>, Unusable> {
        Ok(self.get(key)?.unwrap_or_default())
    }

    /// The `command` and its `args`.
    pub fn words(self) -> Result<Vec<String>, Unusable> {
        let command = self.text("command")?.ok_or(Unusable::Empty)?;
        Ok([vec![command], self.get("args")?.unwrap_or_default()].concat())
    }

    /// The entry with the references to variables replaced, under each of `keys`.
    pub fn expanded(
        self,
        keys: &[&str],
        variables: &Variables,
        syntax: Syntax,
    ) -> Result<Value, Unusable> {
        let mut entry = self.0.clone();
        let fields = entry.as_object_mut().into_iter().flatten();
        let mut values: Vec<_> =
            fields.filter(|(key, _)| keys.contains(&key.as_str())).map(|(_, it)| it).collect();
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => *text = expand(text, variables, syntax)?,
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values_mut()),
                _ => {}
            }
        }
        Ok(entry)
    }
}

/// Adds to `table` what only `base` has, at every depth.
pub(crate) fn fill_in(table: &mut Value, base: &Value) {
    if let (Value::Object(table), Value::Object(base)) = (table, base) {
        for (key, base) in base {
            table.entry(key).and_modify(|it| fill_in(it, base)).or_insert_with(|| base.clone());
        }
    }
}

fn parse_json(text: &str) -> Result<Value, String> {
    let parsed = jsonc_parser::parse_to_serde_value::<Option<Value>>(text, &Default::default());
    parsed.map(Option::unwrap_or_default).map_err(|error| error.to_string())
}
