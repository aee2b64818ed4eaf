//! Carrying out a batch of file actions so that a crash at any point loses nothing.
//!
//! 1. The journal says what is about to happen. Sync.
//! 2. Each new file is written beside its target, and each old one is put in the holding area
//!    without leaving its place. Sync.
//! 3. Each target is checked once more, and replaced by one rename. Sync.
//! 4. What was moved loses its old name. Sync.
//!
//! So each target is wholly old or wholly new, and an old one is held before it goes. A tree has no
//! step 2: see `trees`.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::Failure;
use super::check::{Readiness, Trees};
use super::executor::Executor;
use super::schedule::Status;
use super::trees::hold_tree;
use crate::action::{Action, Change, Move, Put};
use crate::content::{Content, spliced};
use crate::fingerprint::{Fingerprint, Mode};
use crate::journal::{Event, Journal};
use crate::target::Target;
use crate::tree::{FileType, TreeMut, remove_all};

/// The paths that one file action works with.
pub(super) struct Places {
    /// What is written or deleted.
    pub target: PathBuf,
    /// Where the new thing waits, in the target's own folder so that a rename reaches it.
    pub waiting: PathBuf,
    /// Where the old file is held, if a file or a tree is replaced or deleted.
    pub held: Option<PathBuf>,
}

impl Places {
    pub fn of(action: &Action, root: &Path, journal: &Journal) -> Self {
        let effect = action.change.effects().next().expect("a file action has a target");
        let target = effect.target.under(root);
        let started = journal.header.started.0.duration_since(UNIX_EPOCH).unwrap_or_default();
        let is_in_place = matches!(&action.change, Change::Put(put) if put.keeps_content());
        Self {
            waiting: target.with_file_name(format!(
                ".dryrun-{:x}-{}.tmp",
                started.as_millis(),
                action.id
            )),
            held: ((effect.before.is_file() || effect.before.is_tree()) && !is_in_place)
                .then(|| journal.folder.held(action.id, effect.target)),
            target,
        }
    }
}

/// Paths to sync, each with its folder.
#[derive(Default)]
pub(super) struct Unsynced(BTreeSet<PathBuf>);

impl Unsynced {
    pub fn add(&mut self, path: &Path) {
        self.add_folder_of(path);
        self.0.insert(path.to_owned());
    }

    pub fn add_folder_of(&mut self, path: &Path) {
        if let Some(folder) = path.parent().filter(|folder| !self.0.contains(*folder)) {
            self.0.insert(folder.to_owned());
        }
    }

    pub fn sync(&mut self, tree: &dyn TreeMut) -> io::Result<()> {
        match Vec::from_iter(std::mem::take(&mut self.0)) {
            paths if paths.is_empty() => Ok(()),
            paths => tree.sync(&paths),
        }
    }
}

