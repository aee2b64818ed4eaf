//! Turning a scan's findings into actions, with moves recognised and no-ops dropped.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use dryrun_plan::diff::Originals;
use dryrun_plan::tree::{Disk, FileType, Tree, TreeMut};
use dryrun_plan::{Draft, Fingerprint, Header, MAX_CONTENT_BYTES, Mode, StageError};

use super::contest::Contest;
use super::scan::Found;
use super::upper::Upper;

/// Past these, a file that is moved and edited in one call stays a delete and a create.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
const MAX_COMPARED_FILES: usize = 1000;

/// One set of findings on its way into a draft.
pub(crate) struct Recording<'a, 'd> {
    pub draft: &'a mut Draft<'d>,
    /// Where files that are too large for the plan are kept.
    pub blobs: PathBuf,
    /// Real paths that a person has changed meanwhile.
    pub contested: HashSet<PathBuf>,
    /// What could not be recorded, and why.
    pub problems: Vec<String>,
}

/// Paths with their fingerprints.
type States = BTreeMap<PathBuf, Fingerprint>;

impl<'a, 'd> Recording<'a, 'd> {
    pub fn new(draft: &'a mut Draft<'d>, blobs: PathBuf) -> Self {
        Self { draft, blobs, contested: HashSet::new(), problems: Vec::new() }
    }

    /// Each step makes way for the next, so that any change of types works out.
    pub fn record(&mut self, found: &Found, upper: &Upper, contest: &Contest) {
        let (mut leaving, mut arriving) = (States::new(), States::new());
        found.gone.iter().for_each(|path| self.note_leaving(path, contest, &mut leaving));
        for path in &found.present {
            self.attempt(path, |this| {
                let (now, was) = (
                    Fingerprint::take(&Disk, &upper.place_of(path))?,
                    this.state_of(path, contest)?,
                );
                if was.file_type() != now.file_type() && now != Fingerprint::Absent {
                    this.note_leaving(path, contest, &mut leaving);
                }
                arriving.extend(
                    (now != was && now != Fingerprint::Absent).then(|| (path.clone(), now)),
                );
                Ok(())
            });
        }
        let mut moves = self.pair_up(&leaving, &mut arriving, found, upper);
        moves.extend(self.pair_edited(&leaving, &arriving, &moves, upper));
        self.open_folders(&leaving, &mut arriving);
        let is_moved: HashSet<_> = moves.iter().map(|(from, _)| from).collect();

        for (path, _) in
            leaving.iter().filter(|(path, was)| !was.is_folder() && !is_moved.contains(path))
        {
            self.attempt(path, |this| this.draft.delete(path));
        }
        self.make_folders(&arriving);
        for (from, to) in &moves {
            let has_room = self.is_folder(to.parent().unwrap_or(to)) && !leaving.contains_key(to);
            if !has_room || self.draft.rename(from, to).is_err() {
                self.attempt(from, |this| this.draft.delete(from));
            }
        }
        for (path, _) in leaving.iter().rev().filter(|(_, was)| was.is_folder()) {
            self.attempt(path, |this| this.draft.delete(path));
        }
        self.make_folders(&arriving);
        for (path, now) in arriving.iter().filter(|(_, now)| !now.is_folder()) {
            self.attempt(path, |this| this.put(path, &upper.place_of(path), now));
        }
        for (path, now) in arriving.iter().rev().filter(|(_, now)| now.is_folder()) {
            self.attempt(path, |this| this.put(path, &upper.place_of(path), now));
        }
    }

    /// Makes `path` what `source` is, whose fingerprint is `now`.
    pub fn put(&mut self, path: &Path, source: &Path, now: &Fingerprint) -> Result<(), StageError> {
        let was = self.draft.staged().fingerprint(path)?;
        match (now, now.mode()) {
            _ if was == *now => Ok(()),
            (Fingerprint::Link { to }, _) => self.draft.make_link(path, to),
            (_, None) => Ok(()),
            (_, Some(mode)) if was.same_content(now) => self.draft.set_mode(path, mode),
            (_, Some(mode)) if now.size() > MAX_CONTENT_BYTES => {
                self.draft.copy(&self.keep(source)?, path, mode)
            }
            (_, mode) => self.draft.write_with_mode(path, &Disk.read(source)?, mode),
        }
    }

    /// A failure at one path must not cost the others.
    pub fn attempt(&mut self, path: &Path, step: impl FnOnce(&mut Self) -> Result<(), StageError>) {
        if let Err(why) = step(self) {
            self.problems.push(format!("{} ({why})", self.draft.staged().target(path).escaped()));
        }
    }

    fn state_of(&mut self, path: &Path, contest: &Contest) -> Result<Fingerprint, StageError> {
        if let Some(planned) = self.draft.staged().planned(path)? {
            return Ok(planned);
        }
        // In this order, an edit that the fingerprint has seen cannot go unnoticed.
        let real = Fingerprint::take(&Disk, path)?;
        self.contested.extend(contest.covers(path).then(|| path.to_owned()));
        Ok(real)
    }

