//! The real file system.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use once_cell::sync::Lazy;
use rustix::fs::OFlags;

use super::{FileType, Metadata, Tree};
use crate::fingerprint::Mode;

/// The real file system. Its errors name the path and what was tried.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Tree for Disk {
    fn metadata(&self, path: &Path) -> io::Result<Option<Metadata>> {
        let found = match fs::symlink_metadata(path) {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            found => found.map_err(failed_to("look at", path))?,
        };
        let file_type = match found.file_type() {
            kind if kind.is_file() => FileType::File,
            kind if kind.is_dir() => FileType::Folder,
            kind if kind.is_symlink() => FileType::Link,
            _ => FileType::Special,
        };
        Ok(Some(Metadata {
            file_type,
            mode: Mode(found.mode() & 0o7777),
            size: found.len(),
            mtime: found.mtime().saturating_mul(1_000_000_000).saturating_add(found.mtime_nsec()),
            names: found.nlink(),
            owner: (found.uid(), found.gid()),
            identity: (found.dev(), found.ino()),
        }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(open_regular(path).map_err(failed_to("read", path))?))
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path).map_err(failed_to("read the link", path))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(path)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect())
            .map_err(failed_to("list", path))
    }

    fn umask(&self) -> u32 {
        // Reading the mask means setting it. Do so once, and to a value that is safe meanwhile.
        static UMASK: Lazy<u32> = Lazy::new(|| {
            let mask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
            rustix::process::umask(mask);
            mask.as_raw_mode() as _
        });
        *UMASK
    }

    fn user(&self) -> u32 {
        rustix::process::geteuid().as_raw()
    }
}

pub(super) fn open_regular(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, rustix::fs::Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// Adds the attempt and the path to an error, and keeps its kind.
pub fn failed_to(verb: &'static str, path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}
