//! Letting folders be renamed.
//!
//! An overlay answers EXDEV to the rename of a folder that exists below it, which breaks `git mv`,
//! Python and Node. So each rename waits here while such a folder is made anew in the upper layer,
//! and then goes on as it was asked for.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File, FileTimes};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use super::seccomp;

/// Starts the thread that sees to the renames of all that this thread starts from now on.
pub(super) fn supervise() -> io::Result<()> {
    // It starts before the filter exists, or its own renames would wait for it.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || receiver.recv().map(serve))?;
    sender.send(seccomp::announce_renames()?).map_err(io::Error::other)
}

fn serve(listener: OwnedFd) {
    /// Has the kernel switch straight to the other side, since one waits for the other.
    const SYNC_WAKE_UP: u64 = 1;
    // SAFETY: this request takes its flags by value. Older kernels refuse it, which does no harm.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    loop {
        // SAFETY: all zeros is a valid notice, and the one that the kernel asks for.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request fills in the struct that it is named for.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) }
            != 0
        {
            match io::Error::last_os_error().kind() {
                ErrorKind::Interrupted | ErrorKind::NotFound => continue,
                _ => return,
            }
        }
        // If this fails, the rename gets the overlay's own answer.
        let _ = prepare(&notice);
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let answer = libc::seccomp_notif_resp { id: notice.id, val: 0, error: 0, flags };
        // SAFETY: the request reads the struct that it is named for.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}

fn prepare(notice: &libc::seccomp_notif) -> io::Result<()> {
    let (number, arguments) = (libc::c_long::from(notice.data.nr), notice.data.args);
    let here = libc::AT_FDCWD as u64;
    let [from_folder, from, to_folder, to, flags, _] = match number {
        seccomp::RENAME => [here, arguments[0], here, arguments[1], 0, 0],
        _ => arguments,
    };
    let process = Path::new("/proc").join(notice.pid.to_string());
    let memory = File::open(process.join("mem"))?;
    let from = path_of(&process, &memory, from_folder as i32, from)?;
    let is_exchange =
        number == libc::SYS_renameat2 && flags & u64::from(libc::RENAME_EXCHANGE) != 0;
    if !is_exchange && !from.symlink_metadata()?.is_dir() {
        return Ok(());
    }
    let to = path_of(&process, &memory, to_folder as i32, to)?;
    let device = |path: &Path| path.parent().unwrap_or(path).metadata().map(|it| it.dev());
    if device(&from)? != device(&to)? {
        return Ok(());
    }
    [from].into_iter().chain(is_exchange.then_some(to)).try_for_each(|folder| make_movable(&folder))
}

/// The path at `address`, as the calling process means it.
fn path_of(process: &Path, memory: &File, folder: i32, address: u64) -> io::Result<PathBuf> {
    let mut bytes = [0; libc::PATH_MAX as usize];
    let length = memory.read_at(&mut bytes, address)?;
    let path = CStr::from_bytes_until_nul(&bytes[..length]).map_err(io::Error::other)?;
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    let path = match path.strip_prefix("/") {
        Ok(from_root) => process.join("root").join(from_root),
        Err(_) if folder == libc::AT_FDCWD => process.join("cwd").join(path),
        Err(_) => process.join(format!("fd/{folder}")).join(path),
    };
    Ok(path.components().collect())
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
    let names =
        fs::read_dir(from)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    fs::create_dir(to)?;
    let moved = names.iter().try_for_each(|name| move_anyhow(&from.join(name), &to.join(name)));
    if let Err(error) = moved.and_then(|()| fs::remove_dir(from)) {
        names.iter().for_each(|name| _ = fs::rename(to.join(name), from.join(name)));
        return fs::remove_dir(to).and(Err(error));
    }
    let _ = std::os::unix::fs::chown(to, Some(original.uid()), Some(original.gid()));
    fs::set_permissions(to, original.permissions())?;
    File::open(to)?.set_times(FileTimes::new().set_modified(original.modified()?))
}
