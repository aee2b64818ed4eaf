//! Choosing part of a plan.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::action::{Action, ActionId, Effect, Kind};
use crate::group::GroupKind;
use crate::net::Entry;
use crate::target::Target;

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

/// Ids (`3` or `3,5-9`), a kind (`delete`), or a glob on the paths of file actions (`docs`, `*.md`).
#[derive(Clone, Debug)]
pub struct Selector {
    text: String,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    /// Sorted, and with no id in two ranges.
    Ids(Vec<RangeInclusive<ActionId>>),
    Kind(Kind),
    /// A file's name need not be a valid glob.
    Path(Option<GlobMatcher>),
}

impl Selector {
    /// Whether it picks `action`. A glob that matches a folder picks all that is inside.
    pub fn matches(&self, action: &Action) -> bool {
        let paths = action.change.effects().map(|effect| effect.target);
        self.picks([action.id].into_iter(), Some(action.change.kind()), paths)
            || self.picks_group_of(action)
    }

    /// Whether it picks a net change: by any of its ids, or by its own kind and paths.
    pub fn matches_entry(&self, entry: &Entry) -> bool {
        let paths = entry.path().into_iter().flat_map(|change| [&change.from, &change.to]);
        self.picks(entry.actions().iter().map(|action| action.id), entry.kind(), paths)
            || entry.actions().iter().any(|action| self.picks_group_of(action))
    }

    /// Whether it matches the database that `action` is part of, or spells out a path that the
    /// action's row hides.
    fn picks_group_of(&self, action: &Action) -> bool {
        let (Some(group), Test::Path(_)) = (&action.group, &self.test) else { return false };
        let spelled = Path::new(as_path(&self.text));
        let has_it = |it: Effect| {
            spelled == it.target.as_path()
                || (spelled.starts_with(it.target.as_path())
                    && (it.before.is_tree() || it.after.is_tree()))
        };
        (group.kind == GroupKind::Database && self.matches_path(&group.target))
            || action.change.effects().any(has_it)
    }

    /// Whether it is a glob that matches `path` or a folder above it.
    pub fn matches_path(&self, path: &Target) -> bool {
        self.picks([].into_iter(), None, [path].into_iter())
    }

    /// Whether it spells out what it picks: by ids, or by the path of `first` if that is all.
    pub(crate) fn names(&self, first: &Entry, picked: usize) -> bool {
        let is_it = |path: &Target| path.as_path() == Path::new(as_path(&self.text));
        matches!(self.test, Test::Ids(_))
            || (picked == 1 && first.path().is_some_and(|it| is_it(&it.from) || is_it(&it.to)))
    }

    /// The one that picks just `ids`, which must rise. `None` if there are none.
    pub fn of_ids(ids: impl IntoIterator<Item = ActionId>) -> Option<Self> {
        let ids = Vec::from_iter(ids);
        let runs = ids.chunk_by(|a, b| a + 1 == *b);
        Vec::from_iter(runs.map(|run| format!("{}-{}", run[0], run[run.len() - 1])))
            .join(",")
            .parse()
            .ok()
    }

    /// A glob, also where `text` reads as an id or a kind.
    pub fn glob(text: &str) -> Self {
        let glob = Glob::new(as_path(text)).ok().map(|glob| glob.compile_matcher());
        Self { text: text.into(), test: Test::Path(glob) }
    }

    fn picks<'t>(
        &self,
        mut ids: impl Iterator<Item = ActionId>,
        kind: Option<Kind>,
        paths: impl Iterator<Item = &'t Target>,
    ) -> bool {
        match &self.test {
            Test::Ids(wanted) => ids.any(|id| {
                let at = wanted.partition_point(|range| *range.end() < id);
                wanted.get(at).is_some_and(|range| range.contains(&id))
            }),
            Test::Kind(wanted) => kind == Some(*wanted),
            Test::Path(glob) => {
                let paths = paths.flat_map(|path| path.as_path().ancestors());
                paths.filter(|path| path.file_name().is_some()).any(|path| {
                    path == Path::new(as_path(&self.text))
                        || glob.iter().any(|it| it.is_match(path))
                })
            }
        }
    }
}

fn as_range(text: &str) -> Option<RangeInclusive<ActionId>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
}

/// The same ids in ranges that rise and do not overlap.
fn joined(mut ranges: Vec<RangeInclusive<ActionId>>) -> Vec<RangeInclusive<ActionId>> {
    ranges.sort_by_key(|range| *range.start());
    ranges.dedup_by(|next, last| {
        let overlaps = next.start() <= last.end();
        if overlaps {
            *last = *last.start()..=*last.end().max(next.end());
        }
        overlaps
    });
    ranges
}

fn as_path(text: &str) -> &str {
    text.trim_start_matches("./").trim_end_matches('/')
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_kind = |kind: &Kind| kind.name().eq_ignore_ascii_case(text.trim());
        let test = if let Some(ids) = text.split(',').map(as_range).collect() {
            Test::Ids(joined(ids))
        } else if let Some(kind) = Kind::ALL.into_iter().find(is_kind) {
            Test::Kind(kind)
        } else if as_path(text).is_empty() {
            return Err("expected an id, a kind or a glob".into());
        } else {
            return Ok(Self::glob(text));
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
