//! Finding the paths at which the view may differ from the plan so far.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use dryrun_plan::tree::FileType;
use dryrun_plan::{Key, StageError, Staged};

use super::contest::Contest;
use super::ignored::Ignored;
use super::upper::{Stamp, Upper, is_whiteout, stamp};
use crate::layout::Layout;

/// Build and dependency folders, whether or not git ignores them.
pub(super) const ALWAYS_BUILT: &str = "node_modules __pycache__ .venv .pytest_cache .mypy_cache .ruff_cache .tox .nox .gradle .next .turbo .terraform";
/// The same where git ignores them. Elsewhere these may well be sources.
const BUILT_IF_IGNORED: &str = "target venv env vendor .cache .build _build deps obj Pods";
/// Files by which such a folder marks itself.
const BUILD_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// How hard a scan looks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// After a call: only at what has a new stamp, and not into ignored folders or repositories.
    Quick,
    /// Before a held call and at the end.
    Full,
}

/// Why something is not in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    /// It is new, and git ignores it.
    Ignored,
    /// It is a build or dependency folder.
    Built,
    /// It is the `.git` of a repository that was inside the project already.
    Repository,
    /// It is a FIFO or a socket.
    Special,
}

#[derive(Default)]
pub(crate) struct Found {
    /// The view has its own version of these.
    pub present: BTreeSet<PathBuf>,
    /// These are not in the view, nor is anything below them.
    pub gone: BTreeSet<PathBuf>,
    pub left_out: BTreeMap<PathBuf, Reason>,
    /// Those left out that were not there at the last scan. Something may have been moved to them.
    pub fresh: Vec<PathBuf>,
    /// Ignored folders that were there already, and that the view has written in.
    pub ignored_folders: Vec<PathBuf>,
    /// Folders that could not be looked into.
    pub unreadable: Vec<PathBuf>,
}

pub(crate) struct Scanner {
    pub upper: Upper,
    ignored: Ignored,
    includes_ignored: bool,
    seen: Seen,
}

/// What the last scan saw.
#[derive(Default)]
struct Seen {
    stamps: HashMap<PathBuf, Stamp>,
    names: HashMap<PathBuf, BTreeSet<OsString>>,
}

/// One scan at work.
struct Pass<'a> {
    scanner: &'a mut Scanner,
    staged: &'a Staged<'a>,
    contest: &'a Contest,
    is_tracked: &'a dyn Fn(&Path) -> bool,
    depth: Depth,
    found: Found,
}

/// What holds for all that is in a folder.
#[derive(Clone, Copy, Default)]
struct Inside {
    /// The real folder does not show through.
    hides_real: bool,
    is_ignored: bool,
    /// It belongs to a repository that was made in the view, which travels whole.
    is_new_repository: bool,
    is_git_folder: bool,
}

impl Scanner {
    pub fn new(layout: &Layout, includes_ignored: bool) -> Self {
        let ignored = Ignored::new(layout.git.clone());
        Self {
            upper: Upper::new(&layout.project),
            ignored,
            includes_ignored,
            seen: Seen::default(),
        }
    }

    /// `is_tracked` says whether git tracks anything in a folder.
    pub fn scan(
        &mut self,
        staged: &Staged,
        contest: &Contest,
        is_tracked: &dyn Fn(&Path) -> bool,
        depth: Depth,
    ) -> Result<Found, StageError> {
        if depth == Depth::Full {
            self.ignored.forget();
        }
        let mut folders = vec![(self.upper.root.clone(), Inside::default())];
        let mut pass =
            Pass { scanner: self, staged, contest, is_tracked, depth, found: Found::default() };
        while let Some((folder, inside)) = folders.pop() {
            pass.visit(&folder, inside, &mut folders)?;
        }
        Ok(pass.found)
    }

    /// Makes the next scan look at everything again, after this one's findings were not recorded.
    pub fn forget(&mut self) {
        self.seen = Seen::default();
    }

    /// Adds to `found` a path that was left out, with all below it and the folders above it.
    pub fn adopt(&self, path: &Path, found: &mut Found) {
        let is_plain = |it: &Metadata| it.is_file() || it.is_dir() || it.is_symlink();
        let mut adopted =
            self.upper.walk(path).filter(|(_, it)| is_plain(it)).map(|(path, _)| path).peekable();
        if adopted.peek().is_some() {
            let above = path.ancestors().take_while(|above| *above != self.upper.root);
            found.present.extend(adopted.chain(above.map(Path::to_owned)));
        }
    }
}

