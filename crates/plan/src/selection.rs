//! Choosing part of a plan.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::action::{Action, ActionId, Kind};

/// Which actions to carry out. The default is all of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// If there are any, just these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<Selector>,
    /// Not these, and not what builds on them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<Selector>,
    /// Not these, but what builds on them is kept on purpose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<Selector>,
}

impl Selection {
    /// Whether `action` is to be carried out.
    pub fn includes(&self, action: &Action) -> bool {
        (self.only.is_empty() || self.only.iter().any(|only| only.matches(action)))
            && !self.except.iter().chain(&self.without).any(|not| not.matches(action))
    }

    /// Whether the rest goes ahead as if `action` had been carried out.
    pub fn waives(&self, action: &Action) -> bool {
        self.without.iter().any(|without| without.matches(action))
    }

    /// Every selector.
    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        self.only.iter().chain(&self.except).chain(&self.without)
    }
}

/// Ids (`3` or `3,5`), a kind (`delete`), or a glob on the paths of file actions (`docs`, `*.md`).
#[derive(Clone, Debug)]
pub struct Selector {
    text: String,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    Ids(Vec<ActionId>),
    Kind(Kind),
    /// A file's name need not be a valid glob.
    Path(Option<GlobMatcher>),
}

impl Selector {
    /// Whether it picks `action`. A glob that matches a folder picks all that is inside.
    pub fn matches(&self, action: &Action) -> bool {
        match &self.test {
            Test::Ids(ids) => ids.contains(&action.id),
            Test::Kind(kind) => action.change.kind() == *kind,
            Test::Path(glob) => {
                let paths = action.change.effects().flat_map(|it| it.target.as_path().ancestors());
                paths.filter(|path| path.file_name().is_some()).any(|path| {
                    path == Path::new(as_path(&self.text))
                        || glob.iter().any(|it| it.is_match(path))
                })
            }
        }
    }
}

fn as_path(text: &str) -> &str {
    text.trim_start_matches("./").trim_end_matches('/')
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_kind = |kind: &Kind| kind.name().eq_ignore_ascii_case(text.trim());
        let test = if let Ok(ids) = text.split(',').map(|id| id.trim().parse()).collect() {
            Test::Ids(ids)
        } else if let Some(kind) = Kind::ALL.into_iter().find(is_kind) {
            Test::Kind(kind)
        } else if as_path(text).is_empty() {
            return Err("expected an id, a kind or a glob".into());
        } else {
            Test::Path(Glob::new(as_path(text)).ok().map(|glob| glob.compile_matcher()))
        };
        Ok(Self { text: text.into(), test })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

crate::format::serde_as_text!(Selector);
