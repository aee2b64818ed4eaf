//! A view's files as its layers keep them. Nothing else here knows that form.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use dryrun_plan::tree::{Disk, Listing, Metadata, rebase, remove_all};
use dryrun_view::{Kind, Layer};

use crate::changes::{Own, ViewFiles};

/// The upper folders of a view's layers.
pub(crate) struct Layers {
    kind: Kind,
    layers: Vec<Layer>,
    /// Each folder that takes writes and its upper folder, outermost first.
    uppers: Mutex<Vec<(PathBuf, PathBuf)>>,
}

impl Layers {
    pub fn new(kind: Kind, layers: Vec<Layer>) -> Self {
        let all = Self { kind, layers, uppers: Mutex::default() };
        all.find_parts();
        all
    }

    /// The files that have a clone's path in a form that cannot be made the real one.
    pub fn naming_the_clone(&self) -> Vec<PathBuf> {
        self.layers
            .iter()
            .filter(|_| self.kind == Kind::Clone)
            .flat_map(dryrun_view::naming_the_clone)
            .collect()
    }

    fn own_at(&self, place: impl FnOnce() -> PathBuf, found: fs::Metadata) -> Own {
        if !found.is_file() && !found.is_dir() && self.kind.is_deleted(&place(), &found) {
            Own::Deleted(Metadata::from(found).ctime)
        } else {
            Own::Present(found.into())
        }
    }

    /// A folder with mounts below it falls into parts when it is first mounted.
    pub fn find_parts(&self) {
        let parts = self.layers.iter().flat_map(Layer::parts);
        let mut uppers = Vec::from_iter(parts.map(|part| (part.path.clone(), part.upper())));
        uppers.sort_by_key(|(path, _)| path.components().count());
        *self.uppers.lock().unwrap_or_else(PoisonError::into_inner) = uppers;
    }

    fn upper_of(&self, path: &Path) -> Option<PathBuf> {
        let uppers = self.uppers.lock().unwrap_or_else(PoisonError::into_inner);
        let (top, upper) = uppers.iter().rfind(|(top, _)| path.starts_with(top))?;
        Some(rebase(path, top, upper))
    }
}

impl ViewFiles for Layers {
    fn tops(&self) -> Vec<PathBuf> {
        let uppers = self.uppers.lock().unwrap_or_else(PoisonError::into_inner);
        uppers.iter().map(|(top, _)| top.clone()).collect()
    }

    fn own(&self, path: &Path) -> Option<Own> {
        let place = self.upper_of(path)?;
        place.symlink_metadata().ok().map(|found| self.own_at(|| place, found))
    }

    fn own_entries(&self, folder: &Path) -> io::Result<Vec<(OsString, Own)>> {
        let entries = match self.upper_of(folder).map(fs::read_dir) {
            None => return Ok(Vec::new()),
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            Some(entries) => entries?,
        };
        let mut found = Vec::new();
        for entry in entries {
            let entry = entry?;
            match entry.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                metadata => {
                    found.push((entry.file_name(), self.own_at(|| entry.path(), metadata?)))
                }
            }
        }
        Ok(found)
    }

    fn hides_real(&self, folder: &Path) -> bool {
        self.upper_of(folder).is_some_and(|upper| self.kind.is_opaque(&upper))
    }

    /// What takes no writes has a place where nothing can be.
    fn place_of(&self, path: &Path) -> PathBuf {
        self.upper_of(path).unwrap_or_else(|| "/dev/null/nothing".into())
    }

    fn delete(&self, path: &Path) -> io::Result<()> {
        self.kind.hide(&self.place_of(path))
    }

    fn set_hides_real(&self, folder: &Path, hides: bool) -> io::Result<()> {
        self.kind.set_opaque(&self.place_of(folder), hides)
    }

    fn revert(&self, path: &Path) -> io::Result<()> {
        remove_all(&Disk, &self.place_of(path))
    }

    fn take_out(&self, path: &Path, to: &Path) -> io::Result<()> {
        let place = self.place_of(path);
        match fs::rename(&place, to) {
            Ok(()) => self.kind.make_plain(to),
            // It is read-only, or its folder is.
            Err(_) => {
                let partial = to.with_added_extension("partial");
                remove_all(&Disk, &partial)?;
                Listing::of(&Disk, &place)?.copy_to(&Disk, &partial)?;
                fs::rename(partial, to)
            }
        }
    }
}