impl Pass<'_> {
    fn visit(
        &mut self,
        folder: &Path,
        mut inside: Inside,
        folders: &mut Vec<(PathBuf, Inside)>,
    ) -> Result<(), StageError> {
        let Ok(entries) = self.scanner.upper.entries(folder) else {
            self.found.unreadable.push(folder.to_owned());
            return Ok(());
        };
        inside.hides_real = inside.hides_real || self.scanner.upper.is_opaque(folder);
        for (name, found) in &entries {
            if name == ".gitignore"
                && self.scanner.seen.stamps.get(&folder.join(name)) != Some(&stamp(found))
            {
                self.scanner.ignored.forget();
            }
            inside.is_new_repository |=
                name == ".git" && found.is_dir() && !folder.join(name).exists();
        }
        self.find_missing(folder, inside, entries.iter().map(|(name, _)| name.clone()).collect())?;

        for (name, found) in entries {
            let path = folder.join(&name);
            let last = self.scanner.seen.stamps.insert(path.clone(), stamp(&found));
            if self.depth == Depth::Quick && !found.is_dir() && last == Some(stamp(&found)) {
                continue;
            }
            let was = self.staged.file_type(&path)?;
            let is_ignored = !inside.is_new_repository
                && !self.scanner.includes_ignored
                && (inside.is_ignored
                    || self.scanner.ignored.matches(
                        &self.scanner.upper,
                        &path,
                        found.is_dir() || was == Some(FileType::Folder),
                    ));
            let is_git_folder = name == ".git"
                && (found.is_dir()
                    || was == Some(FileType::Folder)
                    || folder == self.scanner.upper.root);
            let reason = if is_git_folder && path.exists() && !inside.hides_real {
                Some(Reason::Repository)
            } else if !inside.is_git_folder && self.is_built(&path, &name, &found, is_ignored) {
                Some(Reason::Built)
            } else if is_whiteout(&found) {
                self.found.gone.insert(path);
                continue;
            } else if !(found.is_file() || found.is_dir() || found.is_symlink()) {
                self.found.gone.extend(was.map(|_| path.clone()));
                Some(Reason::Special)
            } else {
                (is_ignored && was.is_none()).then_some(Reason::Ignored)
            };

            if let Some(reason) = reason {
                let is_fresh = last.is_none_or(|(inode, ..)| inode != stamp(&found).0);
                self.found
                    .fresh
                    .extend((is_fresh && reason != Reason::Repository).then(|| path.clone()));
                self.found.left_out.insert(path, reason);
            } else if self.depth == Depth::Full
                || !(found.is_dir() && (is_git_folder || is_ignored))
            {
                if found.is_dir() {
                    self.found
                        .ignored_folders
                        .extend((is_ignored && !inside.is_ignored).then(|| path.clone()));
                    let hides_real = inside.hides_real || was != Some(FileType::Folder);
                    let is_git_folder = inside.is_git_folder || is_git_folder;
                    folders.push((
                        path.clone(),
                        Inside { hides_real, is_ignored, is_git_folder, ..inside },
                    ));
                }
                self.found.present.extend(
                    (self.depth == Depth::Full || last != Some(stamp(&found))).then_some(path),
                );
            }
        }
        Ok(())
    }

    /// Some deletions leave no whiteout: of what only the plan has, and of all that was in a folder
    /// which was then made anew.
    fn find_missing(
        &mut self,
        folder: &Path,
        inside: Inside,
        names: BTreeSet<OsString>,
    ) -> Result<(), StageError> {
        let last = self.scanner.seen.names.get(folder).filter(|_| self.depth == Depth::Quick);
        let candidates = match last {
            Some(last) if !inside.hides_real || *last == names => last.iter().cloned().collect(),
            _ if self.staged.file_type(folder)? != Some(FileType::Folder) => Vec::new(),
            _ if inside.hides_real => self.staged.list(folder)?,
            _ => self.staged.planned_names(folder)?.into_iter().collect(),
        };
        for path in
            candidates.iter().filter(|name| !names.contains(*name)).map(|name| folder.join(name))
        {
            let is_planned = self.staged.planned(&path)?.is_some();
            // What a person has put there since, the view has never seen.
            if is_planned || (inside.hides_real && !self.contest.covers(&path)) {
                self.found.gone.insert(path);
            }
        }
        self.scanner.seen.names.insert(folder.to_owned(), names);
        Ok(())
    }

    fn is_built(&self, path: &Path, name: &OsStr, found: &Metadata, is_ignored: bool) -> bool {
        let is_in = |list: &str| list.split(' ').any(|listed| name == listed);
        let is_marked = |mark: &&str| {
            self.scanner.upper.metadata(&path.join(mark)).is_some() || path.join(mark).exists()
        };
        !self.scanner.includes_ignored
            && (found.is_dir() || (is_whiteout(found) && path.is_dir()))
            && (is_in(ALWAYS_BUILT)
                || (is_ignored && is_in(BUILT_IF_IGNORED))
                || BUILD_MARKS.iter().any(is_marked))
            && (is_ignored
                || self.staged.find(Key::Below(&self.staged.target(path))).next().is_none())
            && !(self.is_tracked)(path)
    }
}
