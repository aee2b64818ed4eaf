//! What must be carried out before what. `dependants` adds what falls together in any order.

use std::collections::HashMap;
use std::sync::Arc;

use crate::action::{Action, Change, Kind};
use crate::fingerprint::{Fingerprint, Hash};
use crate::spelling;
use crate::target::Target;

/// For each action, the positions of earlier ones that it builds on. The relation is transitive,
/// and only as many are given as it takes to imply the rest.
///
/// - A file action builds on earlier actions on its paths, on the folders above them, and on the
///   files that its content comes from. A folder's builds on those inside it.
/// - Changing a file builds on what was made from it, and a delete on a copy of its content.
/// - A command or a tool call builds on everything before it, and a later delete on it. So does a
///   `git` action, but for what git ignores.
/// - What follows a `git` action in the same call builds on it.
pub fn builds_on(actions: &[Arc<Action>]) -> Vec<Vec<usize>> {
    builds_on_apart_from(actions, |_| false)
}

/// The same, where the actions that are `apart` build on nothing, and nothing builds on them.
pub(crate) fn builds_on_apart_from(
    actions: &[Arc<Action>],
    is_apart: fn(&Action) -> bool,
) -> Vec<Vec<usize>> {
    let mut seen = Seen::default();
    let bases = actions.iter().enumerate().map(|(at, action)| {
        if is_apart(action) {
            return Vec::new();
        }
        let mut bases = if action.change.is_file_action() {
            seen.file_action(at, &action.change)
        } else {
            seen.opaque_action(at, actions)
        };
        let is_own_git = |base: &usize| {
            actions[*base].call == action.call && matches!(actions[*base].change, Change::Git(_))
        };
        bases.extend(seen.last_opaque.filter(is_own_git));
        bases.sort_unstable();
        bases.dedup();
        bases.retain(|base| *base != at);
        bases
    });
    bases.collect()
}

#[derive(Default)]
struct Seen<'a> {
    last_change: HashMap<&'a Target, usize>,
    /// Actions made from each file since its last change.
    readers: HashMap<&'a Target, Vec<usize>>,
    /// Actions inside each folder since its last change.
    inside: HashMap<Target, Vec<usize>>,
    last_to_write: HashMap<Hash, usize>,
    /// What has made way for another spelling of its path, by the key of that.
    removed: HashMap<String, usize>,
    last_opaque: Option<usize>,
    since_opaque: Vec<usize>,
}

impl<'a> Seen<'a> {
    fn opaque_action(&mut self, at: usize, actions: &[Arc<Action>]) -> Vec<usize> {
        let is_git = actions[at].change.kind() == Kind::Git;
        let is_base = |base: &mut usize| !is_git || !actions[*base].is_ignored;
        let mut bases = Vec::from_iter(self.since_opaque.extract_if(.., is_base));
        bases.extend(self.last_opaque.replace(at));
        bases
    }

    fn file_action(&mut self, at: usize, change: &'a Change) -> Vec<usize> {
        let mut bases = Vec::new();
        for source in change.sources() {
            bases.extend(self.last_change.get(source));
            self.readers.entry(source).or_default().push(at);
        }
        if !self.removed.is_empty() {
            bases.extend(
                change.touched().filter_map(|it| self.removed.get(&spelling::key(it.as_path()))),
            );
        }
        let removed = change.effects().filter(|it| *it.after == Fingerprint::Absent);
        self.removed.extend(removed.map(|it| (spelling::key(it.target.as_path()), at)));
        let mut was_emptied = false;
        for effect in change.effects() {
            let inside = self.inside.remove(effect.target).unwrap_or_default();
            was_emptied |= !inside.is_empty();
            bases.extend(inside);
            bases.extend(self.last_change.insert(effect.target, at));
            bases.extend(self.readers.remove(effect.target).unwrap_or_default());
            for folder in effect.target.ancestors().filter(|folder| !folder.is_root()) {
                bases.extend(self.last_change.get(&folder));
                self.inside.entry(folder).or_default().push(at);
            }
        }

        let lost = match change {
            // What was in the folder has decided already: it may just have been moved.
            Change::Delete { before, .. } if !was_emptied => before,
            Change::Move(moved) => &moved.replaces,
            _ => &Fingerprint::Absent,
        };
        if *lost != Fingerprint::Absent {
            bases.extend(self.last_opaque);
            bases.extend(hash_of(lost).and_then(|hash| self.last_to_write.get(&hash)));
        }
        if let Change::Put(put) = change {
            self.last_to_write.extend(hash_of(&put.after).map(|hash| (hash, at)));
        }
        self.since_opaque.push(at);
        bases
    }
}

/// Empty files are all alike, and none is a copy of another.
fn hash_of(file: &Fingerprint) -> Option<Hash> {
    file.hash().filter(|_| file.size() > 0)
}
