//! Finding a plan's actions by path, without reading all of them.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::action::Action;
use crate::format::ReadError;
use crate::target::Target;

/// Actions, newest first.
pub type Found<'a> = Box<dyn Iterator<Item = Result<Arc<Action>, ReadError>> + 'a>;

/// The plan so far.
pub trait History {
    /// The actions that fit `key`, newest first.
    fn find<'a>(&'a self, key: Key<'a>) -> Found<'a>;
}

/// A question to the plan so far.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Key<'a> {
    /// Actions that change this path, or may.
    At(&'a Target),
    /// Actions that change something below this folder, or may.
    Below(&'a Target),
    /// Shell commands.
    Commands,
}

impl Key<'_> {
    pub(crate) fn fits(self, action: &Action) -> bool {
        let mut touched = action.change.touched();
        match self {
            Self::At(path) => touched.any(|target| target == path),
            Self::Below(folder) => touched.any(|target| target.ancestors().any(|a| a == *folder)),
            Self::Commands => action.change.is_command(),
        }
    }

    /// The hash of every key that `action` fits.
    pub(crate) fn hashes_of(action: &Action) -> HashSet<u64> {
        let mut hashes = HashSet::new();
        for target in action.change.touched() {
            hashes.insert(hash_of(Key::At(target)));
            hashes.extend(target.ancestors().map(|folder| hash_of(Key::Below(&folder))));
        }
        hashes.extend(Key::Commands.fits(action).then(|| hash_of(Key::Commands)));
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
        let candidates = self.0.get(&hash_of(key)).into_iter().flatten().rev();
        Box::new(candidates.filter(move |action| key.fits(action)).cloned().map(Ok))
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
