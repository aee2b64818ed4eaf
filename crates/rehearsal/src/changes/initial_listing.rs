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

pub(super) struct InitialListing {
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
            let (mut entries, mut folders) = (HashMap::new(), vec![root]);
            // It is given up once nobody can ask any more.
            while let Some(folder) = folders.pop().filter(|_| Arc::strong_count(&result) > 1) {
                if let Some(found) =
                    Disk.metadata(&folder).ok().flatten().filter(|it| it.ctime <= since)
                {
                    entries.insert(
                        hasher.hash_one(&folder),
                        Entry::Folder { inode: found.identity.1 },
                    );
                }
                if is_passed_over(&folder) {
                    continue;
                }
                let (below, files): (Vec<_>, Vec<_>) =
                    list(&folder).partition(|(_, is_folder)| *is_folder);
                entries.extend(files.iter().map(|(path, _)| (hasher.hash_one(path), Entry::File)));
                folders.extend(below.into_iter().map(|(path, _)| path));
            }
            result.set(entries)
        });
        listing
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

/// Each entry, and whether it is a folder.
fn list(folder: &Path) -> impl Iterator<Item = (PathBuf, bool)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let is_folder = entry.file_type().ok()?.is_dir();
        Some((entry.path(), is_folder))
    })
}
