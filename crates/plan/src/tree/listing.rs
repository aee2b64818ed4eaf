//! Whole folders: listing, copying and removing them.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{FileType, Metadata, Tree, TreeMut, failed_to};
use crate::cache::{is_cache, is_in_tool_cache};
use crate::fingerprint::Mode;

/// A path and all that is below it.
pub struct Listing {
    /// Sorted by name, each folder before its entries. FIFOs and sockets are left out.
    pub entries: Vec<(PathBuf, Metadata)>,
}

impl Listing {
    /// Everything at and below `top`.
    pub fn of(tree: &dyn Tree, top: &Path) -> io::Result<Self> {
        Self::walk(tree, top, true)
    }

    /// The same without the caches in it.
    pub fn without_caches(tree: &dyn Tree, top: &Path) -> io::Result<Self> {
        Self::walk(tree, top, false)
    }

    fn walk(tree: &dyn Tree, top: &Path, has_caches: bool) -> io::Result<Self> {
        let missing = || failed_to("look at", top)(ErrorKind::NotFound.into());
        let mut pending = vec![(top.to_owned(), tree.metadata(top)?.ok_or_else(missing)?)];
        let mut entries = Vec::new();
        while let Some((path, found)) = pending.pop() {
            if found.file_type == FileType::Folder {
                let mut inside = tree.entries(&path)?;
                let has = |name: &str| inside.iter().any(|(it, _)| it == name);
                // A tree keeps its fingerprint under any name, so its own does not count.
                let is_tool_cache = || {
                    let inside = rebase(&path, top, "node_modules".as_ref());
                    is_in_tool_cache(&inside)
                };
                if !has_caches && path != top && (is_cache(&path, has) || is_tool_cache()) {
                    continue;
                }
                inside.retain(|(_, found)| found.file_type != FileType::Special);
                inside.sort_unstable_by(|a, b| b.0.cmp(&a.0));
                pending.extend(inside.into_iter().map(|(name, found)| (path.join(name), found)));
            }
            entries.push((path, found));
        }
        Ok(Self { entries })
    }

    /// The path that was listed.
    pub fn top(&self) -> &Path {
        &self.entries[0].0
    }

    /// How many files and links there are.
    pub fn files(&self) -> u64 {
        self.entries.iter().filter(|(_, it)| it.file_type != FileType::Folder).count() as u64
    }

    /// The length of the files together.
    pub fn size(&self) -> u64 {
        let files = self.entries.iter().filter(|(_, it)| it.file_type == FileType::File);
        files.map(|(_, file)| file.size).sum()
    }

    /// Copies it to `to`, where nothing is, with modes and times. Returns the paths that it made.
    pub fn copy_to(&self, tree: &dyn TreeMut, to: &Path) -> io::Result<Vec<PathBuf>> {
        let place = |path: &Path| rebase(path, self.top(), to);
        let made = Vec::from_iter(self.entries.iter().map(|(path, _)| place(path)));
        for ((from, found), to) in self.entries.iter().zip(&made) {
            match found.file_type {
                FileType::Folder => tree.make_folder(to, Mode(0o700))?,
                FileType::Link => tree.make_link(to, &tree.read_link(from)?)?,
                _ => tree.copy_new(from, to)?,
            }
        }
        // A folder is closed, and gets its time, once it is filled.
        for ((_, found), to) in self.entries.iter().zip(&made).rev() {
            if found.file_type != FileType::Link {
                tree.set_mode(to, found.mode)?;
            }
            tree.set_mtime(to, Some(found.mtime))?;
        }
        Ok(made)
    }
}

/// The path below `to` that is where `path` is below `from`.
pub fn rebase(path: &Path, from: &Path, to: &Path) -> PathBuf {
    let inside = crate::target::inside(from, path).expect("the path is in that folder");
    if inside.as_os_str().is_empty() { to.to_owned() } else { to.join(inside) }
}

/// Removes whatever is at `path`, whatever the modes of its folders.
pub fn remove_all(tree: &dyn TreeMut, path: &Path) -> io::Result<()> {
    match tree.metadata(path)? {
        None => Ok(()),
        Some(found) if found.file_type == FileType::Folder => {
            if found.mode.0 & 0o700 != 0o700 {
                tree.set_mode(path, Mode(0o700))?;
            }
            for name in tree.list(path)? {
                remove_all(tree, &path.join(name))?;
            }
            tree.remove_folder(path)
        }
        Some(_) => tree.remove_file(path),
    }
}
