//! Reading an upper folder. A path here is the one that the view shows, which is the real one.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use dryrun_view::Layer;

#[derive(Clone)]
pub(crate) struct Upper {
    pub root: PathBuf,
    folder: PathBuf,
}

/// Differs once a file has been written, replaced or given another mode.
pub(crate) type Stamp = (u64, i64, u64);

impl Upper {
    pub fn new(layer: &Layer) -> Self {
        Self { root: layer.path.clone(), folder: layer.upper() }
    }

    /// Where the view's own version of `path` is kept.
    pub fn place_of(&self, path: &Path) -> PathBuf {
        self.folder.join(path.strip_prefix(&self.root).unwrap_or(path))
    }

    pub fn metadata(&self, path: &Path) -> Option<Metadata> {
        self.place_of(path).symlink_metadata().ok()
    }

    /// What the view has of its own in `folder`. An entry that has just gone is left out.
    pub fn entries(&self, folder: &Path) -> io::Result<Vec<(OsString, Metadata)>> {
        let entries = match fs::read_dir(self.place_of(folder)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        Ok(entries
            .flatten()
            .filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?)))
            .collect())
    }

    /// `path` and all that is below it, each folder before its entries.
    pub fn walk(&self, path: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
        let mut pending = Vec::from_iter(self.metadata(path).map(|found| (path.to_owned(), found)));
        std::iter::from_fn(move || {
            let (path, found) = pending.pop()?;
            let entries = found.is_dir().then(|| self.entries(&path).ok()).flatten();
            pending.extend(
                entries.into_iter().flatten().map(|(name, found)| (path.join(name), found)),
            );
            Some((path, found))
        })
    }

    pub fn is_opaque(&self, folder: &Path) -> bool {
        dryrun_view::is_opaque(&self.place_of(folder))
    }

    /// The file that gives `path` its content in the view, unless it was deleted there.
    pub fn source_of(&self, path: &Path) -> Option<PathBuf> {
        match self.metadata(path) {
            Some(found) => (!is_whiteout(&found)).then(|| self.place_of(path)),
            None => Some(path.to_owned()),
        }
    }
}

/// How overlayfs marks a deleted name.
pub(crate) fn is_whiteout(found: &Metadata) -> bool {
    found.file_type().is_char_device() && found.rdev() == 0
}

pub(crate) fn stamp(found: &Metadata) -> Stamp {
    (found.ino(), ctime(found), found.len())
}

pub(crate) fn ctime(found: &Metadata) -> i64 {
    found.ctime().saturating_mul(1_000_000_000).saturating_add(found.ctime_nsec())
}

pub(crate) fn mtime(found: &Metadata) -> i64 {
    found.mtime().saturating_mul(1_000_000_000).saturating_add(found.mtime_nsec())
}
