//! One change for all the actions of a group.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{PathChange, trails};
use crate::action::Action;
use crate::fingerprint::{Fingerprint, Mode};
use crate::group::{Group, GroupKind};

/// What the actions of a group come to.
#[derive(Clone, Debug)]
pub struct Folded {
    /// The group.
    pub group: Group,
    /// How many files are created or changed.
    pub written: u64,
    /// Their size.
    pub size: u64,
    /// How many files are deleted.
    pub deleted: u64,
}

/// One change for each group that is shown as one row, and one for each other file.
pub(super) fn follow(actions: &[Arc<Action>]) -> Vec<PathChange> {
    let (mut groups, mut others) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for action in actions {
        match action.folded_into() {
            Some(group) => groups.entry(group).or_default().push(action.clone()),
            None => others.push(action.clone()),
        }
    }
    let mut changes = trails::follow(&others);
    changes.extend(groups.into_iter().map(|(group, actions)| fold(group, actions)));
    changes
}

fn fold(group: &Group, actions: Vec<Arc<Action>>) -> PathChange {
    let mut ends = HashMap::new();
    for effect in actions.iter().flat_map(|action| action.change.effects()) {
        ends.entry(effect.target).or_insert([effect.before; 2])[1] = effect.after;
    }
    let mut folded = Folded { group: group.clone(), written: 0, size: 0, deleted: 0 };
    for [before, after] in ends.values().filter(|[before, after]| before != after) {
        folded.written += after.files();
        folded.size += after.size();
        folded.deleted += before.files().saturating_sub(after.files());
    }
    let folder = Fingerprint::Folder { mode: Mode(0o755) };
    let are_all_new = group.kind == GroupKind::IgnoredFiles
        && ends.values().all(|[before, _]| **before == Fingerprint::Absent);
    let otherwise = [if are_all_new { &Fingerprint::Absent } else { &folder }, &folder];
    let [before, after] = ends.get(&group.target).map_or(otherwise, |it| *it).map(|state| {
        if *state == Fingerprint::Absent { Fingerprint::Absent } else { folder.clone() }
    });
    PathChange {
        from: group.target.clone(),
        to: group.target.clone(),
        before,
        after,
        replaces: Fingerprint::Absent,
        actions: actions.into(),
        folded: Some(folded),
        is_shared: false,
        holds_changes: false,
        seen_midway_by: Vec::new(),
    }
}
