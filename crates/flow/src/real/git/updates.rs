//! What the commit and the index get for each path.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use dryrun_plan::journal::{Event, Journal};
use dryrun_plan::tree::Disk;
use dryrun_plan::{Change, Fingerprint, Target};

use super::carry::{Carried, Carrier};
use super::{Entries, Entry, GitBaseline};
use crate::walk::FileChange;

/// New entries by their absolute paths. `None` removes one.
pub(super) type Script = Vec<(PathBuf, Option<Entry>)>;

#[derive(Default)]
pub(super) struct Updates {
    pub to_commit: Script,
    pub to_stage: Script,
    /// What was applied, and is a person's to add.
    pub left_out: Vec<Target>,
    /// What a person has committed otherwise, or taken back, since the apply.
    pub overtaken: Vec<Target>,
    /// For a file with a person's uncommitted work, those that have gained some of it.
    pub copies: BTreeMap<Target, Vec<Target>>,
    /// The paths whose staged versions have moved elsewhere in the index.
    moved_in_index: Vec<PathBuf>,
}

/// The repository's entries, then and now.
pub(super) struct Ground<'a> {
    pub carrier: &'a Carrier<'a>,
    pub baseline: &'a GitBaseline,
    /// Those of `HEAD` before the first apply.
    pub first: &'a Entries,
    pub committed: &'a Entries,
    pub staged: &'a Entries,
}

