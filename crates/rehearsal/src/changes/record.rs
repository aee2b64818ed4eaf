//! Turning a scan's findings into changes, with moves recognised and no-ops dropped.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::group::{DATABASE_SUFFIXES, SMALLEST_PAGE, beside_database, database_beside};
use dryrun_plan::tree::{Disk, FileType, Listing, Metadata, Tree};
use dryrun_plan::{
    Content, Draft, Fingerprint, GroupKind, Key, MAX_CONTENT_BYTES, Mode, StageError, Timestamp,
};

use super::classify::{Classifier, Zone};
use super::concurrent_edits::ConcurrentEdits;
use super::known::KnownVersions;
use super::moves::pair_up;
use super::scan::Found;
use super::store::Store;

/// An ignored file, or one of a repository, that is larger than this is kept beside the plan.
const MAX_UNREAD_BYTES: u64 = 1 << 20;

/// One set of findings on its way into a draft.
pub(crate) struct Recording<'a, 'd> {
    pub draft: &'a mut Draft<'d>,
    pub found: &'a Found,
    pub classifier: &'a Classifier<'a>,
    pub edits: &'a ConcurrentEdits,
    pub known: &'a KnownVersions,
    /// What a file was before a person changed it.
    pub base_of: &'a dyn Fn(&Path) -> Option<Arc<[u8]>>,
    pub store: &'a mut Store,
    /// What file tools wrote, which stays in the plan itself.
    pub by_hand: &'a [PathBuf],
    pub outcome: Recorded,
}

/// What there is to say beyond the changes.
#[derive(Default)]
pub(crate) struct Recorded {
    /// Real paths that a person has changed meanwhile.
    pub contested: HashSet<PathBuf>,
    /// What could not be recorded, and why.
    pub problems: Vec<(PathBuf, String)>,
    /// When each file or tree that arrives was last written.
    pub mtimes: HashMap<PathBuf, i64>,
    /// The same for the files that are as the plan has them.
    pub unchanged: Vec<(PathBuf, i64)>,
    /// All that is as the plan has it, folders and links too.
    pub same: Vec<PathBuf>,
    /// The real paths whose fingerprints were taken, and that may yet be contested.
    fingerprinted: Vec<PathBuf>,
}

/// Paths with their fingerprints.
type States = BTreeMap<PathBuf, Fingerprint>;

impl Recording<'_, '_> {
    /// Each step makes way for the next, so that any change of types works out.
    pub fn record(mut self) -> Recorded {
        let (mut leaving, mut arriving) = self.differences();
        let pinned = self.complete_databases(&mut leaving, &mut arriving);
        // In this order, an edit that a fingerprint has seen cannot go unnoticed.
        let edited = self.edits.covered(std::mem::take(&mut self.outcome.fingerprinted));
        self.outcome.contested.extend(edited.filter(|path| !self.known.has_real(path)));
        let moves = self.moves(&leaving, &arriving);
        self.open_folders(&leaving, &mut arriving);
        let is_moved: HashSet<_> = moves.iter().map(|(from, _)| from).collect();

        for (path, was) in
            leaving.iter().filter(|(path, was)| !was.is_folder() && !is_moved.contains(path))
        {
            self.attempt(path, |this| this.draft.delete_known(path, was.clone()));
        }
        self.make_folders(&arriving);
        for (from, to) in &moves {
            let has_room = self.is_folder(to.parent().unwrap_or(to)) && !leaving.contains_key(to);
            if !has_room || self.draft.rename_known(from, to, leaving[from].clone()).is_err() {
                self.attempt(from, |this| this.draft.delete(from));
            } else if self.outcome.contested.contains(from) {
                self.outcome.contested.insert(to.clone());
            }
        }
        for (path, _) in leaving.iter().rev().filter(|(_, was)| was.is_folder()) {
            self.attempt(path, |this| {
                this.draft.delete_known(path, this.draft.staged().fingerprint(path)?)
            });
        }
        self.make_folders(&arriving);
        for (path, now) in arriving.iter().filter(|(_, now)| !now.is_folder()) {
            self.attempt(path, |this| this.put(path, now));
        }
        for (path, state) in pinned {
            self.attempt(&path, |this| this.draft.put(&path, state.clone(), state, None));
        }
        for (path, now) in arriving.iter().rev().filter(|(_, now)| now.is_folder()) {
            self.attempt(path, |this| this.put(path, now));
        }
        self.outcome
    }

