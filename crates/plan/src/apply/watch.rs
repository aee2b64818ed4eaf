//! The paths that are saved before a command and compared after it.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::fingerprint::Fingerprint;
use crate::tree::{FileType, Tree};

// Folders are saved breadth first, up to these bounds for each command.
const FOLDER_ENTRIES: usize = 50_000;
const FOLDER_BYTES: u64 = 1 << 30;

/// How much of a folder is watched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// Up to the bounds, and no `.git`.
    Bounded,
    /// Up to the bounds.
    WithGit,
    All,
}

/// Some paths as they were at one moment.
pub(super) struct Watch<'a> {
    tree: &'a dyn Tree,
    pub before: BTreeMap<PathBuf, Fingerprint>,
    pub named: HashSet<PathBuf>,
    pub uncommitted: HashSet<PathBuf>,
    /// Named or uncommitted paths of which something is missing from `before`.
    pub unsaved: Vec<PathBuf>,
    /// Files that are watched although there is no room to copy them.
    pub beyond_bounds: HashSet<PathBuf>,
    /// Folders of which every entry is in `before`, so that a new one can be told.
    whole: Vec<PathBuf>,
    entries_left: usize,
    bytes_left: u64,
}

impl<'a> Watch<'a> {
    pub fn new(tree: &'a dyn Tree) -> Self {
        let (before, named, uncommitted, unsaved, beyond_bounds, whole) = Default::default();
        let (entries_left, bytes_left) = (FOLDER_ENTRIES, FOLDER_BYTES);
        Self {
            tree,
            before,
            named,
            uncommitted,
            unsaved,
            beyond_bounds,
            whole,
            entries_left,
            bytes_left,
        }
    }

    /// Adds `path` and all inside it, and will report what appears there.
    pub fn add_named(&mut self, path: &Path, may_be_deleted: bool) -> io::Result<()> {
        let depth = if may_be_deleted { Depth::All } else { Depth::WithGit };
        let list =
            if self.add_with_contents(path, depth)? { &mut self.whole } else { &mut self.unsaved };
        list.push(path.to_owned());
        self.named.insert(path.to_owned());
        Ok(())
    }

    /// Adds a file, or a submodule with all inside it.
    pub fn add_uncommitted(&mut self, path: PathBuf) -> io::Result<()> {
        if !self.add_with_contents(&path, Depth::Bounded)? {
            self.unsaved.push(path.clone());
        }
        self.uncommitted.insert(path);
        Ok(())
    }

    fn add_with_contents(&mut self, path: &Path, depth: Depth) -> io::Result<bool> {
        self.add(path)?;
        Ok(self.before.contains_key(path) && self.add_contents(path, depth)?)
    }

    /// Adds one path, whatever its size. What cannot be read cannot be saved, and is left out.
    pub fn add(&mut self, path: &Path) -> io::Result<()> {
        if !self.before.contains_key(path)
            && let Some(state) = readable(Fingerprint::take(self.tree, path))?
            && state != Fingerprint::Special
        {
            self.before.insert(path.to_owned(), state);
        }
        Ok(())
    }

    /// Adds what is inside `folder`, if it is one. Returns whether that was all of it.
    pub fn add_contents(&mut self, folder: &Path, depth: Depth) -> io::Result<bool> {
        let mut is_whole = true;
        let mut queue = VecDeque::from([folder.to_owned()]);
        while let Some(folder) = queue.pop_front() {
            if readable(self.tree.file_type(&folder))?.flatten() != Some(FileType::Folder) {
                continue;
            }
            let names = readable(self.tree.list(&folder))?;
            is_whole &= names.is_some();
            for name in
                names.into_iter().flatten().filter(|name| depth != Depth::Bounded || name != ".git")
            {
                let path = folder.join(name);
                let size = readable(self.tree.metadata(&path))?.flatten().map_or(0, |it| it.size);
                match (self.entries_left.checked_sub(1), self.bytes_left.checked_sub(size)) {
                    _ if self.before.contains_key(&path) => {}
                    (Some(entries), Some(bytes)) => {
                        (self.entries_left, self.bytes_left) = (entries, bytes);
                        self.add(&path)?;
                    }
                    _ if depth == Depth::All => {
                        self.add(&path)?;
                        self.beyond_bounds.insert(path.clone());
                    }
                    (None, _) => return Ok(false),
                    (_, None) => {}
                }
                is_whole &= self.before.contains_key(&path);
                queue.push_back(path);
            }
        }
        Ok(is_whole)
    }

    /// Each path that is different now, with what it was and what it is.
    pub fn differences(self) -> io::Result<Vec<(PathBuf, Fingerprint, Fingerprint)>> {
        let mut after = Self::new(self.tree);
        self.whole
            .iter()
            .try_for_each(|folder| after.add_contents(folder, Depth::WithGit).map(drop))?;
        self.before.keys().try_for_each(|path| after.add(path))?;
        let pair = |(path, now): (PathBuf, Fingerprint)| {
            let before = self.before.get(&path).cloned().unwrap_or(Fingerprint::Absent);
            (before != now).then_some((path, before, now))
        };
        Ok(after.before.into_iter().filter_map(pair).collect())
    }
}

fn readable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}
