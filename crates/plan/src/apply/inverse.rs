//! The steps that take an apply back.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::action::{Action, ActionId, Change, Kind, Move, Put};
use crate::content::Content;
use crate::fingerprint::{Fingerprint, Mode};
use crate::git::Git;
use crate::group::{Group, GroupKind};
use crate::journal::{Changed, Event, Journal, RunFolder};
use crate::target::Target;
use crate::tree::{FileType, Tree};

/// The inverse of all that `apply` did, last first. The same journal always gives the same steps.
pub(super) fn steps(tree: &dyn Tree, apply: &Journal, root: &Path) -> Vec<Arc<Action>> {
    let inverse = Inverse { tree, folder: &apply.folder, root };
    let groups = Groups::of(apply, root);
    let mut changes: Vec<(ActionId, Change)> = Vec::new();
    let mut begun = HashSet::new();
    let by_one_command = |a: &Event, b: &Event| matches!((a, b), (Event::Changed(a), Event::Changed(b)) if a.by == b.by);
    for events in apply.events.chunk_by(by_one_command).rev() {
        match &events[0] {
            Event::Done(action) | Event::Unsure(action)
                if action.change.is_file_action() && !groups.stays(action) =>
            {
                changes.extend(inverse.of_action(action).map(|it| (action.id, it)))
            }
            // Whatever part of it was carried out, its inverse takes that back.
            Event::Begin(action)
                if action.change.kind() == Kind::Git && begun.insert(action.id) =>
            {
                changes.extend(inverse.of_action(action).map(|it| (action.id, it)));
            }
            Event::Folder(target) => {
                let before = Fingerprint::Folder { mode: Mode(0o777) };
                changes.push((0, Change::Delete { target: target.clone(), before }));
            }
            Event::Changed(first) => {
                changes.extend(inverse.of_command(events).into_iter().map(|it| (first.by, it)))
            }
            _ => {}
        }
    }
    let step = |((call, change), id)| {
        let reason = match call {
            0 => "Take back a folder made on the way".into(),
            _ => format!("Take back action {call}").into(),
        };
        let mut step = Action::new(id, call, reason, change);
        if let Some((action, group)) = groups.by_action.get(&call) {
            (step.is_ignored, step.by_command) = (action.is_ignored, action.by_command);
            step.group.clone_from(group);
        }
        Arc::new(step)
    };
    changes.into_iter().zip(1..).map(step).collect()
}

/// What the file actions of an apply were part of.
struct Groups<'a> {
    /// Each one, with its group.
    by_action: HashMap<ActionId, (&'a Action, Option<Group>)>,
    created: HashSet<&'a Target>,
}

impl<'a> Groups<'a> {
    fn of(apply: &'a Journal, root: &Path) -> Self {
        let begun = apply.events.iter().filter_map(|event| match event {
            Event::Begin(action) => Some(action),
            _ => None,
        });
        let mut groups = Self { by_action: HashMap::new(), created: HashSet::new() };
        let mut git = None;
        for action in begun {
            if !action.change.is_file_action() {
                git = (action.change.kind() == Kind::Git).then_some(action);
                continue;
            }
            // What a checkout or a stash did to the work tree goes back only with that.
            let follows_git = git.is_some_and(|git| git.call == action.call && git.id < action.id);
            let with_git = follows_git
                .then(|| Group { kind: GroupKind::Repository, target: Target::new(root, root) });
            groups.by_action.insert(action.id, (action, action.group.clone().or(with_git)));
            if action.change.kind() == Kind::Create {
                groups.created.extend(action.change.touched());
            }
        }
        groups
    }

    /// Whether `action` adds an object to a repository that stays. Git keeps the commits, and a
    /// person may have built on them since.
    fn stays(&self, action: &Action) -> bool {
        let (Some(group), Change::Put(put)) = (&action.group, &action.change) else { return false };
        group.has_object_at(&put.target) && !self.created.contains(&group.target)
    }
}