impl Executor<'_> {
    /// Carries out the file actions at these positions, none of which builds on another.
    pub fn change_files(&mut self, batch: &[usize]) -> Result<(), Failure> {
        let tree = self.ports.tree;
        let (mut ready, mut folders) = (Vec::new(), BTreeSet::new());
        for &at in batch {
            let action = self.schedule.actions[at].clone();
            let readiness = match self.checker.targets(&action, Trees::ByType, &|_| false) {
                Ok(Readiness::Ready) => self.checker.source(&action.change, Trees::ByType),
                other => other,
            };
            match readiness.map_err(Failure::of(&action))? {
                Readiness::Skip(why) => self.skip(at, why),
                Readiness::AlreadySo => self.conclude(at, Event::Found),
                Readiness::Ready => {
                    let places = Places::of(&action, self.root, &self.journal);
                    ready.push((at, action, places));
                }
            }
        }
        // One may have fallen with another of its group.
        ready.retain(|(at, ..)| self.schedule.status[*at] == Status::Pending);
        if ready.is_empty() {
            return Ok(());
        }
        for (_, action, places) in ready.iter().filter(|(.., places)| places.held.is_none()) {
            folders.extend(tree.missing_parents(&places.target).map_err(Failure::of(action))?);
        }
        let events = &mut self.journal.events;
        events.extend(folders.iter().map(|folder| Event::Folder(Target::new(self.root, folder))));
        events.extend(ready.iter().map(|(_, action, _)| Event::Begin(action.clone())));
        self.journal.commit(tree)?;

        let mut unsynced = Unsynced::default();
        for (_, action, places) in &ready {
            self.prepare(action, places, &mut folders, &mut unsynced)
                .map_err(Failure::of(action))?;
        }
        unsynced.sync(tree)?;

        let mut switched = Vec::new();
        for (at, action, places) in ready {
            unsynced.add_folder_of(&places.target);
            let again = self.checker.targets(&action, Trees::ByHash, &|_| false);
            let again = again.map_err(Failure::of(&action))?;
            if matches!(again, Readiness::Ready) && self.schedule.status[at] == Status::Pending {
                self.switch(&action, &places, &mut unsynced).map_err(Failure::of(&action))?;
                switched.push((at, action));
                continue;
            }
            for path in [&places.waiting].into_iter().chain(&places.held) {
                tree.remove_if_there(path).map_err(Failure::of(&action))?;
            }
            self.journal.events.push(Event::Dropped(action.id));
            match again {
                Readiness::Skip(why) => self.skip(at, why),
                Readiness::AlreadySo => self.conclude(at, Event::Found),
                Readiness::Ready => {}
            }
        }
        unsynced.sync(tree)?;

        for (_, action) in &switched {
            leave_old_name(tree, self.root, &action.change, &mut unsynced)
                .map_err(Failure::of(action))?;
        }
        unsynced.sync(tree)?;
        for (at, action) in switched {
            self.conclude(at, Event::Done);
            // The file is a hard link to its stored self, and should have one name again.
            if let Some(stored) = action.change.copied().filter(|it| self.single_use.contains(it)) {
                remove_all(tree, &stored.under(self.root))?;
            }
        }
        Ok(())
    }

    /// Step 2. `folders` are those that the journal has announced and that are still missing.
    fn prepare(
        &self,
        action: &Action,
        places: &Places,
        folders: &mut BTreeSet<PathBuf>,
        unsynced: &mut Unsynced,
    ) -> io::Result<()> {
        let tree = self.ports.tree;
        let missing: Vec<_> =
            places.target.ancestors().skip(1).map_while(|up| folders.take(up)).collect();
        for folder in missing.iter().rev() {
            tree.make_folder(folder, Mode(0o777))?;
            unsynced.add(folder);
        }
        if action.change.effects().any(|it| it.before.is_tree() || it.after.is_tree()) {
            return Ok(());
        }
        if let Some(held) = &places.held {
            tree.remove_if_there(held)?;
            duplicate(tree, &places.target, held)?;
            unsynced.add(held);
        }
        match &action.change {
            Change::Put(put) if put.keeps_content() => return Ok(()),
            Change::Put(put) => {
                self.write_waiting(put, places)?;
                // With its old time back, build tools would take a source for unchanged. A product
                // with a new one would pass for up to date.
                let is_source = put.before.is_file() && !action.is_product();
                if self.checker.is_undo && is_source && put.after.hash().is_some() {
                    tree.set_mtime(&places.waiting, None)?;
                }
                if let Some(mtime) = put.mtime {
                    tree.set_mtime(&places.waiting, Some(self.times.of(action, mtime)))?;
                }
            }
            Change::Move(Move { from, .. }) => {
                duplicate(tree, &from.under(self.root), &places.waiting)?
            }
            _ => return Ok(()),
        }
        unsynced.add(&places.waiting);
        Ok(())
    }

    fn write_waiting(&self, put: &Put, Places { target, waiting, .. }: &Places) -> io::Result<()> {
        let tree = self.ports.tree;
        let differs =
            || io::Error::other("the new content does not have the hash that the plan gives");
        let write_checked = |content: &[u8]| match put.after.is_of(content) {
            true => tree.write_new(waiting, content),
            false => Err(differs()),
        };
        match (&put.after, &put.content) {
            (Fingerprint::Link { to }, _) => return tree.make_link(waiting, to),
            (Fingerprint::Folder { .. }, _) => tree.make_folder(waiting, Mode(0o700))?,
            (_, Some(Content::Whole(content))) => write_checked(content)?,
            (_, Some(Content::Splices(splices))) => {
                write_checked(&spliced(&tree.read(target)?, splices).ok_or_else(differs)?)?;
            }
            (_, Some(Content::Copy(from))) => self.copy_checked(put, from, waiting)?,
            (_, None) => return Err(differs()),
        }
        if put.before.is_file() && !self.checker.is_undo {
            tree.inherit(target, waiting);
        }
        put.after.mode().map_or(Ok(()), |mode| tree.set_mode(waiting, mode))
    }

    fn copy_checked(&self, put: &Put, from: &Target, waiting: &Path) -> io::Result<()> {
        let (tree, source) = (self.ports.tree, &from.under(self.root));
        match self.checker.is_undo || self.single_use.contains(from) {
            true => duplicate(tree, source, waiting)?,
            false => tree.copy_new(source, waiting)?,
        }
        if let Fingerprint::LargeFile { mtime, .. } = put.after {
            tree.set_mtime(waiting, Some(mtime))?;
        }
        match Fingerprint::take_like(tree, waiting, &put.after)? {
            Fingerprint::LargeFile { size, .. } if size == put.after.size() => Ok(()),
            copy if copy.same_content(&put.after) => Ok(()),
            _ => Err(io::Error::other(format!("{} changed while it was copied", source.display()))),
        }
    }

    /// Step 3.
    fn switch(&self, action: &Action, places: &Places, unsynced: &mut Unsynced) -> io::Result<()> {
        let (tree, Places { target, waiting, .. }) = (self.ports.tree, places);
        match &action.change {
            Change::Delete { before, .. }
                if before.is_folder() && tree.list(target)?.is_empty() =>
            {
                tree.remove_folder(target)?
            }
            // A folder takes the caches in it along.
            Change::Delete { before, target } if before.is_folder() || before.is_tree() => {
                hold_tree(tree, places, &self.journal.folder.held(action.id, target), unsynced)?
            }
            Change::Put(put) if put.after.is_tree() => self.bring_tree(action, places, unsynced)?,
            Change::Delete { .. } => tree.remove_file(target)?,
            Change::Put(put) if put.keeps_content() => {
                match put.after.mode().filter(|_| put.after != put.before) {
                    Some(mode) => tree.set_mode(target, mode)?,
                    // It only pins the state of a database's file.
                    None if action.group.is_some() => {}
                    None => tree.set_mtime(target, None)?,
                }
                unsynced.add(target);
            }
            Change::Put(Put { before: Fingerprint::Absent, .. })
            | Change::Move(Move { replaces: Fingerprint::Absent, .. }) => {
                tree.rename_new(waiting, target)?
            }
            _ => tree.rename_over(waiting, target)?,
        }
        Ok(())
    }
}

