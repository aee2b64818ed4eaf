//! Dropping what was done and then taken back within a run, such as a scratch file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use dryrun_plan::{Action, Fingerprint, Group, GroupKind, Target};

/// Leaves out the actions on each path that ends as it began, between two opaque actions.
pub(crate) fn drop_round_trips(actions: &[Arc<Action>]) -> Vec<Arc<Action>> {
    let stretches = actions.chunk_by(|a, b| a.change.is_file_action() && b.change.is_file_action());
    let kept = stretches.flat_map(|stretch| {
        let needed = needed_paths(stretch);
        let is_needed = move |action: &&Arc<Action>| {
            action.change.effects().all(|it| needed.contains(it.target))
        };
        stretch.iter().filter(is_needed)
    });
    kept.cloned().collect()
}

fn needed_paths(actions: &[Arc<Action>]) -> HashSet<&Target> {
    let mut ends = HashMap::<&Target, (&Fingerprint, &Fingerprint)>::new();
    let mut needs = HashMap::<&Target, Vec<&Target>>::new();
    let mut pending = Vec::new();
    for action in actions {
        for effect in action.change.effects() {
            ends.entry(effect.target).or_insert((effect.before, effect.after)).1 = effect.after;
            let others = action.change.effects().map(|it| it.target).chain(action.change.sources());
            needs.entry(effect.target).or_default().extend(others);
            // A database is whole, with the actions that only pin the state of its other files.
            if let Some(Group { kind: GroupKind::Database, target: main }) = &action.group {
                needs.entry(effect.target).or_default().push(main);
                needs.entry(main).or_default().push(effect.target);
            }
        }
    }
    for (&path, (first, last)) in &ends {
        pending.extend((first != last).then_some(path));
        // An entry needs its folder, and a folder that goes needs what was in it to go first.
        for (&folder, _) in path.ancestors().filter_map(|folder| ends.get_key_value(&folder)) {
            needs.entry(path).or_default().push(folder);
            needs
                .entry(folder)
                .or_default()
                .extend((**first != Fingerprint::Absent).then_some(path));
        }
    }
    let mut needed = HashSet::new();
    while let Some(path) = pending.pop() {
        if needed.insert(path) {
            pending.extend(needs.remove(path).unwrap_or_default());
        }
    }
    needed
}