    /// What the plan has and the view has not, and the reverse.
    fn differences(&mut self) -> (States, States) {
        let (mut leaving, mut arriving, found) = (States::new(), States::new(), self.found);
        self.outcome.problems.clone_from(&found.unreadable);
        self.outcome.unchanged.clone_from(&found.known);
        for path in found.gone.keys() {
            self.note_leaving(path, &mut leaving);
        }
        for (path, metadata) in &found.present {
            self.attempt(path, |this| {
                let now = this.in_view(path, metadata)?;
                let was = this.in_plan(path, now.is_tree())?;
                if now == was || now == Fingerprint::Absent {
                    this.outcome.same.extend((now == was).then(|| path.clone()));
                    this.outcome
                        .unchanged
                        .extend(now.hash().map(|_| (path.clone(), metadata.mtime)));
                    return Ok(());
                }
                if was.is_tree() {
                    leaving.insert(path.clone(), was);
                } else if was.file_type() != now.file_type() {
                    this.note_leaving(path, &mut leaving);
                }
                arriving.insert(path.clone(), now);
                Ok(())
            });
        }
        self.drop_empty_git_folders(&mut arriving);
        (leaving, arriving)
    }

    fn in_view(&mut self, path: &Path, metadata: &Metadata) -> Result<Fingerprint, StageError> {
        if let Some(listing) = self.found.trees.get(path) {
            let now = Timestamp::now().nanoseconds();
            let newest =
                listing.entries.iter().map(|(_, it)| it.mtime).filter(|it| *it <= now).max();
            self.outcome.mtimes.extend(newest.map(|it| (path.to_owned(), it)));
            return Ok(Fingerprint::of_listing(&Disk, listing)?);
        }
        if metadata.file_type == FileType::File {
            self.outcome.mtimes.insert(path.to_owned(), metadata.mtime);
        }
        self.fingerprint(path, &self.classifier.layout.files().place_of(path))
    }

    /// What the plan so far has at `path`.
    fn in_plan(&mut self, path: &Path, as_tree: bool) -> Result<Fingerprint, StageError> {
        if let Some(planned) = self.draft.staged().planned(path)? {
            return Ok(planned);
        }
        let real = self.fingerprint(path, path)?;
        if !(as_tree && real.is_folder()) {
            self.outcome.fingerprinted.push(path.to_owned());
            return Ok(real);
        }
        let tree = Fingerprint::of_tree(&Disk, path)?;
        if self.edits.covers_any_of(&Listing::without_caches(&Disk, path)?) {
            self.outcome.contested.insert(path.to_owned());
        }
        Ok(tree)
    }

    /// The fingerprint of the version of `path` that is at `place`.
    fn fingerprint(&self, path: &Path, place: &Path) -> Result<Fingerprint, StageError> {
        Ok(match Fingerprint::take(&Disk, place)? {
            file @ Fingerprint::File { mode, .. }
                if path.ends_with("index")
                    && self.classifier.of(path, false).is_in(GroupKind::Repository) =>
            {
                Fingerprint::of_index(&Disk.read(place)?, mode).unwrap_or(file)
            }
            other => other,
        })
    }