/// Step 4. If somebody has saved another file under the old name meanwhile, that stays.
pub(super) fn leave_old_name(
    tree: &dyn TreeMut,
    root: &Path,
    change: &Change,
    unsynced: &mut Unsynced,
) -> io::Result<()> {
    if let Change::Move(Move { from, moved, .. }) = change {
        let from = from.under(root);
        if Fingerprint::take(tree, &from)? == *moved {
            tree.remove_file(&from)?;
        }
        unsynced.add_folder_of(&from);
    }
    Ok(())
}

/// Puts the file or link at `from` at `to` as well, by a hard link where that is safe.
///
/// `from` is about to lose its name. With any other name, it could still be written in place.
fn duplicate(tree: &dyn TreeMut, from: &Path, to: &Path) -> io::Result<()> {
    match tree.metadata(from)? {
        Some(file) if file.names == 1 && tree.hard_link(from, to)? => Ok(()),
        _ => copy_faithfully(tree, from, to),
    }
}

/// Copies a file or a link with its mode, times, owner and extended attributes.
pub(super) fn copy_faithfully(tree: &dyn TreeMut, from: &Path, to: &Path) -> io::Result<()> {
    let gone =
        || io::Error::new(io::ErrorKind::NotFound, format!("{} has just gone", from.display()));
    let original = tree.metadata(from)?.ok_or_else(gone)?;
    if original.file_type == FileType::Link {
        return tree.make_link(to, &tree.read_link(from)?);
    }
    tree.copy_new(from, to)?;
    tree.inherit(from, to);
    tree.set_mode(to, original.mode)?;
    tree.set_mtime(to, Some(original.mtime))
}