impl Ground<'_> {
    pub fn updates(
        &self,
        files: &BTreeMap<Target, FileChange>,
        applies: &[Journal],
    ) -> io::Result<Updates> {
        let (repository, mut updates) = (self.carrier.repository, Updates::default());
        let foreign = repository.foreign(files.keys(), self.committed)?;
        let (left, own): (Vec<_>, Vec<_>) =
            files.iter().partition(|(it, _)| foreign.contains(&it.under(repository.root)));
        let kept = left.into_iter().filter(|(_, change)| change.after != Fingerprint::Absent);
        updates.left_out.extend(kept.map(|(target, _)| target.clone()));
        let stored = self.carrier.store_as_on_disk(&own)?;
        let mut stays = HashSet::new();
        let copies =
            self.copies(&own, &files.values().map(|it| (&it.origin, &it.before)).collect())?;
        for (target, change) in &own {
            let (path, entry) = (target.under(repository.root), stored.get(target));
            if entry.is_none() && self.is_overtaken(target, change)? {
                updates.overtaken.push((*target).clone());
            } else if let Some(source) = copies.get(target)
                && entry != self.committed.get(&path)
            {
                updates.copies.entry(source.clone()).or_default().push((*target).clone());
            } else {
                continue;
            }
            // Half of a move would take the file out of git.
            stays.extend([*target, &change.origin]);
        }
        for (target, change) in own.into_iter().filter(|(target, _)| !stays.contains(target)) {
            self.carry(target, change, stored.get(target), &mut updates)?;
        }
        let is_gone = |path: &PathBuf| {
            let change = files.get(&Target::new(repository.root, path));
            change.is_some_and(|it| it.after == Fingerprint::Absent)
        };
        let moved = std::mem::take(&mut updates.moved_in_index).into_iter().filter(is_gone);
        updates.to_stage.extend(moved.map(|path| (path, None)));
        for path in self.only_changed_in_git(applies) {
            if !files.contains_key(&Target::new(repository.root, &path)) {
                self.take_back(path, &mut updates)?;
            }
        }
        updates.to_commit.retain(|(path, entry)| entry.as_ref() != self.committed.get(path));
        updates.to_stage.retain(|(path, entry)| entry.as_ref() != self.staged.get(path));
        Ok(updates)
    }

    /// Whether a person has had the last word on `target`, between the apply and a resume.
    fn is_overtaken(&self, target: &Target, change: &FileChange) -> io::Result<bool> {
        let path = target.under(self.carrier.repository.root);
        let now = Fingerprint::take(&Disk, &path)?;
        let is_in_theirs = self.baseline.was_committed_since(&self.carrier.repository.top, &path)
            && self.committed.contains_key(&path);
        Ok((now != change.after && !now.is_folder()) || is_in_theirs)
    }

    fn carry(
        &self,
        target: &Target,
        change: &FileChange,
        stored: Option<&Entry>,
        updates: &mut Updates,
    ) -> io::Result<()> {
        let versions = self.carrier.versions(target, change, self.first, stored)?;
        let path = target.under(self.carrier.repository.root);
        // With none of a person's work in it, the file goes in as the plan left it, whatever the
        // plan has committed of it on the way.
        let top = &self.carrier.repository.top;
        let is_recommitted = self.baseline.was_committed_since(top, &path);
        let carried = if !is_recommitted && stored.is_some() && versions.was_as_in(self.first) {
            Carried::To(versions.after.clone())
        } else {
            self.carrier.carry(&versions, self.committed)?
        };
        let is_clean =
            !matches!(carried, Carried::Conflict) && change.before != Fingerprint::Absent;
        if is_recommitted && !is_clean && self.committed.get(&path) != versions.after.as_ref() {
            updates.overtaken.push(target.clone());
            return Ok(());
        }
        let entry = match carried {
            Carried::To(entry) => entry,
            Carried::Untracked => {
                updates.left_out.push(target.clone());
                return Ok(());
            }
            Carried::Conflict => {
                let why = format!(
                    "the change to {target} cannot be told from uncommitted work in it; commit that file yourself"
                );
                return Err(io::Error::other(why));
            }
        };
        updates.to_commit.push((path.clone(), entry.clone()));
        let staged = self.staged.get(&path);
        let is_theirs = |path: &Path| self.baseline.was_staged(top, path);
        if !is_theirs(&path) && !is_theirs(&versions.origin) {
            updates.to_stage.push((path, entry));
        } else if let Carried::To(entry) = self.carrier.carry(&versions, self.staged)? {
            // A version that only the index has is a person's. It is added to, and never replaced.
            let builds_on_it =
                entry.is_some() && versions.before.is_some() && versions.origin == path;
            let is_safe = [self.committed.get(&path), versions.before.as_ref()].contains(&staged);
            if builds_on_it || is_safe {
                updates.moved_in_index.extend(entry.is_some().then_some(versions.origin));
                updates.to_stage.push((path, entry));
            }
        } else if !is_theirs(&path) {
            // Or else the next commit would take this one back.
            updates.to_stage.push((path, entry));
        }
        Ok(())
    }

    /// The paths that the plan's own `git` actions and commands have staged or committed.
    fn only_changed_in_git(&self, applies: &[Journal]) -> BTreeSet<PathBuf> {
        let top = &self.carrier.repository.top;
        let done = applies.iter().flat_map(|it| &it.events).filter_map(|event| match event {
            Event::Done(action) if let Change::Git(git) = &action.change => Some(git),
            _ => None,
        });
        let paths = done.flat_map(|git| git.index.keys()).map(|path| path.under(top));
        let unstaged = self.committed.keys().filter(|path| !self.staged.contains_key(*path));
        paths.chain(unstaged.cloned()).filter(|path| !self.baseline.was_staged(top, path)).collect()
    }

    /// The agent has put a draft of `path` into git, and then changed the file back. Or it has only
    /// taken the file out of the index.
    fn take_back(&self, path: PathBuf, updates: &mut Updates) -> io::Result<()> {
        let (first, on_disk) = (self.first.get(&path), Fingerprint::take(&Disk, &path)?);
        let is_as_it_was = match on_disk {
            Fingerprint::Folder { .. } => false,
            file => self.carrier.entry(&path, &file)?.as_ref() == first,
        };
        if is_as_it_was {
            let entry = first.filter(|_| self.staged.contains_key(&path)).cloned();
            updates.to_commit.push((path.clone(), entry.clone()));
            updates.to_stage.push((path, entry));
        }
        Ok(())
    }
}
