//! What the applies of a plan did to each file, by their journals.

use std::collections::BTreeMap;

use dryrun_plan::journal::{Event, Journal};
use dryrun_plan::{Change, Fingerprint, GroupKind, Move, Target};

/// One path, before the first apply and after the last.
#[derive(Clone)]
pub(crate) struct FileChange {
    /// Where its content was. That is the path itself, unless it was moved there.
    pub origin: Target,
    pub before: Fingerprint,
    pub after: Fingerprint,
    /// Whether somebody else changed it between two of the changes.
    pub is_mingled: bool,
}

impl FileChange {
    fn none(path: &Target, state: Fingerprint) -> Self {
        Self { origin: path.clone(), before: state.clone(), after: state, is_mingled: false }
    }
}

/// The paths inside the project that `applies` changed. To git, a folder is as good as nothing.
pub(crate) fn changed_files(applies: &[Journal]) -> BTreeMap<Target, FileChange> {
    let mut files = Files::default();
    for event in applies.iter().flat_map(|journal| &journal.events) {
        match event {
            // No commit has what is in a folded folder, or in a repository.
            Event::Done(action)
                if action.group.as_ref().is_some_and(|it| it.kind != GroupKind::Database) => {}
            Event::Done(action) if let Change::Move(it) = &action.change => files.follow(it),
            Event::Done(action) => {
                for effect in action.change.effects() {
                    files.at(effect.target, effect.before).after = tracked(effect.after);
                }
            }
            // What a person may just as well have done while a command ran is theirs.
            Event::Changed(it)
                if !(it.is_unsure || it.is_unnamed || it.is_ignored || is_in_git(&it.target)) =>
            {
                files.at(&it.target, &it.before).after = tracked(&it.after);
            }
            _ => {}
        }
    }
    let mut files = files.changes;
    files.retain(|path, it| !path.is_outside() && (it.origin != *path || it.before != it.after));
    files
}

fn is_in_git(path: &Target) -> bool {
    path.as_path().iter().any(|name| name == ".git")
}

#[derive(Default)]
struct Files {
    changes: BTreeMap<Target, FileChange>,
    /// What each path had before anything was done or moved to it.
    first: BTreeMap<Target, Fingerprint>,
}

impl Files {
    fn follow(&mut self, Move { from, to, moved, replaces }: &Move) {
        let source = self.at(from, moved).clone();
        let left = FileChange::none(from, self.first[from].clone());
        self.changes.insert(from.clone(), FileChange { after: Fingerprint::Absent, ..left });
        let destination = self.at(to, replaces);
        // A temporary file that takes another's place is an edit of that one.
        if source.before != Fingerprint::Absent {
            *destination = source;
        }
        destination.after = moved.clone();
    }

    /// The change of `path` so far. If there is none, it starts from `now`.
    fn at(&mut self, path: &Target, now: &Fingerprint) -> &mut FileChange {
        let first = self.first.entry(path.clone()).or_insert_with(|| tracked(now));
        let change = self.changes.entry(path.clone());
        let change = change.or_insert_with(|| FileChange::none(path, first.clone()));
        change.is_mingled |= change.after != tracked(now);
        change
    }
}

fn tracked(state: &Fingerprint) -> Fingerprint {
    match state {
        Fingerprint::Folder { .. } | Fingerprint::Tree { .. } | Fingerprint::Special => {
            Fingerprint::Absent
        }
        state => state.clone(),
    }
}