    /// A view marks only the top of what it has deleted. Caches go with their folder.
    fn note_leaving(&mut self, top: &Path, leaving: &mut States) {
        let mut pending = vec![top.to_owned()];
        while let Some(path) = pending.pop() {
            self.attempt(&path, |this| {
                let staged = this.draft.staged();
                let is_folder = staged.file_type(&path)? == Some(FileType::Folder);
                let is_untouched = staged.find(Key::Below(&staged.target(&path))).next().is_none();
                let class = this.classifier.of(&path, is_folder);
                if class.zone == Zone::Cache
                    && is_folder
                    && is_untouched
                    && this.classifier.is_cache(&path)
                {
                    return Ok(());
                }
                let was = this.in_plan(&path, is_untouched && class.is_in(GroupKind::Build))?;
                if was.is_folder() {
                    pending.extend(
                        this.draft.staged().list(&path)?.iter().map(|name| path.join(name)),
                    );
                }
                match was {
                    Fingerprint::Absent => {}
                    Fingerprint::Special => {
                        return Err(StageError::NotAFile(this.draft.staged().target(&path)));
                    }
                    _ => _ = leaving.insert(path.clone(), was),
                }
                Ok(())
            });
        }
    }

    /// Git and its extensions make folders in the project's repository as they read.
    fn drop_empty_git_folders(&self, arriving: &mut States) {
        let Some(repository) = self.classifier.repository else { return };
        let is_own = |path: &Path| {
            let class = self.classifier.of(path, true);
            class
                .group()
                .is_some_and(|it| repository.is_at(&it.target.under(self.classifier.layout.root())))
        };
        let folders = Vec::from_iter(
            arriving
                .iter()
                .filter(|(path, now)| now.is_folder() && is_own(path))
                .map(|it| it.0.clone()),
        );
        for folder in folders.into_iter().rev() {
            if arriving
                .range(folder.clone()..)
                .nth(1)
                .is_none_or(|(next, _)| !next.starts_with(&folder))
            {
                arriving.remove(&folder);
            }
        }
    }

    /// Returns the unchanged files of each database that changes, since it is one target with them.
    /// One whose shared memory alone differs has only been read.
    fn complete_databases(&mut self, leaving: &mut States, arriving: &mut States) -> States {
        let changed = leaving.iter().chain(&*arriving).filter(|(_, state)| state.is_file());
        let mains = changed.filter_map(|(path, state)| {
            database_beside(path).or(state.size().is_multiple_of(SMALLEST_PAGE).then_some(path))
        });
        let mut pinned = States::new();
        for main in BTreeSet::from_iter(mains.map(Path::to_owned)) {
            let [wal, shm, journal] =
                DATABASE_SUFFIXES.map(|suffix| beside_database(&main, suffix));
            let is_changed =
                |path: &PathBuf| leaving.contains_key(path) || arriving.contains_key(path);
            let (changed, mut unchanged): (Vec<_>, Vec<_>) =
                [main.clone(), wal, journal].into_iter().partition(is_changed);
            unchanged.retain(|path| {
                self.draft.staged().file_type(path).is_ok_and(|it| it == Some(FileType::File))
            });
            let states = States::from_iter(
                unchanged
                    .into_iter()
                    .filter_map(|path| Some((path.clone(), self.in_plan(&path, false).ok()?))),
            );
            let state_of_main = arriving.get(&main).or(leaving.get(&main)).or(states.get(&main));
            if !state_of_main
                .is_some_and(|it| it.is_file() && it.size().is_multiple_of(SMALLEST_PAGE))
            {
                continue;
            }
            if changed.is_empty() {
                leaving.remove(&shm);
                arriving.remove(&shm);
            } else {
                pinned.extend(states);
            }
        }
        pinned
    }

    /// A group's row could not show where something moves, so nothing in one does.
    fn moves(&self, leaving: &States, arriving: &States) -> Vec<(PathBuf, PathBuf)> {
        let can_move = |(path, state): &(&PathBuf, &Fingerprint)| {
            state.file_type() != Some(FileType::Folder)
                && self.classifier.of(path, false).group().is_none()
        };
        let is_contested = |path: &Path| self.outcome.contested.contains(path);
        let as_seen = |(path, state): (&PathBuf, &Fingerprint)| {
            if !is_contested(path) {
                return Some((path.clone(), state.clone()));
            }
            Some((path.clone(), Fingerprint::of_content(&(self.base_of)(path)?, state.mode()?)))
        };
        let leaving = States::from_iter(leaving.iter().filter(can_move).filter_map(as_seen));
        let arriving =
            arriving.iter().filter(|it| !leaving.is_empty() && can_move(it) && !is_contested(it.0));
        let (staged, view) = (self.draft.staged(), self.classifier.layout.files());
        pair_up(leaving.iter().collect(), arriving.collect(), staged, view)
    }

