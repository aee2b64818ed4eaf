//! Making a view that is in use show the real project with a plan on top.
//!
//! It writes as a command would, so servers and watchers in the view notice. A version that the view
//! has made since it was last looked at is left alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use dryrun_plan::net::Contents;
use dryrun_plan::tree::{Disk, FileType, Listing, Metadata, Tree, TreeMut, remove_all};
use dryrun_plan::{Action, Fingerprint, LARGE_FILE_BYTES, Mode, StageError, Staged};
use dryrun_view::{Folder, View};

use crate::changes::{Classifier, KnownVersions, Own, Zone, is_passed_over};
use crate::replay;

pub(crate) struct Update<'a> {
    pub view: &'a dyn View,
    pub classifier: &'a Classifier<'a>,
    /// The plan's actions that are in the view, and what they come to.
    pub actions: &'a [Arc<Action>],
    pub staged: &'a Staged<'a>,
    pub contents: &'a Contents<'a>,
    pub known: &'a mut KnownVersions,
    /// From when on a person may have changed the project.
    pub since: i64,
    /// The folders whose changes are not recorded yet.
    pub left_alone: Vec<PathBuf>,
    pub trust: Trust,
}

/// What is known of the view.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trust {
    /// It shows this very plan.
    SamePlan,
    /// It shows the plan before.
    OtherPlan,
    /// Nothing runs in it, and an update may have been cut off.
    None,
}

/// A path of the view.
struct Place {
    folder: Folder,
    path: PathBuf,
    shown: Option<Metadata>,
}

/// What has become of a path.
enum Visited {
    Done,
    /// Its entries are to be looked at.
    Folder,
    /// All below it is done too.
    Tree,
    /// It is a folder that goes, if nothing stays in it.
    Emptied,
    /// The view has changed it since it was looked at.
    Unrecorded,
}

