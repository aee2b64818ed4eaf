//! All that the recording of changes knows about a view.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use dryrun_plan::tree::{FileType, Metadata};

/// The files of a view, as far as they may differ from the real ones.
///
/// A path is the real one. Where the view has nothing of its own, it shows the real file.
pub(crate) trait ViewFiles: Send + Sync {
    /// The folders that take writes, outermost first.
    fn tops(&self) -> Vec<PathBuf>;

    /// What the view has of its own at `path`.
    fn own(&self, path: &Path) -> Option<Own>;

    /// What it has of its own in `folder`.
    fn own_entries(&self, folder: &Path) -> io::Result<Vec<(OsString, Own)>>;

    /// Whether `folder` was made anew, so that no real entry shows in it.
    fn hides_real(&self, folder: &Path) -> bool;

    /// Where its own version of `path` can be read and, while nothing runs, written.
    fn place_of(&self, path: &Path) -> PathBuf;

    /// Shows `path` as deleted. The view has nothing of its own there.
    fn delete(&self, path: &Path) -> io::Result<()>;

    /// Makes its own `folder` hide the real entries, or no longer.
    fn set_hides_real(&self, folder: &Path, hides: bool) -> io::Result<()>;

    /// Drops its own version of `path`.
    fn revert(&self, path: &Path) -> io::Result<()>;

    /// Moves its own version of `path` out to `to`, as ordinary files.
    fn take_out(&self, path: &Path, to: &Path) -> io::Result<()>;
}

/// A view's own version of a path.
#[derive(Clone, Copy)]
pub(crate) enum Own {
    /// It was deleted, at this time.
    Deleted(i64),
    Present(Metadata),
}

/// Differs once a file has been written, replaced or given another mode.
pub(crate) type Stamp = (u64, i64, u64);

impl Own {
    pub fn file_type(&self) -> Option<FileType> {
        if let Self::Present(found) = self { Some(found.file_type) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        self.file_type() == Some(FileType::Folder)
    }

    /// When it last changed.
    pub fn ctime(&self) -> i64 {
        self.stamp().1
    }

    pub fn stamp(&self) -> Stamp {
        match self {
            Self::Deleted(time) => (0, *time, 0),
            Self::Present(found) => (found.identity.1, found.ctime, found.size),
        }
    }
}

impl dyn ViewFiles + '_ {
    /// The view's own paths at and below `top`, each folder before its entries. Only the folders
    /// that `enters` picks are looked into.
    pub fn walk(&self, top: &Path, enters: impl Fn(&Path) -> bool) -> Vec<(PathBuf, Own)> {
        let mut found = Vec::new();
        let mut pending = Vec::from_iter(self.own(top).map(|own| (top.to_owned(), own)));
        while let Some((path, own)) = pending.pop() {
            if own.is_folder() && enters(&path) {
                let entries = self.own_entries(&path).unwrap_or_default();
                pending.extend(entries.into_iter().map(|(name, own)| (path.join(name), own)));
            }
            found.push((path, own));
        }
        found
    }

    /// The file that gives `path` its content in the view, unless there is none.
    pub fn source_of(&self, path: &Path) -> Option<PathBuf> {
        match self.own(path) {
            Some(Own::Present(_)) => Some(self.place_of(path)),
            Some(Own::Deleted(_)) => None,
            None => path.symlink_metadata().ok().map(|_| path.to_owned()),
        }
    }
}
