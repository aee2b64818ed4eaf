//! The real file system.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;

use once_cell::sync::Lazy;
use rustix::fs::OFlags;

use super::{FileType, Metadata, Tree, hash_in_turn};
use crate::fingerprint::{Hash, Mode};

/// The real file system. Its errors name the path and what was tried.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Tree for Disk {
    fn metadata(&self, path: &Path) -> io::Result<Option<Metadata>> {
        match fs::symlink_metadata(path) {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            found => Ok(Some(found.map_err(failed_to("look at", path))?.into())),
        }
    }

    fn entries(&self, folder: &Path) -> io::Result<Vec<(OsString, Metadata)>> {
        let list = || {
            let mut entries = Vec::new();
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                match entry.metadata() {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    found => entries.push((entry.file_name(), found?.into())),
                }
            }
            Ok(entries)
        };
        list().map_err(failed_to("list", folder))
    }

    fn hash_files(&self, paths: &[&Path]) -> io::Result<Vec<Hash>> {
        /// Fewer files than this are not worth a thread.
        const SMALLEST_SHARE: usize = 256;
        if paths.len() <= SMALLEST_SHARE {
            return hash_in_turn(self, paths);
        }
        let threads = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| {
            let shares = paths.chunks(paths.len().div_ceil(threads).max(SMALLEST_SHARE));
            let workers = Vec::from_iter(shares.map(|it| scope.spawn(|| hash_in_turn(self, it))));
            let hashes = workers.into_iter().map(|it| it.join().expect("hashing does not panic"));
            Ok(hashes.collect::<io::Result<Vec<_>>>()?.concat())
        })
    }

    fn is_in_use(&self, path: &Path) -> bool {
        super::open_files::is_in_use(path)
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

    fn acl_mask(&self, folder: &Path) -> Option<u32> {
        // After the version come entries of a tag, the permissions and an id.
        const OWNER: u8 = 0x01;
        const GROUP: u8 = 0x04;
        const MASK: u8 = 0x10;
        const OTHERS: u8 = 0x20;
        let mut acl = [0; 4096];
        let length =
            rustix::fs::lgetxattr(folder, "system.posix_acl_default", &mut acl[..]).ok()?;
        let entries = acl[..length].get(4..)?.as_chunks::<8>().0;
        let of = |tag| entries.iter().find(|it| it[0] == tag).map(|it| u32::from(it[2]));
        Some(!(of(OWNER)? << 6 | of(MASK).or(of(GROUP))? << 3 | of(OTHERS)?) & 0o777)
    }

    #[cfg(target_os = "linux")]
    fn is_casefolded(&self, folder: &Path) -> bool {
        const CASEFOLD: u32 = 0x4000_0000;
        let flags = File::open(folder).ok().and_then(|it| rustix::fs::ioctl_getflags(it).ok());
        flags.is_some_and(|it| it.bits() & CASEFOLD != 0)
    }

    fn free_space(&self, folder: &Path) -> u64 {
        let disk = rustix::fs::statvfs(folder).ok().filter(|it| it.f_blocks > 0);
        disk.map_or(u64::MAX, |it| it.f_bavail.saturating_mul(it.f_frsize))
    }

    fn user(&self) -> u32 {
        rustix::process::geteuid().as_raw()
    }
}

impl From<fs::Metadata> for Metadata {
    fn from(found: fs::Metadata) -> Self {
        let nanoseconds =
            |seconds: i64, rest| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        Self {
            file_type: match found.file_type() {
                kind if kind.is_file() => FileType::File,
                kind if kind.is_dir() => FileType::Folder,
                kind if kind.is_symlink() => FileType::Link,
                _ => FileType::Special,
            },
            mode: Mode(found.mode() & 0o7777),
            size: found.len(),
            mtime: nanoseconds(found.mtime(), found.mtime_nsec()),
            ctime: nanoseconds(found.ctime(), found.ctime_nsec()),
            names: found.nlink(),
            owner: (found.uid(), found.gid()),
            identity: (found.dev(), found.ino()),
        }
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
