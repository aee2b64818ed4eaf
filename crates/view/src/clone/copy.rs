//! Copying single entries, into a clone and out of it.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT};

use super::listing::is_gone;
use super::{Stamp, at};
use crate::remove_store;

/// Copies a file to where nothing is, and returns whether it is still there to be copied.
///
/// That is `clonefile` on APFS and a reflink on XFS and Btrfs. One that cannot be read becomes an
/// empty one that cannot be read, so that no tool takes it for deleted.
pub(super) fn file(from: &Path, to: &Path) -> io::Result<bool> {
    match fs::copy(from, to) {
        Ok(_) => Ok(true),
        Err(error) if is_gone(&error) && !from.exists() => Ok(false),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && File::open(from).is_err() => {
            File::create_new(to).and_then(|_| set_mode(to, 0)).map(|()| true)
        }
        Err(error) => Err(at(to)(error)),
    }
}

/// Gives the file at `path` the content that `change` makes of its own, if that is another.
pub(super) fn rewrite(
    path: &Path,
    change: impl FnOnce(&[u8]) -> Option<Vec<u8>>,
) -> io::Result<bool> {
    let Ok(content) = fs::read(path) else { return Ok(false) };
    let Some(new) = change(&content).filter(|it| *it != content) else { return Ok(false) };
    let mode = Stamp::of(path)?.mode;
    set_mode(path, 0o600).and_then(|()| fs::write(path, new)).map_err(at(path))?;
    set_mode(path, mode).map(|()| true)
}

pub(super) fn set_mtime(path: &Path, time: i64) -> io::Result<()> {
    const SECOND: i64 = 1_000_000_000;
    let (tv_sec, tv_nsec) = (time.div_euclid(SECOND), time.rem_euclid(SECOND) as _);
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec, tv_nsec },
    };
    rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)
        .map_err(|it| at(path)(it.into()))
}

pub(super) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode & 0o7777)).map_err(at(path))
}

/// Removes whatever is at `path`.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if is_gone(&error) => Ok(()),
        Ok(found) if found.is_dir() => remove_store(path),
        _ => fs::remove_file(path),
    }
    .map_err(at(path))
}

/// Whether a path can be put into `content` for one of another length.
pub(super) fn is_text(content: &[u8]) -> bool {
    memchr::memchr(0, content).is_none()
}