struct Inverse<'a> {
    tree: &'a dyn Tree,
    folder: &'a RunFolder,
    root: &'a Path,
}

impl Inverse<'_> {
    fn of_action(&self, action: &Action) -> impl Iterator<Item = Change> {
        let restore = |target: &Target, now: &Fingerprint, then: &Fingerprint| {
            let held = self.folder.held(action.id, target);
            if then.is_folder()
                && self.tree.file_type(&held).is_ok_and(|it| it == Some(FileType::Folder))
            {
                // It went with the caches in it.
                let whole = Fingerprint::of_tree(self.tree, &held);
                return self.restore(target, now, whole.as_ref().unwrap_or(then), held);
            }
            // A program that had the file open, such as a logger, has gone on writing to it.
            let is_plain_file =
                matches!(then, Fingerprint::File { .. } | Fingerprint::LargeFile { .. });
            let has_grown = self
                .tree
                .metadata(&held)
                .is_ok_and(|it| it.is_some_and(|it| is_plain_file && it.size > then.size()));
            let grown = has_grown.then(|| Fingerprint::take(self.tree, &held).ok()).flatten();
            self.restore(target, now, grown.as_ref().unwrap_or(then), held)
        };
        let changes = match &action.change {
            Change::Put(put) => [restore(&put.target, &put.after, &put.before), None],
            Change::Delete { target, before } => {
                [restore(target, &Fingerprint::Absent, before), None]
            }
            Change::Move(Move { from, to, moved, replaces }) => {
                let back = Move {
                    from: to.clone(),
                    to: from.clone(),
                    moved: moved.clone(),
                    replaces: Fingerprint::Absent,
                };
                [Some(Change::Move(back)), restore(to, &Fingerprint::Absent, replaces)]
            }
            Change::Git(git) => {
                let pack =
                    self.tree.read(&self.folder.held_objects(action.id)).ok().map(Into::into);
                [Some(Change::Git(Git { pack, ..git.inverse() })), None]
            }
            Change::Command(_) | Change::Tool { .. } => [None, None],
        };
        changes.into_iter().flatten()
    }

    /// First what is in the way goes, innermost first. Then the rest comes back, outermost first.
    /// Read-only folders are opened before all that, and closed after it.
    fn of_command(&self, events: &[Event]) -> Vec<Change> {
        let opened = |state: &Fingerprint| match state {
            Fingerprint::Folder { mode } => Fingerprint::Folder { mode: Mode(mode.0 | 0o700) },
            other => other.clone(),
        };
        let [mut opens, mut removals, mut restores, mut closes] = Default::default();
        for event in events {
            let Event::Changed(Changed { target, before, after, .. }) = event else { continue };
            let (mut now, then) = (after.clone(), opened(before));
            let mut step = |steps: &mut Vec<Change>, next: &Fingerprint| {
                let saved = self.folder.saved(target, before);
                steps.extend(self.restore(target, &now, next, saved).filter(|_| now != *next));
                now = next.clone();
            };
            step(&mut opens, &opened(after));
            if *before == Fingerprint::Absent || before.is_folder() != after.is_folder() {
                step(&mut removals, &Fingerprint::Absent);
            }
            step(&mut restores, &then);
            step(&mut closes, before);
        }
        let (removals, closes) = (removals.into_iter().rev(), closes.into_iter().rev());
        opens.into_iter().chain(removals).chain(restores).chain(closes).collect()
    }

    /// The change of `target` from what it is `now` to what it was `then`.
    fn restore(
        &self,
        target: &Target,
        now: &Fingerprint,
        then: &Fingerprint,
        held: PathBuf,
    ) -> Option<Change> {
        let (target, before) = (target.clone(), now.clone());
        if *then == Fingerprint::Absent {
            return (*now != Fingerprint::Absent).then_some(Change::Delete { target, before });
        }
        let content = ((then.is_file() || then.is_tree()) && !then.same_content(now))
            .then(|| Content::Copy(Target::new(self.root, &held)));
        Some(Change::Put(Put::new(target, before, then.clone(), content)))
    }
}
