//! The steps that take an apply back.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command_groups::CommandGroups;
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
    let mut inverse = Inverse { tree, folder: &apply.folder, root, last: HashMap::new() };
    let (groups, again) = (Groups::of(apply, root), apply.standing().again);
    let mut changes: Vec<(ActionId, Change)> = Vec::new();
    let (mut begun, mut of_command) = (HashSet::new(), None);
    let by_one_command =
        |a: &Event, b: &Event| a.changed().zip(b.changed()).is_some_and(|(a, b)| a.by == b.by);
    for events in apply.events.chunk_by(by_one_command).rev() {
        match &events[0] {
            Event::Done(action) | Event::Unsure(action) if again.contains_key(&action.id) => {
                for effect in action.change.effects() {
                    inverse
                        .last
                        .entry(effect.target.clone())
                        .or_insert_with(|| effect.after.clone());
                }
            }
            Event::Done(action) | Event::Unsure(action)
                if action.change.is_file_action() && !groups.stays(action) =>
            {
                changes.extend(inverse.of_action(action).map(|it| (action.id, it)))
            }
            // Whatever part of it was carried out, its inverse takes that back.
            Event::Begin(action) if let Change::Git(git) = &action.change => {
                changes.extend(
                    begun.insert(action.id).then(|| (action.id, inverse.of_git(action.id, git))),
                );
            }
            Event::Reversible(action) => changes.push((action.id, inverse.of_call(action))),
            Event::Folder(target) => {
                let before = Fingerprint::Folder { mode: Mode(0o777) };
                changes.push((0, Change::Delete { target: target.clone(), before }));
            }
            Event::Changed(first) => {
                changes.extend(inverse.of_command(events).into_iter().map(|it| (first.by, it)))
            }
            // It follows the command's files, of which only some are tied to it.
            Event::Repository { by, git } => of_command = Some((*by, inverse.of_git(*by, git))),
            Event::Begin(_) => changes.extend(of_command.take()),
            _ => {}
        }
    }
    let of_commands = CommandGroups::of(apply, root);
    let step = |((call, change), id)| {
        let reason = match call {
            0 => "Take back a folder made on the way".into(),
            _ => format!("Take back action {call}").into(),
        };
        let mut step = Action::new(id, call, reason, change);
        match groups.by_action.get(&call) {
            Some((action, group)) => {
                (step.is_ignored, step.by_command) = (action.is_ignored, action.by_command);
                step.group.clone_from(group);
            }
            None => of_commands.describe(&mut step),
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
    /// What became of each file whose later versions were not held. One step takes back all of them.
    last: HashMap<Target, Fingerprint>,
}

impl Inverse<'_> {
    /// A call whose input is that of `action` together with its result.
    fn of_call(&self, action: &Action) -> Change {
        let held = self.tree.read(&self.folder.held_call(action.id)).ok();
        let input = held.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
        Change::Tool { name: action.change.target_text().into(), input: Arc::new(input), mcp: None }
    }

    fn of_git(&self, id: ActionId, git: &Git) -> Change {
        let pack = self.tree.read(&self.folder.held_objects(id)).ok().map(Into::into);
        Change::Git(Git { pack, ..git.inverse() })
    }

    fn of_action(&mut self, action: &Action) -> impl Iterator<Item = Change> + use<> {
        let last = action.change.effects().next().and_then(|it| self.last.remove(it.target));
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
            Change::Put(put) => {
                [restore(&put.target, last.as_ref().unwrap_or(&put.after), &put.before), None]
            }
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
            Change::Git(_) | Change::Command(_) | Change::Tool { .. } => [None, None],
        };
        changes.into_iter().flatten()
    }

    /// First what is in the way goes, innermost first. Then the rest comes back, outermost first.
    /// Read-only folders are opened before all that, and closed after it.
    fn of_command(&mut self, events: &[Event]) -> Vec<Change> {
        let opened = |state: &Fingerprint| match state {
            Fingerprint::Folder { mode } => Fingerprint::Folder { mode: Mode(mode.0 | 0o700) },
            other => other.clone(),
        };
        let [mut opens, mut removals, mut restores, mut closes] = Default::default();
        for event in events {
            let Event::Changed(Changed { target, before, after, is_again, .. }) = event else {
                continue;
            };
            let (mut before, after) =
                (before, &self.last.remove(target).unwrap_or_else(|| after.clone()));
            if *is_again {
                // Anything but a file must make way here, before the folders above it do.
                before = if after.is_file() { after } else { &Fingerprint::Absent };
                self.last.insert(target.clone(), before.clone());
            }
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
