//! The staged tree: what is on disk, plus the plan so far.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::action::{Action, ActionId, Change, Move, Put};
use crate::content::{Content, spliced};
use crate::fingerprint::{Fingerprint, Hash, Mode};
use crate::format::ReadError;
use crate::history::{ActionMap, History, Key, Version};
use crate::spelling::{self, Spellings};
use crate::target::Target;
use crate::tree::{FileType, Tree, rebase};

/// The most that is read into memory to work out a change.
pub const MAX_CONTENT_BYTES: u64 = 64 << 20;

/// Once a read has made this many edits again, its result is kept for the next.
const REMEMBERED_EDITS: usize = 2;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// The project as it would be after the plan so far. Paths are absolute and, but for
/// [`Staged::resolve`], free of links.
#[derive(Clone)]
pub struct Staged<'a> {
    root: &'a Path,
    disk: &'a dyn Tree,
    history: &'a dyn History,
    /// Actions that come after the history's.
    added: ActionMap,
    spellings: Spellings,
}

/// Something cannot be worked out from the staged tree.
#[derive(Debug, thiserror::Error)]
pub enum StageError {
    /// The plan could not be read.
    #[error(transparent)]
    Plan(#[from] ReadError),
    /// The disk could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A held command may change the path.
    #[error("{0} is named by a held command (action {1}), so what it will hold is not known")]
    Unknown(Target, ActionId),
    /// A held command is known to rewrite such files.
    #[error("a held command (action {1}) may rewrite {0}, so what it will hold is not known")]
    Rewritten(Target, ActionId),
    /// The held changes of a file no longer fit it.
    #[error("{0} has changed on disk since an earlier change to it was held")]
    Drifted(Target),
    /// The path is missing, or is not a regular file.
    #[error("{0} is not a regular file")]
    NotAFile(Target),
    /// A path leads through something other than a folder.
    #[error("{0} is not a folder")]
    NotAFolder(Target),
    /// The file is past [`MAX_CONTENT_BYTES`].
    #[error("{0} is larger than the 64 MiB that dryrun reads to work out a change")]
    TooLarge(Target),
    /// Links lead in a circle.
    #[error("{0} leads through too many links")]
    LinkLoop(Target),
    /// The change cannot be recorded exactly.
    #[error("{0}")]
    Inexact(&'static str),
}

/// What decides the state of a path.
enum Origin {
    Disk,
    /// The plan removed a folder or a link above it, so the disk no longer speaks for it.
    Removed,
    Action(Arc<Action>),
    /// It is in a tree that the plan brings, and is kept at this place.
    Stored(PathBuf),
}

impl<'a> Staged<'a> {
    /// The checkout at `root` with `history` on top.
    pub fn new(root: &'a Path, disk: &'a dyn Tree, history: &'a dyn History) -> Self {
        Self { root, disk, history, added: ActionMap::default(), spellings: Spellings::default() }
    }

    /// Puts one more action on top.
    pub fn push(&mut self, action: Arc<Action>) {
        self.added.extend([action]);
    }

    /// The project's root.
    pub fn root(&self) -> &'a Path {
        self.root
    }

    /// What lies under the plan.
    pub fn disk(&self) -> &'a dyn Tree {
        self.disk
    }

    /// How a plan names `path`.
    pub fn target(&self, path: &Path) -> Target {
        Target::new(self.root, path)
    }