    /// One whiteout stands for a whole tree.
    fn note_leaving(&mut self, top: &Path, contest: &Contest, leaving: &mut States) {
        let mut pending = vec![top.to_owned()];
        while let Some(path) = pending.pop() {
            self.attempt(&path, |this| {
                let was = this.state_of(&path, contest)?;
                if was.is_folder() {
                    pending.extend(
                        this.draft.staged().list(&path)?.iter().map(|name| path.join(name)),
                    );
                }
                leaving.extend((was != Fingerprint::Absent).then(|| (path.clone(), was)));
                Ok(())
            });
        }
    }

    /// Pairs what leaves with what arrives with the same content, ignored or not.
    fn pair_up(
        &self,
        leaving: &States,
        arriving: &mut States,
        found: &Found,
        upper: &Upper,
    ) -> Vec<(PathBuf, PathBuf)> {
        type Sources<'p> = HashMap<(Fingerprint, Option<OsString>), Vec<&'p PathBuf>>;
        let movable = || {
            leaving.iter().filter(|(path, was)| !was.is_folder() && !self.contested.contains(*path))
        };
        let sizes: HashSet<_> = movable().map(|(_, was)| was.size()).collect();
        if sizes.is_empty() {
            return Vec::new();
        }
        let left_out = found.fresh.iter().flat_map(|path| upper.walk(path));
        let left_out = left_out
            .filter(|(_, it)| it.is_symlink() || (it.is_file() && sizes.contains(&it.len())));
        let left_out = left_out.filter_map(|(path, _)| {
            Some((path.clone(), Fingerprint::take(&Disk, &upper.place_of(&path)).ok()?))
        });
        let mut candidates: States =
            left_out.chain(arriving.clone()).filter(|(_, now)| !now.is_folder()).collect();

        // First by name too, so that a moved folder's files pair off. Empty files pair only so.
        let (mut moves, mut used) = (Vec::new(), HashSet::new());
        for by_name in [true, false] {
            let key = |path: &Path, state: &Fingerprint| {
                (
                    state.clone().with_mode(Mode(0)),
                    path.file_name().filter(|_| by_name).map(Into::into),
                )
            };
            let mut sources = Sources::new();
            for (path, was) in movable().rev().filter(|(path, was)| {
                !used.contains(path) && (by_name || !was.is_file() || was.size() > 0)
            }) {
                sources.entry(key(path, was)).or_default().push(path);
            }
            candidates.retain(|to, now| {
                let Some(from) = sources.get_mut(&key(to, now)).and_then(Vec::pop) else {
                    return true;
                };
                used.insert(from);
                moves.push((from.clone(), to.clone(), now.clone()));
                false
            });
        }
        for (_, to, now) in &moves {
            arriving.insert(to.clone(), now.clone());
            for folder in to.ancestors().skip(1).take_while(|folder| !self.is_folder(folder)) {
                arriving.extend(
                    Fingerprint::take(&Disk, &upper.place_of(folder))
                        .map(|now| (folder.to_owned(), now)),
                );
            }
        }
        moves.into_iter().map(|(from, to, _)| (from, to)).collect()
    }

    /// Pairs each new file that is left with the one that it is most like, of those that leave.
    fn pair_edited(
        &self,
        leaving: &States,
        arriving: &States,
        moves: &[(PathBuf, PathBuf)],
        upper: &Upper,
    ) -> Vec<(PathBuf, PathBuf)> {
        let mut paired =
            HashSet::<&PathBuf>::from_iter(moves.iter().flat_map(|(from, to)| [from, to]));
        let is_open = |(path, state): &(&PathBuf, &Fingerprint)| {
            state.is_file()
                && state.size() <= MAX_COMPARED_BYTES
                && !paired.contains(path)
                && !self.contested.contains(*path)
        };
        let staged = self.draft.staged();
        let is_new = |path: &&PathBuf| staged.file_type(path).is_ok_and(|it| it.is_none());
        let old = Vec::from_iter(leaving.iter().filter(is_open).map(|it| it.0));
        let new = Vec::from_iter(arriving.iter().filter(is_open).map(|it| it.0).filter(is_new));
        if ![old.len(), new.len()].iter().all(|it| (1..=MAX_COMPARED_FILES).contains(it)) {
            return Vec::new();
        }
        let originals: Originals<_> =
            old.into_iter().filter_map(|it| Some((it, staged.read(it).ok()?))).collect();
        let pair = |to: &PathBuf| {
            let from = *originals.of(&Disk.read(&upper.place_of(to)).ok()?)?;
            paired.insert(from).then(|| (from.clone(), to.clone()))
        };
        new.into_iter().filter_map(pair).collect()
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

    /// Copies a large file out of the view, which may go on writing to it.
    fn keep(&self, source: &Path) -> io::Result<PathBuf> {
        let blob = self.blobs.join(Header::random_id());
        fs::create_dir_all(&self.blobs)?;
        let mtime = Disk.metadata(source)?.map(|file| file.mtime);
        Disk.copy_new(source, &blob)?;
        Disk.set_mtime(&blob, mtime)?;
        Disk.sync(&[blob.clone(), self.blobs.clone()])?;
        Ok(blob)
    }
}
