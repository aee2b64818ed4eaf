//! Following each file through a plan's actions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::PathChange;
use crate::action::{Action, Change, Effect, Move};
use crate::fingerprint::{Fingerprint, Hash};
use crate::target::Target;

/// What has happened at one path. Actions are known by their positions.
struct Trail<'a> {
    first: &'a Fingerprint,
    last: &'a Fingerprint,
    /// Where the file that is here now was at the start, if it was anywhere.
    origin: Option<&'a Target>,
    /// The last action here, unless that moved the file away.
    action: Option<usize>,
    /// The first move away from here, if something was here at the start.
    departure: Option<usize>,
}

type Trails<'a> = BTreeMap<&'a Target, Trail<'a>>;

/// One change for each file, sorted by where it ends up.
pub(super) fn follow(actions: &[Arc<Action>]) -> Vec<PathChange> {
    let (mut trails, mut groups) = (Trails::new(), Groups((0..actions.len()).collect()));
    for (at, action) in actions.iter().enumerate() {
        extend(&mut trails, &mut groups, at, &action.change);
    }
    pair_copies_with_deletes(&mut trails, &mut groups);

    let moved: HashSet<_> =
        trails.iter().filter_map(|(path, it)| it.origin.filter(|from| from != path)).collect();
    let mut changes = Vec::new();
    for (&to, trail) in &trails {
        // What was here at the start is another entry's business if it lives on elsewhere.
        let (displaced, departure) = if moved.contains(to) {
            (&Fingerprint::Absent, None)
        } else {
            (trail.first, trail.departure)
        };
        let Some(action) = trail.action.or(departure) else { continue };
        departure.inspect(|departure| groups.join(*departure, action));
        changes.push(match trail.origin.filter(|from| *from != to) {
            Some(from) => (action, from, to, trails[from].first, trail.last, displaced),
            None => (action, to, to, displaced, trail.last, &Fingerprint::Absent),
        });
    }

    let mut members = HashMap::<_, Vec<_>>::new();
    for (at, action) in actions.iter().enumerate() {
        members.entry(groups.leader(at)).or_default().push(action.clone());
    }
    let members: HashMap<_, Arc<[_]>> = members.into_iter().map(|(k, v)| (k, v.into())).collect();
    let mut entries = vec![0; actions.len()];
    for (action, ..) in &changes {
        entries[groups.leader(*action)] += 1;
    }
    let changes =
        changes.into_iter().map(|(action, from, to, before, after, replaces)| PathChange {
            from: from.clone(),
            to: to.clone(),
            before: before.clone(),
            after: after.clone(),
            replaces: replaces.clone(),
            actions: members[&groups.leader(action)].clone(),
            folded: None,
            is_shared: entries[groups.leader(action)] > 1,
            holds_changes: false,
            seen_midway_by: Vec::new(),
        });
    changes.collect()
}

fn extend<'a>(trails: &mut Trails<'a>, groups: &mut Groups, at: usize, change: &'a Change) {
    let mut carried = None;
    // A move's source comes last, and is needed first.
    for Effect { target, before, after } in change.effects().collect::<Vec<_>>().into_iter().rev() {
        let origin = (*before != Fingerprint::Absent).then_some(target);
        let fresh = Trail { first: before, last: before, origin, action: None, departure: None };
        let trail = trails.entry(target).or_insert(fresh);
        trail.last = after;
        trail.action.replace(at).inspect(|earlier| groups.join(*earlier, at));
        match change {
            Change::Move(Move { from, .. }) if from == target => {
                (carried, trail.action) = (trail.origin.take(), None);
                let was_taken = *trail.first != Fingerprint::Absent;
                trail.departure = trail.departure.or(was_taken.then_some(at));
            }
            Change::Move(_) | Change::Delete { .. } => trail.origin = carried,
            _ => {}
        }
    }
    // A deleted folder is back once something is written into it.
    for folder in if let Change::Put(put) = change { &put.parents[..] } else { &[] } {
        if let Some(trail) = trails.get_mut(folder).filter(|trail| trail.first.is_folder()) {
            trail.last = trail.first;
        }
    }
}

/// A file that is deleted, and made again under just one other name, has moved.
fn pair_copies_with_deletes(trails: &mut Trails, groups: &mut Groups) {
    let mut by_content = HashMap::<Hash, [Vec<&Target>; 2]>::new();
    for (path, trail) in trails.iter().filter(|(_, it)| it.origin.is_none()) {
        let (file, side) = match (trail.first, trail.last) {
            _ if trail.action.is_none() || trail.departure.is_some() => continue,
            (file, Fingerprint::Absent) => (file, 0),
            (Fingerprint::Absent, file) => (file, 1),
            _ => continue,
        };
        if let Some(hash) = file.hash().filter(|_| file.size() > 0) {
            by_content.entry(hash).or_default()[side].push(path);
        }
    }
    for [deleted, created] in by_content.into_values() {
        if let ([from], [to]) = (&deleted[..], &created[..])
            && let Some(delete) = trails.get_mut(from).and_then(|it| it.action.take())
            && let Some(Trail { origin, action: Some(create), .. }) = trails.get_mut(to)
        {
            *origin = Some(from);
            groups.join(delete, *create);
        }
    }
}

/// Actions that belong together, as a union-find forest.
struct Groups(Vec<usize>);

impl Groups {
    fn leader(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }

    fn join(&mut self, one: usize, other: usize) {
        let other = self.leader(other);
        self.0[other] = self.leader(one);
    }
}