    /// Follows the links in `path`, but not a final one, and spells each name as its folder has it.
    /// What is missing is taken as written.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, StageError> {
        self.follow(path, false)
    }

    /// Follows all the links in `path`.
    pub fn resolve_fully(&self, path: &Path) -> Result<PathBuf, StageError> {
        self.follow(path, true)
    }

    fn follow(&self, path: &Path, to_the_end: bool) -> Result<PathBuf, StageError> {
        let (mut resolved, mut rest) = match path.strip_prefix(self.root) {
            Ok(inside) => (self.root.to_owned(), inside.to_owned()),
            Err(_) => (PathBuf::new(), path.to_owned()),
        };
        'links: for _ in 0..=MAX_LINKS {
            let mut parts = rest.components();
            while let Some(part) = parts.next() {
                match part {
                    Component::ParentDir => _ = resolved.pop(),
                    Component::CurDir => {}
                    _ => resolved.push(part),
                }
                if let Some(name) = self.other_spelling(&resolved)? {
                    resolved.set_file_name(name);
                }
                let is_last = parts.as_path().as_os_str().is_empty();
                if let (true, Some(to)) = (to_the_end || !is_last, self.link_at(&resolved)?) {
                    resolved.pop();
                    rest = to.join(parts.as_path());
                    continue 'links;
                }
            }
            return Ok(resolved);
        }
        Err(StageError::LinkLoop(self.target(path)))
    }

    /// The name of what is at `path`, if that is there under another spelling.
    pub fn other_spelling(&self, path: &Path) -> Result<Option<OsString>, StageError> {
        Ok(match self.planned_spelling(&self.target(path))? {
            Some((spelled, true)) => spelled
                .as_path()
                .file_name()
                .filter(|it| Some(*it) != path.file_name())
                .map(Into::into),
            Some((_, false)) => None,
            None => self.spellings.on_disk(self.disk, path),
        })
    }

    /// How the plan last spelled `target`, and whether something is there since.
    fn planned_spelling(&self, target: &Target) -> Result<Option<(Target, bool)>, ReadError> {
        let key = spelling::key(target.as_path());
        let Some(action) = self.last(Key::Alike(&key), |_| true)? else { return Ok(None) };
        let mut alike = action.change.touched().filter(|it| spelling::key(it.as_path()) == key);
        let is_it = |it: &&Target| {
            *it == target
                || self.spellings.are_one(self.disk, &it.under(self.root), &target.under(self.root))
        };
        Ok(alike.find(is_it).map(|spelled| {
            let is_gone = action
                .change
                .effects()
                .any(|it| it.target == spelled && *it.after == Fingerprint::Absent);
            (spelled.clone(), !is_gone)
        }))
    }

    /// Fails if a held command may rewrite the file at `path` without naming it.
    pub fn ensure_not_rewritten(&self, path: &Path) -> Result<(), StageError> {
        let target = self.target(path);
        let rewrites = |action: &Action| {
            let Change::Command(command) = &action.change else { return false };
            // Only git can tell which files are untracked.
            let mut rewrites =
                command.context.rewrites.iter().filter(|it| it.discards_tracked || !it.discards());
            rewrites.any(|it| it.covers(&target))
        };
        let Some(command) = self.last(Key::Rewrites, rewrites)? else { return Ok(()) };
        match self.last(Key::At(&target), |it| it.change.is_file_action())? {
            Some(later) if later.id > command.id => Ok(()),
            _ => Err(StageError::Rewritten(target, command.id)),
        }
    }

    /// Where the link at `path` points, if it is one. Held commands are taken to leave it alone.
    pub fn link_at(&self, path: &Path) -> Result<Option<PathBuf>, StageError> {
        Ok(match self.last_known(path)? {
            Some(Fingerprint::Link { to }) => Some(to),
            None if self.disk.file_type(path)? == Some(FileType::Link) => {
                Some(self.disk.read_link(path)?)
            }
            _ => None,
        })
    }

    /// The type of what is at `path`. Held commands are taken to leave it alone.
    pub fn file_type(&self, path: &Path) -> Result<Option<FileType>, StageError> {
        match self.last_known(path)? {
            Some(planned) => Ok(planned.file_type()),
            None => Ok(self.disk.file_type(path)?),
        }
    }

    /// The fingerprint that the plan gives `path`, or `None` where the disk decides.
    pub fn planned(&self, path: &Path) -> Result<Option<Fingerprint>, StageError> {
        let target = self.target(path);
        let origin = self.origin(&target, |_| true)?;
        self.state_from(&target, origin)
    }

    fn last_known(&self, path: &Path) -> Result<Option<Fingerprint>, StageError> {
        let target = self.target(path);
        let origin = self.origin(&target, |action| action.change.is_file_action())?;
        self.state_from(&target, origin)
    }

    /// The fingerprint of `path`.
    pub fn fingerprint(&self, path: &Path) -> Result<Fingerprint, StageError> {
        match self.planned(path)? {
            Some(planned) => Ok(planned),
            None => Ok(Fingerprint::take(self.disk, path)?),
        }
    }

    /// Fails if a held command may change `path` by way of a folder above it, or it itself.
    pub fn ensure_settled(&self, path: &Path) -> Result<(), StageError> {
        let target = self.target(path);
        for above in [target.clone()].into_iter().chain(target.ancestors()) {
            if let Some(command) = self.last(Key::At(&above), |a| !a.change.is_file_action())? {
                return Err(StageError::Unknown(above, command.id));
            }
        }
        Ok(())
    }

    /// The names in a folder, sorted. They include those that a held command may create.
    pub fn list(&self, folder: &Path) -> Result<Vec<OsString>, StageError> {
        let mut candidates = self.planned_names(folder)?;
        if self.disk.file_type(folder)? == Some(FileType::Folder) {
            let on_disk = self.disk.list(folder)?;
            self.spellings.note_listing(folder, &on_disk);
            candidates.extend(on_disk);
        }
        if let Some(place) =
            self.stored(folder)?.filter(|it| self.disk.file_type(it).is_ok_and(|it| it.is_some()))
        {
            candidates.extend(self.disk.list(&place)?);
        }
        let mut names = Vec::new();
        for name in candidates {
            match self.planned(&folder.join(&name)) {
                Ok(Some(Fingerprint::Absent)) => {}
                Ok(_) | Err(StageError::Unknown(..)) => names.push(name),
                Err(error) => return Err(error),
            }
        }
        Ok(names)
    }

    /// Where `path` is kept, if it is a tree that the plan brings or is in one.
    pub fn stored(&self, path: &Path) -> Result<Option<PathBuf>, StageError> {
        Ok(match self.origin(&self.target(path), |_| true)? {
            Origin::Stored(place) => Some(place),
            Origin::Action(action) => tree_of(&action).map(|it| it.under(self.root)),
            Origin::Disk | Origin::Removed => None,
        })
    }

    /// The names in a folder at or below which the plan does something, deleting included.
    pub fn planned_names(&self, folder: &Path) -> Result<BTreeSet<OsString>, StageError> {
        let mut names = BTreeSet::new();
        for action in self.find(Key::Below(&self.target(folder))) {
            for path in action?.change.touched().map(|touched| touched.under(self.root)) {
                let inside = path.strip_prefix(folder).ok().and_then(|rest| rest.iter().next());
                names.extend(inside.map(OsString::from));
            }
        }
        Ok(names)
    }

    /// The content of a regular file.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>, StageError> {
        let asked = self.target(path);
        let (mut target, mut below) = (asked.clone(), ActionId::MAX);
        let mut expected = None;
        let (mut edits, mut recalled) = (Vec::new(), None);
        // Walk back through moves, copies and edits to the nearest whole content.
        let mut version = loop {
            let origin = self.origin(&target, |action| action.id < below)?;
            let Origin::Action(action) = origin else {
                let content = self.read_disk(&target, expected.is_some(), &origin)?;
                let base = (edits.len() >= REMEMBERED_EDITS).then(|| (target, Hash::of(&content)));
                break Version { content, base };
            };
            let state = self.state_from(&target, Origin::Action(action.clone()))?;
            let state = state.filter(Fingerprint::is_file);
            let state = state.ok_or_else(|| StageError::NotAFile(asked.clone()))?;
            if expected.get_or_insert_with(|| state.clone()).size() > MAX_CONTENT_BYTES {
                return Err(StageError::TooLarge(asked));
            }
            below = action.id;
            match &action.change {
                Change::Put(Put { content: Some(Content::Whole(all)), .. }) => {
                    break Version { content: all.to_vec(), base: None };
                }
                Change::Put(Put { content: Some(Content::Copy(from)), .. })
                | Change::Move(Move { from, .. }) => target = from.clone(),
                _ => match recalled
                    .get_or_insert_with(|| self.recall(&asked))
                    .take_if(|it| Some(it.0) == state.hash())
                {
                    Some((_, version)) if edits.is_empty() => return Ok(version.content),
                    Some((_, version)) => break version,
                    None => edits.push(action),
                },
            }
        };
        let drifted = || StageError::Drifted(asked.clone());
        for action in edits.iter().rev() {
            if let Change::Put(Put { content: Some(Content::Splices(splices)), .. }) =
                &action.change
            {
                version.content = spliced(&version.content, splices).ok_or_else(drifted)?;
            }
        }
        if expected.is_some_and(|file| !file.is_of(&version.content)) {
            return Err(drifted());
        }
        if edits.len() >= REMEMBERED_EDITS {
            self.history.remember(&asked, &version);
        }
        Ok(version.content)
    }

    /// A version of `file` with its hash, unless the file that it was made from has changed.
    fn recall(&self, file: &Target) -> Option<(Hash, Version)> {
        let version = self.history.recall(file)?;
        let is_intact = |(base, hash): &(Target, Hash)| {
            Fingerprint::take(self.disk, &base.under(self.root))
                .is_ok_and(|it| it.hash() == Some(*hash))
        };
        version.base.as_ref().is_none_or(is_intact).then(|| (Hash::of(&version.content), version))
    }

    fn read_disk(
        &self,
        target: &Target,
        is_base: bool,
        origin: &Origin,
    ) -> Result<Vec<u8>, StageError> {
        let path = if let Origin::Stored(place) = origin {
            place.clone()
        } else {
            target.under(self.root)
        };
        let found = self.disk.metadata(&path)?.filter(|_| !matches!(origin, Origin::Removed));
        match found.filter(|found| found.file_type == FileType::File) {
            None if is_base => Err(StageError::Drifted(target.clone())),
            None => Err(StageError::NotAFile(target.clone())),
            Some(file) if file.size > MAX_CONTENT_BYTES => {
                Err(StageError::TooLarge(target.clone()))
            }
            Some(_) => Ok(self.disk.read(&path)?),
        }
    }

    /// The permission bits that something new at `path` goes without: by the default ACL that it
    /// inherits, or else by the umask.
    pub fn mask_at(&self, path: &Path) -> u32 {
        let mut folders = path.ancestors().skip(1);
        let nearest = folders.find(|it| self.disk.file_type(it).is_ok_and(|it| it.is_some()));
        nearest.and_then(|it| self.disk.acl_mask(it)).unwrap_or_else(|| self.disk.umask())
    }

    /// The mode that a folder at `path` gets from `mkdir`.
    pub fn new_folder_mode(&self, path: &Path) -> Mode {
        Mode(0o777 & !self.mask_at(path))
    }

    /// The actions that fit `key`, newest first.
    pub fn find<'k>(
        &'k self,
        key: Key<'k>,
    ) -> impl Iterator<Item = Result<Arc<Action>, ReadError>> + 'k {
        self.added.find(key).chain(self.history.find(key))
    }

    fn last(
        &self,
        key: Key,
        wanted: impl Fn(&Action) -> bool,
    ) -> Result<Option<Arc<Action>>, ReadError> {
        self.find(key)
            .find(|found| found.as_ref().map_or(true, |action| wanted(action)))
            .transpose()
    }

    /// What decides the state of `target`, among the actions that `counts`.
    fn origin(
        &self,
        target: &Target,
        counts: impl Fn(&Action) -> bool,
    ) -> Result<Origin, ReadError> {
        if let Some(action) = self.last(Key::At(target), &counts)? {
            return Ok(Origin::Action(action));
        }
        for above in target.ancestors() {
            let replaces = |action: &Action| {
                action.change.effects().any(|effect| {
                    *effect.target == above
                        && (*effect.before != Fingerprint::Absent || effect.after.is_tree())
                        && !effect.before.same_content(effect.after)
                })
            };
            if let Some(action) = self.last(Key::At(&above), |it| counts(it) && replaces(it))? {
                return Ok(tree_of(&action).map_or(Origin::Removed, |tree| {
                    Origin::Stored(rebase(
                        target.as_path(),
                        above.as_path(),
                        &tree.under(self.root),
                    ))
                }));
            }
        }
        Ok(match self.planned_spelling(target)? {
            Some((spelled, false)) if spelled != *target => Origin::Removed,
            _ => Origin::Disk,
        })
    }

    fn state_from(
        &self,
        target: &Target,
        origin: Origin,
    ) -> Result<Option<Fingerprint>, StageError> {
        let action = match origin {
            Origin::Disk => return Ok(None),
            Origin::Removed => return Ok(Some(Fingerprint::Absent)),
            Origin::Stored(place) => return Ok(Some(Fingerprint::take(self.disk, &place)?)),
            Origin::Action(action) => action,
        };
        match action.change.effects().find(|effect| effect.target == target) {
            Some(effect) => Ok(Some(effect.after.clone())),
            None if action.change.is_file_action() => Ok(Some(Fingerprint::Folder {
                mode: self.new_folder_mode(&target.under(self.root)),
            })),
            None => Err(StageError::Unknown(target.clone(), action.id)),
        }
    }
}

/// Where the tree is kept that `action` creates, if it creates one.
fn tree_of(action: &Action) -> Option<&Target> {
    action.change.copied().filter(|_| action.change.effects().any(|it| it.after.is_tree()))
}
