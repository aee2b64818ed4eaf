//! Finding a plan's actions by path, without reading all of them.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::action::{Action, Change};
use crate::format::ReadError;
use crate::spelling;
use crate::target::Target;

/// Actions, newest first.
pub type Found<'a> = Box<dyn Iterator<Item = Result<Arc<Action>, ReadError>> + 'a>;

/// The plan so far.
pub trait History {
    /// The actions that fit `key`, newest first.
    fn find<'a>(&'a self, key: Key<'a>) -> Found<'a>;

    /// Some version of `file` that was [remembered](Self::remember). Nothing vouches for it.
    fn recall(&self, _file: &Target) -> Option<Version> {
        None
    }

    /// Keeps a version of `file`, so that its edits need not all be made again for the next.
    fn remember(&self, _file: &Target, _version: &Version) {}
}

/// A file's content after some of a plan's edits.
#[derive(Clone, Debug)]
pub struct Version {
    /// All of it.
    pub content: Vec<u8>,
    /// The file on disk that those edits start from, with its hash, unless the plan has all of it.
    pub base: Option<(Target, crate::fingerprint::Hash)>,
}

/// A question to the plan so far.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Key<'a> {
    /// Actions that change this path, or may.
    At(&'a Target),
    /// Actions that change something below this folder, or may.
    Below(&'a Target),
    /// File actions on a path that some disk takes for this one, which is given by its key.
    Alike(&'a str),
    /// Shell commands.
    Commands,
    /// Those that rewrite files which they do not name.
    Rewrites,
}

impl Key<'_> {
    pub(crate) fn fits(self, action: &Action) -> bool {
        let mut touched = action.change.touched();
        match self {
            Self::At(path) => touched.any(|target| target == path),
            Self::Below(folder) => touched.any(|target| target.ancestors().any(|a| a == *folder)),
            Self::Alike(key) => {
                action.change.is_file_action()
                    && touched.any(|it| spelling::key(it.as_path()) == key)
            }
            Self::Commands => action.change.is_command(),
            Self::Rewrites => {
                matches!(&action.change, Change::Command(it) if !it.context.rewrites.is_empty())
            }
        }
    }

    /// The hash of every key that `action` fits.
    pub(crate) fn hashes_of(action: &Action) -> HashSet<u64> {
        let mut hashes = HashSet::new();
        for target in action.change.touched() {
            hashes.insert(hash_of(Key::At(target)));
            hashes.insert(hash_of(Key::Alike(&spelling::key(target.as_path()))));
            hashes.extend(target.ancestors().map(|folder| hash_of(Key::Below(&folder))));
        }
        hashes.extend(
            [Key::Commands, Key::Rewrites].into_iter().filter(|it| it.fits(action)).map(hash_of),
        );
        hashes
    }
}

/// Stable within one build, which is all that a cache needs.
pub(crate) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A history in memory.
#[derive(Clone, Debug, Default)]
pub struct ActionMap(HashMap<u64, Vec<Arc<Action>>>);

impl Extend<Arc<Action>> for ActionMap {
    fn extend<I: IntoIterator<Item = Arc<Action>>>(&mut self, actions: I) {
        for action in actions {
            for hash in Key::hashes_of(&action) {
                self.0.entry(hash).or_default().push(action.clone());
            }
        }
    }
}

impl FromIterator<Arc<Action>> for ActionMap {
    fn from_iter<I: IntoIterator<Item = Arc<Action>>>(actions: I) -> Self {
        let mut map = Self::default();
        map.extend(actions);
        map
    }
}

impl History for ActionMap {
    fn find<'a>(&'a self, key: Key<'a>) -> Found<'a> {
        let Some(candidates) = (!self.0.is_empty()).then(|| self.0.get(&hash_of(key))).flatten()
        else {
            return Box::new(std::iter::empty());
        };
        Box::new(candidates.iter().rev().filter(move |action| key.fits(action)).cloned().map(Ok))
    }
}

/// Those actions of a history that `keeps` picks.
pub struct Filtered<'h, F> {
    /// All of them.
    pub history: &'h dyn History,
    /// The test.
    pub keeps: F,
}

impl<F: Fn(&Action) -> bool> History for Filtered<'_, F> {
    fn find<'a>(&'a self, key: Key<'a>) -> Found<'a> {
        Box::new(
            self.history
                .find(key)
                .filter(|found| found.as_ref().map_or(true, |it| (self.keeps)(it))),
        )
    }
}
