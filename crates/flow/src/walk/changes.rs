//! What the applies of a plan did to each file, by their journals.

use std::collections::BTreeMap;

use dryrun_plan::journal::{Event, Journal};
use dryrun_plan::{Change, Fingerprint, Target};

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

/// The paths inside the project that `applies` changed. To git, a folder is as good as nothing.
pub(crate) fn changed_files(applies: &[Journal]) -> BTreeMap<Target, FileChange> {
    let mut files = Files::default();
    for event in applies.iter().flat_map(|journal| &journal.events) {
        match event {
            Event::Done(action) if let Change::Move(it) = &action.change => {
                let moved = files.at(&it.from, &it.moved).clone();
                files.0.insert(it.to.clone(), FileChange { after: it.moved.clone(), ..moved });
                files.0.remove(&it.from);
                files.at(&it.from, &it.moved).after = Fingerprint::Absent;
            }
            Event::Done(action) => {
                for effect in action.change.effects() {
                    files.at(effect.target, effect.before).after = tracked(effect.after);
                }
            }
            // What a person may just as well have done while a command ran is theirs.
            Event::Changed(it) if !it.is_unsure => {
                files.at(&it.target, &it.before).after = tracked(&it.after);
            }
            _ => {}
        }
    }
    files.0.retain(|path, it| !path.is_outside() && (it.origin != *path || it.before != it.after));
    files.0
}

#[derive(Default)]
struct Files(BTreeMap<Target, FileChange>);

impl Files {
    /// The change of `path` so far. If there is none, it starts from `now`.
    fn at(&mut self, path: &Target, now: &Fingerprint) -> &mut FileChange {
        let change = self.0.entry(path.clone()).or_insert_with(|| FileChange {
            origin: path.clone(),
            before: tracked(now),
            after: tracked(now),
            is_mingled: false,
        });
        change.is_mingled |= change.after != tracked(now);
        change
    }
}

fn tracked(state: &Fingerprint) -> Fingerprint {
    match state {
        Fingerprint::Folder { .. } | Fingerprint::Special => Fingerprint::Absent,
        state => state.clone(),
    }
}
