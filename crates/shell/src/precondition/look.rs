//! The questions that preconditions ask of a [`Site`].

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::path::{Path, PathBuf};

use crate::site::{Found, Site};

/// A larger file of settings is not searched.
const MAX_SETTINGS_BYTES: u64 = 16 << 20;

/// Lists each folder, and reads each file, only once.
pub(crate) struct Look<'s> {
    pub(super) site: &'s dyn Site,
    names: HashMap<PathBuf, Vec<String>>,
    texts: HashMap<PathBuf, String>,
}

impl<'s> Look<'s> {
    pub fn at(site: &'s dyn Site) -> Self {
        Self { site, names: HashMap::new(), texts: HashMap::new() }
    }

    pub(super) fn exists(&self, path: &Path) -> io::Result<bool> {
        Ok(self.site.locate(path)?.1 != Found::Nothing)
    }

    /// The names in a folder, if there is one.
    pub(super) fn names_in(&mut self, path: &Path) -> io::Result<Option<&[String]>> {
        let (folder, Found::Folder) = self.site.locate(path)? else {
            return Ok(None);
        };
        Ok(Some(match self.names.entry(folder) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let names = self.site.list(new.key())?;
                new.insert(names.iter().map(|name| name.to_string_lossy().into()).collect())
            }
        }))
    }

    /// The text of a file, if there is one.
    pub(super) fn text_of(&mut self, path: &Path) -> io::Result<Option<&str>> {
        let (file, Found::File) = self.site.locate(path)? else {
            return Ok(None);
        };
        Ok(Some(match self.texts.entry(file) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => match self.site.read_start(new.key(), MAX_SETTINGS_BYTES + 1)? {
                bytes if bytes.len() as u64 > MAX_SETTINGS_BYTES => return Err(unknowable()),
                bytes => new.insert(String::from_utf8_lossy(&bytes).into()),
            },
        }))
    }
}

/// [`Iterator::any`], for a test that can fail.
pub(super) fn any<T>(
    items: impl IntoIterator<Item = T>,
    test: impl FnMut(T) -> io::Result<bool>,
) -> io::Result<bool> {
    items.into_iter().map(test).find(|it| !matches!(it, Ok(false))).unwrap_or(Ok(false))
}

/// The error for what no look can tell.
pub(super) fn unknowable() -> io::Error {
    io::ErrorKind::Other.into()
}
