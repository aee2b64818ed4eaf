//! The tree that a command is worked out against.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Doubt;

/// A tree that shows each change in later calls.
///
/// Every path given is absolute, with no `.`, `..` or link before its last part, and no method
/// follows a final link. Any method may refuse, and must where the real call would lack permission.
pub trait Files {
    /// What is at `path`, whose parent is a folder.
    fn entry(&mut self, path: &Path) -> Result<Option<Entry>, Doubt>;
    /// The names in a folder, sorted by bytes.
    fn list(&mut self, folder: &Path) -> Result<Vec<OsString>, Doubt>;
    /// The content of a regular file.
    fn read(&mut self, file: &Path) -> Result<Vec<u8>, Doubt>;
    /// The length of a regular file in bytes.
    fn size(&mut self, file: &Path) -> Result<u64, Doubt>;
    /// The permissions that new files and folders go without.
    fn umask(&self) -> u32;
    /// Sets the whole content. An existing file keeps its mode; a new one gets `0o666 & !umask`.
    fn write(&mut self, file: &Path, content: &[u8]) -> Result<(), Doubt>;
    /// Copies a regular file onto nothing or onto a regular file, which ends up with `mode`.
    fn copy(&mut self, from: &Path, to: &Path, mode: u32) -> Result<(), Doubt>;
    /// Makes a folder with exactly this mode.
    fn make_folder(&mut self, path: &Path, mode: u32) -> Result<(), Doubt>;
    /// Makes a symbolic link, which may take the place of a file or a link.
    fn make_link(&mut self, path: &Path, to: &Path) -> Result<(), Doubt>;
    /// Gives a file or a folder a mode other than the one it has.
    fn set_mode(&mut self, path: &Path, mode: u32) -> Result<(), Doubt>;
    /// Sets the times of an existing file or folder to now.
    fn touch(&mut self, path: &Path) -> Result<(), Doubt>;
    /// Removes a file, a link or an empty folder.
    fn remove(&mut self, path: &Path) -> Result<(), Doubt>;
    /// Moves a file or a link onto nothing, a file or a link.
    fn rename(&mut self, from: &Path, to: &Path) -> Result<(), Doubt>;
}

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A regular file.
    File {
        /// The permissions, with the setuid, setgid and sticky bits.
        mode: u32,
    },
    /// A folder.
    Folder {
        /// The permissions, with the setuid, setgid and sticky bits.
        mode: u32,
    },
    /// A symbolic link.
    Link {
        /// Its target, as written.
        to: PathBuf,
    },
    /// A device, a pipe or a socket.
    Special,
}

impl Entry {
    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub(super) fn is_link(&self) -> bool {
        matches!(self, Self::Link { .. })
    }
}
