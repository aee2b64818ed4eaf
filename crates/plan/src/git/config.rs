//! A repository's own configuration, key by key. Editors add to that file all the time, and each
//! clone has another.

use std::io;

use serde::{Deserialize, Serialize};

use super::RunGit;

/// The keys and values of a configuration file, in its order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config(Vec<(String, String)>);

/// A change of one key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    /// Such as `branch.main.remote`.
    pub key: String,
    /// The values that it must have.
    pub before: Vec<String>,
    /// Those that it gets.
    pub after: Vec<String>,
}

impl Config {
    pub(super) fn read(git: RunGit) -> io::Result<Self> {
        let listed = git(&["config", "--local", "--list", "-z"], b"")?;
        let listed = String::from_utf8_lossy(&listed);
        let entries = listed.split_terminator('\0');
        let entries = entries.map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        Ok(Self(entries.map(|(key, value)| (key.into(), value.into())).collect()))
    }

    /// All the values of `key`.
    pub fn values(&self, key: &str) -> Vec<String> {
        self.0.iter().filter(|(it, _)| it == key).map(|(_, value)| value.clone()).collect()
    }

    pub(super) fn changes_to(&self, later: &Self) -> Vec<Setting> {
        let mut settings = Vec::<Setting>::new();
        for (key, _) in later.0.iter().chain(&self.0).filter(|_| self != later) {
            let (before, after) = (self.values(key), later.values(key));
            if before != after && settings.iter().all(|it| it.key != *key) {
                settings.push(Setting { key: key.clone(), before, after });
            }
        }
        settings
    }

    pub(super) fn update(&mut self, Setting { key, after, .. }: &Setting) {
        self.0.retain(|(it, _)| it != key);
        self.0.extend(after.iter().map(|value| (key.clone(), value.clone())));
    }
}

impl Setting {
    pub(super) fn inverse(&self) -> Self {
        Self { key: self.key.clone(), before: self.after.clone(), after: self.before.clone() }
    }

    pub(super) fn carry_out(&self, now: &Config, git: RunGit) -> io::Result<()> {
        let config = |option, value: &[&str]| {
            git(&[&["config", "--local", option, "--", &self.key], value].concat(), b"").map(drop)
        };
        match &self.after[..] {
            after if now.values(&self.key) == after => Ok(()),
            [] => config("--unset-all", &[]),
            [first, rest @ ..] => {
                config("--replace-all", &[first])?;
                rest.iter().try_for_each(|value| config("--add", &[value]))
            }
        }
    }
}