impl Update<'_> {
    /// Returns the paths that the view has changed meanwhile.
    pub fn run(mut self) -> Result<Vec<PathBuf>, StageError> {
        let root = self.staged.root();
        let changed = changed_folders(self.classifier, root, self.since);
        let planned =
            self.actions.iter().flat_map(|it| it.change.touched()).map(|it| it.under(root));
        let mut pending = BTreeSet::from_iter(planned.chain(self.known.paths().cloned()));
        pending.extend(changed.iter().cloned().chain([root.to_owned()]));
        let (mut emptied, mut unrecorded) = (Vec::new(), Vec::new());
        while let Some(path) = pending.pop_first() {
            let visited = self.visit(&path, changed.contains(&path))?;
            if matches!(visited, Visited::Folder | Visited::Emptied) && path.starts_with(root) {
                pending.extend(self.entries(&path));
            }
            match visited {
                Visited::Tree => {
                    while pending.first().is_some_and(|it| it.starts_with(&path)) {
                        pending.pop_first();
                    }
                }
                Visited::Emptied => emptied.push(path),
                Visited::Unrecorded => unrecorded.push(path),
                Visited::Done | Visited::Folder => {}
            }
        }
        for path in emptied.iter().rev() {
            if let Some(place) = self.place_of(path)?
                && Listing::without_caches(&Disk, &place.path()).is_ok_and(|it| it.files() == 0)
            {
                place.remove()?;
                self.note_own(path, None);
            }
        }
        Ok(unrecorded)
    }

    /// Makes the view show what it should at `path`. Its folder has been visited.
    fn visit(&mut self, path: &Path, has_new_entries: bool) -> Result<Visited, StageError> {
        let (own, planned) = (self.classifier.layout.files().own(path), self.staged.planned(path)?);
        let is_recorded = planned.is_some() && own.is_some_and(|own| self.known.has(path, own));
        if !is_recorded && self.left_alone.iter().any(|top| path.starts_with(top)) {
            return Ok(Visited::Done);
        }
        if let Some(own) = own.filter(|own| !self.known.has(path, *own)) {
            let may_be_ours =
                self.trust == Trust::None && (planned.is_some() || self.known.has_any(path));
            match (may_be_ours, own.is_folder()) {
                (false, false) => return Ok(Visited::Unrecorded),
                (false, true) if planned.is_none() && path != self.staged.root() => {
                    return Ok(Visited::Done);
                }
                _ => {}
            }
        }
        let Some(place) = self.place_of(path)? else {
            self.known.remove(path);
            return Ok(Visited::Done);
        };
        let real = Disk.metadata(path)?.filter(|_| planned.is_none());
        let wanted = planned.as_ref().map_or(real.map(|it| it.file_type), Fingerprint::file_type);
        let was_folder = place.shown.is_some_and(|it| it.file_type == FileType::Folder);
        let mut visited = Visited::Done;
        match (&planned, wanted) {
            (_, Some(FileType::Special)) => return Ok(Visited::Done),
            (_, None) if was_folder => return Ok(Visited::Emptied),
            (_, None) => place.remove()?,
            (Some(Fingerprint::Tree { .. }), _) => {
                self.show_tree(&place, own)?;
                visited = Visited::Tree;
            }
            (_, Some(FileType::Folder)) => {
                let mode = planned.as_ref().and_then(Fingerprint::mode).or(real.map(|it| it.mode));
                if let Some(mode) = mode.filter(|_| path != self.staged.root()) {
                    place.make_folder(mode)?;
                }
                if own.is_some() || !was_folder || has_new_entries {
                    visited = Visited::Folder;
                }
            }
            (Some(planned), _) => self.show_planned(&place, own, planned)?,
            (None, _) => self.show_real(&place, own, real)?,
        }
        self.note_own(path, real);
        Ok(visited)
    }

    /// Notes the view's own version of `path`, which may be a copy of `real`.
    fn note_own(&mut self, path: &Path, real: Option<Metadata>) {
        match (self.classifier.layout.files().own(path), real) {
            (Some(own), Some(real)) if !own.is_folder() => {
                self.known.add_copy(path, own, Own::Present(real).stamp())
            }
            (Some(own), _) => self.known.add(path, own),
            (None, _) => self.known.remove(path),
        }
    }

    /// `None` if the view has no folder for it.
    fn place_of(&self, path: &Path) -> io::Result<Option<Place>> {
        let Some(Ok(folder)) = path.parent().map(|it| self.view.open(it)) else { return Ok(None) };
        let mut place = Place { folder, path: path.to_owned(), shown: None };
        place.shown = Disk.metadata(&place.path())?;
        Ok(Some(place))
    }

    /// What `folder` has, really or in the view, but for caches and what `git` actions stand for.
    fn entries(&self, folder: &Path) -> Vec<PathBuf> {
        let shown = self.view.open(folder).and_then(|it| Disk.entries(&it.join(".")));
        let real =
            folder.symlink_metadata().is_ok_and(|it| it.is_dir()).then(|| Disk.entries(folder));
        let all = shown.into_iter().chain(real.into_iter().flatten()).flatten();
        let paths =
            all.map(|(name, found)| (folder.join(name), found.file_type == FileType::Folder));
        let counts = |(path, is_folder): &(PathBuf, bool)| {
            matches!(self.classifier.of(path, *is_folder).zone, Zone::Plain | Zone::Group(_))
        };
        paths.filter(counts).map(|it| it.0).collect()
    }

    fn show_tree(&self, place: &Place, own: Option<Own>) -> Result<(), StageError> {
        if own.is_some_and(|it| it.is_folder()) {
            return Ok(());
        }
        let stored = self.staged.stored(&place.path)?;
        let stored =
            stored.ok_or_else(|| StageError::NotAFolder(self.staged.target(&place.path)))?;
        Ok(place.replace(|to| Listing::of(&Disk, &stored)?.copy_to(&Disk, to).map(drop))?)
    }

    fn show_planned(
        &self,
        place: &Place,
        own: Option<Own>,
        wanted: &Fingerprint,
    ) -> Result<(), StageError> {
        let is_shown =
            || Fingerprint::take_like(&Disk, &place.path(), wanted).is_ok_and(|it| it == *wanted);
        if (self.trust == Trust::SamePlan && own.is_some()) || is_shown() {
            return Ok(());
        }
        if let Fingerprint::Link { to } = wanted {
            return Ok(place.replace(|at| Disk.make_link(at, to))?);
        }
        let content = self
            .contents
            .of(wanted)
            .map(|it| it.to_vec())
            .or_else(|| self.staged.read(&place.path).ok());
        let source = || replay::source_of(self.staged, self.actions, wanted);
        let mode = wanted.mode().unwrap_or(Mode(0o644));
        match content {
            Some(content) => place.replace(|at| {
                Disk.write_new(at, &content).and_then(|()| Disk.set_mode(at, mode))
            })?,
            None if let Some(source) = source() => place.copy(&source, Some(mode))?,
            // It is stale, and what it was made from is gone.
            None => {}
        }
        Ok(())
    }

    fn show_real(&self, place: &Place, own: Option<Own>, real: Option<Metadata>) -> io::Result<()> {
        let key = |it: Metadata| (it.file_type, it.mode, it.size, it.mtime, it.ctime);
        let is_shown = match own {
            None => place.shown.map(key) == real.map(key),
            Some(_) if self.known.has_real(&place.path) && self.trust != Trust::None => true,
            Some(_) => {
                Fingerprint::take(&Disk, &place.path())? == Fingerprint::take(&Disk, &place.path)?
            }
        };
        if is_shown { Ok(()) } else { place.copy(&place.path, None) }
    }
}

