//! The view's own versions that hold nothing new.
//!
//! A view keeps its version of a file after that is applied, and after a tool has only touched it.
//! Once a person edits the real one, only this tells that the view has not changed it back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use dryrun_plan::Target;
use dryrun_plan::tree::{Disk, FileType, Tree};
use serde::{Deserialize, Serialize};

use super::view_files::{Own, Stamp};

/// By path.
#[derive(Default)]
pub(crate) struct KnownVersions {
    versions: BTreeMap<PathBuf, Version>,
    is_saved: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Version {
    own: Stamp,
    /// The real file that it is a copy of, if it is known to be one.
    real: Option<Stamp>,
}

impl KnownVersions {
    /// Without the file, each version is compared again.
    pub fn load(file: &Path) -> Self {
        let listed = fs::read(file).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let listed: Vec<(Target, Version)> = listed.unwrap_or_default();
        let versions = listed.into_iter().map(|(path, it)| (path.as_path().into(), it)).collect();
        Self { versions, is_saved: true }
    }

    pub fn save(&mut self, file: &Path) -> io::Result<()> {
        if !self.is_saved {
            let listed =
                self.versions.iter().map(|(path, it)| (Target::new("".as_ref(), path), it));
            let new = file.with_extension("new");
            fs::write(&new, serde_json::to_vec(&Vec::from_iter(listed))?)?;
            fs::rename(new, file)?;
            self.is_saved = true;
        }
        Ok(())
    }

    /// Notes that the plan, or else the real project, accounts for `own`.
    pub fn add(&mut self, path: &Path, own: Own) {
        if !self.has(path, own) {
            self.set(path, Version { own: mark(own), real: None });
        }
    }

    /// The same for a copy of the real file with this stamp.
    pub fn add_copy(&mut self, path: &Path, own: Own, real: Stamp) {
        self.set(path, Version { own: mark(own), real: Some(real) });
    }

    pub fn remove(&mut self, path: &Path) {
        self.is_saved &= self.versions.remove(path).is_none();
    }

    pub fn has(&self, path: &Path, own: Own) -> bool {
        self.versions.get(path).is_some_and(|it| it.own == mark(own))
    }

    /// Whether any version of `path` is known, perhaps an earlier one.
    pub fn has_any(&self, path: &Path) -> bool {
        self.versions.contains_key(path)
    }

    /// Whether the view has been given the real file as that is now.
    pub fn has_real(&self, path: &Path) -> bool {
        let now = || Some(Own::Present(Disk.metadata(path).ok()??).stamp());
        self.versions.get(path).and_then(|it| it.real).is_some_and(|it| Some(it) == now())
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.versions.keys()
    }

    /// The entries of `folder` that the view had a file, a link or a folder for.
    pub fn present_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let below =
            self.versions.range(folder.to_owned()..).take_while(move |it| it.0.starts_with(folder));
        below
            .filter(move |(path, it)| path.parent() == Some(folder) && it.own != DELETED)
            .map(|it| it.0)
    }

    fn set(&mut self, path: &Path, version: Version) {
        self.is_saved &= self.versions.insert(path.to_owned(), version) == Some(version);
    }
}

impl Extend<(PathBuf, Own)> for KnownVersions {
    fn extend<I: IntoIterator<Item = (PathBuf, Own)>>(&mut self, versions: I) {
        for (path, own) in versions {
            self.add(&path, own);
        }
    }
}

const DELETED: Stamp = (0, 0, 0);

/// A folder's times change with its entries, and all marks of deletion share theirs.
fn mark(own: Own) -> Stamp {
    match own {
        Own::Deleted(_) => DELETED,
        Own::Present(it) if it.file_type == FileType::Folder => {
            (it.identity.1, -1, it.mode.0.into())
        }
        Own::Present(_) => own.stamp(),
    }
}
