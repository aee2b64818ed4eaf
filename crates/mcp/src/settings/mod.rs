//! The servers in the clients' settings.

mod claude;
mod codex;
mod gemini;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::launch::Launch;
use crate::variables::{Syntax, Unset, Variables};

/// A client whose settings dryrun can read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Client {
    Claude,
    Codex,
    Gemini,
}

/// One server of one client.
#[derive(Clone)]
pub(crate) struct Setting {
    pub name: String,
    pub file: PathBuf,
    /// A setting that cannot be used does no harm until a call needs it.
    pub launch: Result<Launch, Unusable>,
}

/// Why a setting leads to no server. None of these quotes a value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unusable {
    #[error(transparent)]
    Unset(#[from] Unset),
    #[error("its `{0}` has the wrong type")]
    Malformed(&'static str),
    #[error("it has neither a command nor a URL")]
    Empty,
    #[error("it is switched off")]
    Disabled,
    #[error("its transport is `{0}`, and dryrun speaks only stdio and streamable HTTP")]
    Transport(String),
}

/// A settings file cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read {}: {why}", file.display())]
pub(crate) struct Unreadable {
    pub file: PathBuf,
    pub why: String,
}

impl Client {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// The word for it in a plan.
    pub fn via(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// The servers that it has in the project at `root`. Of two with one name, the one that wins.
    pub fn settings(self, root: &Path, variables: &Variables) -> Result<Vec<Setting>, Unreadable> {
        let weakest_first = match self {
            Self::Claude => claude::settings(root, variables),
            Self::Codex => codex::settings(root, variables),
            Self::Gemini => gemini::settings(root, variables),
        }?;
        let by_name: BTreeMap<_, _> =
            weakest_first.into_iter().map(|it| (it.name.clone(), it)).collect();
        Ok(by_name.into_values().collect())
    }

    /// What follows `name` in `spelled`, if that starts with it as this client may spell it.
    pub fn strip_name<'s>(self, spelled: &'s str, name: &str) -> Option<&'s str> {
        let is_kept = |c: char| c.is_ascii_alphanumeric() || (c == '-' && self != Self::Codex);
        name.chars().try_fold(spelled, |rest, c| {
            rest.strip_prefix(c).or_else(|| rest.strip_prefix('_').filter(|_| !is_kept(c)))
        })
    }
}

/// A settings file, whatever its format. One that does not exist is null.
#[derive(Default)]
struct Document {
    file: PathBuf,
    value: Value,
}

impl Document {
    fn json(file: Option<PathBuf>) -> Result<Self, Unreadable> {
        Self::read(file, |text| {
            let parsed =
                jsonc_parser::parse_to_serde_value::<Option<Value>>(text, &Default::default());
            parsed.map(Option::unwrap_or_default).map_err(|error| error.to_string())
        })
    }

    fn toml(file: Option<PathBuf>) -> Result<Self, Unreadable> {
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
    fn settings(
        &self,
        servers: &Value,
        launch: impl Fn(Entry) -> Result<Launch, Unusable>,
    ) -> Vec<Setting> {
        let setting = |(name, entry): (&String, _)| Setting {
            name: name.clone(),
            file: self.file.clone(),
            launch: launch(Entry(entry)),
        };
        servers.as_object().into_iter().flatten().map(setting).collect()
    }
}

/// One server's table.
#[derive(Clone, Copy)]
struct Entry<'a>(&'a Value);

impl Entry<'_> {
    fn get<T: DeserializeOwned>(self, key: &'static str) -> Result<Option<T>, Unusable> {
        serde::Deserialize::deserialize(&self.0[key]).map_err(|_| Unusable::Malformed(key))
    }

    fn text(self, key: &'static str) -> Result<Option<String>, Unusable> {
        self.get(key)
    }

    fn table(self, key: &'static str) -> Result<BTreeMap<String, String>, Unusable> {
        Ok(self.get(key)?.unwrap_or_default())
    }

    /// The `command` and its `args`.
    fn words(self) -> Result<Vec<String>, Unusable> {
        let command = self.text("command")?.ok_or(Unusable::Empty)?;
        Ok([vec![command], self.get("args")?.unwrap_or_default()].concat())
    }

    /// The entry with the references to variables replaced, under each of `keys`.
    fn expanded(
        self,
        keys: &[&str],
        variables: &Variables,
        syntax: Syntax,
    ) -> Result<Value, Unset> {
        let mut entry = self.0.clone();
        let fields = entry.as_object_mut().into_iter().flatten();
        let mut values: Vec<_> =
            fields.filter(|(key, _)| keys.contains(&key.as_str())).map(|(_, it)| it).collect();
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => *text = variables.expand(text, syntax)?,
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values_mut()),
                _ => {}
            }
        }
        Ok(entry)
    }
}
