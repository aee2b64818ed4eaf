//! The file system as a port, so that the same code runs on disk, in memory and under faults.

mod disk;

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use disk::Disk;
pub(crate) use disk::failed_to;

use crate::fingerprint::Mode;

/// Files that can be read. Paths are absolute, and no method follows a final link.
pub trait Tree {
    /// What is at `path`, if anything.
    fn metadata(&self, path: &Path) -> io::Result<Option<Metadata>>;

    /// Opens a regular file. Anything else is an error, so that a FIFO cannot block.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>>;

    /// Where a link points.
    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;

    /// The names in a folder, in no particular order.
    fn list(&self, path: &Path) -> io::Result<Vec<OsString>>;

    /// The permission bits that new files go without.
    fn umask(&self) -> u32;

    /// The content of a regular file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.open(path)?.read_to_end(&mut content)?;
        Ok(content)
    }

    /// The type of what is at `path`, if anything.
    fn file_type(&self, path: &Path) -> io::Result<Option<FileType>> {
        Ok(self.metadata(path)?.map(|metadata| metadata.file_type))
    }
}

/// What `lstat` tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metadata {
    /// File, folder, link or other.
    pub file_type: FileType,
    /// The permissions.
    pub mode: Mode,
    /// The length in bytes.
    pub size: u64,
    /// The last write, in nanoseconds since 1970.
    pub mtime: i64,
    /// How many names the file has.
    pub names: u64,
    /// The owning user and group.
    pub owner: (u32, u32),
    /// The device and inode.
    pub identity: (u64, u64),
}

/// The kinds of thing that a path can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    /// A regular file.
    File,
    /// A directory.
    Folder,
    /// A symbolic link.
    Link,
    /// A FIFO, a socket or a device.
    Special,
}
