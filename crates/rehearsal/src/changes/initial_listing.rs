//! What was in the real project when a run began. It is taken while the command already runs.
//!
//! Times alone cannot tell a folder with a new entry from another folder that was moved into its
//! place, nor a new file from one that a person has deleted.

use std::collections::HashMap;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;

use dryrun_plan::tree::{Disk, Tree};

use super::names;

#[derive(Clone)]
pub(crate) struct InitialListing {
    hasher: RandomState,
    /// By the hash of each path, to stay small.
    entries: Arc<OnceLock<HashMap<u64, Entry>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    File,
    Folder { inode: u64 },
}

impl InitialListing {
    /// A folder that has changed `since` is left out, for it may not be the one that was there.
    pub fn start(root: &Path, since: i64) -> Self {
        let listing = Self { hasher: RandomState::new(), entries: Arc::default() };
        let (root, hasher, result) =
            (root.to_owned(), listing.hasher.clone(), listing.entries.clone());
        thread::spawn(move || {
            let mut entries = HashMap::new();
            // It is given up once nobody can ask any more.
            for (folder, files) in walk(&root).take_while(|_| Arc::strong_count(&result) > 1) {
                let found = Disk.metadata(&folder).ok().flatten().filter(|it| it.ctime <= since);
                let entry = found.map(|it| Entry::Folder { inode: it.identity.1 });
                entries.extend(entry.map(|it| (hasher.hash_one(&folder), it)));
                entries.extend(files.iter().map(|path| (hasher.hash_one(path), Entry::File)));
            }
            result.set(entries)
        });
        listing
    }

    /// Waits until it is complete.
    pub fn wait(self) {
        self.entries.wait();
    }

    pub fn had_file(&self, path: &Path) -> bool {
        self.entry(path) == Some(Entry::File)
    }

    pub fn had_folder(&self, path: &Path, inode: u64) -> bool {
        path.ancestors().skip(1).any(is_passed_over)
            || self.entry(path) == Some(Entry::Folder { inode })
    }

    fn entry(&self, path: &Path) -> Option<Entry> {
        self.entries.wait().get(&self.hasher.hash_one(path)).copied()
    }
}

/// These are large, and nobody moves a folder in them by hand.
pub(crate) fn is_passed_over(folder: &Path) -> bool {
    names::is_dependency_folder(folder, false)
        || names::is_build_folder(folder, false)
        || folder.ends_with(".git")
}

/// Each real folder from `root` down, with all in it that is no folder.
pub(super) fn walk(root: &Path) -> impl Iterator<Item = (PathBuf, Vec<PathBuf>)> {
    let mut folders = vec![root.to_owned()];
    std::iter::from_fn(move || {
        let (folder, mut files) = (folders.pop()?, Vec::new());
        let entries = (!is_passed_over(&folder)).then(|| fs::read_dir(&folder));
        for entry in entries.into_iter().flatten().flatten().flatten() {
            let is_folder = entry.file_type().is_ok_and(|it| it.is_dir());
            if is_folder { folders.push(entry.path()) } else { files.push(entry.path()) }
        }
        Some((folder, files))
    })
}
