//! From a path as a program receives it to a place in the tree.

use std::path::{Path, PathBuf};

use super::{MAX_PATH_BYTES, Tree};
use crate::plain::operand::{as_bytes, as_path, steps};
use crate::plain::{Doubt, Entry, Result};

/// The fewest that any system follows in one path.
const MAX_LINKS: usize = 32;
/// What is in these depends on the process that looks.
const NOT_FILES: [&str; 3] = ["/dev", "/proc", "/sys"];

/// Where a path leads.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::plain) enum Place {
    Taken(PathBuf, Entry),
    /// Nothing is there, but its folder exists.
    Vacant(PathBuf),
    /// A folder on the way is missing.
    Unreachable,
    /// Something on the way is not a folder.
    Blocked,
}

impl Place {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Taken(path, _) | Self::Vacant(path) => Some(path),
            Self::Unreachable | Self::Blocked => None,
        }
    }

    pub fn into_folder(self) -> Option<PathBuf> {
        match self {
            Self::Taken(path, Entry::Folder { .. }) => Some(path),
            _ => None,
        }
    }
}

impl Tree<'_> {
    /// Resolves a path as `stat` does.
    pub fn follow(&mut self, operand: &[u8]) -> Result<Place> {
        Ok(match self.resolve(operand, true)? {
            Place::Taken(_, entry) if operand.ends_with(b"/") && !entry.is_folder() => {
                Place::Blocked
            }
            place => place,
        })
    }

    /// Resolves a path as `lstat` does: a final link is not followed.
    pub fn locate(&mut self, operand: &[u8]) -> Result<Place> {
        match self.resolve(operand, false)? {
            Place::Taken(_, entry) if operand.ends_with(b"/") && entry.is_link() => {
                Err(Doubt::about(operand, "is a link to some programs and a folder to others"))
            }
            Place::Taken(_, entry) if operand.ends_with(b"/") && !entry.is_folder() => {
                Ok(Place::Blocked)
            }
            place => Ok(place),
        }
    }

    /// Gives the files their chance to refuse a folder that may not be entered.
    pub fn enter(&mut self, folder: &Path) -> Result<()> {
        self.files.entry(&folder.join("any name")).map(drop)
    }

    fn resolve(&mut self, operand: &[u8], follows_last: bool) -> Result<Place> {
        check_spelling(operand)?;
        let mut at = if operand.starts_with(b"/") { "/".into() } else { self.folder.clone() };
        let mut pending: Vec<Vec<u8>> = steps(operand).rev().map(Vec::from).collect();
        let mut links = 0;
        while let Some(step) = pending.pop() {
            if matches!(&step[..], b"." | b"..") {
                if step == b".." || pending.is_empty() {
                    self.enter(&at)?;
                }
                if step == b".." {
                    at.pop();
                }
                continue;
            }
            at.push(as_path(&step));
            if NOT_FILES.iter().any(|folder| at.as_os_str() == *folder) {
                return Err(Doubt::about(operand, "is not an ordinary file"));
            }
            let is_last = pending.is_empty();
            match self.entry(&at)? {
                Some(Entry::Link { to }) if follows_last || !is_last => {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(Doubt::about(operand, "leads through too many links"));
                    }
                    at.pop();
                    if to.is_absolute() {
                        at = "/".into();
                    }
                    let to = as_bytes(&to);
                    self.spend(to.len())?;
                    pending.extend(to.ends_with(b"/").then(|| b".".to_vec()));
                    pending.extend(steps(to).rev().map(Vec::from));
                }
                Some(entry) if is_last => return Ok(Place::Taken(at, entry)),
                Some(Entry::Folder { .. }) => {}
                Some(_) => return Ok(Place::Blocked),
                None if is_last => return Ok(Place::Vacant(at)),
                None => return Ok(Place::Unreachable),
            }
        }
        Ok(self.entry(&at)?.map_or(Place::Unreachable, |entry| Place::Taken(at, entry)))
    }
}

/// Refuses what some system would not take as a path.
pub(in crate::plain) fn check_spelling(path: &[u8]) -> Result<()> {
    match path.len() {
        0 => Err(Doubt::new("a path is empty")),
        1..=MAX_PATH_BYTES if !path.contains(&0) => Ok(()),
        _ => Err(Doubt::about(path, "cannot be a path")),
    }
}