    /// Makes `path` what the view has there, whose fingerprint is `now`.
    fn put(&mut self, path: &Path, now: &Fingerprint) -> Result<(), StageError> {
        let view = self.classifier.layout.files();
        let was = match self.draft.staged().planned(path)? {
            Some(planned) => planned,
            None => self.fingerprint(path, path)?,
        };
        let content = match now {
            _ if was == *now => return Ok(()),
            Fingerprint::Link { to } => return self.draft.make_link(path, to),
            _ if was.same_content(now) => None,
            _ if self.is_stored(path, now) => {
                let stored = self.store.keep(view, path)?;
                Some(Content::Copy(self.draft.staged().target(&stored)))
            }
            Fingerprint::File { mode, .. } => {
                return self.draft.write_with_mode(
                    path,
                    &Disk.read(&view.place_of(path))?,
                    Some(*mode),
                );
            }
            Fingerprint::GitIndex { mode, .. } => {
                // It may have changed again since its fingerprint was taken.
                let content = Disk.read(&view.place_of(path))?;
                let now = Fingerprint::of_index(&content, *mode)
                    .unwrap_or(Fingerprint::of_content(&content, *mode));
                return self.draft.put(path, was, now, Some(Content::Whole(content.into())));
            }
            _ => return Err(StageError::NotAFile(self.draft.staged().target(path))),
        };
        if was.file_type().is_some_and(|it| Some(it) != now.file_type()) {
            return Err(StageError::Inexact("what it takes the place of could not be recorded"));
        }
        self.draft.put(path, was, now.clone(), content)
    }

    fn is_stored(&self, path: &Path, now: &Fingerprint) -> bool {
        let class = self.classifier.of(path, now.is_tree());
        let limit = match class.zone {
            _ if self.by_hand.iter().any(|it| it == path) => MAX_CONTENT_BYTES,
            _ if class.is_folded() => 0,
            Zone::Plain if !class.is_ignored => MAX_CONTENT_BYTES,
            _ => MAX_UNREAD_BYTES,
        };
        now.is_tree() || now.size() > limit
    }

    /// A failure at one path must not cost the others.
    fn attempt(&mut self, path: &Path, step: impl FnOnce(&mut Self) -> Result<(), StageError>) {
        let why = match step(self) {
            Ok(()) => return,
            Err(StageError::Io(error)) => error.kind().to_string(),
            Err(error) => error.to_string(),
        };
        self.outcome.problems.push((path.to_owned(), why));
    }

    /// Makes each read-only folder writable in which something changes, and has it closed again.
    fn open_folders(&mut self, leaving: &States, arriving: &mut States) {
        let folders = leaving.keys().chain(arriving.keys()).filter_map(|path| path.parent());
        for folder in folders.map(Path::to_owned).collect::<BTreeSet<_>>() {
            if self.is_folder(&folder)
                && let Ok(was @ Fingerprint::Folder { mode }) =
                    self.draft.staged().fingerprint(&folder)
                && mode.0 & 0o200 == 0
            {
                self.attempt(&folder, |this| this.draft.set_mode(&folder, Mode(mode.0 | 0o700)));
                if !leaving.contains_key(&folder) {
                    arriving.entry(folder).or_insert(was);
                }
            }
        }
    }

    /// Makes those that have room by now. A read-only one gets its mode once it is filled.
    fn make_folders(&mut self, arriving: &States) {
        for (path, now) in arriving {
            if let Fingerprint::Folder { mode } = now
                && self.is_folder(path.parent().unwrap_or(path))
                && self.draft.staged().file_type(path).is_ok_and(|it| it.is_none())
            {
                self.attempt(path, |this| this.draft.make_folder(path, Mode(mode.0 | 0o700)));
            }
        }
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.draft.staged().file_type(path).is_ok_and(|it| it == Some(FileType::Folder))
    }
}
