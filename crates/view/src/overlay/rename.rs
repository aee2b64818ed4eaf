//! Letting folders be renamed.
//!
//! An overlay answers EXDEV to the rename of a folder that exists below it, which breaks `git mv`,
//! Python and Node. So each rename waits here while such a folder is made anew in the upper layer,
//! and then goes on as it was asked for.

use std::fs::{self, DirEntry, File, FileTimes};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::linux::seccomp;
use crate::linux::watch::SystemCall;

pub(super) fn prepare(call: &SystemCall) -> io::Result<()> {
    let here = libc::AT_FDCWD as u64;
    let [from_folder, from, to_folder, to, flags, _] = match call.number {
        seccomp::RENAME => [here, call.arguments[0], here, call.arguments[1], 0, 0],
        _ => call.arguments,
    };
    let from = call.path_at(from_folder as i32, from)?;
    let is_exchange =
        call.number == libc::SYS_renameat2 && flags & u64::from(libc::RENAME_EXCHANGE) != 0;
    if !is_exchange && !from.symlink_metadata()?.is_dir() {
        return Ok(());
    }
    let to = call.path_at(to_folder as i32, to)?;
    let device = |path: &Path| path.parent().unwrap_or(path).metadata().map(|it| it.dev());
    if device(&from)? != device(&to)? {
        return Ok(());
    }
    [from].into_iter().chain(is_exchange.then_some(to)).try_for_each(|folder| make_movable(&folder))
}

fn make_movable(folder: &Path) -> io::Result<()> {
    if folder.file_name().is_none() || !folder.symlink_metadata()?.is_dir() {
        return Ok(());
    }
    // The way to it may lead through the folder itself, as `../sub` from inside does.
    let parent = File::open(folder.parent().unwrap_or(folder))?;
    let parent_path = PathBuf::from(format!("/proc/self/fd/{}", parent.as_raw_fd()));
    let folder = parent_path.join(folder.file_name().unwrap_or_default());
    let aside = parent_path.join(".dryrun-renaming");
    if aside.symlink_metadata().is_ok() {
        return Err(ErrorKind::AlreadyExists.into());
    }
    move_anyhow(&folder, &aside)?;
    fs::rename(aside, folder)
}

/// Renames or, where the overlay will not, moves entry by entry. On an error all is moved back.
fn move_anyhow(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error)
            if error.kind() == ErrorKind::CrossesDevices && from.symlink_metadata()?.is_dir() => {}
        renamed => return renamed,
    }
    let original = from.metadata()?;
    let entries = fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()?;
    fs::create_dir(to)?;
    let moved = entries.par_iter().try_for_each(|entry| move_entry(entry, to));
    if let Err(error) = moved.and_then(|()| fs::remove_dir(from)) {
        for entry in &entries {
            let _ = fs::rename(to.join(entry.file_name()), entry.path());
        }
        return fs::remove_dir(to).and(Err(error));
    }
    let _ = std::os::unix::fs::chown(to, Some(original.uid()), Some(original.gid()));
    fs::set_permissions(to, original.permissions())?;
    File::open(to)?.set_times(FileTimes::new().set_modified(original.modified()?))
}

/// Moves `entry` into the folder `to`.
fn move_entry(entry: &DirEntry, to: &Path) -> io::Result<()> {
    // A rename would have the file copied up under a lock that all renames share.
    if entry.file_type()?.is_file() {
        let _ = File::options().write(true).open(entry.path());
    }
    move_anyhow(&entry.path(), &to.join(entry.file_name()))
}