impl Place {
    fn path(&self) -> PathBuf {
        self.folder.join(self.path.file_name().unwrap_or_default())
    }

    fn remove(&self) -> io::Result<()> {
        if self.shown.is_some() { self.replace(|_| Ok(())) } else { Ok(()) }
    }

    fn make_folder(&self, mode: Mode) -> io::Result<()> {
        match self.shown.filter(|it| it.file_type == FileType::Folder) {
            Some(folder) if folder.mode == mode => return Ok(()),
            Some(_) => {}
            None => self.replace(|at| Disk.make_folder(at, Mode(0o700)))?,
        }
        Disk.set_mode(&self.path(), mode)
    }

    /// The copy is new to a build, but for one so large that it is known by its time.
    fn copy(&self, source: &Path, mode: Option<Mode>) -> io::Result<()> {
        let listing = Listing::of(&Disk, source)?;
        self.replace(|at| {
            listing.copy_to(&Disk, at)?;
            mode.map_or(Ok(()), |mode| Disk.set_mode(at, mode))?;
            let is_small = listing.size() <= LARGE_FILE_BYTES;
            if is_small { Disk.set_mtime(at, None) } else { Ok(()) }
        })
    }

    /// Removes what is there and has `make` put something else, also in a read-only folder.
    fn replace(&self, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let above = self.folder.join(".");
        let closed = Disk.metadata(&above)?.map(|it| it.mode).filter(|it| it.0 & 0o200 == 0);
        closed.map_or(Ok(()), |mode| Disk.set_mode(&above, Mode(mode.0 | 0o700)))?;
        let made = remove_all(&Disk, &self.path()).and_then(|()| make(&self.path()));
        closed.map_or(Ok(()), |mode| Disk.set_mode(&above, mode))?;
        made.map_err(|error| {
            io::Error::new(error.kind(), format!("{} in the view: {error}", self.path.display()))
        })
    }
}

/// The real folders whose entries have changed `since`. A process that holds an old file open keeps
/// the view from seeing the one that was saved in its place.
fn changed_folders(classifier: &Classifier, root: &Path, since: i64) -> BTreeSet<PathBuf> {
    let (mut changed, mut folders) = (BTreeSet::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let below =
            entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path());
        folders.extend(
            below.filter(|it| !is_passed_over(it) && classifier.of(it, true).zone == Zone::Plain),
        );
        if Disk.metadata(&folder).is_ok_and(|it| it.is_some_and(|it| it.ctime > since)) {
            changed.insert(folder);
        }
    }
    changed
}
