//! Carrying out a batch of file actions so that a crash at any point loses nothing.
//!
//! 1. The journal says what is about to happen. Sync.
//! 2. Each new file is written beside its target, and each old one is put in the holding area
//!    without leaving its place. Sync.
//! 3. Each target is checked once more, and replaced in one step: see `exchange`. Sync.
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
use super::exchange::Exchange;
use super::executor::Executor;
use super::schedule::Status;
use super::trees::hold_tree;
use crate::action::{Action, ActionId, Change, Move, Put};
use crate::content::{Content, spliced};
use crate::fingerprint::{Fingerprint, Mode};
use crate::journal::{Event, Journal, Skip};
use crate::staged::MAX_CONTENT_BYTES;
use crate::target::Target;
use crate::tree::{FileType, Metadata, TreeMut, remove_all};

/// The paths that one file action works with.
pub(super) struct Places {
    /// What is written or deleted.
    pub target: PathBuf,
    /// Where the new thing waits, in the target's own folder so that a rename reaches it.
    pub waiting: PathBuf,
    /// Where the old file is held, if a file or a tree is replaced or deleted.
    pub held: Option<PathBuf>,
    overtaken: PathBuf,
}

impl Places {
    /// Nothing is held if the action writes a file `again`.
    pub fn of(action: &Action, root: &Path, journal: &Journal, again: bool) -> Self {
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
            held: ((effect.before.is_file() || effect.before.is_tree()) && !is_in_place && !again)
                .then(|| journal.folder.held(action.id, effect.target)),
            overtaken: journal.folder.overtaken(action.id, effect.target),
            target,
        }
    }

    pub fn exchange<'a>(&'a self, tree: &'a dyn TreeMut) -> Exchange<'a> {
        Exchange { tree, target: &self.target, waiting: &self.waiting, overtaken: &self.overtaken }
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
                    let again = self.first_writer(&action).is_some();
                    let places = Places::of(&action, self.root, &self.journal, again);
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
        let again = ready.iter().filter_map(|(_, action, _)| {
            Some(Event::Again { action: action.id, first: self.first_writer(action)? })
        });
        let again = Vec::from_iter(again);
        let events = &mut self.journal.events;
        events.extend(again);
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
            let failed = Failure::of(&action);
            let checked = tree.metadata(&places.target).map_err(&failed)?;
            let mut again =
                self.checker.targets(&action, Trees::ByHash, &|_| false).map_err(&failed)?;
            if matches!(again, Readiness::Ready) && self.schedule.status[at] == Status::Pending {
                if self.switch(&action, &places, checked, &mut unsynced).map_err(&failed)? {
                    switched.push((at, action.clone(), places));
                    continue;
                }
                let path = Target::new(self.root, &places.target);
                again =
                    Readiness::Skip(Skip::Stale(format!("{} has just been saved", path.escaped())));
            }
            let held = places.held.iter().flat_map(|held| [held.clone(), twin_of(held)]);
            for path in held.chain([places.waiting]) {
                tree.remove_if_there(&path).map_err(&failed)?;
            }
            self.journal.events.push(Event::Dropped(action.id));
            match again {
                Readiness::Skip(why) => self.skip(at, why),
                Readiness::AlreadySo => self.conclude(at, Event::Found),
                Readiness::Ready => {}
            }
        }
        unsynced.sync(tree)?;

        for (_, action, places) in &switched {
            leave_old_name(tree, self.root, &action.change, places, true, &mut unsynced)
                .map_err(Failure::of(action))?;
        }
        unsynced.sync(tree)?;
        for (at, action, _) in switched {
            self.conclude(at, Event::Done);
            self.note_written(&action);
            // The file is a hard link to its stored self, and should have one name again.
            if let Some(stored) = action.change.copied().filter(|it| self.single_use.contains(it)) {
                remove_all(tree, &stored.under(self.root))?;
                if self.checker.is_undo {
                    tree.remove_if_there(&twin_of(&stored.under(self.root)))?;
                }
            }
        }
        Ok(())
    }

    /// The action that first wrote the file of which `action` writes another version, if this run
    /// did that, and nothing else has touched it since.
    fn first_writer(&self, action: &Action) -> Option<ActionId> {
        let Change::Put(put @ Put { content: Some(_), .. }) = &action.change else { return None };
        let (written, first) = self.written.get(&put.target)?;
        (*written == put.before && put.after.is_file() && action.group.is_none()).then_some(*first)
    }

    fn note_written(&mut self, action: &Action) {
        let first = self.first_writer(action).unwrap_or(action.id);
        for target in action.change.touched() {
            self.written.remove(target);
        }
        if let Change::Put(put @ Put { content: Some(Content::Whole(_) | Content::Splices(_)), .. }) =
            &action.change
            && action.group.is_none()
        {
            self.written.insert(put.target.clone(), (put.after.clone(), first));
        }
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
            if !duplicate(tree, &places.target, held)? {
                // If it has other names, undo can join it to them again by this one.
                tree.remove_if_there(&twin_of(held))?;
                tree.hard_link(&places.target, &twin_of(held))?;
            }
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
                if !tree.hard_link(&from.under(self.root), &places.waiting)? {
                    copy_faithfully(tree, &from.under(self.root), &places.waiting)?;
                }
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
        let write_checked = |content: &[u8]| {
            if put.after.is_of(content) { tree.write_new(waiting, content) } else { Err(differs()) }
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
        let twin = twin_of(source);
        let has_twin = self.checker.is_undo && Fingerprint::take(tree, &twin)? == put.after;
        match self.checker.is_undo || self.single_use.contains(from) {
            true if has_twin && tree.hard_link(&twin, waiting)? => {}
            true => _ = duplicate(tree, source, waiting)?,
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

    /// Step 3. Returns false if the target is no longer the one that was `checked`.
    fn switch(
        &self,
        action: &Action,
        places: &Places,
        checked: Option<Metadata>,
        unsynced: &mut Unsynced,
    ) -> io::Result<bool> {
        let (tree, Places { target, waiting, .. }) = (self.ports.tree, places);
        match (&action.change, checked) {
            (Change::Delete { before, .. }, _)
                if before.is_folder() && tree.list(target)?.is_empty() =>
            {
                tree.remove_folder(target)?
            }
            // A folder takes the caches in it along.
            (Change::Delete { before, target }, _) if before.is_folder() || before.is_tree() => {
                hold_tree(tree, places, &self.journal.folder.held(action.id, target), unsynced)?
            }
            (Change::Delete { .. }, None) => return Ok(false),
            (Change::Put(put), _) if put.after.is_tree() => {
                self.bring_tree(action, places, unsynced)?
            }
            (Change::Put(put), _) if put.keeps_content() => {
                match put.after.mode().filter(|_| put.after != put.before) {
                    Some(mode) => tree.set_mode(target, mode)?,
                    // It only pins the state of a database's file.
                    None if action.group.is_some() => {}
                    None => tree.set_mtime(target, None)?,
                }
                unsynced.add(target);
            }
            (Change::Put(put), Some(checked)) if self.is_written_in_place(put, &checked) => {
                tree.write_tail(target, 0, &tree.read(waiting)?)?;
                put.after.mode().map_or(Ok(()), |mode| tree.set_mode(target, mode))?;
                tree.remove_file(waiting)?;
                unsynced.add(target);
            }
            (change, Some(checked)) => {
                let effect = change.effects().next().expect("a file action has a target");
                return places.exchange(tree).carry_out(effect, &checked);
            }
            (_, None) => match tree.rename_new(waiting, target) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
                renamed => renamed?,
            },
        }
        Ok(true)
    }

    /// Only a write into a file reaches all of its names, wherever those are.
    fn is_written_in_place(&self, put: &Put, found: &Metadata) -> bool {
        let is_writable = found.mode.0 & 0o200 != 0 && put.after.size() <= MAX_CONTENT_BYTES;
        self.in_place.contains(&put.target)
            && put.before.is_file()
            && put.after.is_file()
            && is_writable
    }
}

/// Step 4, for a move. Unless it `has_arrived`, the file stays. It can be cut off and run again.
pub(super) fn leave_old_name(
    tree: &dyn TreeMut,
    root: &Path,
    change: &Change,
    places: &Places,
    has_arrived: bool,
    unsynced: &mut Unsynced,
) -> io::Result<()> {
    let Change::Move(Move { from, moved, .. }) = change else { return Ok(()) };
    let from = from.under(root);
    let name = places.waiting.with_extension("old.tmp");
    let waiting = from.with_file_name(name.file_name().unwrap_or_default());
    let exchange = Exchange { target: &from, waiting: &waiting, ..places.exchange(tree) };
    exchange.settle(has_arrived.then_some(moved))?;
    if has_arrived {
        exchange.leave(moved)?;
    }
    unsynced.add_folder_of(&from);
    Ok(())
}

/// Where the hard link is kept to the file of which `held` is a copy.
pub(super) fn twin_of(held: &Path) -> PathBuf {
    held.with_added_extension("link")
}

/// Puts the file or link at `from` at `to` as well, and returns whether that is by a hard link.
///
/// `from` is about to lose its name. With any other name, it could still be written in place.
fn duplicate(tree: &dyn TreeMut, from: &Path, to: &Path) -> io::Result<bool> {
    match tree.metadata(from)? {
        Some(file) if file.names == 1 && tree.hard_link(from, to)? => Ok(true),
        _ => copy_faithfully(tree, from, to).map(|()| false),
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
