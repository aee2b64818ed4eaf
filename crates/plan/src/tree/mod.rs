//! The file system as a port, so that the same code runs on disk, in memory and under faults.

mod disk;
mod disk_mut;
mod listing;
mod memory;
mod open_files;

use std::any::Any;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use disk::Disk;
pub use disk::failed_to;
pub use disk_mut::write_atomically;
pub use listing::{Listing, rebase, remove_all};
pub use memory::{Memory, Node};

use crate::fingerprint::{Hash, Mode};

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

    /// The same for what is made in `folder`, if a default ACL there takes the umask's place.
    fn acl_mask(&self, _folder: &Path) -> Option<u32> {
        None
    }

    /// Whether `folder` is marked as one that ignores the case and the Unicode form of its names.
    fn is_casefolded(&self, _folder: &Path) -> bool {
        false
    }

    /// How many more bytes fit on the disk of `folder`.
    fn free_space(&self, _folder: &Path) -> u64 {
        u64::MAX
    }

    /// The user that files are read and written as.
    fn user(&self) -> u32;

    /// The content of a regular file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.open(path)?.read_to_end(&mut content)?;
        Ok(content)
    }

    /// What is in a folder, in no particular order.
    fn entries(&self, folder: &Path) -> io::Result<Vec<(OsString, Metadata)>> {
        let mut entries = Vec::new();
        for name in self.list(folder)? {
            entries.extend(self.metadata(&folder.join(&name))?.map(|found| (name, found)));
        }
        Ok(entries)
    }

    /// The hash of each of these regular files.
    fn hash_files(&self, paths: &[&Path]) -> io::Result<Vec<Hash>> {
        hash_in_turn(self, paths)
    }

    /// Whether a program has the file at `path` open, or any file below it.
    fn is_in_use(&self, _path: &Path) -> bool {
        false
    }

    /// The type of what is at `path`, if anything.
    fn file_type(&self, path: &Path) -> io::Result<Option<FileType>> {
        Ok(self.metadata(path)?.map(|metadata| metadata.file_type))
    }
}

fn hash_in_turn(tree: &(impl Tree + ?Sized), paths: &[&Path]) -> io::Result<Vec<Hash>> {
    let mut buffer = vec![0; 1 << 16];
    let hash = |path: &&Path| {
        let (mut file, mut hasher) = (tree.open(path)?, blake3::Hasher::new());
        while let length @ 1.. = file.read(&mut buffer).map_err(failed_to("read", path))? {
            hasher.update(&buffer[..length]);
        }
        Ok(hasher.finalize().into())
    };
    paths.iter().map(hash).collect()
}

/// Files that can be changed. Nothing is sure to survive a power cut until it is synced.
pub trait TreeMut: Tree {
    /// Makes a private file where nothing is.
    fn write_new(&self, path: &Path, content: &[u8]) -> io::Result<()>;

    /// Makes a private copy of a regular file where nothing is.
    fn copy_new(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Writes at `offset` of a file, which then ends there. A missing file is made, private.
    fn write_tail(&self, path: &Path, offset: u64, content: &[u8]) -> io::Result<()>;

    /// Makes a folder with `mode`, less the umask.
    fn make_folder(&self, path: &Path, mode: Mode) -> io::Result<()>;

    /// Makes a symbolic link to `to`.
    fn make_link(&self, path: &Path, to: &Path) -> io::Result<()>;

    /// Gives a file a second name. Returns false where the file systems cannot.
    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<bool>;

    /// Renames atomically, in the place of what is at `to`.
    fn rename_over(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Swaps two names atomically. Returns false where the file system cannot.
    fn exchange(&self, _a: &Path, _b: &Path) -> io::Result<bool> {
        Ok(false)
    }

    /// Makes a copy that shares its blocks, where nothing is. Returns false where that cannot be done.
    fn reflink(&self, _from: &Path, _to: &Path) -> bool {
        false
    }

    /// Renames atomically, and fails if something is at `to`.
    fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file or a link.
    fn remove_file(&self, path: &Path) -> io::Result<()>;

    /// Removes an empty folder.
    fn remove_folder(&self, path: &Path) -> io::Result<()>;

    /// Sets the permissions of a file or a folder.
    fn set_mode(&self, path: &Path, mode: Mode) -> io::Result<()>;

    /// Sets the mtime, in nanoseconds since 1970, or to the present.
    fn set_mtime(&self, path: &Path, mtime: Option<i64>) -> io::Result<()>;

    /// Gives `heir` the owner and extended attributes of `from`, as far as that is allowed.
    fn inherit(&self, from: &Path, heir: &Path);

    /// Makes durable each file's content and mode, and each folder's mode and list of names.
    ///
    /// The folder of each file is among `paths` too.
    fn sync(&self, paths: &[PathBuf]) -> io::Result<()>;

    /// Locks a file until the guard is dropped. Returns `None` if it is locked already.
    fn try_lock(&self, path: &Path) -> io::Result<Option<Box<dyn Any>>>;

    /// Removes a file, a link or an empty folder, if one is there.
    fn remove_if_there(&self, path: &Path) -> io::Result<()> {
        match self.file_type(path)? {
            None => Ok(()),
            Some(FileType::Folder) => self.remove_folder(path),
            Some(_) => self.remove_file(path),
        }
    }

    /// The folders above `path` that are missing, outermost first.
    fn missing_parents(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let mut missing = Vec::new();
        for folder in path.ancestors().skip(1) {
            match self.metadata(folder)? {
                Some(_) => break,
                None => missing.insert(0, folder.to_owned()),
            }
        }
        Ok(missing)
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
    /// The last change of any sort, likewise. No program can set it.
    pub ctime: i64,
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
